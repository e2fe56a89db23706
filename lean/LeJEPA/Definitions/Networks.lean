import LeJEPA.Definitions.Integral

/-!
# Networks, mixings and their losses

The quantities of `LeJEPA.Definitions` once more, now as Gaussian integrals, and the functions to
which the theorems are applied.
-/

namespace LeJEPA

variable {K : Type} [OrderedField K] {m n : Nat}

/-! ### Networks -/

/-- The affine map `x ↦ W x + b`. -/
def affine (W : Fin n → Fin m → K) (b : Vec K n) (x : Vec K m) : Vec K n :=
  fun i => ∑ j, W i j * x j + b i

/-- The weights and biases of a multilayer perceptron with `n` outputs and `m` inputs. It has any
number of hidden layers, of any widths. -/
inductive Network (K : Type) (n : Nat) : Nat → Type
  | output {m : Nat} (W : Fin n → Fin m → K) (b : Vec K n) : Network K n m
  | hidden {m width : Nat} (W : Fin width → Fin m → K) (b : Vec K width)
    (rest : Network K n width) : Network K n m

/-- The forward pass, with the activation `σ` after each hidden layer. -/
def Network.eval (σ : K → K) : {m : Nat} → Network K n m → Vec K m → Vec K n
  | _, output W b, x => affine W b x
  | _, hidden W b rest, x => rest.eval σ fun i => σ (affine W b x i)

/-! ### Mixings -/

/-- The vector `(a, b)`. -/
def pair (a b : K) : Vec K 2 := fun i => if i = 0 then a else b

/-- The first half of the coordinates. -/
def firstHalf (w : Vec K (n + n)) : Vec K n := fun i => w (i.castAdd n)

/-- The second half of the coordinates. -/
def secondHalf (w : Vec K (n + n)) : Vec K n := fun i => w (i.natAdd n)

/-- The banana mixing. -/
def banana (z : Vec K 2) : Vec K 2 := pair (z 0) (z 1 + z 0 ^ 2)

/-- The sinusoid mixing. -/
noncomputable def sinusoid (z : Vec K 2) : Vec K 2 := pair (z 0 + sin (3 / 2 * z 1)) (z 1)

/-- Each layer adds `tanh (u W)` to the other half `v`, and then the halves change roles. -/
noncomputable def couplingLayers : List (Matrix K n) → Vec K n → Vec K n → Vec K n × Vec K n
  | [], u, v => (u, v)
  | W :: rest, u, v => (couplingLayers rest (fun j => v j + tanh (∑ i, u i * W i j)) u).swap

/-- The coupling mixing. `Fin.addCases` joins the halves. -/
noncomputable def coupling (weights : List (Matrix K n)) (z : Vec K (n + n)) : Vec K (n + n) :=
  let halves := couplingLayers weights (firstHalf z) (secondHalf z)
  Fin.addCases halves.1 halves.2

variable [Complete K]

/-- The spiral mixing turns `z` by the angle `twist ‖z‖`. The paper's has the twist `π`. -/
noncomputable def spiral (twist : K) (z : Vec K 2) : Vec K 2 :=
  pair (cos (twist * ‖z‖) * z 0 - sin (twist * ‖z‖) * z 1)
    (sin (twist * ‖z‖) * z 0 + cos (twist * ‖z‖) * z 1)

/-! ### Losses and errors -/

namespace Gaussian

variable (ρ : K) (h : Vec K n → Vec K n)

/-- The mean of `h(z)`. -/
noncomputable def mean : Vec K n := fun i => ∫γ z, h z i

/-- The covariance matrix of `h(z)`. -/
noncomputable def cov : Matrix K n := fun i j => ∫γ z, (h z i - mean h i) * (h z j - mean h j)

/-- The second view `ρ z + √(1 - ρ²) η`, where `z` and `η` are the halves of `w`. -/
noncomputable def step (w : Vec K (n + n)) : Vec K n :=
  fun i => ρ * firstHalf w i + √(1 - ρ ^ 2) * secondHalf w i

/-- The alignment loss `L`. -/
noncomputable def loss : K := ∫γ w, ‖h (step ρ w) - h (firstHalf w)‖ ^ 2

/-- The alignment gap `δ`. -/
noncomputable def alignmentGap : K := loss ρ h - 2 * (1 - ρ) * Matrix.trace (cov h)

/-- The whitening error `ε`. -/
noncomputable def whiteningError : K := ‖cov h - 𝟙‖

/-- The mean squared distance from `h(z)` to `Qz`. -/
noncomputable def recoveryError (Q : Matrix K n) : K := ∫γ z, ‖h z - Q *ᵥ z‖ ^ 2

end Gaussian

end LeJEPA
