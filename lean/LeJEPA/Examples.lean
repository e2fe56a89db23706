import LeJEPA.Converse
import LeJEPA.Model
import LeJEPA.Planning
import LeJEPA.Quadratic

/-!
# Instances of Theorems 2 and 4

A law on each side of Theorem 2's equivalence, and a control problem with Gaussian noise that meets
the hypotheses of Theorem 4.
-/

namespace LeJEPA

variable {K : Type} [OrderedField K] {n : Nat}

/-- The fair coin with the values `1` and `-1`. -/
def coin (K : Type) [OrderedField K] : Expectation K K where
  expect f := (f 1 + f (-1)) / 2
  Integrable _ := True
  MemL2 _ := True
  integrable := by constructor <;> intros <;> trivial
  memL2 := by constructor <;> intros <;> trivial
  integrable_mul _ _ := trivial
  expect_one := by grind
  expect_add := by grind
  expect_const_mul := by grind
  expect_mul_self_nonneg {f} _ := by grind [mul_self_nonneg (f 1), mul_self_nonneg (f (-1))]

/-- The coin has mean `0` and variance `1`, but its fourth moment is `1` and not `3`. -/
theorem not_hasGaussianMoments_coin (μ v : K) : ¬HasGaussianMoments (coin K) (fun x => x) μ v := by
  intro h
  have h₁ := h 1
  have h₂ := h 2
  have h₄ := h 4
  simp only [coin, gaussianMoment] at h₁ h₂ h₄
  grind

variable [Complete K]

/-- Steer `x ↦ x + a + noise` towards the origin. -/
noncomputable def steering (K : Type) [OrderedField K] [Complete K] (n : Nat) :
    Control K n (Vec K n) where
  next x a := (stdGaussian K n).map (x + a + ·)
  stageCost x _ := ‖x‖ ^ 2
  terminalCost x := ‖x‖ ^ 2

theorem isInvariant_steering : (steering K n).IsInvariant :=
  fun _ x hR => by simp only [steering, hR.norm_mulVec x, and_self]

theorem expect_sq_norm_add (m : Vec K n) : 𝔼 w ∼ stdGaussian K n, ‖m + w‖ ^ 2 = ‖m‖ ^ 2 + n := by
  have affine (i : Fin n) : IsPolynomial fun w : Vec K n => m i + w i := .add (.const _) (.coord i)
  simp only [sq_norm, inner_vec, add_apply]
  rw [(stdGaussian K n).expect_sum fun i => (affine i).mul (affine i)]
  rw [← mul_one (n : K), ← sum_const, ← sum_add_distrib]
  refine sum_congr fun i => ?_
  simpa only [Expectation.pairing, one_mul, kronecker_self] using
    isStdGaussian_stdGaussian.isGaussianPair.pairing_affine (m i) 1 (m i) 1 i i

/-- With one step to go, it is best to aim at the origin. -/
theorem isOptimalPlan_steering (x : Vec K n) : (steering K n).IsOptimalPlan x [fun i => -x i] := by
  intro other hlength
  obtain ⟨a, rfl⟩ := List.length_eq_one_iff.mp hlength
  have cancel : (x + fun i => -x i) = fun _ => 0 := funext fun i => show x i + -x i = 0 by grind
  simp only [List.map, Control.cost, steering, Expectation.map, expect_sq_norm_add]
  rw [cancel, norm_zero]
  grind only [sq_nonneg ‖x + a‖]

end LeJEPA
