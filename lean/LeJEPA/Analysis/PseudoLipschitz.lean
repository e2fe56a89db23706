import LeJEPA.Analysis.Derivative
import LeJEPA.Analysis.Growth
import LeJEPA.Polynomial

/-!
# Pseudo-Lipschitz functions

They hold the polynomials and the Lipschitz functions, and are closed under sums, products and
composition.
-/

namespace LeJEPA

variable {K X : Type} [OrderedField K] {m n : Nat} {f f' g : Vec K n → K} {i : Fin n} {w : X → K}

omit [OrderedField K] in
theorem replace_same (x : Vec K n) (i : Fin n) (t : K) : replace x i t i = t := if_pos rfl

omit [OrderedField K] in
theorem replace_self (x : Vec K n) (i : Fin n) : replace x i (x i) = x :=
  funext fun j => by grind only [replace]

/-- The formal derivative of a polynomial is its derivative. -/
theorem HasPartial.hasPartialDerivative (h : HasPartial i f f') : HasPartialDerivative i f f' := by
  intro x
  induction h with
  | const c => exact .const c
  | coord j =>
    by_cases same : j = i
    · simpa only [same, replace_same, kronecker_self] using HasDerivative.id
    · simpa only [replace, same, if_false, kronecker_of_ne (Ne.symm same)] using
        HasDerivative.const (x j)
  | add _ _ ihf ihg => exact ihf.add ihg
  | mul _ _ ihf ihg => exact ihf.mul ihg

variable [Complete K]

theorem norm_replace_sub (x : Vec K n) (i : Fin n) (t : K) : ‖replace x i t - x‖ = |t - x i| := by
  refine sqrt_eq (abs_nonneg _) ?_
  rw [sq_abs, pow_two, inner_vec, sum_eq_single i fun j hj => ?_, sub_apply, replace_same]
  rw [sub_apply, replace, if_neg hj, sub_self, mul_zero]

omit [Complete K] in
theorem Moderate.replace {T : X → Vec K n} {t : X → K} (hT : ∀ j, Moderate w (T · j))
    (ht : Moderate w t) (i j : Fin n) : Moderate w fun x => replace (T x) i (t x) j := by
  by_cases same : j = i <;> simp only [LeJEPA.replace, same, if_true, if_false, ht, hT]

/-- The size `‖x‖ + ‖y‖` of a pair of points. -/
private noncomputable abbrev size (p : Vec K n × Vec K n) : K := ‖p.1‖ + ‖p.2‖

private theorem moderate_fst (i : Fin n) : Moderate (size (K := K) (n := n)) (·.1 i) :=
  Moderate.self.mono fun p => by grind only [abs_le_norm p.1 i, norm_nonneg p.2]

private theorem moderate_snd (i : Fin n) : Moderate (size (K := K) (n := n)) (·.2 i) :=
  Moderate.self.mono fun p => by grind only [abs_le_norm p.2 i, norm_nonneg p.1]

namespace IsPseudoLipschitz

private theorem of_moderate {B : Vec K n × Vec K n → K} (hB : Moderate size B)
    (h : ∀ x y, |f x - f y| ≤ B (x, y) * ‖x - y‖) : IsPseudoLipschitz f := by
  obtain ⟨k, hk⟩ := hB
  refine ⟨2 ^ k, k, fun x y => le_trans (h x y) (mul_le_mul_of_nonneg_right ?_ (norm_nonneg _))⟩
  have := norm_nonneg x
  have := norm_nonneg y
  rw [← mul_pow]
  refine le_trans (le_abs _) (le_trans (hk _) ?_)
  clear h hk
  exact pow_le_pow_left (by grind) (by grind) k

/-- Between points of moderate size, the Lipschitz constant is moderate. -/
theorem exists_slope (hf : IsPseudoLipschitz f) {T U : X → Vec K n} (hT : ∀ i, Moderate w (T · i))
    (hU : ∀ i, Moderate w (U · i)) :
    ∃ B, Moderate w B ∧ ∀ x, |f (T x) - f (U x)| ≤ B x * ‖T x - U x‖ :=
  have ⟨L, k, h⟩ := hf
  ⟨_, (Moderate.const L).mul ((((Moderate.const 1).add (.norm hT)).add (.norm hU)).pow k),
    fun x => h (T x) (U x)⟩

theorem moderate (hf : IsPseudoLipschitz f) {T : X → Vec K n} (hT : ∀ i, Moderate w (T · i)) :
    Moderate w fun x => f (T x) := by
  obtain ⟨B, hB, h⟩ := hf.exists_slope hT (U := fun _ _ => 0) fun _ => .const 0
  have := ((hB.mul (.norm (T := fun x => T x - fun _ => 0)
    fun i => (hT i).sub (.const 0))).mono h).add
    (.const (f fun _ => 0))
  simpa only [Lean.Grind.AddCommGroup.sub_add_cancel] using this

/-- The increments of `f` are moderate multiples of the distance. -/
private theorem exists_factor (hf : IsPseudoLipschitz f) :
    ∃ q, Moderate size q ∧ ∀ x y, f x = f y + q (x, y) * ‖x - y‖ := by
  obtain ⟨B, hB, h⟩ := hf.exists_slope moderate_fst moderate_snd
  obtain ⟨q, hq, eq⟩ := hB.exists_factor (f := fun p => f p.1 - f p.2) (g := fun p => ‖p.1 - p.2‖)
    fun p => (abs_of_nonneg (norm_nonneg (p.1 - p.2))).symm ▸ h p
  exact ⟨q, hq, fun x y => by grind only [eq (x, y)]⟩

private theorem of_factor {q : Vec K n × Vec K n → K} (hq : Moderate size q)
    (h : ∀ x y, f x - f y = q (x, y) * ‖x - y‖) : IsPseudoLipschitz f :=
  of_moderate hq.abs fun x y => by
    rw [h, abs_mul, abs_of_nonneg (norm_nonneg _)]
    exact le_refl _

theorem const (c : K) : IsPseudoLipschitz fun _ : Vec K n => c :=
  of_factor (.const 0) fun _ _ => by rw [sub_self, zero_mul]

theorem coord (i : Fin n) : IsPseudoLipschitz fun x : Vec K n => x i :=
  of_moderate (.const 1) fun x y => (one_mul ‖x - y‖).symm ▸ abs_le_norm (x - y) i

theorem norm : IsPseudoLipschitz fun x : Vec K n => ‖x‖ := by
  refine of_moderate (.const 1) fun x y => (one_mul ‖x - y‖).symm ▸ ?_
  refine abs_le_of_sq_le ?_ (norm_nonneg _)
  have : ⟪x, y⟫ ≤ ‖x‖ * ‖y‖ := le_of_sq_le_sq
    (by simpa only [mul_pow, sq_norm] using sq_inner_le x y)
    (mul_nonneg (norm_nonneg x) (norm_nonneg y))
  rw [sq_norm, inner_sub_sub_self, ← sq_norm x, ← sq_norm y]
  grind only

theorem add (hf : IsPseudoLipschitz f) (hg : IsPseudoLipschitz g) :
    IsPseudoLipschitz fun x => f x + g x :=
  have ⟨_, hp, eqf⟩ := hf.exists_factor
  have ⟨_, hq, eqg⟩ := hg.exists_factor
  of_factor (hp.add hq) fun x y => by rw [eqf x y, eqg x y]; clear eqf eqg; grind only

theorem mul (hf : IsPseudoLipschitz f) (hg : IsPseudoLipschitz g) :
    IsPseudoLipschitz fun x => f x * g x :=
  have ⟨_, hp, eqf⟩ := hf.exists_factor
  have ⟨_, hq, eqg⟩ := hg.exists_factor
  of_factor ((hp.mul (hg.moderate moderate_fst)).add ((hf.moderate moderate_snd).mul hq))
    fun x y => by dsimp only; rw [eqf x y, eqg x y]; clear eqf eqg; grind only

theorem comp (hf : IsPseudoLipschitz f) {T : Vec K m → Vec K n} (hT : IsPseudoLipschitzMap T) :
    IsPseudoLipschitz fun x => f (T x) := by
  obtain ⟨B, hB, h⟩ := hf.exists_slope (X := Vec K m × Vec K m) (T := (T ·.1)) (U := (T ·.2))
    (fun i => (hT i).moderate moderate_fst) fun i => (hT i).moderate moderate_snd
  have ⟨q, hq⟩ := Classical.axiomOfChoice fun i => (hT i).exists_factor
  refine of_moderate (hB.abs.mul (.norm (T := fun p i => q i p) fun i => (hq i).1)) fun x y => ?_
  have eq : T x - T y = ‖x - y‖ • fun i => q i (x, y) := funext fun i => by
    rw [sub_apply, smul_apply, smul_eq_mul, (hq i).2 x y]
    clear h hq
    grind only
  refine le_trans (h (x, y)) (le_trans (mul_le_mul_of_nonneg_right (le_abs _) (norm_nonneg _)) ?_)
  dsimp only
  rw [eq, norm_smul (norm_nonneg _), mul_assoc, mul_comm ‖x - y‖]
  exact le_refl _

/-- So is a function whose increments are at most a multiple of those of `f`. -/
theorem of_abs_le (hf : IsPseudoLipschitz f) (C : K) (h : ∀ x y, |g x - g y| ≤ C * |f x - f y|) :
    IsPseudoLipschitz g := by
  obtain ⟨q, hq, eq⟩ := hf.exists_factor
  refine of_moderate ((Moderate.const C).mul hq.abs) fun x y => ?_
  rw [mul_assoc, ← abs_of_nonneg (norm_nonneg (x - y)), ← abs_mul]
  rw [show q (x, y) * ‖x - y‖ = f x - f y by have := eq x y; clear eq h; grind only]
  exact h x y

theorem const_mul (c : K) (hf : IsPseudoLipschitz f) : IsPseudoLipschitz fun x => c * f x :=
  (const c).mul hf

theorem isSubspace : IsSubspace (IsPseudoLipschitz (K := K) (n := n)) :=
  ⟨const, add, fun c _ => const_mul c⟩

theorem sub (hf : IsPseudoLipschitz f) (hg : IsPseudoLipschitz g) :
    IsPseudoLipschitz fun x => f x - g x :=
  isSubspace.sub hf hg

theorem pow (hf : IsPseudoLipschitz f) : ∀ k : Nat, IsPseudoLipschitz fun x => f x ^ k
  | 0 => by simpa only [pow_zero] using const 1
  | k + 1 => by simpa only [pow_succ] using (pow hf k).mul hf

theorem sq (hf : IsPseudoLipschitz f) : IsPseudoLipschitz fun x => f x ^ 2 := hf.pow 2

/-- A Lipschitz bound along one axis, for moves that end at most one unit further out. -/
theorem exists_replace_bound (hf : IsPseudoLipschitz f) (i : Fin n) : ∃ k : Nat, ∀ x t,
    |t| ≤ |x i| + 1 → |f (replace x i t) - f x| ≤ (2 + ⟪x, x⟫) ^ k * |t - x i| := by
  let X := { p : Vec K n × K // |p.2| ≤ |p.1 i| + 1 }
  have point := Moderate.coord fun p : X => p.1.1
  obtain ⟨B, hB, h⟩ := hf.exists_slope
    (Moderate.replace point (((point i).abs.add (.const 1)).mono (·.2)) i) point
  refine hB.exists_le.imp fun k hk x t ht => le_trans (h ⟨(x, t), ht⟩) ?_
  rw [norm_replace_sub]
  exact mul_le_mul_of_nonneg_right (le_trans (le_abs _) (hk _)) (abs_nonneg _)

end IsPseudoLipschitz

theorem IsLipschitz.comp {σ : K → K} (hσ : IsLipschitz σ) (hf : IsPseudoLipschitz f) :
    IsPseudoLipschitz fun x => σ (f x) :=
  hσ.elim fun L h => hf.of_abs_le L fun _ _ => h ..

theorem IsPolynomial.isPseudoLipschitz (hf : IsPolynomial f) : IsPseudoLipschitz f := by
  induction hf with
  | const c => exact .const c
  | coord j => exact .coord j
  | add _ _ ihf ihg => exact ihf.add ihg
  | mul _ _ ihf ihg => exact ihf.mul ihg

theorem IsPseudoLipschitzMap.comp {l : Nat} {S : Vec K m → Vec K n} {T : Vec K l → Vec K m}
    (hS : IsPseudoLipschitzMap S) (hT : IsPseudoLipschitzMap T) :
    IsPseudoLipschitzMap fun x => S (T x) :=
  fun i => (hS i).comp hT

end LeJEPA
