import LeJEPA.Definitions

/-!
# Definitions: a time scale for each latent, and any number of outputs

What the statements in `LeJEPA.Theorems.TimeScales` mention beyond `LeJEPA.Definitions`. An
`OUWorld` is an `OUPair` in which each latent has a correlation of its own, and its encoders have
`k` outputs.
-/

namespace LeJEPA

variable {K : Type} [OrderedField K] {n k : Nat}

/-- The `k` rows of `Q` are orthonormal. -/
def HasOrthonormalRows (Q : Fin k → Vec K n) : Prop := ∀ i j, ⟪Q i, Q j⟫ = kronecker i j

/-- `x` with the coordinates outside `S` set to `0`. So `p (restrict S x)`, for a polynomial `p`, is
any polynomial in the coordinates of `S`. -/
noncomputable def restrict (S : Fin n → Prop) (x : Vec K n) : Vec K n :=
  open Classical in fun j => if S j then x j else 0

/-- A latent `z` and a noise `η`, independent standard Gaussians, with correlations `0 < ρᵢ < 1`. -/
structure OUWorld (n : Nat) (ρ : Vec K n) where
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
  pos (i) : 0 < ρ i
  lt_one (i) : ρ i < 1

namespace OUWorld

variable [Complete K] {ρ : Vec K n} (W : OUWorld n ρ) (f : Vec K n → K) (h : Vec K n → Vec K k)

/-- The second view: each latent takes an Ornstein–Uhlenbeck step of its own. -/
noncomputable def z' (ω : W.Ω) : Vec K n := fun i => ρ i * W.z ω i + √(1 - ρ i ^ 2) * W.η ω i

/-- `f` is in the `L²` closure of the polynomials, under both views. -/
structure InClosure : Prop where
  memL2 : W.P.MemL2 fun ω => f (W.z ω)
  memL2' : W.P.MemL2 fun ω => f (W.z' ω)
  approx (t : K) : 0 < t → ∃ p, IsPolynomial p ∧
    𝔼 ω ∼ W.P, (p (W.z ω) - f (W.z ω)) ^ 2 ≤ t ∧ 𝔼 ω ∼ W.P, (p (W.z' ω) - f (W.z' ω)) ^ 2 ≤ t

/-- The maps from latent to embedding that the theorems cover. -/
def IsEncoder : Prop := ∀ i, W.InClosure (h · i)

/-- `𝔼 h(z) = 0`. -/
def IsCentred : Prop := ∀ i, 𝔼 ω ∼ W.P, h (W.z ω) i = 0

/-- `𝔼 h(z) h(z)ᵀ`, which is the covariance of a centred encoder. -/
def cov : Matrix K k := fun i j => 𝔼 ω ∼ W.P, h (W.z ω) i * h (W.z ω) j

/-- The alignment loss `L`. -/
noncomputable def loss : K := 𝔼 ω ∼ W.P, ‖h (W.z' ω) - h (W.z ω)‖ ^ 2

/-- The mean squared distance from `h(z)` to `Qz`. It is `0` iff `h(z) = Qz` almost surely. -/
noncomputable def recoveryError (Q : Fin k → Vec K n) : K :=
  𝔼 ω ∼ W.P, ‖h (W.z ω) - fun i => ⟪Q i, W.z ω⟫‖ ^ 2

/-- The variance of a centred `f(z)` that no linear function of `z` explains. -/
def nonlinearVariance : K :=
  𝔼 ω ∼ W.P, f (W.z ω) ^ 2 - ∑ j, (𝔼 ω ∼ W.P, f (W.z ω) * W.z ω j) ^ 2

/-- `𝔼 f(z) f(z')`: the correlation across a step, if `f(z)` has mean `0` and variance `1`. -/
noncomputable def correlation : K := 𝔼 ω ∼ W.P, f (W.z ω) * f (W.z' ω)

/-- `f(z)` is orthogonal to every polynomial in the latents of `S`, the constants included. -/
def Avoids (S : Fin n → Prop) : Prop :=
  ∀ p, IsPolynomial p → 𝔼 ω ∼ W.P, f (W.z ω) * p (restrict S (W.z ω)) = 0

/-- Each output is orthogonal to every polynomial in the earlier ones, the constants included. -/
def IsSequential : Prop :=
  ∀ i p, IsPolynomial p → 𝔼 ω ∼ W.P, h (W.z ω) i * p (restrict (· < i) (h (W.z ω))) = 0

/-- Every polynomial in `z` and `h(z)` is square-integrable. -/
def HasMoments : Prop :=
  ∀ p, IsPolynomial p → W.P.MemL2 fun ω => p (Fin.addCases (W.z ω) (h (W.z ω)))

end OUWorld

/-- The three bounds of Theorem 3 on an error, in terms of `D` and `ε`: the paper's, the sharp one
and the root bound. -/
structure WithinBounds [Complete K] (error D ε : K) : Prop where
  paper : error ≤ D + (ε + D) ^ 2
  sharp : ε + D ≤ 1 → error ≤ D + (1 - √(1 - (ε + D))) ^ 2
  root : error ≤ D + (ε / (1 + √(1 - ε)) + √D) ^ 2

/-- The identity, but for the output `b`: a share `t` of its variance goes to `(xₐ² - 1) / √2`. -/
noncomputable def blendEncoder [Complete K] (a b : Fin n) (t : K) (x : Vec K n) : Vec K n :=
  fun i => if i = b then √(1 - t) * x b + √(t / 2) * (x a ^ 2 - 1) else x i

end LeJEPA
