import LeJEPA.Examples
import LeJEPA.Foundations.Real
import LeJEPA.Hermite

/-!
# The theorems

The final statements, numbered as in Klindt, LeCun and Balestriero, *When Does LeJEPA Learn a World
Model?* (arXiv 2605.26379). Their terms are defined in `LeJEPA.Definitions`. `K` is any complete
ordered field, and `W` is a latent `z ∼ N(0, 𝟙)` with its second view `z' = ρ z + √(1 - ρ²) η`.
-/

namespace LeJEPA

variable {K Ω A : Type} [OrderedField K] {n : Nat} {ρ : K} {P : Expectation K Ω}

/-! ### The notation means what it says -/

example (f : Fin 2 → K) : ∑ i, f i = f 0 + (f 1 + 0) := rfl
example (f : Fin 2 → K) : ∏ i, f i = f 0 * (f 1 * 1) := rfl
example (x y : Vec K n) : (x + y = fun i => x i + y i) ∧ x - y = fun i => x i - y i := ⟨rfl, rfl⟩
example (Q : Matrix K n) (x : Vec K n) : Q *ᵥ x = fun i => ∑ j, Q i j * x j := rfl
example (Q : Matrix K n) : Matrix.trace Q = ∑ i, Q i i := rfl
example : (𝟙 : Matrix K n) = fun i j => if i = j then 1 else 0 := rfl
example (Q : Matrix K n) : IsOrthogonal Q ↔ Q ⬝ Qᵀ = 𝟙 ∧ Qᵀ ⬝ Q = 𝟙 :=
  ⟨fun h => ⟨h.1, h.2⟩, fun h => ⟨h.1, h.2⟩⟩
example (Q R : Matrix K n) : Q ⬝ Rᵀ = fun i k => ∑ j, Q i j * R k j := rfl
example [Complete K] (a : K) (ha : 0 ≤ a) : 0 ≤ √a ∧ √a ^ 2 = a := ⟨sqrt_nonneg a, sq_sqrt ha⟩
example [Complete K] (a : K) (ha : a < 0) : √a = 0 := dif_neg (by grind)
example [Complete K] (x : Vec K n) : ‖x‖ = √(∑ i, x i * x i) := rfl
example [Complete K] (M : Matrix K n) : ‖M‖ = √(∑ i, ∑ j, M i j * M i j) := rfl

/-! ### Hermite polynomials -/

/-- `hermiteCoeff d` lists the coefficients of the `d`-th Hermite polynomial. -/
theorem hermite_coefficients (d : Nat) (x : K) :
    hermite d x = ∑ (k : Fin (d + 1)), hermiteCoeff d k.val * x ^ k.val :=
  hermite_eq_sum d.lt_add_one x

/-- The Hermite polynomials are orthogonal under the standard Gaussian, with squared norm `α!`. -/
theorem hermite_orthogonality {w : Ω → Vec K n} (hw : IsStdGaussian P w) (α β : Fin n → Nat) :
    𝔼 ω ∼ P, multiHermite α (w ω) * multiHermite β (w ω) =
      kronecker α β * ∏ i, factorial (α i) := by
  have := hw.isGaussianPair.pairing_multiHermite α β
  rwa [one_pow, one_mul] at this

/-- They span the polynomials. -/
theorem hermite_span {f : Vec K n → K} (hf : IsPolynomial f) :
    ∃ (m : Nat) (c : Fin m → K) (α : Fin m → Fin n → Nat),
      ∀ x, f x = ∑ k, c k * multiHermite (α k) x :=
  hf.exists_series.elim fun s hs => ⟨s.size, s.coeff, s.index, hs⟩

section World

variable [Complete K] (W : OUPair n ρ) {h : Vec K n → Vec K n}

/-- **Mehler's formula.** Across the views, a component of degree `d` has correlation `ρ ^ d`. -/
theorem mehler (α β : Fin n → Nat) :
    𝔼 ω ∼ W.P, multiHermite α (W.z ω) * multiHermite β (W.z' ω) =
      kronecker α β * (ρ ^ (∑ i, α i) * ∏ i, factorial (α i)) :=
  W.isGaussianPair.pairing_multiHermite α β

/-- **The spectral gap.** Each unit of variance costs `2 (1 - ρ)` in alignment, and each unit that
is not linear in `z` costs at least `2 ρ (1 - ρ)` more. -/
theorem spectral_gap {f : Vec K n → K} (hf : W.InClosure f) :
    let variance := 𝔼 ω ∼ W.P, f (W.z ω) ^ 2 - (𝔼 ω ∼ W.P, f (W.z ω)) ^ 2
    let nonlinear := variance - ∑ j, (𝔼 ω ∼ W.P, f (W.z ω) * W.z ω j) ^ 2
    2 * ρ * (1 - ρ) * nonlinear ≤
      𝔼 ω ∼ W.P, (f (W.z' ω) - f (W.z ω)) ^ 2 - 2 * (1 - ρ) * variance :=
  hf.expect_sq_sub_mem.1

/-! ### Theorem 1 -/

/-- **Theorem 1.** If `𝔼 h = 0` and `Cov h = 𝟙`, then `L ≥ 2 (1 - ρ) n`, with equality iff
`h(z) = Q z` almost surely for an orthogonal `Q`. -/
theorem theorem1 (hh : W.IsEncoder h) (hmean : ∀ i, W.mean h i = 0) (hcov : W.cov h = 𝟙) :
    2 * (1 - ρ) * n ≤ W.loss h ∧
      (W.loss h = 2 * (1 - ρ) * n ↔ ∃ Q, IsOrthogonal Q ∧ W.recoveryError h Q = 0) :=
  ⟨hh.le_loss hcov, hh.loss_eq_iff hmean hcov⟩

/-- Every orthogonal map meets the hypotheses of Theorem 1 and reaches the minimum. -/
theorem theorem1_attained {Q : Matrix K n} (hQ : IsOrthogonal Q) :
    let h := fun x => Q *ᵥ x
    W.IsEncoder h ∧ (∀ i, W.mean h i = 0) ∧ W.cov h = 𝟙 ∧ W.loss h = 2 * (1 - ρ) * n :=
  have hh := W.isEncoder_mulVec Q
  have hcov := (W.cov_mulVec Q).trans hQ.mul_transpose
  ⟨hh, W.mean_mulVec Q, hcov,
    (hh.loss_eq_iff (W.mean_mulVec Q) hcov).mpr ⟨Q, hQ, W.recoveryError_mulVec Q⟩⟩

/-! ### Theorem 3 -/

/-- **Theorem 3.** Let `𝔼 h = 0`, `ε = ‖Cov h - 𝟙‖`, `δ = L - 2 (1 - ρ) tr Cov h` and
`D = δ / (2 ρ (1 - ρ))`. Then `δ ≥ 0`, and `𝔼 ‖h(z) - Q z‖² ≤ D + (ε + D)²` for some
orthogonal `Q`. -/
theorem theorem3 (hh : W.IsEncoder h) (hmean : ∀ i, W.mean h i = 0) :
    0 ≤ W.alignmentGap h ∧ ∃ Q, IsOrthogonal Q ∧
      W.recoveryError h Q ≤ recoveryBound (W.alignmentGap h) (W.whiteningError h) ρ :=
  ⟨hh.alignmentGap_nonneg, hh.exists_le_recoveryBound hmean⟩

/-- At `δ = ε = 0` the recovery is exact. -/
theorem theorem3_exact (hh : W.IsEncoder h) (hmean : ∀ i, W.mean h i = 0)
    (hδ : W.alignmentGap h = 0) (hε : W.whiteningError h = 0) :
    ∃ Q, IsOrthogonal Q ∧ W.recoveryError h Q = 0 :=
  hh.exists_recoveryError_eq_zero hmean hδ hε

/-- **Theorem 3, sharp form.** If `ε + D ≤ 1`, the bound improves to `D + (1 - √(1 - (ε + D)))²`. -/
theorem theorem3_sharp (hh : W.IsEncoder h) (hmean : ∀ i, W.mean h i = 0)
    (hs : W.whiteningError h + scaledGap (W.alignmentGap h) ρ ≤ 1) :
    let δ := W.alignmentGap h
    let ε := W.whiteningError h
    (∃ Q, IsOrthogonal Q ∧ W.recoveryError h Q ≤ sharpBound δ ε ρ) ∧
      sharpBound δ ε ρ ≤ recoveryBound δ ε ρ :=
  ⟨hh.exists_le_sharpBound hmean hs, hh.sharpBound_le_recoveryBound hs⟩

/-- No better bound in `ε` and `D` holds: in one dimension, `√(1 - (ε + D)) z + √(D / 2) (z² - 1)`
has just these two errors, and no orthogonal map is nearer to it than the sharp bound. -/
theorem theorem3_sharp_attained (W : OUPair 1 ρ) {ε D : K} (hε : 0 ≤ ε) (hD : 0 ≤ D)
    (hs : ε + D ≤ 1) :
    let h := quadraticEncoder (fun _ => 0) √(1 - (ε + D)) √(D / 2)
    W.IsEncoder h ∧ (∀ i, W.mean h i = 0) ∧
      W.whiteningError h = ε ∧ scaledGap (W.alignmentGap h) ρ = D ∧
      ∀ Q, IsOrthogonal Q → sharpBound (W.alignmentGap h) ε ρ ≤ W.recoveryError h Q :=
  ⟨W.isEncoder_quadraticEncoder _ _ _, congrFun (W.mean_quadraticEncoder ..),
    W.sharpBound_attained hε hD hs⟩

/-- **Theorem 3, root form.** For any `ε` and `D`, some orthogonal `Q` has
`𝔼 ‖h(z) - Q z‖² ≤ D + (g + √D)²`, with `g = ε / (1 + √(max (1 - ε) 0))`. -/
theorem theorem3_root (hh : W.IsEncoder h) (hmean : ∀ i, W.mean h i = 0) :
    ∃ Q, IsOrthogonal Q ∧
      W.recoveryError h Q ≤ rootBound (W.alignmentGap h) (W.whiteningError h) ρ :=
  hh.exists_le_rootBound hmean

/-- The root bound is attained in every dimension: `hᵢ(z) = (zᵢ² - 1) / √2` has `ε = 0` and `D = n`,
so its bound is `2 n`, and that is its error for every orthogonal map. -/
theorem theorem3_root_attained :
    let h := quadraticEncoder (fun _ => 0) 0 √(1 / 2)
    W.IsEncoder h ∧ (∀ i, W.mean h i = 0) ∧
      W.whiteningError h = 0 ∧ scaledGap (W.alignmentGap h) ρ = n ∧
      rootBound (W.alignmentGap h) 0 ρ = 2 * n ∧
      ∀ Q, IsOrthogonal Q → W.recoveryError h Q = 2 * n :=
  ⟨W.isEncoder_quadraticEncoder _ _ _, congrFun (W.mean_quadraticEncoder ..), W.rootBound_attained⟩

/-- Theorem 3 is false without `𝔼 h = 0`: the shift `z + c` has `δ = ε = 0` and error `‖c‖²`. -/
theorem theorem3_needs_zero_mean (c : Vec K n) :
    let h := fun x => x + c
    W.IsEncoder h ∧ W.alignmentGap h = 0 ∧ W.whiteningError h = 0 ∧
      ∀ Q, IsOrthogonal Q → ‖c‖ ^ 2 ≤ W.recoveryError h Q :=
  W.shift_counterexample c

/-- Theorem 3 is false with `δ = L - 2 (1 - ρ) n`: at `n = 1` and `ρ = 0.9`, some centred encoder
would have the bound `0.01`, but has an error of at least `0.12`. -/
theorem theorem3_needs_trace (W : OUPair 1 (9 / 10 : K)) :
    ∃ h, W.IsEncoder h ∧ (∀ i, W.mean h i = 0) ∧
      recoveryBound (W.loss h - 2 * (1 - 9 / 10)) (W.whiteningError h) (9 / 10) = 1 / 100 ∧
      ∀ Q, IsOrthogonal Q → 12 / 100 ≤ W.recoveryError h Q :=
  ⟨_, W.isEncoder_quadraticEncoder _ _ _, congrFun (W.mean_quadraticEncoder ..),
    W.trace_counterexample⟩

end World

/-! ### Theorem 2 -/

/-- **Theorem 2**, in weak form. For a stationary diffusion with constant diffusivity and finite
moments, the generator has an affine eigenfunction iff all the moments are those of a Gaussian.
`theorem2_law`, in `LeJEPA.Theorems.Integral`, concludes that the law is Gaussian. -/
theorem theorem2 {X : Ω → K} (hX : ∀ k : Nat, P.MemL2 fun ω => X ω ^ k) {κ : K} (hκ : 0 < κ) :
    HasAffineEigenfunction P X κ ↔ ∃ μ v, 0 < v ∧ HasGaussianMoments P X μ v :=
  hasAffineEigenfunction_iff hX hκ

/-- Stein's identity holds iff all the moments are Gaussian. -/
theorem theorem2_stein {X : Ω → K} (hX : ∀ k : Nat, P.MemL2 fun ω => X ω ^ k) (μ v : K) :
    (∀ g g', HasDeriv g g' → 𝔼 ω ∼ P, (X ω - μ) * g (X ω) = v * 𝔼 ω ∼ P, g' (X ω)) ↔
      HasGaussianMoments P X μ v :=
  stein_iff_hasGaussianMoments hX

/-! ### Theorem 4 -/

/-- **Theorem 4.** Let the embedding be `Q z`, let the costs be `O(n)`-invariant, and let `D` have
the dynamics of `C` pushed forward by `Q`. Then corresponding policies cost the same in both spaces,
the values agree at every horizon, and the optimal plans are the same. -/
theorem theorem4 {C D : Control K n A} {Q : Matrix K n} (hQ : IsOrthogonal Q) (hC : C.IsInvariant)
    (hD : C.IsPushforward D Q) (z : Vec K n) :
    (∀ policy, D.cost policy (Q *ᵥ z) = C.cost (policy.map fun π y => π (Q *ᵥ y)) z) ∧
      (∀ T v, D.IsValue T (Q *ᵥ z) v ↔ C.IsValue T z v) ∧
      ∀ plan, D.IsOptimalPlan (Q *ᵥ z) plan ↔ C.IsOptimalPlan z plan :=
  ⟨(hD.cost_eq hC hQ · z), (hD.isValue_iff hC hQ · z), hD.isOptimalPlan_iff hC hQ z⟩

/-! ### Nothing is vacuous

`ℝ` is the complete ordered field built in `LeJEPA.Foundations.Real`. The witnesses are defined in
`LeJEPA.Model` and `LeJEPA.Examples`. -/

/-- There is an Ornstein–Uhlenbeck pair in every dimension, for every correlation. -/
theorem exists_ouPair (n : Nat) {ρ : ℝ} (h₀ : 0 < ρ) (h₁ : ρ < 1) : Nonempty (OUPair n ρ) :=
  ⟨.model n h₀ h₁⟩

/-- Theorem 3 with no hypothesis left. For `hᵢ(z) = zᵢ + 0.1 (zᵢ² - 1)` in four dimensions, it gives
the bound `0.0944`, and no orthogonal map does better than `0.08`. -/
theorem theorem3_example :
    let W : OUPair 4 (9 / 10 : ℝ) := .model 4 (by grind) (by grind)
    let h := quadraticEncoder (fun _ => 0) 1 (1 / 10)
    (∃ Q, IsOrthogonal Q ∧ W.recoveryError h Q ≤ 944 / 10000) ∧
      ∀ Q, IsOrthogonal Q → 8 / 100 ≤ W.recoveryError h Q := by
  intro W h
  have ⟨hbound, herror⟩ := W.quadratic_example
  have hh : W.IsEncoder h := W.isEncoder_quadraticEncoder _ _ _
  exact ⟨hbound ▸ (theorem3 W hh (congrFun (W.mean_quadraticEncoder ..))).2, herror⟩

/-- Both sides of Theorem 2 can hold and both can fail: a standard Gaussian has an affine
eigenfunction, and a fair coin has none. -/
theorem theorem2_example :
    HasAffineEigenfunction (stdGaussian ℝ 1) (fun x => x 0) 1 ∧
      ¬HasAffineEigenfunction (coin ℝ) (fun x => x) 1 := by
  rw [theorem2 (P := stdGaussian ℝ 1) (IsPolynomial.coord 0).pow zero_lt_one]
  rw [theorem2 (P := coin ℝ) (fun _ => trivial) zero_lt_one]
  exact ⟨⟨0, 1, zero_lt_one, isStdGaussian_stdGaussian.hasGaussianMoments 0⟩,
    fun ⟨μ, v, _, h⟩ => not_hasGaussianMoments_coin μ v h⟩

/-- Theorem 4 for the dynamics `z + a + noise` with the cost `‖z‖²`: an agent that sees only `Q z`,
with one step to go, does best to take the action `-z`. -/
theorem theorem4_example {Q : Matrix ℝ n} (hQ : IsOrthogonal Q) (z : Vec ℝ n) :
    ((steering ℝ n).pushforward Q).IsOptimalPlan (Q *ᵥ z) [fun i => -z i] :=
  have hD := (steering ℝ n).isPushforward_pushforward hQ
  ((theorem4 hQ isInvariant_steering hD z).2.2 _).mpr (isOptimalPlan_steering z)

/-! ### Axioms

`Audit.lean` checks every declaration of the library in this way. -/

/-- info: 'LeJEPA.theorem1' depends on axioms: [propext, Classical.choice, Quot.sound] -/
#guard_msgs in #print axioms theorem1

/-- info: 'LeJEPA.theorem2' depends on axioms: [propext, Classical.choice, Quot.sound] -/
#guard_msgs in #print axioms theorem2

/-- info: 'LeJEPA.theorem3' depends on axioms: [propext, Classical.choice, Quot.sound] -/
#guard_msgs in #print axioms theorem3

/-- info: 'LeJEPA.theorem4' depends on axioms: [propext, Classical.choice, Quot.sound] -/
#guard_msgs in #print axioms theorem4

end LeJEPA
