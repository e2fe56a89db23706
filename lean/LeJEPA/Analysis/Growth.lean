import LeJEPA.Analysis.Order

/-!
# Polynomial growth

`Moderate w f` says that `f` grows at most polynomially in `w`. It hides the constants of the
estimates that follow, as the `O` notation does.
-/

namespace LeJEPA

variable {K X : Type} [OrderedField K] {n : Nat} {w f g : X → K}

/-- `f` is bounded by a power of `2 + |w|`. -/
def Moderate (w f : X → K) : Prop := ∃ k : Nat, ∀ x, |f x| ≤ (2 + |w x|) ^ k

namespace Moderate

theorem self : Moderate w w := ⟨1, fun x => by rw [pow_one]; grind only⟩

theorem mono (hg : Moderate w g) (h : ∀ x, |f x| ≤ g x) : Moderate w f :=
  hg.imp fun _ hk x => le_trans (h x) (le_trans (le_abs _) (hk x))

theorem abs (hf : Moderate w f) : Moderate w fun x => |f x| :=
  hf.imp fun _ hk x => (abs_of_nonneg (abs_nonneg (f x))).symm ▸ hk x

theorem mul (hf : Moderate w f) (hg : Moderate w g) : Moderate w fun x => f x * g x :=
  have ⟨k, hk⟩ := hf
  have ⟨l, hl⟩ := hg
  ⟨k + l, fun x => pow_add (2 + |w x|) k l ▸ abs_mul_le (hk x) (hl x)⟩

theorem add (hf : Moderate w f) (hg : Moderate w g) : Moderate w fun x => f x + g x := by
  obtain ⟨k, hk⟩ := hf
  obtain ⟨l, hl⟩ := hg
  refine ⟨k + l + 1, fun x => le_trans (abs_add_le ..) ?_⟩
  have base : 1 ≤ 2 + |w x| := by grind only [abs_nonneg (w x)]
  have first := le_trans (hk x) (pow_le_pow_right base (k.le_add_right l))
  have second := le_trans (hl x) (pow_le_pow_right base (l.le_add_left k))
  have := mul_nonneg (le_trans (abs_nonneg _) first) (abs_nonneg (w x))
  rw [pow_succ]
  generalize (2 + |w x|) ^ (k + l) = p at first second this
  clear hk hl
  grind only

theorem sub (hf : Moderate w f) (hg : Moderate w g) : Moderate w fun x => f x - g x :=
  (hf.abs.add hg.abs).mono fun _ => by grind

variable [Complete K]

theorem const (c : K) : Moderate w fun _ => c := by
  obtain ⟨k, hk⟩ := exists_nat_ge |c|
  refine ⟨k, fun x => le_trans ?_ (pow_le_pow_left (a := 2) (by grind only) ?_ k)⟩
  · exact le_trans (by grind only) (natCast_le_two_pow k)
  · grind only [abs_nonneg (w x)]

theorem pow (hf : Moderate w f) : ∀ k : Nat, Moderate w fun x => f x ^ k
  | 0 => by simpa only [pow_zero] using const 1
  | k + 1 => by simpa only [pow_succ] using (pow hf k).mul hf

theorem sum {f : Fin n → X → K} (hf : ∀ i, Moderate w (f i)) : Moderate w fun x => ∑ i, f i x := by
  induction n with
  | zero => exact const 0
  | succ n ih => exact (hf 0).add (ih fun i => hf i.succ)

theorem norm {T : X → Vec K n} (hT : ∀ i, Moderate w (T · i)) : Moderate w fun x => ‖T x‖ :=
  (sum fun i => (hT i).abs).mono fun x =>
    (abs_of_nonneg (norm_nonneg (T x))).symm ▸ norm_le_sum_abs (T x)

/-- The coordinates of `T` are moderate in its squared norm. -/
theorem coord (T : X → Vec K n) (i : Fin n) : Moderate (fun x => ⟪T x, T x⟫) (T · i) :=
  ((const 1).add self).mono fun x => by
    grind only [sq_le_inner_self (T x) i, sq_abs (T x i), sq_nonneg (|T x i| - 1),
      abs_nonneg (T x i)]

omit [Complete K] in
theorem exists_le {T : X → Vec K n} (hf : Moderate (fun x => ⟪T x, T x⟫) f) :
    ∃ k : Nat, ∀ x, |f x| ≤ (2 + ⟪T x, T x⟫) ^ k :=
  hf.imp fun _ hk x => abs_of_nonneg (inner_self_nonneg (T x)) ▸ hk x

omit [Complete K] in
/-- What is bounded by a moderate multiple of `g` is such a multiple. -/
theorem exists_factor {B : X → K} (hB : Moderate w B) (h : ∀ x, |f x| ≤ B x * |g x|) :
    ∃ q, Moderate w q ∧ ∀ x, f x = q x * g x := by
  have (x : X) : ∃ q, |q| ≤ |B x| ∧ f x = q * g x := by
    by_cases zero : g x = 0
    · have := h x
      rw [zero, abs_of_nonneg (le_refl 0), mul_zero] at this
      exact ⟨0, by grind⟩
    · refine ⟨f x / g x, le_trans ?_ (le_abs _), (div_mul_cancel zero).symm⟩
      refine le_of_mul_le_mul_left (c := |g x|) ?_ (by grind)
      rw [mul_comm, ← abs_mul, div_mul_cancel zero, mul_comm]
      exact h x
  exact ⟨fun x => (this x).choose, hB.abs.mono fun x => (this x).choose_spec.1,
    fun x => (this x).choose_spec.2⟩

end Moderate

end LeJEPA
