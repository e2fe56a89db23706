import LeJEPA.Definitions.Actions

/-!
# Theorem 7: actions make the encoder affine

The state reached from the origin is linear in the actions, in the latents and in the embedding
alike. Choose actions that reach each basis vector. Their combinations then reach every state, and
the embedding of that state is the same combination of fixed vectors, plus a constant.
-/

namespace LeJEPA.LinearSystem

variable {K : Type} [OrderedField K] {n m k d : Nat} (S : LinearSystem K n m)

private theorem step_sum (x : Vec K d) (z : Fin d → Vec K n) (a : Fin d → Vec K m) (i : Fin n) :
    S.step (fun j => ∑ e, z e j * x e) (fun l => ∑ e, a e l * x e) i =
      ∑ e, S.step (z e) (a e) i * x e := by
  simp only [step, right_distrib, sum_add_distrib, mul_sum, sum_mul, mul_assoc]
  exact congr (congrArg _ (sum_comm _)) (sum_comm _)

theorem reach_sum (x : Vec K d) (a : Fin d → Nat → Vec K m) (T : Nat) :
    S.reach (fun t l => ∑ e, a e t l * x e) T = fun i => ∑ e, S.reach (a e) T i * x e := by
  induction T with
  | zero => exact funext fun _ => (sum_eq_zero fun _ => zero_mul _).symm
  | succ T ih => exact funext fun i => by rw [reach, ih, step_sum]; rfl

variable {S} {S' : LinearSystem K k m} {h : Vec K n → Vec K k} {c : Vec K k}

/-- The embedding moves away from that of the origin just as `S'` moves away from the origin. -/
theorem embed_reach (hh : ∀ z a, h (S.step z a) = S'.step (h z) a + c) (a : Nat → Vec K m)
    (T : Nat) :
    h (S.reach a T) = fun i => S'.reach a T i + h (fun _ => 0) i := by
  induction T with
  | zero => exact funext fun _ => (zero_add _).symm
  | succ T ih =>
    have rest : S.step (fun _ => 0) (fun _ => 0) = fun _ => 0 := funext fun _ => by
      simp only [step, mul_zero, sum_const, add_zero]
    funext i
    have fixed := congrFun (rest ▸ hh (fun _ => 0) fun _ => 0) i
    rw [reach, hh, ih, reach]
    simp only [add_apply, step, left_distrib, sum_add_distrib, mul_zero, sum_const] at fixed ⊢
    grind only

theorem IsControllable.isAffine (hS : S.IsControllable)
    (hh : ∀ z a, h (S.step z a) = S'.step (h z) a + c) : IsAffine h := by
  obtain ⟨T, reaches⟩ := hS
  obtain ⟨a, ha⟩ := Classical.axiomOfChoice fun j => reaches (kronecker j)
  refine ⟨fun i j => S'.reach (a j) T i, h fun _ => 0, fun x i => ?_⟩
  have := embed_reach hh (fun t l => ∑ j, a j t l * x j) T
  have basis (i) : ∑ j, kronecker j i * x j = x i := by
    simp only [kronecker_comm _ i, sum_kronecker_mul]
  simp only [reach_sum, ha, basis] at this
  exact congrFun this i

/-! ### Examples -/

private theorem step_doubleIntegrator (z : Vec K 2) (a : Vec K 1) :
    (doubleIntegrator K).step z a 0 = z 0 + z 1 ∧ (doubleIntegrator K).step z a 1 = z 1 + a 0 := by
  simp [step, doubleIntegrator, sum, kronecker, one_mul, zero_mul, add_zero, zero_add]

theorem isControllable_doubleIntegrator : (doubleIntegrator K).IsControllable := by
  refine ⟨2, fun z => ⟨fun t _ => if t = 0 then z 0 else z 1 - z 0, funext ?_⟩⟩
  simp only [Fin.forall_fin_two, reach, step_doubleIntegrator]
  grind only

/-- An affine image `s z + b` of any system is again a linear system, with an offset. -/
theorem affine_step (S : LinearSystem K n m) (s : K) (b z : Vec K n) (a : Vec K m) :
    s • S.step z a + b =
      (⟨S.A, s • S.B⟩ : LinearSystem K n m).step (s • z + b) a + (b - S.A *ᵥ b) := by
  funext i
  simp only [add_apply, sub_apply, smul_apply, smul_eq_mul, step, left_distrib, sum_add_distrib,
    mul_left_comm _ s, mul_assoc, ← mul_sum, Matrix.mulVec]
  grind only

theorem uncontrolled_counterexample (r : K) :
    let S (r : K) : LinearSystem K 1 1 := ⟨fun _ _ => r, fun _ _ => 0⟩
    let h (x : Vec K 1) : Vec K 1 := fun _ => x 0 ^ 3
    (∀ z a, h ((S r).step z a) = (S (r ^ 3)).step (h z) a) ∧ ¬IsAffine h := by
  refine ⟨fun z a => funext fun _ => ?_, fun ⟨M, b, affine⟩ => ?_⟩
  · simp only [step, sum]
    grind only
  · have at_ (x : K) := affine (fun _ => x) 0
    simp only [sum] at at_
    grind only [at_ 0, at_ 1, at_ 2]

end LeJEPA.LinearSystem
