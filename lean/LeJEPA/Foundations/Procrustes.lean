import LeJEPA.Foundations.Spectral

/-!
# The distance to the orthogonal group

Let `C - M Mᵀ` be positive semidefinite. Then `M` is near an orthogonal matrix if `C` is near `𝟙`
and `C - M Mᵀ` has a small trace. In the basis of the left singular vectors of `M` the diagonal of
`C` is `σᵢ² + rᵢ` with `rᵢ ≥ 0`, which turns this into a statement about the vectors `σ` and `r`.

## Main results

* `exists_isOrthogonal_near`: two bounds on `‖M - Q‖`, for one orthogonal `Q`.
-/

namespace LeJEPA

open Matrix

variable {K : Type} [OrderedField K] [Complete K] {n : Nat} {σ r : Vec K n} {s ε D : K}

/-- The most that `‖σ - 1‖` can be when `σ ≥ 0` and `‖σ² - 1‖ ≤ s`. -/
noncomputable def singularValueGap (s : K) : K := s / (1 + √(1 - s))

private theorem mul_singularValueGap (s : K) : (1 + √(1 - s)) * singularValueGap s = s := by
  rw [mul_comm]
  exact div_mul_cancel (by grind only [sqrt_nonneg (1 - s)])

theorem singularValueGap_mem (hs : 0 ≤ s) : 0 ≤ singularValueGap s ∧ singularValueGap s ≤ s := by
  have root := sqrt_nonneg (1 - s)
  have nonneg : 0 ≤ singularValueGap s :=
    le_of_mul_le_mul_left (c := 1 + √(1 - s)) (by rwa [mul_singularValueGap, mul_zero]) (by grind)
  grind only [mul_singularValueGap s, mul_nonneg root nonneg]

theorem singularValueGap_of_le_one (hs : s ≤ 1) : singularValueGap s = 1 - √(1 - s) := by
  have : 1 + √(1 - s) ≠ 0 := by grind only [sqrt_nonneg (1 - s)]
  grind only [mul_singularValueGap s, sq_sqrt (a := 1 - s) (by grind)]

/-- Each `σᵢ` is at least `√(1 - s)`, and `σᵢ² - 1 = (σᵢ + 1) (σᵢ - 1)`. -/
private theorem norm_le_singularValueGap (hσ : ∀ i, 0 ≤ σ i)
    (hs : ‖fun i => (σ i ^ 2 - 1 : K)‖ ≤ s) : ‖fun i => σ i - 1‖ ≤ singularValueGap s := by
  have hpos : 0 < 1 + √(1 - s) := by grind only [sqrt_nonneg (1 - s)]
  refine le_of_mul_le_mul_left ?_ hpos
  rw [mul_singularValueGap, ← norm_smul (le_of_lt hpos)]
  refine le_trans (norm_le_norm (sum_le_sum fun i => ?_)) hs
  have entry := sq_le_inner_self (fun i => σ i ^ 2 - 1) i
  rw [← sq_norm] at entry
  have : 1 - σ i ^ 2 ≤ s := le_trans (le_of_sq_le_sq (by grind only) (norm_nonneg _)) hs
  have : √(1 - s) ≤ σ i := sqrt_le (hσ i) (by grind only)
  have := mul_le_mul_of_nonneg_left (sq_le_sq (b := 1 + σ i) (le_of_lt hpos) (by grind only))
    (sq_nonneg (σ i - 1))
  simp only [inner_eq_mul, smul_apply, smul_eq_mul]
  grind only

section

variable (hσ : ∀ i, 0 ≤ σ i) (hr : ∀ i, 0 ≤ r i) (hε : ‖fun i => (σ i ^ 2 + r i - 1 : K)‖ ≤ ε)
  (hD : ∑ i, r i ≤ D)
include hσ hr hε hD

/-- Take `r` away before taking roots: `‖r‖ ≤ ∑ rᵢ`. -/
private theorem norm_le_singularValueGap_add : ‖fun i => σ i - 1‖ ≤ singularValueGap (ε + D) := by
  have small : ‖r‖ ≤ ∑ i, r i := norm_le (sum_nonneg hr) <| by
    rw [pow_two, sum_mul]
    exact sum_le_sum fun i => mul_le_mul_of_nonneg_left (single_le_sum hr i) (hr i)
  refine norm_le_singularValueGap hσ (norm_le_add hε (le_trans small hD) (funext fun i => ?_))
  rw [sub_apply]
  grind only

/-- Take roots first: `(√(σᵢ² + rᵢ) - σᵢ)² ≤ rᵢ`. -/
private theorem norm_le_singularValueGap_add_sqrt :
    ‖fun i => σ i - 1‖ ≤ singularValueGap ε + √D := by
  have root (i) := sq_sqrt (a := σ i ^ 2 + r i) (by grind only [hr i, sq_nonneg (σ i)])
  have near : ‖fun i => √(σ i ^ 2 + r i) - 1‖ ≤ singularValueGap ε :=
    norm_le_singularValueGap (fun _ => sqrt_nonneg _) (by simpa only [root] using hε)
  have small : ‖fun i => √(σ i ^ 2 + r i) - σ i‖ ≤ √D := by
    refine norm_le (sqrt_nonneg D) ?_
    rw [sq_sqrt (le_trans (sum_nonneg hr) hD)]
    refine le_trans (sum_le_sum fun i => ?_) hD
    have : σ i ≤ √(σ i ^ 2 + r i) := le_of_sq_le_sq (by grind only [root i, hr i]) (sqrt_nonneg _)
    rw [inner_eq_mul]
    grind only [root i, mul_le_mul_of_nonneg_left this (hσ i)]
  refine norm_le_add near small (funext fun i => ?_)
  rw [sub_apply]
  grind only

end

/-- Two bounds on the distance from `M` to its polar factor. The first is the better one for small
`D`, and the second for large `D`. -/
theorem exists_isOrthogonal_near {M C : Matrix K n} (hC : ∀ u, 0 ≤ ⟪u, (C - M ⬝ Mᵀ) *ᵥ u⟫)
    (hD : trace (C - M ⬝ Mᵀ) ≤ D) :
    ∃ Q, IsOrthogonal Q ∧ ‖M - Q‖ ≤ singularValueGap (‖C - 𝟙‖ + D) ∧
      ‖M - Q‖ ≤ singularValueGap ‖C - 𝟙‖ + √D := by
  obtain ⟨U, V, σ, hU, hV, hσ, svd⟩ := exists_svd M
  have distance : ‖M - Uᵀ ⬝ V‖ = ‖fun i => σ i - 1‖ := by
    rw [← hU.norm_mul, mul_sub, ← Matrix.mul_assoc, hU.mul_transpose, identity_mul, svd]
    refine congrArg sqrt (sum_congr fun i => ?_)
    simp only [sub_apply, inner_sub_sub_self, inner_smul_left, inner_smul_right, hV.inner_row_self]
    simp only [inner_eq_mul]
    grind only
  have diagonal (i) : ⟪U i, (C - 𝟙) *ᵥ U i⟫ = σ i ^ 2 + ⟪U i, (C - M ⬝ Mᵀ) *ᵥ U i⟫ - 1 := by
    simp only [sub_mulVec, inner_sub_right, identity_mulVec, ← mulVec_mulVec]
    rw [inner_mulVec M, ← mul_row, svd]
    simp only [inner_smul_left, inner_smul_right, hU.inner_row_self, hV.inner_row_self]
    grind only
  have hε := funext diagonal ▸ hU.norm_diagonal_le (C - 𝟙)
  rw [← hU.sum_diagonal] at hD
  refine ⟨Uᵀ ⬝ V, hU.transpose.mul hV, ?_⟩
  rw [distance]
  exact ⟨norm_le_singularValueGap_add hσ (fun _ => hC _) hε hD,
    norm_le_singularValueGap_add_sqrt hσ (fun _ => hC _) hε hD⟩

end LeJEPA
