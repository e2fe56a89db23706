import LeJEPA.Actions

/-!
# Theorem 7: actions

This statement is the project's own. Its terms are defined in `LeJEPA.Definitions.Actions`.
-/

namespace LeJEPA

variable {K : Type} [OrderedField K] {n m k : Nat}

/-- **Theorem 7.** Let `z' = A z + B a` be controllable. If `h(z') = A' h(z) + B' a + c` for all
states and actions, then `h` is affine. Nothing is asked of the law of `z`, nor that `h` be
continuous. -/
theorem theorem7 {S : LinearSystem K n m} (hS : S.IsControllable) {h : Vec K n → Vec K k}
    {S' : LinearSystem K k m} {c : Vec K k} (hh : ∀ z a, h (S.step z a) = S'.step (h z) a + c) :
    IsAffine h :=
  hS.isAffine hh

/-- The hypotheses can be met with fewer actions than latents: the double integrator is
controllable, and every embedding `s z + b` of it has linear dynamics. -/
theorem theorem7_example (s : K) (b : Vec K 2) :
    let S := doubleIntegrator K
    let h (z : Vec K 2) := s • z + b
    S.IsControllable ∧ ∃ (S' : LinearSystem K 2 1) (c : Vec K 2),
      ∀ z a, h (S.step z a) = S'.step (h z) a + c :=
  ⟨LinearSystem.isControllable_doubleIntegrator, _, _, LinearSystem.affine_step _ s b⟩

/-- Theorem 7 is false without control. If `z' = r z`, the invertible `h(z) = z³` has
`h' = r³ h`. -/
theorem theorem7_needs_control (r : K) :
    let S (r : K) : LinearSystem K 1 1 := ⟨fun _ _ => r, fun _ _ => 0⟩
    let h (x : Vec K 1) : Vec K 1 := fun _ => x 0 ^ 3
    (∀ z a, h ((S r).step z a) = (S (r ^ 3)).step (h z) a) ∧ ¬IsAffine h :=
  LinearSystem.uncontrolled_counterexample r

end LeJEPA
