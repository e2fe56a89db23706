"""Hermite polynomials, and what a step z′ = ρz + √(1 − ρ²)·η does to them."""

import math

import sympy as sp
import torch

from lejepa._metrics.hermite import hermite_basis, hermite_spectrum
from proofs._gaussian import eta, expect, expect_exp, rho, z, z_next
from proofs._shipped import gaussian_nodes, weighted_loss
from proofs._steps import equal, let, main, matches

s, u = sp.symbols("s u", real=True)
DEGREES = range(6)
EXPONENT = s * z - s**2 / 2


def hermite(degree: int):
    """Heₖ(z), defined by exp(sz − s²/2) = Σₖ Heₖ(z)·sᵏ/k!."""
    return sp.expand(sp.exp(EXPONENT).diff(s, degree).subs(s, 0))


def _gram(second):
    return sp.Matrix(
        [
            [expect(hermite(j) * hermite(k).subs(z, second), z, eta) for k in DEGREES]
            for j in DEGREES
        ]
    )


def derive_recurrence():
    """Heₖ₊₁ = z·Heₖ − k·Heₖ₋₁."""
    generating = let("The generating function Σ Heₖ(z)·sᵏ/k!", sp.exp(EXPONENT))
    equal(
        "Differentiate in s. The coefficients of sᵏ/k! give the recurrence for every k",
        sp.Derivative(generating, s),
        (z - s) * generating,
    )
    for k in DEGREES[1:-1]:
        equal(f"For k = {k}", z * hermite(k) - k * hermite(k - 1), hermite(k + 1))
    matches(
        "The package's Heₖ/√k! at z = 1.5",
        [hermite(k).subs(z, sp.Rational(3, 2)) / sp.sqrt(math.factorial(k)) for k in DEGREES],
        hermite_basis(torch.tensor(1.5, dtype=torch.float64), DEGREES[-1]),
    )


def derive_orthogonality():
    """E Heⱼ(z)·Heₖ(z) is k! if j = k, and otherwise 0."""
    equal(
        "The mean of two generating functions depends on su alone, so only equal degrees meet",
        expect_exp(EXPONENT + EXPONENT.subs(s, u), z),
        sp.exp(s * u),
    )
    norms = equal("By moments, up to degree 5", _gram(z), sp.diag(*map(sp.factorial, DEGREES)))
    for k in 2, 5:
        matches(
            f"The package's spectrum of He{k}, in float32",
            [*norms.row(k), 0],
            hermite_spectrum(sp.lambdify(z, hermite(k)), 1, DEGREES[-1]),
            rtol=1e-5,
            atol=1e-6,
        )


def derive_mehler():
    """Mehler's formula: E Heⱼ(z)·Heₖ(z′) is ρᵏ·k! if j = k, and otherwise 0."""
    stepped = EXPONENT.subs({s: u, z: z_next}, simultaneous=True)
    equal(
        "Averaging the noise turns u into ρu, so E[Heₖ(z′) | z] = ρᵏ·Heₖ(z)",
        expect_exp(stepped, eta),
        sp.exp(EXPONENT.subs(s, rho * u)),
    )
    equal("Now average z as well", expect_exp(EXPONENT + stepped, z, eta), sp.exp(rho * s * u))
    correlations = equal(
        "By moments, up to degree 5",
        _gram(z_next),
        sp.diag(*(rho**k * sp.factorial(k) for k in DEGREES)),
    )
    points, weights = gaussian_nodes(6, 2)
    first, second = (hermite_basis(v, DEGREES[-1]) for v in _views(points))
    matches(
        "The package's normalised basis at ρ = 0.8",
        [correlations[k, k].subs(rho, 0.8) / math.factorial(k) for k in DEGREES],
        weights @ (first * second),
    )


def derive_alignment_loss():
    """If degree d holds the variance w_d, then L = E(h′ − h)² = 2·Σ w_d·(1 − ρᵈ)."""
    c = sp.symbols("c0:4", real=True)
    h = let("An encoder up to degree 3", sum(c[d] * hermite(d) for d in range(4)))
    w = [c[d] ** 2 * math.factorial(d) for d in range(4)]
    equal("Its variance is the sum of the weights", expect((h - c[0]) ** 2, z), sum(w[1:]))
    loss = equal(
        "Its loss",
        expect((h.subs(z, z_next) - h) ** 2, z, eta),
        2 * sum(w[d] * (1 - rho**d) for d in range(4)),
    )
    values = dict(zip(c, (5, 1, -2, 3), strict=True))
    points, weights = gaussian_nodes(4, 2)
    views = sp.lambdify(z, h.subs(values))(torch.stack(_views(points)))
    matches(
        "With two views, `alignment_loss` is L/(4N)",
        loss.subs(values).subs(rho, 0.8),
        weighted_loss(views[..., None], weights),
    )


def _views(points):
    return sp.lambdify((z, eta), (z, z_next.subs(rho, 0.8)))(*points.T)


if __name__ == "__main__":
    main()
