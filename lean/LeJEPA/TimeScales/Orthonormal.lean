import LeJEPA.Foundations.Procrustes
import LeJEPA.Definitions.TimeScales

/-!
# Matrices with orthonormal rows

A matrix with `k ≤ n` rows is `P R`, where `P` is square and `R` has orthonormal rows. So its
distance to the matrices with orthonormal rows is at most that of `P` to the orthogonal group.

## Main results

* `sum_sq_inner_le`: Bessel's inequality.
* `exists_hasOrthonormalRows_near`: `exists_isOrthogonal_near`, for `k ≤ n` rows.
-/

namespace LeJEPA

open Matrix

variable {K : Type} [OrderedField K] {n k : Nat}

theorem eq_zero_of_sum_nonpos {f : Fin n → K} (nonneg : ∀ i, 0 ≤ f i) (h : ∑ i, f i ≤ 0)
    (i : Fin n) : f i = 0 :=
  le_antisymm (le_trans (single_le_sum nonneg i) h) (nonneg i)

theorem Matrix.eq_of_inner_nonpos {A B : Matrix K n} (h : ⟪A - B, A - B⟫ ≤ 0) : A = B :=
  ext fun i j => by
    have row := eq_zero_of_sum_nonpos (fun i => inner_self_nonneg ((A - B) i)) h i
    have : A i j - B i j = 0 := eq_zero_of_sq_nonpos (row ▸ sq_le_inner_self ((A - B) i) j)
    grind only

/-- Bessel's inequality. -/
theorem sum_sq_inner_le {V : Type} [Sub V] [SMul K V] [InnerSpace K V] {e : Fin n → V}
    (he : ∀ i j, ⟪e i, e j⟫ = kronecker i j) (u : V) : ∑ i, ⟪u, e i⟫ ^ 2 ≤ ⟪u, u⟫ := by
  induction n generalizing u with
  | zero => exact inner_self_nonneg u
  | succ n ih =>
    have rest := ih (e := fun i => e i.succ)
      (fun i j => by simp only [he, kronecker, Fin.succ_inj]) (u - ⟪u, e 0⟫ • e 0)
    rw [inner_sub_sub_self] at rest
    simp only [inner_sub_left, inner_smul_left, inner_smul_right, he, kronecker_self,
      kronecker_of_ne (Fin.succ_ne_zero _).symm, mul_zero, sub_zero] at rest
    rw [sum_succ]
    grind only

theorem HasOrthonormalRows.isOrthogonal {Q : Matrix K n} (hQ : HasOrthonormalRows Q) :
    IsOrthogonal Q := by
  have rows : Q ⬝ Qᵀ = 𝟙 := ext hQ
  have move (C : Matrix K n) : ⟪Qᵀ ⬝ Q, C⟫ = ⟪Qᵀ, C ⬝ Qᵀ⟫ := inner_mul_transpose Qᵀ Qᵀ C
  refine ⟨rows, eq_of_inner_nonpos ?_⟩
  rw [inner_sub_sub_self, move, move, Matrix.mul_assoc, rows, mul_identity, identity_mul]
  rw [inner_transpose, ← trace_mul_transpose Q, rows, trace_identity]
  rw [isOrthogonal_identity.inner_self]
  grind only

/-- The combination `∑ l, a l • R l` of the rows of `R`. -/
private def combineRows (R : Fin k → Vec K n) (a : Vec K k) : Vec K n := fun j => ∑ l, a l * R l j

private theorem inner_combineRows {R : Fin k → Vec K n} (hR : HasOrthonormalRows R)
    (a b : Vec K k) : ⟪combineRows R a, combineRows R b⟫ = ⟪a, b⟫ := by
  have left (a : Vec K k) (v : Vec K n) : ⟪combineRows R a, v⟫ = ∑ l, a l * ⟪v, R l⟫ := by
    simp only [inner_vec, combineRows, sum_mul, mul_sum, mul_assoc, mul_comm (v _)]
    exact sum_comm _
  simp only [left, hR _ _, sum_mul_kronecker]
  rfl

private theorem sum_castLE (hk : k ≤ n) {f : Fin n → K} (tail : ∀ j : Fin n, k ≤ j.val → f j = 0) :
    ∑ j, f j = ∑ (l : Fin k), f (l.castLE hk) := by
  induction k generalizing n with
  | zero => exact sum_eq_zero fun j => tail j j.val.zero_le
  | succ k ih =>
    obtain _ | n := n
    · omega
    · exact congrArg (f 0 + ·)
        (ih (Nat.le_of_succ_le_succ hk) fun j hj => tail j.succ (Nat.succ_le_succ hj))

variable [Complete K]

/-- Pad `M` with rows of zeros. Its symmetric polar factor then has columns of zeros too. -/
private theorem exists_factor (hk : k ≤ n) (M : Fin k → Vec K n) :
    ∃ (P : Matrix K k) (R : Fin k → Vec K n),
      HasOrthonormalRows R ∧ ∀ i, M i = combineRows R (P i) := by
  let A : Matrix K n := fun i => if hi : i.val < k then M ⟨i, hi⟩ else fun _ => 0
  obtain ⟨Q, hQ, symmetric, _⟩ := exists_polar A
  refine ⟨fun i l => (A ⬝ Qᵀ) (i.castLE hk) (l.castLE hk), fun l => Q (l.castLE hk),
    fun i j => ?_, fun i => funext fun j => ?_⟩
  · simp only [hQ.inner_rows, kronecker, Fin.ext_iff, Fin.val_castLE]
  · have entry : M i j = (A ⬝ Qᵀ ⬝ Q) (i.castLE hk) j := by
      rw [hQ.transpose_mul_cancel]
      exact (congrFun (dif_pos i.isLt : A (i.castLE hk) = M i) j).symm
    refine entry.trans (sum_castLE hk fun l hl => ?_)
    have padding : A l = fun _ => 0 := dif_neg (by omega)
    rw [← symmetric, transpose, mul_transpose_apply, padding, inner_vec]
    rw [sum_eq_zero fun _ => zero_mul _, zero_mul]

theorem exists_hasOrthonormalRows_near (hk : k ≤ n) {M : Fin k → Vec K n} {C : Matrix K k} {D : K}
    (hC : ∀ u, 0 ≤ ⟪u, (C - gram M) *ᵥ u⟫) (hD : trace (C - gram M) ≤ D) :
    ∃ Q, HasOrthonormalRows Q ∧ ‖M - Q‖ ≤ singularValueGap (‖C - 𝟙‖ + D) ∧
      ‖M - Q‖ ≤ singularValueGap ‖C - 𝟙‖ + √D := by
  obtain ⟨P, R, hR, factor⟩ := exists_factor hk M
  have square : gram M = P ⬝ Pᵀ := ext fun i j => by
    rw [gram, factor, factor, inner_combineRows hR, mul_transpose_apply]
  rw [square] at hC hD
  obtain ⟨Q, hQ, near⟩ := exists_isOrthogonal_near hC hD
  have distance : ‖M - fun i => combineRows R (Q i)‖ = ‖P - Q‖ :=
    congrArg sqrt <| sum_congr fun i => by
      simp only [sub_apply, factor, inner_sub_sub_self, inner_combineRows hR]
  exact ⟨_, fun i j => (inner_combineRows hR ..).trans (hQ.inner_rows i j), distance ▸ near⟩

end LeJEPA
