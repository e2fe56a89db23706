import LeJEPA.Integral.Networks
import LeJEPA.Integral.Slices
import LeJEPA.Quadratic

/-!
# Instances under the Gaussian integral

An embedding that SIGReg accepts, one that only whitening accepts, a network that undoes a mixing,
and two integrals of functions that are not polynomials.
-/

namespace LeJEPA

open Gaussian

variable {K : Type} [OrderedField K] [Complete K] {n : Nat} {Q : Matrix K n}

theorem IsOrthogonal.hasGaussianSlices (hQ : IsOrthogonal Q) (tMax : K) :
    HasGaussianSlices (gaussian K n) (Q *ᵥ ·) tMax := by
  intro a unit
  simpa only [Matrix.inner_mulVec] using
    hasGaussianLaw_gaussian.hasGaussianSlices tMax _ ((hQ.transpose.norm_mulVec a).trans unit)

theorem white_quadraticEncoder :
    let h : Vec K n → Vec K n := quadraticEncoder (fun _ => 0) 0 √(1 / 2)
    IsPseudoLipschitzMap h ∧ (∀ i, mean h i = 0) ∧ cov h = 𝟙 := by
  intro h
  have hh : IsPseudoLipschitzMap h := fun i =>
    .add (.add (.const _) (.const_mul _ (.coord i)))
      (.const_mul _ (.sub (.sq (.coord i)) (.const 1)))
  have h₀ : (0 : K) < 1 / 2 := by grind only
  have h₁ : (1 / 2 : K) < 1 := by grind only
  rw [mean_eq h₀ h₁ hh, cov_eq h₀ h₁ hh, OUPair.mean_quadraticEncoder, OUPair.cov_quadraticEncoder]
  rw [sq_sqrt (le_of_lt h₀), show (0 : K) ^ 2 + 2 * (1 / 2) = 1 by grind only]
  exact ⟨hh, fun _ => rfl, Matrix.ext fun _ _ => one_mul _⟩

/-- The third moment of `b (z² - 1)` is `8 b³`, and not `0`. -/
theorem not_hasGaussianLaw_quadraticEncoder (i : Fin n) {b : K} (hb : b ≠ 0) :
    ¬HasGaussianLaw (gaussian K n) (quadraticEncoder (fun _ => 0) 0 b) := by
  intro h
  have power := (IsPseudoLipschitz.coord (K := K) i).pow
  have third := h _ (power 3)
  rw [(gaussian K n).expect_linear (b ^ 3) (b ^ 3) ((power 6).sub ((power 4).const_mul 3))
    (((power 2).const_mul 3).sub (power 0))
      (by clear third h; grind only [quadraticEncoder])] at third
  rw [Expectation.expect_sub _ (power 6) ((power 4).const_mul 3),
    Expectation.expect_sub _ ((power 2).const_mul 3) (power 0),
    Expectation.expect_const_mul _ 3 (power 4), Expectation.expect_const_mul _ 3 (power 2)] at third
  simp only [expect_gaussian, integral_coord_pow, gaussianMoment] at third
  clear h power
  grind only

/-- By symmetry, `relu` keeps half of the variance. -/
theorem integral_relu_sq : ∫γ (x : Vec K 1), relu (x 0) ^ 2 = 1 / 2 := by
  have coord := IsPseudoLipschitz.coord (K := K) (0 : Fin 1)
  have square := (isLipschitz_relu.comp coord).sq
  have flip : IsOrthogonal fun _ _ : Fin 1 => (-1 : K) := by
    constructor <;> refine Matrix.ext fun i j => ?_
    all_goals
      rw [Subsingleton.elim i j, Matrix.identity_apply, kronecker_self]
      show (-1 : K) * -1 + 0 = 1
      grind only
  have mirror := isPseudoLipschitzMap_mulVec fun _ _ : Fin 1 => (-1 : K)
  have same :=
    (flip.hasGaussianSlices 1).hasGaussianLaw mirror.hasFiniteMoments zero_lt_one _ square
  have total := (gaussian K 1).expect_linear (h := fun x => x 0 * x 0) 1 1 square
    (square.comp mirror)
    fun x => by
      show _ = _ + 1 * relu (-1 * x 0 + 0) ^ 2
      have : relu (-1 * x 0 + 0) = relu (x 0) - x 0 := by grind only [relu]
      have : relu (x 0) = 0 ∨ relu (x 0) = x 0 := by grind only [relu]
      grind only
  rw [same, hasGaussianLaw_gaussian.expect_coord_mul_coord, kronecker_self, expect_gaussian]
    at total
  clear same
  grind only

theorem integral_mul_sin : ∫γ (x : Vec K 1), x 0 * sin (x 0) = exp (-1 / 2) := by
  have coord := IsPseudoLipschitz.coord (K := K) (0 : Fin 1)
  have derivative : HasPartialDerivative 0 (fun x : Vec K 1 => sin (x 0)) fun x => cos (x 0) :=
    fun _ => hasDerivative_sin
  rw [derivative.integral_coord_mul (isLipschitz_sin.comp coord) (isLipschitz_cos.comp coord)]
  simpa only [sq_norm, inner_vec, sum, one_mul, add_zero] using
    (integral_cos_sin fun _ : Fin 1 => (1 : K)).1

omit [Complete K] in
theorem eval_unbend (z : Vec K 1) :
    (Network.hidden (fun i _ => pair 1 (-1) i) (fun _ => 0)
      (.output (fun _ => pair (1 / 2) (-1)) fun _ => 0)).eval relu (fun i => z i + relu (z i)) =
      z := by
  funext i
  rw [Subsingleton.elim i 0]
  show 1 / 2 * relu (1 * (z 0 + relu (z 0)) + 0 + 0) +
    (-1 * relu (-1 * (z 0 + relu (z 0)) + 0 + 0) + 0) + 0 = z 0
  rw [show relu (1 * (z 0 + relu (z 0)) + 0 + 0) = 2 * relu (z 0) by grind only [relu]]
  rw [show relu (-1 * (z 0 + relu (z 0)) + 0 + 0) = relu (z 0) - z 0 by grind only [relu]]
  grind only

end LeJEPA
