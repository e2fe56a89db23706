import LeJEPA.Integral.Density
import LeJEPA.Integral.Stein

/-!
# The Riemann means converge

Stein's identity makes the means of every Hermite polynomial but the first tend to zero, so those of
a polynomial tend to its Gaussian expectation. Any other pseudo-Lipschitz function lies between two
polynomials whose expectations are close. The limit is an expectation with Gaussian moments.
-/

namespace LeJEPA

open MultiIndex

variable {K : Type} [OrderedField K] [Complete K] {n : Nat} {f f' : Vec K n → K} {i : Fin n}

private theorem tendsto_riemannMean_const (c : K) :
    Tendsto (fun N => riemannMean N fun _ : Vec K n => c) atTop c :=
  (tendsto_const c).congr' ⟨1, fun _ hN => congrArg (· - c) (riemannMean_const hN c).symm⟩

private theorem tendsto_riemannMean_multiHermite (α : MultiIndex n) :
    Tendsto (riemannMean · (multiHermite (K := K) α)) atTop (kronecker α zero) := by
  obtain rfl | ⟨β, i, rfl⟩ := eq_zero_or_raise α
  · rw [funext multiHermite_zero, kronecker_self]
    exact tendsto_riemannMean_const 1
  · have h := hasPartial_multiHermite (K := K) β i
    rw [funext (multiHermite_raise β i), kronecker_of_ne (raise_ne_zero β i)]
    exact tendsto_stein h.hasPartialDerivative h.isPolynomial.isPseudoLipschitz
      h.isPolynomial_deriv.isPseudoLipschitz

theorem IsPolynomial.tendsto_riemannMean (hf : IsPolynomial f) :
    Tendsto (riemannMean · f) atTop (𝔼 x ∼ stdGaussian K n, f x) := by
  have space : IsSubspace fun f : Vec K n → K =>
      IsPolynomial f ∧ Tendsto (riemannMean · f) atTop (𝔼 x ∼ stdGaussian K n, f x) :=
    { const c := ⟨.const c, ((stdGaussian K n).expect_const c).symm ▸ tendsto_riemannMean_const c⟩
      add hf hg := ⟨hf.1.add hg.1, by
        simpa only [riemannMean_add, (stdGaussian K n).expect_add hf.1 hg.1] using hf.2.add hg.2⟩
      const_mul c _ hf := ⟨hf.1.const_mul c, by
        simpa only [riemannMean_const_mul, (stdGaussian K n).expect_const_mul c hf.1]
          using hf.2.const_mul c⟩ }
  obtain ⟨s, hs⟩ := hf.exists_series
  rw [funext hs]
  refine (space.sum fun k => space.const_mul (s.coeff k)
    ⟨isPolynomial_multiHermite (s.index k), ?_⟩).2
  have := tendsto_riemannMean_multiHermite (K := K) (s.index k)
  rwa [← Model.constantTerm_multiHermite] at this

theorem IsPolynomial.integral_eq (hf : IsPolynomial f) : ∫γ x, f x = 𝔼 x ∼ stdGaussian K n, f x :=
  hf.tendsto_riemannMean.lim_eq

theorem IsPseudoLipschitz.tendsto_riemannMean (hf : IsPseudoLipschitz f) :
    Tendsto (riemannMean · f) atTop (∫γ x, f x) := by
  refine tendsto_lim fun ε hε => ?_
  have third : 0 < ε / 3 := by grind only
  obtain ⟨p, s, hp, hs, near, small⟩ := hf.approximable.exists_sandwich third
  refine ⟨𝔼 x ∼ stdGaussian K n, p x, atTop.combine (q := (0 < ·))
    (atTop.and (hp.tendsto_riemannMean _ third) (hs.tendsto_riemannMean _ third)) ⟨1, fun _ => id⟩
    fun N close hN => abs_le.mpr ?_⟩
  have := abs_le.mp (abs_riemannMean_le hN fun x _ => near x)
  rw [riemannMean_sub] at this
  clear near
  grind only

/-- The standard Gaussian measure, with the pseudo-Lipschitz functions as its random variables. -/
noncomputable def gaussian (K : Type) [OrderedField K] [Complete K] (n : Nat) :
    Expectation K (Vec K n) where
  expect := gaussianIntegral
  Integrable := IsPseudoLipschitz
  MemL2 := IsPseudoLipschitz
  integrable := IsPseudoLipschitz.isSubspace
  memL2 := IsPseudoLipschitz.isSubspace
  integrable_mul := .mul
  expect_one := (tendsto_riemannMean_const 1).lim_eq
  expect_add hf hg := by
    simpa only [← riemannMean_add] using! (hf.tendsto_riemannMean.add hg.tendsto_riemannMean).lim_eq
  expect_const_mul c _ hf := by
    simpa only [← riemannMean_const_mul] using! (hf.tendsto_riemannMean.const_mul c).lim_eq
  expect_mul_self_nonneg {f} hf := (tendsto_const 0).le (hf.mul hf).tendsto_riemannMean
    ⟨1, fun _ hN => le_trans (abs_nonneg _) (abs_riemannMean_le hN fun x _ =>
      Std.le_of_eq (abs_of_nonneg (mul_self_nonneg (f x))))⟩

theorem expect_gaussian (f : Vec K n → K) : 𝔼 x ∼ gaussian K n, f x = ∫γ x, f x := rfl

theorem HasPartialDerivative.integral_coord_mul (hd : HasPartialDerivative i f f')
    (hf : IsPseudoLipschitz f) (hf' : IsPseudoLipschitz f') : ∫γ x, x i * f x = ∫γ x, f' x :=
  Lean.Grind.AddCommGroup.sub_eq_zero_iff.mp <|
    (((IsPseudoLipschitz.coord i).mul hf).tendsto_riemannMean.sub hf'.tendsto_riemannMean).unique
      (tendsto_stein hd hf hf') (atTop.of_forall fun _ => (riemannMean_sub ..).symm)

theorem isStdGaussian_gaussian : IsStdGaussian (gaussian K n) fun x => x :=
  ⟨IsPolynomial.isPseudoLipschitz, fun h => h.hasPartialDerivative.integral_coord_mul
    h.isPolynomial.isPseudoLipschitz h.isPolynomial_deriv.isPseudoLipschitz⟩

end LeJEPA
