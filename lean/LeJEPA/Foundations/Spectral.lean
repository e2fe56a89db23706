import LeJEPA.Foundations.Polar

/-!
# The spectral theorem

A positive semidefinite `P` is diagonal in some orthonormal basis. We take for it the rows of a
maximiser `U` of `⟪Δ U P, U⟫`, with `Δ = diag(0, 1, 2, …)`. This function is convex, so `U` also
maximises its linearisation, which makes `Δ U P Uᵀ` symmetric. As `U P Uᵀ` is symmetric too, and the
entries of `Δ` differ, it is diagonal.

## Main results

* `IsPosSemidef.exists_diagonal`: the spectral theorem.
* `exists_svd`: the singular value decomposition.
-/

namespace LeJEPA

open Matrix

variable {K : Type} [OrderedField K] {n : Nat} {P : Matrix K n}

theorem IsPosSemidef.inner_swap (hP : IsPosSemidef P) (u v : Vec K n) :
    ⟪P *ᵥ u, v⟫ = ⟪P *ᵥ v, u⟫ := by
  rw [inner_comm, inner_mulVec, hP.transpose_eq]

/-- The product `Δ U P`, for a symmetric `P`. -/
private def weighted (P U : Matrix K n) : Matrix K n := fun i => (i.val : K) • (P *ᵥ U i)

private theorem two_mul_inner_weighted_le (hP : IsPosSemidef P) (U R : Matrix K n) :
    2 * ⟪weighted P U, R⟫ ≤ ⟪weighted P U, U⟫ + ⟪weighted P R, R⟫ := by
  simp only [inner_eq_sum (weighted P _), mul_sum, ← sum_add_distrib]
  refine sum_le_sum fun i => ?_
  have := mul_nonneg (natCast_nonneg i.val) (hP.nonneg (U i - R i))
  rw [inner_comm, inner_sub_right, hP.inner_swap _ (U i), hP.inner_swap _ (R i)] at this
  simp only [inner_sub_right, hP.inner_swap (R i) (U i)] at this
  simp only [weighted, inner_smul_left]
  grind only

variable [Complete K]

/-- The spectral theorem: `U P Uᵀ` is diagonal. -/
theorem IsPosSemidef.exists_diagonal (hP : IsPosSemidef P) :
    ∃ U, IsOrthogonal U ∧ ∀ i j, i ≠ j → ⟪P *ᵥ U i, U j⟫ = 0 := by
  obtain ⟨U, hU, hmax⟩ := exists_isOrthogonal_max (f := fun U => ⟪weighted P U, U⟫) fun _ _ _ h =>
    .sum fun i => .sum fun j =>
      ((Tendsto.sum fun k => (h i k).const_mul (P j k)).const_mul _).mul (h i j)
  have symmetric := (hU.isPosSemidef_of_max (M := weighted P U) fun R hR => by
    grind only [hmax R hR, two_mul_inner_weighted_le hP U R]).transpose_eq
  refine ⟨U, hU, fun i j hij => ?_⟩
  have entry : ⟪weighted P U j, U i⟫ = ⟪weighted P U i, U j⟫ := congrFun (congrFun symmetric i) j
  simp only [weighted, inner_smul_left, hP.inner_swap (U j)] at entry
  have : (i.val : K) ≠ j.val := fun h => hij (Fin.ext (natCast_injective h))
  grind only

/-- The singular value decomposition `U M = diag(σ) V`. -/
theorem exists_svd (M : Matrix K n) :
    ∃ (U V : Matrix K n) (σ : Vec K n), IsOrthogonal U ∧ IsOrthogonal V ∧ (∀ i, 0 ≤ σ i) ∧
      U ⬝ M = fun i => σ i • V i := by
  obtain ⟨Q, hQ, hP⟩ := exists_polar M
  obtain ⟨U, hU, diagonal⟩ := hP.exists_diagonal
  refine ⟨U, U ⬝ Q, _, hU, hU.mul hQ, fun i => hP.nonneg (U i), ext fun i k => ?_⟩
  have factor : U ⬝ M = U ⬝ (M ⬝ Qᵀ) ⬝ Uᵀ ⬝ (U ⬝ Q) := by
    simp only [← Matrix.mul_assoc, hU.transpose_mul_cancel, hQ.transpose_mul_cancel]
  rw [factor, Matrix.mul]
  simp only [mul_transpose_apply _ U, mul_row U (M ⬝ Qᵀ), hP.transpose_eq]
  rw [sum_eq_single i fun j hj => by rw [diagonal i j hj.symm, zero_mul], inner_comm]
  rfl

end LeJEPA
