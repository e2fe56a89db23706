"""The bias of the estimates of δ and ε² that `certify` makes from S pairs."""

import itertools

import numpy as np
import sympy as sp
import torch

from lejepa._metrics.estimates import covariance_distance, pair_excess
from proofs._gaussian import eta, expect, rho, z, z_next
from proofs._shipped import column
from proofs._steps import equal, let, main, matches, quote

S = sp.Symbol("S", positive=True, integer=True)
variance, cumulant, sample_noise, mean_square = sp.symbols("v κ Var(Ȳ) E(Y²)", real=True)


def _coin_mean(estimate):
    """The exact mean of an estimate over all samples of 4 pairs (h, h) with h = ±2 at even odds."""
    samples = [column(signs) for signs in itertools.product((-2, 2), repeat=4)]
    return torch.tensor([estimate((h, h)) for h in samples], dtype=torch.float64).mean()


def _random_coin(rng):
    """The symbols above, exactly, for S tosses of a bent coin with the values 0 and 1."""
    count, chance = rng.integers(3, 9), rng.uniform(0.05, 0.95)
    samples = np.array(list(itertools.product((0, 1), repeat=count)))
    weights = np.where(samples, chance, 1 - chance).prod(1)
    terms = (samples - samples.mean(1, keepdims=True)) ** 2 * count / (count - 1)
    spread = chance * (1 - chance)
    return {
        S: count,
        variance: spread,
        cumulant: spread * (1 - 6 * spread),
        sample_noise: weights @ (terms.mean(1) - spread) ** 2,
        mean_square: weights @ terms[:, 0] ** 2,
    }


def derive_delta_is_unbiased():
    """δ̂ = mean of ‖h′ − h‖² − (1 − ρ)·S/(S − 1)·(‖h − h̄‖² + ‖h′ − h̄′‖²) is unbiased for any law."""
    spread = equal(
        "h − h̄ weighs its own row by 1 − 1/S and the others by −1/S, so its variance is",
        variance * ((1 - 1 / S) ** 2 + (S - 1) / S**2),
        variance * (S - 1) / S,
    )
    loss = sp.Symbol("L")
    delta = equal(
        "So each term has the mean δ",
        loss - (1 - rho) * S / (S - 1) * 2 * spread,
        loss - 2 * (1 - rho) * variance,
    )
    matches(
        "The package's exact mean when both views are one ±2 coin, at ρ = 0.7",
        delta.subs({loss: 0, variance: 4, rho: 0.7}),
        _coin_mean(lambda pair: pair_excess(pair, 0.7).value),
    )


def derive_delta_ignores_linear_part():
    """δ(h − az) = δ(h) for any fixed a. So a slope fitted on other pairs leaves δ̂ unbiased."""
    a = sp.Symbol("a", real=True)
    h = let("Any cubic", sp.Poly(sp.symbols("c3 c2 c1 c0"), z).expr)
    residual = h - a * z
    spread = expect(residual**2, z) - expect(residual, z) ** 2
    delta = expect((residual.subs(z, z_next) - residual) ** 2, z, eta) - 2 * (1 - rho) * spread
    equal("δ of the residual does not depend on a", sp.Derivative(delta, a), 0)


def derive_epsilon_bias():
    """The estimate of ε² has the bias κ/(S(S − 1)), for the fourth cumulant κ: none on Gaussians.

    The plug-in estimate has a bias of order 1/S. Here h is a number and both views are equal.
    """
    noise = quote(
        "the variance of the sample variance",
        "The mean Ȳ of Y = (h − h̄)²·S/(S − 1) has the mean v, and the variance",
        sp.Eq(sample_noise, 2 * variance**2 / (S - 1) + cumulant / S),
        _random_coin,
    )
    own, other = 1 - 1 / S, 1 / S
    fourth = quote(
        "cumulants of independent variables add",
        "Y has the mean square",
        sp.Eq(mean_square, 3 * variance**2 + cumulant * (own**4 + (S - 1) * other**4) / own**2),
        _random_coin,
    )
    rows = sp.symbols("h1:5", real=True)
    terms = [(row - sum(rows) / 4) ** 2 * sp.Rational(4, 3) for row in rows]
    moment = [1, 0, variance, sp.Symbol("m₃"), 3 * variance**2 + cumulant].__getitem__
    for reason, polynomial, expected in (
        ("Confirm the first by moments at S = 4", (sum(terms) / 4 - variance) ** 2, noise),
        ("And the second", terms[0] ** 2, fourth),
    ):
        equal(reason, expect(polynomial, *rows, moment=moment), expected.subs(S, 4))
    plug_in = equal(
        "So the plug-in (Ȳ − 1)² has the mean",
        expect((variance + z - 1) ** 2, z, moment=[1, 0, noise].__getitem__),
        (variance - 1) ** 2 + noise,
    )
    mean = equal(
        "The package subtracts (ΣY² − S·Ȳ²)/(S(S − 2)), which leaves",
        plug_in - (S * fourth - S * (variance**2 + noise)) / (S * (S - 2)),
        (variance - 1) ** 2 + cumulant / (S * (S - 1)),
    )
    matches(
        "The package's exact mean on a ±2 coin, which has κ = 16 − 3·16",
        mean.subs({variance: 4, cumulant: -32, S: 4}),
        _coin_mean(lambda pair: covariance_distance(pair).squared),
    )


if __name__ == "__main__":
    main()
