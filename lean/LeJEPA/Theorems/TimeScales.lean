import LeJEPA.TimeScales.Examples

/-!
# Theorems 5 and 6: a time scale for each latent

These statements are this project's own. Their terms are defined in `LeJEPA.Definitions.TimeScales`.
`W` is a latent `z ∼ N(0, 𝟙)` with its second view `z'ᵢ = ρᵢ zᵢ + √(1 - ρᵢ²) ηᵢ`.
`LeJEPA.Theorems.TimeScaleNetworks` builds such a world from the Gaussian integral.
-/

namespace LeJEPA

variable {K : Type} [OrderedField K] [Complete K] {n k : Nat} {ρ : Vec K n} (W : OUWorld n ρ)
  {f : Vec K n → K} {h : Vec K n → Vec K n}

example (x y : Vec K n) : ⟪x, y⟫ = ∑ i, x i * y i := rfl

/-- **Mehler's formula.** Across the step, the Hermite term `α` has the correlation `∏ ρᵢ ^ αᵢ`. -/
theorem mehler_timeScales (α β : Fin n → Nat) :
    𝔼 ω ∼ W.P, multiHermite α (W.z ω) * multiHermite β (W.z' ω) =
      kronecker α β * ((∏ i, ρ i ^ α i) * ∏ i, factorial (α i)) :=
  W.expect_multiHermite_mul α β

/-- **No function is slower than the slowest latent** (Gebelein's inequality). If every `ρᵢ ≤ r`,
the mean squared step of any `f(z)` is at least `2 (1 - r)` times its variance. -/
theorem no_slower_function (hf : W.InClosure f) {r : K} (hr : ∀ i, ρ i ≤ r) (h₀ : 0 ≤ r)
    (h₁ : r ≤ 1) :
    let mean := 𝔼 ω ∼ W.P, f (W.z ω)
    let variance := 𝔼 ω ∼ W.P, f (W.z ω) ^ 2 - mean ^ 2
    W.correlation f - mean ^ 2 ≤ r * variance ∧
      2 * (1 - r) * variance ≤ 𝔼 ω ∼ W.P, (f (W.z' ω) - f (W.z ω)) ^ 2 := by
  have := hf.covariance_le hr h₀ h₁
  exact ⟨this, by rw [hf.expect_sq_step]; grind only⟩

/-! ### Theorem 3 with fewer outputs than latents -/

/-- **Theorem 3, for `k ≤ n` outputs.** With one correlation `r`, its three bounds hold for some `Q`
with `k` orthonormal rows. -/
theorem theorem3_fewer_outputs {r : K} (h₀ : 0 < r) (h₁ : r < 1) (W : OUWorld n fun _ => r)
    {h : Vec K n → Vec K k} (hk : k ≤ n) (hh : W.IsEncoder h) (hmean : W.IsCentred h) :
    let δ := W.loss h - 2 * (1 - r) * Matrix.trace (W.cov h)
    0 ≤ δ ∧ ∃ Q, HasOrthonormalRows Q ∧
      WithinBounds (W.recoveryError h Q) (scaledGap δ r) ‖W.cov h - 𝟙‖ :=
  hh.exists_withinBounds_of_mul_le hk (mul_pos (by grind only) (by grind only))
    (hh.nonlinearEnergy_le_of_const hk hmean fun _ => rfl)

/-- Any `k` orthonormal directions have `δ = ε = 0`. So these figures cannot tell whether there are
more latents than outputs. -/
theorem theorem3_fewer_outputs_attained {r : K} (W : OUWorld n fun _ => r) {Q : Fin k → Vec K n}
    (hQ : HasOrthonormalRows Q) :
    let h := fun x i => ⟪Q i, x⟫
    W.IsEncoder h ∧ W.IsCentred h ∧ W.cov h = 𝟙 ∧ W.loss h = 2 * (1 - r) * k :=
  ⟨W.isEncoder_linear Q, W.isCentred_linear Q, W.cov_linear hQ, W.loss_linear (fun _ => rfl) hQ⟩

/-! ### Theorem 5: close time scales -/

/-- **Theorem 5.** Let every `ρᵢ` lie in `[a, b]`, with `γ = a - b² > 0`. Let `𝔼 h = 0`,
`Cov h = 𝟙`, `δ = L - 2 ∑ (1 - ρᵢ)` and `D = δ / (2 γ)`. Then `δ ≥ 0`, the nonlinear variance is at
most `D`, and the bounds of Theorem 3 hold with `ε = 0`. -/
theorem theorem5 {a b : K} (hρ : ∀ i, a ≤ ρ i ∧ ρ i ≤ b) (hγ : 0 < a - b ^ 2) (hh : W.IsEncoder h)
    (hmean : W.IsCentred h) (hcov : W.cov h = 𝟙) :
    let δ := W.loss h - 2 * ∑ i, (1 - ρ i)
    let D := δ / (2 * (a - b ^ 2))
    0 ≤ δ ∧ ∑ i, W.nonlinearVariance (h · i) ≤ D ∧
      ∃ Q, IsOrthogonal Q ∧ WithinBounds (W.recoveryError h Q) D 0 := by
  have gap : 0 < 2 * (a - b ^ 2) := by grind only
  have energy := hh.nonlinearEnergy_le_of_white hmean hcov hρ
  obtain ⟨nonneg, Q, hQ, bounds⟩ := hh.exists_withinBounds_of_mul_le (Nat.le_refl n) gap energy
  rw [hcov, norm_sub_self] at bounds
  exact ⟨nonneg, OUWorld.le_div_of_mul_le gap energy, Q, hQ.isOrthogonal, bounds⟩

/-- **Theorem 5, in the certificate's form**: for `k ≤ n` outputs that need not be white. Measure
`δ` at some `a > b²`, such as the `k`-th largest `ρⱼ`, and let `eⱼ = max (ρⱼ - a) 0`. The slower
latents can lower `δ` by at most `2 (∑ eⱼ + ε ‖e‖)`, so add that back. -/
theorem theorem5_general {a b : K} (hb : ∀ j, ρ j ≤ b) (hγ : 0 < a - b ^ 2) {h : Vec K n → Vec K k}
    (hk : k ≤ n) (hh : W.IsEncoder h) (hmean : W.IsCentred h) :
    let e : Vec K n := restrict (a < ρ ·) fun j => ρ j - a
    let ε := ‖W.cov h - 𝟙‖
    let δ := W.loss h - 2 * (1 - a) * Matrix.trace (W.cov h) + 2 * (∑ j, e j + ε * ‖e‖)
    0 ≤ δ ∧ ∃ Q, HasOrthonormalRows Q ∧
      WithinBounds (W.recoveryError h Q) (δ / (2 * (a - b ^ 2))) ε :=
  hh.exists_withinBounds_of_mul_le hk (by grind only)
    (hh.nonlinearEnergy_le (a := a) (e := restrict (a < ρ ·) fun j => ρ j - a) hk hmean hb
      fun j => by grind only [restrict])

/-- Every rotation has `δ = 0`, whatever the time scales. -/
theorem theorem5_attained {Q : Matrix K n} (hQ : IsOrthogonal Q) :
    let h := fun x => Q *ᵥ x
    W.IsEncoder h ∧ W.IsCentred h ∧ W.cov h = 𝟙 ∧ W.loss h = 2 * ∑ i, (1 - ρ i) :=
  ⟨W.isEncoder_linear Q, W.isCentred_linear Q, W.cov_linear hQ.inner_rows,
    W.loss_of_isOrthogonal hQ⟩

/-- A nonlinear instance. With `i` the slowest latent and `j` the fastest, this encoder has `D = t`,
and no orthogonal map is nearer to it than the sharp bound. So `γ` cannot be improved. -/
theorem theorem5_example (i j : Fin n) {t : K} (h₀ : 0 ≤ t) (h₁ : t ≤ 1) :
    let h := blendEncoder i j t
    W.IsEncoder h ∧ W.IsCentred h ∧ W.cov h = 𝟙 ∧
      W.loss h = 2 * ∑ l, (1 - ρ l) + 2 * t * (ρ j - ρ i ^ 2) ∧
      ∀ Q, IsOrthogonal Q → t + (1 - √(1 - t)) ^ 2 ≤ W.recoveryError h Q :=
  ⟨W.isEncoder_blendEncoder, W.isCentred_blendEncoder, W.cov_blendEncoder h₀ h₁,
    W.loss_blendEncoder h₀ h₁, fun _ => W.le_recoveryError_blendEncoder h₀ h₁⟩

/-- **Whitening prefers the wrong function** once `ρᵢ² > ρⱼ`. With `(zᵢ² - 1) / √2` in the place of
`zⱼ`, the encoder is white and has a lower loss than every rotation, yet an error of at least
`2`. -/
theorem theorem5_needs_close_time_scales {i j : Fin n} (far : ρ j < ρ i ^ 2) :
    let h := blendEncoder i j (1 : K)
    W.IsEncoder h ∧ W.IsCentred h ∧ W.cov h = 𝟙 ∧
      ∀ Q, IsOrthogonal Q → W.loss h < W.loss (Q *ᵥ ·) ∧ 2 ≤ W.recoveryError h Q := by
  have ⟨hh, hmean, hcov, loss, error⟩ := theorem5_example W i j (le_of_lt zero_lt_one) (le_refl 1)
  rw [sqrt_eq (le_refl 0) (by grind only)] at error
  refine ⟨hh, hmean, hcov, fun Q hQ => ⟨?_, le_trans (by grind only) (error Q hQ)⟩⟩
  rw [loss, W.loss_of_isOrthogonal hQ]
  grind only

/-! ### Theorem 6: any time scales -/

/-- **Theorem 6.** Let `f(z)` have variance `1` and be orthogonal to every polynomial in the latents
slower than `zᵢ`. Its correlation is then at most `ρᵢ`, with equality only if it is almost surely a
linear function of the latents that have this correlation. -/
theorem theorem6 (hf : W.InClosure f) {i : Fin n} (new : W.Avoids f (ρ i < ρ ·))
    (unit : 𝔼 ω ∼ W.P, f (W.z ω) ^ 2 = 1) :
    W.correlation f ≤ ρ i ∧ (W.correlation f = ρ i → ∃ c : Vec K n,
      (∀ j, c j ≠ 0 → ρ j = ρ i) ∧ 𝔼 ω ∼ W.P, (f (W.z ω) - ⟪c, W.z ω⟫) ^ 2 = 0) :=
  have ⟨le, linear⟩ := new.isLinear hf (W.pos i) unit
  ⟨le, fun reached => (linear (reached ▸ le_refl _)).exists_coeffs⟩

/-- If `b` is the largest correlation, each unit of nonlinear variance costs `ρᵢ (1 - b)`. -/
theorem theorem6_gap (hf : W.InClosure f) {i : Fin n} (new : W.Avoids f (ρ i < ρ ·)) {b : K}
    (hb : ∀ j, ρ j ≤ b) :
    W.correlation f ≤ ρ i * 𝔼 ω ∼ W.P, f (W.z ω) ^ 2 - ρ i * (1 - b) * W.nonlinearVariance f :=
  new.correlation_le hf (le_of_lt (W.pos i)) (le_trans (le_of_lt (W.pos i)) (hb i)) hb

/-- The product `zᵢ zⱼ` meets the hypotheses. With `j` the slowest latent, it pays just that gap. -/
theorem theorem6_gap_attained {i j : Fin n} (hij : j ≠ i) :
    let f (x : Vec K n) := x i * x j
    W.InClosure f ∧ W.Avoids f (ρ i < ρ ·) ∧ 𝔼 ω ∼ W.P, f (W.z ω) ^ 2 = 1 ∧
      W.nonlinearVariance f = 1 ∧ W.correlation f = ρ i * ρ j :=
  ⟨W.inClosure_of_isPolynomial (.mul (.coord i) (.coord j)), W.product_example hij⟩

/-- **Theorem 6, output by output.** Sort the latents from slow to fast, and let `h` be white, with
each output orthogonal to the polynomials in the earlier ones. If the outputs before `i` reach their
`ρⱼ`, the output `i` has a correlation of at most `ρᵢ`. If all reach theirs, then `h(z) = Q z`
almost surely, for an orthogonal `Q` that mixes only latents of one correlation. -/
theorem theorem6_sequential (sorted : ∀ i j, i ≤ j → ρ j ≤ ρ i) (hh : W.IsEncoder h)
    (moments : W.HasMoments h) (hcov : W.cov h = 𝟙) (sequential : W.IsSequential h) :
    (∀ i, (∀ j < i, ρ j ≤ W.correlation (h · j)) → W.correlation (h · i) ≤ ρ i) ∧
      ((∀ i, ρ i ≤ W.correlation (h · i)) →
        ∃ Q, IsOrthogonal Q ∧ W.recoveryError h Q = 0 ∧ ∀ i j, Q i j ≠ 0 → ρ j = ρ i) := by
  have step := hh.sequential_step hcov moments sequential sorted
  refine ⟨fun i earlier => (step i earlier).1, fun all => ?_⟩
  have linear (i) := (step i fun j _ => all j).2 (all i)
  have ⟨hQ, error⟩ := hh.isOrthogonal_linearPart hcov (sum_eq_zero fun i => (linear i).1)
  exact ⟨_, hQ, error, fun i => (linear i).2⟩

omit [Complete K] in
/-- A standard Gaussian embedding is white and sequential. Here Gaussianity does what `Cov h = 𝟙`
cannot. -/
theorem theorem6_gaussian (gaussian : IsStdGaussian W.P fun ω => h (W.z ω)) :
    W.cov h = 𝟙 ∧ W.IsSequential h :=
  ⟨Matrix.ext fun i j => (gaussian.isGaussianPair.expect_coord_mul_coord i j).trans (one_mul _),
    fun i _ => gaussian.expect_mul_restrict (Fin.lt_irrefl i)⟩

/-- The latents themselves meet the hypotheses of `theorem6_sequential`, and reach every `ρᵢ`. -/
theorem theorem6_attained :
    let h (x : Vec K n) := x
    W.IsEncoder h ∧ W.HasMoments h ∧ (W.cov h = 𝟙 ∧ W.IsSequential h) ∧
      ∀ i, W.correlation (h · i) = ρ i :=
  ⟨fun i => W.inClosure_of_isPolynomial (.coord i), W.hasMoments_of_isPolynomial .coord,
    theorem6_gaussian W W.isStdGaussian_z,
    fun i => (W.expect_coord_mul_coord i i).trans (by rw [kronecker_self, mul_one])⟩

end LeJEPA
