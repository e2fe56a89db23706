import LeJEPA.Definitions.Networks
import LeJEPA.Integral.Law
import LeJEPA.Integral.Positive

/-!
# Networks and mixings are encoders

They are pseudo-Lipschitz. For such a map, the losses and errors of `OUPair.gaussian` are the
Gaussian integrals of `LeJEPA.Definitions.Networks`.
-/

namespace LeJEPA

variable {K : Type} [OrderedField K] {l m n : Nat} {σ : K → K}

/-- Changing the last bias shifts the output by any constant. -/
theorem Network.exists_shift (net : Network K n m) (c : Vec K n) :
    ∃ shifted : Network K n m, ∀ σ x i, shifted.eval σ x i = net.eval σ x i - c i := by
  induction net with
  | output W b =>
    refine ⟨output W (b - c), fun _ x i => ?_⟩
    simp only [eval, affine, sub_apply, Lean.Grind.Ring.sub_eq_add_neg, add_assoc]
  | hidden W b _ ih => exact ih.elim fun rest h => ⟨hidden W b rest, fun σ _ => h σ _⟩

variable [Complete K]

theorem isPseudoLipschitzMap_affine (W : Fin n → Fin m → K) (b : Vec K n) :
    IsPseudoLipschitzMap (affine W b) :=
  fun i => (IsPolynomial.inner (W i)).isPseudoLipschitz.add (.const (b i))

theorem isPseudoLipschitzMap_mulVec (Q : Matrix K n) : IsPseudoLipschitzMap (Q *ᵥ ·) :=
  fun i => (IsPolynomial.inner (Q i)).isPseudoLipschitz

theorem Network.isPseudoLipschitzMap (net : Network K n m)
    (hσ : IsPseudoLipschitz fun x : Vec K 1 => σ (x 0)) : IsPseudoLipschitzMap (net.eval σ) := by
  induction net with
  | output W b => exact isPseudoLipschitzMap_affine W b
  | hidden W b _ ih =>
    exact ih.comp fun i => hσ.comp (T := fun x _ => affine W b x i) fun _ =>
      isPseudoLipschitzMap_affine W b i

/-! ### Mixings -/

private theorem isPseudoLipschitzMap_pair {f g : Vec K n → K} (hf : IsPseudoLipschitz f)
    (hg : IsPseudoLipschitz g) : IsPseudoLipschitzMap fun x => pair (f x) (g x) := fun i => by
  by_cases first : i = 0 <;> simp only [pair, first, if_true, if_false, hf, hg]

theorem isPseudoLipschitzMap_banana : IsPseudoLipschitzMap (banana (K := K)) :=
  isPseudoLipschitzMap_pair (.coord 0) (.add (.coord 1) (.sq (.coord 0)))

theorem isPseudoLipschitzMap_sinusoid : IsPseudoLipschitzMap (sinusoid (K := K)) :=
  isPseudoLipschitzMap_pair (.add (.coord 0) (isLipschitz_sin.comp (.const_mul _ (.coord 1))))
    (.coord 1)

theorem isPseudoLipschitzMap_spiral (twist : K) : IsPseudoLipschitzMap (spiral twist) :=
  have angle := (IsPseudoLipschitz.norm (n := 2)).const_mul twist
  have cosine := isLipschitz_cos.comp angle
  have sine := isLipschitz_sin.comp angle
  isPseudoLipschitzMap_pair ((cosine.mul (.coord 0)).sub (sine.mul (.coord 1)))
    ((sine.mul (.coord 0)).add (cosine.mul (.coord 1)))

private theorem isPseudoLipschitzMap_couplingLayers (weights : List (Matrix K n))
    {u v : Vec K m → Vec K n} (hu : IsPseudoLipschitzMap u) (hv : IsPseudoLipschitzMap v) :
    (IsPseudoLipschitzMap fun x => (couplingLayers weights (u x) (v x)).1) ∧
      IsPseudoLipschitzMap fun x => (couplingLayers weights (u x) (v x)).2 := by
  induction weights generalizing u v with
  | nil => exact ⟨hu, hv⟩
  | cons W rest ih =>
    exact (ih (u := fun x j => v x j + tanh (∑ i, u x i * W i j)) (fun j => (hv j).add
      (isLipschitz_tanh.comp (IsPseudoLipschitz.isSubspace.sum fun i => (hu i).mul (.const _))))
      hu).symm

theorem isPseudoLipschitzMap_coupling (weights : List (Matrix K n)) :
    IsPseudoLipschitzMap (coupling weights) := by
  have ⟨first, second⟩ := isPseudoLipschitzMap_couplingLayers weights (u := firstHalf)
    (v := secondHalf) (fun _ => .coord _) fun _ => .coord _
  refine Fin.addCases (fun i => ?_) fun i => ?_
  · simpa only [coupling, Fin.addCases_left] using first i
  · simpa only [coupling, Fin.addCases_right] using second i

/-! ### The quantities of `OUPair.gaussian` -/

theorem IsPseudoLipschitzMap.sq_norm_sub {S T : Vec K m → Vec K n} (hS : IsPseudoLipschitzMap S)
    (hT : IsPseudoLipschitzMap T) : IsPseudoLipschitz fun x => ‖S x - T x‖ ^ 2 :=
  (IsPseudoLipschitz.norm.comp (T := fun x => S x - T x) fun i => (hS i).sub (hT i)).sq

namespace Gaussian

open OUPair (hasGaussianLaw_z)

variable {ρ : K} (h₀ : 0 < ρ) (h₁ : ρ < 1) {h : Vec K n → Vec K n}

theorem loss_eq : loss ρ h = (OUPair.gaussian n h₀ h₁).loss h := rfl

variable (hh : IsPseudoLipschitzMap h)
include hh

theorem mean_eq : mean h = (OUPair.gaussian n h₀ h₁).mean h :=
  funext fun i => (hasGaussianLaw_z h₀ h₁ _ (hh i)).symm

theorem cov_eq : cov h = (OUPair.gaussian n h₀ h₁).cov h := by
  refine Matrix.ext fun i j => ?_
  rw [OUPair.cov, ← mean_eq h₀ h₁ hh]
  exact (hasGaussianLaw_z h₀ h₁ _ (((hh i).sub (.const _)).mul ((hh j).sub (.const _)))).symm

theorem alignmentGap_eq : alignmentGap ρ h = (OUPair.gaussian n h₀ h₁).alignmentGap h := by
  rw [alignmentGap, cov_eq h₀ h₁ hh, loss_eq h₀ h₁, OUPair.alignmentGap]

theorem whiteningError_eq : whiteningError h = (OUPair.gaussian n h₀ h₁).whiteningError h := by
  rw [whiteningError, cov_eq h₀ h₁ hh, OUPair.whiteningError]

theorem recoveryError_eq : recoveryError h = (OUPair.gaussian n h₀ h₁).recoveryError h :=
  funext fun Q => (hasGaussianLaw_z h₀ h₁ _ (hh.sq_norm_sub (isPseudoLipschitzMap_mulVec Q))).symm

theorem recoveryError_eq_zero_iff (Q : Matrix K n) : recoveryError h Q = 0 ↔ ∀ z, h z = Q *ᵥ z := by
  refine ⟨fun zero z => funext fun i => ?_, fun same => ?_⟩
  · have := (hh.sq_norm_sub (isPseudoLipschitzMap_mulVec Q)).eq_zero_of_integral
      (fun _ => sq_nonneg _) zero z
    rw [sq_norm] at this
    exact Lean.Grind.AddCommGroup.sub_eq_zero_iff.mp
      (eq_zero_of_sq_nonpos (this ▸ sq_le_inner_self (h z - Q *ᵥ z) i))
  · simp only [recoveryError, same, norm_sub_self, pow_two, zero_mul]
    exact (gaussian K n).expect_const 0

theorem mean_centred (i : Fin n) : mean (fun z i => h z i - mean h i) i = 0 := by
  refine ((gaussian K n).expect_sub (hh i) (IsPseudoLipschitz.const _)).trans ?_
  rw [Expectation.expect_const]
  exact sub_self _

end Gaussian

end LeJEPA
