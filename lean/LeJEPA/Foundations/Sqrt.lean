import LeJEPA.Foundations.OrderedField

/-!
# Square roots in a complete ordered field
-/

namespace LeJEPA

variable {K : Type} [OrderedField K] [Complete K] {a b : K}

/-- The root is the least upper bound `c` of the numbers whose square is at most `a`. If `c ^ 2`
were not `a`, a secant step from `c` would contradict this. -/
theorem exists_sq_eq (ha : 0 ≤ a) : ∃ c, 0 ≤ c ∧ c ^ 2 = a := by
  obtain ⟨c, upper, least⟩ := Complete.exists_lub (fun x : K => x ^ 2 ≤ a) ⟨0, by grind⟩
    ⟨a + 1, fun x hx => by grind [sq_nonneg (x - 1), sq_nonneg x]⟩
  have hc : 0 ≤ c := upper 0 (by grind)
  -- With `t = (a - c ^ 2) / (c + a + 1)` we have `(c + t) ^ 2 - a = t * (c + t - (a + 1))`.
  have hpos : 0 < c + a + 1 := by grind
  obtain ⟨t, ht⟩ : ∃ t, (c + a + 1) * t = a - c ^ 2 := ⟨(a - c ^ 2) / (c + a + 1), by grind⟩
  have hlo : 0 ≤ c + t :=
    le_of_mul_le_mul_left (by grind [mul_nonneg hc ha]) hpos
  have hhi : 0 ≤ a + 1 - (c + t) :=
    le_of_mul_le_mul_left (by grind [mul_self_nonneg a]) hpos
  suffices t = 0 from ⟨c, hc, by grind⟩
  by_cases ht₀ : 0 ≤ t
  · have := mul_nonneg ht₀ hhi
    have := upper (c + t) (by grind)
    grind
  · have := mul_nonneg (show 0 ≤ -t by grind) hhi
    have := least (c + t) fun x hx => le_of_sq_le_sq (by grind) hlo
    grind

open Classical in
/-- The nonnegative square root of `a`. It is `0` for negative `a`. -/
noncomputable def sqrt (a : K) : K := if h : 0 ≤ a then (exists_sq_eq h).choose else 0

@[inherit_doc] scoped prefix:max "√" => sqrt

theorem sqrt_nonneg (a : K) : 0 ≤ √a := by
  unfold sqrt
  split
  next h => exact (exists_sq_eq h).choose_spec.1
  next => exact le_refl _

theorem sq_sqrt (ha : 0 ≤ a) : √a ^ 2 = a := by
  rw [sqrt, dif_pos ha]
  exact (exists_sq_eq ha).choose_spec.2

theorem sqrt_le (hb : 0 ≤ b) (h : a ≤ b ^ 2) : √a ≤ b := by
  by_cases ha : 0 ≤ a
  · exact le_of_sq_le_sq (by rwa [sq_sqrt ha]) hb
  · rwa [sqrt, dif_neg ha]

theorem sqrt_eq (hb : 0 ≤ b) (h : a = b ^ 2) : √a = b := by
  have := sq_sqrt (h ▸ sq_nonneg b)
  exact le_antisymm (sqrt_le hb (by grind)) (le_of_sq_le_sq (by grind) (sqrt_nonneg a))

end LeJEPA
