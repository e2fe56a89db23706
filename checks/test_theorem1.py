"""Theorem 1 and the Hermite theory behind it."""

import math

import torch
from hypothesis import given

from checks._encoders import DEGREE, hermite_encoder, hermite_encoders, rhos
from checks._sampling import examples, rngs
from checks._tolerance import ROUNDING, assert_rounds_to
from lejepa._metrics.hermite import hermite_spectrum
from proofs._shipped import gaussian_nodes, weighted_loss


def population_loss(h, rho):
    """L, from `alignment_loss` on a quadrature over (z, η) that is exact for these polynomials."""
    points, weights = gaussian_nodes(DEGREE + 1, 2 * h.dim)
    z, noise = points.chunk(2, 1)
    views = torch.stack((h(z), h(rho * z + math.sqrt(1 - rho**2) * noise)))
    return weighted_loss(views, weights)


@given(hermite_encoders(dims=(1, 2)), rhos)
def test_alignment_is_a_sum_over_hermite_weights(h, rho):
    assert_rounds_to(population_loss(h, rho), h.moments(rho).step.trace())


@examples(10)
@given(hermite_encoders(dims=(1, 2)))
def test_spectrum_finds_the_hermite_weights(h):
    weights = h.degrees.bincount(h.coefficients.square().sum(0))
    expected = torch.cat((weights[:DEGREE], weights[DEGREE:].sum(0, keepdim=True)))
    # The nodes reach the map in float32, and a weight is of degree 2·DEGREE in them.
    rounding = 2 * DEGREE * torch.finfo(torch.float32).eps * float(weights.sum())
    spectrum = hermite_spectrum(h, h.dim, DEGREE - 1)
    torch.testing.assert_close(spectrum, expected, rtol=0, atol=rounding)


@given(hermite_encoders(dims=(1, 2), scales=(0.2, 1.5)), rhos)
def test_whitened_encoders_pay_for_any_distance_from_a_rotation(h, rho):
    h = h.mapped(h.moments(rho).whitener())
    moments = h.moments(rho)
    excess = population_loss(h, rho) - 2 * (1 - rho) * h.dim
    # At ε = 0 the error is at most 2D. So the least loss is reached by rotations alone.
    assert excess >= rho * (1 - rho) * moments.error - moments.rounding


@given(hermite_encoders(dims=(1, 2), scales=(1, 1), weight=0), rhos)
def test_rotations_reach_the_least_loss(h, rho):
    assert_rounds_to(population_loss(h, rho), 2 * (1 - rho) * h.dim)


@given(rngs, rhos, rhos)
def test_the_gap_peaks_at_one_half(rng, rho, other):
    linear, quadratic = hermite_encoder(rng, [1.0], []), hermite_encoder(rng, [0.0], [1.0])
    nearer, farther = sorted((rho, other), key=lambda value: abs(value - 0.5))
    gaps = [
        (population_loss(quadratic, r) - population_loss(linear, r)) / 2 for r in (nearer, farther)
    ]
    assert_rounds_to(gaps[0], nearer * (1 - nearer))
    assert gaps[0] >= gaps[1] - ROUNDING
