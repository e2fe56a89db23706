import LeJEPA.Definitions.Dirichlet
import LeJEPA.Quadratic
import LeJEPA.TimeScales.Orthonormal

/-!
# The Dirichlet energy of a polynomial encoder

A Hermite term of degree `d` has `d` times as much Dirichlet energy as variance. So the energy of an
encoder is at least its total variance plus its nonlinear variance.

## Main results

* `IsGaussianPair.poincare`: the Gaussian Poincaré inequality, with its remainder.
* `HasJacobian.le_dirichletEnergy`: the same for an encoder.
* `HasJacobian.eq_affine`: a polynomial encoder with no nonlinear variance is affine everywhere.
-/

namespace LeJEPA

open Matrix MultiIndex Expectation

variable {K Ω : Type} [OrderedField K] {n : Nat} {ρ : K}

namespace IsGaussianPair

variable {P : Expectation K Ω} {x : Ω → Vec K n} (hx : IsGaussianPair P 1 x x) {f f' : Vec K n → K}
  {s : Series K n}
include hx

/-- The operator `(xⱼ - ∂ⱼ) ∂ⱼ` multiplies the term `α` by `αⱼ`. -/
theorem pairing_partial (hs : s.Expands f) {j : Fin n} (hf : HasPartial j f f') :
    P.pairing x x f' f' = s.sq.eval fun α => α j * α.factorial := by
  have expansion := hf.unique
    (.sum fun k => (hasPartial_multiHermite (s.index k) j).const_mul (s.coeff k)) hs
  have term (k) : (s.index k j : K) * P.pairing x x (multiHermite (lower (s.index k) j)) f' =
      s.index k j * (s.coeff k * (s.index k).factorial) := by
    by_cases absent : s.index k j = 0
    · rw [absent, natCast_zero, zero_mul, zero_mul]
    have adjoint := hx.pairing_raise (lower (s.index k) j) hf
    rw [raise_lower absent, one_mul, P.pairing_comm, hx.pairing_series_multiHermite hs] at adjoint
    rw [← adjoint, s.eval_kronecker_mul, one_pow, one_mul]
  rw [pairing, P.expect_congr fun ω => congrArg (· * f' (x ω)) (expansion (x ω))]
  simp only [sum_mul, ← mul_assoc (s.coeff _), mul_assoc (s.coeff _ * _)]
  rw [P.expect_sum_mul _ fun _ => hx.integrable (isPolynomial_multiHermite _) hf.isPolynomial_deriv]
  refine sum_congr fun k => ?_
  rw [mul_assoc, ← pairing, term]
  show _ = s.coeff k ^ 2 * (s.index k j * (s.index k).factorial)
  grind only

omit hx in
private theorem natCast_degree (α : MultiIndex n) : ((degree α : Nat) : K) = ∑ j, (α j : K) := by
  induction n with
  | zero => exact natCast_zero
  | succ n ih => exact (Lean.Grind.Semiring.natCast_add ..).trans (congrArg _ (ih _))

/-- The energy is at least twice the variance, less the linear variance. -/
theorem poincare {gradient : Fin n → Vec K n → K} (hf : IsPolynomial f)
    (partials : ∀ j, HasPartial j f (gradient j)) :
    2 * P.pairing x x f f ≤ ∑ j, P.pairing x x (gradient j) (gradient j) +
      2 * (𝔼 ω ∼ P, f (x ω)) ^ 2 + ∑ j, (𝔼 ω ∼ P, f (x ω) * x ω j) ^ 2 := by
  obtain ⟨s, hs⟩ := hf.exists_series
  have energy : ∑ j, P.pairing x x (gradient j) (gradient j) =
      s.sq.eval fun α => (degree α : Nat) * α.factorial := by
    simp only [hx.pairing_partial hs (partials _), Series.eval, natCast_degree, sum_mul, mul_sum]
    exact sum_comm _
  rw [energy, hx.pairing_self hs, hx.sq_expect hs, hx.sum_sq_expect_mul_coord hs]
  simp only [← Series.eval_const_mul, ← Series.eval_add, ← mul_assoc, ← right_distrib, one_pow]
  refine s.sq_eval_le fun α => mul_le_mul_of_nonneg_right ?_ α.factorial_nonneg
  obtain _ | _ | d := degree α
  all_goals simp only [kronecker, natCast_succ, natCast_zero, Nat.reduceEqDiff, if_true, if_false]
  · grind only
  · grind only
  · grind only [natCast_nonneg (K := K) d]

/-- A polynomial that is zero almost surely is zero everywhere. -/
theorem eq_zero_of_pairing_self (hf : IsPolynomial f) (null : P.pairing x x f f = 0) (v : Vec K n) :
    f v = 0 := by
  obtain ⟨s, hs⟩ := hf.exists_series
  have factorial (α : MultiIndex n) : α.factorial ≠ (0 : K) := by
    induction α using MultiIndex.induction with
    | zero => exact factorial_zero (K := K) ▸ ne_of_gt zero_lt_one
    | raise α i ih =>
      have : ((α i + 1 : Nat) : K) ≠ 0 := Lean.Grind.Field.natCast_ne_zero (Nat.succ_ne_zero _)
      rw [factorial_raise]
      exact fun h => (Lean.Grind.Field.of_mul_eq_zero h).elim this ih
  simp only [hx.pairing_self hs, one_pow, one_mul] at null
  refine (hs v).trans (sum_eq_zero fun k => ?_)
  have term : s.coeff k ^ 2 * (s.index k).factorial = 0 := eq_zero_of_sum_nonpos
    (fun k => mul_nonneg (sq_nonneg (s.coeff k)) (s.index k).factorial_nonneg) (null ▸ le_refl _) k
  have : s.coeff k = 0 := by grind only [factorial (s.index k)]
  rw [this, zero_mul]

end IsGaussianPair

namespace HasJacobian

variable [Complete K] (W : OUPair n ρ) {h : Vec K n → Vec K n} {J : Vec K n → Matrix K n}
  (hJ : HasJacobian h J)
include hJ

theorem isEncoder : W.IsEncoder h := fun i => W.inClosure_of_isPolynomial (hJ i i).isPolynomial

theorem dirichletEnergy_eq :
    W.dirichletEnergy J = ∑ i, ∑ j, W.P.pairing W.z W.z (J · i j) (J · i j) := by
  have integrable (i j) := W.isGaussianPair_z.integrable (hJ i j).isPolynomial_deriv
    (hJ i j).isPolynomial_deriv
  simp only [OUPair.dirichletEnergy, sq_norm, inner_matrix]
  rw [W.P.expect_sum fun i => W.P.integrable.sum (integrable i)]
  exact sum_congr fun i => W.P.expect_sum (integrable i)

theorem le_dirichletEnergy : trace (W.cov h) + W.nonlinearEnergy h ≤ W.dirichletEnergy J := by
  rw [hJ.dirichletEnergy_eq, OUPair.nonlinearEnergy, trace, trace, ← sum_add_distrib]
  refine sum_le_sum fun i => ?_
  have poincare := W.isGaussianPair_z.poincare (hJ i i).isPolynomial (hJ i)
  simp only [sub_apply, (hJ.isEncoder W).cov_self, mul_transpose_apply, inner_vec, ← pow_two]
  simp only [L2.inner_def, OUPair.InClosure.view, OUPair.mean, OUPair.linearPart]
  rw [pairing] at poincare
  grind only

theorem eq_affine (hcov : W.cov h = 𝟙) (linear : W.nonlinearEnergy h ≤ 0) :
    IsOrthogonal (W.linearPart h) ∧ ∀ x, h x = W.linearPart h *ᵥ x + W.mean h := by
  have hh := hJ.isEncoder W
  rw [OUPair.nonlinearEnergy, ← hh.gram_residual] at linear
  have null := eq_zero_of_sum_nonpos (fun i => inner_self_nonneg (hh.residual i)) linear
  refine ⟨HasOrthonormalRows.isOrthogonal fun i j => ?_, fun x => funext fun i => ?_⟩
  · have small := sq_inner_le (hh.residual i) (hh.residual j)
    rw [null, zero_mul] at small
    have : (W.cov h - W.linearPart h ⬝ (W.linearPart h)ᵀ) i j = 0 :=
      hh.gram_residual ▸ eq_zero_of_sq_nonpos small
    rw [hcov] at this
    exact (Lean.Grind.AddCommGroup.sub_eq_zero_iff.mp this).symm
  · have := W.isGaussianPair_z.eq_zero_of_pairing_self (isSubspace_isPolynomial.sub
      (isSubspace_isPolynomial.sub (hJ i i).isPolynomial (.const (W.mean h i)))
      (.inner (W.linearPart h i))) (null i) x
    rw [add_apply, mulVec_apply]
    grind only

theorem dirichletEnergy_of_affine {Q : Matrix K n} {c : Vec K n} (hQ : IsOrthogonal Q)
    (affine : ∀ x, h x = Q *ᵥ x + c) : W.dirichletEnergy J = n := by
  have constant (x) : J x = Q := ext fun i j => by
    rw [(hJ i j).unique ((HasPartial.sum fun l => (HasPartial.coord l).const_mul (Q i l)).add
      (.const (c i))) (fun x => congrFun (affine x) i) x, add_zero, sum_mul_kronecker]
  simp only [OUPair.dirichletEnergy, constant, sq_norm, hQ.inner_self, W.P.expect_const]

end HasJacobian

/-- Squaring each latent doubles the energy. -/
theorem OUPair.dirichletEnergy_quadratic [Complete K] (W : OUPair n ρ) :
    let h := quadraticEncoder (n := n) (fun _ => 0) 0 √(1 / 2 : K)
    W.cov h = 𝟙 ∧ ∃ J, HasJacobian h J ∧ W.dirichletEnergy J = 2 * n := by
  intro h
  have half := sq_sqrt (a := (1 / 2 : K)) (by grind)
  have hJ : HasJacobian h fun x i j => kronecker j i * 0 + kronecker j i * (2 * √(1 / 2)) * x i :=
    fun i j => by
      simpa only [h, quadraticEncoder_apply, zero_add] using hasPartial_quadratic 0 _ j i
  refine ⟨(W.cov_quadraticEncoder ..).trans (ext fun i j => ?_), _, hJ, ?_⟩
  · simp only [smul_apply, smul_eq_mul]
    grind only
  · rw [hJ.dirichletEnergy_eq, mul_comm 2 (n : K), ← sum_const]
    refine sum_congr fun i => .trans (sum_congr fun j => ?_) (sum_kronecker_mul i fun _ => 2)
    rw [W.isGaussianPair_z.pairing_affine]
    grind only [kronecker]

end LeJEPA
