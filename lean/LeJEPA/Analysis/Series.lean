import LeJEPA.Analysis.Derivative

/-!
# Power series

If `|c k| ≤ 1`, then `series c` converges everywhere and may be differentiated term by term.
-/

namespace LeJEPA

variable {K : Type} [OrderedField K] {c d : Nat → K} {a R : K}

theorem factorial_pos : ∀ k : Nat, (0 : K) < factorial k
  | 0 => zero_lt_one
  | k + 1 => mul_pos (natCast_succ_pos k) (factorial_pos k)

/-- The term `xᵏ / k!`. -/
def monomial (k : Nat) (x : K) : K := x ^ k / factorial k

theorem monomial_zero (x : K) : monomial 0 x = 1 := by
  rw [monomial, pow_zero, factorial]
  grind only

theorem monomial_succ (k : Nat) (x : K) :
    monomial (k + 1) x = x / (k + 1 : Nat) * monomial k x := by
  simp only [monomial, factorial, pow_succ, div_eq_mul_inv, Lean.Grind.Field.inv_mul]
  simp only [mul_assoc, mul_left_comm x]
  rw [mul_left_comm (x ^ k)]

theorem monomial_mul (k : Nat) (a x : K) : monomial k (a * x) = monomial k a * x ^ k := by
  simp only [monomial, mul_pow, div_eq_mul_inv, mul_assoc, mul_comm (x ^ k)]

theorem abs_monomial (k : Nat) (x : K) : |monomial k x| = monomial k |x| := by
  simp only [monomial, div_eq_mul_inv, abs_mul, abs_pow]
  rw [abs_of_nonneg (le_of_lt (inv_pos (factorial_pos k)))]

theorem monomial_nonneg (k : Nat) (ha : 0 ≤ a) : 0 ≤ monomial k a := by
  rw [← abs_of_nonneg ha, ← abs_monomial]
  exact abs_nonneg _

theorem monomial_succ_zero (k : Nat) : monomial (k + 1) (0 : K) = 0 := by
  rw [monomial_succ, zero_div, zero_mul]

theorem hasDerivative_monomial : ∀ k : Nat, HasDerivative (monomial (K := K) (k + 1)) (monomial k)
  | 0 => HasDerivative.id.congr (by grind only [monomial_succ, monomial_zero])
    fun x => (monomial_zero x).symm
  | k + 1 => by
    have h₁ := ne_of_gt (natCast_succ_pos (K := K) k)
    have h₂ := ne_of_gt (natCast_succ_pos (K := K) (k + 1))
    refine ((HasDerivative.id.mul (hasDerivative_monomial k)).const_mul
      ((k + 1 + 1 : Nat) : K)⁻¹).congr (fun x => ?_) fun x => ?_
    · rw [monomial_succ (k + 1), div_eq_mul_inv, mul_left_comm, mul_assoc]
    · rw [monomial_succ k]
      rw [natCast_succ (k + 1)] at h₂ ⊢
      generalize ((k + 1 : Nat) : K) = m at *
      grind only

/-- The first `m` terms of `series c`. -/
def taylor (c : Nat → K) (m : Nat) (x : K) : K := ∑ (k : Fin m), c k.val * monomial k.val x

theorem taylor_succ (c : Nat → K) (m : Nat) (x : K) :
    taylor c (m + 1) x = taylor c m x + c m * monomial m x :=
  sum_last (fun k => c k * monomial k x) m

theorem taylor_one (c : Nat → K) (x : K) : taylor c 1 x = c 0 := by
  rw [taylor_succ, monomial_zero, mul_one]
  exact zero_add _

theorem taylor_at_zero (c : Nat → K) : ∀ m : Nat, taylor c (m + 1) 0 = c 0
  | 0 => taylor_one c 0
  | m + 1 => by rw [taylor_succ, taylor_at_zero c m, monomial_succ_zero, mul_zero, add_zero]

theorem hasDerivative_taylor (c : Nat → K) :
    ∀ m : Nat, HasDerivative (taylor c (m + 1)) (taylor (fun k => c (k + 1)) m)
  | 0 => (HasDerivative.const (c 0)).congr (fun x => (taylor_one c x).symm) fun _ => rfl
  | m + 1 =>
    ((hasDerivative_taylor c m).add ((hasDerivative_monomial m).const_mul (c (m + 1)))).congr
    (fun x => (taylor_succ c _ x).symm) fun x => (taylor_succ (fun k => c (k + 1)) m x).symm

theorem series_zero (c : Nat → K) : series c 0 = c 0 :=
  Tendsto.lim_eq <| (tendsto_const (c 0)).congr'
    ⟨1, fun | m + 1, _ => congrArg (· - c 0) (taylor_at_zero c m).symm⟩

variable [Complete K]

/-- The terms stop growing once `k ≥ a`. -/
private theorem exists_monomial_le (ha : 0 ≤ a) : ∃ C, ∀ k, monomial k a ≤ C := by
  obtain ⟨N, hN⟩ := exists_nat_ge a
  refine ⟨∑ (k : Fin (N + 1)), monomial k.val a, fun k => ?_⟩
  have early := single_le_sum fun k : Fin (N + 1) => monomial_nonneg k.val ha
  induction k with
  | zero => exact early 0
  | succ k ih =>
    by_cases hk : k + 1 < N + 1
    · exact early ⟨k + 1, hk⟩
    · have ratio : a / (k + 1 : Nat) ≤ 1 := by
        refine le_of_mul_le_mul_left ?_ (natCast_succ_pos k)
        rw [mul_comm, div_mul_cancel (ne_of_gt (natCast_succ_pos k)), mul_one]
        exact le_trans hN (natCast_le_natCast (by omega))
      rw [monomial_succ]
      exact le_trans (mul_le_mul_of_nonneg_right ratio (monomial_nonneg k ha)) (by rwa [one_mul])

theorem exists_geometric_bound (hR : 0 ≤ R) :
    ∃ C, 0 ≤ C ∧ ∀ k x, |x| ≤ R → |monomial k x| ≤ C * (1 / 2) ^ k := by
  have double : 0 ≤ 2 * R := by grind only
  obtain ⟨C, hC⟩ := exists_monomial_le double
  refine ⟨C, le_trans (monomial_nonneg 0 double) (hC 0), fun k x hx => ?_⟩
  have half := pow_nonneg (show (0 : K) ≤ 1 / 2 by grind only) k
  refine le_trans ?_ (mul_le_mul_of_nonneg_right (hC k) half)
  rw [← monomial_mul, abs_monomial, monomial, monomial, div_eq_mul_inv, div_eq_mul_inv (_ ^ k)]
  exact mul_le_mul_of_nonneg_right (pow_le_pow_left (abs_nonneg x) (by grind only) k)
    (le_of_lt (inv_pos (factorial_pos k)))

theorem tendsto_monomial (x : K) : Tendsto (monomial · x) atTop 0 := by
  obtain ⟨C, -, hC⟩ := exists_geometric_bound (abs_nonneg x)
  exact (tendsto_geometric C).of_abs_le <| atTop.of_forall fun k => by
    simpa only [sub_zero] using hC k x (le_refl _)

/-- The tails of all these series are geometrically small, uniformly on `[-R, R]`. -/
theorem exists_tail_bound (hR : 0 ≤ R) : ∃ C, 0 ≤ C ∧ ∀ (c : Nat → K), (∀ k, |c k| ≤ 1) →
    ∀ x, |x| ≤ R → ∀ m l, m ≤ l → |taylor c l x - taylor c m x| ≤ C * (1 / 2) ^ m := by
  obtain ⟨C, nonneg, hC⟩ := exists_geometric_bound hR
  refine ⟨2 * C, by grind only, fun c hc x hx m l hml => ?_⟩
  have : |taylor c l x - taylor c m x| ≤ 2 * C * (1 / 2) ^ m - 2 * C * (1 / 2) ^ l := by
    induction hml with
    | refl => rw [sub_self, sub_self, abs_of_nonneg (le_refl _)]; exact le_refl _
    | @step l _ ih =>
      have term := abs_mul_le (hc l) (hC l x hx)
      rw [taylor_succ, pow_succ]
      rw [abs_le] at ih term ⊢
      generalize (1 / 2 : K) ^ m = p, (1 / 2 : K) ^ l = q at ih term ⊢
      grind only
  have last := mul_nonneg nonneg (pow_nonneg (show (0 : K) ≤ 1 / 2 by grind only) l)
  generalize (1 / 2 : K) ^ m = p, (1 / 2 : K) ^ l = q at this last ⊢
  grind only

theorem tendsto_taylor (hc : ∀ k, |c k| ≤ 1) (x : K) :
    Tendsto (taylor c · x) atTop (series c x) := by
  refine tendsto_lim (u := (taylor c · x)) fun ε hε => ?_
  obtain ⟨C, -, hC⟩ := exists_tail_bound (abs_nonneg x)
  obtain ⟨m, hm⟩ := atTop.nonempty (tendsto_geometric C ε hε)
  simp only [sub_zero] at hm
  exact ⟨_, m, fun l hl => le_trans (hC c hc x (le_refl _) m l hl) hm.2⟩

theorem series_linear (a b : K) (hc : ∀ k, |c k| ≤ 1) (hd : ∀ k, |d k| ≤ 1) (x : K) :
    series (fun k => a * c k + b * d k) x = a * series c x + b * series d x := by
  have := ((tendsto_taylor hc x).const_mul a).add ((tendsto_taylor hd x).const_mul b)
  simp only [taylor, mul_sum, ← sum_add_distrib, ← mul_assoc, ← right_distrib] at this
  exact this.lim_eq

/-- The remainder of first order is bounded for the partial sums, and so for their limit. -/
theorem exists_series_remainder (hc : ∀ k, |c k| ≤ 1) (x : K) (hR : 0 ≤ R) : ∃ C, ∀ h, |h| ≤ R →
    |series c (x + h) - series c x - h * series (fun k => c (k + 1)) x| ≤ C * |h| * |h| := by
  obtain ⟨C, nonneg, hC⟩ := exists_tail_bound (R := |x| + R) (by grind only [abs_nonneg x])
  refine ⟨C, fun h hh => ?_⟩
  have shifted (x : K) := (tendsto_taylor hc x).comp_le (Nat.le_add_right · 2)
  have derived := (tendsto_taylor (fun k => hc (k + 1)) x).comp_le (Nat.le_add_right · 1)
  refine (((shifted _).sub (shifted x)).sub (derived.const_mul h)).abs_le
    (atTop.of_forall fun m => (hasDerivative_taylor c (m + 1)).abs_remainder_le nonneg ?_)
  refine fun t ht => (hasDerivative_taylor _ m).abs_sub_le fun s hs => ?_
  have := hC _ (fun k => hc (k + 1 + 1)) (x + s) (by grind only [abs_add_le x s]) 0 m m.zero_le
  rwa [pow_zero, mul_one, show taylor _ 0 (x + s) = 0 from rfl, sub_zero] at this

theorem hasDerivative_series (hc : ∀ k, |c k| ≤ 1) :
    HasDerivative (series c) (series fun k => c (k + 1)) :=
  hasDerivative_of_remainder fun x => exists_series_remainder hc x (le_of_lt zero_lt_one)

end LeJEPA
