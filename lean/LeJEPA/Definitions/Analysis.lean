import LeJEPA.Foundations.Matrix

/-!
# Definitions from calculus

Limits, derivatives and the elementary functions, as in a first course. Core Lean has none of them.
Read `K` as the real numbers.
-/

namespace LeJEPA

variable {K : Type} [OrderedField K] {m n : Nat}

open Classical in
/-- The absolute value. -/
noncomputable def abs (a : K) : K := if 0 ≤ a then a else -a

@[inherit_doc abs] scoped macro:max atomic("|" noWs) a:term noWs "|" : term => `(abs $a)

open Classical in
/-- The rectified linear unit. -/
noncomputable def relu (a : K) : K := if 0 ≤ a then a else 0

/-- The sequence `u` converges to `a`. -/
def HasLimit (u : Nat → K) (a : K) : Prop := ∀ ε, 0 < ε → ∃ N, ∀ k, N ≤ k → |u k - a| ≤ ε

/-- The limit of a sequence. If there is none, the value is arbitrary. -/
noncomputable def lim (u : Nat → K) : K := @Classical.epsilon K ⟨0⟩ (HasLimit u)

/-- `f` is differentiable everywhere, with derivative `f'`. -/
def HasDerivative (f f' : K → K) : Prop :=
  ∀ x ε, 0 < ε → ∃ δ, 0 < δ ∧ ∀ h, h ≠ 0 → |h| ≤ δ → |(f (x + h) - f x) / h - f' x| ≤ ε

/-- The vector `x` with `t` as its coordinate `i`. -/
def replace (x : Vec K n) (i : Fin n) (t : K) : Vec K n := fun j => if j = i then t else x j

/-- `∂f/∂xᵢ = f'` everywhere. -/
def HasPartialDerivative (i : Fin n) (f f' : Vec K n → K) : Prop :=
  ∀ x, HasDerivative (fun t => f (replace x i t)) fun t => f' (replace x i t)

/-! ### The elementary functions -/

/-- The power series `c 0 + c 1 x + c 2 x² / 2! + c 3 x³ / 3! + ⋯`. -/
noncomputable def series (c : Nat → K) (x : K) : K :=
  lim fun m => ∑ (k : Fin m), c k.val * (x ^ k.val / factorial k.val)

/-- The sequence `a`, `b`, `-a`, `-b`, `a`, `b`, … -/
def alternate (a b : K) : Nat → K
  | 0 => a
  | k + 1 => alternate b (-a) k

/-- The exponential function `1 + x + x² / 2! + ⋯`. -/
noncomputable def exp : K → K := series fun _ => 1

/-- The cosine `1 - x² / 2! + x⁴ / 4! - ⋯`. -/
noncomputable def cos : K → K := series (alternate 1 0)

/-- The sine `x - x³ / 3! + x⁵ / 5! - ⋯`. -/
noncomputable def sin : K → K := series (alternate 0 1)

/-- The hyperbolic tangent. -/
noncomputable def tanh (x : K) : K := (exp (2 * x) - 1) / (exp (2 * x) + 1)

/-! ### Lipschitz conditions -/

/-- `σ` is Lipschitz. -/
def IsLipschitz (σ : K → K) : Prop := ∃ L, ∀ s t, |σ s - σ t| ≤ L * |s - t|

variable [Complete K]

/-- `f` is pseudo-Lipschitz: its Lipschitz constant on a ball grows at most polynomially with the
radius. -/
def IsPseudoLipschitz (f : Vec K n → K) : Prop :=
  ∃ (L : K) (k : Nat), ∀ x y, |f x - f y| ≤ L * (1 + ‖x‖ + ‖y‖) ^ k * ‖x - y‖

/-- Each coordinate of `g` is pseudo-Lipschitz. -/
def IsPseudoLipschitzMap (g : Vec K m → Vec K n) : Prop := ∀ i, IsPseudoLipschitz fun x => g x i

end LeJEPA
