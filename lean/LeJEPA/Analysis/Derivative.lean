import LeJEPA.Analysis.Sequence

/-!
# Derivatives

The rules of differentiation, and the mean value inequality. We work with Carathéodory's form of the
derivative, `f (x + h) = f x + h * slope h`, which needs no division.
-/

namespace LeJEPA

variable {K : Type} [OrderedField K] {f f' g g' : K → K} {a b M : K}

/-- The filter of `h → 0` with `h ≠ 0`. -/
def nearZero : Filter K where
  Eventually p := ∃ δ, 0 < δ ∧ ∀ h, h ≠ 0 → |h| ≤ δ → p h
  of_forall h := ⟨1, zero_lt_one, fun t _ _ => h t⟩
  combine := by
    rintro p q r ⟨δ, hδ, hp⟩ ⟨δ', hδ', hq⟩ h
    obtain le | le : δ ≤ δ' ∨ δ' ≤ δ := Std.le_total
    · exact ⟨δ, hδ, fun t ht small => h t (hp t ht small) (hq t ht (le_trans small le))⟩
    · exact ⟨δ', hδ', fun t ht small => h t (hp t ht (le_trans small le)) (hq t ht small)⟩
  nonempty := fun ⟨δ, hδ, hp⟩ => ⟨δ, hp δ (ne_of_gt hδ) (by grind)⟩

theorem tendsto_nearZero : Tendsto (fun h : K => h) nearZero 0 :=
  fun ε hε => ⟨ε, hε, fun _ _ _ => by grind⟩

theorem hasDerivative_iff : HasDerivative f f' ↔
    ∀ x, ∃ slope, Tendsto slope nearZero (f' x) ∧ ∀ h, f (x + h) = f x + h * slope h := by
  refine forall_congr' fun x => (tendsto_iff (F := nearZero)).symm.trans ⟨fun hf => ?_, ?_⟩
  · refine ⟨_, hf, fun h => ?_⟩
    by_cases zero : h = 0
    · rw [zero, zero_mul, add_zero, add_zero]
    · rw [mul_comm, div_mul_cancel zero]
      grind only
  · refine fun ⟨slope, hs, eq⟩ => hs.congr' ⟨1, zero_lt_one, fun h nonzero _ => ?_⟩
    simp only [eq]
    grind only

/-- A remainder of second order gives the derivative. -/
theorem hasDerivative_of_remainder
    (h : ∀ x, ∃ C, ∀ h, |h| ≤ 1 → |f (x + h) - f x - h * f' x| ≤ C * |h| * |h|) :
    HasDerivative f f' := by
  intro x ε hε
  obtain ⟨C, hC⟩ := h x
  obtain ⟨δ, hδ, small, le⟩ := exists_pos_mul_le |C| hε
  refine ⟨δ, hδ, fun h nonzero hh => le_of_mul_le_mul_left (c := |h|) ?_ (by grind)⟩
  rw [← abs_mul, show h * ((f (x + h) - f x) / h - f' x) = f (x + h) - f x - h * f' x by grind only]
  refine le_trans (hC h (le_trans hh small)) ?_
  rw [mul_comm |h| ε, mul_comm C]
  refine mul_le_mul_of_nonneg_right (le_trans ?_ le) (abs_nonneg h)
  exact le_trans (mul_le_mul_of_nonneg_left (le_abs C) (abs_nonneg h))
    (mul_le_mul_of_nonneg_right hh (abs_nonneg C))

namespace HasDerivative

theorem congr (h : HasDerivative f f') (eq : ∀ x, f x = g x) (eq' : ∀ x, f' x = g' x) :
    HasDerivative g g' :=
  funext eq ▸ funext eq' ▸ h

theorem congr_deriv (h : HasDerivative f f') (eq : ∀ x, f' x = g' x) : HasDerivative f g' :=
  funext eq ▸ h

theorem const (c : K) : HasDerivative (fun _ => c) fun _ => 0 :=
  hasDerivative_iff.mpr fun _ => ⟨_, tendsto_const 0, by grind only⟩

theorem id : HasDerivative (fun x : K => x) fun _ => 1 :=
  hasDerivative_iff.mpr fun _ => ⟨_, tendsto_const 1, by grind only⟩

theorem add (hf : HasDerivative f f') (hg : HasDerivative g g') :
    HasDerivative (fun x => f x + g x) fun x => f' x + g' x := by
  refine hasDerivative_iff.mpr fun x => ?_
  obtain ⟨p, hp, eqf⟩ := hasDerivative_iff.mp hf x
  obtain ⟨q, hq, eqg⟩ := hasDerivative_iff.mp hg x
  exact ⟨_, hp.add hq, fun h => by rw [eqf, eqg]; grind only⟩

theorem mul (hf : HasDerivative f f') (hg : HasDerivative g g') :
    HasDerivative (fun x => f x * g x) fun x => f' x * g x + f x * g' x := by
  refine hasDerivative_iff.mpr fun x => ?_
  obtain ⟨p, hp, eqf⟩ := hasDerivative_iff.mp hf x
  obtain ⟨q, hq, eqg⟩ := hasDerivative_iff.mp hg x
  have := ((hp.mul (tendsto_const (g x))).add (hq.const_mul (f x))).add
    (tendsto_nearZero.mul (hp.mul hq))
  rw [zero_mul, add_zero] at this
  exact ⟨_, this, fun h => by rw [eqf, eqg]; grind only⟩

theorem const_mul (c : K) (hf : HasDerivative f f') :
    HasDerivative (fun x => c * f x) fun x => c * f' x :=
  ((const c).mul hf).congr_deriv (by grind only)

theorem sub (hf : HasDerivative f f') (hg : HasDerivative g g') :
    HasDerivative (fun x => f x - g x) fun x => f' x - g' x :=
  (hf.add (hg.const_mul (-1))).congr (by grind only) (by grind only)

/-- The chain rule, for an affine inner function. -/
theorem comp_affine (hf : HasDerivative f f') (a b : K) :
    HasDerivative (fun t => f (a + t * b)) fun t => b * f' (a + t * b) := by
  by_cases hb : b = 0
  · simpa only [hb, mul_zero, zero_mul] using const (f (a + 0))
  refine hasDerivative_iff.mpr fun t => ?_
  obtain ⟨p, hp, eq⟩ := hasDerivative_iff.mp hf (a + t * b)
  have : Tendsto (fun h => p (h * b)) nearZero (f' (a + t * b)) := fun ε hε => by
    obtain ⟨δ, hδ, near⟩ := hp ε hε
    obtain ⟨γ, hγ, -, le⟩ := exists_pos_mul_le |b| hδ
    exact ⟨γ, hγ, fun h _ hh => near _ (by grind only) (le_trans (abs_mul_le hh (le_refl _)) le)⟩
  refine ⟨_, this.const_mul b, fun h => ?_⟩
  rw [right_distrib, ← add_assoc, eq, mul_assoc]

theorem unique (hf : HasDerivative f f') (hg : HasDerivative g g') (eq : ∀ x, f x = g x) (x : K) :
    f' x = g' x := by
  obtain rfl := funext eq
  exact ((tendsto_iff (F := nearZero)).mpr (hf x)).unique (tendsto_iff.mpr (hg x))
    (nearZero.of_forall fun _ => rfl)

variable [Complete K]

/-- Where the derivative is positive, the last point at which `f ≥ f a` can only be the end. -/
private theorem le_of_pos (hf : HasDerivative f f') (hab : a ≤ b)
    (pos : ∀ x, a ≤ x → x ≤ b → 0 < f' x) : f a ≤ f b := by
  have start : a ≤ b ∧ f a ≤ f a := ⟨hab, le_refl _⟩
  obtain ⟨c, upper, least⟩ := Complete.exists_lub (fun x => x ≤ b ∧ f a ≤ f x) ⟨a, start⟩
    ⟨b, fun _ => And.left⟩
  have hcb := least b fun _ => And.left
  obtain ⟨p, hp, eq⟩ := hasDerivative_iff.mp hf c
  obtain ⟨δ, hδ, near⟩ := hp (f' c) (pos c (upper a start) hcb)
  have sign (x : K) (hx : -δ ≤ x - c ∧ x - c ≤ δ) : (x ≤ c → f x ≤ f c) ∧ (c ≤ x → f c ≤ f x) := by
    by_cases same : x = c
    · exact same ▸ ⟨fun _ => le_refl _, fun _ => le_refl _⟩
    have slope : 0 ≤ p (x - c) := by grind only [near (x - c) (by grind only) (abs_le.mpr hx)]
    have step := eq (x - c)
    rw [show c + (x - c) = x by grind only] at step
    exact ⟨fun _ => by grind only [mul_nonneg (show 0 ≤ c - x by grind only) slope],
      fun _ => by grind only [mul_nonneg (show 0 ≤ x - c by grind only) slope]⟩
  have hac : f a ≤ f c := by
    by_contra lower
    have := least (c - δ) fun x hx => by grind only [upper x hx, sign x]
    grind only
  by_cases far : c + δ ≤ b
  · grind only [upper (c + δ) ⟨far, le_trans hac ((sign _ (by grind only)).2 (by grind only))⟩]
  · exact le_trans hac ((sign b (by grind only)).2 hcb)

theorem le_of_nonneg (hf : HasDerivative f f') (hab : a ≤ b)
    (nonneg : ∀ x, a ≤ x → x ≤ b → 0 ≤ f' x) : f a ≤ f b := by
  refine le_of_forall_pos fun ε hε => ?_
  obtain ⟨δ, hδ, -, le⟩ := exists_pos_mul_le (b - a) hε
  have := (hf.add (id.const_mul δ)).le_of_pos hab fun x ha hb => by grind only [nonneg x ha hb]
  grind only

/-- The mean value inequality, along the segment from `a` to `a + b`. -/
theorem abs_sub_le_sub (hf : HasDerivative f f') (hg : HasDerivative g g')
    (h : ∀ t, 0 ≤ t → t ≤ 1 → |b * f' (a + t * b)| ≤ g' t) : |f (a + b) - f a| ≤ g 1 - g 0 := by
  have below := (hg.add (hf.comp_affine a b)).le_of_nonneg (le_of_lt zero_lt_one) fun t h₀ h₁ => by
    grind only [abs_le.mp (h t h₀ h₁)]
  have above := (hg.sub (hf.comp_affine a b)).le_of_nonneg (le_of_lt zero_lt_one) fun t h₀ h₁ => by
    grind only [abs_le.mp (h t h₀ h₁)]
  simp only [zero_mul, one_mul, add_zero] at below above
  exact abs_le.mpr (by grind only)

theorem abs_sub_le (hf : HasDerivative f f') (h : ∀ t, |t| ≤ |b| → |f' (a + t)| ≤ M) :
    |f (a + b) - f a| ≤ M * |b| := by
  have := hf.abs_sub_le_sub (a := a) (b := b) (id.const_mul (|b| * M)) fun t h₀ h₁ => by
    rw [mul_one]
    refine abs_mul_le (le_refl _) (h _ ?_)
    simpa only [one_mul] using abs_mul_le (show |t| ≤ 1 by grind) (le_refl |b|)
  grind only

/-- Taylor's theorem of first order, for a derivative that is Lipschitz at `a`. -/
theorem abs_remainder_le (hf : HasDerivative f f') (hM : 0 ≤ M)
    (h : ∀ t, |t| ≤ |b| → |f' (a + t) - f' a| ≤ M * |t|) :
    |f (a + b) - f a - b * f' a| ≤ M * |b| * |b| := by
  have := (hf.sub (id.const_mul (f' a))).abs_sub_le (a := a) (b := b) fun t ht =>
    (mul_one (f' a)).symm ▸ le_trans (h t ht) (mul_le_mul_of_nonneg_left ht hM)
  rwa [show f (a + b) - f' a * (a + b) - (f a - f' a * a) = f (a + b) - f a - b * f' a by
    grind only] at this

theorem isLipschitz (hf : HasDerivative f f') (h : ∀ x, |f' x| ≤ M) : IsLipschitz f :=
  ⟨M, fun s t => by
    simpa only [show t + (s - t) = s by grind only] using
      hf.abs_sub_le (a := t) (b := s - t) fun _ _ => h _⟩

theorem eq_of_zero (hf : HasDerivative f f') (h : ∀ x, f' x = 0) (b : K) : f b = f 0 := by
  have := hf.abs_sub_le (a := 0) (b := b) (M := 0) fun t _ => by grind [h (0 + t)]
  rw [zero_add, zero_mul, abs_le] at this
  grind only

end HasDerivative

end LeJEPA
