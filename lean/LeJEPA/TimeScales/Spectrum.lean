import LeJEPA.Encoder
import LeJEPA.TimeScales.Mehler

/-!
# How slow a function can be

Suppose that every Hermite term of degree two or more is absent from `f`, or has a correlation of at
most `c`. Then the nonlinear part of `f` has a correlation of at most `c`. A polynomial near `f` may
hold the absent terms, but by Bessel's inequality only with a weight below its distance from `f`.

## Main results

* `OUWorld.InClosure.correlation_le`: that bound, from which all the theorems here follow.
* `OUWorld.InClosure.correlation_le_of_le`: the case `c = r²`, where `r` is the largest `ρᵢ`.
-/

namespace LeJEPA

open MultiIndex Expectation

variable {K : Type} [OrderedField K] {n : Nat} {ρ : Vec K n} {f : Vec K n → K} {c r : K}

namespace OUWorld

variable (W : OUWorld n ρ)

include W in
theorem power_mem (α : MultiIndex n) : 0 ≤ α.power ρ ∧ α.power ρ ≤ 1 := by
  induction α using MultiIndex.induction with
  | zero => grind only [power_zero (ρ := ρ)]
  | raise α i ih =>
    have pos := le_of_lt (W.pos i)
    rw [power_raise]
    grind only [mul_nonneg pos ih.1, mul_le_mul_of_nonneg_left ih.2 pos, W.lt_one i]

include W in
/-- A term of degree two or more is no slower than the product of two of its latents. -/
theorem power_le {α : MultiIndex n} {i j : Fin n} {a b : K} (hi : ρ i ≤ a) (hj : ρ j ≤ b) :
    (raise (raise α j) i).power ρ ≤ a * b := by
  have pos (i) := le_of_lt (W.pos i)
  have h₁ := mul_le_mul_of_nonneg_left (W.power_mem α).2 (mul_nonneg (pos i) (pos j))
  have h₂ := mul_le_mul_of_nonneg_left hj (pos i)
  have h₃ := mul_le_mul_of_nonneg_right hi (le_trans (pos j) hj)
  rw [power_raise, power_raise]
  grind only

/-- A polynomial of the latent, in `L²`. -/
def ofPolynomial (hf : IsPolynomial f) : W.P.L2 := ⟨fun ω => f (W.z ω), W.memL2_z hf⟩

/-- A Hermite polynomial of the latent, in `L²`. -/
def hermiteTerm (α : MultiIndex n) : W.P.L2 := W.ofPolynomial (isPolynomial_multiHermite α)

/-- The coefficients of the best linear approximation of `u`. -/
def linearCoeffs (u : W.P.L2) : Vec K n := fun j => ⟪u, W.ofPolynomial (.coord j)⟫

theorem inner_hermiteTerm {s : Series K n} (hs : s.Expands f) (k : Fin s.size) :
    ⟪W.ofPolynomial hs.isPolynomial, W.hermiteTerm (s.index k)⟫ =
      s.coeff k * (s.index k).factorial := by
  refine (W.isGaussianPair_z.pairing_series_multiHermite hs _).trans ?_
  rw [s.eval_kronecker_mul, one_pow, one_mul]

open Classical in
/-- Bessel's inequality, for the terms of a polynomial that are absent from `u`. -/
theorem absent_le {s : Series K n} (hs : s.Expands f) (u : W.P.L2) :
    s.sq.eval (fun α => (if ⟪u, W.hermiteTerm α⟫ = 0 then 1 else 0) * α.factorial) ≤
      ⟪W.ofPolynomial hs.isPolynomial - u, W.ofPolynomial hs.isPolynomial - u⟫ := by
  let t : Series K n :=
    { s with coeff := fun k => if ⟪u, W.hermiteTerm (s.index k)⟫ = 0 then s.coeff k else 0 }
  have ht : t.Expands fun x => t.eval (multiHermite · x) := fun _ => rfl
  have expand (v : W.P.L2) : ⟪W.ofPolynomial ht.isPolynomial, v⟫ =
      ∑ (k : Fin s.size), t.coeff k * ⟪v, W.hermiteTerm (s.index k)⟫ :=
    L2.inner_combination t.coeff (fun k => W.hermiteTerm (s.index k)) v
  have nonneg := inner_self_nonneg
    (W.ofPolynomial ht.isPolynomial - (W.ofPolynomial hs.isPolynomial - u))
  rw [inner_sub_sub_self, expand, expand, mul_sum, ← sum_sub_distrib] at nonneg
  have cancel {a b d : K} (h : a + b = 0) (nonneg : 0 ≤ b + d) : a ≤ d := by grind only
  refine cancel ((sum_add_distrib (n := s.size) _ _).symm.trans (sum_eq_zero fun k => ?_)) nonneg
  rw [inner_sub_left, W.inner_hermiteTerm hs, W.inner_hermiteTerm ht k]
  simp only [t, Series.sq]
  split <;> grind only

/-- What the correlation of `u` would be if that of its nonlinear part were `c`. -/
private def ceiling (c : K) (u : W.P.L2) : K :=
  c * ⟪u, u⟫ + (1 - c) * ⟪u, L2.const 1⟫ ^ 2 + ∑ j, (ρ j - c) * W.linearCoeffs u j ^ 2

private theorem ceiling_eq {s : Series K n} (hs : s.Expands f) :
    W.ceiling c (W.ofPolynomial hs.isPolynomial) = s.sq.eval fun α =>
      (c + (1 - c) * kronecker α zero + ∑ j, (ρ j - c) * kronecker α (raise zero j)) *
        α.factorial := by
  have hz := W.isGaussianPair_z
  have total := hz.pairing_self hs
  have constant := hz.sq_pairing_multiHermite hs factorial_zero
  have linear (j) := hz.sq_pairing_multiHermite hs (β := raise zero j) (by
    rw [factorial_raise, factorial_zero, mul_one]
    exact natCast_one)
  simp only [pairing, multiHermite_raise_zero, multiHermite_zero, one_pow, one_mul]
    at total constant linear
  simp only [ceiling, linearCoeffs, L2.inner_def, ofPolynomial, L2.const, total, constant, linear]
  simp only [right_distrib, Series.eval_add, mul_assoc, Series.eval_const_mul]
  refine congrArg _ ?_
  simp only [Series.eval, mul_sum, sum_mul, mul_assoc, mul_left_comm (s.sq.coeff _)]
  exact sum_comm _

variable [Complete K] {W}

/-- `f(z)`, in `L²`. -/
def InClosure.view (hf : W.InClosure f) : W.P.L2 := ⟨fun ω => f (W.z ω), hf.memL2⟩

/-- `f(z')`, in `L²`. -/
noncomputable def InClosure.view' (hf : W.InClosure f) : W.P.L2 := ⟨fun ω => f (W.z' ω), hf.memL2'⟩

private theorem correlation_le_ceiling_add (hf : IsPolynomial f) {u : W.P.L2} (hc : 0 ≤ c)
    (fast : ∀ α i j, ⟪u, W.hermiteTerm (raise (raise α j) i)⟫ = 0 ∨
      (raise (raise α j) i).power ρ ≤ c) :
    W.correlation f ≤ W.ceiling c (W.ofPolynomial hf) +
      ⟪W.ofPolynomial hf - u, W.ofPolynomial hf - u⟫ := by
  obtain ⟨s, hs⟩ := hf.exists_series
  refine le_trans ?_ (add_le_right _ (W.absent_le hs u))
  rw [W.correlation_eq hs, W.ceiling_eq hs, ← Series.eval_add]
  refine s.sq_eval_le fun α => ?_
  rw [← right_distrib]
  refine mul_le_mul_of_nonneg_right ?_ α.factorial_nonneg
  obtain rfl | ⟨β, i, rfl⟩ := eq_zero_or_raise α
  · rw [sum_eq_zero fun j => by rw [kronecker_of_ne (raise_ne_zero _ _).symm, mul_zero]]
    rw [power_zero, kronecker_self]
    split <;> grind only
  rw [kronecker_of_ne (raise_ne_zero _ _), sum_eq_single i fun j hj => by
    rw [kronecker_of_ne fun h => hj (raise_eq_raise_zero.mp h).1.symm, mul_zero]]
  obtain rfl | ⟨γ, j, rfl⟩ := eq_zero_or_raise β
  · rw [kronecker_self, power_raise, power_zero]
    split <;> grind only
  · rw [kronecker_of_ne fun h => raise_ne_zero γ j (raise_eq_raise_zero.mp h).2]
    have := (W.power_mem (raise (raise γ j) i)).2
    have := fast γ i j
    split <;> grind only

namespace InClosure

variable (hf : W.InClosure f)
include hf

/-- Polynomials that tend to `f` under both views. -/
private theorem exists_converges : ∃ p : K → {p : Vec K n → K // IsPolynomial p},
    Converges (fun t => (W.inClosure_of_isPolynomial (p t).2).view) 𝓝₊ hf.view ∧
      Converges (fun t => (W.inClosure_of_isPolynomial (p t).2).view') 𝓝₊ hf.view' := by
  obtain ⟨p, hp⟩ := exists_eventually_of_forall_pos (X := {p : Vec K n → K // IsPolynomial p})
    (p := fun t p => 𝔼 ω ∼ W.P, (p.1 (W.z ω) - f (W.z ω)) ^ 2 ≤ t ∧
      𝔼 ω ∼ W.P, (p.1 (W.z' ω) - f (W.z' ω)) ^ 2 ≤ t)
    fun t ht => (hf.approx t ht).elim fun p hp => ⟨⟨p, hp.1⟩, hp.2⟩
  simp only [pow_two] at hp
  exact ⟨p, converges_of_le (Filter.mono hp fun _ ht => ht.1),
    converges_of_le (Filter.mono hp fun _ ht => ht.2)⟩

/-- Both views give `f` the same mean square. -/
theorem inner_view' : ⟪hf.view', hf.view'⟫ = ⟪hf.view, hf.view⟫ := by
  obtain ⟨p, hp, hp'⟩ := hf.exists_converges
  refine (hp'.inner hp').unique (hp.inner hp) (Filter.of_forall _ fun t => ?_)
  obtain ⟨s, hs⟩ := (p t).2.exists_series
  exact (W.isStdGaussian_z'.isGaussianPair.pairing_self hs).trans
    (W.isGaussianPair_z.pairing_self hs).symm

theorem inner_step :
    ⟪hf.view' - hf.view, hf.view' - hf.view⟫ = 2 * (⟪hf.view, hf.view⟫ - W.correlation f) := by
  rw [inner_sub_sub_self, hf.inner_view', inner_comm hf.view']
  show _ - 2 * W.correlation f + _ = _
  grind only

theorem nonlinearVariance_eq :
    W.nonlinearVariance f = ⟪hf.view, hf.view⟫ - ∑ j, W.linearCoeffs hf.view j ^ 2 := by
  simp only [nonlinearVariance, pow_two]
  rfl

/-- If each term of degree two or more is absent from `f` or has a correlation of at most `c`, then
so has the nonlinear part of `f`. -/
theorem correlation_le (hc : 0 ≤ c)
    (fast : ∀ α i j, ⟪hf.view, W.hermiteTerm (raise (raise α j) i)⟫ = 0 ∨
      (raise (raise α j) i).power ρ ≤ c) :
    W.correlation f ≤ (1 - c) * (𝔼 ω ∼ W.P, f (W.z ω)) ^ 2 +
      ∑ j, ρ j * W.linearCoeffs hf.view j ^ 2 + c * W.nonlinearVariance f := by
  obtain ⟨p, hp, hp'⟩ := hf.exists_converges
  have coeff (v : W.P.L2) := (hp.inner (converges_const v)).sq
  have limit := (((hp.inner hp).const_mul c).add ((coeff (L2.const 1)).const_mul (1 - c))).add
    (Tendsto.sum fun j => (coeff (W.ofPolynomial (.coord j))).const_mul (ρ j - c))
  have bound : W.correlation f ≤ W.ceiling c hf.view + 0 := (hp.inner hp').le (limit.add hp)
    (Filter.of_forall _ fun t => correlation_le_ceiling_add (p t).2 hc fast)
  have split : ∑ j, (ρ j - c) * W.linearCoeffs hf.view j ^ 2 =
      ∑ j, ρ j * W.linearCoeffs hf.view j ^ 2 - c * ∑ j, W.linearCoeffs hf.view j ^ 2 := by
    rw [mul_sum, ← sum_sub_distrib]
    exact sum_congr fun _ => by grind only
  rw [ceiling, L2.inner_const, one_mul, split] at bound
  rw [hf.nonlinearVariance_eq]
  show _ ≤ _ * (𝔼 ω ∼ W.P, hf.view ω) ^ 2 + _ + _
  grind only

theorem correlation_le_of_le (hr : ∀ i, ρ i ≤ r) :
    W.correlation f ≤ (1 - r * r) * (𝔼 ω ∼ W.P, f (W.z ω)) ^ 2 +
      ∑ j, ρ j * W.linearCoeffs hf.view j ^ 2 + r * r * W.nonlinearVariance f :=
  hf.correlation_le (mul_self_nonneg r) fun _ i j => .inr (W.power_le (hr i) (hr j))

end InClosure

end OUWorld

end LeJEPA
