import LeJEPA.Quadratic

/-!
# Theorem 3: approximate identifiability

An encoder that nearly minimises the alignment loss and is nearly white is near an orthogonal map.
We prove the bound, its sharp form and its root form, attain the last two, and show that the bound
fails without zero mean, and with the alignment gap measured against `n`.
-/

namespace LeJEPA.OUPair

open Matrix

variable {K : Type} [OrderedField K] [Complete K] {n : Nat} {ρ : K}

namespace IsEncoder

variable {W : OUPair n ρ} {h : Vec K n → Vec K n} (hh : W.IsEncoder h) (hmean : ∀ i, W.mean h i = 0)
include hh

private theorem singularValueGap_errors_mem :
    let s := W.whiteningError h + scaledGap (W.alignmentGap h) ρ
    0 ≤ singularValueGap s ∧ singularValueGap s ≤ s := by
  have : 0 ≤ W.whiteningError h := norm_nonneg _
  exact singularValueGap_mem (by grind only [hh.nonlinearEnergy_nonneg, hh.nonlinearEnergy_le])

/-- Where it applies, the sharp bound is the smaller one. -/
theorem sharpBound_le_recoveryBound (hs : W.whiteningError h + scaledGap (W.alignmentGap h) ρ ≤ 1) :
    sharpBound (W.alignmentGap h) (W.whiteningError h) ρ ≤
      recoveryBound (W.alignmentGap h) (W.whiteningError h) ρ := by
  have ⟨nonneg, le⟩ := hh.singularValueGap_errors_mem
  rw [sharpBound, ← singularValueGap_of_le_one hs]
  exact add_le_right _ (sq_le_sq nonneg le)

include hmean

/-- The common step of all three bounds. -/
private theorem recoveryError_le {Q : Matrix K n} {x : K} (near : ‖W.linearPart h - Q‖ ≤ x) :
    W.recoveryError h Q ≤ scaledGap (W.alignmentGap h) ρ + x ^ 2 := by
  rw [hh.recoveryError_eq, funext hmean, norm_zero, pow_two 0, mul_zero, zero_add]
  exact add_le_add hh.nonlinearEnergy_le (sq_le_sq (norm_nonneg _) near)

theorem exists_le_recoveryBound :
    ∃ Q, IsOrthogonal Q ∧
      W.recoveryError h Q ≤ recoveryBound (W.alignmentGap h) (W.whiteningError h) ρ :=
  have ⟨Q, hQ, near, _⟩ := hh.exists_linearPart_near
  ⟨Q, hQ, hh.recoveryError_le hmean (le_trans near hh.singularValueGap_errors_mem.2)⟩

theorem exists_le_sharpBound (hs : W.whiteningError h + scaledGap (W.alignmentGap h) ρ ≤ 1) :
    ∃ Q, IsOrthogonal Q ∧
      W.recoveryError h Q ≤ sharpBound (W.alignmentGap h) (W.whiteningError h) ρ :=
  have ⟨Q, hQ, near, _⟩ := hh.exists_linearPart_near
  ⟨Q, hQ, hh.recoveryError_le hmean (singularValueGap_of_le_one hs ▸ near)⟩

theorem exists_le_rootBound :
    ∃ Q, IsOrthogonal Q ∧
      W.recoveryError h Q ≤ rootBound (W.alignmentGap h) (W.whiteningError h) ρ :=
  have ⟨Q, hQ, _, near⟩ := hh.exists_linearPart_near
  ⟨Q, hQ, hh.recoveryError_le hmean near⟩

/-- An encoder with neither an alignment gap nor a whitening error is an orthogonal map. -/
theorem exists_recoveryError_eq_zero (hδ : W.alignmentGap h = 0) (hε : W.whiteningError h = 0) :
    ∃ Q, IsOrthogonal Q ∧ W.recoveryError h Q = 0 := by
  obtain ⟨Q, hQ, le⟩ := hh.exists_le_recoveryBound hmean
  rw [hδ, hε, recoveryBound, scaledGap, zero_div] at le
  exact ⟨Q, hQ, by grind only [hh.nonlinearEnergy_nonneg, hh.nonlinearEnergy_le_recoveryError Q]⟩

end IsEncoder

/-! ### Sharpness, counterexamples and a worked case -/

theorem scaledGap_quadraticEncoder (W : OUPair n ρ) (c : Vec K n) (a b : K) :
    scaledGap (W.alignmentGap (quadraticEncoder c a b)) ρ = n * (2 * b ^ 2) := by
  rw [alignmentGap_quadraticEncoder, mul_comm, scaledGap, div_eq_mul_inv, mul_assoc]
  rw [mul_inv_cancel (ne_of_gt W.spectralGap_pos), mul_one]

/-- In one dimension, every `ε` and `D` with `ε + D ≤ 1` has an encoder that attains the bound. -/
theorem sharpBound_attained (W : OUPair 1 ρ) {ε D : K} (hε : 0 ≤ ε) (hD : 0 ≤ D) (hs : ε + D ≤ 1) :
    let h := quadraticEncoder (fun _ => 0) √(1 - (ε + D)) √(D / 2)
    W.whiteningError h = ε ∧ scaledGap (W.alignmentGap h) ρ = D ∧
      ∀ Q, IsOrthogonal Q → sharpBound (W.alignmentGap h) ε ρ ≤ W.recoveryError h Q := by
  intro h
  have ha := sq_sqrt (a := 1 - (ε + D)) (by grind)
  have hb := sq_sqrt (a := D / 2) (by grind)
  have hgap : scaledGap (W.alignmentGap h) ρ = D := by
    rw [scaledGap_quadraticEncoder, hb]
    grind only
  refine ⟨W.whiteningError_quadraticEncoder _ _ _ hε ?_, hgap, fun Q hQ => ?_⟩
  · rw [ha, hb]
    grind only
  · refine le_trans ?_ (W.le_recoveryError_quadraticEncoder _ _ _ (sqrt_nonneg _) hQ)
    rw [sharpBound, hgap, hb, norm_zero]
    grind only

/-- A white encoder with no linear part attains the root bound. -/
theorem rootBound_attained (W : OUPair n ρ) :
    let h := quadraticEncoder (fun _ => 0) 0 √(1 / 2)
    W.whiteningError h = 0 ∧ scaledGap (W.alignmentGap h) ρ = n ∧
      rootBound (W.alignmentGap h) 0 ρ = 2 * n ∧
      ∀ Q, IsOrthogonal Q → W.recoveryError h Q = 2 * n := by
  intro h
  have hb := sq_sqrt (a := (1 / 2 : K)) (by grind)
  have hgap : scaledGap (W.alignmentGap h) ρ = n := by
    rw [scaledGap_quadraticEncoder, hb]
    grind only
  refine ⟨W.whiteningError_quadraticEncoder _ _ _ (le_refl _) ?_, hgap, ?_, fun Q hQ => ?_⟩
  · rw [hb]
    grind only
  · rw [rootBound, hgap, zero_div, zero_add, sq_sqrt (natCast_nonneg n)]
    grind only
  · rw [W.recoveryError_quadraticEncoder _ _ _ hQ, hb, norm_zero]
    grind only

/-- The shifted latent `z + c` has `δ = ε = 0`, yet it is `‖c‖` away from every orthogonal map. -/
theorem shift_counterexample (W : OUPair n ρ) (c : Vec K n) :
    W.IsEncoder (· + c) ∧ W.alignmentGap (· + c) = 0 ∧ W.whiteningError (· + c) = 0 ∧
      ∀ Q, IsOrthogonal Q → ‖c‖ ^ 2 ≤ W.recoveryError (· + c) Q := by
  have shift : (· + c) = quadraticEncoder c 1 0 := by
    funext x i
    grind only [quadraticEncoder, add_apply x c i]
  rw [shift, alignmentGap_quadraticEncoder]
  refine ⟨W.isEncoder_quadraticEncoder c 1 0, by grind only, ?_, fun Q hQ => ?_⟩
  · exact W.whiteningError_quadraticEncoder _ _ _ (le_refl _) (by grind only)
  · refine le_trans ?_ (W.le_recoveryError_quadraticEncoder _ _ _ (by grind only) hQ)
    grind only

/-- A shrunken nonlinear encoder has the loss `2 (1 - ρ) n` of a perfect one, and is far from it. -/
theorem trace_counterexample (W : OUPair 1 (9 / 10 : K)) :
    let h := quadraticEncoder (fun _ => 0) √(71 / 90) √(1 / 18)
    recoveryBound (W.loss h - 2 * (1 - 9 / 10)) (W.whiteningError h) (9 / 10) = 1 / 100 ∧
      ∀ Q, IsOrthogonal Q → 12 / 100 ≤ W.recoveryError h Q := by
  intro h
  have ha := sq_sqrt (a := (71 / 90 : K)) (by grind)
  have hb := sq_sqrt (a := (1 / 18 : K)) (by grind)
  have hloss : W.loss h = 2 * (1 - 9 / 10) := by
    rw [loss_quadraticEncoder, ha, hb]
    grind only
  have hε : W.whiteningError h = 1 / 10 :=
    W.whiteningError_quadraticEncoder _ _ _ (by grind) (by grind only)
  refine ⟨?_, fun Q hQ => ?_⟩
  · rw [hloss, hε, sub_self, recoveryBound, scaledGap, zero_div]
    grind only
  · refine le_trans ?_ (W.le_recoveryError_quadraticEncoder _ _ _ (sqrt_nonneg _) hQ)
    have : √(71 / 90 : K) ≤ 89 / 100 := sqrt_le (by grind) (by grind)
    rw [hb, norm_zero]
    grind only

/-- The bound and the true error for `hᵢ(z) = zᵢ + 0.1 (zᵢ² - 1)` in four dimensions. -/
theorem quadratic_example (W : OUPair 4 ρ) :
    let h := quadraticEncoder (fun _ => 0) 1 (1 / 10)
    recoveryBound (W.alignmentGap h) (W.whiteningError h) ρ = 944 / 10000 ∧
      ∀ Q, IsOrthogonal Q → 8 / 100 ≤ W.recoveryError h Q := by
  intro h
  have hε : W.whiteningError h = 4 / 100 :=
    W.whiteningError_quadraticEncoder _ _ _ (by grind) (by grind only)
  refine ⟨?_, fun Q hQ => ?_⟩
  · rw [recoveryBound, scaledGap_quadraticEncoder, hε]
    grind only
  · refine le_trans ?_ (W.le_recoveryError_quadraticEncoder _ _ _ (by grind only) hQ)
    rw [norm_zero]
    grind only

end LeJEPA.OUPair
