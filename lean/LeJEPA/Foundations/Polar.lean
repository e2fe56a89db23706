import LeJEPA.Foundations.Maximum

/-!
# The polar decomposition

Every square matrix, singular or not, is `M = P Q` with `P` positive semidefinite and `Q`
orthogonal. We take for `Q` a maximiser of `⟪M, Q⟫` over the orthogonal group, and compare it with
its products by one and by two reflections.

## Main results

* `IsOrthogonal.isPosSemidef_of_max`: at any such maximiser, `M Qᵀ` is positive semidefinite.
* `exists_polar`: the decomposition.
-/

namespace LeJEPA

open Matrix

variable {K : Type} [OrderedField K] {n : Nat} {P : Matrix K n}

/-- `P` is symmetric and positive semidefinite. -/
structure IsPosSemidef (P : Matrix K n) : Prop where
  /-- It is symmetric. -/
  transpose_eq : Pᵀ = P
  /-- Its quadratic form is nonnegative. -/
  nonneg (u : Vec K n) : 0 ≤ ⟪u, P *ᵥ u⟫

section Maximum

variable (hP : ∀ R : Matrix K n, IsOrthogonal R → ⟪P, R⟫ ≤ ⟪P, 𝟙⟫)
include hP

private theorem nonneg_of_max (u : Vec K n) : 0 ≤ ⟪u, P *ᵥ u⟫ := by
  by_cases hu : ⟪u, u⟫ = 0
  · have := sq_inner_le u (P *ᵥ u)
    rw [hu, zero_mul] at this
    rw [eq_zero_of_sq_nonpos this]
    exact le_refl _
  · have hpos : 0 < 2 / ⟪u, u⟫ := div_pos (by grind) (by grind [inner_self_nonneg u])
    have := hP _ (isOrthogonal_reflection u)
    rw [reflection, inner_sub_right, inner_smul_right, inner_outer] at this
    refine le_of_mul_le_mul_left ?_ hpos
    generalize 2 / ⟪u, u⟫ = c at this
    grind

/-- The reflections along `eᵢ` and `eᵢ - t eⱼ` compose to a rotation of the `(i, j)` plane. -/
private theorem rotation_le_of_max {i j : Fin n} (hij : i ≠ j) (t : K) :
    t * (P j i - P i j) ≤ t ^ 2 * (P i i + P j j) := by
  have := hP _ ((isOrthogonal_reflection (𝟙 i)).mul (isOrthogonal_reflection (𝟙 i - t • 𝟙 j)))
  rw [reflection_mul_reflection, reflection] at this
  simp only [inner_sub_right, inner_smul_right, inner_outer, inner_sub_left, inner_smul_left,
    inner_identity_row, inner_row_identity, mulVec_apply, identity_apply, kronecker_self,
    kronecker_of_ne hij, kronecker_of_ne hij.symm] at this
  have hpos : 0 < 1 + t ^ 2 := by grind [sq_nonneg t]
  rw [show 1 - t * 0 - t * (0 - t * 1) = 1 + t ^ 2 by grind] at this
  have hc : 2 / (1 + t ^ 2) * (1 + t ^ 2) * P i i = 2 * P i i := by grind
  refine le_of_mul_le_mul_left ?_ (div_pos (a := 2) (by grind) hpos)
  generalize 2 / (1 + t ^ 2) = c at this hc
  rw [show (2 : K) / 1 = 2 by grind] at this
  grind

private theorem isPosSemidef_of_max_identity : IsPosSemidef P := by
  refine ⟨ext fun i j => ?_, nonneg_of_max hP⟩
  by_cases hij : i = j
  · rw [hij, transpose]
  have diagonal (k) : 0 ≤ P k k := by
    simpa only [inner_identity_row, mulVec_apply, inner_row_identity] using nonneg_of_max hP (𝟙 k)
  have : (P j i - P i j) ^ 2 ≤ 2 * (P i i + P j j) * 0 :=
    sq_le_mul_of_quadratic_nonneg (by grind [diagonal i, diagonal j]) fun t => by
      grind [rotation_le_of_max hP hij t]
  have := eq_zero_of_sq_nonpos (mul_zero (α := K) _ ▸ this)
  grind [transpose]

end Maximum

theorem IsOrthogonal.isPosSemidef_of_max {M Q : Matrix K n} (hQ : IsOrthogonal Q)
    (hmax : ∀ R, IsOrthogonal R → ⟪M, R⟫ ≤ ⟪M, Q⟫) : IsPosSemidef (M ⬝ Qᵀ) := by
  refine isPosSemidef_of_max_identity fun R hR => ?_
  rw [inner_mul_transpose, inner_mul_transpose, identity_mul]
  exact hmax _ (hR.mul hQ)

/-- The polar decomposition `M = (M Qᵀ) Q`. -/
theorem exists_polar [Complete K] (M : Matrix K n) :
    ∃ Q, IsOrthogonal Q ∧ IsPosSemidef (M ⬝ Qᵀ) :=
  have ⟨Q, hQ, hmax⟩ := exists_isOrthogonal_max (f := (⟪M, ·⟫)) fun _ _ _ h =>
    .sum fun i => .sum fun j => (h i j).const_mul (M i j)
  ⟨Q, hQ, hQ.isPosSemidef_of_max hmax⟩

end LeJEPA
