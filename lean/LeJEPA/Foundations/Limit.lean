import LeJEPA.Foundations.Sum

/-!
# Limits

Limits of functions into an ordered field, along a proper filter. The filter `𝓝₊` describes
`t → 0⁺`. We index approximations by their tolerance `t`, and so never need sequences.
-/

namespace LeJEPA

/-- A proper filter on `X`: a consistent notion of "for all `x` far enough along". -/
structure Filter (X : Type) where
  /-- The properties that hold far enough along. -/
  Eventually : (X → Prop) → Prop
  /-- What always holds, holds eventually. -/
  of_forall {p : X → Prop} : (∀ x, p x) → Eventually p
  /-- Two eventual properties eventually hold together, and so do their consequences. -/
  combine {p q r : X → Prop} : Eventually p → Eventually q → (∀ x, p x → q x → r x) → Eventually r
  /-- What holds eventually, holds somewhere. -/
  nonempty {p : X → Prop} : Eventually p → ∃ x, p x

@[inherit_doc Filter.Eventually]
scoped notation "∀ᶠ " x " in " F ", " p => Filter.Eventually F fun x => p

variable {K X : Type} [OrderedField K] {F : Filter X} {f g : X → K} {a b : K}

namespace Filter

theorem mono {p q : X → Prop} (hp : F.Eventually p) (h : ∀ x, p x → q x) : F.Eventually q :=
  F.combine hp hp fun x hx _ => h x hx

theorem and {p q : X → Prop} (hp : F.Eventually p) (hq : F.Eventually q) : ∀ᶠ x in F, p x ∧ q x :=
  F.combine hp hq fun _ => And.intro

/-- The filter of `t → 0⁺`. -/
def smallPos : Filter K where
  Eventually p := ∃ δ, 0 < δ ∧ ∀ t, 0 < t → t ≤ δ → p t
  of_forall h := ⟨1, zero_lt_one, fun t _ _ => h t⟩
  combine := by
    rintro p q r ⟨δ, hδ, hp⟩ ⟨δ', hδ', hq⟩ h
    by_cases δ ≤ δ'
    · exact ⟨δ, by grind⟩
    · exact ⟨δ', by grind⟩
  nonempty := fun ⟨δ, hδ, hp⟩ => ⟨δ, hp δ hδ (le_refl δ)⟩

end Filter

@[inherit_doc] scoped notation "𝓝₊" => Filter.smallPos

theorem eventually_pos : ∀ᶠ t in 𝓝₊, (0 : K) < t := ⟨1, zero_lt_one, fun _ ht _ => ht⟩

/-- Something that exists for every positive tolerance can be chosen as a function of it. -/
theorem exists_eventually_of_forall_pos {p : K → X → Prop} (h : ∀ t, 0 < t → ∃ x, p t x) :
    ∃ x : K → X, ∀ᶠ t in 𝓝₊, p t (x t) := by
  have : Nonempty X := ⟨(h 1 zero_lt_one).choose⟩
  exact ⟨fun t => Classical.epsilon (p t),
    Filter.mono eventually_pos fun t ht => Classical.epsilon_spec (h t ht)⟩

/-- `f` tends to `a` along `F`. -/
def Tendsto (f : X → K) (F : Filter X) (a : K) : Prop :=
  ∀ ε, 0 < ε → ∀ᶠ x in F, -ε ≤ f x - a ∧ f x - a ≤ ε

/-- `f` is eventually bounded along `F`. -/
def IsBounded (f : X → K) (F : Filter X) : Prop := ∃ C, 0 < C ∧ ∀ᶠ x in F, -C ≤ f x ∧ f x ≤ C

theorem tendsto_const (a : K) : Tendsto (fun _ => a) F a :=
  fun _ _ => F.of_forall fun _ => by grind

theorem tendsto_id : Tendsto (fun t : K => t) 𝓝₊ 0 :=
  fun ε hε => ⟨ε, hε, by grind⟩

theorem isBounded_of_eventually_near (h : ∀ᶠ x in F, -1 ≤ f x - a ∧ f x - a ≤ 1) :
    IsBounded f F := by
  by_cases 0 ≤ a
  · exact ⟨1 + a, by grind, F.mono h (by grind)⟩
  · exact ⟨1 - a, by grind, F.mono h (by grind)⟩

theorem IsBounded.mul_tendsto_zero (hf : IsBounded f F) (hg : Tendsto g F 0) :
    Tendsto (fun x => f x * g x) F 0 := by
  intro ε hε
  obtain ⟨C, hC, hf⟩ := hf
  refine F.combine hf (hg (ε / C) (div_pos hε hC)) fun x hfx hgx => ?_
  have := mul_mem_interval hfx hgx
  rw [show C * (ε / C) = ε by grind] at this
  grind

namespace Tendsto

/-- Convergence depends only on the eventual values of the error `f x - a`. -/
theorem congr' (hf : Tendsto f F a) (h : ∀ᶠ x in F, f x - a = g x - b) : Tendsto g F b :=
  fun ε hε => F.combine (hf ε hε) h fun _ hx hfg => hfg ▸ hx

theorem congr (hf : Tendsto f F a) (h : ∀ x, f x - a = g x - b) : Tendsto g F b :=
  hf.congr' (F.of_forall h)

theorem isBounded (hf : Tendsto f F a) : IsBounded f F :=
  isBounded_of_eventually_near (hf 1 zero_lt_one)

theorem add (hf : Tendsto f F a) (hg : Tendsto g F b) : Tendsto (fun x => f x + g x) F (a + b) :=
  fun ε hε => F.combine (hf (ε / 2) (by grind)) (hg (ε / 2) (by grind)) (by grind)

theorem mul (hf : Tendsto f F a) (hg : Tendsto g F b) :
    Tendsto (fun x => f x * g x) F (a * b) := by
  have hf₀ : Tendsto (fun x => f x - a) F 0 := hf.congr (by grind)
  have hg₀ : Tendsto (fun x => g x - b) F 0 := hg.congr (by grind)
  have h₁ := hf.isBounded.mul_tendsto_zero hg₀
  have h₂ := (tendsto_const b).isBounded.mul_tendsto_zero hf₀
  exact (h₁.add h₂).congr (by grind)

theorem const_mul (c : K) (hf : Tendsto f F a) : Tendsto (fun x => c * f x) F (c * a) :=
  (tendsto_const c).mul hf

theorem sub (hf : Tendsto f F a) (hg : Tendsto g F b) : Tendsto (fun x => f x - g x) F (a - b) :=
  (hf.add (hg.const_mul (-1))).congr (by grind)

theorem sq (hf : Tendsto f F a) : Tendsto (fun x => f x ^ 2) F (a ^ 2) := by
  simpa only [pow_two] using hf.mul hf

theorem sum {n : Nat} {f : Fin n → X → K} {a : Fin n → K} (h : ∀ i, Tendsto (f i) F (a i)) :
    Tendsto (fun x => ∑ i, f i x) F (∑ i, a i) := by
  induction n with
  | zero => exact tendsto_const 0
  | succ n ih => exact (h 0).add (ih fun i => h i.succ)

theorem of_sq_le (hg : Tendsto g F 0) (h : ∀ᶠ x in F, (f x - a) ^ 2 ≤ g x) : Tendsto f F a := by
  intro ε hε
  refine F.combine (hg (ε * ε) (mul_pos hε hε)) h fun x hgx hx => ?_
  have : f x - a ≤ ε := le_of_sq_le_sq (by grind) (le_of_lt hε)
  have : a - f x ≤ ε := le_of_sq_le_sq (by grind) (le_of_lt hε)
  grind

theorem le (hf : Tendsto f F a) (hg : Tendsto g F b) (h : ∀ᶠ x in F, f x ≤ g x) : a ≤ b := by
  by_contra hab
  obtain ⟨x, hx⟩ := F.nonempty (F.and h (hf.sub hg ((a - b) / 2) (by grind)))
  grind

theorem unique (hf : Tendsto f F a) (hg : Tendsto g F b) (h : ∀ᶠ x in F, f x = g x) : a = b :=
  le_antisymm (hf.le hg (F.mono h (by grind))) (hg.le hf (F.mono h (by grind)))

end Tendsto

end LeJEPA
