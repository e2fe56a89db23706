"""Theorem 5: whitening recovers latents whose time scales are close, and fails beyond that."""

import pytest
import torch
from hypothesis import assume, given, target
from hypothesis import strategies as st

import lejepa
from checks._encoders import blend, close_time_scales, hermite_encoders, rhos
from checks._sampling import examples
from lejepa._metrics.bounds import root_bound, sharp_bound
from proofs._shipped import FLOAT32, world_nodes


def allowance(h, time_scales):
    """D for a white encoder, and how far rounding can move it."""
    delta = h.loss_in_world(time_scales) - 2 * sum(1 - rho for rho in time_scales)
    gap = min(time_scales) - max(time_scales) ** 2
    return delta / (2 * gap), FLOAT32 / (2 * gap)


@given(hermite_encoders(dims=(2, 2)), rhos, rhos)
def test_each_term_has_the_product_of_its_correlations(h, first, second):
    correlations = torch.tensor([first, second], dtype=torch.float64).pow(h.powers).prod(1)
    expected = 2 * float((h.coefficients.square() * (1 - correlations)).sum())
    assert h.loss_in_world((first, second)) == pytest.approx(expected, abs=FLOAT32)


@examples(60)
@given(hermite_encoders(dims=(2, 3), degree=3, scales=(0.2, 1.5)), st.data())
def test_bounds_hold_at_close_time_scales(h, data):
    h = h.mapped(h.moments(0.5).whitener())
    D = sum(allowance(h, data.draw(close_time_scales(h.dim))))
    assert h.coefficients[:, h.degrees > 1].square().sum() <= D
    error, bound = h.moments(0.5).error, min(sharp_bound(D, 0), root_bound(D, 0))
    target(error / bound, label="error/bound")
    assert error <= bound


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
