"""What SIGReg scores, and what it cannot see."""

import math

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import lejepa
from checks._sampling import examples, normal, rngs, seeds
from checks._tolerance import RISK, STANDARD_ERRORS, assert_mean, assert_rounds_to
from lejepa._kernels.ops import wave_sums
from lejepa._losses.sigreg import quadrature, slice_statistics
from lejepa.closed_forms import collapse_value, gaussian_mean
from lejepa.worlds import World

LINE = torch.ones(1, 1)
BATCHES = 4000
# Each law has unit variance: a sampler, and the characteristic function.
LAWS = {
    "uniform": (
        lambda rng, shape: rng.uniform(-(3**0.5), 3**0.5, shape),
        lambda t: torch.sinc(3**0.5 * t / math.pi),
    ),
    "laplace": (lambda rng, shape: rng.laplace(0, 0.5**0.5, shape), lambda t: 1 / (1 + t * t / 2)),
    "signs": (lambda rng, shape: rng.choice([-1.0, 1.0], shape), torch.cos),
}
laws = st.sampled_from(list(LAWS))
rules = st.tuples(st.integers(2, 33), st.floats(1, 6))


def sample(law, rng, *shape):
    return torch.from_numpy(LAWS[law][0](rng, shape))


def gaussian_ceiling(knots=17, t_max=3.0):
    """A score that a large Gaussian batch passes with probability below `RISK`.

    The score tends to a weighted sum of χ²₁ variables, whose far tail is longest for one term.
    """
    return gaussian_mean(knots, t_max) * stats.chi2(1).isf(RISK)


@given(rngs, st.integers(1, 3), st.integers(1, 70), st.integers(1, 70), rules)
def test_value_and_gradient_follow_the_definition(rng, views, samples, slices, rule):
    h = (3 * normal(rng, views, samples, 3)).requires_grad_()
    a = torch.nn.functional.normalize(normal(rng, 3, slices), dim=0)
    knots, t_max = rule
    t = torch.linspace(-t_max, t_max, 2 * knots - 1, dtype=torch.float64)
    phi = torch.exp(-t * t / 2)
    empirical = torch.exp(1j * (h @ a)[..., None] * t).mean(1)
    expected = samples * torch.trapezoid(phi * (empirical - phi).abs().square(), t).mean()
    value = lejepa.sigreg(h, a, knots, t_max)
    assert_rounds_to(value, expected, samples)
    assert_rounds_to(*(torch.autograd.grad(v, h)[0] for v in (value, expected)))


@given(rngs, st.integers(1, 32), rules)
def test_gaussians_score_the_floor_at_any_batch_size(rng, samples, rule):
    scores = slice_statistics([normal(rng, BATCHES, samples, 1)], *rule)
    assert_mean(scores, gaussian_mean(*rule))


@given(rngs, laws, st.integers(1, 32))
def test_other_laws_grow_linearly_with_the_batch(rng, law, samples):
    t, weights = quadrature()
    phi, psi = torch.exp(-t * t / 2), LAWS[law][1](t)
    expected = (weights * phi) @ (1 - psi**2 + samples * (psi - phi) ** 2)
    assert_mean(slice_statistics([sample(law, rng, BATCHES, samples, 1)]), expected)


@examples(5)
@given(rngs, st.floats(0.5, 0.99))
def test_pooled_views_raise_the_floor(rng, rho):
    views = World(rho=rho).sample(400 * 16, rng, siblings=True).double().view(2, 400, 16, 2)
    for pool_views in False, True:
        sigreg = lejepa.SIGReg(n_slices=8, pool_views=pool_views, seed=0)
        scores = torch.stack([sigreg(batch) for batch in views.unbind(1)])
        assert_mean(scores, gaussian_mean(pooled_views=1 + pool_views, correlation=rho**2))


@given(rngs, seeds, st.integers(2, 8))
def test_pooling_identical_views_multiplies_the_score(rng, seed, views):
    h = normal(rng, 32, 4).expand(views, -1, -1)
    alone, pooled = (lejepa.SIGReg(pool_views=pool, seed=seed)(h) for pool in (False, True))
    assert_rounds_to(pooled, views * alone)


@given(seeds, st.integers(1, 200), st.integers(1, 16), rules)
def test_collapse_is_a_stationary_point(seed, samples, dim, rule):
    h = torch.zeros(samples, dim, dtype=torch.float64, requires_grad=True)
    value = lejepa.SIGReg(rule[0], 16, rule[1], seed=seed)(h)
    value.backward()
    assert_rounds_to(value, collapse_value(samples, *rule))
    assert not h.grad.any()


@examples(6)
@given(rngs, seeds, laws, st.integers(1, 3))
def test_whitened_non_gaussians_pass_whitening_and_fail_sigreg(rng, seed, law, dim):
    def whitened(h):
        h = h - h.mean(0)
        return h @ torch.linalg.cholesky(h.T @ h / (len(h) - 1)).inverse().T

    sigreg = lejepa.SIGReg(n_slices=64, seed=seed)
    other, gaussian = whitened(sample(law, rng, 50_000, dim)), whitened(normal(rng, 50_000, dim))
    # Each of the B terms of a covariance can add a rounding error.
    assert lejepa.whitening_loss(other) < (len(other) * torch.finfo(other.dtype).eps) ** 2
    assert sigreg(gaussian) < gaussian_ceiling() < sigreg(other)


@examples(10)
@given(rngs, seeds, st.floats(100, 1e6))
def test_outliers_ruin_the_covariance_and_barely_move_sigreg(rng, seed, scale):
    h = normal(rng, 4096, 2)
    spoiled = torch.cat((scale * torch.nn.functional.normalize(h[:4]), h[4:]))
    before, after = (float(lejepa.SIGReg(n_slices=32, seed=seed)(x)) for x in (h, spoiled))
    # Moving 4 samples moves φ̂ by at most 8/B, and √SIGReg is a norm of φ̂ − φ.
    reach = 8 * math.sqrt(math.sqrt(math.tau) / len(h))
    assert abs(math.sqrt(after) - math.sqrt(before)) <= reach < 0.2
    assert (spoiled.T.cov() - torch.eye(2)).norm() > 5


@given(rngs, st.integers(9, 33), st.integers(1, 5))
def test_a_shift_by_the_period_is_invisible(rng, knots, periods):
    x, period = normal(rng, 256, 1), math.tau * (knots - 1) / 3
    moved = x + periods * period
    assert_rounds_to(lejepa.sigreg(moved, LINE, knots), lejepa.sigreg(x, LINE, knots), len(x))
    # Twice the knots see an odd number of periods.
    assert lejepa.sigreg(x + period, LINE, 2 * knots - 1) > gaussian_ceiling(2 * knots - 1)


def test_the_uniform_decays_faster_than_the_gaussian():
    x = sample("uniform", np.random.default_rng(0), 1, 100_000, 1)
    at_one = wave_sums(x, 2, 1.0)[0, 0, 1, 0] / x.numel()
    # A cosine's standard deviation is at most 1.
    assert 0 < at_one < math.exp(-1 / 2) - STANDARD_ERRORS / math.sqrt(x.numel())


def test_random_slices_miss_signs_in_high_dimension():
    rng, sigreg = np.random.default_rng(0), lejepa.SIGReg(seed=0)
    batches = [sample("signs", rng, 2048, 512).float() for _ in range(16)]
    scores = torch.stack([sigreg(h) for h in batches])
    assert_mean(scores, gaussian_mean())
    assert lejepa.sigreg(batches[0], torch.eye(512)) > gaussian_ceiling()
