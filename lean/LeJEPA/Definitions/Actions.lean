import LeJEPA.Definitions

/-!
# Definitions: linear systems with actions

What the statements in `LeJEPA.Theorems.Actions` mention beyond `LeJEPA.Definitions`.
-/

namespace LeJEPA

/-- The dynamics `z' = A z + B a`, for states with `n` entries and actions with `m`. -/
structure LinearSystem (K : Type) (n m : Nat) where
  /-- How the state moves on its own. -/
  A : Matrix K n
  /-- How the actions move it. -/
  B : Fin n → Vec K m

namespace LinearSystem

variable {K : Type} [OrderedField K] {n m : Nat} (S : LinearSystem K n m)

/-- The next state `A z + B a`. -/
def step (z : Vec K n) (a : Vec K m) : Vec K n := fun i => ∑ j, S.A i j * z j + ∑ l, S.B i l * a l

/-- The state that the actions `a 0`, …, `a (T - 1)` reach from the origin. -/
def reach (a : Nat → Vec K m) : Nat → Vec K n
  | 0 => fun _ => 0
  | T + 1 => S.step (reach a T) (a T)

/-- Some number of steps reach every state. For `n` steps, this says that the matrix
`(B, A B, …, Aⁿ⁻¹ B)` has rank `n`, which is Kalman's condition. -/
def IsControllable : Prop := ∃ T, ∀ z, ∃ a, S.reach a T = z

end LinearSystem

/-- `h x = M x + b`, for some matrix `M` and vector `b`. -/
def IsAffine {K : Type} [OrderedField K] {n k : Nat} (h : Vec K n → Vec K k) : Prop :=
  ∃ (M : Fin k → Vec K n) (b : Vec K k), ∀ x i, h x i = ∑ j, M i j * x j + b i

/-- A position and a velocity, with a force as the action: `A = (1 1; 0 1)` and `B = (0; 1)`. -/
def doubleIntegrator (K : Type) [OrderedField K] : LinearSystem K 2 1 where
  A i j := if i ≤ j then 1 else 0
  B i _ := kronecker i 1

end LeJEPA
