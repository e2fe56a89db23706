import LeJEPA.Analysis.PseudoLipschitz
import LeJEPA.Integral.RiemannMean

/-!
# Summation by parts

With `h = 1 / N`, the function `(1 - h² xᵢ²) f(x) exp(-‖x‖²/2)` vanishes on two faces of the cube,
so its increments along the axis `i` sum to zero. Each increment is `h (∂ᵢf - xᵢ f) exp(-‖x‖²/2)` up
to second order. So the Riemann means obey Stein's identity up to `O(1 / N)`.
-/

namespace LeJEPA

variable {K : Type} [OrderedField K] [Complete K] {n : Nat} {f f' : Vec K n → K} {i : Fin n}

private theorem density_shift (x : Vec K n) (i : Fin n) (h : K) :
    density (replace x i (x i + h)) = exp (h * (-1 / 2 * (2 * x i + h))) * density x := by
  have : ‖replace x i (x i + h)‖ ^ 2 - ‖x‖ ^ 2 = (x i + h) * (x i + h) - x i * x i := by
    rw [sq_norm, sq_norm, inner_vec, inner_vec, ← sum_sub_distrib]
    rw [sum_eq_single i fun j hj => by rw [replace, if_neg hj, sub_self], replace_same]
  rw [density, density, ← exp_add]
  exact congrArg exp (by grind only)

private theorem exists_remainder (hf : HasPartialDerivative i f f') (hf' : IsPseudoLipschitz f') :
    ∃ k : Nat, ∀ (x : Vec K n) (h : K), |h| ≤ 1 →
      |f (replace x i (x i + h)) - f x - h * f' x| ≤ (2 + ⟪x, x⟫) ^ k * |h * h| := by
  refine (hf'.exists_replace_bound i).imp fun k slope x h small => ?_
  have := (hf x).abs_remainder_le (a := x i) (b := h) (M := (2 + ⟪x, x⟫) ^ k)
    (pow_nonneg (by clear slope; grind only [inner_self_nonneg x]) k) fun t ht => by
      have := slope x (x i + t) (by clear slope; grind only [abs_add_le (x i) t])
      rwa [show x i + t - x i = t by clear this slope; grind only, ← congrArg f' (replace_self x i)]
        at this
  rwa [replace_self, mul_assoc, ← abs_mul] at this

/-- The increment of `(1 - h² xᵢ²) f(x) exp(-‖x‖²/2)`, divided by the density at `x`. -/
private noncomputable def increment (f : Vec K n → K) (i : Fin n) (h : K) (x : Vec K n) : K :=
  (1 - (h * (x i + h)) ^ 2) * f (replace x i (x i + h)) * exp (h * (-1 / 2 * (2 * x i + h))) -
    (1 - (h * x i) ^ 2) * f x

private theorem riemannMean_increment {N : Nat} (hN : 0 < N) :
    riemannMean N (increment f i (N : K)⁻¹) = 0 := by
  have inverse := (mesh_bounds (K := K) hN).2.2
  have shift := gridSum_shift (f := fun x => (1 - ((N : K)⁻¹ * x i) ^ 2) * f x * density x) hN i
    fun x hx => by
      generalize (N : K)⁻¹ = h at inverse
      grind only
  simp only [replace_same, density_shift, ← mul_assoc (_ * f _)] at shift
  unfold increment
  rw [riemannMean_sub, riemannMean, riemannMean, shift, sub_self]

private theorem exists_increment_error (hd : HasPartialDerivative i f f') (hf : IsPseudoLipschitz f)
    (hf' : IsPseudoLipschitz f') : ∃ k : Nat, ∀ (h : K) (x : Vec K n), |h| ≤ 1 → |h * x i| ≤ 1 →
      |increment f i h x - h * (f' x - x i * f x)| ≤ |h * h| * (2 + ⟪x, x⟫) ^ k := by
  let X := { p : K × Vec K n // |p.1| ≤ 1 ∧ |p.1 * p.2 i| ≤ 1 }
  have point := Moderate.coord fun p : X => p.1.2
  have mesh : Moderate (fun p : X => ⟪p.1.2, p.1.2⟫) (·.1.1) := (Moderate.const 1).mono (·.2.1)
  -- The Taylor remainders of `f` and of `exp` are `a h²` and `b (h v)²`.
  have ⟨a, ha, taylorF⟩ := (exists_remainder hd hf').elim fun k h =>
    (((Moderate.const 2).add .self).pow k).exists_factor fun p : X => h p.1.2 p.1.1 p.2.1
  obtain ⟨C, remainder⟩ := exists_exp_remainder (show (0 : K) ≤ 2 by grind only)
  let u (p : X) := p.1.1 * (-1 / 2 * (2 * p.1.2 i + p.1.1))
  have ⟨b, hb, taylorExp⟩ := (Moderate.const (w := fun p : X => ⟪p.1.2, p.1.2⟫) C).exists_factor
    (f := fun p => exp (u p) - 1 - u p) (g := fun p => u p * u p) fun p => by
      rw [abs_mul, ← mul_assoc]
      refine remainder _ (abs_le.mpr ?_)
      have := abs_le.mp p.2.2
      have := abs_le.mp (abs_mul_le p.2.1 p.2.1)
      clear remainder taylorF point
      grind only
  have v := (Moderate.const (-1 / 2)).mul (((Moderate.const 2).mul (point i)).add mesh)
  have bv := hb.mul (v.pow 2)
  have growth := v.add (mesh.mul bv)
  have ratio := (Moderate.const 1).add (mesh.mul growth)
  have value := hf.moderate point
  have slope := hf'.moderate point
  have next := value.add (mesh.mul (slope.add (mesh.mul ha)))
  have taylor := ((ha.mul ratio).add (slope.mul growth)).add (value.mul (bv.sub (.const (1 / 2))))
  have cutoff := (((point i).pow 2).mul value).sub
    ((((point i).add mesh).pow 2).mul (next.mul ratio))
  have error := taylor.add cutoff
  refine error.exists_le.imp fun k hk h x small inside => ?_
  let p : X := ⟨(h, x), small, inside⟩
  refine le_trans (Std.le_of_eq (congrArg abs ?_)) (abs_mul_le (le_refl _) (hk p))
  have first := taylorF p
  have second := taylorExp p
  generalize a p = A, b p = B at first second ⊢
  simp only [p, u, Lean.Grind.AddCommGroup.sub_eq_iff] at first second ⊢
  rw [increment, first, second]
  clear first second hk taylorF taylorExp point remainder
  grind only

/-- In the limit, the Riemann means obey Stein's identity. -/
theorem tendsto_stein (hd : HasPartialDerivative i f f') (hf : IsPseudoLipschitz f)
    (hf' : IsPseudoLipschitz f') :
    Tendsto (fun N => riemannMean N fun x => x i * f x - f' x) atTop 0 := by
  obtain ⟨k, error⟩ := exists_increment_error hd hf hf'
  obtain ⟨C, -, moment⟩ := exists_riemannMean_le k (fun _ : Fin n => (0 : K)) zero_lt_one
  refine tendsto_zero_of_mul_le C (atTop.mono moment fun N ⟨hN, moment⟩ => ?_)
  replace moment := moment (fun _ => 1) (fun _ => le_of_lt zero_lt_one) fun _ _ => le_refl _
  rw [riemannMean_const hN, mul_one] at moment
  refine le_trans ?_ moment
  obtain ⟨pos, small, inverse⟩ := mesh_bounds (K := K) hN
  have mesh := abs_of_nonneg (le_of_lt pos)
  have bound := abs_riemannMean_le hN fun x inside => error _ x (mesh.symm ▸ small)
    (inverse ▸ abs_mul_le (Std.le_of_eq mesh) (inside i))
  simp only [riemannMean_sub, riemannMean_const_mul, riemannMean_increment hN] at bound ⊢
  rw [abs_sub_comm, sub_zero, abs_mul, abs_mul, mesh, abs_sub_comm, mul_assoc] at bound
  have := mul_le_mul_of_nonneg_left (le_of_mul_le_mul_left bound pos) (natCast_nonneg N)
  rwa [← mul_assoc, mul_comm (N : K) _⁻¹, inverse, one_mul] at this

end LeJEPA
