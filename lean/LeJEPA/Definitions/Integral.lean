import LeJEPA.Definitions
import LeJEPA.Definitions.Analysis

/-!
# The Gaussian integral

`∫γ x, f x` is `∫ f(x) exp(-‖x‖²/2) dx / ∫ exp(-‖x‖²/2) dx`, as a limit of Riemann sums. The `N`-th
sum cuts the cube `[-N, N]ⁿ` into cells of side `1 / N`. The volume of a cell cancels in the ratio.
-/

namespace LeJEPA

variable {K Ω : Type} [OrderedField K] {n : Nat}

/-- The points `-N`, `-N + 1 / N`, `-N + 2 / N`, … The first `2 N²` of them lie in `[-N, N)`. -/
def gridPoint (N k : Nat) : K := k / N - N

/-- The vector `x` with `t` put in front. -/
def prepend (t : K) (x : Vec K n) : Vec K (n + 1) := Fin.cases t x

/-- The sum of `f` over the lowest corners of the cells. -/
def gridSum (N : Nat) : {n : Nat} → (Vec K n → K) → K
  | 0, f => f Fin.elim0
  | _ + 1, f => ∑ (k : Fin (2 * N * N)), gridSum N fun x => f (prepend (gridPoint N k.val) x)

variable [Complete K]

/-- The density of the standard Gaussian, up to a constant. -/
noncomputable def density (x : Vec K n) : K := exp (-‖x‖ ^ 2 / 2)

/-- The ratio of the two Riemann sums. -/
noncomputable def riemannMean (N : Nat) (f : Vec K n → K) : K :=
  gridSum N (fun x => f x * density x) / gridSum N (density (n := n))

/-- The expectation of `f` under `N(0, 𝟙)`. -/
noncomputable def gaussianIntegral (f : Vec K n → K) : K := lim fun N => riemannMean N f

@[inherit_doc] scoped notation "∫γ " x ", " f:67 => gaussianIntegral fun x => f

/-! ### Laws -/

/-- Every pseudo-Lipschitz function of `X` is in `L²`. Under a probability measure this says that
`X` is measurable and that all its moments are finite. -/
def HasFiniteMoments (P : Expectation K Ω) (X : Ω → Vec K n) : Prop :=
  ∀ f, IsPseudoLipschitz f → P.MemL2 fun ω => f (X ω)

/-- `X` has the law `N(0, 𝟙)`. The test functions include all the bounded Lipschitz functions, which
is one of the usual ways to say that two laws are equal. -/
def HasGaussianLaw (P : Expectation K Ω) (X : Ω → Vec K n) : Prop :=
  ∀ f, IsPseudoLipschitz f → 𝔼 ω ∼ P, f (X ω) = ∫γ x, f x

/-- What SIGReg tests: along every unit direction `a`, the characteristic function of `X` is
`exp (-t² / 2)` for `t` in `[0, tMax]`. The two equations are its real and imaginary parts. -/
def HasGaussianSlices (P : Expectation K Ω) (X : Ω → Vec K n) (tMax : K) : Prop :=
  ∀ a : Vec K n, ‖a‖ = 1 → ∀ t, 0 ≤ t → t ≤ tMax →
    𝔼 ω ∼ P, cos (t * ⟪a, X ω⟫) = exp (-t ^ 2 / 2) ∧ 𝔼 ω ∼ P, sin (t * ⟪a, X ω⟫) = 0

end LeJEPA
