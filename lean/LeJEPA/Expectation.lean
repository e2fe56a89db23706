import LeJEPA.Definitions

/-!
# Expectations

Linearity over finite sums, the image of an expectation under a map, and `L²` as a semi-inner
product space.
-/

namespace LeJEPA

variable {K Ω X : Type} [OrderedField K] {n : Nat} {f g : Ω → K}

namespace IsSubspace

variable {S : (Ω → K) → Prop} (hS : IsSubspace S)
include hS

theorem sub (hf : S f) (hg : S g) : S fun ω => f ω - g ω := by
  simpa only [Lean.Grind.Ring.sub_eq_add_neg, ← Lean.Grind.Ring.neg_eq_neg_one_mul] using
    hS.add hf (hS.const_mul (-1) hg)

theorem sum {f : Fin n → Ω → K} (hf : ∀ i, S (f i)) : S fun ω => ∑ i, f i ω := by
  induction n with
  | zero => exact hS.const 0
  | succ n ih => exact hS.add (hf 0) (ih fun i => hf i.succ)

theorem comap (T : Ω → X) : IsSubspace fun f : X → K => S fun ω => f (T ω) :=
  ⟨hS.const, hS.add, fun c _ => hS.const_mul c⟩

end IsSubspace

namespace Expectation

variable (P : Expectation K Ω)

theorem expect_congr (h : ∀ ω, f ω = g ω) : 𝔼 ω ∼ P, f ω = 𝔼 ω ∼ P, g ω :=
  congrArg P.expect (funext h)

theorem expect_const (c : K) : 𝔼 _ ∼ P, c = c := by
  simpa only [mul_one, P.expect_one] using P.expect_const_mul c (P.integrable.const 1)

theorem integrable_of_memL2 (hf : P.MemL2 f) : P.Integrable f := by
  simpa only [mul_one] using P.integrable_mul hf (P.memL2.const 1)

/-- Linearity, for an integrand that is a linear combination up to rearrangement. -/
theorem expect_linear {h : Ω → K} (a b : K) (hf : P.Integrable f) (hg : P.Integrable g)
    (eq : ∀ ω, h ω = a * f ω + b * g ω) :
    𝔼 ω ∼ P, h ω = a * 𝔼 ω ∼ P, f ω + b * 𝔼 ω ∼ P, g ω := by
  rw [P.expect_congr eq, P.expect_add (P.integrable.const_mul a hf) (P.integrable.const_mul b hg)]
  rw [P.expect_const_mul a hf, P.expect_const_mul b hg]

theorem expect_sum {f : Fin n → Ω → K} (hf : ∀ i, P.Integrable (f i)) :
    𝔼 ω ∼ P, ∑ i, f i ω = ∑ i, 𝔼 ω ∼ P, f i ω := by
  induction n with
  | zero => exact P.expect_const 0
  | succ n ih =>
    simp only [sum_succ]
    rw [P.expect_add (hf 0) (P.integrable.sum fun i => hf i.succ), ih fun i => hf i.succ]

theorem expect_sum_mul (c : Fin n → K) {f : Fin n → Ω → K} (hf : ∀ i, P.Integrable (f i)) :
    𝔼 ω ∼ P, ∑ i, c i * f i ω = ∑ i, c i * 𝔼 ω ∼ P, f i ω := by
  rw [P.expect_sum fun i => P.integrable.const_mul (c i) (hf i)]
  exact sum_congr fun i => P.expect_const_mul (c i) (hf i)

/-- The law of `T ω`. -/
def map (T : Ω → X) : Expectation K X where
  expect f := 𝔼 ω ∼ P, f (T ω)
  Integrable f := P.Integrable fun ω => f (T ω)
  MemL2 f := P.MemL2 fun ω => f (T ω)
  integrable := P.integrable.comap T
  memL2 := P.memL2.comap T
  integrable_mul := P.integrable_mul
  expect_one := P.expect_one
  expect_add := P.expect_add
  expect_const_mul c _ := P.expect_const_mul c
  expect_mul_self_nonneg := P.expect_mul_self_nonneg

/-- A square-integrable random variable. -/
structure L2 where
  /-- The random variable. -/
  toFun : Ω → K
  memL2 : P.MemL2 toFun

namespace L2

variable {P}

instance : CoeFun P.L2 fun _ => Ω → K := ⟨toFun⟩
instance : Sub P.L2 := ⟨fun u v => ⟨fun ω => u ω - v ω, P.memL2.sub u.memL2 v.memL2⟩⟩
instance : SMul K P.L2 := ⟨fun c u => ⟨fun ω => c * u ω, P.memL2.const_mul c u.memL2⟩⟩

/-- A constant random variable. -/
def const (c : K) : P.L2 := ⟨fun _ => c, P.memL2.const c⟩

theorem integrable_mul (u v : P.L2) : P.Integrable fun ω => u ω * v ω :=
  P.integrable_mul u.memL2 v.memL2

instance : InnerSpace K P.L2 where
  inner u v := 𝔼 ω ∼ P, u ω * v ω
  inner_comm _ _ := P.expect_congr fun _ => mul_comm ..
  inner_sub_left u v w := by
    show 𝔼 ω ∼ P, (u ω - v ω) * w ω = _
    rw [P.expect_linear 1 (-1) (u.integrable_mul w) (v.integrable_mul w) (by grind)]
    grind
  inner_smul_left c u v := by
    rw [← P.expect_const_mul c (u.integrable_mul v)]
    exact P.expect_congr fun _ => mul_assoc ..
  inner_self_nonneg u := P.expect_mul_self_nonneg u.memL2

theorem inner_def (u v : P.L2) : ⟪u, v⟫ = 𝔼 ω ∼ P, u ω * v ω := rfl

theorem inner_const (u : P.L2) (c : K) : ⟪u, const c⟫ = c * 𝔼 ω ∼ P, u ω :=
  (inner_comm ..).trans (P.expect_const_mul c (P.integrable_of_memL2 u.memL2))

/-- The linear combination `∑ i, c i • u i`. -/
def combination (c : Vec K n) (u : Fin n → P.L2) : P.L2 :=
  ⟨fun ω => ∑ i, c i * u i ω, P.memL2.sum fun i => P.memL2.const_mul (c i) (u i).memL2⟩

theorem inner_combination (c : Vec K n) (u : Fin n → P.L2) (v : P.L2) :
    ⟪combination c u, v⟫ = ⟪c, fun i => ⟪v, u i⟫⟫ := by
  simp only [inner_def, combination, inner_vec, sum_mul, mul_assoc, mul_comm (v _)]
  exact P.expect_sum_mul c fun i => (u i).integrable_mul v

/-- A Gram matrix is positive semidefinite. -/
theorem inner_gram_nonneg (u : Fin n → P.L2) (c : Vec K n) : 0 ≤ ⟪c, Matrix.gram u *ᵥ c⟫ := by
  have := inner_self_nonneg (combination c u)
  simp only [inner_combination, inner_comm c] at this
  rwa [inner_comm]

theorem expect_sq_sub (u v : P.L2) : 𝔼 ω ∼ P, (u ω - v ω) ^ 2 = ⟪u - v, u - v⟫ :=
  P.expect_congr fun _ => pow_two _

theorem expect_sq_norm_sub [Complete K] (u v : Fin n → P.L2) :
    𝔼 ω ∼ P, ‖(fun i => u i ω) - fun i => v i ω‖ ^ 2 = ∑ i, ⟪u i - v i, u i - v i⟫ := by
  simp only [sq_norm]
  exact P.expect_sum fun i => (u i - v i).integrable_mul (u i - v i)

end L2

end Expectation

end LeJEPA
