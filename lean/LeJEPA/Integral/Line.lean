import LeJEPA.Analysis.Elementary
import LeJEPA.Integral.Grid

/-!
# The density on the line

Two Riemann sums are compared with telescoping ones. The moments of the density stay bounded as the
grid grows, and the mass of any interval stays away from zero.
-/

namespace LeJEPA

variable {K : Type} [OrderedField K] {r : K}

/-- The increments of `t / (1 + |t|)` are at least of the order of `h / t²`. -/
private theorem le_increment {h : K} (pos : 0 < h) (small : h ≤ 1) (t : K) :
    h ≤ 3 * (2 + t ^ 2) * ((t + h) / (1 + |t + h|) - t / (1 + |t|)) := by
  have p₁ : 0 < 1 + |t| := by grind
  have p₂ : 0 < 1 + |t + h| := by grind
  have e₁ := div_mul_cancel (x := t) (ne_of_gt p₁)
  have e₂ := div_mul_cancel (x := t + h) (ne_of_gt p₂)
  generalize t / (1 + |t|) = a, (t + h) / (1 + |t + h|) = b at e₁ e₂
  have eq : (1 + |t|) * (1 + |t + h|) * (b - a) = h + ((t + h) * |t| - t * |t + h|) := by grind only
  clear e₁ e₂
  have cross : h ≤ (1 + |t|) * (1 + |t + h|) * (b - a) := by
    rw [eq]
    have : -(t + h) * |t| + t * |t + h| ≤ 0 := by
      clear eq p₁ p₂
      obtain ⟨s₁, e₁⟩ | ⟨s₁, e₁⟩ := abs_cases t <;> obtain ⟨s₂, e₂⟩ | ⟨s₂, e₂⟩ := abs_cases (t + h)
      all_goals rw [e₁, e₂]; clear e₁ e₂
      · grind only
      · grind only
      · grind only [mul_nonneg s₂ (show 0 ≤ -t by grind only)]
      · grind only
    clear eq
    grind only
  clear eq
  refine le_trans cross (mul_le_mul_of_nonneg_right ?_
    (le_of_mul_le_mul_left (by rw [mul_zero]; exact le_trans (le_of_lt pos) cross) (mul_pos p₁ p₂)))
  clear cross
  refine le_trans (mul_le_mul_of_nonneg_left (b := 2 + |t|) (by grind) (le_of_lt p₁)) ?_
  rw [← sq_abs t]
  grind only [sq_nonneg (|t| - 1), abs_nonneg t]

private theorem abs_squash_le (t : K) : |t / (1 + |t|)| ≤ 1 := by
  have pos : 0 < 1 + |t| := by grind
  refine le_of_mul_le_mul_left (c := abs (1 + |t|)) ?_ (Std.lt_of_lt_of_le pos (le_abs _))
  rw [mul_comm, ← abs_mul, div_mul_cancel (ne_of_gt pos)]
  grind

/-- The Riemann sums of a function that decays like `1 / t²` are bounded. -/
private theorem sum_le_of_decay {g : K → K} {C : K} (nonneg : ∀ t, 0 ≤ g t)
    (decay : ∀ t, (2 + t ^ 2) * g t ≤ C) {N : Nat} (hN : 0 < N) :
    (N : K)⁻¹ * ∑ (j : Fin (2 * N * N)), g (gridPoint N j.val) ≤ 3 * C * 2 := by
  obtain ⟨pos, small, -⟩ := mesh_bounds (K := K) hN
  have base (t : K) : 0 < 2 + t ^ 2 := by grind only [sq_nonneg t]
  have hC := le_trans (mul_nonneg (le_of_lt (base 0)) (nonneg 0)) (decay 0)
  have cell {h : K} (pos : 0 < h) (small : h ≤ 1) (t : K) :
      h * g t ≤ 3 * C * ((t + h) / (1 + |t + h|) - t / (1 + |t|)) := by
    have step := le_increment pos small t
    generalize (t + h) / (1 + |t + h|) - t / (1 + |t|) = d at step ⊢
    have rising : 0 ≤ d := le_of_mul_le_mul_left (by grind only) (base t)
    grind only [mul_le_mul_of_nonneg_right step (nonneg t),
      mul_le_mul_of_nonneg_right (decay t) rising]
  have total := sum_le_sum fun j : Fin (2 * N * N) => cell pos small (gridPoint N j.val)
  rw [← mul_sum, ← mul_sum, sum_gridPoint_sub hN fun t : K => t / (1 + |t|)] at total
  clear cell decay nonneg base
  refine le_trans total (mul_le_mul_of_nonneg_left ?_ (by grind only))
  have first := abs_le.mp (abs_squash_le (N : K))
  have second := abs_le.mp (abs_squash_le (-N : K))
  generalize (N : K) / _ = a, (-N : K) / _ = b at first second
  grind only

variable [Complete K]

/-- A function that is at least `c` near `a` has Riemann sums of at least `c r`. -/
private theorem eventually_le_sum (a : K) (hr : 0 < r) : ∀ᶠ N in atTop, 0 < N ∧
    ∀ (g : K → K) (c : K), 0 ≤ c → (∀ t, 0 ≤ g t) → (∀ t, |t - a| ≤ r → c ≤ g t) →
      c * r ≤ (N : K)⁻¹ * ∑ (j : Fin (2 * N * N)), g (gridPoint N j.val) := by
  obtain ⟨M, hM⟩ := exists_nat_ge (|a| + r + r⁻¹)
  refine ⟨M + 1, fun N hMN => ⟨by omega, fun g c hc nonneg near => ?_⟩⟩
  have hN : 0 < N := by omega
  obtain ⟨pos, -, inverse⟩ := mesh_bounds (K := K) hN
  have large := le_trans hM (natCast_le_natCast (K := K) (show M ≤ N by omega))
  have := inv_pos hr
  have fine : (N : K)⁻¹ ≤ r := by
    have := mul_le_mul_of_nonneg_left (show r⁻¹ ≤ N by grind only [abs_nonneg a])
      (le_of_lt (mul_pos hr pos))
    rwa [mul_assoc r _ N, inverse, mul_one, mul_comm r, mul_assoc, mul_inv_cancel (ne_of_gt hr),
      mul_one] at this
  have total := sum_gridPoint_sub hN fun t : K => relu (t - a) - relu (t - a - r)
  rw [show relu (N - a) - relu (N - a - r) - (relu (-N - a) - relu (-N - a - r)) = r by
    clear total near nonneg inverse hM; generalize r⁻¹ = s at *; grind [relu]] at total
  rw [← congrArg (c * ·) total, mul_sum, mul_sum]
  refine sum_le_sum fun j => ?_
  clear total large inverse hM this
  generalize (gridPoint N j.val : K) = t, (N : K)⁻¹ = h at *
  by_cases inside : |t - a| ≤ r
  · rw [mul_comm h]
    refine le_trans (mul_le_mul_of_nonneg_left ?_ hc)
      (mul_le_mul_of_nonneg_right (near t inside) (le_of_lt pos))
    clear near nonneg
    grind only [relu]
  · refine le_trans (mul_le_mul_of_nonneg_left (b := 0) (by clear near nonneg; grind [relu]) hc) ?_
    rw [mul_zero]
    exact mul_nonneg (le_of_lt pos) (nonneg t)

/-- The density in one dimension. -/
noncomputable def bell (t : K) : K := exp (-t ^ 2 / 2)

/-- The density under a polynomial weight. -/
noncomputable def weightedBell (k : Nat) (t : K) : K := (2 + t ^ 2) ^ k * bell t

private theorem weightedBell_nonneg (k : Nat) (t : K) : 0 ≤ weightedBell k t :=
  mul_nonneg (pow_nonneg (by grind only [sq_nonneg t]) k) (le_of_lt (exp_pos _))

private theorem exists_decay (k : Nat) : ∃ C, ∀ t : K, (2 + t ^ 2) * weightedBell k t ≤ C := by
  refine (exists_pow_le_exp (k + 1) (show (0 : K) < 1 / 2 by grind only)).imp fun C hC t => ?_
  have := mul_le_mul_of_nonneg_right (hC _ (sq_nonneg t)) (le_of_lt (exp_pos (-t ^ 2 / 2)))
  rwa [mul_assoc, ← exp_add, show 1 / 2 * t ^ 2 + -t ^ 2 / 2 = 0 by clear this hC; grind only,
    exp_zero, mul_one, pow_succ, mul_assoc, mul_left_comm] at this

/-- Each moment of the density is at most a multiple of its mass within `r` of `a`. -/
theorem exists_sum_bell_le (k : Nat) (a : K) (hr : 0 < r) : ∃ D, 0 ≤ D ∧ ∀ᶠ N in atTop,
    ∀ (g : K → K) (A : K), 0 ≤ A → (∀ t, 0 ≤ g t) → (∀ t, |t - a| ≤ r → bell t * A ≤ g t) →
      (∑ (j : Fin (2 * N * N)), weightedBell k (gridPoint N j.val)) * A ≤
        D * ∑ (j : Fin (2 * N * N)), g (gridPoint N j.val) := by
  obtain ⟨C, decay⟩ := exists_decay (K := K) k
  have low : 0 < bell (|a| + r) := exp_pos _
  obtain ⟨D, hD, large⟩ : ∃ D, 0 ≤ D ∧ 3 * C * 2 ≤ D * (bell (|a| + r) * r) :=
    ⟨_, mul_nonneg (abs_nonneg (3 * C * 2)) (le_of_lt (inv_pos (mul_pos low hr))), by
      rw [mul_assoc |_|, inv_mul_cancel (ne_of_gt (mul_pos low hr)), mul_one]
      exact le_abs _⟩
  refine ⟨D, hD, atTop.mono (eventually_le_sum a hr) fun N ⟨hN, mass⟩ g A hA nonneg near => ?_⟩
  have upper := le_trans (sum_le_of_decay (weightedBell_nonneg k) decay hN) large
  have lower := mass g _ (mul_nonneg (le_of_lt low) hA) nonneg fun t ht => by
    refine le_trans (mul_le_mul_of_nonneg_right (exp_le_exp ?_) hA) (near t ht)
    clear upper mass near nonneg decay large
    have := sq_le_of_abs_le (show |t| ≤ |a| + r by grind)
    grind only
  refine le_of_mul_le_mul_left ?_ (mesh_bounds (K := K) hN).1
  rw [← mul_assoc, mul_left_comm _ D]
  refine le_trans (mul_le_mul_of_nonneg_right upper hA)
    (le_trans (Std.le_of_eq ?_) (mul_le_mul_of_nonneg_left lower hD))
  simp only [mul_assoc, mul_comm r]

end LeJEPA
