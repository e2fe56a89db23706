import dataclasses
import math

import numpy as np
import pytest
import torch

import lejepa
from benchmarks import certificate_zoo as zoo
from benchmarks.certificate import ENCODERS, read_off, upper_ratios
from benchmarks.certificate_zoo import RHO, latent_pairs, quadratic


def pairs(count, dim, seed=0):
    return latent_pairs(count, dim, np.random.default_rng(seed))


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


@pytest.mark.parametrize(
    ("name", "sample"),
    [
        ("quadratic", (None, 500, 1, RHO)),
        ("shrunk", (10, 300, 1, 0.99)),
        ("very quadratic", (20, 150, 1, 0.99)),
    ],
)
def test_upper_covers_the_error(name, sample):
    ratios = upper_ratios(ENCODERS[name], sample, draws=20)
    assert np.mean((ratios >= 1) & np.isfinite(ratios), 1).min() >= 0.95
    assert np.median(ratios[1]) < np.median(ratios[0])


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
        ({"rho": (0.9, 1.2)}, "rho must lie"),
        ({"rho": "high"}, "rho must be a number"),
        ({"rho": (0.9,) * 3, "latents": pairs(50, 2)}, "3 values, and there are 2 latents"),
        ({"h": 1e100 * pairs(50, 2)[0]}, "rescale"),
        ({"h": torch.ones(5, 50, 2)}, "as episodes"),
        ({"h_next": None}, "either"),
        ({"episodes": torch.ones(5, 50, 2)}, "either"),
        ({"lag": 2}, "lag applies to episodes"),
        ({"h": None, "h_next": None, "episodes": [torch.ones(9, 2)]}, "30 pairs"),
        ({"h": None, "h_next": None, "episodes": [torch.ones(50, 2, 2)]}, "must be a vector"),
    ],
)
def test_refusals(change, cause):
    h, h_next = pairs(50, 2)
    with pytest.raises((ValueError, TypeError), match=cause):
        lejepa.certify(**{"h": h, "h_next": h_next, "rho": RHO} | change)


MISLEADING = {
    "spiral": lambda z: zoo.twist(z, math.pi),
    "slight twist": lambda z: zoo.twist(z, 0.5),
    "sign": torch.sign,
    "harmonic": zoo.harmonic,
}


@pytest.mark.parametrize("name", MISLEADING)
def test_a_rho_read_off_the_embedding_is_refuted_and_the_true_one_is_not(name):
    z = pairs(10_000, 2)
    h = MISLEADING[name](z)
    h /= h.std((0, 1))
    error = lejepa.recovery(z[0], h[0]).centred_error
    refuted = lejepa.certify(*h, read_off(*h))
    assert not refuted.consistent
    assert refuted.upper == math.inf
    true = lejepa.certify(*h, RHO)
    assert true.consistent
    assert error < true.upper < math.inf
    assert error < lejepa.certify(*h).upper


def test_a_twist_that_the_search_misses_gets_no_certificate():
    h = zoo.Member("twist", 32, lambda z: zoo.twist(z, 0.5))(pairs(20_000, 32))
    result = lejepa.certify(*h, read_off(*h))
    assert result.refusal in ("nonlinear_steps", "slower_function")
    assert result.upper == math.inf
    declined = lejepa.certify(*h)
    assert (declined.refusal, declined.consistent, declined.rho) == ("search", True, None)


@pytest.mark.parametrize("with_latents", [False, True])
def test_rho_is_estimated_when_left_out(with_latents):
    z = pairs(20_000, 2)
    h = z + 0.2 * (2 * z).sin()
    result = lejepa.certify(*h, latents=tuple(z) if with_latents else None)
    assert result.rho == pytest.approx(RHO, abs=0.003)
    assert RHO < result.rho_upper < 0.96
    assert lejepa.recovery(z[0], h[0]).centred_error < result.upper < 0.5


@pytest.mark.parametrize(
    ("h", "refusal"),
    [
        (torch.ones(2, 100, 3), "constant"),
        (pairs(100, 20), "few_pairs"),
        (pairs(2000, 65), "search"),
        (pairs(1000, 4)[0].view(2, 1000, 2), "no_correlation"),
        (pairs(1000, 2)[[0, 0]], "static"),
        (latent_pairs(10_000, 2, np.random.default_rng(0), (0.99, 0.8)), "time_scales"),
    ],
)
def test_rho_is_not_estimated_from_data_that_cannot_show_it(h, refusal):
    result = lejepa.certify(*h)
    assert (result.refusal, result.upper, result.contradiction) == (refusal, math.inf, None)


def test_a_rho_for_each_latent():
    rhos = (0.92, 0.95, 0.94)
    z = latent_pairs(20_000, 3, np.random.default_rng(0), rhos)
    result = lejepa.certify(*z, np.array(rhos))
    assert result.rho == rhos
    assert result.upper < 0.5 < lejepa.certify(*z, max(rhos)).upper
    assert not lejepa.certify(*z, (0.95, 0.92, 0.92)).consistent


def test_time_scales_too_far_apart_have_a_bound_only_with_latents():
    z = latent_pairs(5000, 2, np.random.default_rng(0), (0.99, 0.8))
    result = lejepa.certify(*z, (0.99, 0.8))
    assert "too far apart" in result.reason
    assert (result.consistent, result.informative, result.upper) == (True, False, math.inf)
    assert lejepa.certify(*0.9 * z, (0.99, 0.8), latents=tuple(z)).upper == pytest.approx(0.02, 0.1)


def test_a_wide_embedding_is_certified_on_its_live_directions():
    z = pairs(10_000, 2)
    h = (z @ torch.linalg.qr(pairs(192, 2)[0])[0].T).float()
    for latents, most in (None, 0.15), (tuple(z), 1e-4):
        result = lejepa.certify(*h, RHO, latents=latents)
        assert (result.dim, result.live, result.informative) == (192, 2, True)
        assert result.upper < most


def test_a_narrow_embedding_is_certified_for_as_many_latents():
    z = pairs(5000, 4)
    result = lejepa.certify(*z[..., :2], RHO, latents=tuple(z))
    assert (result.live, result.latents) == (2, 4)
    assert result.upper < 1e-4


def test_a_dead_direction_is_an_error_if_a_latent_is_known_to_need_it():
    h = pairs(2000, 2) * torch.tensor([1, 0])
    assert lejepa.certify(*h, RHO).live == 1
    assert lejepa.certify(*h, (RHO, RHO)).upper >= 1


def test_latents_that_are_not_the_embeddings_are_not_certified():
    result = lejepa.certify(*pairs(2000, 2), RHO, latents=tuple(pairs(2000, 2, seed=1)))
    assert "no linear function of the given latents" in result.contradiction


def episodes(count, steps, dim=2, rho=RHO):
    return zoo.latent_episodes(count, steps, dim, np.random.default_rng(0), rho)


def test_overlapping_pairs_in_any_order_are_treated_as_episodes():
    z = episodes(12, 400, rho=0.99)
    expected = lejepa.certify(episodes=z, rho=0.99)
    h = torch.stack((z[:, :-1].flatten(0, 1), z[:, 1:].flatten(0, 1)))
    assert lejepa.certify(*h, 0.99) == dataclasses.replace(expected, source="overlapping")
    order = np.random.default_rng(0).permutation(h.shape[1])
    shuffled = lejepa.certify(*h[:, order], 0.99)
    assert shuffled.source == "overlapping"
    assert shuffled.upper == pytest.approx(expected.upper, rel=0.01)
    # Embedding the two sides apart can change their last bits, so that no row matches.
    rounded = lejepa.certify(h[0], h[1] * (1 + 1e-7), 0.99)
    assert rounded.source == "ordered"
    assert (
        rounded.upper
        > 3
        * lejepa.certify(*latent_pairs(len(order), 2, np.random.default_rng(0), 0.99), 0.99).upper
    )


def test_episodes_of_unequal_lengths_with_a_lag_and_latents():
    z = [steps[: 100 + 10 * index] for index, steps in enumerate(episodes(20, 300))]
    result = lejepa.certify(episodes=[0.9 * x for x in z], rho=RHO**3, lag=3, latents=z)
    assert result.pairs == sum(len(x) - 3 for x in z)
    assert result.upper == pytest.approx(0.02, rel=0.1)
    assert not lejepa.certify(episodes=z, rho=RHO**3).consistent


SMOOTH = episodes(20, 500)


@pytest.mark.parametrize(
    ("h", "rho", "refusal"),
    [
        (zoo.turned(SMOOTH, 0.3 * torch.arange(500.0)[:, None]), RHO, "oscillation"),
        (SMOOTH[:, 1:] + SMOOTH[:, :-1], 0.99, "momentum"),
        (SMOOTH + 0.3 * pairs(10_000, 2, seed=1)[0].view_as(SMOOTH), RHO / 1.09, "long_memory"),
        (episodes(1, 200, rho=0.99), 0.99, "short_episodes"),
    ],
)
def test_episodes_that_break_the_assumptions_are_not_certified(h, rho, refusal):
    result = lejepa.certify(episodes=h, rho=rho)
    assert (result.refusal, result.upper) == (refusal, math.inf)


@pytest.mark.parametrize("scale", [1e-200, 1e-30, 1e17])
def test_any_accepted_scale_gives_a_limit_above_the_error(scale):
    result = lejepa.certify(*scale * pairs(500, 2), RHO)
    assert 1.9 * (1 - scale) ** 2 < result.upper < math.inf
