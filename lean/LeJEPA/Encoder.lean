import LeJEPA.Foundations.Procrustes
import LeJEPA.Hermite.Gap

/-!
# The linear part of an encoder

Write `h(z) = m + M z + r(z)`, with `r` orthogonal to the affine functions, and `N = 𝔼 ‖r(z)‖ ^ 2`.
Theorems 1 and 3 both follow from three facts about this decomposition.

## Main results

* `IsEncoder.alignmentGap_mem`: `2 ρ (1 - ρ) N ≤ δ ≤ 2 ρ N`.
* `IsEncoder.recoveryError_eq`: `𝔼 ‖h(z) - Q z‖ ^ 2 = ‖m‖ ^ 2 + N + ‖M - Q‖ ^ 2`.
* `IsEncoder.exists_linearPart_near`: `M` is near an orthogonal `Q`, because `Cov h = M Mᵀ + Cov r`.
-/

namespace LeJEPA.OUPair

open Matrix Expectation

variable {K : Type} [OrderedField K] {n : Nat} {ρ : K} (W : OUPair n ρ) {h : Vec K n → Vec K n}

/-- The matrix `M` of the best linear approximation of `h`. -/
def linearPart (h : Vec K n → Vec K n) : Matrix K n := fun i j => 𝔼 ω ∼ W.P, h (W.z ω) i * W.z ω j

/-- The variance `N` that the linear part of `h` leaves unexplained. -/
def nonlinearEnergy (h : Vec K n → Vec K n) : K :=
  trace (W.cov h - W.linearPart h ⬝ (W.linearPart h)ᵀ)

include W in
theorem spectralGap_pos : 0 < 2 * ρ * (1 - ρ) :=
  mul_pos (by grind [W.pos]) (by grind [W.lt_one])

include W in
theorem mul_scaledGap (δ : K) : 2 * ρ * (1 - ρ) * scaledGap δ ρ = δ := by
  rw [mul_comm]
  exact div_mul_cancel (ne_of_gt W.spectralGap_pos)

/-! ### Linear functions of the latent -/

/-- `⟪c, z⟫`, in `L²`. -/
def linear (c : Vec K n) : W.P.L2 := L2.combination c W.coord

/-- The coefficients of the best linear approximation of `u`. -/
def linearCoeffs (u : W.P.L2) : Vec K n := fun j => ⟪u, W.coord j⟫

theorem inner_linear (c : Vec K n) (u : W.P.L2) : ⟪W.linear c, u⟫ = ⟪c, W.linearCoeffs u⟫ :=
  L2.inner_combination c W.coord u

theorem linearCoeffs_linear (c : Vec K n) : W.linearCoeffs (W.linear c) = c := by
  funext i
  rw [linearCoeffs, inner_linear, inner_vec]
  simp only [linearCoeffs, L2.inner_def, coord, W.isGaussianPair_z.expect_coord_mul_coord, one_mul]
  exact sum_mul_kronecker i c

theorem expect_linear (c : Vec K n) : 𝔼 ω ∼ W.P, ⟪c, W.z ω⟫ = 0 := by
  refine (W.P.expect_sum_mul c fun j => W.P.integrable_of_memL2 (W.coord j).memL2).trans ?_
  exact sum_eq_zero fun j => (congrArg _ (W.isGaussianPair_z.expect_coord j)).trans (mul_zero _)

theorem inner_sub_linear (u v : W.P.L2) (a b : Vec K n) :
    ⟪u - W.linear a, v - W.linear b⟫ =
      ⟪u, v⟫ - ⟪W.linearCoeffs u, W.linearCoeffs v⟫ +
        ⟪W.linearCoeffs u - a, W.linearCoeffs v - b⟫ := by
  simp only [inner_sub_left, inner_sub_right, inner_comm u (W.linear b), inner_linear,
    linearCoeffs_linear, inner_comm b]
  grind only

/-! ### The decomposition of an encoder -/

variable [Complete K] {W}

namespace IsEncoder

variable (hh : W.IsEncoder h)
include hh

/-- A coordinate of `h(z) - m`, in `L²`. -/
def centred (i : Fin n) : W.P.L2 := (hh i).view - L2.const (W.mean h i)

/-- A coordinate of the residual `r(z)`, in `L²`. -/
def residual (i : Fin n) : W.P.L2 := hh.centred i - W.linear (W.linearPart h i)

theorem linearCoeffs_view (i : Fin n) : W.linearCoeffs (hh i).view = W.linearPart h i := rfl

theorem linearCoeffs_centred (i : Fin n) : W.linearCoeffs (hh.centred i) = W.linearPart h i := by
  funext j
  rw [linearCoeffs, centred, inner_sub_left, inner_comm (L2.const _), L2.inner_const]
  show W.linearPart h i j - _ * 𝔼 ω ∼ W.P, W.z ω j = _
  rw [W.isGaussianPair_z.expect_coord]
  grind only

theorem cov_self (i : Fin n) : W.cov h i i = ⟪(hh i).view, (hh i).view⟫ - W.mean h i ^ 2 := by
  show ⟪hh.centred i, hh.centred i⟫ = _
  rw [centred, inner_sub_sub_self, L2.inner_const, L2.inner_const]
  show _ - 2 * (_ * W.mean h i) + _ * 𝔼 _ ∼ W.P, W.mean h i = _
  rw [W.P.expect_const]
  grind only

theorem gram_residual : gram hh.residual = W.cov h - W.linearPart h ⬝ (W.linearPart h)ᵀ := by
  refine ext fun i j => ?_
  rw [gram, residual, residual, inner_sub_linear, hh.linearCoeffs_centred, hh.linearCoeffs_centred]
  rw [inner_sub_left (W.linearPart h i), sub_self, add_zero]
  rfl

theorem nonlinearEnergy_nonneg : 0 ≤ W.nonlinearEnergy h := by
  rw [nonlinearEnergy, ← hh.gram_residual]
  exact trace_gram_nonneg _

theorem recoveryError_eq (Q : Matrix K n) :
    W.recoveryError h Q = ‖W.mean h‖ ^ 2 + W.nonlinearEnergy h + ‖W.linearPart h - Q‖ ^ 2 := by
  refine (L2.expect_sq_norm_sub (fun i => (hh i).view) fun i => W.linear (Q i)).trans ?_
  rw [sq_norm, sq_norm, inner_vec, inner_eq_sum, nonlinearEnergy, trace]
  simp only [← sum_add_distrib]
  refine sum_congr fun i => ?_
  simp only [inner_sub_linear, hh.linearCoeffs_view, sub_apply, hh.cov_self, mul_transpose_apply]
  grind only

theorem nonlinearEnergy_le_recoveryError (Q : Matrix K n) :
    W.nonlinearEnergy h ≤ W.recoveryError h Q := by
  grind only [hh.recoveryError_eq Q, sq_nonneg ‖W.mean h‖, sq_nonneg ‖W.linearPart h - Q‖]

theorem alignmentGap_mem :
    2 * ρ * (1 - ρ) * W.nonlinearEnergy h ≤ W.alignmentGap h ∧
      W.alignmentGap h ≤ 2 * ρ * W.nonlinearEnergy h := by
  have loss : W.loss h = _ := L2.expect_sq_norm_sub (fun i => (hh i).view') fun i => (hh i).view
  rw [alignmentGap, loss, nonlinearEnergy]
  simp only [trace, mul_sum, ← sum_sub_distrib, ← L2.expect_sq_sub, sub_apply, hh.cov_self]
  have gap (i) := (hh i).expect_sq_sub_mem
  simp only [pow_two] at gap ⊢
  exact ⟨sum_le_sum fun i => (gap i).1, sum_le_sum fun i => (gap i).2⟩

theorem alignmentGap_nonneg : 0 ≤ W.alignmentGap h :=
  le_trans (mul_nonneg (le_of_lt W.spectralGap_pos) hh.nonlinearEnergy_nonneg) hh.alignmentGap_mem.1

theorem nonlinearEnergy_le : W.nonlinearEnergy h ≤ scaledGap (W.alignmentGap h) ρ := by
  refine le_of_mul_le_mul_left ?_ W.spectralGap_pos
  rw [W.mul_scaledGap]
  exact hh.alignmentGap_mem.1

theorem exists_linearPart_near :
    let D := scaledGap (W.alignmentGap h) ρ
    ∃ Q, IsOrthogonal Q ∧ ‖W.linearPart h - Q‖ ≤ singularValueGap (W.whiteningError h + D) ∧
      ‖W.linearPart h - Q‖ ≤ singularValueGap (W.whiteningError h) + √D :=
  exists_isOrthogonal_near (hh.gram_residual ▸ L2.inner_gram_nonneg _) hh.nonlinearEnergy_le

end IsEncoder

end LeJEPA.OUPair
