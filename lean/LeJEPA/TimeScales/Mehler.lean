import LeJEPA.Hermite.Mehler
import LeJEPA.Definitions.TimeScales

/-!
# Mehler's formula with a correlation for each latent

## Main results

* `OUWorld.isStdGaussian_z'`: the second view is a standard Gaussian too.
* `OUWorld.expect_multiHermite_mul`: the Hermite term `α` has the correlation `∏ ρᵢ ^ αᵢ`.
* `OUWorld.correlation_eq`: Parseval's identity, weighted by those correlations.
-/

namespace LeJEPA

open MultiIndex

variable {K : Type} [OrderedField K] {n : Nat} {ρ : Vec K n} {f f' g g' : Vec K n → K} {i : Fin n}

/-- The product `∏ ρᵢ ^ αᵢ`. -/
def MultiIndex.power (α : MultiIndex n) (ρ : Vec K n) : K := ∏ i, ρ i ^ α i

theorem MultiIndex.power_zero : power zero ρ = 1 := prod_eq_one fun _ => pow_zero _

theorem MultiIndex.power_raise (α : MultiIndex n) (i : Fin n) :
    (raise α i).power ρ = ρ i * α.power ρ := by
  rw [power, raise, prod_update fun j d => ρ j ^ d, power]
  rw [prod_eq_mul_prod_erase (fun j => ρ j ^ α j) i, pow_succ, mul_comm _ (ρ i), mul_assoc]

/-- `mix`, with weights of its own for each coordinate. -/
def mixEach (a b : Vec K n) (w : Vec K (n + n)) : Vec K n := fun i => mix (a i) (b i) w i

theorem IsPolynomial.comp_mixEach (hf : IsPolynomial f) (a b : Vec K n) :
    IsPolynomial fun w => f (mixEach a b w) :=
  hf.comp fun j => (coord j).comp_mix (a j) (b j)

theorem HasPartial.comp_mixEach (hf : HasPartial i f f') (a b : Vec K n) :
    HasPartial (i.castAdd n) (fun w => f (mixEach a b w)) (fun w => a i * f' (mixEach a b w)) ∧
      HasPartial (i.natAdd n) (fun w => f (mixEach a b w)) fun w => b i * f' (mixEach a b w) := by
  have diagonal (c : Vec K n) (j) : c j * kronecker i j = c i * kronecker i j := by
    grind only [kronecker]
  exact ⟨hf.comp fun j => diagonal a j ▸ ((coord j).comp_mix (a j) (b j)).1,
    hf.comp fun j => diagonal b j ▸ ((coord j).comp_mix (a j) (b j)).2⟩

theorem IsStdGaussian.mixEach {Ω : Type} {P : Expectation K Ω} {w : Ω → Vec K (n + n)}
    (hw : IsStdGaussian P w) {a b : Vec K n} (hab : ∀ i, a i ^ 2 + b i ^ 2 = 1) :
    IsStdGaussian P fun ω => mixEach a b (w ω) := by
  refine ⟨fun hf => hw.memL2 (hf.comp_mixEach a b), fun {i f f'} hf => ?_⟩
  have times (k) := hw.integrable ((IsPolynomial.coord k).mul (hf.isPolynomial.comp_mixEach a b))
  have deriv := hw.integrable (hf.isPolynomial_deriv.comp_mixEach a b)
  rw [P.expect_linear (a i) (b i) (times (i.castAdd n)) (times (i.natAdd n)) fun ω => by
    show (a i * _ + b i * _) * _ = _
    rw [right_distrib, mul_assoc, mul_assoc]]
  rw [hw.stein (hf.comp_mixEach a b).1, hw.stein (hf.comp_mixEach a b).2]
  rw [P.expect_const_mul _ deriv, P.expect_const_mul _ deriv]
  grind only [hab i]

namespace OUWorld

variable (W : OUWorld n ρ)

/-- The same latent and noise with one correlation, for the facts that concern `z` alone. -/
def pair : OUPair n (1 / 2 : K) := { W with pos := by grind, lt_one := by grind }

theorem memL2_z (hf : IsPolynomial f) : W.P.MemL2 fun ω => f (W.z ω) := W.pair.memL2_z hf

theorem isGaussianPair_z : IsGaussianPair W.P 1 W.z W.z := W.pair.isGaussianPair_z

variable [Complete K]

theorem z'_eq_mixEach :
    W.z' = fun ω => mixEach ρ (fun i => √(1 - ρ i ^ 2)) (Fin.addCases (W.z ω) (W.η ω)) := by
  funext ω i
  rw [mixEach, mix, Fin.addCases_left, Fin.addCases_right, z']

theorem isStdGaussian_z' : IsStdGaussian W.P W.z' := by
  rw [z'_eq_mixEach]
  refine W.isStdGaussian.mixEach fun i => ?_
  have := sq_le_sq (le_of_lt (W.pos i)) (le_of_lt (W.lt_one i))
  rw [sq_sqrt (by grind only)]
  grind only

theorem integrable_mul (hf : IsPolynomial f) (hg : IsPolynomial g) :
    W.P.Integrable fun ω => f (W.z ω) * g (W.z' ω) :=
  W.P.integrable_mul (W.memL2_z hf) (W.isStdGaussian_z'.memL2 hg)

/-- Across the step, the raising operator `xᵢ - ∂ᵢ` is adjoint to `ρᵢ ∂ᵢ`. -/
theorem expect_raise_mul (hf : HasPartial i f f') (hg : HasPartial i g g') :
    𝔼 ω ∼ W.P, (W.z ω i * f (W.z ω) - f' (W.z ω)) * g (W.z' ω) =
      ρ i * 𝔼 ω ∼ W.P, f (W.z ω) * g' (W.z' ω) := by
  have adjoint := W.isStdGaussian.isGaussianPair.pairing_coord_mul_sub (hf.comp_mix 1 0).1
    (hg.comp_mixEach ρ fun i => √(1 - ρ i ^ 2)).1
  have first (ω) : mix 1 0 (Fin.addCases (W.z ω) (W.η ω)) = W.z ω :=
    (congrFun W.pair.z_eq_mix ω).symm
  simp only [Expectation.pairing, first, ← congrFun W.z'_eq_mixEach, Fin.addCases_left, one_mul,
    mul_left_comm _ (ρ i)] at adjoint
  rw [adjoint, W.P.expect_const_mul _ (W.integrable_mul hf.isPolynomial hg.isPolynomial_deriv)]

/-- Mehler's formula. -/
theorem expect_multiHermite_mul (α β : MultiIndex n) :
    𝔼 ω ∼ W.P, multiHermite α (W.z ω) * multiHermite β (W.z' ω) =
      kronecker α β * (α.power ρ * α.factorial) := by
  induction α using MultiIndex.induction generalizing β with
  | zero =>
    simpa only [Expectation.pairing, multiHermite_zero, power_zero, factorial_zero, mul_one] using
      W.isStdGaussian_z'.isGaussianPair.pairing_zero_multiHermite β
  | raise α i ih =>
    have poly := isPolynomial_multiHermite (K := K) (n := n)
    simp only [multiHermite_raise, mul_left_comm (multiHermite α _),
      W.expect_raise_mul (hasPartial_multiHermite α i) (hasPartial_multiHermite β i)]
    rw [W.P.expect_const_mul _ (W.integrable_mul (poly _) (poly _)), ih]
    rw [← mul_assoc (β i : K), natCast_mul_kronecker_lower, power_raise, factorial_raise]
    grind only

theorem correlation_eq {s : Series K n} (hs : s.Expands f) :
    W.correlation f = s.sq.eval fun α => α.power ρ * α.factorial := by
  have poly := isPolynomial_multiHermite (K := K) (n := n)
  have term (k) : 𝔼 ω ∼ W.P, multiHermite (s.index k) (W.z ω) * f (W.z' ω) =
      s.coeff k * ((s.index k).power ρ * (s.index k).factorial) := by
    simp only [hs _, Series.eval, mul_sum, mul_left_comm _ (s.coeff _)]
    rw [W.P.expect_sum_mul _ fun _ => W.integrable_mul (poly _) (poly _)]
    simp only [expect_multiHermite_mul, kronecker_comm (s.index k)]
    exact s.eval_kronecker_mul k fun _ => (s.index k).power ρ * (s.index k).factorial
  simp only [correlation, hs (W.z _), Series.eval, sum_mul, mul_assoc]
  rw [W.P.expect_sum_mul _ fun _ => W.integrable_mul (poly _) hs.isPolynomial]
  simp only [term, Series.sq, pow_two, mul_assoc]

theorem inClosure_of_isPolynomial (hf : IsPolynomial f) : W.InClosure f :=
  ⟨W.memL2_z hf, W.isStdGaussian_z'.memL2 hf, fun t ht => ⟨f, hf, by
    simp only [sub_self, pow_two, mul_zero, W.P.expect_const, le_of_lt ht, and_self]⟩⟩

end OUWorld

end LeJEPA
