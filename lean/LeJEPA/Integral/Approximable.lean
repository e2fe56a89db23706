import LeJEPA.Analysis.Order
import LeJEPA.Model

/-!
# Functions that polynomials approximate

Before there is an integral, only polynomials have a Gaussian expectation: that of `stdGaussian`. So
an error counts as small if its square lies under a polynomial of small expectation. The functions
that polynomials approximate in this sense, under every polynomial weight, form an algebra. It is
closed under limits, and under the absolute value of bounded functions.
-/

namespace LeJEPA

variable {K : Type} [OrderedField K] {n : Nat} {f g d e e' : Vec K n → K} {ε : K}

/-- `e ^ 2` lies under a polynomial whose Gaussian expectation is at most `ε`. -/
def Within (ε : K) (e : Vec K n → K) : Prop :=
  ∃ q, IsPolynomial q ∧ (∀ x, e x ^ 2 ≤ q x) ∧ 𝔼 x ∼ stdGaussian K n, q x ≤ ε

theorem Within.add (h : Within (ε / 4) e) (h' : Within (ε / 4) e') (eq : ∀ x, d x = e x + e' x) :
    Within ε d := by
  obtain ⟨q, hq, le, small⟩ := h
  obtain ⟨q', hq', le', small'⟩ := h'
  refine ⟨_, (hq.const_mul 2).add (hq'.const_mul 2), fun x => ?_, ?_⟩
  · rw [eq]
    grind only [le x, le' x, sq_nonneg (e x - e' x)]
  · rw [(stdGaussian K n).expect_linear 2 2 hq hq' fun _ => rfl]
    clear le le' eq
    grind only

theorem Within.mono (h : Within ε e) (le : ∀ x, d x ^ 2 ≤ e x ^ 2) : Within ε d :=
  h.imp fun _ ⟨hq, bound, small⟩ => ⟨hq, fun x => le_trans (le x) (bound x), small⟩

/-- Under every polynomial weight, some polynomial is as near to `f` as we like. -/
def Approximable (f : Vec K n → K) : Prop :=
  ∀ w, IsPolynomial w → ∀ ε, 0 < ε → ∃ p, IsPolynomial p ∧ Within ε fun x => w x * (f x - p x)

theorem IsPolynomial.approximable (hf : IsPolynomial f) : Approximable f :=
  fun _ _ _ hε => ⟨f, hf, _, .const 0, by grind only,
    ((stdGaussian K n).expect_const 0).symm ▸ le_of_lt hε⟩

namespace Approximable

private theorem quarter_pos (hε : 0 < ε) : 0 < ε / 4 := by grind only

/-- `f` is within `s` of a polynomial, for a polynomial `s` of small expectation. -/
theorem exists_sandwich (hf : Approximable f) (hε : 0 < ε) :
    ∃ p s, IsPolynomial p ∧ IsPolynomial s ∧ (∀ x, |f x - p x| ≤ s x) ∧
      𝔼 x ∼ stdGaussian K n, s x ≤ ε := by
  obtain ⟨δ, hδ, rfl⟩ : ∃ δ, 0 < δ ∧ ε = δ + δ := ⟨ε / 2, by grind only⟩
  obtain ⟨p, hp, q, hq, le, small⟩ := hf _ (.const 1) _ (mul_pos hδ hδ)
  have inv := le_of_lt (inv_pos hδ)
  refine ⟨p, _, hp, (IsPolynomial.const δ).add (hq.const_mul δ⁻¹), fun x => ?_, ?_⟩
  · have mean := mul_le_weighted 1 |f x - p x| hδ
    simp only [one_mul, one_pow, mul_one, sq_abs] at mean le
    exact le_trans mean (add_le_add (le_refl _) (mul_le_mul_of_nonneg_left (le x) inv))
  · have := mul_le_mul_of_nonneg_left small inv
    rw [← mul_assoc, inv_mul_cancel (ne_of_gt hδ), one_mul] at this
    rw [Expectation.expect_add _ (IsPolynomial.const δ) (hq.const_mul δ⁻¹)]
    rw [Expectation.expect_const, Expectation.expect_const_mul _ _ hq]
    exact add_le_add (le_refl _) this

theorem exists_bound (hf : Approximable f) : ∃ b, IsPolynomial b ∧ ∀ x, f x ^ 2 ≤ b x ^ 2 := by
  obtain ⟨p, s, hp, hs, le, -⟩ := hf.exists_sandwich zero_lt_one
  refine ⟨_, (hs.add (hp.pow 2)).add (.const 1), fun x => sq_le_of_abs_le (abs_le.mpr ?_)⟩
  grind only [abs_le.mp (le x), sq_nonneg (p x - 1), sq_nonneg (p x + 1), sq_nonneg (p x)]

theorem add (hf : Approximable f) (hg : Approximable g) : Approximable fun x => f x + g x :=
  fun w hw _ hε =>
    have ⟨_, hp, first⟩ := hf w hw _ (quarter_pos hε)
    have ⟨_, hq, second⟩ := hg w hw _ (quarter_pos hε)
    ⟨_, hp.add hq, first.add second (by grind only)⟩

theorem mul (hf : Approximable f) (hg : Approximable g) : Approximable fun x => f x * g x := by
  intro w hw ε hε
  obtain ⟨b, hb, bound⟩ := hf.exists_bound
  obtain ⟨q, hq, second⟩ := hg _ (hb.mul hw) _ (quarter_pos hε)
  obtain ⟨p, hp, first⟩ := hf _ (hq.mul hw) _ (quarter_pos hε)
  refine ⟨_, hp.mul hq, first.add (e' := fun x => f x * (w x * (g x - q x)))
    (second.mono fun x => ?_) (by clear bound; grind only)⟩
  rw [mul_assoc, mul_pow (f x), mul_pow (b x)]
  exact mul_le_mul_of_nonneg_right (bound x) (sq_nonneg _)

theorem const (c : K) : Approximable fun _ : Vec K n => c := (IsPolynomial.const c).approximable

theorem const_mul (c : K) (hf : Approximable f) : Approximable fun x => c * f x := (const c).mul hf

theorem sub (hf : Approximable f) (hg : Approximable g) : Approximable fun x => f x - g x :=
  IsSubspace.sub ⟨const, add, fun c _ => const_mul c⟩ hf hg

/-- The class is closed under limits that are uniform up to a polynomial factor. -/
theorem of_near {B : Vec K n → K} (hB : IsPolynomial B)
    (h : ∀ δ, 0 < δ → δ ≤ 1 / 4 → ∃ g, Approximable g ∧ ∀ x, |f x - g x| ≤ δ * B x) :
    Approximable f := by
  intro w hw ε hε
  have square := (hw.mul hB).pow 2
  have small := (tendsto_id.sq.mul (tendsto_const (𝔼 x ∼ stdGaussian K n, (w x * B x) ^ 2))) _
    (quarter_pos hε)
  obtain ⟨δ, ⟨g, hg, near⟩, -, small⟩ :=
    Filter.nonempty _ (Filter.and (F := 𝓝₊) ⟨1 / 4, by grind only, h⟩ small)
  obtain ⟨p, hp, first⟩ := hg w hw _ (quarter_pos hε)
  refine ⟨p, hp, first.add (e' := fun x => w x * (f x - g x))
    ⟨_, square.const_mul (δ ^ 2), fun x => ?_, ?_⟩ (by clear h near small; grind only)⟩
  · rw [← mul_pow, mul_left_comm, mul_pow (w x), mul_pow (w x)]
    exact mul_le_mul_of_nonneg_left (sq_le_of_abs_le (near x)) (sq_nonneg _)
  · rw [Expectation.expect_const_mul _ _ square]
    simpa only [pow_two (0 : K), zero_mul, sub_zero] using small

/-- The step `p ← p + c (s² - p²)` climbs towards `s`, and gains at least `c (s - p)²`. -/
private theorem step_bounds {c s p δ : K} (hc : 0 < c) (hδ : 0 < δ) (hs : c * (2 * s) ≤ 1)
    (hp : 0 ≤ p ∧ p ≤ s) :
    let p' := p + c * (s ^ 2 - p * p)
    p ≤ p' ∧ p' ≤ s ∧ (s - p ≤ δ ∨ p + c * δ ^ 2 ≤ p') := by
  have nonneg := le_of_lt hc
  have gap : 0 ≤ s - p := by grind only
  have := mul_nonneg nonneg (mul_nonneg gap hp.1)
  have := mul_nonneg nonneg (sq_nonneg (s - p))
  have := mul_le_mul_of_nonneg_left hs gap
  refine ⟨by grind only, by grind only, Classical.or_iff_not_imp_left.mpr fun far => ?_⟩
  have := mul_le_mul_of_nonneg_left (sq_le_sq (le_of_lt hδ) (show δ ≤ s - p by grind only)) nonneg
  grind only

theorem abs_of_bounded [Complete K] (hf : Approximable f) {C : K} (bound : ∀ x, |f x| ≤ C) :
    Approximable fun x => |f x| := by
  refine of_near (.const 1) fun δ hδ _ => ?_
  obtain ⟨c, hc, -, small⟩ := exists_pos_mul_le (2 * C) zero_lt_one
  obtain ⟨gain, hgain, eq⟩ : ∃ gain, 0 < gain ∧ c * δ ^ 2 = gain :=
    ⟨_, mul_pos hc (sq_pos (ne_of_gt hδ)), rfl⟩
  have iterate (m : Nat) : ∃ p, Approximable p ∧
      ∀ x, (0 ≤ p x ∧ p x ≤ |f x|) ∧ (|f x| - p x ≤ δ ∨ m * gain ≤ p x) := by
    induction m with
    | zero =>
      exact ⟨_, const 0, fun x => ⟨⟨le_refl _, abs_nonneg _⟩,
        .inr (by rw [natCast_zero, zero_mul]; exact le_refl _)⟩⟩
    | succ m ih =>
      obtain ⟨p, hp, ih⟩ := ih
      refine ⟨_, hp.add (((hf.mul hf).sub (hp.mul hp)).const_mul c), fun x => ?_⟩
      have step := step_bounds hc hδ
        (le_trans (mul_le_mul_of_nonneg_left (by grind only [bound x]) (le_of_lt hc))
          small) (ih x).1
      have before := ih x
      simp only [eq, sq_abs, pow_two (f x)] at step
      rw [natCast_succ, right_distrib, one_mul]
      generalize p x + c * _ = next, (m : K) * gain = total at step before ⊢
      clear ih bound eq small
      grind only
  obtain ⟨m, hm⟩ := exists_nat_ge (C / gain)
  have large := mul_le_mul_of_nonneg_right hm (le_of_lt hgain)
  rw [div_mul_cancel (ne_of_gt hgain)] at large
  obtain ⟨p, hp, near⟩ := iterate m
  refine ⟨p, hp, fun x => abs_le.mpr ?_⟩
  have := near x
  have := bound x
  clear iterate near bound hm eq small
  grind only

end Approximable

end LeJEPA
