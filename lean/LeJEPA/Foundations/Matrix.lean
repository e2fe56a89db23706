import LeJEPA.Foundations.InnerSpace

/-!
# Square matrices

Products, transposes, orthogonal matrices and Householder reflections. A matrix is the family of its
rows, so `⟪A, B⟫` and `‖A‖` are the Frobenius inner product and norm.
-/

namespace LeJEPA

/-- Vectors with `n` entries. -/
abbrev Vec (K : Type) (n : Nat) := Fin n → K

/-- Matrices with `n` rows and `n` columns. -/
abbrev Matrix (K : Type) (n : Nat) := Fin n → Fin n → K

/-- The transpose. -/
def Matrix.transpose {K : Type} {n : Nat} (A : Matrix K n) : Matrix K n := fun i j => A j i

@[inherit_doc] scoped postfix:max "ᵀ" => Matrix.transpose

variable {K : Type} [OrderedField K] {n : Nat} {Q R : Matrix K n}

/-- The identity matrix. -/
def Matrix.identity : Matrix K n := kronecker

/-- The product of a matrix and a vector. -/
def Matrix.mulVec (A : Matrix K n) (v : Vec K n) : Vec K n := fun i => ∑ j, A i j * v j

/-- The product of two matrices. -/
def Matrix.mul (A B : Matrix K n) : Matrix K n := fun i k => ∑ j, A i j * B j k

/-- The sum of the diagonal. -/
def Matrix.trace (A : Matrix K n) : K := ∑ i, A i i

@[inherit_doc] scoped notation "𝟙" => Matrix.identity
@[inherit_doc] scoped infixr:73 " *ᵥ " => Matrix.mulVec
@[inherit_doc] scoped infixl:75 " ⬝ " => Matrix.mul

/-- `Q` is orthogonal. -/
structure IsOrthogonal (Q : Matrix K n) : Prop where
  /-- Its rows are orthonormal. -/
  mul_transpose : Q ⬝ Qᵀ = 𝟙
  /-- Its columns are orthonormal. -/
  transpose_mul : Qᵀ ⬝ Q = 𝟙

theorem inner_vec (u v : Vec K n) : ⟪u, v⟫ = ∑ i, u i * v i := rfl

theorem inner_matrix (A B : Matrix K n) : ⟪A, B⟫ = ∑ i, ∑ j, A i j * B i j := rfl

theorem sq_le_inner_self (v : Vec K n) (i : Fin n) : v i ^ 2 ≤ ⟪v, v⟫ :=
  pow_two (v i) ▸ single_le_sum (fun k => mul_self_nonneg (v k)) i

namespace Matrix

theorem ext {K : Type} {A B : Matrix K n} (h : ∀ i j, A i j = B i j) : A = B :=
  funext fun i => funext (h i)

theorem identity_apply (i j : Fin n) : (𝟙 : Matrix K n) i j = kronecker i j := rfl

theorem mulVec_apply (A : Matrix K n) (v : Vec K n) (i : Fin n) : (A *ᵥ v) i = ⟪A i, v⟫ := rfl

theorem mul_transpose_apply (A B : Matrix K n) (i j : Fin n) : (A ⬝ Bᵀ) i j = ⟪A i, B j⟫ := rfl

theorem mul_row (A B : Matrix K n) (i : Fin n) : (A ⬝ B) i = Bᵀ *ᵥ A i :=
  funext fun _ => sum_congr fun _ => mul_comm ..

theorem transpose_identity : (𝟙 : Matrix K n)ᵀ = 𝟙 := ext fun i j => kronecker_comm j i

theorem transpose_mul (A B : Matrix K n) : (A ⬝ B)ᵀ = Bᵀ ⬝ Aᵀ :=
  ext fun _ _ => sum_congr fun _ => mul_comm ..

theorem identity_mulVec (v : Vec K n) : 𝟙 *ᵥ v = v := funext fun i => sum_kronecker_mul i v

theorem sub_mulVec (A B : Matrix K n) (v : Vec K n) : (A - B) *ᵥ v = A *ᵥ v - B *ᵥ v :=
  funext fun i => inner_sub_left (A i) (B i) v

theorem mulVec_mulVec (A B : Matrix K n) (v : Vec K n) : A *ᵥ B *ᵥ v = A ⬝ B *ᵥ v := by
  funext i
  simp only [mulVec, mul, mul_sum, sum_mul, mul_assoc]
  exact sum_comm _

theorem identity_mul (A : Matrix K n) : 𝟙 ⬝ A = A := ext fun i j => sum_kronecker_mul i (A · j)

theorem mul_identity (A : Matrix K n) : A ⬝ 𝟙 = A :=
  funext fun i => by rw [mul_row, transpose_identity, identity_mulVec]

protected theorem mul_assoc (A B C : Matrix K n) : A ⬝ B ⬝ C = A ⬝ (B ⬝ C) :=
  funext fun i => by simp only [mul_row, transpose_mul, mulVec_mulVec]

theorem mul_sub (A B C : Matrix K n) : A ⬝ (B - C) = A ⬝ B - A ⬝ C :=
  ext fun i j => inner_sub_right (A i) (Bᵀ j) (Cᵀ j)

theorem trace_identity : trace (𝟙 : Matrix K n) = n := by
  simp only [trace, identity_apply, kronecker_self, sum_const, mul_one]

theorem inner_identity_row (i : Fin n) (v : Vec K n) : ⟪(𝟙 : Matrix K n) i, v⟫ = v i :=
  sum_kronecker_mul i v

theorem inner_row_identity (v : Vec K n) (i : Fin n) : ⟪v, (𝟙 : Matrix K n) i⟫ = v i :=
  sum_mul_kronecker i v

theorem inner_mulVec (A : Matrix K n) (u v : Vec K n) : ⟪u, A *ᵥ v⟫ = ⟪Aᵀ *ᵥ u, v⟫ := by
  simp only [inner_vec, mulVec, transpose, mul_sum, sum_mul]
  rw [sum_comm]
  exact sum_congr fun _ => sum_congr fun _ => by grind

theorem inner_mul_transpose (A B C : Matrix K n) : ⟪A ⬝ Bᵀ, C⟫ = ⟪A, C ⬝ B⟫ :=
  sum_congr fun i => by rw [mul_row, mul_row, inner_mulVec]

theorem inner_transpose (A B : Matrix K n) : ⟪Aᵀ, Bᵀ⟫ = ⟪A, B⟫ := sum_comm fun j i => A i j * B i j

theorem trace_mul_transpose (A B : Matrix K n) : trace (A ⬝ Bᵀ) = ⟪A, B⟫ := rfl

theorem trace_sub (A B : Matrix K n) : trace (A - B) = trace A - trace B := sum_sub_distrib ..

theorem trace_smul (c : K) (A : Matrix K n) : trace (c • A) = c * trace A := (mul_sum ..).symm

section Gram

variable {V : Type} [Sub V] [SMul K V] [InnerSpace K V]

/-- The matrix of the inner products of a family. -/
def gram (v : Fin n → V) : Matrix K n := fun i j => ⟪v i, v j⟫

theorem trace_gram_nonneg (v : Fin n → V) : 0 ≤ trace (gram v) := inner_self_nonneg v

end Gram

/-- The outer product `u vᵀ`. -/
def outer (u v : Vec K n) : Matrix K n := fun i j => u i * v j

theorem inner_outer (A : Matrix K n) (u v : Vec K n) : ⟪A, outer u v⟫ = ⟪u, A *ᵥ v⟫ := by
  simp only [inner_matrix, inner_vec, outer, mulVec, mul_sum]
  exact sum_congr fun _ => sum_congr fun _ => by grind

/-- The Householder reflection along `u`. It is the identity for `u = 0`, as `2 / 0 = 0`. -/
def reflection (u : Vec K n) : Matrix K n := 𝟙 - (2 / ⟪u, u⟫) • outer u u

theorem transpose_reflection (u : Vec K n) : (reflection u)ᵀ = reflection u :=
  ext fun i j => by
    simp only [transpose, reflection, sub_apply, smul_apply, outer, identity_apply]
    rw [kronecker_comm, mul_comm (u j)]

theorem reflection_mul_reflection (u v : Vec K n) :
    reflection u ⬝ reflection v =
      reflection u - (2 / ⟪v, v⟫) • (outer v v - (2 / ⟪u, u⟫ * ⟪u, v⟫) • outer u v) := by
  have row (u : Vec K n) (i) : reflection u i = 𝟙 i - (2 / ⟪u, u⟫) • u i • u := rfl
  refine ext fun i j => ?_
  rw [← transpose_reflection v, mul_transpose_apply]
  simp only [row, inner_sub_left, inner_sub_right, inner_smul_left, inner_smul_right,
    inner_identity_row, inner_row_identity, sub_apply, smul_apply, smul_eq_mul, outer]
  generalize 2 / ⟪u, u⟫ = c, 2 / ⟪v, v⟫ = d
  grind

end Matrix

open Matrix

theorem isOrthogonal_identity : IsOrthogonal (𝟙 : Matrix K n) := by
  constructor <;> rw [transpose_identity, mul_identity]

theorem isOrthogonal_reflection (u : Vec K n) : IsOrthogonal (reflection u) := by
  have : reflection u ⬝ reflection u = 𝟙 := by
    rw [reflection_mul_reflection]
    refine ext fun i j => ?_
    simp only [reflection, sub_apply, smul_apply, smul_eq_mul]
    generalize ⟪u, u⟫ = c
    by_cases c = 0 <;> grind
  constructor <;> rwa [transpose_reflection]

namespace IsOrthogonal

theorem transpose (hQ : IsOrthogonal Q) : IsOrthogonal Qᵀ := ⟨hQ.transpose_mul, hQ.mul_transpose⟩

theorem mul_transpose_cancel (hQ : IsOrthogonal Q) (A : Matrix K n) : A ⬝ Q ⬝ Qᵀ = A := by
  rw [Matrix.mul_assoc, hQ.mul_transpose, mul_identity]

theorem transpose_mul_cancel (hQ : IsOrthogonal Q) (A : Matrix K n) : A ⬝ Qᵀ ⬝ Q = A :=
  hQ.transpose.mul_transpose_cancel A

theorem transpose_mulVec_cancel (hQ : IsOrthogonal Q) (v : Vec K n) : Qᵀ *ᵥ Q *ᵥ v = v := by
  rw [mulVec_mulVec, hQ.transpose_mul, identity_mulVec]

theorem mul (hQ : IsOrthogonal Q) (hR : IsOrthogonal R) : IsOrthogonal (Q ⬝ R) := by
  constructor <;> rw [Matrix.transpose_mul, ← Matrix.mul_assoc]
  · rw [hR.mul_transpose_cancel, hQ.mul_transpose]
  · rw [hQ.transpose_mul_cancel, hR.transpose_mul]

theorem inner_rows (hQ : IsOrthogonal Q) (i j : Fin n) : ⟪Q i, Q j⟫ = kronecker i j :=
  congrFun (congrFun hQ.mul_transpose i) j

theorem inner_row_self (hQ : IsOrthogonal Q) (i : Fin n) : ⟪Q i, Q i⟫ = 1 :=
  (hQ.inner_rows i i).trans (kronecker_self i)

theorem inner_self (hQ : IsOrthogonal Q) : ⟪Q, Q⟫ = n := by
  rw [← trace_mul_transpose, hQ.mul_transpose, trace_identity]

theorem entry_mem_interval (hQ : IsOrthogonal Q) (i j : Fin n) : -1 ≤ Q i j ∧ Q i j ≤ 1 := by
  have := hQ.inner_row_self i ▸ sq_le_inner_self (Q i) j
  grind [sq_nonneg (Q i j + 1), sq_nonneg (Q i j - 1)]

theorem inner_mul (hQ : IsOrthogonal Q) (A B : Matrix K n) : ⟪Q ⬝ A, Q ⬝ B⟫ = ⟪A, B⟫ := by
  rw [← inner_transpose, Matrix.transpose_mul, Matrix.transpose_mul, inner_mul_transpose]
  rw [hQ.transpose_mul_cancel, inner_transpose]

/-- The trace is the same in every orthonormal basis. -/
theorem sum_diagonal (hQ : IsOrthogonal Q) (A : Matrix K n) :
    ∑ i, ⟪Q i, A *ᵥ Q i⟫ = trace A := by
  have := hQ.inner_mul A 𝟙
  rw [← trace_mul_transpose A, transpose_identity, mul_identity, mul_identity] at this
  exact (sum_congr fun i => by rw [inner_mulVec, mul_row]).trans this

theorem norm_mulVec [Complete K] (hQ : IsOrthogonal Q) (v : Vec K n) : ‖Q *ᵥ v‖ = ‖v‖ := by
  rw [norm, norm, inner_mulVec, hQ.transpose_mulVec_cancel]

theorem norm_mul [Complete K] (hQ : IsOrthogonal Q) (A : Matrix K n) : ‖Q ⬝ A‖ = ‖A‖ :=
  congrArg sqrt (hQ.inner_mul A A)

/-- In every orthonormal basis, the diagonal is no longer than the matrix. -/
theorem norm_diagonal_le [Complete K] (hQ : IsOrthogonal Q) (A : Matrix K n) :
    ‖fun i => ⟪Q i, A *ᵥ Q i⟫‖ ≤ ‖A‖ := by
  rw [← hQ.norm_mul A]
  refine norm_le_norm (sum_le_sum fun i => ?_)
  simpa only [hQ.inner_row_self, mul_one, pow_two, inner_eq_mul, inner_mulVec A, ← mul_row] using
    sq_inner_le ((Q ⬝ A) i) (Q i)

theorem sq_norm_smul_identity_sub [Complete K] (hQ : IsOrthogonal Q) (c : K) :
    ‖c • (𝟙 : Matrix K n) - Q‖ ^ 2 = n * (c - 1 : K) ^ 2 + c * ‖𝟙 - Q‖ ^ 2 := by
  simp only [sq_norm, inner_sub_sub_self, inner_smul_left, inner_smul_right, hQ.inner_self,
    isOrthogonal_identity.inner_self]
  grind

end IsOrthogonal

theorem norm_zero [Complete K] : ‖fun _ : Fin n => (0 : K)‖ = 0 :=
  sqrt_eq (le_refl _) ((sum_eq_zero fun _ => mul_zero 0).trans (by grind))

end LeJEPA
