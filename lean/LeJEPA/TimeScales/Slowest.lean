import LeJEPA.TimeScales.Recovery

/-!
# Theorem 6: the slowest function that is new

If `f` is orthogonal to the polynomials in the latents slower than `r`, each of its Hermite terms
holds a latent with `ρⱼ ≤ r`. So its nonlinear part has a correlation of at most `r b`, where `b` is
the largest `ρᵢ`.

## Main results

* `OUWorld.Avoids.correlation_le`: the correlation of `f` is at most `r`, less a gap.
* `OUWorld.Avoids.isLinear`: only a linear function of the latents with `ρⱼ = r` reaches `r`.
-/

namespace LeJEPA

open MultiIndex

variable {K : Type} [OrderedField K] {n : Nat} {ρ : Vec K n} {f : Vec K n → K} {r b : K}
  {S : Fin n → Prop} {j : Fin n}

theorem restrict_of_mem (hj : S j) (x : Vec K n) : restrict S x j = x j := if_pos hj

theorem restrict_of_not_mem (hj : ¬S j) (x : Vec K n) : restrict S x j = 0 := if_neg hj

theorem exists_upper_lt_one (h : ∀ i, ρ i < 1) : ∃ b, 0 ≤ b ∧ b < 1 ∧ ∀ i, ρ i ≤ b := by
  induction n with
  | zero => exact ⟨0, le_refl _, zero_lt_one, fun i => i.elim0⟩
  | succ n ih =>
    obtain ⟨b, h₀, h₁, hb⟩ := ih fun i => h i.succ
    by_cases first : ρ 0 ≤ b
    · exact ⟨b, h₀, h₁, Fin.cases first hb⟩
    · have : b ≤ ρ 0 := by grind only
      exact ⟨ρ 0, le_trans h₀ this, h 0, Fin.cases (le_refl _) fun i => le_trans (hb i) this⟩

namespace OUWorld

variable [Complete K] {W : OUWorld n ρ}

/-- `f(z)` is almost surely a linear function of the latents whose correlation is `r`. -/
def InClosure.IsLinearAt (hf : W.InClosure f) (r : K) : Prop :=
  W.nonlinearVariance f = 0 ∧ ∀ j, W.linearCoeffs hf.view j ≠ 0 → ρ j = r

theorem InClosure.IsLinearAt.exists_coeffs {hf : W.InClosure f} (linear : hf.IsLinearAt r) :
    ∃ c : Vec K n, (∀ j, c j ≠ 0 → ρ j = r) ∧ 𝔼 ω ∼ W.P, (f (W.z ω) - ⟪c, W.z ω⟫) ^ 2 = 0 := by
  refine ⟨_, linear.2, (Expectation.L2.expect_sq_sub hf.view (W.linear _)).trans ?_⟩
  rw [inner_sub_linear, inner_sub_left (W.linearCoeffs _), sub_self, add_zero, ← linear.1]
  simp only [hf.nonlinearVariance_eq, pow_two]
  rfl

namespace Avoids

variable (avoids : W.Avoids f (r < ρ ·)) (hf : W.InClosure f)
include avoids

private theorem absent_or_fast (hb : ∀ i, ρ i ≤ b) (α : MultiIndex n) (i j : Fin n) :
    ⟪hf.view, W.hermiteTerm (raise (raise α j) i)⟫ = 0 ∨ (raise (raise α j) i).power ρ ≤ r * b := by
  have two : degree (raise (raise α j) i) = degree α + 1 + 1 := by rw [degree_raise, degree_raise]
  generalize raise (raise α j) i = β at two
  by_cases fast : ∃ l, β l ≠ 0 ∧ ¬r < ρ l
  · obtain ⟨l, present, hl⟩ := fast
    rw [← raise_lower present] at two ⊢
    obtain h | ⟨γ, m, h⟩ := eq_zero_or_raise (lower β l)
    · rw [h, degree_raise, degree_zero] at two
      omega
    · exact .inr (h ▸ W.power_le (by grind only) (hb m))
  · refine .inl (.trans (W.P.expect_congr fun ω => ?_) (avoids _ (isPolynomial_multiHermite β)))
    refine congrArg (f (W.z ω) * prod ·) (funext fun l => ?_)
    by_cases hl : r < ρ l
    · rw [restrict_of_mem (S := (r < ρ ·)) hl]
    · rw [Classical.not_not.mp fun present => fast ⟨l, present, hl⟩]
      rfl

/-- What a latent faster than `r` costs. A slower one is absent. -/
private theorem cost_nonneg (j : Fin n) : 0 ≤ (r - ρ j) * W.linearCoeffs hf.view j ^ 2 ∧
    (r < ρ j → W.linearCoeffs hf.view j = 0) := by
  have absent (hj : r < ρ j) : W.linearCoeffs hf.view j = 0 := by
    have := avoids _ (.coord j)
    simp only [restrict_of_mem (S := (r < ρ ·)) hj] at this
    exact this
  refine ⟨?_, absent⟩
  by_cases hj : r < ρ j
  · rw [absent hj]
    grind only
  · exact mul_nonneg (by grind only) (sq_nonneg _)

private theorem correlation_add_costs_le (hr : 0 ≤ r) (h₀ : 0 ≤ b) (hb : ∀ i, ρ i ≤ b) :
    W.correlation f + r * (1 - b) * W.nonlinearVariance f +
      ∑ j, (r - ρ j) * W.linearCoeffs hf.view j ^ 2 ≤ r * 𝔼 ω ∼ W.P, f (W.z ω) ^ 2 := by
  have bound := hf.correlation_le (mul_nonneg hr h₀) (avoids.absent_or_fast hf hb)
  have mean := avoids _ (.const 1)
  simp only [mul_one] at mean
  have total : ∑ j, (r - ρ j) * W.linearCoeffs hf.view j ^ 2 +
      ∑ j, ρ j * W.linearCoeffs hf.view j ^ 2 =
        r * (𝔼 ω ∼ W.P, f (W.z ω) ^ 2 - W.nonlinearVariance f) := by
    rw [nonlinearVariance, show ∀ p q : K, p - (p - q) = q by grind, mul_sum, ← sum_add_distrib]
    exact sum_congr fun j => by rw [← right_distrib]; exact congrArg (· * _) (by grind only)
  rw [mean] at bound
  grind only

include hf in
theorem correlation_le (hr : 0 ≤ r) (h₀ : 0 ≤ b) (hb : ∀ i, ρ i ≤ b) :
    W.correlation f ≤ r * 𝔼 ω ∼ W.P, f (W.z ω) ^ 2 - r * (1 - b) * W.nonlinearVariance f := by
  grind only [avoids.correlation_add_costs_le hf hr h₀ hb,
    sum_nonneg fun j => (avoids.cost_nonneg hf j).1]

theorem isLinear (hr : 0 < r) (unit : 𝔼 ω ∼ W.P, f (W.z ω) ^ 2 = 1) :
    W.correlation f ≤ r ∧ (r ≤ W.correlation f → hf.IsLinearAt r) := by
  obtain ⟨b, h₀, h₁, hb⟩ := exists_upper_lt_one W.lt_one
  have bound := avoids.correlation_add_costs_le hf (le_of_lt hr) h₀ hb
  have gap : 0 < r * (1 - b) := mul_pos hr (by grind only)
  have nonlinear := mul_nonneg (le_of_lt gap) hf.nonlinearVariance_nonneg
  have linear := sum_nonneg fun j => (avoids.cost_nonneg hf j).1
  rw [unit] at bound
  refine ⟨by grind only, fun reached => ⟨?_, fun j hj => ?_⟩⟩
  · exact le_antisymm (le_of_mul_le_mul_left (by grind only) gap) hf.nonlinearVariance_nonneg
  · have := eq_zero_of_sum_nonpos (fun j => (avoids.cost_nonneg hf j).1) (by grind only) j
    clear bound linear nonlinear
    grind only

end Avoids

end OUWorld

end LeJEPA
