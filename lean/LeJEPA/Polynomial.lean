import LeJEPA.Expectation

/-!
# Polynomial functions and their partial derivatives

Induction by multiplying with one coordinate at a time, the chain rule, and the fact that the
formal derivative `HasPartial` is the limit of difference quotients, and so is unique.
-/

namespace LeJEPA

variable {K : Type} [OrderedField K] {m n : Nat} {i : Fin n} {f f' g g' : Vec K n → K}

theorem isSubspace_isPolynomial : IsSubspace (IsPolynomial (K := K) (n := n)) :=
  ⟨.const, .add, fun c _ => .mul (.const c)⟩

namespace IsPolynomial

theorem const_mul (c : K) (hf : IsPolynomial f) : IsPolynomial fun x => c * f x :=
  (const c).mul hf

theorem pow (hf : IsPolynomial f) (k : Nat) : IsPolynomial fun x => f x ^ k := by
  induction k with
  | zero => simpa only [pow_zero] using const 1
  | succ k ih => simpa only [pow_succ] using ih.mul hf

theorem inner (c : Vec K n) : IsPolynomial fun x : Vec K n => ⟪c, x⟫ :=
  isSubspace_isPolynomial.sum fun j => (coord j).const_mul (c j)

theorem prod {f : Fin m → Vec K n → K} (hf : ∀ k, IsPolynomial (f k)) :
    IsPolynomial fun x => ∏ k, f k x := by
  induction m with
  | zero => exact const 1
  | succ m ih => exact (hf 0).mul (ih fun k => hf k.succ)

theorem comp {T : Vec K m → Vec K n} (hf : IsPolynomial f) (hT : ∀ j, IsPolynomial (T · j)) :
    IsPolynomial fun w => f (T w) := by
  induction hf with
  | const c => exact const c
  | coord j => exact hT j
  | add _ _ ihf ihg => exact ihf.add ihg
  | mul _ _ ihf ihg => exact ihf.mul ihg

/-- A space that is closed under multiplication by the coordinates holds all polynomials. -/
theorem mem_of_coord_mul {S : (Vec K n → K) → Prop} (hf : IsPolynomial f) (hS : IsSubspace S)
    (coord_mul : ∀ j g, S g → S fun x => x j * g x) : S f := by
  suffices ∀ g, S g → S fun x => f x * g x by simpa only [mul_one] using this _ (hS.const 1)
  induction hf with
  | const c => exact fun _ => hS.const_mul c
  | coord j => exact coord_mul j
  | add _ _ ih₁ ih₂ =>
    intro g hg
    simpa only [right_distrib] using hS.add (ih₁ g hg) (ih₂ g hg)
  | mul _ _ ih₁ ih₂ =>
    intro g hg
    simpa only [mul_assoc] using ih₁ _ (ih₂ g hg)

end IsPolynomial

namespace HasPartial

theorem congr (h : HasPartial i f f') (eq : ∀ x, f x = g x) (eq' : ∀ x, f' x = g' x) :
    HasPartial i g g' :=
  funext eq ▸ funext eq' ▸ h

theorem congr_deriv (h : HasPartial i f f') (eq : ∀ x, f' x = g' x) : HasPartial i f g' :=
  funext eq ▸ h

theorem isPolynomial (h : HasPartial i f f') : IsPolynomial f := by
  induction h with
  | const c => exact .const c
  | coord j => exact .coord j
  | add _ _ ihf ihg => exact ihf.add ihg
  | mul _ _ ihf ihg => exact ihf.mul ihg

theorem isPolynomial_deriv (h : HasPartial i f f') : IsPolynomial f' := by
  induction h with
  | const | coord => exact .const _
  | add _ _ ihf ihg => exact ihf.add ihg
  | mul hf hg ihf ihg => exact (ihf.mul hg.isPolynomial).add (hf.isPolynomial.mul ihg)

theorem const_mul (c : K) (h : HasPartial i f f') :
    HasPartial i (fun x => c * f x) fun x => c * f' x :=
  ((const c).mul h).congr_deriv (by grind)

theorem sub (hf : HasPartial i f f') (hg : HasPartial i g g') :
    HasPartial i (fun x => f x - g x) fun x => f' x - g' x :=
  (hf.add (hg.const_mul (-1))).congr (by grind) (by grind)

theorem sum {f f' : Fin m → Vec K n → K} (h : ∀ k, HasPartial i (f k) (f' k)) :
    HasPartial i (fun x => ∑ k, f k x) fun x => ∑ k, f' k x := by
  induction m with
  | zero => exact const 0
  | succ m ih => exact (h 0).add (ih fun k => h k.succ)

theorem prod_zero {f : Fin m → Vec K n → K} (h : ∀ k, HasPartial i (f k) fun _ => 0) :
    HasPartial i (fun x => ∏ k, f k x) fun _ => 0 := by
  induction m with
  | zero => exact const 1
  | succ m ih =>
    exact ((h 0).mul (ih fun k => h k.succ)).congr_deriv fun _ => by
      rw [zero_mul, mul_zero, add_zero]

/-- The chain rule, for a map `T` whose `k`-th partial derivative is `a` times a basis vector. -/
theorem comp {T : Vec K m → Vec K n} {k : Fin m} {a : K} (h : HasPartial i f f')
    (hT : ∀ j, HasPartial k (T · j) fun _ => a * kronecker i j) :
    HasPartial k (fun w => f (T w)) fun w => a * f' (T w) := by
  induction h with
  | const c => exact (const c).congr_deriv fun _ => (mul_zero a).symm
  | coord j => exact hT j
  | add _ _ ihf ihg => exact (ihf.add ihg).congr_deriv (by grind)
  | mul _ _ ihf ihg => exact (ihf.mul ihg).congr_deriv (by grind)

/-- The formal derivative is the limit of the difference quotients. -/
theorem exists_slope (h : HasPartial i f f') (x : Vec K n) :
    ∃ slope : K → K, Tendsto slope 𝓝₊ (f' x) ∧
      ∀ t, f (fun j => x j + t * kronecker i j) = f x + t * slope t := by
  induction h with
  | const c => exact ⟨_, tendsto_const 0, by grind⟩
  | coord j => exact ⟨_, tendsto_const _, fun _ => rfl⟩
  | add _ _ ihf ihg =>
    obtain ⟨p, hp, eqf⟩ := ihf
    obtain ⟨q, hq, eqg⟩ := ihg
    refine ⟨_, hp.add hq, fun t => ?_⟩
    simp only [eqf, eqg]
    grind
  | @mul f _ g _ _ _ ihf ihg =>
    obtain ⟨p, hp, eqf⟩ := ihf
    obtain ⟨q, hq, eqg⟩ := ihg
    refine ⟨fun t => p t * g x + f x * q t + t * (p t * q t), ?_, fun t => ?_⟩
    · have := (hp.mul (tendsto_const (g x))).add (hq.const_mul (f x))
      exact (this.add (tendsto_id.mul (hp.mul hq))).congr (by grind)
    · simp only [eqf, eqg]
      grind

theorem unique (hf : HasPartial i f f') (hg : HasPartial i g g') (eq : ∀ x, f x = g x)
    (x : Vec K n) : f' x = g' x := by
  obtain rfl := funext eq
  obtain ⟨p, hp, eqp⟩ := hf.exists_slope x
  obtain ⟨q, hq, eqq⟩ := hg.exists_slope x
  refine hp.unique hq (Filter.mono eventually_pos fun t ht => ?_)
  have := (eqp t).symm.trans (eqq t)
  have : t ≠ 0 := by grind
  grind

/-- Induction on a polynomial and its derivative, multiplying by one coordinate at a time. -/
theorem induction_coord_mul {motive : (Vec K n → K) → (Vec K n → K) → Prop} (h : HasPartial i f f')
    (const : ∀ c, motive (fun _ => c) fun _ => 0)
    (linear : ∀ a b {f f' g g'}, HasPartial i f f' → HasPartial i g g' → motive f f' → motive g g' →
      motive (fun x => a * f x + b * g x) fun x => a * f' x + b * g' x)
    (coord_mul : ∀ j {f f'}, HasPartial i f f' → motive f f' →
      motive (fun x => x j * f x) fun x => kronecker i j * f x + x j * f' x) :
    motive f f' := by
  have space : IsSubspace fun f => ∃ f', HasPartial i f f' ∧ motive f f' :=
    { const c := ⟨_, .const c, const c⟩
      add := fun ⟨_, hf, mf⟩ ⟨_, hg, mg⟩ =>
        ⟨_, hf.add hg, by simpa only [one_mul] using linear 1 1 hf hg mf mg⟩
      const_mul := fun c _ ⟨_, hf, mf⟩ =>
        ⟨_, hf.const_mul c, by simpa only [zero_mul, add_zero] using linear c 0 hf hf mf mf⟩ }
  obtain ⟨g', hg, mg⟩ := h.isPolynomial.mem_of_coord_mul space fun j _ ⟨_, hf, mf⟩ =>
    ⟨_, (coord j).mul hf, coord_mul j hf mf⟩
  exact funext (hg.unique h fun _ => rfl) ▸ mg

end HasPartial

end LeJEPA
