import LeJEPA.Integral.Characteristic

/-!
# Gaussian slices make a Gaussian vector

This is the Cramér–Wold theorem for the Gaussian. Differentiating the moments of `⟪a, X⟫` in `a`
gives all the mixed moments of `X`, and those determine its law. In one dimension, this turns the
moments of Theorem 2 into a law.
-/

namespace LeJEPA

variable {K Ω : Type} [OrderedField K] {n : Nat} {P : Expectation K Ω} {X : Ω → Vec K n}
  {u v g : Vec K n → K} {tMax : K}

/-- A polynomial may be differentiated under the expectation. -/
private theorem hasDerivative_expect (P : Expectation K (Vec K n))
    (integrable : ∀ {f}, IsPolynomial f → P.Integrable f) (hu : IsPolynomial u)
    (hv : IsPolynomial v)
    (k : Nat) (hg : IsPolynomial g) :
    HasDerivative (fun s => 𝔼 x ∼ P, (u x + s * v x) ^ (k + 1) * g x)
      fun s => (k + 1 : Nat) * 𝔼 x ∼ P, (u x + s * v x) ^ k * (v x * g x) := by
  have split (k : Nat) {g : Vec K n → K} (hg : IsPolynomial g) (s : K) :
      𝔼 x ∼ P, (u x + s * v x) ^ (k + 1) * g x = 1 * 𝔼 x ∼ P, (u x + s * v x) ^ k * (u x * g x) +
        s * 𝔼 x ∼ P, (u x + s * v x) ^ k * (v x * g x) :=
    have power := (hu.add (hv.const_mul s)).pow k
    P.expect_linear 1 s (integrable (power.mul (hu.mul hg))) (integrable (power.mul (hv.mul hg)))
      fun x => by
        rw [pow_succ]
        generalize (u x + s * v x) ^ k = p
        clear integrable
        grind only
  induction k generalizing g with
  | zero =>
    simp only [split 0 hg, pow_zero]
    exact ((HasDerivative.const _).add (HasDerivative.id.mul (.const _))).congr_deriv fun _ => by
      rw [mul_zero, add_zero, zero_add, natCast_one]
  | succ k ih =>
    rw [funext (split (k + 1) hg)]
    refine (((ih (hu.mul hg)).const_mul 1).add (HasDerivative.id.mul (ih (hv.mul hg)))).congr_deriv
      fun s => ?_
    simp only [split k (hv.mul hg), natCast_succ (k + 1), mul_left_comm (v _) (u _)]
    generalize ((k + 1 : Nat) : K) = m
    clear ih split integrable
    grind only

variable [Complete K]

namespace HasFiniteMoments

variable (hX : HasFiniteMoments P X)
include hX

theorem hasGaussianLaw_of_slice_moments
    (h : ∀ (a : Vec K n) (k : Nat), 𝔼 ω ∼ P, ⟪a, X ω⟫ ^ k = ∫γ x, ⟪a, x⟫ ^ k) :
    HasGaussianLaw P X := by
  let S (g : Vec K n → K) := IsPolynomial g ∧
    ∀ (a : Vec K n) (k : Nat),
      𝔼 x ∼ P.map X, ⟪a, x⟫ ^ k * g x = 𝔼 x ∼ gaussian K n, ⟪a, x⟫ ^ k * g x
  have left {f} (hf : IsPolynomial f) : (P.map X).Integrable f := hX.integrable hf.isPseudoLipschitz
  have right {f} (hf : IsPolynomial f) : (gaussian K n).Integrable f := hf.isPseudoLipschitz
  have power (a : Vec K n) (k : Nat) := (IsPolynomial.inner a).pow k
  have space : IsSubspace S :=
    { const c := ⟨.const c, fun a k => by
        simp only [mul_comm _ c, Expectation.expect_const_mul _ c (left (power a k)),
          Expectation.expect_const_mul _ c (right (power a k))]
        exact congrArg _ (h a k)⟩
      add hf hg := ⟨hf.1.add hg.1, fun a k => by
        have p := (power a k).mul hf.1
        have q := (power a k).mul hg.1
        simp only [left_distrib, Expectation.expect_add _ (left p) (left q),
          Expectation.expect_add _ (right p) (right q), hf.2, hg.2]⟩
      const_mul c _ hf := ⟨hf.1.const_mul c, fun a k => by
        have p := (power a k).mul hf.1
        simp only [mul_left_comm _ c, Expectation.expect_const_mul _ c (left p),
          Expectation.expect_const_mul _ c (right p), hf.2]⟩ }
  have coord_mul (j : Fin n) (g) (hg : S g) : S fun x => x j * g x := by
    refine ⟨(IsPolynomial.coord j).mul hg.1, fun a k => ?_⟩
    have same := (hasDerivative_expect _ left (.inner a) (.coord j) k hg.1).unique
      (hasDerivative_expect _ right (.inner a) (.coord j) k hg.1) (fun s => by
        simpa only [inner_vec, right_distrib, sum_add_distrib, mul_assoc, ← mul_sum,
          sum_kronecker_mul] using hg.2 (fun i => a i + s * kronecker j i) (k + 1)) 0
    simp only [zero_mul, add_zero] at same
    exact mul_left_cancel (ne_of_gt (natCast_succ_pos k)) same
  refine hX.hasGaussianLaw_of_moments fun p hp => ?_
  simpa only [pow_zero, one_mul] using! (hp.mem_of_coord_mul space coord_mul).2 (fun _ => 0) 0

end HasFiniteMoments

theorem HasGaussianLaw.hasGaussianSlices (h : HasGaussianLaw P X) (tMax : K) :
    HasGaussianSlices P X tMax := by
  intro a unit t _ _
  have slice := ((IsPolynomial.inner a).const_mul t).isPseudoLipschitz
  have := integral_cos_sin (t • a)
  rw [sq_norm, inner_smul_right, inner_smul_left, ← sq_norm, unit, one_pow, mul_one,
    ← pow_two] at this
  simp only [inner_smul_left] at this
  exact ⟨(h _ (isLipschitz_cos.comp slice)).trans this.1,
    (h _ (isLipschitz_sin.comp slice)).trans this.2⟩

theorem HasGaussianSlices.hasGaussianLaw (h : HasGaussianSlices P X tMax)
    (hX : HasFiniteMoments P X)
    (pos : 0 < tMax) : HasGaussianLaw P X := by
  refine hX.hasGaussianLaw_of_slice_moments fun a k => ?_
  by_cases zero : ‖a‖ = 0
  · have (x : Vec K n) : ⟪a, x⟫ = 0 := eq_zero_of_sq_nonpos <| by
      simpa only [← sq_norm a, zero, pow_two (0 : K), zero_mul] using sq_inner_le a x
    simp only [this, ← expect_gaussian, Expectation.expect_const]
  have unit : ‖‖a‖⁻¹ • a‖ = 1 := by
    rw [norm_smul (le_of_lt (inv_pos (by grind only [norm_nonneg a]))), inv_mul_cancel zero]
  have scale (x : Vec K n) : ⟪a, x⟫ ^ k = ‖a‖ ^ k * ⟪‖a‖⁻¹ • a, x⟫ ^ k := by
    rw [← mul_pow, inner_smul_left, ← mul_assoc, mul_inv_cancel zero, one_mul]
  generalize ‖a‖⁻¹ • a = b at unit scale
  have slice := (IsPolynomial.inner b).isPseudoLipschitz
  simp only [scale, ← expect_gaussian]
  rw [P.expect_const_mul _ (hX.integrable (slice.pow k)),
    (gaussian K n).expect_const_mul _ (slice.pow k)]
  refine congrArg _ (hX.moments_of_characteristic slice hasFiniteMoments_gaussian pos
    (fun t h₀ h₁ => ?_) k)
  have own := h b unit t h₀ h₁
  have normal := hasGaussianLaw_gaussian.hasGaussianSlices tMax b unit t h₀ h₁
  exact ⟨own.1.trans normal.1.symm, own.2.trans normal.2.symm⟩

theorem HasGaussianLaw.expect_coord (h : HasGaussianLaw P X) (i : Fin n) : 𝔼 ω ∼ P, X ω i = 0 :=
  (h _ (.coord i)).trans (isStdGaussian_gaussian.isGaussianPair.expect_coord i)

theorem HasGaussianLaw.expect_coord_mul_coord (h : HasGaussianLaw P X) (i j : Fin n) :
    𝔼 ω ∼ P, X ω i * X ω j = kronecker i j :=
  (h _ (.mul (.coord i) (.coord j))).trans <|
    (isStdGaussian_gaussian.isGaussianPair.expect_coord_mul_coord i j).trans (one_mul _)

theorem integral_coord_pow (i : Fin n) (k : Nat) :
    ∫γ (x : Vec K n), x i ^ k = gaussianMoment 1 k := by
  simpa only [sub_zero] using! (isStdGaussian_gaussian (K := K)).hasGaussianMoments i k

/-! ### Theorem 2 -/

omit [Complete K] in
private theorem gaussianMoment_scale (σ : K) : ∀ k : Nat,
    gaussianMoment (σ ^ 2) k = σ ^ k * gaussianMoment 1 k
  | 0 => by rw [gaussianMoment, gaussianMoment, pow_zero, mul_one]
  | 1 => (mul_zero _).symm
  | k + 2 => by
    rw [gaussianMoment, gaussianMoment, gaussianMoment_scale σ k, pow_add]
    generalize σ ^ k = p, ((k + 1 : Nat) : K) = m
    grind only

private theorem hasGaussianMoments_iff_hasGaussianLaw {X : Ω → K}
    (hX : HasFiniteMoments P fun ω (_ : Fin 1) => X ω) (μ : K) {σ : K} (hσ : 0 < σ) :
    HasGaussianMoments P X μ (σ ^ 2) ↔ HasGaussianLaw P fun ω (_ : Fin 1) => (X ω - μ) / σ := by
  have standard : HasFiniteMoments P fun ω (_ : Fin 1) => (X ω - μ) / σ := by
    simpa only [div_eq_mul_inv] using hX.comp (T := fun x (_ : Fin 1) => (x 0 - μ) * σ⁻¹) fun _ =>
      ((IsPseudoLipschitz.coord 0).sub (.const μ)).mul (.const _)
  have power := (IsPseudoLipschitz.coord (K := K) (0 : Fin 1)).pow
  have scale (k : Nat) : 𝔼 ω ∼ P, (X ω - μ) ^ k = σ ^ k * 𝔼 ω ∼ P, ((X ω - μ) / σ) ^ k := by
    rw [← P.expect_const_mul _ (standard.integrable (power k))]
    simp only [← mul_pow, mul_comm σ, div_mul_cancel (ne_of_gt hσ)]
  simp only [HasGaussianMoments, scale, gaussianMoment_scale]
  refine ⟨fun h => standard.hasGaussianLaw_of_slice_moments fun a k => ?_,
    fun h k => congrArg _ ((h _ (power k)).trans (integral_coord_pow 0 k))⟩
  have slice (x : Vec K 1) : ⟪a, x⟫ = a 0 * x 0 := add_zero _
  simp only [slice, mul_pow, ← expect_gaussian]
  rw [P.expect_const_mul _ (standard.integrable (power k)),
    (gaussian K 1).expect_const_mul _ (power k)]
  rw [expect_gaussian, integral_coord_pow, mul_left_cancel (ne_of_gt (pow_pos hσ k)) (h k)]

theorem exists_hasGaussianMoments_iff {X : Ω → K}
    (hX : HasFiniteMoments P fun ω (_ : Fin 1) => X ω) :
    (∃ μ v, 0 < v ∧ HasGaussianMoments P X μ v) ↔
      ∃ μ σ, 0 < σ ∧ HasGaussianLaw P fun ω (_ : Fin 1) => (X ω - μ) / σ := by
  refine exists_congr fun μ => ⟨fun ⟨v, hv, h⟩ => ?_, fun ⟨σ, hσ, h⟩ =>
    ⟨_, sq_pos (ne_of_gt hσ), (hasGaussianMoments_iff_hasGaussianLaw hX μ hσ).mpr h⟩⟩
  exact ⟨√v, sqrt_pos hv, (hasGaussianMoments_iff_hasGaussianLaw hX μ (sqrt_pos hv)).mp
    ((sq_sqrt (le_of_lt hv)).symm ▸ h)⟩

end LeJEPA
