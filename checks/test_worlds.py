"""The worlds are what the theorems assume, and Theorem 2 singles out the Gaussian one."""

import math

import numpy as np
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import linalg, stats

from checks._encoders import rhos
from checks._sampling import examples, normal, rngs, seeds
from checks._tolerance import RISK, assert_mean, assert_rounds_to
from lejepa._metrics.hermite import hermite_basis
from lejepa.worlds import OBSERVERS, World, coupling

SAMPLES = 20_000
# Shapes of the generalised normal law on either side of the Gaussian's 2.
other_shapes = st.floats(1, 1.7) | st.floats(2.5, 16)


@examples(10)
@given(rngs, rhos, st.booleans())
def test_degree_d_has_correlation_rho_to_the_d(rng, rho, siblings):
    z, z_next = World(rho=rho).sample(SAMPLES, rng, siblings=siblings).double().flatten(1)
    correlation = rho**2 if siblings else rho
    first, second = hermite_basis(z, 2), hermite_basis(z_next, 2)
    expected = torch.diag(correlation ** torch.arange(3, dtype=torch.float64))
    assert_mean(first[:, :, None] * second[:, None, :], expected)


@examples(10)
@given(rngs, st.lists(rhos, min_size=4, max_size=4), st.floats(-3, 3))
def test_time_scales_and_turns_keep_the_gaussian_and_set_the_lag_covariance(rng, rho, turn):
    z, z_next = World("twist", rho=rho, turn=turn).sample(SAMPLES, rng).double()
    rotation = linalg.expm(np.kron(np.eye(2), [[0, -turn], [turn, 0]]))
    assert_mean(z_next[:, :, None] * z[:, None, :], torch.from_numpy(np.diag(rho) @ rotation))
    assert_mean(z_next[:, :, None] * z_next[:, None, :], torch.eye(4, dtype=torch.float64))


@examples(10)
@given(rngs, rhos, rhos, st.sampled_from(["gaussian", "uniform", "laplace"]))
def test_actions_explain_a_steered_step_up_to_its_noise(rng, first, second, latent):
    world = World(rho=(first, second), latent=latent, transition="steered", noise=0.1)
    latents, actions = world.steps(SAMPLES, rng)
    (z, z_next), rho = latents.double(), torch.tensor(world.rho)
    assert_mean((z_next - rho * z - (3 - 3 * rho**2).sqrt() * actions).flatten() ** 2, 0.01)
    assert_mean(z_next.flatten() ** 2, 1.01)


@given(rngs, seeds, st.sampled_from(list(OBSERVERS)))
def test_each_mixing_loses_nothing(rng, seed, mixing):
    world = World(mixing, dim=6 if mixing in ("coupling", "twist") else 2, seed=seed)
    z = normal(rng, 16, world.dim)
    x = world.observe(z)
    if mixing == "coupling":
        recovered = coupling(x, OBSERVERS[mixing](world).weights.double(), inverse=True)
    elif mixing == "twist":
        turned = torch.view_as_complex(x.view(16, 3, 2))
        rotated = torch.view_as_real(turned * torch.exp(-1j * turned.abs())).flatten(1)
        recovered = rotated @ OBSERVERS[mixing](world).rotation.double().inverse()
    elif mixing == "spiral":
        turned = torch.view_as_complex(x)
        recovered = torch.view_as_real(turned * torch.exp(-1j * math.pi * turned.abs()))
    else:
        a, b = x.T
        undone = (a, b - a**2) if mixing == "banana" else (a - torch.sin(1.5 * b), b)
        recovered = torch.stack(undone, 1)
    assert_rounds_to(recovered, z)


@examples(6)
@given(rngs, other_shapes, rhos)
def test_copula_step_is_stationary(rng, alpha, rho):
    world = World(rho=rho, latent="gennorm", alpha=alpha, transition="copula")
    law = stats.gennorm(alpha, scale=1 / stats.gennorm(alpha).std())
    for view in world.sample(SAMPLES // 4, rng):
        assert stats.kstest(view.flatten(), law.cdf, method="asymp").pvalue > RISK


def test_additive_step_is_not_stationary():
    world = World(rho=0.7, latent="laplace")
    z, z_next = world.sample(10 * SAMPLES, np.random.default_rng(0)).double().flatten(1)
    assert_mean(z**4, 3 + 3)
    assert_mean(z_next**4, 3 + 1.5006)


def slowest_rate(alpha, nodes):
    """The least nonzero eigenvalue of −𝓛, for the diffusion that keeps the package's latent law.

    It is the least E f′²/Var f, here by finite volumes. Every affine f gives 1.
    """
    u = torch.linspace(-6, 6, 2 * nodes - 1, dtype=torch.float64)
    z = World(latent="gennorm", alpha=alpha).from_gaussian(u[::2]).numpy()
    mass = (-u * u / 2).exp().numpy()
    cells, conductance = mass[::2], mass[1::2] / np.diff(z) ** 2
    diagonal = (np.append(conductance, 0) + np.append(0, conductance)) / cells
    beside = -conductance / np.sqrt(cells[1:] * cells[:-1])
    return linalg.eigvalsh_tridiagonal(diagonal, beside, select="i", select_range=(1, 1), tol=1e-9)[
        0
    ]


@example(2.0)
@given(other_shapes)
def test_slowest_feature_is_affine_only_for_gaussians(alpha):
    coarse, fine = slowest_rate(alpha, 201), slowest_rate(alpha, 401)
    # The method has order 2, so this is about three times the fine grid's error.
    error = abs(fine - coarse)
    assert abs(fine - 1) <= error if alpha == 2 else fine + error < 1
