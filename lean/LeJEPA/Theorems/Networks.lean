import LeJEPA.Analysis.Gelu
import LeJEPA.Integral.Examples
import LeJEPA.Theorems

/-!
# Theorems 1 and 3 for networks

Every expectation here is the Gaussian integral. The terms are defined in
`LeJEPA.Definitions.Networks`.
-/

namespace LeJEPA

open Gaussian

variable {K : Type} [OrderedField K] [Complete K] {m n : Nat} {ρ : K} {h : Vec K n → Vec K n}

/-- Both views have the law `N(0, 𝟙)`. -/
theorem views_gaussian (h₀ : 0 < ρ) (h₁ : ρ < 1) :
    HasGaussianLaw (gaussian K (n + n)) firstHalf ∧ HasGaussianLaw (gaussian K (n + n)) (step ρ) :=
  ⟨OUPair.hasGaussianLaw_z h₀ h₁, OUPair.hasGaussianLaw_z' h₀ h₁⟩

/-! ### Every pseudo-Lipschitz map -/

/-- **Theorem 1.** If `𝔼 h = 0` and `Cov h = 𝟙`, then `L ≥ 2 (1 - ρ) n`, with equality iff `h` is an
orthogonal map. -/
theorem theorem1_pseudoLipschitz (h₀ : 0 < ρ) (h₁ : ρ < 1) (hh : IsPseudoLipschitzMap h)
    (hmean : ∀ i, mean h i = 0) (hcov : cov h = 𝟙) :
    2 * (1 - ρ) * n ≤ loss ρ h ∧
      (loss ρ h = 2 * (1 - ρ) * n ↔ ∃ Q, IsOrthogonal Q ∧ ∀ z, h z = Q *ᵥ z) := by
  simp only [← recoveryError_eq_zero_iff hh, recoveryError_eq h₀ h₁ hh]
  exact theorem1 _ (OUPair.isEncoder_gaussian h₀ h₁ hh) (mean_eq h₀ h₁ hh ▸ hmean)
    (cov_eq h₀ h₁ hh ▸ hcov)

/-- **Theorem 3**, with the paper's bound, the root bound and the sharp bound. -/
theorem theorem3_pseudoLipschitz (h₀ : 0 < ρ) (h₁ : ρ < 1) (hh : IsPseudoLipschitzMap h)
    (hmean : ∀ i, mean h i = 0) :
    let δ := alignmentGap ρ h
    let ε := whiteningError h
    let Holds (bound : K) := ∃ Q, IsOrthogonal Q ∧ recoveryError h Q ≤ bound
    0 ≤ δ ∧ Holds (recoveryBound δ ε ρ) ∧ Holds (rootBound δ ε ρ) ∧
      (ε + scaledGap δ ρ ≤ 1 → Holds (sharpBound δ ε ρ)) := by
  rw [recoveryError_eq h₀ h₁ hh, alignmentGap_eq h₀ h₁ hh, whiteningError_eq h₀ h₁ hh]
  rw [mean_eq h₀ h₁ hh] at hmean
  have encoder := OUPair.isEncoder_gaussian h₀ h₁ hh
  exact ⟨(theorem3 _ encoder hmean).1, (theorem3 _ encoder hmean).2, theorem3_root _ encoder hmean,
    fun small => (theorem3_sharp _ encoder hmean small).1⟩

/-! ### What is pseudo-Lipschitz -/

/-- The four mixings are: the spiral of any twist, and the coupling of any depth and weights. -/
theorem mixings_qualify (twist : K) (weights : List (Matrix K n)) :
    IsPseudoLipschitzMap (spiral twist) ∧ IsPseudoLipschitzMap (banana (K := K)) ∧
      IsPseudoLipschitzMap (sinusoid (K := K)) ∧ IsPseudoLipschitzMap (coupling weights) :=
  ⟨isPseudoLipschitzMap_spiral twist, isPseudoLipschitzMap_banana, isPseudoLipschitzMap_sinusoid,
    isPseudoLipschitzMap_coupling weights⟩

/-- So is any network after a pseudo-Lipschitz mixing, if its activation is a Lipschitz `σ`. The
gated activation `t σ(t)`, which is the form of GELU and SiLU, will do too. -/
theorem networks_qualify (net : Network K n m) {g : Vec K n → Vec K m} (hg : IsPseudoLipschitzMap g)
    {σ : K → K} (hσ : IsLipschitz σ) :
    (IsPseudoLipschitzMap fun z => net.eval σ (g z)) ∧
      IsPseudoLipschitzMap fun z => net.eval (fun t => t * σ t) (g z) :=
  ⟨(net.isPseudoLipschitzMap (hσ.comp (.coord 0))).comp hg,
    (net.isPseudoLipschitzMap (σ := fun t => t * σ t)
      (.mul (.coord 0) (hσ.comp (.coord 0)))).comp hg⟩

/-- ReLU and tanh are Lipschitz, and so is every function with a bounded derivative. -/
theorem activations_qualify : IsLipschitz (relu (K := K)) ∧ IsLipschitz (tanh (K := K)) ∧
    ∀ (σ σ' : K → K) (M : K), HasDerivative σ σ' → (∀ t, |σ' t| ≤ M) → IsLipschitz σ :=
  ⟨isLipschitz_relu, isLipschitz_tanh, fun _ _ _ => HasDerivative.isLipschitz⟩

/-- So is GELU's gate `Φ`, whose derivative is `c exp (-t² / 2)` with `c = 1 / √(2π)`. There is such
a function for every `c`. -/
theorem gelu_qualifies (c : K) : (∃ Φ, HasDerivative Φ fun t => c * exp (-t ^ 2 / 2)) ∧
    ∀ Φ, (HasDerivative Φ fun t => c * exp (-t ^ 2 / 2)) → IsLipschitz Φ :=
  ⟨exists_antiderivative_bell.elim fun _ h => ⟨_, h.const_mul c⟩, fun _ h => h.isLipschitz_of_bell⟩

/-! ### ReLU networks -/

section

variable (h₀ : 0 < ρ) (h₁ : ρ < 1) (net : Network K n m) {g : Vec K n → Vec K m}
  (hg : IsPseudoLipschitzMap g)
include hg

/-- The hypothesis `𝔼 h = 0` costs nothing: a change of the last bias makes it hold. -/
theorem network_centred : ∃ centred : Network K n m,
    (∀ x i, centred.eval relu x i = net.eval relu x i - mean (fun z => net.eval relu (g z)) i) ∧
      ∀ i, mean (fun z => centred.eval relu (g z)) i = 0 := by
  obtain ⟨centred, eq⟩ := net.exists_shift (mean fun z => net.eval relu (g z))
  refine ⟨centred, eq relu, fun i => ?_⟩
  simpa only [mean, eq] using mean_centred (networks_qualify net hg isLipschitz_relu).1 i

include h₀ h₁

/-- **Theorem 3 for networks.** Let `h` be a ReLU network of any depth, widths and weights, after
any pseudo-Lipschitz mixing `g`. If `𝔼 h = 0`, then `δ ≥ 0`, and `𝔼 ‖h(z) - Q z‖² ≤ D + (ε + D)²`
for some orthogonal `Q`. -/
theorem theorem3_network :
    let h := fun z => net.eval relu (g z)
    (∀ i, mean h i = 0) → 0 ≤ alignmentGap ρ h ∧ ∃ Q, IsOrthogonal Q ∧
      recoveryError h Q ≤ recoveryBound (alignmentGap ρ h) (whiteningError h) ρ :=
  have hh := (networks_qualify net hg isLipschitz_relu).1
  fun hmean => (theorem3_pseudoLipschitz h₀ h₁ hh hmean).imp_right And.left

/-- **Theorem 1 for networks.** -/
theorem theorem1_network :
    let h := fun z => net.eval relu (g z)
    (∀ i, mean h i = 0) → cov h = 𝟙 → 2 * (1 - ρ) * n ≤ loss ρ h ∧
      (loss ρ h = 2 * (1 - ρ) * n ↔ ∃ Q, IsOrthogonal Q ∧ ∀ z, h z = Q *ᵥ z) :=
  theorem1_pseudoLipschitz h₀ h₁ (networks_qualify net hg isLipschitz_relu).1

end

/-- A network can meet the hypotheses of Theorem 1 and reach the minimum. This one has two hidden
units, and undoes the mixing `z + relu z`. -/
theorem theorem1_network_attained (h₀ : 0 < ρ) (h₁ : ρ < 1) :
    let g (z : Vec K 1) : Vec K 1 := fun i => z i + relu (z i)
    let net : Network K 1 1 := .hidden (fun i _ => pair 1 (-1) i) (fun _ => 0)
      (.output (fun _ => pair (1 / 2) (-1)) fun _ => 0)
    let h := fun z => net.eval relu (g z)
    IsPseudoLipschitzMap g ∧ (∀ i, mean h i = 0) ∧ cov h = 𝟙 ∧ loss ρ h = 2 * (1 - ρ) := by
  refine ⟨fun i => .add (.coord i) (isLipschitz_relu.comp (.coord i)), ?_⟩
  have hh := isPseudoLipschitzMap_mulVec (𝟙 : Matrix K 1)
  have attained := (theorem1_attained (.gaussian 1 h₀ h₁) isOrthogonal_identity).2
  rw [← mean_eq h₀ h₁ hh, ← cov_eq h₀ h₁ hh, ← loss_eq, natCast_one, mul_one] at attained
  simpa only [eval_unbend, Matrix.identity_mulVec] using attained

end LeJEPA
