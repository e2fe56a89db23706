import LeJEPA.Analysis.Elementary
import LeJEPA.Analysis.PseudoLipschitz
import LeJEPA.Converse
import LeJEPA.Integral.Approximable

/-!
# Polynomials approximate every pseudo-Lipschitz function

1. `sin (a xᵢ)` is the limit of its Taylor polynomials. This is where the growth of the Gaussian's
   moments enters.
2. `|xᵢ - b|` is the limit of the bounded functions `|sin (a xᵢ) / a - b|`, so there are ramps.
3. Ramps interpolate between the values of `f` on parallel hyperplanes. On each hyperplane `f`
   depends on one coordinate fewer.
-/

namespace LeJEPA

variable {K : Type} [OrderedField K] {n : Nat} {f g g' : Vec K n → K} {a b : K}

theorem IsPolynomial.monomial (hf : IsPolynomial f) (k : Nat) :
    IsPolynomial fun x => monomial k (f x) := by
  simpa only [LeJEPA.monomial, div_eq_mul_inv] using (hf.pow k).mul (.const (factorial k)⁻¹)

theorem IsPolynomial.taylor (hf : IsPolynomial f) (c : Nat → K) (m : Nat) :
    IsPolynomial fun x => taylor c m (f x) :=
  isSubspace_isPolynomial.sum fun k => (hf.monomial k.val).const_mul _

/-- The fourth moment of the `m`-th Taylor term of `sin (a z)` at least halves with each step. -/
private theorem abs_fourth_moment_le (h₀ : 0 ≤ a) (h₁ : a ≤ 1 / 4) : ∀ m : Nat,
    |monomial m a ^ 4 * gaussianMoment 1 (4 * m)| ≤ 1 * (1 / 2 : K) ^ m
  | 0 => by
    simp only [monomial_zero, one_pow, gaussianMoment, pow_zero, mul_one, abs_one_le]
  | m + 1 => by
    obtain ⟨r, hr, eq⟩ : ∃ r, a / (m + 1 : Nat) = r ∧ r * (m + 1 : Nat) = a :=
      ⟨_, rfl, div_mul_cancel (ne_of_gt (natCast_succ_pos m))⟩
    have nonneg : 0 ≤ r :=
      le_of_mul_le_mul_left (by rwa [mul_zero, mul_comm, eq]) (natCast_succ_pos m)
    have factor (k : Nat) (hk : k ≤ 4 * (m + 1)) : |r * k| ≤ 1 := by
      rw [abs_of_nonneg (mul_nonneg nonneg (natCast_nonneg k))]
      refine le_trans (mul_le_mul_of_nonneg_left (natCast_le_natCast hk) nonneg) ?_
      rw [Lean.Grind.Semiring.natCast_mul, mul_left_comm, eq]
      clear hr eq
      grind only
    have half : |r| ≤ 1 / 2 := by
      have := factor 2 (by omega)
      clear factor hr eq
      grind
    have := abs_mul_le (abs_fourth_moment_le h₀ h₁ m) (abs_mul_le half (abs_mul_le
      (factor 1 (by omega)) (abs_mul_le (factor (4 * m + 1) (by omega))
        (factor (4 * m + 2 + 1) (by omega)))))
    rw [show 4 * (m + 1) = 4 * m + 2 + 2 from rfl, gaussianMoment, gaussianMoment,
      monomial_succ, hr]
    simp only [mul_one, one_mul, natCast_one, pow_succ (1 / 2 : K)] at this ⊢
    refine le_trans (Std.le_of_eq (congrArg abs ?_)) this
    generalize ((4 * m + 1 : Nat) : K) = p, ((4 * m + 2 + 1 : Nat) : K) = q
    clear this factor half hr eq
    grind only

variable [Complete K]

theorem approximable_sin (h₀ : 0 ≤ a) (h₁ : a ≤ 1 / 4) (i : Fin n) :
    Approximable fun x : Vec K n => sin (a * x i) := by
  intro w hw ε hε
  obtain ⟨δ, hδ, -, first⟩ :=
    exists_pos_mul_le (𝔼 x ∼ stdGaussian K n, (w x ^ 2) ^ 2) (show 0 < ε / 2 by grind only)
  have limit : Tendsto (fun m => monomial m a ^ 4 * gaussianMoment 1 (4 * m)) atTop 0 :=
    (tendsto_geometric 1).of_abs_le <| atTop.of_forall fun m => by
      simpa only [sub_zero] using abs_fourth_moment_le h₀ h₁ m
  obtain ⟨m, -, second⟩ := atTop.nonempty (limit.const_mul (δ⁻¹ * 16) (ε / 2) (by grind only))
  have weight := (hw.pow 2).pow 2
  have power := (IsPolynomial.coord (K := K) i).pow (4 * m)
  refine ⟨_, ((IsPolynomial.coord i).const_mul a).taylor (alternate 0 1) m, _,
    (weight.const_mul δ).add (power.const_mul (δ⁻¹ * 16 * monomial m a ^ 4)), fun x => ?_, ?_⟩
  · have error := sq_le_of_abs_le (abs_wave_sub_taylor_le abs_zero_le abs_one_le m (a * x i))
    rw [← abs_monomial, mul_pow, sq_abs, monomial_mul] at error
    rw [mul_pow]
    refine le_trans (mul_le_mul_of_nonneg_left error (sq_nonneg _))
      (le_trans (mul_le_weighted _ _ hδ) (Std.le_of_eq ?_))
    rw [show 4 * m = m + m + m + m by omega, pow_add, pow_add, pow_add]
    generalize x i ^ m = p, δ⁻¹ = c
    clear error first second limit
    grind only
  · have moment := (isStdGaussian_stdGaussian (K := K)).hasGaussianMoments i (4 * m)
    simp only [sub_zero, mul_zero] at moment second
    rw [(stdGaussian K n).expect_linear _ _ weight power fun _ => rfl, moment, mul_assoc (δ⁻¹ * 16)]
    exact le_trans (add_le_add first second) (by clear first second moment; grind only)

theorem approximable_relu (i : Fin n) (b : K) : Approximable fun x : Vec K n => relu (x i - b) := by
  suffices Approximable fun x : Vec K n => |x i - b| by
    simpa only [relu_eq, div_eq_mul_inv] using
      (((IsPolynomial.coord i).approximable.sub (.const b)).add this).mul (.const 2⁻¹)
  refine .of_near ((IsPolynomial.coord i).pow 2) fun δ hδ small => ?_
  have wave := ((approximable_sin (le_of_lt hδ) small i).const_mul δ⁻¹).sub (.const b)
  refine ⟨_, wave.abs_of_bounded (C := |δ⁻¹| * 1 + |b|) fun x => ?_, fun x => ?_⟩
  · have := abs_mul_le (le_refl |δ⁻¹|) (abs_sin_le (δ * x i))
    generalize δ⁻¹ * sin _ = p, |δ⁻¹| = q at this ⊢
    grind
  · have := abs_mul_le (Std.le_of_eq (abs_of_nonneg (le_of_lt (inv_pos hδ))))
      (abs_sin_sub_le (δ * x i))
    rw [show δ⁻¹ * (δ * x i) ^ 2 = δ * x i ^ 2 by clear this; grind only] at this
    rw [show δ⁻¹ * (sin (δ * x i) - δ * x i) = δ⁻¹ * sin (δ * x i) - x i by
      clear this; grind only] at this
    generalize δ⁻¹ * sin _ = p, δ * x i ^ 2 = q at this ⊢
    grind

/-- Some `u` is `g` where `xᵢ ≤ a`, is `g'` where `xᵢ ≥ a + δ`, and else lies between them. -/
private theorem exists_glue (hg : Approximable g) (hg' : Approximable g') (i : Fin n)
    (a : K) {δ : K}
    (hδ : 0 < δ) : ∃ u, Approximable u ∧ ∀ x c E,
      (x i ≤ a + δ → |c - g x| ≤ E) → (a ≤ x i → |c - g' x| ≤ E) → |c - u x| ≤ E := by
  have ramp := (approximable_relu i a).sub (approximable_relu i (a + δ))
  refine ⟨_, ((((Approximable.const δ).sub ramp).mul hg).add (ramp.mul hg')).const_mul δ⁻¹,
    fun x c E left right => le_of_mul_le_mul_left ?_ hδ⟩
  have shape : ∀ r, r = relu (x i - a) - relu (x i - (a + δ)) →
      (r = 0 ∨ 0 ≤ r ∧ a ≤ x i) ∧ (δ - r = 0 ∨ 0 ≤ δ - r ∧ x i ≤ a + δ) := by
    clear left right
    grind only [relu]
  replace shape := shape _ rfl
  generalize relu (x i - a) - relu (x i - (a + δ)) = r at shape ⊢
  have part {r e : K} {p : Prop} (h : r = 0 ∨ 0 ≤ r ∧ p) (le : p → |e| ≤ E) : |r * e| ≤ r * E := by
    obtain rfl | ⟨nonneg, hp⟩ := h
    · simp only [zero_mul, abs_of_nonneg (le_refl (0 : K)), le_refl]
    · exact abs_mul_le (Std.le_of_eq (abs_of_nonneg nonneg)) (le hp)
  have total := le_trans (abs_add_le ..) (add_le_add (part shape.2 left) (part shape.1 right))
  clear part shape left right
  rw [show (δ - r) * (c - g x) + r * (c - g' x) = δ * (c - δ⁻¹ * ((δ - r) * g x + r * g' x)) by
    clear total; grind only] at total
  rwa [abs_mul, abs_of_nonneg (le_of_lt hδ), ← right_distrib,
    Lean.Grind.AddCommGroup.sub_add_cancel] at total

/-- Interpolate between hyperplanes `δ` apart from `-1 / δ` to `1 / δ`, and stay level outside. -/
private theorem approximable_of_slices (hf : IsPseudoLipschitz f) (i : Fin n)
    (slices : ∀ t, Approximable fun x => f (replace x i t)) : Approximable f := by
  obtain ⟨k, slope⟩ := hf.exists_replace_bound i
  have size : IsPolynomial fun x : Vec K n => (2 + ⟪x, x⟫) ^ k :=
    ((IsPolynomial.const 2).add
      (isSubspace_isPolynomial.sum fun j => .mul (.coord j) (.coord j))).pow k
  refine .of_near (((IsPolynomial.const 1).add ((IsPolynomial.coord i).pow 2)).mul size)
    fun δ hδ small => ?_
  obtain ⟨R, hR, inverse⟩ : ∃ R, 0 < R ∧ δ * R = 1 := ⟨_, inv_pos hδ, mul_inv_cancel (ne_of_gt hδ)⟩
  let Good (g : Vec K n → K) (x : Vec K n) := |f x - g x| ≤ δ * ((1 + x i ^ 2) * (2 + ⟪x, x⟫) ^ k)
  have good (t : K) (x : Vec K n)
      (h : t - δ ≤ x i ∧ x i ≤ t + δ ∨ x i ≤ t ∧ t ≤ -R ∨ R ≤ t ∧ t ≤ x i) :
      Good (fun x => f (replace x i t)) x := by
    have bounds : |t| ≤ |x i| + 1 ∧ (|t - x i| ≤ δ ∨ |t - x i| ≤ |x i| ∧ R ≤ |x i|) := by
      clear slope slices inverse Good
      grind
    have far (h : R ≤ |x i|) : |x i| ≤ δ * x i ^ 2 := by
      have := mul_le_mul_of_nonneg_right (mul_le_mul_of_nonneg_left h (le_of_lt hδ))
        (abs_nonneg (x i))
      rwa [inverse, one_mul, mul_assoc, ← pow_two, sq_abs] at this
    show |_| ≤ _
    rw [abs_sub_comm, ← mul_assoc, mul_comm]
    refine le_trans (slope x t bounds.1) (mul_le_mul_of_nonneg_left ?_
      (pow_nonneg (by grind only [inner_self_nonneg x]) k))
    clear slope slices inverse Good h
    grind only [mul_nonneg (le_of_lt hδ) (sq_nonneg (x i))]
  clear slope inverse
  have upTo (N : Nat) : ∃ g, Approximable g ∧ ∀ x, x i ≤ N * δ - R + δ → Good g x := by
    induction N with
    | zero =>
      rw [natCast_zero, zero_mul]
      exact ⟨_, slices (-R), fun x hx => good _ x (by clear good Good; grind only)⟩
    | succ N ih =>
      obtain ⟨g, hg, ih⟩ := ih
      obtain ⟨u, hu, glue⟩ := exists_glue hg (slices (N * δ - R + δ)) i (N * δ - R) hδ
      rw [natCast_succ, right_distrib, one_mul]
      exact ⟨u, hu, fun x hx => glue x _ _ (ih x) fun _ => good _ x
        (by clear good glue ih Good; grind only)⟩
  obtain ⟨N, hN⟩ := exists_nat_ge (2 * R / δ)
  have large := mul_le_mul_of_nonneg_right hN (le_of_lt hδ)
  rw [div_mul_cancel (ne_of_gt hδ)] at large
  obtain ⟨g, hg, left⟩ := upTo N
  obtain ⟨u, hu, glue⟩ := exists_glue hg (slices (N * δ - R)) i (N * δ - R) hδ
  exact ⟨u, hu, fun x => glue x _ _ (left x) fun _ => good _ x
    (by clear good glue left upTo hN Good; grind only)⟩

theorem IsPseudoLipschitz.approximable (hf : IsPseudoLipschitz f) : Approximable f := by
  -- The induction is on the number of coordinates on which the function depends.
  suffices ∀ (d : Nat) (f : Vec K n → K), d ≤ n → IsPseudoLipschitz f →
      (∀ x y, (∀ j : Fin n, j.val < d → x j = y j) → f x = f y) → Approximable f from
    this n f n.le_refl hf fun x y h => congrArg f (funext fun j => h j j.isLt)
  intro d
  induction d with
  | zero =>
    intro f _ _ constant
    rw [show f = fun _ => f fun _ => 0 from funext fun x => constant _ _ nofun]
    exact .const _
  | succ d ih =>
    intro f hd hf depends
    refine approximable_of_slices hf ⟨d, hd⟩ fun t => ih _ (by omega) (hf.comp fun j => ?_)
      fun x y same => depends _ _ fun j hj => ?_
    all_goals by_cases last : j = ⟨d, hd⟩ <;> simp only [replace, last, if_true, if_false]
    · exact .const t
    · exact .coord j
    · exact same j (by simp only [Fin.ext_iff] at last; omega)

end LeJEPA
