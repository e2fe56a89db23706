import math

import numpy as np
import pytest
import torch

import lejepa
from benchmarks.certificate import ENCODERS, RHO, coverage, latent_pairs


def pairs(count, dim, seed=0):
    return latent_pairs(count, dim, np.random.default_rng(seed))


def quadratic(z, weight):
    return math.sqrt(1 - weight) * z + math.sqrt(weight / 2) * (z**2 - 1)


def test_the_estimates_for_a_known_encoder():
    z = pairs(200_000, 2)
    h = 0.9 * quadratic(z, 0.04) + torch.tensor([3.0, 4.0])
    result = lejepa.certify(*h, RHO, latents=tuple(z))
    D, epsilon = 2 * 0.81 * 0.04, 0.19 * math.sqrt(2)
    assert (result.D, result.epsilon) == pytest.approx((D, epsilon), rel=0.03)
    assert result.delta == pytest.approx(2 * RHO * (1 - RHO) * result.D)
    assert result.bound == pytest.approx(D + (epsilon + D) ** 2, rel=0.03)
    assert result.sharp_bound == pytest.approx(D + (1 - math.sqrt(1 - D - epsilon)) ** 2, rel=0.03)
    assert result.mean_norm == pytest.approx(5, abs=0.01)
    assert result.sharp_bound < result.upper < lejepa.certify(*h, RHO).upper
    assert result.consistent
    assert result.informative


@pytest.mark.parametrize(("name", "dim"), [("shrunk", 1), ("quadratic", 1), ("quadratic", 8)])
def test_upper_covers_the_error(name, dim):
    error, (without, with_latents) = coverage(ENCODERS[name], dim, 500, draws=40)
    assert min(without[0], with_latents[0]) >= 0.95
    assert with_latents[1] < min(without[1], 2.5 * error)


def test_a_perfect_wide_encoder_is_not_blamed_for_sampling_noise():
    # Plugging in the sample covariance would give ε near 4, and a bound above 16.
    result = lejepa.certify(*pairs(4000, 256).float().numpy(), RHO)
    assert result.epsilon < 0.6
    assert result.upper < 8


def test_data_that_contradict_rho_are_not_certified():
    result = lejepa.certify(*pairs(2000, 2), 0.8)
    assert not result.consistent
    assert not result.informative
    assert result.delta < 0
    assert result.bound == result.sharp_bound == result.upper == math.inf
    assert result.refusal == "slower_function"


@pytest.mark.parametrize(("scale", "rho", "cause"), [(1, 0.99, "correlate"), (1.3, RHO, "not I")])
def test_latents_that_break_the_assumptions_are_not_certified(scale, rho, cause):
    z = scale * pairs(2000, 2)
    assert cause in lejepa.certify(*z, rho, latents=tuple(z)).contradiction


def test_a_collapsed_encoder_gets_a_bound_that_says_nothing():
    result = lejepa.certify(*torch.ones(2, 100, 3), RHO)
    assert result.upper >= 3
    assert not result.informative


def test_more_confidence_costs_a_higher_limit():
    h = quadratic(pairs(1000, 2), 0.1)
    assert lejepa.certify(*h, RHO, confidence=0.999).upper > lejepa.certify(*h, RHO).upper


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rho": 0}, "rho"),
        ({"rho": 1}, "rho"),
        ({"confidence": 95}, "confidence"),
        ({"h": torch.ones(0, 2)}, "at least 30"),
        ({"h": torch.ones(50, 3)}, "h has 3, h_next has 2"),
        ({"h": torch.ones(51, 2)}, "h has 51, h_next has 50"),
        ({"h": torch.ones(50, 2, dtype=torch.long)}, "floating"),
        ({"h_next": torch.full((50, 2), math.nan)}, "h_next holds NaN"),
        ({"latents": torch.ones(50, 2)}, "pair"),
    ],
)
def test_refusals(change, cause):
    h, h_next = pairs(50, 2)
    with pytest.raises((ValueError, TypeError), match=cause):
        lejepa.certify(**{"h": h, "h_next": h_next, "rho": RHO} | change)
