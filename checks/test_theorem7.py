"""Theorem 7: in a steered world, only affine embeddings step linearly, whatever the law of z."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import eigvalsh

from checks._encoders import hermite_encoder, rhos
from checks._sampling import orthogonal, rngs
from lejepa._losses.transition import fit_step
from lejepa.worlds import World

# What the fit's ridge and the world's float32 samples leave of an exact fit.
ROUNDING = 1e-7
worlds = st.builds(
    World,
    rho=st.tuples(rhos, rhos),
    latent=st.sampled_from(["gaussian", "uniform", "laplace"]),
    transition=st.just("steered"),
    turn=st.floats(-3, 3),
    noise=st.just(0),
)


def linear_residuals(h, actions):
    """What h′ = Ãh + B̃a + c leaves unexplained, for each mixture of the outputs at variance 1."""
    step = fit_step(h, actions)
    return eigvalsh(step.error, step.covariance)


@given(rngs, worlds)
def test_the_outputs_that_step_linearly_are_the_affine_ones(rng, world):
    latents, actions = world.steps(500, rng)
    # Nine orthogonal outputs span the cubics, so no polynomial encoder of that degree is left out.
    cubics = replace(hermite_encoder(rng, [1.0, 1.0], [1.0, 1.0]), coefficients=orthogonal(rng, 9))
    residuals = linear_residuals(cubics(latents), actions)
    assert residuals[1] < ROUNDING < 1e-3 < residuals[2]
    affine = hermite_encoder(rng, [0.5, 2.0], [])
    assert linear_residuals(affine(latents) + 3, actions).max() < ROUNDING
