import LeJEPA.Foundations.Matrix

/-!
# Definitions

Everything that the statements in `LeJEPA.Theorems` mention, beyond textbook notation. Read `K` as
the real numbers. `Vec K n` is `Fin n → K`, and `Matrix K n` is `Fin n → Fin n → K`. `‖·‖` is the
Euclidean norm of a vector and the Frobenius norm of a matrix, `𝟙` is the identity matrix, `*ᵥ`
applies a matrix to a vector, and `kronecker i j` is `1` if `i = j` and `0` otherwise.
-/

namespace LeJEPA

variable {K Ω A : Type} [OrderedField K] {n : Nat}

/-! ### Expectations -/

/-- `S` is a linear space of functions that contains the constants. -/
structure IsSubspace (S : (Ω → K) → Prop) : Prop where
  const (c : K) : S fun _ => c
  add {f g} : S f → S g → S fun ω => f ω + g ω
  const_mul (c : K) {f} : S f → S fun ω => c * f ω

/-- What we use of a probability measure on `Ω`: its integral, and its spaces `L¹` and `L²`. -/
structure Expectation (K Ω : Type) [OrderedField K] where
  /-- The integral. Outside `L¹` its value is arbitrary. -/
  expect : (Ω → K) → K
  /-- The space `L¹`. -/
  Integrable : (Ω → K) → Prop
  /-- The space `L²`. -/
  MemL2 : (Ω → K) → Prop
  integrable : IsSubspace Integrable
  memL2 : IsSubspace MemL2
  integrable_mul {f g} : MemL2 f → MemL2 g → Integrable fun ω => f ω * g ω
  expect_one : expect (fun _ => 1) = 1
  expect_add {f g} : Integrable f → Integrable g → expect (fun ω => f ω + g ω) = expect f + expect g
  expect_const_mul (c : K) {f} : Integrable f → expect (fun ω => c * f ω) = c * expect f
  expect_mul_self_nonneg {f} : MemL2 f → 0 ≤ expect fun ω => f ω * f ω

/-- `𝔼 ω ∼ P, f ω` is the expectation of `f` under `P`. It binds like `∑`. -/
scoped notation "𝔼 " ω " ∼ " P ", " f:67 => Expectation.expect P fun ω => f

/-! ### Polynomials -/

/-- The polynomial functions of `n` variables. -/
inductive IsPolynomial : (Vec K n → K) → Prop
  | const (c : K) : IsPolynomial fun _ => c
  | coord (j : Fin n) : IsPolynomial fun x => x j
  | add {f g} : IsPolynomial f → IsPolynomial g → IsPolynomial fun x => f x + g x
  | mul {f g} : IsPolynomial f → IsPolynomial g → IsPolynomial fun x => f x * g x

/-- `HasPartial i f f'` says that `f` is a polynomial and that `∂f/∂xᵢ = f'`. -/
inductive HasPartial (i : Fin n) : (Vec K n → K) → (Vec K n → K) → Prop
  | const (c : K) : HasPartial i (fun _ => c) fun _ => 0
  | coord (j : Fin n) : HasPartial i (fun x => x j) fun _ => kronecker i j
  | add {f f' g g'} : HasPartial i f f' → HasPartial i g g' →
    HasPartial i (fun x => f x + g x) fun x => f' x + g' x
  | mul {f f' g g'} : HasPartial i f f' → HasPartial i g g' →
    HasPartial i (fun x => f x * g x) fun x => f' x * g x + f x * g' x

/-- `g` is a polynomial in one variable, with derivative `g'`. -/
def HasDeriv (g g' : K → K) : Prop := HasPartial (0 : Fin 1) (fun x => g (x 0)) fun x => g' (x 0)

/-- The probabilists' Hermite polynomials `1`, `x`, `x² - 1`, `x³ - 3x`, … -/
def hermite : Nat → K → K
  | 0, _ => 1
  | 1, x => x
  | d + 2, x => x * hermite (d + 1) x - (d + 1 : Nat) * hermite d x

/-- The coefficient of `xᵏ` in `hermite d x`, as `hermite_coefficients` confirms. -/
def hermiteCoeff : Nat → Nat → K
  | 0, k => kronecker 0 k
  | 1, k => kronecker 1 k
  | d + 2, k =>
    (if k = 0 then 0 else hermiteCoeff (d + 1) (k - 1)) - (d + 1 : Nat) * hermiteCoeff d k

/-- The Hermite polynomial in `n` variables with multi-index `α`. Its degree is `∑ i, α i`. -/
def multiHermite (α : Fin n → Nat) (x : Vec K n) : K := ∏ i, hermite (α i) (x i)

/-! ### The Gaussian world -/

/-- `w ∼ N(0, 𝟙)`, in the form of Stein's identity for polynomials. This fixes every moment. -/
structure IsStdGaussian (P : Expectation K Ω) (w : Ω → Vec K n) : Prop where
  memL2 {f} : IsPolynomial f → P.MemL2 fun ω => f (w ω)
  stein {i f f'} : HasPartial i f f' → 𝔼 ω ∼ P, w ω i * f (w ω) = 𝔼 ω ∼ P, f' (w ω)

/-- A latent `z` and a noise `η`, independent standard Gaussians, with a correlation `0 < ρ < 1`. -/
structure OUPair (n : Nat) (ρ : K) where
  /-- The sample space. -/
  Ω : Type
  /-- The probability measure. -/
  P : Expectation K Ω
  /-- The latent. -/
  z : Ω → Vec K n
  /-- The noise. -/
  η : Ω → Vec K n
  /-- The `2n` coordinates of `z` and `η` together are a standard Gaussian vector. -/
  isStdGaussian : IsStdGaussian P fun ω => Fin.addCases (z ω) (η ω)
  pos : 0 < ρ
  lt_one : ρ < 1

namespace OUPair

variable [Complete K] {ρ : K} (W : OUPair n ρ) (h : Vec K n → Vec K n)

/-- The second view: one Ornstein–Uhlenbeck step from `z`. -/
noncomputable def z' (ω : W.Ω) : Vec K n := fun i => ρ * W.z ω i + √(1 - ρ ^ 2) * W.η ω i

/-- `f` is in the `L²` closure of the polynomials. The two views have the same law, but
`IsStdGaussian` speaks only of polynomials, so we ask for the approximation under both. -/
structure InClosure (f : Vec K n → K) : Prop where
  memL2 : W.P.MemL2 fun ω => f (W.z ω)
  memL2' : W.P.MemL2 fun ω => f (W.z' ω)
  approx (t : K) : 0 < t → ∃ p, IsPolynomial p ∧
    𝔼 ω ∼ W.P, (p (W.z ω) - f (W.z ω)) ^ 2 ≤ t ∧ 𝔼 ω ∼ W.P, (p (W.z' ω) - f (W.z' ω)) ^ 2 ≤ t

/-- The maps from latent to embedding that the theorems cover. -/
def IsEncoder : Prop := ∀ i, W.InClosure fun x => h x i

/-- The mean of `h(z)`. -/
def mean : Vec K n := fun i => 𝔼 ω ∼ W.P, h (W.z ω) i

/-- The covariance matrix of `h(z)`. -/
def cov : Matrix K n :=
  fun i j => 𝔼 ω ∼ W.P, (h (W.z ω) i - W.mean h i) * (h (W.z ω) j - W.mean h j)

/-- The alignment loss `L`. -/
noncomputable def loss : K := 𝔼 ω ∼ W.P, ‖h (W.z' ω) - h (W.z ω)‖ ^ 2

/-- The alignment gap `δ`. -/
noncomputable def alignmentGap : K := W.loss h - 2 * (1 - ρ) * Matrix.trace (W.cov h)

/-- The whitening error `ε`. -/
noncomputable def whiteningError : K := ‖W.cov h - 𝟙‖

/-- The mean squared distance from `h(z)` to `Qz`. It is `0` iff `h(z) = Qz` almost surely. -/
noncomputable def recoveryError (Q : Matrix K n) : K := 𝔼 ω ∼ W.P, ‖h (W.z ω) - Q *ᵥ W.z ω‖ ^ 2

end OUPair

/-- `D`, the alignment gap in units of the spectral gap. -/
def scaledGap (δ ρ : K) : K := δ / (2 * ρ * (1 - ρ))

/-- The bound of Theorem 3. -/
def recoveryBound (δ ε ρ : K) : K := scaledGap δ ρ + (ε + scaledGap δ ρ) ^ 2

/-- The sharp bound, for `ε + D ≤ 1`. -/
noncomputable def sharpBound [Complete K] (δ ε ρ : K) : K :=
  scaledGap δ ρ + (1 - √(1 - (ε + scaledGap δ ρ))) ^ 2

/-- The root bound. The square root of a negative number is `0`. -/
noncomputable def rootBound [Complete K] (δ ε ρ : K) : K :=
  scaledGap δ ρ + (ε / (1 + √(1 - ε)) + √(scaledGap δ ρ)) ^ 2

/-- The family of encoders that gives all the examples. -/
def quadraticEncoder (c : Vec K n) (a b : K) (x : Vec K n) : Vec K n :=
  fun i => c i + a * x i + b * (x i ^ 2 - 1)

/-! ### Other laws -/

/-- The `k`-th moment of `N(0, v)`: `1`, `0`, `v`, `0`, `3v²`, … -/
def gaussianMoment (v : K) : Nat → K
  | 0 => 1
  | 1 => 0
  | k + 2 => (k + 1 : Nat) * v * gaussianMoment v k

/-- `X` has the moments of `N(μ, v)`. -/
def HasGaussianMoments (P : Expectation K Ω) (X : Ω → K) (μ v : K) : Prop :=
  ∀ k : Nat, 𝔼 ω ∼ P, (X ω - μ) ^ k = gaussianMoment v k

/-- The diffusion with constant diffusivity `κ` whose stationary law is that of `X` has a generator
`𝓛` with `𝔼 g 𝓛φ = -κ 𝔼 φ' g'`. This says that `𝓛φ = -r φ` weakly, for some `φ x = a x + b`. -/
def HasAffineEigenfunction (P : Expectation K Ω) (X : Ω → K) (κ : K) : Prop :=
  ∃ a b r : K, a ≠ 0 ∧ ∀ g g', HasDeriv g g' →
    κ * 𝔼 ω ∼ P, a * g' (X ω) = r * 𝔼 ω ∼ P, (a * X ω + b) * g (X ω)

/-! ### Planning -/

/-- A stochastic control problem with states in `Vec K n` and actions in `A`. -/
structure Control (K : Type) [OrderedField K] (n : Nat) (A : Type) where
  /-- The law of the next state. -/
  next : Vec K n → A → Expectation K (Vec K n)
  /-- The cost of a step. -/
  stageCost : Vec K n → A → K
  /-- The cost of the final state. -/
  terminalCost : Vec K n → K

namespace Control

variable (C D : Control K n A)

/-- The expected cost from the state `x` of a policy, which has a rule for each step. -/
def cost : List (Vec K n → A) → Vec K n → K
  | [], x => C.terminalCost x
  | π :: rest, x => C.stageCost x (π x) + 𝔼 y ∼ C.next x (π x), cost rest y

/-- `v` is the infimum of the costs from `x` of the policies of `T` steps. -/
def IsValue (T : Nat) (x : Vec K n) (v : K) : Prop :=
  ∀ b, b ≤ v ↔ ∀ policy, policy.length = T → b ≤ C.cost policy x

/-- No sequence of as many actions costs less from `x`. -/
def IsOptimalPlan (x : Vec K n) (plan : List A) : Prop :=
  ∀ other : List A, other.length = plan.length →
    C.cost (plan.map fun a _ => a) x ≤ C.cost (other.map fun a _ => a) x

/-- The costs are `O(n)`-invariant. -/
def IsInvariant : Prop :=
  ∀ R x, IsOrthogonal R →
    C.stageCost (R *ᵥ x) = C.stageCost x ∧ C.terminalCost (R *ᵥ x) = C.terminalCost x

/-- `D` has the costs of `C`, and its transitions are those of `C` pushed forward by `Q`. -/
structure IsPushforward (Q : Matrix K n) : Prop where
  next (x a) (f : Vec K n → K) : 𝔼 y ∼ D.next (Q *ᵥ x) a, f y = 𝔼 y ∼ C.next x a, f (Q *ᵥ y)
  stageCost : D.stageCost = C.stageCost
  terminalCost : D.terminalCost = C.terminalCost

end Control

end LeJEPA
