import LeJEPA.Foundations.Limit

/-!
# Cauchy families of rationals

The raw material of the real numbers: functions `t ↦ f t` on the rationals that settle down as
`t → 0⁺`, with their arithmetic and their order.
-/

namespace LeJEPA

/-- The filter on pairs whose two members both run along `F`. -/
def Filter.square {X : Type} (F : Filter X) : Filter (X × X) where
  Eventually p := ∃ q, F.Eventually q ∧ ∀ x y, q x → q y → p (x, y)
  of_forall h := ⟨fun _ => True, F.of_forall fun _ => trivial, fun _ _ _ _ => h _⟩
  combine := fun ⟨_, hs, hp⟩ ⟨_, ht, hq⟩ h =>
    ⟨_, F.and hs ht, fun x y hx hy => h _ (hp x y hx.1 hy.1) (hq x y hx.2 hy.2)⟩
  nonempty := fun ⟨_, hq, hp⟩ => (F.nonempty hq).elim fun x hx => ⟨_, hp x x hx hx⟩

theorem Filter.square_and {X : Type} {F : Filter X} {p : X → Prop} (h : F.Eventually p) :
    ∀ᶠ x in F.square, p x.1 ∧ p x.2 :=
  ⟨p, h, fun _ _ => And.intro⟩

theorem IsBounded.square {X : Type} {F : Filter X} {f : X → Rat} (h : IsBounded f F) :
    IsBounded (fun x => f x.1) F.square ∧ IsBounded (fun x => f x.2) F.square :=
  have ⟨C, hC, hf⟩ := h
  ⟨⟨C, hC, Filter.mono (F.square_and hf) fun _ => And.left⟩,
    ⟨C, hC, Filter.mono (F.square_and hf) fun _ => And.right⟩⟩

/-- A family of rationals `f t` whose members come arbitrarily close together as `t → 0⁺`. -/
structure Cauchy where
  /-- The members of the family. -/
  approx : Rat → Rat
  /-- They come close together. -/
  tendsto : Tendsto (fun t => approx t.1 - approx t.2) (Filter.square 𝓝₊) 0

namespace Cauchy

instance : CoeFun Cauchy fun _ => Rat → Rat := ⟨approx⟩

variable {f g h : Cauchy}

theorem exists_near (f : Cauchy) {ε : Rat} (hε : 0 < ε) :
    ∃ r, ∀ᶠ t in 𝓝₊, -ε ≤ f t - r ∧ f t - r ≤ ε := by
  obtain ⟨q, hq, hf⟩ := f.tendsto ε hε
  obtain ⟨s, hs⟩ := Filter.nonempty _ hq
  exact ⟨f s, Filter.mono hq fun t ht => by grind [hf t s ht hs]⟩

theorem isBounded (f : Cauchy) : IsBounded f 𝓝₊ :=
  (f.exists_near zero_lt_one).elim fun _ => isBounded_of_eventually_near

/-- The constant family. -/
def const (q : Rat) : Cauchy := ⟨fun _ => q, (tendsto_const 0).congr (by grind)⟩

/-- The sum of two families. -/
def add (f g : Cauchy) : Cauchy := ⟨fun t => f t + g t, (f.tendsto.add g.tendsto).congr (by grind)⟩

/-- The product of two families. -/
def mul (f g : Cauchy) : Cauchy where
  approx t := f t * g t
  tendsto :=
    have hf := f.isBounded.square.1.mul_tendsto_zero g.tendsto
    have hg := g.isBounded.square.2.mul_tendsto_zero f.tendsto
    (hf.add hg).congr (by grind)

/-- `f` is eventually below `g`, up to any tolerance. -/
instance : LE Cauchy := ⟨fun f g => ∀ ε, 0 < ε → ∀ᶠ t in 𝓝₊, f t ≤ g t + ε⟩

theorem le_of_eventually_le (hfg : ∀ᶠ t in 𝓝₊, f t ≤ g t) : f ≤ g :=
  fun _ _ => Filter.mono hfg (by grind)

protected theorem le_refl (f : Cauchy) : f ≤ f :=
  le_of_eventually_le (Filter.of_forall _ fun _ => le_refl _)

protected theorem le_trans (hfg : f ≤ g) (hgh : g ≤ h) : f ≤ h :=
  fun ε hε => Filter.combine _ (hfg (ε / 2) (by grind)) (hgh (ε / 2) (by grind)) (by grind)

/-- A strict inequality holds eventually, with room to spare. -/
theorem not_le_iff : ¬f ≤ g ↔ ∃ ε, 0 < ε ∧ ∀ᶠ t in 𝓝₊, g t + ε ≤ f t := by
  constructor
  · intro hfg
    by_contra close
    refine hfg fun ε hε => ?_
    obtain ⟨r, hr⟩ := f.exists_near (ε := ε / 8) (by grind)
    obtain ⟨s, hs⟩ := g.exists_near (ε := ε / 8) (by grind)
    by_cases r ≤ s + ε / 2
    · exact Filter.combine _ hr hs (by grind)
    · exact (close ⟨ε / 4, by grind, Filter.combine _ hr hs (by grind)⟩).elim
  · rintro ⟨ε, hε, hgf⟩ hfg
    obtain ⟨t, ht⟩ := Filter.nonempty _ (Filter.and hgf (hfg (ε / 2) (by grind)))
    grind

protected theorem le_of_not_le (hfg : ¬f ≤ g) : g ≤ f := by
  obtain ⟨ε, hε, hgf⟩ := not_le_iff.mp hfg
  exact le_of_eventually_le (Filter.mono hgf (by grind))

/-- Two families are equivalent if they define the same real number. -/
instance setoid : Setoid Cauchy where
  r f g := f ≤ g ∧ g ≤ f
  iseqv.refl f := ⟨f.le_refl, f.le_refl⟩
  iseqv.symm := And.symm
  iseqv.trans hfg hgh := ⟨Cauchy.le_trans hfg.1 hgh.1, Cauchy.le_trans hgh.2 hfg.2⟩

theorem equiv_iff : f ≈ g ↔ Tendsto (fun t => f t - g t) 𝓝₊ 0 := by
  refine ⟨fun hfg ε hε => Filter.combine _ (hfg.1 ε hε) (hfg.2 ε hε) (by grind), fun hfg => ?_⟩
  constructor <;> exact fun ε hε => Filter.mono (hfg ε hε) (by grind)

theorem equiv_of_eventually_eq (hfg : ∀ᶠ t in 𝓝₊, f t = g t) : f ≈ g := by
  constructor <;> exact le_of_eventually_le (Filter.mono hfg (by grind))

theorem add_equiv {f' g' : Cauchy} (hf : f ≈ f') (hg : g ≈ g') : f.add g ≈ f'.add g' :=
  equiv_iff.mpr (((equiv_iff.mp hf).add (equiv_iff.mp hg)).congr (by grind [add]))

theorem mul_equiv {f' g' : Cauchy} (hf : f ≈ f') (hg : g ≈ g') : f.mul g ≈ f'.mul g' := by
  have h₁ := f.isBounded.mul_tendsto_zero (equiv_iff.mp hg)
  have h₂ := g'.isBounded.mul_tendsto_zero (equiv_iff.mp hf)
  exact equiv_iff.mpr ((h₁.add h₂).congr (by grind [mul]))

/-- A positive family has an inverse. -/
theorem exists_mul_equiv_one (hf : ¬f ≤ const 0) : ∃ g, f.mul g ≈ const 1 := by
  obtain ⟨ε, hε, (hf : ∀ᶠ t in 𝓝₊, 0 + ε ≤ f t)⟩ := not_le_iff.mp hf
  have hne : ∀ᶠ t in 𝓝₊, f t ≠ 0 := Filter.mono hf (by grind)
  have hinv : IsBounded (fun t => (f t)⁻¹) 𝓝₊ := by
    refine ⟨ε⁻¹, inv_pos hε, Filter.mono hf fun t ht => ?_⟩
    have h₁ : 0 < (f t)⁻¹ := inv_pos (by grind)
    have h₂ : 0 ≤ (f t)⁻¹ * ε⁻¹ * (f t - ε) :=
      mul_nonneg (le_of_lt (mul_pos h₁ (inv_pos hε))) (by grind)
    rw [show (f t)⁻¹ * ε⁻¹ * (f t - ε) = ε⁻¹ - (f t)⁻¹ by grind] at h₂
    grind
  have hlim := hinv.square.1.mul_tendsto_zero (hinv.square.2.mul_tendsto_zero f.tendsto)
  refine ⟨⟨fun t => (f t)⁻¹, ?_⟩, equiv_of_eventually_eq (Filter.mono hne (by grind [mul, const]))⟩
  exact (hlim.const_mul (-1)).congr' (Filter.mono (Filter.square_and hne) (by grind))

/-- The late members of `f` obey all its rational bounds at once, up to any tolerance. -/
private theorem eventually_bounds (f : Cauchy) {ε : Rat} (hε : 0 < ε) :
    ∀ᶠ t in 𝓝₊, ∀ q, (f ≤ const q → f t ≤ q + ε) ∧ (const q ≤ f → q ≤ f t + ε) := by
  have third : 0 < ε / 3 := by grind
  obtain ⟨r, hr⟩ := f.exists_near third
  refine Filter.mono hr fun t ht q => ⟨fun hle => ?_, fun hle => ?_⟩
  all_goals
    obtain ⟨s, hs⟩ := Filter.nonempty _ (Filter.and hr (hle _ third))
    grind [const]

theorem le_of_eventually_le_const (hfg : ∀ᶠ t in 𝓝₊, f ≤ const (g t)) : f ≤ g :=
  fun _ hε => Filter.combine _ (f.eventually_bounds hε) hfg fun _ ht => (ht _).1

theorem le_of_eventually_const_le (hfg : ∀ᶠ t in 𝓝₊, const (f t - t) ≤ g) : f ≤ g := by
  intro ε hε
  have half : 0 < ε / 2 := by grind
  refine Filter.combine _ (Filter.and (g.eventually_bounds half) (tendsto_id _ half)) hfg ?_
  exact fun t ht hle => by grind only [(ht.1 _).2 hle]

/-- A predicate that fails at `a` and holds from `b` on switches on within some step of size `t`. -/
private theorem exists_step {U : Rat → Prop} {a b t : Rat} (ha : ¬U a) (hb : ∀ q, b ≤ q → U q)
    (ht : 0 < t) : ∃ q, U q ∧ ¬U (q - t) := by
  by_contra never
  have stuck (k : Nat) : ¬U (a + k * t) := by
    induction k with
    | zero => rwa [show a + (0 : Nat) * t = a by grind]
    | succ k ih =>
      refine fun hU => never ⟨_, hU, ?_⟩
      rwa [show a + (k + 1 : Nat) * t - t = a + k * t by grind]
  obtain ⟨k, hk⟩ : ∃ k : Nat, (b - a) / t ≤ k :=
    ⟨_, le_trans Rat.le_ceil (Rat.intCast_le_intCast.mpr (Int.self_le_toNat _))⟩
  have := mul_le_mul_of_nonneg_right hk (le_of_lt ht)
  rw [Rat.div_mul_cancel (by grind)] at this
  exact stuck k (hb _ (by grind))

/-- The least upper bound is the family of rational upper bounds that are within `t` of the best. -/
theorem exists_lub {S : Cauchy → Prop} (hf : S f) (hg : ∀ x, S x → x ≤ g) :
    ∃ c : Cauchy, (∀ x, S x → x ≤ c) ∧ ∀ b, (∀ x, S x → x ≤ b) → c ≤ b := by
  let U (q : Rat) := ∀ x, S x → x ≤ const q
  have mono {q r : Rat} (hq : U q) (hqr : q ≤ r) : U r := fun x hx =>
    Cauchy.le_trans (hq x hx) (le_of_eventually_le (Filter.of_forall _ fun _ => hqr))
  obtain ⟨A, -, hA⟩ := f.isBounded
  obtain ⟨B, -, hB⟩ := g.isBounded
  have low : ¬U (-A - 1) := fun hU =>
    not_le_iff.mpr ⟨1, zero_lt_one, Filter.mono hA (by grind [const])⟩ (hU f hf)
  have high : U B := fun x hx =>
    Cauchy.le_trans (hg x hx) (le_of_eventually_le (Filter.mono hB fun _ => And.right))
  obtain ⟨c, hc⟩ := exists_eventually_of_forall_pos fun t => exists_step low fun _ => mono high
  have cauchy : Tendsto (fun t => c t.1 - c t.2) (Filter.square 𝓝₊) 0 := by
    refine fun ε hε => ⟨_, Filter.and hc (tendsto_id ε hε), fun s t hs ht => ?_⟩
    have : ¬c s ≤ c t - t := fun hle => ht.1.2 (mono hs.1.1 hle)
    have : ¬c t ≤ c s - s := fun hle => hs.1.2 (mono ht.1.1 hle)
    grind
  refine ⟨⟨c, cauchy⟩, fun x hx => ?_, fun b hb => ?_⟩
  · exact le_of_eventually_le_const (Filter.mono hc fun _ ht => ht.1 x hx)
  · refine le_of_eventually_const_le (Filter.mono hc fun _ ht => Cauchy.le_of_not_le ?_)
    exact fun hle => ht.2 fun x hx => Cauchy.le_trans (hb x hx) hle

end Cauchy

end LeJEPA
