import LeJEPA.Analysis.Order
import LeJEPA.Definitions.Integral

/-!
# Sums over the grid

They are linear and monotone, and they telescope along each axis.
-/

namespace LeJEPA

variable {K : Type} [OrderedField K] {n N : Nat} {f g : Vec K n → K}

theorem prepend_zero {K : Type} (t : K) (x : Vec K n) : prepend t x 0 = t := rfl

theorem prepend_succ {K : Type} (t : K) (x : Vec K n) (i : Fin n) : prepend t x i.succ = x i := rfl

theorem mesh_bounds (hN : 0 < N) : (0 : K) < (N : K)⁻¹ ∧ (N : K)⁻¹ ≤ 1 ∧ (N : K)⁻¹ * N = 1 := by
  have one : (1 : K) ≤ N := natCast_one (α := K) ▸ natCast_le_natCast hN
  have pos : (0 : K) < N := Std.lt_of_lt_of_le zero_lt_one one
  have := mul_le_mul_of_nonneg_left one (le_of_lt (inv_pos pos))
  rw [mul_one, inv_mul_cancel (ne_of_gt pos)] at this
  exact ⟨inv_pos pos, this, inv_mul_cancel (ne_of_gt pos)⟩

theorem gridPoint_zero : (gridPoint N 0 : K) = -N := by
  rw [gridPoint, natCast_zero, zero_div]
  grind only

theorem gridPoint_succ (k : Nat) : (gridPoint N (k + 1) : K) = gridPoint N k + (N : K)⁻¹ := by
  simp only [gridPoint, natCast_succ, div_eq_mul_inv]
  generalize (N : K)⁻¹ = h
  grind only

theorem gridPoint_last (hN : 0 < N) : (gridPoint N (2 * N * N) : K) = N := by
  rw [gridPoint, Lean.Grind.Semiring.natCast_mul, div_eq_mul_inv, mul_assoc, mul_comm (N : K)]
  rw [(mesh_bounds hN).2.2, Nat.two_mul, Lean.Grind.Semiring.natCast_add]
  grind only

theorem abs_gridPoint_le (hN : 0 < N) {k : Nat} (hk : k ≤ 2 * N * N) :
    |(gridPoint N k : K)| ≤ N := by
  have mono {k l : Nat} (h : k ≤ l) : (gridPoint N k : K) ≤ gridPoint N l := by
    simp only [gridPoint, div_eq_mul_inv, Lean.Grind.Ring.sub_eq_add_neg]
    exact add_le_add (mul_le_mul_of_nonneg_right (natCast_le_natCast h)
      (le_of_lt (mesh_bounds hN).1)) (le_refl _)
  exact abs_le.mpr ⟨gridPoint_zero (K := K) ▸ mono k.zero_le, gridPoint_last (K := K) hN ▸ mono hk⟩

theorem sum_gridPoint_sub (hN : 0 < N) (G : K → K) :
    ∑ (k : Fin (2 * N * N)), (G (gridPoint N k.val + (N : K)⁻¹) - G (gridPoint N k.val)) =
      G N - G (-N) := by
  have last := sum_last (fun k => G (gridPoint N k)) (2 * N * N)
  rw [sum_succ, gridPoint_last hN] at last
  simp only [Fin.val_zero, Fin.val_succ, gridPoint_zero, gridPoint_succ] at last
  rw [sum_sub_distrib]
  grind only

theorem gridSum_add (f g : Vec K n → K) :
    gridSum N (fun x => f x + g x) = gridSum N f + gridSum N g := by
  induction n with
  | zero => rfl
  | succ n ih => simp only [gridSum, ih, sum_add_distrib]

theorem gridSum_const_mul (c : K) (f : Vec K n → K) :
    gridSum N (fun x => c * f x) = c * gridSum N f := by
  induction n with
  | zero => rfl
  | succ n ih => simp only [gridSum, ih, mul_sum]

theorem gridSum_zero : gridSum N (fun _ : Vec K n => 0) = 0 := by
  simpa only [zero_mul] using gridSum_const_mul (N := N) 0 fun _ : Vec K n => 0

theorem gridSum_le (hN : 0 < N) (h : ∀ x : Vec K n, (∀ i, |x i| ≤ N) → f x ≤ g x) :
    gridSum N f ≤ gridSum N g := by
  induction n with
  | zero => exact h _ nofun
  | succ n ih =>
    exact sum_le_sum fun k => ih fun x hx =>
      h _ (Fin.cases (abs_gridPoint_le hN (Nat.le_of_lt k.isLt)) hx)

/-- A shift by one cell keeps the sum of a function that vanishes on both faces of the cube. -/
theorem gridSum_shift (hN : 0 < N) (i : Fin n)
    (faces : ∀ x : Vec K n, x i = N ∨ x i = -N → f x = 0) :
    gridSum N (fun x => f (replace x i (x i + (N : K)⁻¹))) = gridSum N f := by
  induction n with
  | zero => exact i.elim0
  | succ n ih =>
    cases i using Fin.cases with
    | zero =>
      have eq (s t : K) (x : Vec K n) : replace (prepend s x) 0 t = prepend t x :=
        funext (Fin.cases (if_pos rfl) fun j => if_neg j.succ_ne_zero)
      have := sum_gridPoint_sub hN fun t : K => gridSum N fun x => f (prepend t x)
      rw [funext fun x => faces (prepend N x) (.inl rfl), sum_sub_distrib] at this
      rw [funext fun x => faces (prepend (-N) x) (.inr rfl), sub_self] at this
      simp only [gridSum, eq, prepend_zero]
      exact Lean.Grind.AddCommGroup.sub_eq_zero_iff.mp this
    | succ i =>
      have eq (s t : K) (x : Vec K n) :
          replace (prepend s x) i.succ t = prepend s (replace x i t) :=
        funext (Fin.cases (if_neg i.succ_ne_zero.symm) fun j => by
          simp only [replace, Fin.succ_inj, prepend_succ])
      simp only [gridSum, eq, prepend_succ]
      have row (t : K) := ih (f := fun x => f (prepend t x)) i fun x => faces (prepend t x)
      exact sum_congr fun _ => row _

end LeJEPA
