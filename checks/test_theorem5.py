"""Theorem 5: whitening recovers latents whose time scales are close, and fails beyond that."""

import math

import pytest
import torch
from hypothesis import assume, given, target
from hypothesis import strategies as st

import lejepa
from checks._encoders import blend, close_time_scales, hermite_encoders, rhos
from checks._sampling import examples, rngs
from checks._tolerance import RISK
from lejepa._metrics.bounds import TimeScales, root_bound, sharp_bound
from lejepa.worlds import World
from proofs._shipped import FLOAT32, world_nodes


def allowance(h, time_scales):
    """The package's D for an encoder with any number of outputs, and how far rounding moves it."""
    moments = h.moments(0.5)
    scales = TimeScales(time_scales[: len(h.coefficients)])
    delta = h.loss_in_world(time_scales) - 2 * (1 - scales.rhos[-1]) * moments.covariance.trace()
    return scales.allowance(float(delta) + scales.offset, moments.epsilon), FLOAT32 / scales.gap


@given(hermite_encoders(dims=(2, 2)), rhos, rhos)
def test_each_term_has_the_product_of_its_correlations(h, first, second):
    correlations = torch.tensor([first, second], dtype=torch.float64).pow(h.powers).prod(1)
    expected = 2 * float((h.coefficients.square() * (1 - correlations)).sum())
    assert h.loss_in_world((first, second)) == pytest.approx(expected, abs=FLOAT32)


@examples(60)
@given(
    hermite_encoders(dims=(2, 3), degree=3, scales=(0.2, 1.5), weight=0.1), st.booleans(), st.data()
)
def test_bounds_hold_at_close_time_scales(h, whiten, data):
    h = h.mapped(torch.eye(h.dim - data.draw(st.integers(0, 1)), h.dim).double())
    h = h.mapped(h.moments(0.5).whitener()) if whiten else h
    D, moments = sum(allowance(h, data.draw(close_time_scales(h.dim)))), h.moments(0.5)
    assert h.coefficients[:, h.degrees > 1].square().sum() <= D
    bound = min(sharp_bound(D, moments.epsilon), root_bound(D, moments.epsilon))
    target(moments.error / bound, label="error/bound")
    assert moments.error <= bound


@given(close_time_scales(2), st.floats(0, 0.9), st.floats(1, 2))
def test_stretching_the_slow_latent_hides_nothing(time_scales, share, stretch):
    h = blend(share).mapped(torch.tensor([stretch, 1], dtype=torch.float64).diag())
    D, rounding = allowance(h, time_scales)
    assert abs(D - share) <= rounding


@examples(6)
@given(rngs, st.floats(0.7, 0.9), st.floats(1.1, 1.5), st.floats(0.02, 0.1))
def test_the_certificate_covers_the_worst_encoder(rng, slow, ratio, share):
    world, h = World(rho=(slow, slow**ratio)), blend(share)
    z = world.sample(4096, rng).double()
    certificate = lejepa.certify(*h(z), world.rho, latents=tuple(z), confidence=1 - RISK)
    assert h.moments(0.5).error <= certificate.upper < world.dim


@examples(4)
@given(rngs, st.floats(0.7, 0.95), st.floats(2.1, 4))
def test_nothing_is_certified_once_time_scales_differ_twofold(rng, slow, ratio):
    world = World(rho=(slow, slow**ratio))
    assert lejepa.certify(*blend(1)(world.sample(1000, rng)), world.rho).upper == math.inf


@given(close_time_scales(2), st.floats(0, 0.9))
def test_the_gap_cannot_be_improved(time_scales, share):
    D, rounding = allowance(blend(share), time_scales)
    assert abs(D - share) <= rounding
    assert sharp_bound(D, 0) == pytest.approx(blend(share).moments(0.5).error, abs=4 * rounding)


@given(rhos, st.floats(1, 4))
def test_whitening_prefers_the_square_once_time_scales_differ_twofold(slow, ratio):
    time_scales = slow, slow**ratio
    assume(abs(time_scales[1] - slow**2) > FLOAT32)
    # Three nodes have the weights (1, 4, 1)/6, so repeated rows give the exact moments.
    pair, weights = world_nodes(time_scales, 3)
    pair = pair.repeat_interleave((weights * 6**4).round().long(), 1)
    right, wrong = (lejepa.whitened_alignment_loss(blend(share)(pair)) for share in (0, 1))
    assert (wrong < right) == (ratio > 2)
