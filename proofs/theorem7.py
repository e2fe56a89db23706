"""Theorem 7: if z′ = Az + Ba is controllable and h′ = Ãh + B̃a + c, then h is affine.

The steps are done for two latents and one action; Lean has the theorem in every dimension.
"""

import sympy as sp
import torch

from lejepa._experiments._control import fit_system
from proofs._matrices import symbolic
from proofs._shipped import floats
from proofs._steps import equal, holds, let, main, matches


def derive_actions_force_an_affine_map():
    """Two steps from 0 reach any z, and move h by a fixed matrix times z."""
    A, B, A_h, B_h = (
        symbolic(name, 2, width) for name, width in zip("abpq", (2, 1, 2, 1), strict=True)
    )
    origin, actions = symbolic("h", 2, 1), symbolic("u", 2, 1)
    c = let("With no action the origin stays put, and so does h(0). So c is", origin - A_h * origin)
    z, h = sp.zeros(2, 1), origin
    for action in actions:
        z, h = A * z + B * action, A_h * h + B_h * action + c
    reach, reach_h = (A * B).row_join(B), (A_h * B_h).row_join(B_h)
    equal("The state is the controllability matrix C times the actions", z, reach * actions)
    equal("The embedding moves by its own C̃", h, origin + reach_h * actions)
    slope = let("C is invertible, so take the slope C̃C⁻¹", reach_h * reach.adjugate() / reach.det())
    equal("Then h is affine in z", h, origin + slope * z)

    integrator, push = sp.Matrix([[1, 1], [0, 1]]), sp.Matrix([0, 1])
    embedding = sp.Matrix([[2, -1], [1, 3]])
    states, moves = sp.Matrix([[1, 0], [0, 1], [2, 5], [-1, 1]]), sp.Matrix([1, 0, -2, 3])
    after = states * integrator.T + moves * push.T
    fitted = fit_system(*map(floats, (states * embedding.T, moves, after * embedding.T)))
    values = zip(
        [*A, *B, *A_h, *B_h],
        [*integrator, *push, *torch.cat([m.ravel() for m in fitted]).tolist()],
        strict=True,
    )
    matches(
        "The slope from the package's fit to an embedded double integrator is the embedding",
        embedding,
        slope.subs(values),
    )


def derive_needs_control():
    """A latent that no action reaches can be bent: if z₂′ = ρz₂, then (z₁, z₂³) steps linearly."""
    rho, action = sp.symbols("ρ a", real=True)
    z, A, B = symbolic("z", 2, 1), sp.diag(1, rho), sp.Matrix([1, 0])

    def h(z):
        return sp.Matrix([z[0], z[1] ** 3])

    equal("The controllability matrix is singular", (A * B).row_join(B).det(), 0)
    equal("h steps linearly", h(A * z + B * action), sp.diag(1, rho**3) * h(z) + B * action)
    holds("Yet it is not affine", not h(z).diff(z[1], 2).is_zero_matrix)


if __name__ == "__main__":
    main()
