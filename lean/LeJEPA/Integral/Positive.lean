import LeJEPA.Integral.Convergence

/-!
# The Gaussian gives mass to every cube

So a nonnegative pseudo-Lipschitz function whose integral is zero is zero everywhere.
-/

namespace LeJEPA.IsPseudoLipschitz

variable {K : Type} [OrderedField K] [Complete K] {n : Nat} {f : Vec K n → K}

private theorem exists_cube (hf : IsPseudoLipschitz f) (a : Vec K n) :
    ∃ r, 0 < r ∧ ∀ x : Vec K n, (∀ i, |x i - a i| ≤ r) → |f x - f a| ≤ 1 := by
  let X := { x : Vec K n // ∀ i, |x i - a i| ≤ 1 }
  obtain ⟨B, ⟨k, bounded⟩, slope⟩ := hf.exists_slope (w := fun _ : X => 0) (T := (·.1))
    (U := fun _ => a) (fun i => (Moderate.const (|a i| + 1)).mono fun x => by grind [x.2 i])
    fun i => .const (a i)
  obtain ⟨r, hr, unit, small⟩ := exists_pos_mul_le (n * (2 + |(0 : K)|) ^ k) zero_lt_one
  refine ⟨r, hr, fun x near => ?_⟩
  let p : X := ⟨x, fun i => le_trans (near i) unit⟩
  have distance := le_trans (norm_le_sum_abs (x - a)) (sum_le_sum near)
  rw [← abs_of_nonneg (norm_nonneg (x - a)), sum_const] at distance
  refine le_trans (slope p) (le_trans (le_abs _) (le_trans (abs_mul_le (bounded p) distance) ?_))
  rwa [mul_comm, mul_comm _ r, mul_assoc]

theorem eq_zero_of_integral (hf : IsPseudoLipschitz f) (nonneg : ∀ x, 0 ≤ f x)
    (zero : ∫γ x, f x = 0) (a : Vec K n) : f a = 0 := by
  by_contra nonzero
  obtain ⟨c, hc, two⟩ : ∃ c, 0 < c ∧ c * f a = 2 :=
    ⟨2 / f a, div_pos (by grind only) (Std.lt_of_le_of_ne (nonneg a) (Ne.symm nonzero)),
      div_mul_cancel nonzero⟩
  obtain ⟨r, hr, near⟩ := (hf.const_mul c).exists_cube a
  obtain ⟨C, -, mass⟩ := exists_riemannMean_le 0 a hr
  have := (tendsto_const 1).le ((hf.tendsto_riemannMean.const_mul c).const_mul C) <|
    atTop.mono mass fun N ⟨hN, mass⟩ => by
      simpa only [pow_zero, riemannMean_const hN, riemannMean_const_mul] using
        mass (fun x => c * f x) (fun x => mul_nonneg (le_of_lt hc) (nonneg x)) fun x hx => by
          have := (abs_le.mp (near x hx)).1
          clear mass near nonneg hx
          grind only
  rw [zero, mul_zero, mul_zero] at this
  exact Std.not_le.mpr zero_lt_one this

end LeJEPA.IsPseudoLipschitz
