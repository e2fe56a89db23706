"""SIGReg's symmetries, and its limits as the directions and the knots grow."""

import math

import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import lejepa
from checks._sampling import examples, normal, orthogonal, rngs, seeds
from checks._tolerance import RISK, ROUNDING, assert_mean, assert_rounds_to
from lejepa._losses.sigreg import slice_statistics
from lejepa._losses.sigreg_directions import draw_directions, first_key
from lejepa.closed_forms import sphere_integral
from proofs.quadrature import error_bound

dims = st.integers(2, 12)
batch_sizes = st.integers(2, 48)


def lopsided(rng, *shape):
    """Samples that look different from every direction."""
    return normal(rng, *shape).tanh() * torch.linspace(0.2, 2, shape[-1]) + 0.3


def directions(seed, dim, count):
    return draw_directions(first_key(seed), dim, count, torch.float64)


@given(rngs, seeds, batch_sizes, dims)
def test_rotating_the_directions_too_changes_nothing(rng, seed, samples, dim):
    h, a, Q = lopsided(rng, 2, samples, dim), directions(seed, dim, 8), orthogonal(rng, dim)
    assert_rounds_to(lejepa.sigreg(h @ Q.T, Q @ a), lejepa.sigreg(h, a), samples)


@given(rngs, batch_sizes, dims)
def test_sphere_average_is_rotation_invariant(rng, samples, dim):
    h = lopsided(rng, samples, dim)
    assert_rounds_to(sphere_integral(h @ orthogonal(rng, dim)), sphere_integral(h), samples)


@examples(10)
@given(rngs, seeds, dims)
def test_rotation_keeps_the_distribution_over_random_directions(rng, seed, dim):
    h = lopsided(rng, 16, dim)
    plain, turned = (
        slice_statistics([embedding @ directions(seed + k, dim, 8192)])[0]
        for k, embedding in enumerate((h, h @ orthogonal(rng, dim)))
    )
    assert stats.ks_2samp(plain, turned, method="asymp").pvalue > RISK


@given(rngs, seeds, batch_sizes, dims)
def test_the_order_of_samples_and_views_changes_nothing(rng, seed, samples, dim):
    h = lopsided(rng, 3, samples, dim)
    shuffled = torch.stack([h[view, rng.permutation(samples)] for view in rng.permutation(3)])
    for pool_views in False, True:
        scores = [lejepa.SIGReg(seed=seed, pool_views=pool_views)(x) for x in (h, shuffled)]
        assert_rounds_to(*scores, samples)


@given(rngs, batch_sizes, st.floats(0.1, 2))
def test_more_knots_converge_to_the_line_integral(rng, samples, scale):
    x = scale * lopsided(rng, samples, 1)
    exact = sphere_integral(x)
    for knots, t_max in (17, 3), (33, 5), (65, 9):
        bound = error_bound(knots, t_max, float(x.abs().max()))
        value = float(lejepa.sigreg(x, torch.ones(1, 1), knots, t_max))
        assert abs(value - exact) <= samples * (bound + ROUNDING)
    assert bound < ROUNDING


@examples(10)
@given(rngs, seeds, dims)
def test_more_directions_converge_to_the_sphere_integral(rng, seed, dim):
    h = lopsided(rng, 16, dim)
    # At these knots, `error_bound` is far below the sampling error.
    rule, exact = {"knots": 49, "t_max": 7}, sphere_integral(h)
    slices = slice_statistics([h @ directions(seed, dim, 8192)], **rule)[0]
    assert_mean(slices, exact)
    for count in 64, 8192:
        value = float(lejepa.SIGReg(n_slices=count, seed=seed + 1, **rule)(h))
        assert abs(value - exact) <= bernstein(slices, count)


def bernstein(population, count):
    """How far a mean of `count` draws strays with probability `RISK`, even from a skewed law."""
    level, spread = math.log(2 / RISK) / count, float(population.max() - population.min())
    return float(population.std()) * math.sqrt(2 * level) + 2 * spread * level / 3
