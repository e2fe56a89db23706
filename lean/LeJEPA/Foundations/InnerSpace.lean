import LeJEPA.Foundations.Limit
import LeJEPA.Foundations.Sqrt

/-!
# Semi-inner products

One class serves vectors, matrices and square-integrable random variables. On `Fin n → K` it gives
the dot product and the Euclidean norm, and on `Fin n → Fin n → K` the Frobenius ones.
-/

namespace LeJEPA

/-- A symmetric, positive semidefinite bilinear form. -/
class InnerSpace (K : outParam Type) [outParam (OrderedField K)] (V : Type) [Sub V]
    [outParam (SMul K V)] where
  /-- The inner product. -/
  inner : V → V → K
  /-- It is symmetric. -/
  inner_comm (x y : V) : inner x y = inner y x
  /-- It respects differences. -/
  inner_sub_left (x y z : V) : inner (x - y) z = inner x z - inner y z
  /-- It respects scaling. -/
  inner_smul_left (c : K) (x y : V) : inner (c • x) y = c * inner x y
  /-- It is positive semidefinite. -/
  inner_self_nonneg (x : V) : 0 ≤ inner x x

export InnerSpace (inner_comm inner_sub_left inner_smul_left inner_self_nonneg)

@[inherit_doc] scoped notation "⟪" x ", " y "⟫" => InnerSpace.inner x y

section Pi

variable {ι K V : Type}

scoped instance [Add V] : Add (ι → V) := ⟨fun x y i => x i + y i⟩
scoped instance [Sub V] : Sub (ι → V) := ⟨fun x y i => x i - y i⟩
scoped instance [SMul K V] : SMul K (ι → V) := ⟨fun c x i => c • x i⟩

theorem add_apply [Add V] (x y : ι → V) (i : ι) : (x + y) i = x i + y i := rfl
theorem sub_apply [Sub V] (x y : ι → V) (i : ι) : (x - y) i = x i - y i := rfl
theorem smul_apply [SMul K V] (c : K) (x : ι → V) (i : ι) : (c • x) i = c • x i := rfl

end Pi

variable {K V : Type} [OrderedField K] [Sub V] [SMul K V] [InnerSpace K V] {n : Nat}

theorem smul_eq_mul (a b : K) : a • b = a * b := rfl

instance : InnerSpace K K where
  inner a b := a * b
  inner_comm := mul_comm
  inner_sub_left := by grind
  inner_smul_left := mul_assoc
  inner_self_nonneg := mul_self_nonneg

instance : InnerSpace K (Fin n → V) where
  inner x y := ∑ i, ⟪x i, y i⟫
  inner_comm _ _ := sum_congr fun _ => inner_comm ..
  inner_sub_left _ _ _ := by simp only [sub_apply, inner_sub_left, sum_sub_distrib]
  inner_smul_left _ _ _ := by simp only [smul_apply, inner_smul_left, mul_sum]
  inner_self_nonneg _ := sum_nonneg fun _ => inner_self_nonneg _

theorem inner_eq_mul (a b : K) : ⟪a, b⟫ = a * b := rfl

theorem inner_eq_sum (x y : Fin n → V) : ⟪x, y⟫ = ∑ i, ⟪x i, y i⟫ := rfl

theorem inner_sub_right (x y z : V) : ⟪x, y - z⟫ = ⟪x, y⟫ - ⟪x, z⟫ := by
  simp only [inner_comm x, inner_sub_left]

theorem inner_smul_right (c : K) (x y : V) : ⟪x, c • y⟫ = c * ⟪x, y⟫ := by
  simp only [inner_comm x, inner_smul_left]

theorem inner_sub_sub_self (x y : V) : ⟪x - y, x - y⟫ = ⟪x, x⟫ - 2 * ⟪x, y⟫ + ⟪y, y⟫ := by
  simp only [inner_sub_left, inner_sub_right, inner_comm y x]
  grind

/-- The Cauchy–Schwarz inequality. -/
theorem sq_inner_le (x y : V) : ⟪x, y⟫ ^ 2 ≤ ⟪x, x⟫ * ⟪y, y⟫ := by
  refine sq_le_mul_of_quadratic_nonneg (inner_self_nonneg x) fun t => ?_
  have := inner_self_nonneg (t • x - y)
  simp only [inner_sub_sub_self, inner_smul_left, inner_smul_right] at this
  grind

/-! ### Convergence -/

section

variable {X : Type} {F : Filter X} {u v : X → V} {x y : V}

/-- `u` tends to `x` in the seminorm of the inner product. -/
def Converges (u : X → V) (F : Filter X) (x : V) : Prop :=
  Tendsto (fun t => ⟪u t - x, u t - x⟫) F 0

theorem converges_const (x : V) : Converges (fun _ => x) F x :=
  (tendsto_const (0 : K)).congr fun _ => by grind [inner_sub_sub_self]

theorem converges_of_le {u : K → V} (h : ∀ᶠ t in 𝓝₊, ⟪u t - x, u t - x⟫ ≤ t) :
    Converges u 𝓝₊ x :=
  fun ε hε => Filter.combine _ h (tendsto_id ε hε) fun t _ _ => by
    grind [inner_self_nonneg (u t - x)]

/-- The inner product is continuous. -/
theorem Converges.inner (hu : Converges u F x) (hv : Converges v F y) :
    Tendsto (fun t => ⟪u t, v t⟫) F ⟪x, y⟫ := by
  have small {p q : X → V} {a b : K} (hp : Tendsto (fun t => ⟪p t, p t⟫) F a)
      (hq : Tendsto (fun t => ⟪q t, q t⟫) F b) (hab : a * b = 0) :
      Tendsto (fun t => ⟪p t, q t⟫) F 0 :=
    (hab ▸ hp.mul hq).of_sq_le (F.of_forall fun t => by grind [sq_inner_le (p t) (q t)])
  have h₁ := small hu hv (zero_mul _)
  have h₂ := small hu (tendsto_const ⟪y, y⟫) (zero_mul _)
  have h₃ := small (tendsto_const ⟪x, x⟫) hv (mul_zero _)
  refine ((h₁.add h₂).add h₃).congr fun t => ?_
  simp only [inner_sub_left, inner_sub_right]
  grind

end

/-! ### The norm -/

variable [Complete K]

/-- The norm `√⟪x, x⟫`. -/
noncomputable def norm (x : V) : K := √⟪x, x⟫

@[inherit_doc norm] scoped macro:max "‖" x:term "‖" : term => `(norm $x)

theorem norm_nonneg (x : V) : 0 ≤ ‖x‖ := sqrt_nonneg _

theorem sq_norm (x : V) : ‖x‖ ^ 2 = ⟪x, x⟫ := sq_sqrt (inner_self_nonneg x)

theorem norm_le {x : V} {c : K} (hc : 0 ≤ c) (h : ⟪x, x⟫ ≤ c ^ 2) : ‖x‖ ≤ c := sqrt_le hc h

theorem norm_le_norm {W : Type} [Sub W] [SMul K W] [InnerSpace K W] {x : V} {y : W}
    (h : ⟪x, x⟫ ≤ ⟪y, y⟫) : ‖x‖ ≤ ‖y‖ :=
  norm_le (norm_nonneg y) (sq_norm y ▸ h)

theorem norm_sub_self (x : V) : ‖x - x‖ = 0 :=
  sqrt_eq (le_refl _) (by grind [inner_sub_sub_self])

theorem norm_smul {c : K} (hc : 0 ≤ c) (x : V) : ‖c • x‖ = c * ‖x‖ := by
  refine sqrt_eq (mul_nonneg hc (norm_nonneg x)) ?_
  rw [inner_smul_left, inner_smul_right, ← sq_norm]
  grind

/-- The triangle inequality. -/
theorem norm_le_add {x y z : V} {a b : K} (hx : ‖x‖ ≤ a) (hy : ‖y‖ ≤ b) (hz : z = x - y) :
    ‖z‖ ≤ a + b := by
  refine le_trans ?_ (add_le_add hx hy)
  have hxy := sq_inner_le x y
  rw [← sq_norm x, ← sq_norm y] at hxy
  have : -⟪x, y⟫ ≤ ‖x‖ * ‖y‖ :=
    le_of_sq_le_sq (by grind) (mul_nonneg (norm_nonneg x) (norm_nonneg y))
  refine norm_le (by grind [norm_nonneg x, norm_nonneg y]) ?_
  rw [hz, inner_sub_sub_self, ← sq_norm x, ← sq_norm y]
  grind

end LeJEPA
