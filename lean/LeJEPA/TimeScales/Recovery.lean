import LeJEPA.TimeScales.Orthonormal
import LeJEPA.TimeScales.Spectrum

/-!
# From a small loss to a small error

Write `h(z) = M z + r(z)`, and let `N` be the energy of `r`. A bound `N ≤ D` gives the three bounds
of Theorem 3. The loss gives such a bound when the time scales of the latents are close.

## Main results

* `OUWorld.IsEncoder.exists_withinBounds`: the bounds, from `N ≤ D`.
* `OUWorld.IsEncoder.nonlinearEnergy_le`: `N ≤ D`, for Theorems 3 and 5 alike.
* `OUWorld.InClosure.covariance_le`: no function is slower than the slowest latent.
-/

namespace LeJEPA.OUWorld

open Matrix Expectation

variable {K : Type} [OrderedField K] {n k : Nat} {ρ : Vec K n} (W : OUWorld n ρ) {f : Vec K n → K}
  {h : Vec K n → Vec K k} {a b r D : K}

theorem le_div_of_mul_le (pos : 0 < r) (h : r * a ≤ b) : a ≤ b / r :=
  le_of_mul_le_mul_left (by rwa [mul_comm r (b / r), div_mul_cancel (ne_of_gt pos)]) pos

/-- `⟪c, z⟫`, in `L²`. -/
def linear (c : Vec K n) : W.P.L2 := W.pair.linear c

theorem inner_sub_linear (u v : W.P.L2) (a b : Vec K n) :
    ⟪u - W.linear a, v - W.linear b⟫ = ⟪u, v⟫ - ⟪W.linearCoeffs u, W.linearCoeffs v⟫ +
      ⟪W.linearCoeffs u - a, W.linearCoeffs v - b⟫ :=
  W.pair.inner_sub_linear u v a b

theorem inner_coord (i j : Fin n) :
    ⟪W.ofPolynomial (.coord i), W.ofPolynomial (.coord j)⟫ = kronecker i j :=
  (W.isGaussianPair_z.expect_coord_mul_coord i j).trans (one_mul _)

/-- The matrix `M` of the best linear approximation of `h`. -/
def linearPart (h : Vec K n → Vec K k) : Fin k → Vec K n :=
  fun i j => 𝔼 ω ∼ W.P, h (W.z ω) i * W.z ω j

/-- The energy `N` that the linear part of `h` leaves unexplained. -/
def nonlinearEnergy (h : Vec K n → Vec K k) : K := ∑ i, W.nonlinearVariance (h · i)

theorem nonlinearVariance_output (h : Vec K n → Vec K k) (i : Fin k) :
    W.nonlinearVariance (h · i) = W.cov h i i - ∑ j, W.linearPart h i j ^ 2 := by
  rw [nonlinearVariance, cov, W.P.expect_congr fun _ => pow_two _]
  rfl

theorem nonlinearEnergy_eq (h : Vec K n → Vec K k) :
    W.nonlinearEnergy h = trace (W.cov h - gram (W.linearPart h)) :=
  sum_congr fun i => by simp only [nonlinearVariance_output, pow_two]; rfl

variable [Complete K] {W}

namespace InClosure

variable (hf : W.InClosure f)
include hf

theorem nonlinearVariance_nonneg : 0 ≤ W.nonlinearVariance f := by
  have : ∑ j, W.linearCoeffs hf.view j ^ 2 ≤ _ := sum_sq_inner_le W.inner_coord hf.view
  rw [hf.nonlinearVariance_eq]
  grind only

/-- Bessel's inequality for the constant and the coordinates together. -/
theorem sq_mean_le : (𝔼 ω ∼ W.P, f (W.z ω)) ^ 2 ≤ W.nonlinearVariance f := by
  have one : ⟪(L2.const 1 : W.P.L2), L2.const 1⟫ = 1 := by
    rw [L2.inner_const, one_mul]
    exact W.P.expect_one
  have bessel := sum_sq_inner_le W.inner_coord (hf.view - (𝔼 ω ∼ W.P, f (W.z ω)) • L2.const 1)
  have centred (j) : ⟪L2.const 1, W.ofPolynomial (.coord j)⟫ = 0 := by
    rw [inner_comm, L2.inner_const, one_mul]
    exact W.isGaussianPair_z.expect_coord j
  have mean : ⟪hf.view, L2.const 1⟫ = 𝔼 ω ∼ W.P, f (W.z ω) := (L2.inner_const ..).trans (one_mul _)
  rw [inner_sub_sub_self] at bessel
  simp only [inner_sub_left, inner_smul_left, inner_smul_right, centred, mul_zero, sub_zero, one,
    mean] at bessel
  simp only [hf.nonlinearVariance_eq, linearCoeffs]
  grind only

theorem expect_sq_step : 𝔼 ω ∼ W.P, (f (W.z' ω) - f (W.z ω)) ^ 2 =
    2 * (𝔼 ω ∼ W.P, f (W.z ω) ^ 2 - W.correlation f) := by
  simp only [pow_two]
  exact hf.inner_step

theorem covariance_le (hr : ∀ i, ρ i ≤ r) (h₀ : 0 ≤ r) (h₁ : r ≤ 1) :
    W.correlation f - (𝔼 ω ∼ W.P, f (W.z ω)) ^ 2 ≤
      r * (𝔼 ω ∼ W.P, f (W.z ω) ^ 2 - (𝔼 ω ∼ W.P, f (W.z ω)) ^ 2) := by
  have bound := hf.correlation_le_of_le hr
  have linear : ∑ j, ρ j * W.linearCoeffs hf.view j ^ 2 ≤
      r * (𝔼 ω ∼ W.P, f (W.z ω) ^ 2 - W.nonlinearVariance f) := by
    rw [nonlinearVariance, show ∀ p q : K, p - (p - q) = q by grind, mul_sum]
    exact sum_le_sum fun j => mul_le_mul_of_nonneg_right (hr j) (sq_nonneg _)
  have gap := mul_le_mul_of_nonneg_left hf.sq_mean_le (mul_nonneg h₀ (show 0 ≤ 1 - r by grind only))
  grind only

end InClosure

namespace IsEncoder

variable (hh : W.IsEncoder h)
include hh

theorem nonlinearEnergy_nonneg : 0 ≤ W.nonlinearEnergy h :=
  sum_nonneg fun i => (hh i).nonlinearVariance_nonneg

theorem recoveryError_eq (Q : Fin k → Vec K n) :
    W.recoveryError h Q = W.nonlinearEnergy h + ‖W.linearPart h - Q‖ ^ 2 := by
  refine (L2.expect_sq_norm_sub (fun i => (hh i).view) fun i => W.linear (Q i)).trans ?_
  rw [sq_norm, nonlinearEnergy_eq]
  simp only [inner_sub_linear, sum_add_distrib]
  rfl

/-- `Cov h - M Mᵀ` is the covariance of the residual. -/
private theorem residual_nonneg (u : Vec K k) :
    0 ≤ ⟪u, (W.cov h - gram (W.linearPart h)) *ᵥ u⟫ := by
  have residual : gram (fun i => (hh i).view - W.linear (W.linearPart h i)) =
      W.cov h - gram (W.linearPart h) := ext fun i j => by
    rw [gram, inner_sub_linear, inner_sub_left (W.linearCoeffs _)]
    exact (congrArg _ (sub_self _)).trans (add_zero _)
  exact residual ▸ L2.inner_gram_nonneg _ u

theorem exists_withinBounds (hk : k ≤ n) (hD : W.nonlinearEnergy h ≤ D) :
    ∃ Q, HasOrthonormalRows Q ∧ WithinBounds (W.recoveryError h Q) D ‖W.cov h - 𝟙‖ := by
  obtain ⟨Q, hQ, sharp, root⟩ := exists_hasOrthonormalRows_near hk
    hh.residual_nonneg (W.nonlinearEnergy_eq h ▸ hD)
  have error {x : K} (near : ‖W.linearPart h - Q‖ ≤ x) : W.recoveryError h Q ≤ D + x ^ 2 :=
    hh.recoveryError_eq Q ▸ add_le_add hD (sq_le_sq (norm_nonneg _) near)
  have nonneg : (0 : K) ≤ ‖W.cov h - 𝟙‖ + D := by
    grind only [norm_nonneg (W.cov h - 𝟙), hh.nonlinearEnergy_nonneg]
  exact ⟨Q, hQ, error (le_trans sharp (singularValueGap_mem nonneg).2),
    fun hs => error (singularValueGap_of_le_one hs ▸ sharp), error root⟩

/-- The same, when each unit of nonlinear energy adds at least `gap` to `δ`. -/
theorem exists_withinBounds_of_mul_le (hk : k ≤ n) {gap δ : K} (pos : 0 < gap)
    (hδ : gap * W.nonlinearEnergy h ≤ δ) :
    0 ≤ δ ∧ ∃ Q, HasOrthonormalRows Q ∧
      WithinBounds (W.recoveryError h Q) (δ / gap) ‖W.cov h - 𝟙‖ :=
  ⟨le_trans (mul_nonneg (le_of_lt pos) hh.nonlinearEnergy_nonneg) hδ,
    hh.exists_withinBounds hk (le_div_of_mul_le pos hδ)⟩

theorem loss_eq : W.loss h = 2 * (trace (W.cov h) - ∑ i, W.correlation (h · i)) := by
  refine (L2.expect_sq_norm_sub (fun i => (hh i).view') fun i => (hh i).view).trans ?_
  rw [trace, ← sum_sub_distrib, mul_sum]
  exact sum_congr fun i => (hh i).inner_step

/-- The nonlinear part of each output has a correlation of at most `r²`. -/
private theorem sum_correlation_le (hmean : W.IsCentred h) (hr : ∀ i, ρ i ≤ r) :
    ∑ i, W.correlation (h · i) ≤
      ∑ j, ρ j * ∑ i, W.linearPart h i j ^ 2 + r * r * W.nonlinearEnergy h := by
  simp only [nonlinearEnergy, mul_sum]
  rw [sum_comm, ← sum_add_distrib]
  refine sum_le_sum fun i => ?_
  have := (hh i).correlation_le_of_le hr
  rwa [hmean i, pow_two 0, mul_zero, mul_zero, zero_add] at this

omit hh [Complete K] in
private theorem sum_columns :
    ∑ j, ∑ i, W.linearPart h i j ^ 2 = trace (W.cov h) - W.nonlinearEnergy h := by
  rw [sum_comm, nonlinearEnergy, trace, ← sum_sub_distrib]
  exact sum_congr fun i => by grind only [W.nonlinearVariance_output h i]

/-- Measure `δ` at `a`. A latent that is slower than `a` by at most `eⱼ` lowers it by at most `2 eⱼ`
for each unit of variance that the outputs give it. -/
theorem nonlinearEnergy_le (hk : k ≤ n) (hmean : W.IsCentred h) (hb : ∀ j, ρ j ≤ b) {e : Vec K n}
    (he : ∀ j, 0 ≤ e j ∧ ρ j ≤ a + e j) :
    let slack : K := ‖W.cov h - 𝟙‖ * ‖e‖
    2 * (a - b ^ 2) * W.nonlinearEnergy h ≤
      W.loss h - 2 * (1 - a) * trace (W.cov h) + 2 * (∑ j, e j + slack) := by
  dsimp only
  have bound := hh.sum_correlation_le hmean hb
  have excess := sum_mul_columns_le hk hh.residual_nonneg fun j => (he j).1
  have split := sum_le_sum fun j => mul_le_mul_of_nonneg_right (he j).2
    (sum_nonneg fun i => sq_nonneg (W.linearPart h i j))
  simp only [right_distrib, sum_add_distrib, ← mul_sum a, sum_columns] at split
  rw [hh.loss_eq]
  grind only

theorem nonlinearEnergy_le_of_const (hk : k ≤ n) (hmean : W.IsCentred h) (hr : ∀ i, ρ i = r) :
    2 * r * (1 - r) * W.nonlinearEnergy h ≤ W.loss h - 2 * (1 - r) * trace (W.cov h) := by
  have := hh.nonlinearEnergy_le (a := r) (b := r) (e := fun _ => 0) hk hmean (by grind) (by grind)
  dsimp only at this
  rw [norm_zero, sum_const] at this
  grind only

end IsEncoder

theorem IsEncoder.nonlinearEnergy_le_of_white {h : Vec K n → Vec K n} (hh : W.IsEncoder h)
    (hmean : W.IsCentred h) (hcov : W.cov h = 𝟙) (hρ : ∀ i, a ≤ ρ i ∧ ρ i ≤ b) :
    2 * (a - b ^ 2) * W.nonlinearEnergy h ≤ W.loss h - 2 * ∑ i, (1 - ρ i) := by
  have := hh.nonlinearEnergy_le (a := a) (e := fun j => ρ j - a) (Nat.le_refl n) hmean
    (fun j => (hρ j).2) fun j => by grind only [hρ j]
  dsimp only at this
  rw [hcov, norm_sub_self, trace_identity, sum_sub_distrib, sum_const] at this
  rw [sum_sub_distrib, sum_const]
  grind only

end LeJEPA.OUWorld
