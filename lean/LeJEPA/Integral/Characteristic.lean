import LeJEPA.Integral.Law

/-!
# Characteristic functions

The Taylor polynomials of the sine and cosine tie the characteristic function to the moments. The
Gaussian's moments sum to `exp (-t² / 2)`. Conversely, two laws whose characteristic functions agree
on `[0, T]` have the same moments, since the lowest that differed would show near `0`.
-/

namespace LeJEPA

variable {K Ω Ω' : Type} [OrderedField K] {m n : Nat} {P : Expectation K Ω} {X : Ω → Vec K n}
  {u : Vec K n → K} {a b v : K}

theorem IsStdGaussian.hasGaussianMoments_inner (hX : IsStdGaussian P X) (t : Vec K n) :
    HasGaussianMoments P (fun ω => ⟪t, X ω⟫) 0 ⟪t, t⟫ := by
  refine (stein_iff_hasGaussianMoments fun k => hX.memL2 ((IsPolynomial.inner t).pow k)).mp ?_
  intro g g' hg
  have chain (i : Fin n) :=
    HasPartial.comp (T := fun (x : Vec K n) _ => ⟪t, x⟫) (k := i) (a := t i) hg fun j => by
      rw [Subsingleton.elim j 0, kronecker_self, mul_one, ← sum_kronecker_mul i t]
      simpa only [mul_comm (kronecker i _)] using!
        HasPartial.sum fun l => (HasPartial.coord (i := i) l).const_mul (t l)
  have slope := hX.integrable
    (hg.isPolynomial_deriv.comp (T := fun (x : Vec K n) _ => ⟪t, x⟫) fun _ => .inner t)
  refine (P.expect_congr fun ω => ?_).trans ((P.expect_sum_mul t fun i =>
    hX.integrable ((IsPolynomial.coord i).mul (chain i).isPolynomial)).trans ?_)
  · simp only [sub_zero, ← mul_assoc, ← sum_mul]
    rfl
  · rw [inner_vec t t, sum_mul]
    exact sum_congr fun i => by rw [hX.stein (chain i), P.expect_const_mul _ slope, mul_assoc]

private theorem gaussianMoment_odd (v : K) : ∀ j : Nat, gaussianMoment v (2 * j + 1) = 0
  | 0 => rfl
  | j + 1 => (congrArg (_ * ·) (gaussianMoment_odd v j)).trans (mul_zero _)

private theorem gaussianMoment_even (v : K) :
    ∀ j : Nat, gaussianMoment v (2 * j) * monomial (2 * j) 1 = monomial j (v / 2)
  | 0 => by rw [monomial_zero, monomial_zero, mul_one, gaussianMoment]
  | j + 1 => by
    have odd := ne_of_gt (natCast_succ_pos (K := K) (2 * j))
    have half := ne_of_gt (natCast_succ_pos (K := K) j)
    have double : ((2 * j + 1 + 1 : Nat) : K) = (j + 1 : Nat) + (j + 1 : Nat) := by
      rw [← Lean.Grind.Semiring.natCast_add]
      exact congrArg _ (by omega)
    rw [show 2 * (j + 1) = 2 * j + 1 + 1 from rfl, gaussianMoment, monomial_succ, monomial_succ]
    rw [monomial_succ, ← gaussianMoment_even v j, double]
    clear double
    generalize ((2 * j + 1 : Nat) : K) = p, ((j + 1 : Nat) : K) = q at *
    grind only

private theorem alternate_even (a b : K) (j : Nat) : alternate a b (2 * j) = a * (-1) ^ j := by
  induction j generalizing a b with
  | zero => rw [pow_zero, mul_one, alternate]
  | succ j ih =>
    refine (ih (-a) (-b)).trans ?_
    rw [pow_succ]
    generalize (-1 : K) ^ j = sign
    grind only

private theorem taylor_gaussianMoment (a b v : K) : ∀ j : Nat,
    taylor (fun k => alternate a b k * gaussianMoment v k) (2 * j) 1 =
      a * taylor (fun _ => 1) j (-v / 2)
  | 0 => (mul_zero a).symm
  | j + 1 => by
    rw [show 2 * (j + 1) = 2 * j + 1 + 1 from rfl, taylor_succ, taylor_succ, taylor_succ]
    rw [taylor_gaussianMoment a b v j, gaussianMoment_odd, mul_assoc, gaussianMoment_even]
    rw [alternate_even, show monomial j (-v / 2) = monomial j (v / 2 * -1) from
      congrArg _ (by grind only), monomial_mul]
    generalize (-1 : K) ^ j = sign
    grind only

variable [Complete K]

namespace HasFiniteMoments

variable (hX : HasFiniteMoments P X) (hu : IsPseudoLipschitz u)
include hX hu

private theorem expect_wave (a b t : K) :
    𝔼 ω ∼ P, series (alternate a b) (t * u (X ω)) =
      a * 𝔼 ω ∼ P, cos (t * u (X ω)) + b * 𝔼 ω ∼ P, sin (t * u (X ω)) :=
  P.expect_linear a b (hX.integrable (isLipschitz_cos.comp (hu.const_mul t)))
    (hX.integrable (isLipschitz_sin.comp (hu.const_mul t))) fun _ => series_alternate ..

/-- Taylor's theorem for the characteristic function. -/
private theorem abs_expect_wave_sub_le (ha : |a| ≤ 1) (hb : |b| ≤ 1) (m : Nat) (t : K) :
    |a * 𝔼 ω ∼ P, cos (t * u (X ω)) + b * 𝔼 ω ∼ P, sin (t * u (X ω)) -
        taylor (fun k => alternate a b k * 𝔼 ω ∼ P, u (X ω) ^ k) m t| ≤
      2 * monomial m |t| * 𝔼 ω ∼ P, |u (X ω)| ^ m := by
  have size := (hu.of_abs_le (g := fun x => |u x|) 1 fun _ _ => by grind).pow m
  have wave : IsPseudoLipschitz fun x => series (alternate a b) (t * u x) := by
    simpa only [series_alternate] using ((isLipschitz_cos.comp (hu.const_mul t)).const_mul a).add
      ((isLipschitz_sin.comp (hu.const_mul t)).const_mul b)
  have terms := IsPseudoLipschitz.isSubspace.sum fun k : Fin m =>
    (hu.pow k.val).const_mul (alternate a b k.val * monomial k.val t)
  have := hX.abs_expect_sub_le wave terms (size.const_mul (2 * monomial m |t|)) fun x => by
    simpa only [taylor, abs_mul, monomial_mul, mul_assoc] using
      abs_wave_sub_taylor_le ha hb m (t * u x)
  rw [expect_wave hX hu, P.expect_const_mul _ (hX.integrable size)] at this
  rw [P.expect_sum_mul _ fun k => hX.integrable (hu.pow k.val)] at this
  simpa only [taylor, mul_assoc, mul_comm (monomial _ t)] using this

theorem characteristic_of_moments (h : HasGaussianMoments P (fun ω => u (X ω)) 0 v) :
    𝔼 ω ∼ P, cos (u (X ω)) = exp (-v / 2) ∧ 𝔼 ω ∼ P, sin (u (X ω)) = 0 := by
  simp only [HasGaussianMoments, sub_zero] at h
  suffices wave : ∀ a b : K, |a| ≤ 1 → |b| ≤ 1 →
      a * 𝔼 ω ∼ P, cos (u (X ω)) + b * 𝔼 ω ∼ P, sin (u (X ω)) = a * exp (-v / 2) by
    simpa only [one_mul, zero_mul, add_zero, zero_add] using
      And.intro (wave 1 0 abs_one_le abs_zero_le) (wave 0 1 abs_zero_le abs_one_le)
  intro a b ha hb
  refine Tendsto.unique ?_ ((tendsto_taylor (fun _ => abs_one_le) (-v / 2)).const_mul a)
    (atTop.of_forall (taylor_gaussianMoment a b v))
  refine (mul_zero (2 : K) ▸ (tendsto_monomial (v / 2)).const_mul 2).of_abs_le
    (atTop.of_forall fun j => ?_)
  have even (x : K) : |x| ^ (2 * j) = x ^ (2 * j) := by
    rw [Nat.two_mul, pow_add, ← abs_pow, ← pow_two, sq_abs, pow_two, pow_add]
  have := abs_expect_wave_sub_le hX hu ha hb (2 * j) 1
  simp only [one_mul, even, h, abs_of_nonneg (le_of_lt (zero_lt_one (K := K)))] at this
  rwa [abs_sub_comm, mul_assoc, mul_comm (monomial _ _), gaussianMoment_even] at this

theorem moments_of_characteristic {Q : Expectation K Ω'} {Y : Ω' → Vec K n}
    (hY : HasFiniteMoments Q Y) {T : K} (hT : 0 < T) (same : ∀ t, 0 ≤ t → t ≤ T →
      𝔼 ω ∼ P, cos (t * u (X ω)) = 𝔼 ω ∼ Q, cos (t * u (Y ω)) ∧
        𝔼 ω ∼ P, sin (t * u (X ω)) = 𝔼 ω ∼ Q, sin (t * u (Y ω))) (m : Nat) :
    𝔼 ω ∼ P, u (X ω) ^ m = 𝔼 ω ∼ Q, u (Y ω) ^ m := by
  induction m using Nat.strongRecOn with | _ m lower
  -- No coefficient of `cos + sin` is zero.
  have unit (a b : K) (ha : |a| = 1) (hb : |b| = 1) : |alternate a b m| = 1 := by
    clear lower
    induction m generalizing a b with
    | zero => exact ha
    | succ k ih => exact ih b (-a) hb (by rwa [abs_neg])
  have one := abs_of_nonneg (le_of_lt (zero_lt_one (K := K)))
  have vanishing := (tendsto_id (K := K)).const_mul (2 / (m + 1 : Nat) *
    (𝔼 ω ∼ P, |u (X ω)| ^ (m + 1) + 𝔼 ω ∼ Q, |u (Y ω)| ^ (m + 1)))
  rw [mul_zero] at vanishing
  refine (tendsto_const _).unique (vanishing.of_abs_le ⟨T, hT, fun t pos small => ?_⟩)
    (Filter.of_forall 𝓝₊ fun _ => rfl)
  have first := abs_expect_wave_sub_le hX hu abs_one_le abs_one_le (m + 1) t
  have second := abs_expect_wave_sub_le hY hu abs_one_le abs_one_le (m + 1) t
  have head : taylor (fun k => alternate 1 1 k * 𝔼 ω ∼ P, u (X ω) ^ k) m t =
      taylor (fun k => alternate 1 1 k * 𝔼 ω ∼ Q, u (Y ω) ^ k) m t :=
    sum_congr fun k => by simp only [lower k.val k.isLt]
  rw [taylor_succ, abs_of_nonneg (le_of_lt pos), monomial_succ, div_eq_mul_inv, abs_le]
    at first second
  rw [(same t (le_of_lt pos) small).1, (same t (le_of_lt pos) small).2, head] at first
  have term : 0 < monomial m t := div_pos (pow_pos pos m) (factorial_pos m)
  refine le_of_mul_le_mul_left (c := |alternate 1 1 m * monomial m t|) ?_
    (by rwa [abs_mul, unit 1 1 one one, one_mul, abs_of_nonneg (le_of_lt term)])
  rw [← abs_mul, abs_mul (alternate 1 1 m), unit 1 1 one one, one_mul]
  rw [abs_of_nonneg (le_of_lt term), div_eq_mul_inv, abs_le]
  generalize ((m + 1 : Nat) : K)⁻¹ = c at first second ⊢
  clear same lower unit vanishing head one term pos small hT
  grind only

end HasFiniteMoments

theorem integral_cos_sin (t : Vec K n) :
    ∫γ x, cos ⟪t, x⟫ = exp (-‖t‖ ^ 2 / 2) ∧ ∫γ x, sin ⟪t, x⟫ = 0 :=
  sq_norm t ▸ hasFiniteMoments_gaussian.characteristic_of_moments
    (IsPolynomial.inner t).isPseudoLipschitz (isStdGaussian_gaussian.hasGaussianMoments_inner t)

end LeJEPA
