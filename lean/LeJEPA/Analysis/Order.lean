import LeJEPA.Definitions.Analysis

/-!
# Absolute values, powers and the Archimedean property
-/

namespace LeJEPA

variable {K : Type} [OrderedField K] {n : Nat} {a b c d : K}

theorem abs_cases (a : K) : 0 ≤ a ∧ |a| = a ∨ a < 0 ∧ |a| = -a := by
  unfold abs
  grind

grind_pattern abs_cases => abs a

theorem abs_nonneg (a : K) : 0 ≤ |a| := by grind

theorem abs_le : |a| ≤ b ↔ -b ≤ a ∧ a ≤ b := by grind

theorem le_abs (a : K) : a ≤ |a| := by grind

theorem abs_of_nonneg (h : 0 ≤ a) : |a| = a := if_pos h

theorem abs_neg (a : K) : |-a| = |a| := by grind

theorem abs_sub_comm (a b : K) : |a - b| = |b - a| := by grind

theorem abs_add_le (a b : K) : |a + b| ≤ |a| + |b| := by grind

theorem sq_abs (a : K) : |a| ^ 2 = a ^ 2 := by
  obtain ⟨-, h⟩ | ⟨-, h⟩ := abs_cases a <;> rw [h] <;> grind only

theorem abs_le_of_sq_le (h : a ^ 2 ≤ b ^ 2) (hb : 0 ≤ b) : |a| ≤ b :=
  le_of_sq_le_sq (sq_abs a ▸ h) hb

theorem sq_le_of_abs_le (h : |a| ≤ b) : a ^ 2 ≤ b ^ 2 := sq_abs a ▸ sq_le_sq (abs_nonneg a) h

theorem mul_pow (a b : K) (k : Nat) : (a * b) ^ k = a ^ k * b ^ k :=
  Lean.Grind.CommSemiring.mul_pow a b k

theorem abs_mul (a b : K) : |a * b| = |a| * |b| := by
  have eq : |a * b| ^ 2 = (|a| * |b|) ^ 2 := by simp only [sq_abs, mul_pow]
  exact le_antisymm (le_of_sq_le_sq (eq ▸ le_refl _) (mul_nonneg (abs_nonneg a) (abs_nonneg b)))
    (le_of_sq_le_sq (eq ▸ le_refl _) (abs_nonneg _))

theorem mul_le_mul (hac : a ≤ c) (hbd : b ≤ d) (ha : 0 ≤ a) (hb : 0 ≤ b) : a * b ≤ c * d :=
  le_trans (mul_le_mul_of_nonneg_right hac hb) (mul_le_mul_of_nonneg_left hbd (le_trans ha hac))

theorem mul_left_cancel (hc : c ≠ 0) (h : c * a = c * b) : a = b := by grind only

theorem abs_mul_le (ha : |a| ≤ c) (hb : |b| ≤ d) : |a * b| ≤ c * d :=
  abs_mul a b ▸ mul_le_mul ha hb (abs_nonneg a) (abs_nonneg b)

theorem sum_last (f : Nat → K) (n : Nat) :
    ∑ (k : Fin (n + 1)), f k.val = ∑ (k : Fin n), f k.val + f n := by
  induction n generalizing f with
  | zero => exact (add_zero _).trans (zero_add _).symm
  | succ n ih =>
    exact (congrArg (f 0 + ·) (ih fun k => f (k + 1))).trans (add_assoc ..).symm

/-- Every bound that can be made as small as we like is a bound by zero. -/
theorem le_of_forall_pos (h : ∀ ε, 0 < ε → a ≤ b + ε) : a ≤ b := by
  by_contra hab
  have := h ((a - b) / 2) (by grind)
  grind

theorem exists_pos_mul_le (c : K) {ε : K} (hε : 0 < ε) : ∃ δ, 0 < δ ∧ δ ≤ 1 ∧ δ * c ≤ ε := by
  by_cases hc : c ≤ ε
  · exact ⟨1, by grind⟩
  · have eq : ε / c * c = ε := div_mul_cancel (by grind)
    exact ⟨ε / c, div_pos hε (by grind), le_of_mul_le_mul_left (c := c) (by grind) (by grind),
      by grind⟩

/-- The inequality of the arithmetic and geometric means, with a weight. -/
theorem mul_le_weighted (a b : K) (hc : 0 < c) : a * b ≤ c * a ^ 2 + c⁻¹ * b ^ 2 := by
  refine le_of_mul_le_mul_left ?_ hc
  rw [left_distrib, ← mul_assoc c c⁻¹, mul_inv_cancel (ne_of_gt hc)]
  grind only [sq_nonneg (c * a - b), sq_nonneg (c * a), sq_nonneg b]

/-! ### Powers -/

theorem pow_nonneg (ha : 0 ≤ a) : ∀ k : Nat, 0 ≤ a ^ k
  | 0 => by grind
  | k + 1 => pow_succ a k ▸ mul_nonneg (pow_nonneg ha k) ha

theorem pow_pos (ha : 0 < a) : ∀ k : Nat, 0 < a ^ k
  | 0 => by grind
  | k + 1 => pow_succ a k ▸ mul_pos (pow_pos ha k) ha

theorem pow_le_pow_left (ha : 0 ≤ a) (h : a ≤ b) : ∀ k : Nat, a ^ k ≤ b ^ k
  | 0 => by grind
  | k + 1 => by
    rw [pow_succ, pow_succ]
    exact mul_le_mul (pow_le_pow_left ha h k) h (pow_nonneg ha k) ha

theorem pow_le_pow_right (ha : 1 ≤ a) {k l : Nat} (h : k ≤ l) : a ^ k ≤ a ^ l := by
  obtain ⟨d, rfl⟩ := Nat.exists_eq_add_of_le h
  have one : (0 : K) ≤ 1 := le_of_lt zero_lt_one
  have := mul_le_mul_of_nonneg_left (pow_le_pow_left one ha d) (pow_nonneg (le_trans one ha) k)
  rwa [one_pow, mul_one, ← pow_add] at this

theorem abs_pow (a : K) : ∀ k : Nat, |a ^ k| = |a| ^ k
  | 0 => by grind
  | k + 1 => by rw [pow_succ, pow_succ, abs_mul, abs_pow a k]

theorem natCast_succ_pos (k : Nat) : (0 : K) < (k + 1 : Nat) := by
  have := natCast_nonneg (K := K) k
  rw [natCast_succ]
  grind only

theorem natCast_le_natCast {k l : Nat} (h : k ≤ l) : (k : K) ≤ l :=
  Lean.Grind.OrderedRing.natCast_le_natCast_of_le k l h

theorem natCast_le_two_pow : ∀ k : Nat, (k : K) + 1 ≤ 2 ^ k
  | 0 => by rw [natCast_zero, pow_zero]; grind only
  | k + 1 => by
    have := natCast_le_two_pow k
    have := natCast_nonneg (K := K) k
    rw [natCast_succ, pow_succ]
    generalize (2 : K) ^ k = p at *
    grind only

variable [Complete K]

/-- The Archimedean property. -/
theorem exists_nat_ge (a : K) : ∃ k : Nat, a ≤ k := by
  by_contra small
  obtain ⟨c, upper, least⟩ := Complete.exists_lub (fun x : K => ∃ k : Nat, x = k) ⟨_, 0, rfl⟩
    ⟨a, fun x ⟨k, hk⟩ => by grind only [not_exists.mp small k]⟩
  have := least (c - 1) fun x ⟨k, hk⟩ => by
    have := upper (x + 1) ⟨k + 1, by rw [hk, natCast_succ]⟩
    grind only
  grind only

theorem sqrt_pos (ha : 0 < a) : 0 < √a :=
  Std.lt_of_le_of_ne (sqrt_nonneg a) fun zero => ne_of_gt ha <| by
    rw [← sq_sqrt (le_of_lt ha), ← zero, pow_two, zero_mul]

theorem abs_le_norm (x : Vec K n) (i : Fin n) : |x i| ≤ ‖x‖ :=
  abs_le_of_sq_le (sq_norm x ▸ sq_le_inner_self x i) (norm_nonneg x)

theorem norm_le_sum_abs (x : Vec K n) : ‖x‖ ≤ ∑ i, |x i| := by
  refine norm_le (sum_nonneg fun _ => abs_nonneg _) ?_
  rw [pow_two, sum_mul]
  exact sum_le_sum fun i => le_trans (le_abs _)
    (abs_mul_le (le_refl _) (single_le_sum (fun j => abs_nonneg (x j)) i))

end LeJEPA
