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

The definitions are in `LeJEPA.Definitions` and its folder, and the statements in `LeJEPA.Theorems`
and its folder. The other files hold the proofs. `README.md` gives the order in which to read.
-/
