import LeJEPA.TimeScales.Slowest

/-!
# Theorem 6, output by output

Suppose that the outputs before `k` are as slow as they can be. They are then linear, and by a count
of dimensions they span the latents slower than `ρₖ`. So a polynomial in those latents is almost
surely one in the earlier outputs, and Theorem 6 applies to the output `k`.

## Main results

* `OUWorld.IsEncoder.sequential_step`: that induction.
* `IsStdGaussian.expect_mul_restrict`: the outputs of a Gaussian embedding meet its hypothesis.
-/

namespace LeJEPA

open Matrix Expectation

variable {K Ω : Type} [OrderedField K] {m n : Nat} {P : Expectation K Ω} {p : Vec K n → K}
  {S : Fin n → Prop}

theorem isPolynomial_restrict {T : Vec K m → Vec K n} (hT : ∀ j, IsPolynomial (T · j)) (j : Fin n) :
    IsPolynomial fun w => restrict S (T w) j := by
  by_cases hj : S j
  · simpa only [restrict_of_mem hj] using hT j
  · simpa only [restrict_of_not_mem hj] using .const 0

theorem IsStdGaussian.expect_mul_restrict {w : Ω → Vec K n} (hw : IsStdGaussian P w) {i : Fin n}
    (hi : ¬S i) (hp : IsPolynomial p) : 𝔼 ω ∼ P, w ω i * p (restrict S (w ω)) = 0 := by
  suffices HasPartial i (fun x => p (restrict S x)) fun _ => 0 from
    (hw.stein this).trans (P.expect_const 0)
  induction hp with
  | const c => exact .const c
  | coord j =>
    by_cases hj : S j
    · exact (HasPartial.coord j).congr (fun x => (restrict_of_mem hj x).symm)
        fun _ => kronecker_of_ne fun h => hi (h ▸ hj)
    · simpa only [restrict_of_not_mem hj] using .const 0
  | add _ _ ihf ihg => exact (ihf.add ihg).congr_deriv fun _ => add_zero 0
  | mul _ _ ihf ihg => exact (ihf.mul ihg).congr_deriv fun _ => by grind only

/-- Polynomial maps `T` and `U` that agree almost surely can replace each other in a polynomial. -/
theorem Expectation.expect_mul_comp_congr {X : Ω → Vec K m} {T U : Vec K m → Vec K n}
    (moments : ∀ q, IsPolynomial q → P.MemL2 fun ω => q (X ω)) (hT : ∀ j, IsPolynomial (T · j))
    (hU : ∀ j, IsPolynomial (U · j)) (agree : ∀ j, 𝔼 ω ∼ P, (T (X ω) j - U (X ω) j) ^ 2 = 0)
    (hp : IsPolynomial p) {q : Vec K m → K} (hq : IsPolynomial q) :
    𝔼 ω ∼ P, q (X ω) * p (T (X ω)) = 𝔼 ω ∼ P, q (X ω) * p (U (X ω)) := by
  let lift {q} (hq : IsPolynomial q) : P.L2 := ⟨fun ω => q (X ω), moments q hq⟩
  induction hp generalizing q with
  | const c => rfl
  | coord j =>
    have small := sq_inner_le (lift hq) (lift (hT j) - lift (hU j))
    rw [← L2.expect_sq_sub, show 𝔼 ω ∼ P, (lift (hT j) ω - lift (hU j) ω) ^ 2 = 0 from agree j,
      mul_zero, inner_sub_right] at small
    exact Lean.Grind.AddCommGroup.sub_eq_zero_iff.mp (eq_zero_of_sq_nonpos small)
  | add hf hg ihf ihg =>
    have integrable {g} (hg : IsPolynomial g) := (lift hq).integrable_mul (lift hg)
    simp only [left_distrib]
    rw [P.expect_add (integrable (hf.comp hT)) (integrable (hg.comp hT))]
    rw [P.expect_add (integrable (hf.comp hU)) (integrable (hg.comp hU))]
    exact congr (congrArg _ (ihf hq)) (ihg hq)
  | mul hf hg ihf ihg =>
    simp only [← mul_assoc]
    rw [ihg (hq.mul (hf.comp hT))]
    refine .trans (P.expect_congr ?_) ((ihf (hq.mul (hg.comp hU))).trans (P.expect_congr ?_))
    all_goals grind only

namespace OUWorld

variable [Complete K] {ρ : Vec K n} {W : OUWorld n ρ} {h : Vec K n → Vec K n} {r : K}

namespace IsEncoder

variable (hh : W.IsEncoder h) (hcov : W.cov h = 𝟙)
include hh hcov

private theorem inner_sub_combination (j : Fin n) :
    let c := restrict S (W.linearPart h · j)
    let rest := W.ofPolynomial (.coord j) - L2.combination c fun i => (hh i).view
    ⟪rest, rest⟫ = 1 - ⟪c, c⟫ := by
  intro c rest
  have orthonormal (i l) : ⟪(hh i).view, (hh l).view⟫ = kronecker i l :=
    congrFun (congrFun hcov i) l
  have cross : ⟪c, fun i => ⟪W.ofPolynomial (.coord j), (hh i).view⟫⟫ = ⟪c, c⟫ :=
    sum_congr fun i => by
      by_cases hi : S i
      · exact congrArg (c i * ·)
          ((inner_comm ..).trans (restrict_of_mem hi (W.linearPart h · j)).symm)
      · simp only [c, restrict_of_not_mem hi, inner_eq_mul, zero_mul]
  rw [inner_sub_sub_self, inner_coord, kronecker_self, inner_comm (W.ofPolynomial _)]
  simp only [L2.inner_combination, cross, orthonormal, inner_vec c (kronecker _), sum_mul_kronecker]
  grind only

/-- The slow outputs are orthonormal and as many as the slow latents, so they span those. -/
private theorem spans (linear : ∀ i, r < ρ i → (hh i).IsLinearAt (ρ i)) {j : Fin n} (hj : r < ρ j) :
    𝔼 ω ∼ W.P, (W.z ω j - ⟪restrict (r < ρ ·) (W.linearPart h · j), h (W.z ω)⟫) ^ 2 = 0 := by
  let S := (r < ρ ·)
  let c (j) := restrict S (W.linearPart h · j)
  have rows (i) : ∑ j, c j i * c j i = restrict S (fun _ => 1) i := by
    by_cases hi : S i
    · have := (W.nonlinearVariance_output h i).symm.trans (linear i hi).1
      simp only [hcov, identity_apply, kronecker_self, pow_two] at this
      simp only [c, restrict_of_mem hi]
      grind only
    · simp only [c, restrict_of_not_mem hi, mul_zero, sum_const]
  have columns (j) : 0 ≤ restrict S (fun _ => 1) j - ⟪c j, c j⟫ := by
    by_cases hj : S j
    · rw [restrict_of_mem hj, ← hh.inner_sub_combination hcov j]
      exact inner_self_nonneg _
    · rw [restrict_of_not_mem hj, inner_vec, sum_eq_zero fun i => ?_, sub_self]
      · exact le_refl _
      by_cases hi : S i
      · have : W.linearPart h i j = 0 := Classical.not_not.mp fun present =>
          hj (show r < ρ j from (linear i hi).2 j present ▸ hi)
        simp only [c, restrict_of_mem hi, this, mul_zero]
      · simp only [c, restrict_of_not_mem hi, mul_zero]
  have full := eq_zero_of_sum_nonpos columns (by
    simp only [sum_sub_distrib, inner_vec]
    rw [sum_comm]
    simp only [rows, sub_self, le_refl]) j
  rw [restrict_of_mem (S := S) hj, ← hh.inner_sub_combination hcov j, ← L2.expect_sq_sub] at full
  exact full

private theorem avoids (moments : W.HasMoments h) (sequential : W.IsSequential h) {k : Fin n}
    (earlier : ∀ i, r < ρ i → i < k ∧ (hh i).IsLinearAt (ρ i)) : W.Avoids (h · k) (r < ρ ·) := by
  intro p hp
  let S := (r < ρ ·)
  let decode (y : Vec K n) := restrict S fun j => ⟪restrict S (W.linearPart h · j), y⟫
  have polynomial : ∀ j, IsPolynomial (decode · j) := isPolynomial_restrict fun _ => .inner _
  have early (y : Vec K n) : decode (restrict (· < k) y) = decode y :=
    congrArg (restrict S) <| funext fun j => sum_congr fun i => by
      by_cases hi : S i
      · rw [restrict_of_mem (S := (· < k)) (earlier i hi).1]
      · simp only [restrict_of_not_mem hi, inner_eq_mul, zero_mul]
  have replace := W.P.expect_mul_comp_congr moments
    (T := fun w => restrict S fun j => w (j.castAdd n))
    (U := fun w => decode fun i => w (i.natAdd n))
    (isPolynomial_restrict fun _ => .coord _) (fun j => (polynomial j).comp fun _ => .coord _)
    (fun j => ?_) hp (.coord (k.natAdd n))
  · have new := sequential k _ (hp.comp polynomial)
    simp only [early] at new
    simp only [Fin.addCases_left, Fin.addCases_right] at replace
    exact replace.trans new
  by_cases hj : S j
  · simpa only [decode, restrict_of_mem hj, Fin.addCases_left, Fin.addCases_right] using
      hh.spans hcov (fun i hi => (earlier i hi).2) hj
  · simp only [decode, restrict_of_not_mem hj, sub_self, pow_two, mul_zero, W.P.expect_const]

theorem sequential_step (moments : W.HasMoments h) (sequential : W.IsSequential h)
    (sorted : ∀ i j, i ≤ j → ρ j ≤ ρ i) (k : Fin n)
    (slowest : ∀ i < k, ρ i ≤ W.correlation (h · i)) :
    W.correlation (h · k) ≤ ρ k ∧ (ρ k ≤ W.correlation (h · k) → (hh k).IsLinearAt (ρ k)) := by
  refine (hh.avoids hcov moments sequential fun i hi => ?_).isLinear (hh k) (W.pos k) ?_
  · have before : i < k := Fin.not_le.mp fun after => by grind only [sorted k i after]
    exact ⟨before, (sequential_step moments sequential sorted i fun l hl =>
      slowest l (Fin.lt_trans hl before)).2 (slowest i before)⟩
  · simp only [pow_two]
    exact (congrFun (congrFun hcov k) k).trans (kronecker_self k)
termination_by k.val

/-- A white encoder with no nonlinear energy is its own linear part, and that is orthogonal. -/
theorem isOrthogonal_linearPart (linear : W.nonlinearEnergy h = 0) :
    IsOrthogonal (W.linearPart h) ∧ W.recoveryError h (W.linearPart h) = 0 := by
  obtain ⟨Q, hQ, bound, _⟩ :=
    hh.exists_withinBounds (Nat.le_refl n) (linear ▸ le_refl _ : _ ≤ (0 : K))
  rw [hh.recoveryError_eq, hcov, norm_sub_self, linear, sq_norm] at bound
  rw [hh.recoveryError_eq, norm_sub_self, linear, eq_of_inner_nonpos (B := Q) (A := W.linearPart h)
    (by grind only)]
  exact ⟨hQ.isOrthogonal, by grind only⟩

end IsEncoder

end OUWorld

end LeJEPA
