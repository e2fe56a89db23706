import LeJEPA.Analysis.Series

/-!
# The exponential, the sine and the cosine

Their laws follow from their derivatives. `series (alternate a b)` is `a cos + b sin`.
-/

namespace LeJEPA

variable {K : Type} [OrderedField K] {a b : K}

theorem abs_one_le : |(1 : K)| ≤ 1 := by grind

theorem abs_zero_le : |(0 : K)| ≤ 1 := by grind

theorem abs_alternate_le (ha : |a| ≤ 1) (hb : |b| ≤ 1) (k : Nat) : |alternate a b k| ≤ 1 := by
  induction k generalizing a b with
  | zero => exact ha
  | succ k ih => exact ih hb (by rwa [abs_neg])

theorem alternate_eq (a b : K) (k : Nat) :
    alternate a b k = a * alternate 1 0 k + b * alternate 0 1 k := by
  induction k generalizing a b with
  | zero => simp only [alternate, mul_one, mul_zero, add_zero]
  | succ k ih =>
    simp only [alternate]
    rw [ih b, ih 0 (-1), ih 1 (-0)]
    grind only

theorem exp_zero : exp (0 : K) = 1 := series_zero _

theorem relu_eq (a : K) : relu a = (a + |a|) / 2 := by
  unfold relu
  grind

theorem isLipschitz_relu : IsLipschitz (relu (K := K)) := ⟨1, fun s t => by grind [relu]⟩

variable [Complete K]

/-! ### The exponential -/

theorem hasDerivative_exp : HasDerivative (exp (K := K)) exp :=
  hasDerivative_series fun _ => abs_one_le

theorem exp_add (a b : K) : exp (a + b) = exp a * exp b := by
  have := (hasDerivative_exp.mul (hasDerivative_exp.comp_affine (a + b) (-1))).eq_of_zero
    (by grind only) a
  rw [zero_mul, add_zero, exp_zero, one_mul, show a + b + a * -1 = b by grind only] at this
  exact this.symm

theorem exp_mul_exp_neg (a : K) : exp a * exp (-a) = 1 := by
  rw [← exp_add, show a + -a = 0 by grind only, exp_zero]

theorem exp_pos (a : K) : 0 < exp a := by
  rw [show a = a / 2 + a / 2 by grind only, exp_add, ← pow_two]
  exact sq_pos (by grind only [exp_mul_exp_neg (a / 2)])

theorem exp_le_exp (h : a ≤ b) : exp a ≤ exp b :=
  hasDerivative_exp.le_of_nonneg h fun x _ _ => le_of_lt (exp_pos x)

theorem one_add_le_exp (a : K) : 1 + a ≤ exp a := by
  have zero := exp_zero (K := K)
  obtain h | h : 0 ≤ a ∨ a ≤ 0 := Std.le_total
  · have := (hasDerivative_exp.sub .id).le_of_nonneg h fun x hx _ => by grind only [exp_le_exp hx]
    grind only
  · have := (HasDerivative.id.sub hasDerivative_exp).le_of_nonneg h fun x _ hx => by
      grind only [exp_le_exp hx]
    grind only

theorem exists_exp_remainder {R : K} (hR : 0 ≤ R) :
    ∃ C, ∀ h, |h| ≤ R → |exp h - 1 - h| ≤ C * |h| * |h| := by
  simpa only [exp, zero_add, series_zero, mul_one] using
    exists_series_remainder (c := fun _ => 1) (fun _ => abs_one_le) 0 hR

/-- The exponential outgrows every power. -/
theorem exists_pow_le_exp (k : Nat) (ha : 0 < a) :
    ∃ C, ∀ s, 0 ≤ s → (2 + s) ^ k ≤ C * exp (a * s) := by
  induction k generalizing a with
  | zero =>
    refine ⟨1, fun s hs => ?_⟩
    rw [pow_zero, one_mul, ← exp_zero]
    exact exp_le_exp (mul_nonneg (le_of_lt ha) hs)
  | succ k ih =>
    obtain ⟨b, hb, rfl⟩ : ∃ b, 0 < b ∧ a = b + b := ⟨a / 2, by grind only⟩
    obtain ⟨C, hC⟩ := ih hb
    refine ⟨C * (2 + b⁻¹), fun s hs => ?_⟩
    have inv := inv_pos hb
    have linear : 2 + s ≤ (2 + b⁻¹) * exp (b * s) := by
      refine le_trans ?_ (mul_le_mul_of_nonneg_left (one_add_le_exp _) (by grind only))
      rw [right_distrib, left_distrib b⁻¹, ← mul_assoc, inv_mul_cancel (ne_of_gt hb)]
      grind only [mul_nonneg (le_of_lt hb) hs]
    have nonneg : 0 ≤ 2 + s := by grind only
    rw [pow_succ, right_distrib b, exp_add]
    refine le_trans (mul_le_mul (hC s hs) linear (pow_nonneg nonneg k) nonneg) ?_
    rw [mul_assoc, mul_assoc, mul_left_comm (exp _)]
    exact le_refl _

theorem isLipschitz_tanh : IsLipschitz (tanh (K := K)) := by
  suffices ordered : ∀ s t : K, t ≤ s → |tanh s - tanh t| ≤ 4 * |s - t| by
    refine ⟨4, fun s t => Std.le_total.elim (ordered s t) fun h => ?_⟩
    rw [abs_sub_comm, abs_sub_comm s]
    exact ordered t s h
  intro s t hts
  rw [abs_of_nonneg (show 0 ≤ s - t by grind only), abs_le]
  have order := exp_le_exp (show 2 * t ≤ 2 * s by grind only)
  have pos := exp_pos (2 * t)
  have tangent := mul_le_mul_of_nonneg_left (one_add_le_exp (2 * (t - s)))
    (le_of_lt (exp_pos (2 * s)))
  rw [← exp_add, show 2 * s + 2 * (t - s) = 2 * t by grind only] at tangent
  have eq (x : K) : tanh x * (exp (2 * x) + 1) = exp (2 * x) - 1 :=
    div_mul_cancel (by grind only [exp_pos (2 * x)])
  have slope : (exp (2 * s) + 1) * (exp (2 * t) + 1) * (tanh s - tanh t) =
      2 * (exp (2 * s) - exp (2 * t)) := by grind only [eq s, eq t]
  clear eq
  generalize exp (2 * s) = A, exp (2 * t) = B, tanh s - tanh t = d at *
  have product : 0 < (A + 1) * (B + 1) := mul_pos (by grind only) (by grind only)
  have : 0 ≤ (A * B + B + 1) * (s - t) :=
    mul_nonneg (by grind only [mul_pos (show 0 < A by grind only) pos]) (by grind only)
  constructor <;> refine le_of_mul_le_mul_left ?_ product <;> rw [slope] <;> clear slope <;>
    grind only

/-! ### The sine and the cosine -/

theorem series_alternate (a b x : K) : series (alternate a b) x = a * cos x + b * sin x := by
  rw [funext (alternate_eq a b)]
  exact series_linear a b (abs_alternate_le abs_one_le abs_zero_le)
    (abs_alternate_le abs_zero_le abs_one_le) x

theorem hasDerivative_cos : HasDerivative (cos (K := K)) fun x => -sin x :=
  (hasDerivative_series (abs_alternate_le abs_one_le abs_zero_le)).congr_deriv fun x =>
    (series_alternate 0 (-1) x).trans (by grind only)

theorem hasDerivative_sin : HasDerivative (sin (K := K)) cos :=
  (hasDerivative_series (abs_alternate_le abs_zero_le abs_one_le)).congr_deriv fun x =>
    (series_alternate 1 (-0) x).trans (by grind only)

theorem cos_sq_add_sin_sq (x : K) : cos x ^ 2 + sin x ^ 2 = 1 := by
  have := ((hasDerivative_cos.mul hasDerivative_cos).add
    (hasDerivative_sin.mul hasDerivative_sin)).eq_of_zero (by grind only) x
  rw [show cos (0 : K) = 1 from series_zero _, show sin (0 : K) = 0 from series_zero _] at this
  grind only

theorem abs_cos_le (x : K) : |cos x| ≤ 1 :=
  abs_le_of_sq_le (by grind only [cos_sq_add_sin_sq x, sq_nonneg (sin x)]) (le_of_lt zero_lt_one)

theorem abs_sin_le (x : K) : |sin x| ≤ 1 :=
  abs_le_of_sq_le (by grind only [cos_sq_add_sin_sq x, sq_nonneg (cos x)]) (le_of_lt zero_lt_one)

theorem isLipschitz_cos : IsLipschitz (cos (K := K)) :=
  hasDerivative_cos.isLipschitz fun x => (abs_neg (sin x)).symm ▸ abs_sin_le x

theorem isLipschitz_sin : IsLipschitz (sin (K := K)) := hasDerivative_sin.isLipschitz abs_cos_le

/-- Taylor's theorem for `a cos + b sin`. The bound holds on the whole line. -/
theorem abs_wave_sub_taylor_le (ha : |a| ≤ 1) (hb : |b| ≤ 1) (m : Nat) (x : K) :
    |series (alternate a b) x - taylor (alternate a b) m x| ≤ 2 * monomial m |x| := by
  induction m generalizing a b x with
  | zero =>
    rw [series_alternate, monomial_zero, show taylor (alternate a b) 0 x = 0 from rfl, sub_zero]
    refine le_trans (abs_add_le ..) ?_
    grind only [abs_mul_le ha (abs_cos_le x), abs_mul_le hb (abs_sin_le x)]
  | succ m ih =>
    have error := (hasDerivative_series (abs_alternate_le ha hb)).sub
      (hasDerivative_taylor (alternate a b) m)
    have bound := ((hasDerivative_monomial m).const_mul 2).comp_affine 0 |x|
    have := error.abs_sub_le_sub (a := 0) (b := x) bound fun t ht _ => by
      have := ih hb (b := -a) (by rwa [abs_neg]) (t * x)
      rw [abs_mul, abs_of_nonneg ht] at this
      rw [zero_add, zero_add]
      exact abs_mul_le (le_refl _) this
    simpa only [zero_add, one_mul, zero_mul, series_zero, taylor_at_zero, sub_self, sub_zero,
      monomial_succ_zero, mul_zero] using this

theorem abs_sin_sub_le (x : K) : |sin x - x| ≤ x ^ 2 := by
  have := abs_wave_sub_taylor_le abs_zero_le abs_one_le 2 x
  have line : taylor (alternate 0 1) 2 x = x := by
    simp only [taylor_succ _ 1, taylor_one, alternate, monomial_succ, monomial_zero]
    grind only
  have square : 2 * monomial 2 |x| = |x| ^ 2 := by
    simp only [monomial_succ, monomial_zero]
    grind only
  rwa [line, square, sq_abs] at this

end LeJEPA
