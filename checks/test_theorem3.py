"""Theorem 3, its sharp form and the root bound: on exact, random and trained encoders."""

import math

import numpy as np
import pytest
import torch
from hypothesis import event, given, note, target
from hypothesis import strategies as st

import lejepa
from checks._encoders import PLANE, grid_moments, hermite_encoder, hermite_encoders, rhos
from checks._sampling import examples, normal, orthogonal, rngs, seeds
from checks._tolerance import RISK, ROUNDING, STANDARD_ERRORS, assert_rounds_to
from lejepa._metrics.bounds import nonlinear_allowance, paper_bound, root_bound, sharp_bound
from lejepa._metrics.limits import unaudited_limits
from lejepa._training.evaluation import embed_latents, embed_rows
from lejepa._training.job import WorldJob
from lejepa._training.objectives import OBJECTIVES
from lejepa._training.recipes import RECIPES
from lejepa.encoders import MLP
from lejepa.worlds import MIXINGS, World


def assert_bounds_hold(moments, coarser=None):
    """Return the largest error/bound. The figures are known to rounding, or to a coarser grid's."""
    doubt = moments.rounding + (moments.figures - (coarser or moments).figures).abs()
    delta, epsilon, _ = (moments.figures + doubt).tolist()
    error = moments.error - float(doubt[2])
    assert delta >= 0
    D = nonlinear_allowance(delta, moments.rho)
    assert error <= sharp_bound(D, epsilon) <= paper_bound(D, epsilon)
    assert error <= root_bound(D, epsilon)
    return error / min(sharp_bound(D, epsilon), root_bound(D, epsilon))


def assert_bounds_hold_on_grid(values, rho):
    """For the map and for its whitened version, where the bounds are much tighter."""
    fine, coarse = grid_moments(values, rho)
    assert_bounds_hold(fine, coarse)
    # Whitening multiplies rounding by the condition number.
    if torch.linalg.cond(fine.covariance) < 1e3:
        assert_bounds_hold(fine.mapped(fine.whitener()), coarse.mapped(fine.whitener()))
    return fine


@examples(500)
@given(hermite_encoders(), rhos)
def test_bounds_hold_for_hermite_encoders(h, rho):
    target(assert_bounds_hold(h.moments(rho)), label="error/bound")


@examples(100)
@given(hermite_encoders(dims=(2, 3)), rhos, st.integers(1, 2))
def test_bounds_hold_with_fewer_outputs_than_latents(h, rho, outputs):
    target(assert_bounds_hold(h.mapped(torch.eye(outputs, h.dim).double()).moments(rho)))


@given(rngs, st.floats(0, 0.99), st.floats(0, 1), rhos)
def test_sharp_bound_is_attained(rng, s, share, rho):
    moments = hermite_encoder(rng, [math.sqrt(1 - s)], [s * share]).moments(rho)
    D = nonlinear_allowance(moments.delta, rho)
    assert_rounds_to(sharp_bound(D, moments.epsilon), moments.error)


@given(rngs, st.integers(2, 4), rhos)
def test_root_bound_is_attained_where_the_papers_is_loose(rng, dim, rho):
    h = hermite_encoder(rng, [0.0] * dim, [1.0])
    moments = h.mapped(h.moments(rho).whitener()).moments(rho)
    D = nonlinear_allowance(moments.delta, rho)
    assert_rounds_to(root_bound(D, 0), moments.error, torch.linalg.cond(h.coefficients) ** 2)
    assert_rounds_to(paper_bound(D, 0), dim + dim**2, torch.linalg.cond(h.coefficients) ** 2)


@examples(5)
@given(hermite_encoders(dims=(2, 2), degree=2), rhos)
def test_grid_agrees_with_exact_moments(h, rho):
    # The grid ends at 7, and misses about 7⁴·exp(−7²/2) of a quadratic's variance.
    tail = 7**4 * math.exp(-(7**2) / 2)
    for moments in grid_moments(h(PLANE), rho):
        torch.testing.assert_close(moments.figures, h.moments(rho).figures, rtol=0, atol=tail)


@examples(60)
@given(rngs, seeds, st.sampled_from(MIXINGS), rhos, st.floats(-2, 1), st.integers(1, 3))
def test_bounds_hold_for_random_networks(rng, seed, mixing, rho, log_size, depth):
    network = MLP(2, 2, width=16, depth=depth, gain=2.4, seed=seed).requires_grad_(False)
    curved = network(World(mixing, seed=seed).observe(PLANE.float()))
    assert_bounds_hold_on_grid(PLANE @ orthogonal(rng, 2) + 10**log_size * curved, rho)


def random_job(rng):
    """A short run. Some of its settings are hopeless, since the theorem covers failures too."""
    mixing = str(rng.choice(MIXINGS))
    dim = int(rng.choice([2, 4, 8])) if mixing == "coupling" else 2
    world = World(mixing, dim, rho=rng.uniform(0.3, 0.97), seed=int(rng.integers(100)))
    settings = {
        "recipe": str(rng.choice(RECIPES)),
        "objective": str(rng.choice(list(OBJECTIVES))),
        "lamb": 10 ** rng.uniform(-6, -0.3),
        "lr": 10 ** rng.uniform(-2.5, -0.5),
        "seed": int(rng.integers(1000)),
    }
    note(f"{world} {settings}")
    small = {"steps": 60, "warmup": 5, "batch_size": 128, "width": 16, "n_slices": 16}
    return WorldJob(world, **settings, **small, restarts=1, trial_steps=0)


def assert_certified(encoder, world, rng):
    """The theorem holds for this checkpoint, and `certify` covers the error that a sample shows.

    The grid also sees tails that no sample reaches, so `upper` need not cover its figure. A
    collapsed network can be constant on every sample and still vary far out.
    """
    z = world.sample(4096, rng)
    h = embed_latents(encoder, world, z).double()
    centred, first = h[0] - h[0].mean(0), z[0].double()
    left, _, right = torch.linalg.svd(first.T @ centred)
    terms = (centred - first @ left @ right).square().sum(1)
    # A lower confidence limit. Fitting Q in sample only lowers it.
    seen = terms.mean() - STANDARD_ERRORS * terms.std() / math.sqrt(len(terms))
    # A ρ for each latent tells `certify` that a dead direction is a lost latent.
    assert seen <= lejepa.certify(*h, world.rhos, confidence=1 - RISK).upper
    assert seen <= unaudited_limits(tuple(h), tuple(z), world.rho, 1 - RISK).upper
    if world.dim == 2:
        assert_bounds_hold_on_grid(embed_rows(encoder, world.observe(PLANE.float())), world.rho)
    return float(terms.mean())


@examples(8)
@given(rngs)
def test_bounds_hold_along_training_runs(rng):
    job = random_job(rng)
    job.monitor = None
    checkpoints = {1, int(rng.integers(2, 60))}

    def after_step(trainer):
        if trainer.step in checkpoints:
            assert_certified(trainer.encoder, job.world, rng)

    try:
        error = assert_certified(job.run(after_step=after_step).encoder, job.world, rng)
        event("near a rotation" if error < job.world.dim / 4 else "far from a rotation")
    except FloatingPointError:
        event("diverged, so only the earlier checkpoints count")


def test_bounds_hold_until_a_run_diverges():
    rng, world = np.random.default_rng(0), World("sinusoid", rho=0.8)
    job = WorldJob(world, recipe="paper", width=16, lr=300.0, warmup=30, steps=40)
    errors = []

    def after_step(trainer):
        errors.append(assert_certified(trainer.encoder, world, rng))

    with pytest.raises(FloatingPointError):
        job.run(after_step=after_step)
    assert max(errors) > 1e6


def test_bound_is_informative_after_a_good_run():
    world = World("banana", rho=0.9)
    job = WorldJob(world, steps=300, batch_size=512)
    job.monitor = None
    run = job.run()
    truth = assert_bounds_hold_on_grid(embed_latents(run.encoder, world, PLANE.float()), world.rho)
    assert truth.error <= run.certificate_with_latents.upper < 0.05 * world.dim


@given(rngs, st.floats(0.5, 10), rhos)
def test_an_offset_escapes_the_bound(rng, size, rho):
    z = World(rho=rho).sample(1000, rng).double()
    offset = size * torch.nn.functional.normalize(normal(rng, 2), dim=0)
    certificate = lejepa.certify(*(z + offset), rho, latents=tuple(z))
    assert abs(certificate.delta) + certificate.epsilon**2 < ROUNDING
    recovered = lejepa.recovery(z[0], z[0] + offset)
    assert_rounds_to([recovered.error, recovered.centred_error], [size**2, 0], size**2)


def test_delta_against_n_would_break_the_bound():
    h = hermite_encoder(np.random.default_rng(0), [math.sqrt(0.9 - 1 / 9)], [1 / 9])
    moments = h.moments(0.9)
    assert_rounds_to(moments.step.trace() - 2 * (1 - 0.9) * h.dim, 0)
    assert paper_bound(0, moments.epsilon) < moments.error / 12
    assert_bounds_hold(moments)
