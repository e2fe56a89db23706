import LeJEPA.Integral.Examples
import LeJEPA.Theorems.Networks

/-!
# From SIGReg to Theorem 1

SIGReg compares the characteristic function of each slice with the Gaussian's on `[0, tMax]`.
`HasGaussianSlices`, in `LeJEPA.Definitions.Integral`, says that they are equal there.
-/

namespace LeJEPA

open Gaussian

variable {K Ω : Type} [OrderedField K] [Complete K] {n : Nat} {ρ tMax : K} {h : Vec K n → Vec K n}

/-- **The Gaussian's characteristic function** is `exp (-‖t‖² / 2)`. -/
theorem gaussian_characteristic (t : Vec K n) :
    ∫γ x, cos ⟪t, x⟫ = exp (-‖t‖ ^ 2 / 2) ∧ ∫γ x, sin ⟪t, x⟫ = 0 :=
  integral_cos_sin t

/-- **Gaussian slices make a Gaussian**, however short the interval `[0, tMax]`. -/
theorem slices_iff_law {P : Expectation K Ω} {X : Ω → Vec K n} (hX : HasFiniteMoments P X)
    (pos : 0 < tMax) : HasGaussianSlices P X tMax ↔ HasGaussianLaw P X :=
  ⟨fun slices => slices.hasGaussianLaw hX pos, fun law => law.hasGaussianSlices tMax⟩

/-- So an embedding with Gaussian slices is a standard Gaussian, and is centred and white. -/
theorem sigreg_whitens (hh : IsPseudoLipschitzMap h) (pos : 0 < tMax)
    (slices : HasGaussianSlices (gaussian K n) h tMax) :
    HasGaussianLaw (gaussian K n) h ∧ (∀ i, mean h i = 0) ∧ cov h = 𝟙 := by
  have law := (slices_iff_law hh.hasFiniteMoments pos).mp slices
  have hmean : ∀ i, mean h i = 0 := law.expect_coord
  refine ⟨law, hmean, Matrix.ext fun i j => ?_⟩
  simpa only [cov, hmean, sub_zero] using! law.expect_coord_mul_coord i j

/-- **Theorem 1 from SIGReg.** Among the embeddings with Gaussian slices, `L ≥ 2 (1 - ρ) n`, with
equality iff `h` is an orthogonal map. -/
theorem theorem1_sigreg (h₀ : 0 < ρ) (h₁ : ρ < 1) (hh : IsPseudoLipschitzMap h) (pos : 0 < tMax)
    (slices : HasGaussianSlices (gaussian K n) h tMax) :
    2 * (1 - ρ) * n ≤ loss ρ h ∧
      (loss ρ h = 2 * (1 - ρ) * n ↔ ∃ Q, IsOrthogonal Q ∧ ∀ z, h z = Q *ᵥ z) :=
  have ⟨_, hmean, hcov⟩ := sigreg_whitens hh pos slices
  theorem1_pseudoLipschitz h₀ h₁ hh hmean hcov

/-- Every orthogonal map has Gaussian slices. -/
theorem theorem1_sigreg_attained {Q : Matrix K n} (hQ : IsOrthogonal Q) :
    IsPseudoLipschitzMap (Q *ᵥ ·) ∧ HasGaussianSlices (gaussian K n) (Q *ᵥ ·) tMax :=
  ⟨isPseudoLipschitzMap_mulVec Q, hQ.hasGaussianSlices tMax⟩

/-- **`Cov h = 𝟙` is not enough.** In any positive dimension, `hᵢ(z) = (zᵢ² - 1) / √2` is centred
and white. It is not Gaussian, and on every interval some slice shows that. -/
theorem whitening_is_weaker (hn : 0 < n) :
    let h : Vec K n → Vec K n := quadraticEncoder (fun _ => 0) 0 √(1 / 2)
    IsPseudoLipschitzMap h ∧ (∀ i, mean h i = 0) ∧ cov h = 𝟙 ∧ ¬HasGaussianLaw (gaussian K n) h ∧
      ∀ tMax, 0 < tMax → ¬HasGaussianSlices (gaussian K n) h tMax :=
  have ⟨hh, hmean, hcov⟩ := white_quadraticEncoder (K := K) (n := n)
  have law := not_hasGaussianLaw_quadraticEncoder ⟨0, hn⟩
    (ne_of_gt (sqrt_pos (show (0 : K) < 1 / 2 by grind only)))
  ⟨hh, hmean, hcov, law, fun _ pos slices => law (sigreg_whitens hh pos slices).1⟩

end LeJEPA
