import LeJEPA.Integral.Networks
import LeJEPA.TimeScales.Examples

/-!
# A time scale for each latent, under the Gaussian integral

Both views have the Gaussian law, under which the polynomials are dense. So every pseudo-Lipschitz
map is an encoder.
-/

namespace LeJEPA.OUWorld

variable {K : Type} [OrderedField K] [Complete K] {n k : Nat} {ρ : Vec K n}
  (hρ : ∀ i, 0 < ρ i ∧ ρ i < 1) {f : Vec K n → K} {h : Vec K n → Vec K k}

/-- The world with the correlations `ρ`, under the Gaussian integral in `2 n` dimensions. -/
protected noncomputable def gaussian : OUWorld n ρ :=
  { OUPair.gaussian n (ρ := (1 / 2 : K)) (by grind only) (by grind only) with
    pos i := (hρ i).1
    lt_one i := (hρ i).2 }

theorem isPseudoLipschitzMap_z : IsPseudoLipschitzMap (OUWorld.gaussian hρ).z := fun _ => .coord _

theorem isPseudoLipschitzMap_z' : IsPseudoLipschitzMap (OUWorld.gaussian hρ).z' := fun _ =>
  ((IsPseudoLipschitz.coord _).const_mul _).add ((IsPseudoLipschitz.coord _).const_mul _)

theorem hasGaussianLaw_z : HasGaussianLaw (OUWorld.gaussian hρ).P (OUWorld.gaussian hρ).z :=
  (isPseudoLipschitzMap_z hρ).hasFiniteMoments.hasGaussianLaw (OUWorld.gaussian hρ).isGaussianPair_z

theorem hasGaussianLaw_z' : HasGaussianLaw (OUWorld.gaussian hρ).P (OUWorld.gaussian hρ).z' :=
  (isPseudoLipschitzMap_z' hρ).hasFiniteMoments.hasGaussianLaw
    (OUWorld.gaussian hρ).isStdGaussian_z'.isGaussianPair

theorem inClosure_gaussian (hf : IsPseudoLipschitz f) : (OUWorld.gaussian hρ).InClosure f := by
  refine ⟨hf.comp (isPseudoLipschitzMap_z hρ), hf.comp (isPseudoLipschitzMap_z' hρ), fun t ht => ?_⟩
  obtain ⟨p, hp, near⟩ := hf.exists_polynomial_near ht
  have error := (hp.isPseudoLipschitz.sub hf).sq
  exact ⟨p, hp, hasGaussianLaw_z hρ _ error ▸ near, hasGaussianLaw_z' hρ _ error ▸ near⟩

variable (hh : IsPseudoLipschitzMap h)
include hh

theorem hasMoments_gaussian : (OUWorld.gaussian hρ).HasMoments h := by
  have joined : IsPseudoLipschitzMap (K := K) fun x => Fin.addCases x (h x) := by
    refine Fin.addCases (fun i => ?_) fun i => ?_
    · simpa only [Fin.addCases_left] using IsPseudoLipschitz.coord i
    · simpa only [Fin.addCases_right] using hh i
  exact fun _ hp => hp.isPseudoLipschitz.comp (joined.comp (isPseudoLipschitzMap_z hρ))

theorem isStdGaussian_of_hasGaussianLaw (law : HasGaussianLaw (gaussian K n) h) :
    IsStdGaussian (OUWorld.gaussian hρ).P fun ω => h ((OUWorld.gaussian hρ).z ω) :=
  (hh.comp (isPseudoLipschitzMap_z hρ)).hasFiniteMoments.isStdGaussian fun _ hf =>
    (hasGaussianLaw_z hρ _ (hf.comp hh)).trans (law _ hf)

omit hh in
theorem eq_of_recoveryError_eq_zero {h : Vec K n → Vec K n} (hh : IsPseudoLipschitzMap h)
    {Q : Matrix K n} (zero : (OUWorld.gaussian hρ).recoveryError h Q = 0) : ∀ z, h z = Q *ᵥ z :=
  (Gaussian.recoveryError_eq_zero_iff hh Q).mp <|
    (hasGaussianLaw_z hρ _ (hh.sq_norm_sub (isPseudoLipschitzMap_mulVec Q))).symm.trans zero

end LeJEPA.OUWorld
