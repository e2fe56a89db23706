"""Theorem 6: at any time scales, the slowest function that is new is the next latent."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given, target
from hypothesis import strategies as st

from checks._encoders import HermiteEncoder, blend, hermite_encoders, rhos
from checks._sampling import examples, rngs
from lejepa._losses.transition import TransitionLoss
from lejepa.worlds import World
from proofs._shipped import FLOAT32

time_scales = st.lists(rhos, min_size=3, max_size=3).map(lambda values: sorted(values)[::-1])


def new_function(h, latent):
    """The first output at variance 1, less its terms in only the latents before `latent`."""
    coefficients = h.coefficients[:1] * h.powers[:, latent:].any(1)
    return replace(h, coefficients=coefficients / coefficients.norm())


@examples(60)
@given(hermite_encoders(dims=(3, 3), degree=3, scales=(0.1, 1)), time_scales, st.integers(0, 2))
def test_a_new_function_is_no_slower_than_the_next_latent(h, rhos, latent):
    f = new_function(h, latent)
    nonlinear = float(f.coefficients[:, f.degrees > 1].square().sum())
    limit = rhos[latent] * (1 - (1 - rhos[0]) * nonlinear)
    correlation = 1 - f.loss_in_world(rhos) / 2
    target(correlation - limit)
    assert correlation <= limit + FLOAT32


@given(time_scales, st.integers(1, 2), st.floats(0, 1))
def test_a_product_with_the_slowest_latent_pays_just_the_gap(rhos, latent, share):
    axes = torch.eye(3, dtype=torch.int64)
    coefficients = torch.tensor([[1 - share, share]], dtype=torch.float64).sqrt()
    f = HermiteEncoder(torch.stack((axes[latent], axes[latent] + axes[0])), coefficients)
    expected = rhos[latent] * (1 - (1 - rhos[0]) * share)
    assert 1 - f.loss_in_world(rhos) / 2 == pytest.approx(expected, abs=FLOAT32)


@given(rngs, st.floats(0.9, 0.99), st.floats(2.5, 5))
def test_the_transition_loss_prefers_the_new_latent_where_whitening_does_not(rng, slow, ratio):
    pair = World(rho=(slow, slow**ratio)).sample(4096, rng)
    new, square = (TransitionLoss()(blend(share)(pair)) for share in (0, 1))
    assert new < square
