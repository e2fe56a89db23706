import LeJEPA.Approx

/-!
# Theorem 1: linear identifiability

Among the encoders with zero mean and identity covariance, the alignment loss is at least
`2 (1 - ρ) n`, and the encoders that reach it are exactly the orthogonal maps of the latent. That
they are orthogonal is Theorem 3 at `δ = ε = 0`.

The Hermite theory behind it is in three files:

* `LeJEPA.Hermite.Basic`: the polynomials, and that they span.
* `LeJEPA.Hermite.Mehler`: their orthogonality, and the eigenvalue `ρ ^ d`.
* `LeJEPA.Hermite.Gap`: the spectral gap `ρ (1 - ρ)` in `n` dimensions.
-/

namespace LeJEPA.OUPair

open Matrix

variable {K : Type} [OrderedField K] {n : Nat} {ρ : K} (W : OUPair n ρ) {h : Vec K n → Vec K n}

theorem mean_mulVec (Q : Matrix K n) (i : Fin n) : W.mean (Q *ᵥ ·) i = 0 := W.expect_linear (Q i)

theorem cov_mulVec (Q : Matrix K n) : W.cov (Q *ᵥ ·) = Q ⬝ Qᵀ := by
  refine ext fun i j => ?_
  have := W.inner_linear (Q i) (W.linear (Q j))
  rw [linearCoeffs_linear] at this
  simp only [cov, mean_mulVec, sub_zero]
  exact this

variable [Complete K]

theorem isEncoder_mulVec (Q : Matrix K n) : W.IsEncoder (Q *ᵥ ·) :=
  fun i => W.inClosure_of_isPolynomial (.inner (Q i))

theorem recoveryError_mulVec (Q : Matrix K n) : W.recoveryError (Q *ᵥ ·) Q = 0 := by
  simp only [recoveryError, norm_sub_self, pow_two, mul_zero, W.P.expect_const]

variable {W}

theorem alignmentGap_of_white (hcov : W.cov h = 𝟙) :
    W.alignmentGap h = W.loss h - 2 * (1 - ρ) * n := by
  rw [alignmentGap, hcov, trace_identity]

namespace IsEncoder

variable (hh : W.IsEncoder h)
include hh

theorem le_loss (hcov : W.cov h = 𝟙) : 2 * (1 - ρ) * n ≤ W.loss h := by
  grind only [hh.alignmentGap_nonneg, alignmentGap_of_white hcov]

/-- An encoder that is linear has no alignment gap. -/
theorem alignmentGap_eq_zero {Q : Matrix K n} (hQ : W.recoveryError h Q = 0) :
    W.alignmentGap h = 0 := by
  have linear := le_antisymm (hQ ▸ hh.nonlinearEnergy_le_recoveryError Q) hh.nonlinearEnergy_nonneg
  have := hh.alignmentGap_mem.2
  rw [linear, mul_zero] at this
  exact le_antisymm this hh.alignmentGap_nonneg

theorem loss_eq_iff (hmean : ∀ i, W.mean h i = 0) (hcov : W.cov h = 𝟙) :
    W.loss h = 2 * (1 - ρ) * n ↔ ∃ Q, IsOrthogonal Q ∧ W.recoveryError h Q = 0 := by
  rw [← Lean.Grind.AddCommGroup.sub_eq_zero_iff, ← alignmentGap_of_white hcov]
  refine ⟨fun hδ => ?_, fun ⟨_, _, hQ⟩ => hh.alignmentGap_eq_zero hQ⟩
  exact hh.exists_recoveryError_eq_zero hmean hδ (by rw [whiteningError, hcov, norm_sub_self])

end IsEncoder

end LeJEPA.OUPair
