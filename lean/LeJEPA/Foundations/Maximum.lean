import LeJEPA.Foundations.Compactness
import LeJEPA.Foundations.Matrix

/-!
# Maxima over the orthogonal group

The orthogonal group is compact, so a continuous function attains its maximum there.
-/

namespace LeJEPA

open Matrix

variable {K : Type} [OrderedField K] {n : Nat} {f : Matrix K n → K}

/-- `f` is continuous in the entries of its argument. -/
def IsContinuous (f : Matrix K n → K) : Prop :=
  ∀ (F : Filter K) (R : K → Matrix K n) (Q : Matrix K n),
    (∀ i j, Tendsto (R · i j) F (Q i j)) → Tendsto (fun t => f (R t)) F (f Q)

theorem isOrthogonal_of_tendsto {X : Type} {F : Filter X} {R : X → Matrix K n} {Q : Matrix K n}
    (hR : ∀ᶠ x in F, IsOrthogonal (R x)) (h : ∀ i j, Tendsto (R · i j) F (Q i j)) :
    IsOrthogonal Q := by
  have rows {R : X → Matrix K n} {Q : Matrix K n} (hR : ∀ᶠ x in F, IsOrthogonal (R x))
      (h : ∀ i j, Tendsto (R · i j) F (Q i j)) : Q ⬝ Qᵀ = 𝟙 :=
    ext fun i j => (Tendsto.sum fun k => (h i k).mul (h j k)).unique (tendsto_const _)
      (F.mono hR fun _ hx => hx.inner_rows i j)
  exact ⟨rows hR h, rows (F.mono hR fun _ => .transpose) fun i j => h j i⟩

variable [Complete K]

/-- Values of `f` on the orthogonal group, one for each tolerance, cluster at another such value. -/
private theorem exists_cluster (hf : IsContinuous f) {p : K → K → Prop}
    (h : ∀ t, 0 < t → ∃ R, IsOrthogonal R ∧ p t (f R)) :
    ∃ (Q : Matrix K n) (G : Filter K) (y : K → K), IsOrthogonal Q ∧
      Tendsto (fun t => t) G 0 ∧ Tendsto y G (f Q) ∧ ∀ᶠ t in G, p t (y t) := by
  obtain ⟨R, hR⟩ := exists_eventually_of_forall_pos h
  obtain ⟨G, Q, hG, hQ⟩ := exists_refines_forall_tendsto (A := R) fun i j =>
    ⟨1, zero_lt_one, Filter.mono hR fun _ ht => ht.1.entry_mem_interval i j⟩
  exact ⟨Q, G, _, isOrthogonal_of_tendsto (G.mono (hG hR) fun _ => And.left) hQ,
    tendsto_id.mono hG, hf G R Q hQ, G.mono (hG hR) fun _ => And.right⟩

private theorem exists_bound (hf : IsContinuous f) : ∃ b, ∀ R, IsOrthogonal R → f R ≤ b := by
  by_contra unbounded
  have large (t : K) (ht : 0 < t) : ∃ R, IsOrthogonal R ∧ 1 ≤ t * f R := by
    obtain ⟨R, hR, hle⟩ : ∃ R, IsOrthogonal R ∧ t⁻¹ ≤ f R := by
      grind [not_exists.mp unbounded t⁻¹]
    exact ⟨R, hR, mul_inv_cancel (ne_of_gt ht) ▸ mul_le_mul_of_nonneg_left hle (le_of_lt ht)⟩
  obtain ⟨Q, G, y, -, ht, hy, hle⟩ := exists_cluster hf (p := fun t y => 1 ≤ t * y) large
  grind only [(tendsto_const 1).le (ht.mul hy) hle]

/-- A continuous function attains its maximum over the orthogonal group. -/
theorem exists_isOrthogonal_max (hf : IsContinuous f) :
    ∃ Q, IsOrthogonal Q ∧ ∀ R, IsOrthogonal R → f R ≤ f Q := by
  obtain ⟨b, hb⟩ := exists_bound hf
  obtain ⟨s, upper, least⟩ := Complete.exists_lub (fun x => ∃ R, IsOrthogonal R ∧ f R = x)
    ⟨_, 𝟙, isOrthogonal_identity, rfl⟩ ⟨b, fun _ ⟨R, hR, hx⟩ => hx ▸ hb R hR⟩
  have near (t : K) (ht : 0 < t) : ∃ R, IsOrthogonal R ∧ s - t ≤ f R := by
    by_contra far
    have := least (s - t) (by grind)
    grind
  obtain ⟨Q, G, y, hQ, ht, hy, hle⟩ := exists_cluster hf (p := fun t y => s - t ≤ y) near
  have hs := ((tendsto_const s).sub ht).le hy hle
  exact ⟨Q, hQ, fun R hR => le_trans (upper _ ⟨R, hR, rfl⟩) (sub_zero s ▸ hs)⟩

end LeJEPA
