import LeJEPA.TimeScales.Sequential

/-!
# Encoders whose figures are known

Linear maps, the product of two latents, and `blendEncoder`, which attains the sharp bound of
Theorem 5 and beats every rotation once the time scales are far apart.
-/

namespace LeJEPA.OUWorld

open Matrix MultiIndex Expectation

variable {K : Type} [OrderedField K] {n k : Nat} {ρ : Vec K n} (W : OUWorld n ρ)
  {a b : Fin n} {t : K}

theorem isStdGaussian_z : IsStdGaussian W.P W.z :=
  ⟨W.memL2_z, fun {i f f'} hf => by
    simpa only [pairing, mul_one, mul_zero, W.P.expect_const, add_zero] using
      W.isGaussianPair_z.stein_left hf (.const 1)⟩

theorem expect_multiHermite_mul_self (α β : MultiIndex n) :
    𝔼 ω ∼ W.P, multiHermite α (W.z ω) * multiHermite β (W.z ω) = kronecker α β * α.factorial := by
  simpa only [pairing, one_pow, one_mul] using W.isGaussianPair_z.pairing_multiHermite α β

private theorem factorial_linear (i : Fin n) : (raise zero i).factorial = (1 : K) := by
  rw [factorial_raise, factorial_zero, mul_one]
  exact natCast_one

private theorem kronecker_linear (i j : Fin n) :
    (kronecker (raise zero i) (raise zero j) : K) = kronecker i j := by
  simp only [kronecker, raise_eq_raise_zero, and_true]

private theorem kronecker_quadratic (a b i : Fin n) :
    (kronecker (raise (raise zero a) b) (raise zero i) : K) = 0 :=
  kronecker_of_ne fun h => raise_ne_zero _ _ (raise_eq_raise_zero.mp h).2

/-! ### Linear maps -/

theorem isCentred_linear (Q : Fin k → Vec K n) : W.IsCentred fun x i => ⟪Q i, x⟫ :=
  fun i => W.pair.expect_linear (Q i)

theorem cov_linear {Q : Fin k → Vec K n} (hQ : HasOrthonormalRows Q) :
    W.cov (fun x i => ⟪Q i, x⟫) = 𝟙 := ext fun i j => by
  have := W.pair.inner_linear (Q i) (W.pair.linear (Q j))
  rw [OUPair.linearCoeffs_linear, hQ] at this
  exact this

variable [Complete K]

theorem isEncoder_linear (Q : Fin k → Vec K n) : W.IsEncoder fun x i => ⟪Q i, x⟫ :=
  fun i => W.inClosure_of_isPolynomial (.inner (Q i))

theorem expect_coord_mul_coord (i j : Fin n) :
    𝔼 ω ∼ W.P, W.z ω i * W.z' ω j = ρ i * kronecker i j := by
  simpa only [mul_one, sub_zero, one_mul, W.P.expect_const] using
    W.expect_raise_mul (i := i) (.const 1) (.coord j)

theorem correlation_linear (c : Vec K n) : W.correlation (⟪c, ·⟫) = ∑ j, ρ j * (c j * c j) := by
  have term (j) : 𝔼 ω ∼ W.P, W.z ω j * ⟪c, W.z' ω⟫ = ρ j * c j := by
    simp only [inner_vec, mul_sum, mul_left_comm _ (c _)]
    rw [W.P.expect_sum_mul _ fun _ => W.integrable_mul (.coord _) (.coord _)]
    simp only [expect_coord_mul_coord, ← mul_assoc, sum_mul_kronecker]
    exact mul_comm ..
  simp only [correlation, inner_vec c (W.z _), sum_mul, mul_assoc]
  rw [W.P.expect_sum_mul _ fun _ => W.integrable_mul (.coord _) (.inner c)]
  simp only [term, mul_left_comm (c _)]

theorem loss_of_isOrthogonal {Q : Matrix K n} (hQ : IsOrthogonal Q) :
    W.loss (Q *ᵥ ·) = 2 * ∑ i, (1 - ρ i) := by
  refine (W.isEncoder_linear Q).loss_eq.trans ?_
  have column (j) : ∑ i, Q i j * Q i j = 1 := hQ.transpose.inner_row_self j
  simp only [correlation_linear]
  rw [W.cov_linear hQ.inner_rows, trace_identity, sum_comm, sum_sub_distrib, sum_const]
  simp only [← mul_sum, column, mul_one]

theorem loss_linear {r : K} (hr : ∀ i, ρ i = r) {Q : Fin k → Vec K n} (hQ : HasOrthonormalRows Q) :
    W.loss (fun x i => ⟪Q i, x⟫) = 2 * (1 - r) * k := by
  rw [(W.isEncoder_linear Q).loss_eq, W.cov_linear hQ, trace_identity]
  simp only [correlation_linear, hr, ← mul_sum, ← inner_vec, hQ _ _, kronecker_self, sum_const]
  grind only

omit [Complete K] in
theorem hasMoments_of_isPolynomial {h : Vec K n → Vec K k} (hh : ∀ i, IsPolynomial (h · i)) :
    W.HasMoments h := fun _ hp =>
  W.memL2_z (hp.comp (T := fun x => Fin.addCases x (h x)) <| Fin.addCases
    (by simpa only [Fin.addCases_left] using IsPolynomial.coord)
    (by simpa only [Fin.addCases_right] using hh))

/-! ### The product of two latents -/

theorem product_example (hab : a ≠ b) :
    let f (x : Vec K n) := x b * x a
    W.Avoids f (ρ b < ρ ·) ∧ 𝔼 ω ∼ W.P, f (W.z ω) ^ 2 = 1 ∧ W.nonlinearVariance f = 1 ∧
      W.correlation f = ρ b * ρ a := by
  intro f
  have absent : raise zero a b = 0 := if_neg hab.symm
  have hermite (x) : f x = multiHermite (raise (raise zero a) b) x := by
    rw [multiHermite_raise, multiHermite_raise_zero, absent, natCast_zero, zero_mul, sub_zero]
  have factorial : (raise (raise zero a) b).factorial = (1 : K) := by
    rw [factorial_raise, factorial_linear, absent, mul_one]
    exact natCast_one
  have unit : 𝔼 ω ∼ W.P, f (W.z ω) ^ 2 = 1 := by
    simp only [pow_two, hermite, expect_multiHermite_mul_self, kronecker_self, factorial, mul_one]
  refine ⟨fun p hp => ?_, unit, ?_, ?_⟩
  · refine .trans (W.P.expect_congr fun ω => ?_) (W.isStdGaussian_z.expect_mul_restrict (i := b)
      (S := (· ≠ b)) (· rfl) ((IsPolynomial.coord a).mul
        (hp.comp (isPolynomial_restrict (S := (ρ b < ρ ·)) .coord))))
    have same : restrict (ρ b < ρ ·) (restrict (· ≠ b) (W.z ω)) = restrict (ρ b < ρ ·) (W.z ω) :=
      funext fun j => by grind only [restrict]
    rw [same, restrict_of_mem (S := (· ≠ b)) hab, mul_assoc]
  · rw [nonlinearVariance, unit, sum_eq_zero fun j => ?_, sub_zero]
    simp only [hermite, ← multiHermite_raise_zero j, expect_multiHermite_mul_self,
      kronecker_quadratic, zero_mul, pow_two]
  · simp only [correlation, hermite, expect_multiHermite_mul, kronecker_self, factorial,
      power_raise,
      power_zero, mul_one, one_mul]

/-! ### A blend of one latent with the square of another -/

/-- `c xᵢ + d (xₐ² - 1)`, in Hermite polynomials. -/
private def blend (a i : Fin n) (c d : K) (x : Vec K n) : K :=
  c * multiHermite (raise zero i) x + d * multiHermite (raise (raise zero a) a) x

omit [Complete K] in
private theorem isPolynomial_blend (a i : Fin n) (c d : K) : IsPolynomial (blend a i c d) :=
  ((isPolynomial_multiHermite _).const_mul c).add ((isPolynomial_multiHermite _).const_mul d)

private theorem blendEncoder_apply (x : Vec K n) (i : Fin n) : blendEncoder a b t x i =
    blend a i (if i = b then √(1 - t) else 1) (if i = b then √(t / 2) else 0) x := by
  rw [blend, multiHermite_raise (raise zero a), lower_raise, multiHermite_zero, raise_apply_self]
  rw [multiHermite_raise_zero, multiHermite_raise_zero, blendEncoder, zero, natCast_one]
  split <;> grind only

omit [Complete K] in
/-- The inner product of two blends, across any views with a formula like Mehler's. -/
private theorem expect_blend_mul {y : W.Ω → Vec K n} {r : Vec K n} (hy : IsStdGaussian W.P y)
    (mehler : ∀ α β, 𝔼 ω ∼ W.P, multiHermite α (W.z ω) * multiHermite β (y ω) =
      kronecker α β * (MultiIndex.power α r * MultiIndex.factorial α))
    (i j : Fin n) (c d c' d' : K) :
    𝔼 ω ∼ W.P, blend a i c d (W.z ω) * blend a j c' d' (y ω) =
      c * c' * r i * kronecker i j + 2 * d * d' * r a ^ 2 := by
  have poly := isPolynomial_multiHermite (K := K) (n := n)
  have integrable (α) {g} (hg : IsPolynomial g) :=
    W.P.integrable_mul (W.memL2_z (poly α)) (hy.memL2 hg)
  have right (α) := W.P.expect_linear (h := fun ω => multiHermite α (W.z ω) * blend a j c' d' (y ω))
    c' d' (integrable α (poly (raise zero j))) (integrable α (poly (raise (raise zero a) a)))
    fun ω => by simp only [blend, left_distrib, mul_left_comm]
  rw [W.P.expect_linear c d (integrable (raise zero i) (isPolynomial_blend a j c' d'))
    (integrable (raise (raise zero a) a) (isPolynomial_blend a j c' d'))
    fun ω => by rw [blend, right_distrib, mul_assoc, mul_assoc]]
  simp only [right, mehler, kronecker_linear, kronecker_quadratic, kronecker_self, power_raise,
    power_zero, kronecker_comm (raise zero i) (raise (raise zero a) a), factorial_linear,
    factorial_raise (raise zero a), raise_apply_self, natCast_succ]
  rw [zero, natCast_zero]
  grind only

omit [Complete K] in
private theorem expect_blend_mul_self (i j : Fin n) (c d c' d' : K) :
    𝔼 ω ∼ W.P, blend a i c d (W.z ω) * blend a j c' d' (W.z ω) =
      c * c' * kronecker i j + 2 * d * d' := by
  rw [W.expect_blend_mul (r := fun _ => 1) W.isStdGaussian_z fun α β => ?_]
  · rw [one_pow, mul_one, mul_one]
  · rw [expect_multiHermite_mul_self, power, prod_eq_one fun _ => one_pow _, one_mul]

theorem isEncoder_blendEncoder : W.IsEncoder (blendEncoder a b t) := fun i => by
  simpa only [blendEncoder_apply] using W.inClosure_of_isPolynomial (isPolynomial_blend ..)

theorem isCentred_blendEncoder : W.IsCentred (blendEncoder a b t) := fun i => by
  have centred (α j) : 𝔼 ω ∼ W.P, multiHermite (raise α j) (W.z ω) = 0 := by
    simpa only [multiHermite_zero, mul_one, kronecker_of_ne (raise_ne_zero α j), zero_mul] using
      W.expect_multiHermite_mul_self (raise α j) zero
  have integrable (α) := W.isStdGaussian_z.integrable (isPolynomial_multiHermite α)
  rw [W.P.expect_linear _ _ (integrable _) (integrable _) fun _ => blendEncoder_apply _ i]
  rw [centred, centred, mul_zero, mul_zero, add_zero]

variable (h₀ : 0 ≤ t) (h₁ : t ≤ 1)
include h₀ h₁

theorem cov_blendEncoder : W.cov (blendEncoder a b t) = 𝟙 := ext fun i j => by
  have := sq_sqrt (a := 1 - t) (by grind only)
  have := sq_sqrt (a := t / 2) (by grind only)
  simp only [cov, blendEncoder_apply, expect_blend_mul_self, identity_apply, kronecker]
  grind only

theorem loss_blendEncoder :
    W.loss (blendEncoder a b t) = 2 * ∑ i, (1 - ρ i) + 2 * t * (ρ b - ρ a ^ 2) := by
  have correlation (i) : W.correlation (blendEncoder a b t · i) =
      ρ i - kronecker b i * (t * (ρ b - ρ a ^ 2)) := by
    have := sq_sqrt (a := 1 - t) (by grind only)
    have := sq_sqrt (a := t / 2) (by grind only)
    simp only [correlation, blendEncoder_apply, kronecker,
      W.expect_blend_mul W.isStdGaussian_z' W.expect_multiHermite_mul]
    grind only
  rw [W.isEncoder_blendEncoder.loss_eq, W.cov_blendEncoder h₀ h₁, trace_identity]
  simp only [correlation, sum_sub_distrib, sum_kronecker_mul, sum_const]
  grind only

theorem le_recoveryError_blendEncoder {Q : Matrix K n} (hQ : IsOrthogonal Q) :
    t + (1 - √(1 - t)) ^ 2 ≤ W.recoveryError (blendEncoder a b t) Q := by
  have hh := W.isEncoder_blendEncoder (a := a) (b := b) (t := t)
  have row : W.linearCoeffs (hh b).view = √(1 - t) • (𝟙 : Matrix K n) b := funext fun j => by
    have := W.expect_blend_mul_self (a := a) b j √(1 - t) √(t / 2) 1 0
    simp only [blend.eq_1 a j, multiHermite_raise_zero, zero_mul, one_mul, add_zero, mul_zero,
      mul_one] at this
    refine .trans (W.P.expect_congr fun ω => ?_) this
    exact congrArg (· * _) ((blendEncoder_apply _ b).trans (by rw [if_pos rfl, if_pos rfl]))
  have unit : ⟪(hh b).view, (hh b).view⟫ = 1 :=
    (congrFun (congrFun (W.cov_blendEncoder h₀ h₁) b) b).trans (kronecker_self b)
  rw [show W.recoveryError (blendEncoder a b t) Q = _ from
    L2.expect_sq_norm_sub (fun i => (hh i).view) fun i => W.linear (Q i)]
  refine le_trans ?_ (single_le_sum (fun i => inner_self_nonneg ((hh i).view - W.linear (Q i))) b)
  rw [inner_sub_linear, row, unit, inner_sub_sub_self, hQ.inner_row_self, inner_smul_left _ _ (Q b)]
  rw [inner_identity_row]
  grind only [sq_sqrt (a := 1 - t) (by grind only),
    mul_le_mul_of_nonneg_left (hQ.entry_mem_interval b b).2 (sqrt_nonneg (1 - t))]

end LeJEPA.OUWorld
