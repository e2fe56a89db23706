import LeJEPA.Integral.Line

/-!
# Riemann means

They are linear and monotone. The density is a product, so the bounds on the line carry over: the
moments stay bounded, and the mass of any cube stays away from zero.
-/

namespace LeJEPA

variable {K : Type} [OrderedField K] [Complete K] {n N : Nat} {f g : Vec K n → K} {r : K}

private theorem density_prepend (t : K) (x : Vec K n) :
    density (prepend t x) = bell t * density x := by
  rw [density, density, bell, ← exp_add, sq_norm, sq_norm]
  show exp (-(t * t + ⟪x, x⟫) / 2) = _
  exact congrArg exp (by grind only)

theorem gridSum_density_pos (hN : 0 < N) : 0 < gridSum N (density (K := K) (n := n)) := by
  induction n with
  | zero => exact exp_pos _
  | succ n ih =>
    simp only [gridSum, density_prepend, gridSum_const_mul, ← sum_mul]
    exact mul_pos (Std.lt_of_lt_of_le (exp_pos _) (single_le_sum (f := fun k : Fin (2 * N * N) =>
      bell (gridPoint (K := K) N k.val)) (fun _ => le_of_lt (exp_pos _))
        ⟨0, Nat.mul_pos (Nat.mul_pos Nat.two_pos hN) hN⟩)) ih

theorem riemannMean_add (f g : Vec K n → K) :
    riemannMean N (fun x => f x + g x) = riemannMean N f + riemannMean N g := by
  simp only [riemannMean, right_distrib, gridSum_add, div_eq_mul_inv]

theorem riemannMean_const_mul (c : K) (f : Vec K n → K) :
    riemannMean N (fun x => c * f x) = c * riemannMean N f := by
  simp only [riemannMean, mul_assoc, gridSum_const_mul, div_eq_mul_inv]

theorem riemannMean_sub (f g : Vec K n → K) :
    riemannMean N (fun x => f x - g x) = riemannMean N f - riemannMean N g := by
  simpa only [riemannMean_const_mul, Lean.Grind.Ring.sub_eq_add_neg,
    Lean.Grind.Ring.neg_eq_neg_one_mul (g _), Lean.Grind.Ring.neg_eq_neg_one_mul (riemannMean N g)]
    using riemannMean_add (N := N) f fun x => -1 * g x

theorem riemannMean_const (hN : 0 < N) (c : K) : riemannMean N (fun _ : Vec K n => c) = c := by
  rw [riemannMean, gridSum_const_mul, div_eq_mul_inv, mul_assoc]
  rw [mul_inv_cancel (ne_of_gt (gridSum_density_pos hN)), mul_one]

theorem abs_riemannMean_le (hN : 0 < N) (h : ∀ x : Vec K n, (∀ i, |x i| ≤ N) → |f x| ≤ g x) :
    |riemannMean N f| ≤ riemannMean N g := by
  have mono {f g : Vec K n → K} (h : ∀ x : Vec K n, (∀ i, |x i| ≤ N) → f x ≤ g x) :
      riemannMean N f ≤ riemannMean N g := by
    simp only [riemannMean, div_eq_mul_inv]
    exact mul_le_mul_of_nonneg_right
      (gridSum_le hN fun x hx => mul_le_mul_of_nonneg_right (h x hx) (le_of_lt (exp_pos _)))
      (le_of_lt (inv_pos (gridSum_density_pos hN)))
  rw [abs_le, Lean.Grind.Ring.neg_eq_neg_one_mul, ← riemannMean_const_mul]
  exact ⟨mono fun x hx => Lean.Grind.Ring.neg_eq_neg_one_mul (g x) ▸ (abs_le.mp (h x hx)).1,
    mono fun x hx => (abs_le.mp (h x hx)).2⟩

private theorem gridSum_moment_succ (hN : 0 < N) (k : Nat) :
    gridSum N (fun x : Vec K (n + 1) => (2 + ⟪x, x⟫) ^ k * density x) ≤
      (∑ (j : Fin (2 * N * N)), weightedBell k (gridPoint N j.val)) *
        gridSum N fun x : Vec K n => (2 + ⟪x, x⟫) ^ k * density x := by
  rw [sum_mul]
  refine sum_le_sum fun j => ?_
  rw [← gridSum_const_mul]
  refine gridSum_le hN fun x _ => ?_
  generalize (gridPoint N j.val : K) = t
  show (2 + (t * t + ⟪x, x⟫)) ^ k * density (prepend t x) ≤ _
  rw [density_prepend, weightedBell, mul_assoc, mul_left_comm (bell t)]
  rw [← mul_assoc (_ ^ k) (_ ^ k), ← mul_pow]
  have := inner_self_nonneg x
  have := sq_nonneg t
  exact mul_le_mul_of_nonneg_right (pow_le_pow_left (by grind only)
    (by grind only [mul_nonneg (sq_nonneg t) (inner_self_nonneg x)]) k)
    (le_of_lt (mul_pos (exp_pos _) (exp_pos _)))

private theorem gridSum_density_nonneg (hN : 0 < N) (h : ∀ x, 0 ≤ f x) :
    0 ≤ gridSum N fun x => f x * density x :=
  le_trans (Std.le_of_eq gridSum_zero.symm)
    (gridSum_le hN fun x _ => mul_nonneg (h x) (le_of_lt (exp_pos _)))

/-- Each moment is at most a multiple of the mass of the cube of radius `r` around `a`. -/
theorem exists_riemannMean_le (k : Nat) (a : Vec K n) (hr : 0 < r) : ∃ C, 0 ≤ C ∧ ∀ᶠ N in atTop,
    0 < N ∧ ∀ f : Vec K n → K, (∀ x, 0 ≤ f x) → (∀ x : Vec K n, (∀ i, |x i - a i| ≤ r) → 1 ≤ f x) →
      riemannMean N (fun x : Vec K n => (2 + ⟪x, x⟫) ^ k) ≤ C * riemannMean N f := by
  have cancel {n N : Nat} (hN : 0 < N) (C : K) (f g : Vec K n → K) :
      riemannMean N f ≤ C * riemannMean N g ↔
        gridSum N (fun x => f x * density x) ≤ C * gridSum N fun x => g x * density x := by
    rw [riemannMean, riemannMean, div_eq_mul_inv, div_eq_mul_inv, ← mul_assoc]
    exact Lean.Grind.Field.IsOrdered.mul_le_mul_iff_of_pos_right (inv_pos (gridSum_density_pos hN))
  induction n with
  | zero =>
    have size := pow_nonneg (show (0 : K) ≤ 2 + 0 by clear cancel; grind only) k
    refine ⟨_, size, 1, fun N hN => ⟨hN, fun f _ near => (cancel hN ..).mpr ?_⟩⟩
    have := mul_le_mul_of_nonneg_right (near Fin.elim0 nofun)
      (le_of_lt (exp_pos (-‖(Fin.elim0 : Vec K 0)‖ ^ 2 / 2)))
    rw [one_mul] at this
    exact mul_le_mul_of_nonneg_left this size
  | succ n ih =>
    obtain ⟨C, hC, rest⟩ := ih fun i => a i.succ
    obtain ⟨D, hD, line⟩ := exists_sum_bell_le k (a 0) hr
    refine ⟨D * C, mul_nonneg hD hC, atTop.combine rest line fun N ⟨hN, rest⟩ line =>
      ⟨hN, fun f nonneg near => (cancel hN ..).mpr (le_trans (gridSum_moment_succ hN k) ?_)⟩⟩
    have := line (fun t => bell t * (C * gridSum N fun x => f (prepend t x) * density x)) _
      (gridSum_density_nonneg hN fun x : Vec K n =>
        pow_nonneg (a := 2 + ⟪x, x⟫) (le_trans (by clear line rest near nonneg cancel; grind only)
          (add_le_add (le_refl 2) (inner_self_nonneg x))) k)
      (fun t => mul_nonneg (le_of_lt (exp_pos _))
        (mul_nonneg hC (gridSum_density_nonneg hN fun _ => nonneg _)))
      fun t ht => mul_le_mul_of_nonneg_left ((cancel hN ..).mp
        (rest _ (fun _ => nonneg _) fun x hx => near (prepend t x) (Fin.cases ht hx)))
        (le_of_lt (exp_pos _))
    simpa only [gridSum, density_prepend, mul_left_comm _ (bell _), gridSum_const_mul, mul_assoc D,
      mul_sum C] using this

end LeJEPA
