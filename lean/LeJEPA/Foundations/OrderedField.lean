/-!
# Ordered fields

Core Lean has no real numbers, so the library works over any linearly ordered field, and asks for
completeness where it needs it. The laws are those of core's `Lean.Grind` classes, which lets
`grind` decide ring identities and linear inequalities. It has to be handed the sign of a product.
-/

namespace LeJEPA

/-- A linearly ordered field. -/
class OrderedField (K : Type) extends
  Lean.Grind.Field K, LE K, LT K, Std.IsLinearOrder K, Std.LawfulOrderLT K, Lean.Grind.OrderedRing K

instance : OrderedField Rat := {}

/-- An ordered field is complete if every nonempty set that is bounded above has a least upper
bound. Up to isomorphism, the real numbers are the only such field. -/
class Complete (K : Type) [OrderedField K] : Prop where
  /-- The least upper bound property. -/
  exists_lub (S : K → Prop) : (∃ x, S x) → (∃ b, ∀ x, S x → x ≤ b) →
    ∃ c, (∀ x, S x → x ≤ c) ∧ ∀ b, (∀ x, S x → x ≤ b) → c ≤ b

/-- `by_contra h` proves `p` by deriving `False` from `h : ¬p`. -/
scoped macro "by_contra " h:ident : tactic =>
  `(tactic| refine Classical.byContradiction fun $h => ?_)

export Lean.Grind.Semiring (add_zero add_assoc left_distrib right_distrib)
export Lean.Grind.Semiring (mul_assoc mul_one one_mul mul_zero zero_mul)
export Lean.Grind.Semiring (pow_zero pow_one pow_two pow_succ pow_add one_pow)
export Lean.Grind.Semiring (natCast_zero natCast_one natCast_succ)
export Lean.Grind.CommSemiring (mul_comm mul_left_comm)
export Lean.Grind.Field (div_eq_mul_inv div_mul_cancel mul_inv_cancel inv_mul_cancel)
export Lean.Grind.Preorder (ne_of_gt)
export Lean.Grind.OrderedAdd (add_le_add add_le_right)
export Lean.Grind.OrderedRing (mul_nonneg mul_pos sq_pos)
export Lean.Grind.OrderedRing (mul_le_mul_of_nonneg_left mul_le_mul_of_nonneg_right)
export Std (le_refl le_trans le_antisymm le_of_lt)

variable {K : Type} [OrderedField K] {a b c d : K}

scoped instance (priority := 100) : NatCast K := Lean.Grind.Semiring.natCast

theorem zero_add (a : K) : 0 + a = a := by grind

theorem sub_zero (a : K) : a - 0 = a := by grind

theorem sub_self (a : K) : a - a = 0 := by grind

theorem zero_div (a : K) : 0 / a = 0 := by rw [div_eq_mul_inv, zero_mul]

theorem zero_lt_one : (0 : K) < 1 := Lean.Grind.OrderedRing.zero_lt_one

theorem natCast_nonneg (n : Nat) : 0 ≤ (n : K) := Lean.Grind.OrderedRing.natCast_nonneg

theorem natCast_injective {m n : Nat} (h : (m : K) = n) : m = n :=
  Nat.le_antisymm (Lean.Grind.OrderedRing.le_of_natCast_le_natCast (R := K) _ _ (h ▸ le_refl _))
    (Lean.Grind.OrderedRing.le_of_natCast_le_natCast (R := K) _ _ (h ▸ le_refl _))

theorem sq_nonneg (a : K) : 0 ≤ a ^ 2 := Lean.Grind.OrderedRing.sq_nonneg

theorem mul_self_nonneg (a : K) : 0 ≤ a * a := pow_two a ▸ sq_nonneg a

theorem inv_pos (ha : 0 < a) : 0 < a⁻¹ := Lean.Grind.Field.IsOrdered.inv_pos_iff.mpr ha

theorem div_pos (ha : 0 < a) (hb : 0 < b) : 0 < a / b := by
  rw [div_eq_mul_inv]
  exact mul_pos ha (inv_pos hb)

theorem le_of_mul_le_mul_left (h : c * a ≤ c * b) (hc : 0 < c) : a ≤ b :=
  (Lean.Grind.Field.IsOrdered.mul_le_mul_iff_of_pos_left hc).mp h

theorem eq_zero_of_sq_nonpos (h : a ^ 2 ≤ 0) : a = 0 := by
  by_contra ha
  have := sq_pos ha
  grind

theorem sq_le_sq (ha : 0 ≤ a) (h : a ≤ b) : a ^ 2 ≤ b ^ 2 := by
  have : 0 ≤ (b - a) * (b + a) := mul_nonneg (by grind) (by grind)
  grind

theorem le_of_sq_le_sq (h : a ^ 2 ≤ b ^ 2) (hb : 0 ≤ b) : a ≤ b := by
  by_contra hab
  have : 0 < (a - b) * (a + b) := mul_pos (by grind) (by grind)
  grind

/-- Products of symmetric intervals: `|a| ≤ c` and `|b| ≤ d` give `|a * b| ≤ c * d`. -/
theorem mul_mem_interval (ha : -c ≤ a ∧ a ≤ c) (hb : -d ≤ b ∧ b ≤ d) :
    -(c * d) ≤ a * b ∧ a * b ≤ c * d := by
  have : 0 ≤ (c - a) * (d - b) := mul_nonneg (by grind) (by grind)
  have : 0 ≤ (c - a) * (d + b) := mul_nonneg (by grind) (by grind)
  have : 0 ≤ (c + a) * (d - b) := mul_nonneg (by grind) (by grind)
  have : 0 ≤ (c + a) * (d + b) := mul_nonneg (by grind) (by grind)
  grind

theorem pow_mem_unitInterval (h₀ : 0 ≤ a) (h₁ : a ≤ 1) (n : Nat) : 0 ≤ a ^ n ∧ a ^ n ≤ 1 := by
  induction n with
  | zero => grind
  | succ n ih =>
    have := mul_nonneg ih.1 h₀
    have := mul_le_mul_of_nonneg_left h₁ ih.1
    rw [pow_succ]
    grind

/-- A quadratic that is nowhere negative has a nonpositive discriminant. -/
theorem sq_le_mul_of_quadratic_nonneg (ha : 0 ≤ a) (h : ∀ t, 0 ≤ a * t ^ 2 - 2 * b * t + c) :
    b ^ 2 ≤ a * c := by
  by_cases ha₀ : a = 0
  · by_cases hb : b = 0
    · subst ha₀ hb
      grind
    · obtain ⟨t, ht⟩ : ∃ t, 2 * b * t = c + 1 := ⟨(c + 1) / (2 * b), by grind⟩
      have := h t
      rw [ht, ha₀] at this
      grind
  · obtain ⟨t, rfl⟩ : ∃ t, b = a * t := ⟨b / a, by grind⟩
    have := mul_nonneg ha (h t)
    grind

end LeJEPA
