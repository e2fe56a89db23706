import LeJEPA.Analysis.Order
import LeJEPA.Foundations.Compactness

/-!
# Limits of sequences

`HasLimit` as convergence along a filter, and Cauchy's criterion.
-/

namespace LeJEPA

variable {K X : Type} [OrderedField K] {F : Filter X} {f g : X → K} {u : Nat → K} {a b : K}

/-- The filter of `k → ∞`. -/
def atTop : Filter Nat where
  Eventually p := ∃ N, ∀ k, N ≤ k → p k
  of_forall h := ⟨0, fun k _ => h k⟩
  combine := fun ⟨M, hp⟩ ⟨N, hq⟩ h => ⟨M + N, fun k _ => h k (hp k (by omega)) (hq k (by omega))⟩
  nonempty := fun ⟨N, hp⟩ => ⟨N, hp N N.le_refl⟩

theorem tendsto_iff : Tendsto f F a ↔ ∀ ε, 0 < ε → ∀ᶠ x in F, |f x - a| ≤ ε := by
  simp only [Tendsto, abs_le]

theorem hasLimit_iff : HasLimit u a ↔ Tendsto u atTop a := (tendsto_iff (F := atTop)).symm

theorem Tendsto.lim_eq (h : Tendsto u atTop a) : lim u = a :=
  (hasLimit_iff.mp (Classical.epsilon_spec ⟨a, hasLimit_iff.mpr h⟩)).unique h
    (atTop.of_forall fun _ => rfl)

theorem Tendsto.comp_le (h : Tendsto u atTop a) {s : Nat → Nat} (hs : ∀ k, k ≤ s k) :
    Tendsto (fun k => u (s k)) atTop a :=
  fun ε hε => (h ε hε).imp fun _ hN k hk => hN _ (Nat.le_trans hk (hs k))

theorem Tendsto.of_abs_le (hg : Tendsto g F 0) (h : ∀ᶠ x in F, |f x - a| ≤ g x) : Tendsto f F a :=
  fun ε hε => F.combine (hg ε hε) h fun _ hg h => abs_le.mp (le_trans h (sub_zero (g _) ▸ hg.2))

theorem Tendsto.abs_le (hf : Tendsto f F a) (h : ∀ᶠ x in F, |f x| ≤ b) : |a| ≤ b :=
  LeJEPA.abs_le.mpr ⟨(tendsto_const _).le hf (F.mono h fun _ h => (LeJEPA.abs_le.mp h).1),
    hf.le (tendsto_const _) (F.mono h fun _ h => (LeJEPA.abs_le.mp h).2)⟩

variable [Complete K]

/-- A sequence that is `O(1 / k)` tends to zero. -/
theorem tendsto_zero_of_mul_le (C : K) (h : ∀ᶠ k in atTop, (k : Nat) * |u k| ≤ C) :
    Tendsto u atTop 0 := by
  refine tendsto_iff.mpr fun ε hε => ?_
  obtain ⟨N, hN⟩ := exists_nat_ge (C / ε)
  refine atTop.combine h (q := (N + 1 ≤ ·)) ⟨N + 1, fun _ => id⟩ fun k hk large => ?_
  have large := natCast_le_natCast (K := K) large
  have positive := natCast_succ_pos (K := K) N
  rw [natCast_succ] at large positive
  have := mul_le_mul_of_nonneg_right (show C / ε ≤ k by grind only) (le_of_lt hε)
  rw [div_mul_cancel (ne_of_gt hε)] at this
  rw [sub_zero]
  exact le_of_mul_le_mul_left (le_trans hk this) (by grind only)

theorem tendsto_geometric (C : K) : Tendsto (fun k : Nat => C * (1 / 2) ^ k) atTop 0 := by
  refine mul_zero C ▸ (tendsto_zero_of_mul_le 1 (atTop.of_forall fun k => ?_)).const_mul C
  have nonneg := pow_nonneg (show (0 : K) ≤ 1 / 2 by grind only) k
  have := mul_le_mul_of_nonneg_right (natCast_le_two_pow (K := K) k) nonneg
  rw [← mul_pow, show (2 : K) * (1 / 2) = 1 by grind only, one_pow] at this
  rw [abs_of_nonneg nonneg]
  generalize (1 / 2 : K) ^ k = p at *
  grind only

/-- Cauchy's criterion. -/
theorem tendsto_lim (h : ∀ ε, 0 < ε → ∃ a, ∀ᶠ k in atTop, |u k - a| ≤ ε) :
    Tendsto u atTop (lim u) := by
  simp only [abs_le] at h
  obtain ⟨a, ha⟩ := h 1 zero_lt_one
  obtain ⟨G, finer, c, hc⟩ := (isBounded_of_eventually_near ha).exists_refines_tendsto
  have : Tendsto u atTop c := fun ε hε => by
    obtain ⟨b, hb⟩ := h (ε / 3) (by grind)
    obtain ⟨k, hk⟩ := G.nonempty (G.and (finer hb) (hc (ε / 3) (by grind)))
    exact atTop.mono hb fun _ _ => by grind only
  rwa [this.lim_eq]

end LeJEPA
