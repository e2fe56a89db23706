import LeJEPA.Definitions

/-!
# Definitions: the Dirichlet energy

What the statements in `LeJEPA.Theorems.Dirichlet` mention beyond `LeJEPA.Definitions`.
-/

namespace LeJEPA

variable {K : Type} [OrderedField K] {n : Nat} {ρ : K}

/-- `h` is a polynomial map, and `J` is its Jacobian matrix: `Jᵢⱼ = ∂hᵢ/∂xⱼ`. -/
def HasJacobian (h : Vec K n → Vec K n) (J : Vec K n → Matrix K n) : Prop :=
  ∀ i j, HasPartial j (h · i) (J · i j)

/-- The Dirichlet energy `𝔼 ‖J(z)‖²` of a map with the Jacobian `J`. The step plays no part in
it. -/
noncomputable def OUPair.dirichletEnergy [Complete K] (W : OUPair n ρ)
    (J : Vec K n → Matrix K n) : K :=
  𝔼 ω ∼ W.P, ‖J (W.z ω)‖ ^ 2

end LeJEPA
