"""Theorem 5: whitening recovers latents whose time scales are close, and fails beyond that.

Latent i steps by zᵢ′ = ρᵢzᵢ + √(1 − ρᵢ²)·ηᵢ, with ρ₁ ≥ … ≥ ρₙ. Write h = Mz + r, with W = E‖r‖².
The steps are done for two latents; Lean has the theorem in every dimension.
"""

import itertools

import numpy as np
import sympy as sp

from lejepa._metrics.bounds import TimeScales, sharp_bound
from proofs._matrices import energy, symbolic
from proofs._shipped import FLOAT32
from proofs._steps import at_most, equal, holds, lean, let, main, matches, quote, substitute_bounds
from proofs._time_scales import correlation, latents, mean, rhos, shipped_loss, term

slow, fast = rhos
GAP = fast - slow**2


def derive_product_correlation():
    """The Hermite term with the degrees α has the correlation ∏ ρᵢ^αᵢ."""
    degrees = [powers for powers in itertools.product(range(4), repeat=2) if 0 < sum(powers) < 4]
    expected = equal(
        f"By moments, for α in {degrees}",
        sp.Matrix([[correlation(term(*powers)) for powers in degrees]]),
        sp.Matrix([[slow**first * fast**second for first, second in degrees]]),
    )
    matches(
        "In the package's world with ρ = (0.9, 0.6), it is 1 − L/2",
        expected.subs({slow: 0.9, fast: 0.6}),
        [1 - shipped_loss([term(*powers)], (0.9, 0.6)) / 2 for powers in degrees],
        rtol=FLOAT32,
    )


def derive_close_time_scales():
    """If Cov h = I and γ = ρₙ − ρ₁² > 0, then δ = L − 2Σ(1 − ρᵢ) is at least 2γW."""
    M, A = symbolic("m", 2, 2), symbolic("a", 2, 3)
    features = sp.Matrix([term(2, 0), term(1, 1), term(0, 2)])
    h = let("An encoder with every term of degree 2", M * sp.Matrix(latents) + A * features)
    equal("Its variance is ‖M‖² + W", mean(energy(h)), energy(M) + energy(A))
    columns, weights = sp.symbols("c1:3", nonnegative=True), sp.symbols("w1:4", nonnegative=True)
    total = slow * columns[0] + fast * columns[1]
    total += slow**2 * weights[0] + slow * fast * weights[1] + fast**2 * weights[2]
    energies = [energy(matrix[:, j]) for matrix in (M, A) for j in range(matrix.cols)]
    equal(
        "Its correlations add up by the energy c of each column of M, and w of each term",
        sum(map(correlation, h)),
        total.subs(zip(columns + weights, energies, strict=True)),
    )

    def random_column(rng):
        dim = rng.integers(1, 5)
        rows = np.linalg.qr(rng.standard_normal((dim + rng.integers(3), dim)))[0].T
        return {columns[0]: rows[:, 0] @ rows[:, 0]}

    longest = quote(
        lean("sum_sq_inner_le"),
        "The outputs are orthonormal, so by Bessel's inequality each column has",
        columns[0] <= 1,
        random_column,
    )
    W, spread, short = sum(weights), *sp.symbols("ρ1−ρ2 1−c1", nonnegative=True)
    delta = let("With tr Cov h = 2, δ is", 2 * (2 - total) - 2 * sum(1 - rho for rho in rhos))
    values = {columns[1]: 2 - W - columns[0]}, {columns[0]: longest - short, slow: fast + spread}
    at_most(
        "The variance W comes out of the columns, and at best out of the fastest latent's",
        (2 * GAP * W).subs(values[1]),
        delta.subs(values[0]).subs(values[1]),
        gap=2 * spread * (short + (fast + spread) * weights[1] + (2 * fast + spread) * weights[2]),
    )


def derive_without_whitening():
    """For any Cov h, δ at ρₙ is at least 2γW once 2(Σeⱼ + ε‖e‖) is added, with eⱼ = ρⱼ − ρₙ."""
    column, W, trace, epsilon = sp.symbols("c1 W tr ε", nonnegative=True)
    spread = sp.Symbol("e1", positive=True)
    total = let(
        "Give the nonlinear part the most correlation that it can have. They all add up to",
        (fast + spread) * column + fast * (trace - W - column) + slow**2 * W,
    )
    delta = equal(
        "So δ at ρ₂ is at least",
        2 * (trace - total) - 2 * (1 - fast) * trace,
        2 * GAP * W - 2 * spread * column,
    )

    def random_column(rng):
        M, A = rng.standard_normal((2, 2, 2)) * rng.random((2, 2, 2)) ** 4
        M = M + np.diag([rng.uniform(0, 3), 1])
        return {column: M[:, 0] @ M[:, 0], epsilon: np.linalg.norm(M @ M.T + A @ A.T - np.eye(2))}

    longest = quote(
        lean("sum_mul_columns_le"), "Since MMᵀ ≤ Cov h", column <= 1 + epsilon, random_column
    )
    added = substitute_bounds("So it falls short of 2γW by", 2 * GAP * W - delta, {column: longest})
    values, scales = {slow: 0.9, fast: 0.85, spread: 0.05, epsilon: 0.3}, TimeScales((0.9, 0.85))
    matches(
        "The package's D at δ = 0.01, ε = 0.3 and ρ = (0.9, 0.85)",
        ((0.01 + added) / (2 * GAP)).subs(values),
        scales.allowance(0.01 + scales.offset, 0.3),
    )


def derive_whitening_prefers_the_square():
    """Giving a share t of z₂'s place to z₁² adds 2γt to the loss. That is a gain if γ < 0."""
    t = sp.Symbol("t", positive=True)
    h = let(
        "The encoder",
        sp.Matrix([latents[0], sp.sqrt(1 - t) * latents[1] + sp.sqrt(t) * term(2, 0)]),
    )
    equal("It is centred and white", mean(h.row_join(h * h.T)), sp.zeros(2, 1).row_join(sp.eye(2)))
    loss = 2 * sum(1 - correlation(output) for output in h)
    delta = equal("Its δ, so that D = t", loss - 2 * sum(1 - rho for rho in rhos), 2 * GAP * t)
    error = equal(
        "Its distance from z", mean(energy(h - sp.Matrix(latents))), 2 - 2 * sp.sqrt(1 - t)
    )
    matches("That is the package's sharp bound at D = 0.3", error.subs(t, 0.3), sharp_bound(0.3, 0))

    time = sp.Symbol("τ", positive=True)
    halved = {slow: sp.exp(-1 / time), fast: sp.exp(-2 / time)}
    equal("γ is 0 when the time scales −1/log ρ differ by a factor of 2", GAP.subs(halved), 0)
    far = {slow: sp.Rational(99, 100), fast: sp.Rational(4, 5), t: 1}
    holds(
        f"At ρ = (0.99, 0.8), dropping z₂ lowers the loss: δ = {delta.subs(far)}",
        delta.subs(far) < 0,
    )
    matches(
        "The package's loss for that encoder, less that of z",
        delta.subs(far),
        shipped_loss(h.subs(t, 1), (0.99, 0.8)) - shipped_loss(latents, (0.99, 0.8)),
        rtol=FLOAT32,
    )


if __name__ == "__main__":
    main()
