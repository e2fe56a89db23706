import LeJEPA.Analysis.Elementary

/-!
# The gate of GELU

GELU is `t Φ(t)`, where `Φ` is the normal distribution function. Its derivative is a multiple of
`exp (-t² / 2)`, which is bounded. To show that such a function exists, we integrate that series
term by term.
-/

namespace LeJEPA

variable {K : Type} [OrderedField K]

private theorem exists_partial_antiderivative : ∀ m : Nat,
    ∃ F : K → K, F 0 = 0 ∧ HasDerivative F fun t => taylor (fun _ => 1) m (-t ^ 2 / 2)
  | 0 => ⟨_, rfl, .const 0⟩
  | m + 1 => by
    obtain ⟨F, zero, hF⟩ := exists_partial_antiderivative m
    refine ⟨_, ?_, (hF.add ((hasDerivative_monomial (m + m)).const_mul
      (monomial m (-1 / 2) * factorial (m + m)))).congr_deriv fun t => ?_⟩
    · rw [zero, monomial_succ_zero, mul_zero, add_zero]
    · rw [taylor_succ, one_mul, mul_assoc, mul_comm (factorial _), monomial.eq_1 (m + m)]
      rw [div_mul_cancel (ne_of_gt (factorial_pos _)), pow_add, ← mul_pow, ← monomial_mul]
      rw [show -1 / 2 * (t * t) = -t ^ 2 / 2 by grind only]

private theorem abs_exponent_le {t R : K} (h : |t| ≤ R) : |-t ^ 2 / 2| ≤ R ^ 2 :=
  abs_le.mpr (by grind only [sq_le_of_abs_le h, sq_nonneg t])

variable [Complete K]

theorem HasDerivative.isLipschitz_of_bell {Φ : K → K} {c : K}
    (h : HasDerivative Φ fun t => c * exp (-t ^ 2 / 2)) : IsLipschitz Φ :=
  h.isLipschitz (M := |c| * exp 0) fun t => abs_mul_le (le_refl _) <| by
    rw [abs_of_nonneg (le_of_lt (exp_pos _))]
    exact exp_le_exp (by grind only [sq_nonneg t])

theorem exists_antiderivative_bell : ∃ Φ : K → K, HasDerivative Φ fun t => exp (-t ^ 2 / 2) := by
  obtain ⟨F, hF⟩ := Classical.axiomOfChoice (exists_partial_antiderivative (K := K))
  have converges (x : K) : Tendsto (F · x) atTop (lim (F · x)) := tendsto_lim fun ε hε => by
    obtain ⟨C, -, tail⟩ := exists_tail_bound (sq_nonneg |x|)
    obtain ⟨m, -, small⟩ := atTop.nonempty ((tendsto_geometric C).mul (tendsto_const |x|) ε hε)
    refine ⟨F m x, m, fun l hl => ?_⟩
    have := ((hF l).2.sub (hF m).2).abs_sub_le (a := 0) (b := x) fun t ht =>
      tail _ (fun _ => abs_one_le) _ (abs_exponent_le ((zero_add t).symm ▸ ht)) m l hl
    simp only [zero_add, (hF _).1, zero_mul, sub_zero] at this small
    exact le_trans this small
  refine ⟨fun x => lim (F · x), hasDerivative_of_remainder fun x => ?_⟩
  obtain ⟨C, hC, tail⟩ := exists_tail_bound (R := (|x| + 1) ^ 2 + (|x| + 1) * 1)
    (by grind only [sq_nonneg (|x| + 1), abs_nonneg x])
  have radius : 0 ≤ |x| + 1 := by grind only [abs_nonneg x]
  refine ⟨C * (|x| + 1), fun h small => ?_⟩
  have shift := Nat.le_add_right (k := 1)
  refine ((((converges _).sub (converges x)).sub
    ((tendsto_taylor (fun _ => abs_one_le) _).const_mul h)).comp_le shift).abs_le
    (atTop.of_forall fun m => (hF (m + 1)).2.abs_remainder_le (mul_nonneg hC radius) fun t ht => ?_)
  clear converges hF shift
  have step : |(-x - t / 2) * t| ≤ (|x| + 1) * |t| := abs_mul_le (by clear tail; grind) (le_refl _)
  have := (hasDerivative_taylor (fun _ => 1) m).abs_sub_le (a := -x ^ 2 / 2)
    (b := (-x - t / 2) * t) (M := C) fun s hs => by
      have := tail (fun _ => 1) (fun _ => abs_one_le) _ (le_trans (abs_add_le (-x ^ 2 / 2) s)
        (add_le_add (abs_exponent_le (by clear tail step hs; grind only)) (le_trans hs
          (le_trans step (mul_le_mul_of_nonneg_left (le_trans ht small) radius))))) 0 m m.zero_le
      rwa [pow_zero, mul_one, show taylor _ 0 (-x ^ 2 / 2 + s) = 0 from rfl, sub_zero] at this
  rw [show -x ^ 2 / 2 + (-x - t / 2) * t = -(x + t) ^ 2 / 2 by clear this tail step; grind only]
    at this
  exact le_trans this (mul_assoc C .. ▸ mul_le_mul_of_nonneg_left step hC)

end LeJEPA
