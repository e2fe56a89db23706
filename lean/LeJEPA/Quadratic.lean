import LeJEPA.Encoder

/-!
# Quadratic encoders

The mean, covariance, alignment gap and recovery error of `hᵢ(z) = cᵢ + a zᵢ + b (zᵢ² - 1)`, in
closed form. Its component of degree two has the variance `2 b²` in each coordinate.
-/

namespace LeJEPA

open Matrix Expectation

variable {K Ω : Type} [OrderedField K] {n : Nat} {ρ : K}

/-- `a xᵢ + b (xᵢ² - 1)`, written as the raising operator applied to `a + b xᵢ`. -/
def quadratic (a b : K) (i : Fin n) (x : Vec K n) : K := x i * (a + b * x i) - b

theorem quadraticEncoder_apply (c : Vec K n) (a b : K) (x : Vec K n) (i : Fin n) :
    quadraticEncoder c a b x i = c i + quadratic a b i x := by
  grind only [quadraticEncoder, quadratic]

theorem hasPartial_affine (a b : K) (i j : Fin n) :
    HasPartial i (fun x => a + b * x j) fun _ => b * kronecker i j :=
  ((HasPartial.const a).add ((HasPartial.coord j).const_mul b)).congr_deriv (by grind)

theorem hasPartial_quadratic (a b : K) (i j : Fin n) :
    HasPartial i (quadratic a b j) fun x => kronecker i j * a + kronecker i j * (2 * b) * x j :=
  (((HasPartial.coord j).mul (hasPartial_affine a b i j)).sub (.const b)).congr_deriv (by grind)

theorem isPolynomial_quadratic (a b : K) (i : Fin n) : IsPolynomial (quadratic a b i) :=
  (hasPartial_quadratic a b i i).isPolynomial

namespace IsGaussianPair

variable {P : Expectation K Ω} {x y : Ω → Vec K n} {r : K} (h : IsGaussianPair P r x y)
include h

theorem pairing_affine (a b c d : K) (i j : Fin n) :
    P.pairing x y (fun v => a + b * v i) (fun v => c + d * v j) =
      a * c + b * d * r * kronecker i j := by
  have hg := hasPartial_affine c d i j
  have hy : 𝔼 ω ∼ P, 1 * (c + d * y ω j) = c * 𝔼 _ ∼ P, 1 + d * 𝔼 ω ∼ P, y ω j := by
    refine P.expect_linear c d (P.integrable.const 1) ?_ (by grind only)
    simpa only [one_mul] using h.integrable (.const 1) (.coord j)
  rw [pairing, P.expect_linear a b (h.integrable (.const 1) hg.isPolynomial)
    (h.integrable (.coord i) hg.isPolynomial) (by grind only)]
  rw [hy, h.expect_coord_mul hg, h.symm.expect_coord, P.expect_const, P.expect_const]
  grind only

theorem pairing_quadratic_left {g g' : Vec K n → K} {i : Fin n} (a b : K) (hg : HasPartial i g g') :
    P.pairing x y (quadratic a b i) g = r * P.pairing x y (fun v => a + b * v i) g' := by
  rw [← h.pairing_coord_mul_sub (hasPartial_affine a b i i) hg, kronecker_self, mul_one]
  rfl

theorem expect_quadratic (a b : K) (i : Fin n) : 𝔼 ω ∼ P, quadratic a b i (x ω) = 0 := by
  simpa only [pairing, mul_one, mul_zero, P.expect_const] using
    h.pairing_quadratic_left (i := i) a b (.const 1)

theorem expect_quadratic_mul (a b c d : K) (i j : Fin n) :
    𝔼 ω ∼ P, quadratic a b i (x ω) * quadratic c d j (y ω) =
      (r * a * c + 2 * r ^ 2 * b * d) * kronecker i j := by
  refine (h.pairing_quadratic_left a b (hasPartial_quadratic c d i j)).trans ?_
  rw [h.pairing_affine, kronecker]
  grind only

end IsGaussianPair

namespace OUPair

variable (W : OUPair n ρ) (c : Vec K n) (a b : K)

private theorem integrable_quadratic (i : Fin n) :
    W.P.Integrable fun ω => quadratic a b i (W.z ω) :=
  W.P.integrable_of_memL2 (W.memL2_z (isPolynomial_quadratic a b i))

theorem mean_quadraticEncoder : W.mean (quadraticEncoder c a b) = c := by
  funext i
  simp only [mean, quadraticEncoder_apply]
  rw [W.P.expect_add (W.P.integrable.const _) (W.integrable_quadratic a b i), W.P.expect_const]
  rw [W.isGaussianPair_z.expect_quadratic, add_zero]

theorem cov_quadraticEncoder : W.cov (quadraticEncoder c a b) = (a ^ 2 + 2 * b ^ 2) • 𝟙 := by
  refine ext fun i j => ?_
  have cancel (p q : K) : p + q - p = q := by grind
  simp only [cov, mean_quadraticEncoder, quadraticEncoder_apply, cancel, smul_apply, smul_eq_mul]
  rw [W.isGaussianPair_z.expect_quadratic_mul, identity_apply]
  grind only

theorem linearPart_quadraticEncoder : W.linearPart (quadraticEncoder c a b) = a • 𝟙 := by
  refine ext fun i j => ?_
  have hz := W.isGaussianPair_z
  have product := hz.integrable (isPolynomial_quadratic a b i) (isPolynomial_quadratic 1 0 j)
  rw [linearPart, W.P.expect_linear (c i) 1 (W.integrable_quadratic 1 0 j) product fun ω => by
    grind only [quadraticEncoder, quadratic]]
  simp only [hz.expect_quadratic, hz.expect_quadratic_mul, smul_apply, smul_eq_mul, identity_apply]
  grind only

theorem nonlinearEnergy_quadraticEncoder :
    W.nonlinearEnergy (quadraticEncoder c a b) = n * (2 * b ^ 2) := by
  rw [nonlinearEnergy, trace_sub, trace_mul_transpose, cov_quadraticEncoder, trace_smul]
  rw [linearPart_quadraticEncoder, inner_smul_left, inner_smul_right]
  rw [isOrthogonal_identity.inner_self, trace_identity]
  grind only

variable [Complete K]

theorem isEncoder_quadraticEncoder : W.IsEncoder (quadraticEncoder c a b) := by
  intro i
  simp only [quadraticEncoder_apply]
  exact W.inClosure_of_isPolynomial (.add (.const _) (isPolynomial_quadratic a b i))

theorem loss_quadraticEncoder :
    W.loss (quadraticEncoder c a b) = n * (2 * (1 - ρ) * a ^ 2 + 4 * (1 - ρ ^ 2) * b ^ 2) := by
  have hq (i : Fin n) := W.inClosure_of_isPolynomial (isPolynomial_quadratic a b i)
  have cancel (x y : Vec K n) : quadraticEncoder c a b y - quadraticEncoder c a b x =
      (fun i => quadratic a b i y) - fun i => quadratic a b i x := by
    funext i
    simp only [sub_apply, quadraticEncoder_apply]
    grind only
  simp only [loss, cancel]
  refine (L2.expect_sq_norm_sub (fun i => (hq i).view') fun i => (hq i).view).trans ?_
  rw [← sum_const]
  refine sum_congr fun i => ?_
  rw [inner_sub_sub_self]
  simp only [L2.inner_def, InClosure.view, InClosure.view', W.isGaussianPair_z.expect_quadratic_mul,
    W.isGaussianPair_z'.expect_quadratic_mul, W.isGaussianPair.symm.expect_quadratic_mul,
    kronecker_self]
  grind only

theorem alignmentGap_quadraticEncoder :
    W.alignmentGap (quadraticEncoder c a b) = 2 * ρ * (1 - ρ) * (n * (2 * b ^ 2)) := by
  rw [alignmentGap, loss_quadraticEncoder, cov_quadraticEncoder, trace_smul, trace_identity]
  grind only

theorem whiteningError_quadraticEncoder {ε : K} (hε : 0 ≤ ε)
    (h : n * (a ^ 2 + 2 * b ^ 2 - 1) ^ 2 = ε ^ 2) :
    W.whiteningError (quadraticEncoder c a b) = ε := by
  refine sqrt_eq hε ?_
  rw [← sq_norm, cov_quadraticEncoder, isOrthogonal_identity.sq_norm_smul_identity_sub]
  rw [norm_sub_self, h, pow_two 0, mul_zero, mul_zero, add_zero]

theorem recoveryError_quadraticEncoder {Q : Matrix K n} (hQ : IsOrthogonal Q) :
    W.recoveryError (quadraticEncoder c a b) Q =
      ‖c‖ ^ 2 + n * (2 * b ^ 2 + (a - 1) ^ 2) + a * ‖𝟙 - Q‖ ^ 2 := by
  rw [(W.isEncoder_quadraticEncoder c a b).recoveryError_eq, mean_quadraticEncoder]
  rw [nonlinearEnergy_quadraticEncoder, linearPart_quadraticEncoder]
  rw [hQ.sq_norm_smul_identity_sub]
  grind only

/-- For `0 ≤ a`, no orthogonal matrix does better than the identity. -/
theorem le_recoveryError_quadraticEncoder (ha : 0 ≤ a) {Q : Matrix K n} (hQ : IsOrthogonal Q) :
    ‖c‖ ^ 2 + n * (2 * b ^ 2 + (a - 1) ^ 2) ≤ W.recoveryError (quadraticEncoder c a b) Q := by
  grind only [W.recoveryError_quadraticEncoder c a b hQ, mul_nonneg ha (sq_nonneg ‖𝟙 - Q‖)]

end OUPair

end LeJEPA
