import LeJEPA.Integral.Convergence

/-!
# The moments determine the law

An expectation is monotone, and a pseudo-Lipschitz function lies between two polynomials whose
Gaussian expectations are close. So any random vector with Gaussian moments has the Gaussian law.
Both views of an Ornstein–Uhlenbeck pair do, and so one polynomial approximates `f` under both.
-/

namespace LeJEPA

variable {K Ω : Type} [OrderedField K] {m n : Nat} {P : Expectation K Ω} {X Y : Ω → Vec K n}
  {f g : Vec K n → K} {r : K}

theorem Expectation.expect_sub (P : Expectation K Ω) {f g : Ω → K} (hf : P.Integrable f)
    (hg : P.Integrable g) : 𝔼 ω ∼ P, (f ω - g ω) = 𝔼 ω ∼ P, f ω - 𝔼 ω ∼ P, g ω := by
  rw [P.expect_linear 1 (-1) hf hg (by grind only)]
  grind only

/-- Stein's identity fixes the expectation of every polynomial. -/
theorem IsGaussianPair.expect_polynomial (h : IsGaussianPair P r X Y) (hf : IsPolynomial f) :
    𝔼 ω ∼ P, f (X ω) = 𝔼 x ∼ stdGaussian K n, f x := by
  obtain ⟨s, hs⟩ := hf.exists_series
  have first := h.pairing_series_multiHermite hs .zero
  have second := isStdGaussian_stdGaussian.isGaussianPair.pairing_series_multiHermite hs .zero
  simp only [Expectation.pairing, multiHermite_zero, mul_one] at first second
  rw [first, second]
  refine congrArg s.eval (funext fun α => ?_)
  by_cases zero : α = .zero
  · rw [zero, MultiIndex.degree_zero, pow_zero, pow_zero]
  · rw [kronecker_of_ne zero, zero_mul, zero_mul]

variable [Complete K]

theorem IsPseudoLipschitzMap.hasFiniteMoments {T : Vec K m → Vec K n}
    (hT : IsPseudoLipschitzMap T) :
    HasFiniteMoments (gaussian K m) T :=
  fun _ hf => hf.comp hT

theorem hasFiniteMoments_gaussian : HasFiniteMoments (gaussian K n) fun x => x := fun _ => id

theorem hasGaussianLaw_gaussian : HasGaussianLaw (gaussian K n) fun x => x := fun _ _ => rfl

namespace HasFiniteMoments

variable (hX : HasFiniteMoments P X)
include hX

theorem integrable (hf : IsPseudoLipschitz f) : P.Integrable fun ω => f (X ω) :=
  P.integrable_of_memL2 (hX f hf)

theorem comp {T : Vec K n → Vec K m} (hT : IsPseudoLipschitzMap T) :
    HasFiniteMoments P fun ω => T (X ω) :=
  fun _ hf => hX _ (hf.comp hT)

/-- An expectation is nonnegative on squares, and `f + ε` has a pseudo-Lipschitz square root. -/
theorem expect_nonneg (hf : IsPseudoLipschitz f) (h : ∀ x, 0 ≤ f x) : 0 ≤ 𝔼 ω ∼ P, f (X ω) := by
  refine le_of_forall_pos fun ε hε => ?_
  have square (x : Vec K n) : √(f x + ε) ^ 2 = f x + ε := sq_sqrt (by grind only [h x])
  have pos := sqrt_pos hε
  have root : IsPseudoLipschitz fun x => √(f x + ε) := hf.of_abs_le (√ε)⁻¹ fun x y => by
    have large : √ε ≤ √(f x + ε) := sqrt_le (sqrt_nonneg _) (by grind only [square x, h x])
    refine le_of_mul_le_mul_left ?_ pos
    rw [← mul_assoc, mul_inv_cancel (ne_of_gt pos), one_mul]
    rw [show f x - f y = (√(f x + ε) + √(f y + ε)) * (√(f x + ε) - √(f y + ε)) by
      grind only [square x, square y], abs_mul]
    exact mul_le_mul_of_nonneg_right
      (le_trans (by clear square; grind only [sqrt_nonneg (f y + ε)]) (le_abs _)) (abs_nonneg _)
  have := P.expect_mul_self_nonneg (hX _ root)
  simp only [← pow_two, square] at this
  rwa [P.expect_add (hX.integrable hf) (P.integrable.const ε), P.expect_const] at this

theorem expect_le (hf : IsPseudoLipschitz f) (hg : IsPseudoLipschitz g) (h : ∀ x, f x ≤ g x) :
    𝔼 ω ∼ P, f (X ω) ≤ 𝔼 ω ∼ P, g (X ω) := by
  have := hX.expect_nonneg (hg.sub hf) fun x => by grind only [h x]
  rw [P.expect_sub (hX.integrable hg) (hX.integrable hf)] at this
  clear h
  grind only

theorem abs_expect_sub_le {s : Vec K n → K} (hf : IsPseudoLipschitz f) (hg : IsPseudoLipschitz g)
    (hs : IsPseudoLipschitz s) (h : ∀ x, |f x - g x| ≤ s x) :
    |𝔼 ω ∼ P, f (X ω) - 𝔼 ω ∼ P, g (X ω)| ≤ 𝔼 ω ∼ P, s (X ω) := by
  have above := hX.expect_le (hf.sub hg) hs fun x => le_trans (le_abs _) (h x)
  have below := hX.expect_le (hg.sub hf) hs fun x =>
    le_trans (le_abs _) (abs_sub_comm (f x) _ ▸ h x)
  rw [P.expect_sub (hX.integrable hf) (hX.integrable hg)] at above
  rw [P.expect_sub (hX.integrable hg) (hX.integrable hf)] at below
  clear h
  exact abs_le.mpr (by grind only)

theorem hasGaussianLaw_of_moments (h : ∀ p, IsPolynomial p → 𝔼 ω ∼ P, p (X ω) = ∫γ x, p x) :
    HasGaussianLaw P X := by
  intro f hf
  suffices near : ∀ ε, 0 < ε → |𝔼 ω ∼ P, f (X ω) - ∫γ x, f x| ≤ 0 + ε by
    have := abs_le.mp (le_of_forall_pos near)
    clear near h
    grind only
  intro ε hε
  obtain ⟨p, s, hp, hs, near, small⟩ :=
    hf.approximable.exists_sandwich (show 0 < ε / 2 by grind only)
  have first := hX.abs_expect_sub_le hf hp.isPseudoLipschitz hs.isPseudoLipschitz near
  have second :=
    hasFiniteMoments_gaussian.abs_expect_sub_le hf hp.isPseudoLipschitz hs.isPseudoLipschitz near
  rw [h p hp, h s hs] at first
  rw [← hs.integral_eq] at small
  simp only [expect_gaussian, abs_le] at first second ⊢
  clear near h
  grind only

theorem hasGaussianLaw (h : IsGaussianPair P r X Y) : HasGaussianLaw P X :=
  hX.hasGaussianLaw_of_moments fun _ hp => (h.expect_polynomial hp).trans hp.integral_eq.symm

theorem isStdGaussian (h : HasGaussianLaw P X) : IsStdGaussian P X where
  memL2 hf := hX _ hf.isPseudoLipschitz
  stein {i _ _} hf := (h _ ((IsPolynomial.coord i).mul hf.isPolynomial).isPseudoLipschitz).trans <|
    (isStdGaussian_gaussian.stein hf).trans (h _ hf.isPolynomial_deriv.isPseudoLipschitz).symm

end HasFiniteMoments

/-- The polynomials are dense in the pseudo-Lipschitz functions, in `L²`. -/
theorem IsPseudoLipschitz.exists_polynomial_near (hf : IsPseudoLipschitz f) {ε : K} (hε : 0 < ε) :
    ∃ p, IsPolynomial p ∧ ∫γ x, (p x - f x) ^ 2 ≤ ε := by
  obtain ⟨p, hp, q, hq, near, small⟩ := hf.approximable _ (.const 1) ε hε
  refine ⟨p, hp, le_trans ?_ (hq.integral_eq ▸ small)⟩
  exact hasFiniteMoments_gaussian.expect_le (hp.isPseudoLipschitz.sub hf).sq hq.isPseudoLipschitz
    fun x => le_trans (by clear near; grind only) (near x)

namespace OUPair

variable {ρ : K}

theorem isEncoder_of_hasFiniteMoments (W : OUPair n ρ) (hz : HasFiniteMoments W.P W.z)
    (hz' : HasFiniteMoments W.P W.z') {h : Vec K n → Vec K n} (hh : IsPseudoLipschitzMap h) :
    W.IsEncoder h := by
  refine fun i => ⟨hz _ (hh i), hz' _ (hh i), fun t ht => ?_⟩
  obtain ⟨p, hp, near⟩ := (hh i).exists_polynomial_near ht
  have error := (hp.isPseudoLipschitz.sub (hh i)).sq
  exact ⟨p, hp, le_trans (Std.le_of_eq (hz.hasGaussianLaw W.isGaussianPair_z _ error)) near,
    le_trans (Std.le_of_eq (hz'.hasGaussianLaw W.isGaussianPair_z' _ error)) near⟩

/-- The Ornstein–Uhlenbeck pair under the Gaussian integral in `2 n` dimensions. -/
protected noncomputable def gaussian (n : Nat) (h₀ : 0 < ρ) (h₁ : ρ < 1) : OUPair n ρ where
  Ω := Vec K (n + n)
  P := gaussian K (n + n)
  z w i := w (i.castAdd n)
  η w i := w (i.natAdd n)
  isStdGaussian := by
    have (w : Vec K (n + n)) :
        Fin.addCases (fun i => w (i.castAdd n)) (fun i => w (i.natAdd n)) = w :=
      funext (Fin.addCases Fin.addCases_left Fin.addCases_right)
    simpa only [this] using isStdGaussian_gaussian
  pos := h₀
  lt_one := h₁

variable (h₀ : 0 < ρ) (h₁ : ρ < 1)

theorem hasFiniteMoments_z :
    HasFiniteMoments (OUPair.gaussian n h₀ h₁).P (OUPair.gaussian n h₀ h₁).z :=
  IsPseudoLipschitzMap.hasFiniteMoments fun _ => .coord _

theorem hasFiniteMoments_z' :
    HasFiniteMoments (OUPair.gaussian n h₀ h₁).P (OUPair.gaussian n h₀ h₁).z' :=
  IsPseudoLipschitzMap.hasFiniteMoments fun _ =>
    ((IsPseudoLipschitz.coord _).const_mul _).add ((IsPseudoLipschitz.coord _).const_mul _)

theorem isEncoder_gaussian {h : Vec K n → Vec K n} (hh : IsPseudoLipschitzMap h) :
    (OUPair.gaussian n h₀ h₁).IsEncoder h :=
  isEncoder_of_hasFiniteMoments _ (hasFiniteMoments_z h₀ h₁) (hasFiniteMoments_z' h₀ h₁) hh

theorem hasGaussianLaw_z : HasGaussianLaw (OUPair.gaussian n h₀ h₁).P (OUPair.gaussian n h₀ h₁).z :=
  (hasFiniteMoments_z h₀ h₁).hasGaussianLaw (isGaussianPair_z _)

theorem hasGaussianLaw_z' :
    HasGaussianLaw (OUPair.gaussian n h₀ h₁).P (OUPair.gaussian n h₀ h₁).z' :=
  (hasFiniteMoments_z' h₀ h₁).hasGaussianLaw (isGaussianPair_z' _)

end OUPair

end LeJEPA
