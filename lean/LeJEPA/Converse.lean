import LeJEPA.Polynomial

/-!
# Theorem 2: only the Gaussian has a linear eigenfunction

An affine function is a weak eigenfunction of the generator iff the stationary law obeys Stein's
identity, and Stein's identity holds iff all the moments are Gaussian.
-/

namespace LeJEPA

variable {K Ω : Type} [OrderedField K] {P : Expectation K Ω} {X : Ω → K} {μ v κ : K} {g g' : K → K}

/-- Stein's identity for `N(μ, v)`, tested on polynomials. -/
private def Stein (P : Expectation K Ω) (X : Ω → K) (μ v : K) : Prop :=
  ∀ g g', HasDeriv g g' → 𝔼 ω ∼ P, (X ω - μ) * g (X ω) = v * 𝔼 ω ∼ P, g' (X ω)

theorem hasDeriv_sub (μ : K) : HasDeriv (· - μ) fun _ => 1 :=
  ((HasPartial.coord 0).sub (.const μ)).congr_deriv fun _ => by rw [kronecker_self, sub_zero]

theorem hasDeriv_sub_pow (μ : K) (k : Nat) :
    HasDeriv (fun x => (x - μ) ^ (k + 1)) fun x => (k + 1 : Nat) * (x - μ) ^ k := by
  induction k with
  | zero => exact (hasDeriv_sub μ).congr (by grind) (by grind)
  | succ k ih =>
    refine (HasPartial.mul ih (hasDeriv_sub μ)).congr (fun _ => (pow_succ ..).symm) fun x => ?_
    simp only [natCast_succ, pow_succ]
    generalize (x 0 - μ) ^ k = p
    grind only

variable (hX : ∀ k : Nat, P.MemL2 fun ω => X ω ^ k)
include hX

/-- If all moments of `X` are finite, then every polynomial in `X` is square-integrable. -/
theorem memL2_polynomial {f : Vec K 1 → K} (hf : IsPolynomial f) :
    P.MemL2 fun ω => f fun _ => X ω := by
  suffices ∀ k : Nat, P.MemL2 fun ω => X ω ^ k * f fun _ => X ω by
    simpa only [pow_zero, one_mul] using this 0
  refine hf.mem_of_coord_mul (S := fun f => ∀ k : Nat, P.MemL2 fun ω => X ω ^ k * f fun _ => X ω)
    ⟨fun c k => ?_, fun hf hg k => ?_, fun c _ hf k => ?_⟩ fun _ _ hg k => ?_
  · simpa only [mul_comm c] using P.memL2.const_mul c (hX k)
  · simpa only [left_distrib] using P.memL2.add (hf k) (hg k)
  · simpa only [mul_left_comm c] using P.memL2.const_mul c (hf k)
  · simpa only [pow_succ, mul_assoc] using hg (k + 1)

private theorem integrable_polynomial {f : Vec K 1 → K} (hf : IsPolynomial f) :
    P.Integrable fun ω => f fun _ => X ω :=
  P.integrable_of_memL2 (memL2_polynomial hX hf)

private theorem expect_const_mul_pow (c μ : K) (k : Nat) :
    𝔼 ω ∼ P, c * (X ω - μ) ^ k = c * 𝔼 ω ∼ P, (X ω - μ) ^ k :=
  P.expect_const_mul c (integrable_polynomial hX ((hasDeriv_sub μ).isPolynomial.pow k))

private theorem hasGaussianMoments_of_stein (h : Stein P X μ v) : HasGaussianMoments P X μ v
  | 0 => by simp only [pow_zero, P.expect_one, gaussianMoment]
  | 1 => by
    simpa only [pow_one, gaussianMoment, mul_one, P.expect_const, mul_zero]
      using h (fun _ => 1) (fun _ => 0) (HasPartial.const 1)
  | k + 2 => by
    have stein := h _ _ (hasDeriv_sub_pow μ k)
    simp only [mul_comm (X _ - μ), ← pow_succ] at stein
    rw [stein, expect_const_mul_pow hX, hasGaussianMoments_of_stein h k, gaussianMoment]
    grind only

private theorem stein_of_hasGaussianMoments (h : HasGaussianMoments P X μ v) : Stein P X μ v := by
  -- We prove the identity for `(x - μ) ^ k * g x` and all `k` at once, by induction on `g`.
  let moment (k : Nat) (f : Vec K 1 → K) := 𝔼 ω ∼ P, (X ω - μ) ^ k * f fun _ => X ω
  have integrable (k : Nat) {f : Vec K 1 → K} (hf : IsPolynomial f) :=
    integrable_polynomial hX (((hasDeriv_sub μ).isPolynomial.pow k).mul hf)
  have linear (k) (a b : K) {f g} (hf : IsPolynomial f) (hg : IsPolynomial g) :
      moment k (fun x => a * f x + b * g x) = a * moment k f + b * moment k g :=
    P.expect_linear a b (integrable k hf) (integrable k hg) (by grind only)
  have shift (k) {f} (hf : IsPolynomial f) :
      moment k (fun x => x 0 * f x) = 1 * moment (k + 1) f + μ * moment k f :=
    P.expect_linear 1 μ (integrable (k + 1) hf) (integrable k hf) fun _ => by
      simp only [pow_succ]
      grind only
  have const (k) (c : K) : moment k (fun _ => c) = c * gaussianMoment v k := by
    rw [← h k, ← expect_const_mul_pow hX]
    exact P.expect_congr fun _ => mul_comm ..
  intro g g' hg
  suffices ∀ k : Nat, moment (k + 1) (fun x => g (x 0)) =
      v * (k * moment (k - 1) (fun x => g (x 0)) + moment k fun x => g' (x 0)) by
    simpa only [moment, natCast_zero, zero_mul, pow_succ, pow_zero, one_mul, zero_add] using this 0
  refine hg.induction_coord_mul (motive := fun f f' =>
    ∀ k : Nat, moment (k + 1) f = v * (k * moment (k - 1) f + moment k f')) ?_ ?_ ?_
  · intro c k
    simp only [const]
    cases k <;> simp only [gaussianMoment, Nat.add_one_sub_one] <;> grind only
  · intro a b f f' g g' hf hg ihf ihg k
    rw [linear _ a b hf.isPolynomial hg.isPolynomial, linear _ a b hf.isPolynomial hg.isPolynomial]
    rw [linear _ a b hf.isPolynomial_deriv hg.isPolynomial_deriv, ihf, ihg]
    grind only
  · intro j f f' hf ih k
    obtain rfl : j = 0 := Subsingleton.elim ..
    have product := linear k 1 1 hf.isPolynomial ((IsPolynomial.coord 0).mul hf.isPolynomial_deriv)
    simp only [one_mul] at product
    simp only [kronecker_self, one_mul, product, shift _ hf.isPolynomial]
    rw [shift _ hf.isPolynomial_deriv, ih (k + 1), ih k]
    cases k <;> simp only [Nat.add_one_sub_one, natCast_succ, natCast_zero] <;> grind only

theorem stein_iff_hasGaussianMoments :
    (∀ g g', HasDeriv g g' → 𝔼 ω ∼ P, (X ω - μ) * g (X ω) = v * 𝔼 ω ∼ P, g' (X ω)) ↔
      HasGaussianMoments P X μ v :=
  ⟨hasGaussianMoments_of_stein hX, stein_of_hasGaussianMoments hX⟩

/-- The eigenvalue equation for `a (x - μ)`, with the constants pulled out. -/
private theorem eigen_iff {a r : K} (ha : a ≠ 0) (hg : HasDeriv g g') :
    κ * 𝔼 ω ∼ P, a * g' (X ω) = r * 𝔼 ω ∼ P, (a * X ω + -(a * μ)) * g (X ω) ↔
      κ * 𝔼 ω ∼ P, g' (X ω) = r * 𝔼 ω ∼ P, (X ω - μ) * g (X ω) := by
  have factor (x y : K) : (a * x + -(a * μ)) * y = a * ((x - μ) * y) := by grind
  have product := integrable_polynomial hX ((hasDeriv_sub μ).isPolynomial.mul hg.isPolynomial)
  simp only [factor]
  rw [P.expect_const_mul a (integrable_polynomial hX hg.isPolynomial_deriv)]
  rw [P.expect_const_mul a product]
  grind only

theorem hasAffineEigenfunction_iff (hκ : 0 < κ) :
    HasAffineEigenfunction P X κ ↔ ∃ μ v, 0 < v ∧ HasGaussianMoments P X μ v := by
  simp only [← stein_iff_hasGaussianMoments hX]
  constructor
  · rintro ⟨a, b, r, ha, eigen⟩
    obtain ⟨μ, rfl⟩ : ∃ μ, b = -(a * μ) := ⟨-b / a, by grind only⟩
    replace eigen (g g') (hg : HasDeriv g g') := (eigen_iff hX ha hg).mp (eigen g g' hg)
    -- Testing on `x - μ` shows that `κ` is `r` times the variance.
    have variance := eigen _ _ (hasDeriv_sub μ)
    have nonneg := P.expect_mul_self_nonneg (memL2_polynomial hX (hasDeriv_sub μ).isPolynomial)
    rw [P.expect_one, mul_one] at variance
    generalize 𝔼 ω ∼ P, (X ω - μ) * (X ω - μ) = v at variance nonneg
    have hrv : r * v ≠ 0 := variance ▸ ne_of_gt hκ
    refine ⟨μ, v, by grind only, fun g g' hg => ?_⟩
    grind only [eigen g g' hg]
  · rintro ⟨μ, v, hv, stein⟩
    refine ⟨1, -(1 * μ), κ / v, by grind only, fun g g' hg => ?_⟩
    rw [eigen_iff hX (by grind only) hg, stein g g' hg, ← mul_assoc]
    rw [div_mul_cancel (ne_of_gt hv)]

omit hX in
theorem IsStdGaussian.hasGaussianMoments {n : Nat} {w : Ω → Vec K n}
    (hw : IsStdGaussian P w) (i : Fin n) : HasGaussianMoments P (w · i) 0 1 := by
  refine (stein_iff_hasGaussianMoments fun k => hw.memL2 ((IsPolynomial.coord i).pow k)).mp ?_
  intro g g' hg
  have chain := HasPartial.comp (T := fun (x : Vec K n) _ => x i) (k := i) (a := 1) hg fun j => by
    rw [Subsingleton.elim j 0, kronecker_self, one_mul, ← kronecker_self i]
    exact .coord i
  simpa only [sub_zero, one_mul] using hw.stein chain

end LeJEPA
