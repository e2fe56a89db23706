import LeJEPA.Foundations.Procrustes
import LeJEPA.Definitions.TimeScales

/-!
# Matrices with orthonormal rows

A matrix with `k ≤ n` rows is `P R`, where `P` is square and `R` has orthonormal rows. So its
distance to the matrices with orthonormal rows is at most that of `P` to the orthogonal group.

## Main results

* `sum_sq_inner_le`: Bessel's inequality.
* `exists_hasOrthonormalRows_near`: `exists_isOrthogonal_near`, for `k ≤ n` rows.
* `sum_mul_columns_le`: if `M Mᵀ ≤ C`, the columns of `M` exceed length `1` by at most `‖C - 𝟙‖`.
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

private theorem inner_le_mul_norm (u v : Vec K n) : ⟪u, v⟫ ≤ ‖u‖ * ‖v‖ := by
  have := sq_inner_le u v
  rw [← sq_norm u, ← sq_norm v] at this
  exact le_of_sq_le_sq (by grind only) (mul_nonneg (norm_nonneg u) (norm_nonneg v))

/-- Pad `M` with rows of zeros. Its symmetric polar factor then has columns of zeros too. -/
private theorem exists_factor (hk : k ≤ n) (M : Fin k → Vec K n) :
    ∃ (P : Matrix K k) (R : Fin k → Vec K n),
      HasOrthonormalRows R ∧ (∀ i, M i = combineRows R (P i)) ∧ gram M = P ⬝ Pᵀ := by
  suffices ∃ (P : Matrix K k) (R : _), HasOrthonormalRows R ∧ ∀ i, M i = combineRows R (P i) by
    obtain ⟨P, R, hR, factor⟩ := this
    refine ⟨P, R, hR, factor, ext fun i j => ?_⟩
    rw [gram, factor, factor, inner_combineRows hR, mul_transpose_apply]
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
  obtain ⟨P, R, hR, factor, square⟩ := exists_factor hk M
  rw [square] at hC hD
  obtain ⟨Q, hQ, near⟩ := exists_isOrthogonal_near hC hD
  have distance : ‖M - fun i => combineRows R (Q i)‖ = ‖P - Q‖ :=
    congrArg sqrt <| sum_congr fun i => by
      simp only [sub_apply, factor, inner_sub_sub_self, inner_combineRows hR]
  exact ⟨_, fun i j => (inner_combineRows hR ..).trans (hQ.inner_rows i j), distance ▸ near⟩

/-- Averaging nonnegative weights with the squares of orthonormal rows shrinks them. -/
private theorem averages_le {V : Fin k → Vec K n} (hV : HasOrthonormalRows V) {e : Vec K n}
    (he : ∀ j, 0 ≤ e j) :
    let w : Vec K k := fun l => ∑ j, e j * V l j ^ 2
    ∑ l, w l ≤ ∑ j, e j ∧ ‖w‖ ≤ ‖e‖ := by
  have total {c : Vec K n} (hc : ∀ j, 0 ≤ c j) : ∑ l, ∑ j, c j * V l j ^ 2 ≤ ∑ j, c j := by
    rw [sum_comm]
    refine sum_le_sum fun j => ?_
    have column := mul_le_mul_of_nonneg_left (sum_sq_inner_le hV (𝟙 j)) (hc j)
    simpa only [inner_identity_row, identity_apply, kronecker_self, mul_one, mul_sum] using column
  refine ⟨total he, norm_le_norm (le_trans (sum_le_sum fun l => ?_)
    (total fun j => mul_self_nonneg (e j)))⟩
  have jensen := sq_inner_le (fun j => e j * V l j) (V l)
  rw [hV, kronecker_self, mul_one] at jensen
  simpa only [inner_vec, inner_eq_mul, pow_two, mul_assoc, mul_left_comm (V l _) (e _)] using jensen

/-- The squared length of a column is an average of the `σₗ²`, and each of those is at most a
diagonal entry of `C` in the basis of the left singular vectors. -/
theorem sum_mul_columns_le (hk : k ≤ n) {M : Fin k → Vec K n} {C : Matrix K k}
    (hC : ∀ u, 0 ≤ ⟪u, (C - gram M) *ᵥ u⟫) {e : Vec K n} (he : ∀ j, 0 ≤ e j) :
    ∑ j, e j * ∑ i, M i j ^ 2 ≤ ∑ j, e j + ‖C - 𝟙‖ * ‖e‖ := by
  obtain ⟨P, R, hR, factor, square⟩ := exists_factor hk M
  obtain ⟨U, V, σ, hU, hV, _, svd⟩ := exists_svd P
  let d : Vec K k := fun l => ⟪U l, (C - 𝟙) *ᵥ U l⟫
  let w : Vec K k := fun l => ∑ j, e j * combineRows R (V l) j ^ 2
  have column (j) : ∑ i, M i j ^ 2 = ∑ l, σ l ^ 2 * combineRows R (V l) j ^ 2 := by
    have turned := congrArg (· ^ 2) (hU.norm_mulVec (P *ᵥ (R · j)))
    simp only [sq_norm, mulVec_mulVec, svd, inner_vec (_ *ᵥ _), mulVec_apply, inner_smul_left]
      at turned
    simp only [factor, pow_two]
    exact turned.symm.trans (sum_congr fun l => by rw [combineRows, ← inner_vec]; grind only)
  have singular (l) : σ l ^ 2 ≤ 1 + d l := by
    have := hC (U l)
    simp only [d, square, sub_mulVec, inner_sub_right, identity_mulVec, ← mulVec_mulVec] at this ⊢
    rw [inner_mulVec P, ← mul_row, svd] at this
    simp only [inner_smul_left, inner_smul_right, hV.inner_row_self] at this
    grind only [hU.inner_row_self l]
  have ⟨total, shrunk⟩ : ∑ l, w l ≤ ∑ j, e j ∧ ‖w‖ ≤ ‖e‖ :=
    averages_le (fun i j => (inner_combineRows hR ..).trans (hV.inner_rows i j)) he
  refine le_trans ?_ (add_le_add total (le_trans (inner_le_mul_norm d w) (le_trans
    (mul_le_mul_of_nonneg_left shrunk (norm_nonneg d))
    (mul_le_mul_of_nonneg_right (hU.norm_diagonal_le (C - 𝟙)) (norm_nonneg e)))))
  simp only [column, mul_sum, mul_left_comm (e _)]
  rw [sum_comm, inner_vec, ← sum_add_distrib]
  refine sum_le_sum fun l => ?_
  have : 0 ≤ w l := sum_nonneg fun j => mul_nonneg (he j) (sq_nonneg _)
  rw [← mul_sum]
  exact le_trans (mul_le_mul_of_nonneg_right (singular l) this) (by grind only)

end LeJEPA
