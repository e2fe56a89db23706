import LeJEPA.Theorems.Integral
import LeJEPA.Theorems.Networks
import LeJEPA.Theorems.SIGReg
import LeJEPA.Theorems
import LeJEPA.Theorems.Actions
import LeJEPA.Theorems.Dirichlet
import LeJEPA.Theorems.TimeScaleNetworks
import LeJEPA.Theorems.TimeScales

/-!
# Linear identifiability of LeJEPA

Read `LeJEPA.Definitions` and then `LeJEPA.Theorems`. The other files hold the proofs.
-/
