"""Theorem 3: how far an encoder with E h = 0 can be from a rotation of the latents.

ε = ‖Cov h − I‖_F, δ = E‖h′ − h‖² − 2(1 − ρ)·tr Cov h and D = δ/(2ρ(1 − ρ)). Write h = Mz + r, where
r holds the Hermite degrees from 2 up and W = E‖r‖². Steps on matrices are done in two dimensions;
Lean has the theorem, its sharp form and the root bound in every dimension.
"""

import numpy as np
import sympy as sp

from lejepa._metrics.bounds import nonlinear_allowance, paper_bound, root_bound, sharp_bound
from proofs._gaussian import eta, expect, rho, z, z_next
from proofs._matrices import energy
from proofs._steps import at_most, equal, holds, lean, let, main, matches, quote, substitute_bounds

D, epsilon, sigma, slack = sp.symbols("D ε σ slack", nonnegative=True)
W, gram_gap, distance = sp.symbols("W ‖MMᵀ−I‖ ‖M−Q‖", positive=True)
root, lifted, root_gap = sp.symbols("√c ‖√c−σ‖ ‖√c−1‖", nonnegative=True)
PAPER = D + (epsilon + D) ** 2
SHARP = D + (1 - sp.sqrt(1 - epsilon - D)) ** 2
NINE_TENTHS = sp.Rational(9, 10)


def _on_circles(expression):
    """Reduce a polynomial in sines and cosines by sin² = 1 − cos²."""
    circles = {sine**2: 1 - sp.cos(*sine.args) ** 2 for sine in expression.atoms(sp.sin)}
    return sp.expand(sp.expand(expression).subs(circles))


def _figures(h):
    """Var h, δ and E(h − z)² of a polynomial encoder in one dimension, straight from moments."""
    variance = expect(h**2, z) - expect(h, z) ** 2
    loss = expect((h.subs(z, z_next) - h) ** 2, z, eta)
    return variance, sp.expand(loss - 2 * (1 - rho) * variance), expect((h - z) ** 2, z)


def _random_encoder(rng):
    """The symbols above, for a random M and Cov r in up to six dimensions."""
    dim = rng.integers(1, 7)
    identity, (M, A) = np.eye(dim), rng.standard_normal((2, dim, dim)) * rng.random((2, 1, 1)) ** 2
    # Some of the bounds are tight only where the linear part has collapsed.
    M = rng.choice([0, 1, 1]) * (identity + M / dim)
    residual = A @ A.T / dim**2
    values = np.linalg.svd(M, compute_uv=False)
    roots = np.linalg.eigvalsh(M @ M.T + residual)[::-1] ** 0.5
    index = rng.integers(dim)
    return {
        W: residual.trace(),
        epsilon: np.linalg.norm(M @ M.T + residual - identity),
        gram_gap: np.linalg.norm(M @ M.T - identity),
        distance: np.linalg.norm(values - 1),
        sigma: values[index],
        root: roots[index],
        lifted: np.linalg.norm(roots - values),
        root_gap: np.linalg.norm(roots - 1),
    }


def _singular_value_gap(s):
    return s / (1 + sp.sqrt(sp.Max(1 - s, 0)))


def derive_nonlinear_variance():
    """W ≤ D. With Cov h = I this is Theorem 1: L ≥ 2(1 − ρ)n, with equality only if W = 0."""
    w, odds = sp.symbols("w odds", positive=True)
    above = sp.Symbol("j", nonnegative=True, integer=True)
    degree = sp.Symbol("d", positive=True, integer=True)
    share = equal(
        "By Mehler's formula, a variance w at degree d adds this to δ",
        2 * w * (1 - rho**degree) - 2 * (1 - rho) * w,
        2 * w * (rho - rho**degree),
    )
    equal("The linear part adds nothing", share.subs(degree, 1), 0)
    allowance = share / (2 * rho * (1 - rho))
    equal("Degree 2 adds exactly w to D", allowance.subs(degree, 2), w)
    inside = odds / (1 + odds)
    at_most(
        "Each further degree adds more, for any ρ = odds/(1 + odds) in (0, 1)",
        allowance.subs(degree, 2 + above).subs(rho, inside),
        allowance.subs(degree, 3 + above).subs(rho, inside),
        gap=w * inside ** (1 + above),
    )
    _, delta, _ = _figures(z + (z**2 - 1) / 2)
    matches(
        "The package's D for z + (z² − 1)/2, which has W = ½",
        0.5,
        nonlinear_allowance(float(delta.subs(rho, NINE_TENTHS)), 0.9),
    )


def derive_chain():
    """Some orthogonal Q has E‖h − Qz‖² ≤ D + (ε + D)²."""
    latents = sp.Matrix(sp.symbols("z1:3", real=True))
    first, second = latents
    M, Q = (sp.Matrix(2, 2, sp.symbols(f"{name}1:5", real=True)) for name in "mq")
    A = sp.Matrix(2, 2, sp.symbols("a1:5", real=True))
    h = let(
        "An encoder with a linear part M and two orthonormal nonlinear features",
        M * latents + A * sp.Matrix([first * second, (first**3 - 3 * first) / sp.sqrt(6)]),
    )
    equal("The covariance splits: MMᵀ + Cov r", expect(h * h.T, *latents), M * M.T + A * A.T)
    equal(
        "So does the error: ‖M − Q‖² + W",
        expect(energy(h - Q * latents), *latents),
        energy(M - Q) + energy(A),
    )
    at_most("‖Cov r‖² ≤ W²", energy(A * A.T), energy(A) ** 2, gap=2 * A.det() ** 2)
    spread = quote(
        lean("norm_le_add"),
        "MMᵀ − I is Cov h − I less Cov r, so by the triangle inequality",
        gram_gap <= epsilon + W,
        _random_encoder,
    )

    U, V = (sp.rot_ccw_axis3(angle)[:2, :2] for angle in sp.symbols("α β", real=True))
    values, identity = sp.diag(*sp.symbols("σ1:3", nonnegative=True)), sp.eye(2)
    M = U * values * V.T
    for reason, matrix, diagonal in (
        ("Take M = UΣVᵀ and Q = UVᵀ. Then ‖M − Q‖² = Σ(σ − 1)²", M - U * V.T, values),
        ("And ‖MMᵀ − I‖² = Σ(σ² − 1)²", M * M.T - identity, values**2),
    ):
        equal(reason, _on_circles(energy(matrix)), energy(diagonal - identity))
    at_most("Compare them for each σ ≥ 0", (sigma - 1) ** 2, (sigma**2 - 1) ** 2)
    near = quote(
        lean("exists_isOrthogonal_near"),
        "The same steps in any dimension",
        distance <= spread,
        _random_encoder,
    )
    error = substitute_bounds("So the error is at most", W + distance**2, {distance: near})
    bound = equal("That is the paper's bound", substitute_bounds("W ≤ D", error, {W: D}), PAPER)

    table = [(0, 0, 0), (18, 0, 11), (18, 100, 14), (18, 500, 46), (180, 0, 200)]
    for row in table:
        delta, error, expected = map(sp.Rational, row, (1000, 1000, 100))
        allowance = delta / (2 * NINE_TENTHS * (1 - NINE_TENTHS))
        label = f"At ρ = 0.9, δ = {float(delta)} and ε = {float(error)}"
        equal(label, bound.subs({D: allowance, epsilon: error}), expected)
        shipped = paper_bound(nonlinear_allowance(float(delta), 0.9), float(error))
        matches("The package", expected, shipped)


def derive_sharp_form():
    """If s = ε + D ≤ 1, the bound improves to D + (1 − √(1 − s))², and an encoder attains it."""
    floor = sp.Symbol("√(1−s)", nonnegative=True)
    s = 1 - floor**2
    value = let("Suppose that σ ≥ √(1 − s)", floor + slack)
    equal(
        "Were σ below that by some slack, 1 − σ² would exceed s, which bounds each |σ² − 1|, by",
        (1 - sigma**2 - s).subs(floor, sigma + slack),
        slack * (slack + 2 * sigma),
    )
    at_most(
        "So |σ − 1| ≤ |σ² − 1|/(1 + √(1 − s))",
        (value - 1) ** 2,
        (value**2 - 1) ** 2 / (1 + floor) ** 2,
        gap=(value - 1) ** 2 * slack * (slack + 2 + 2 * floor) / (1 + floor) ** 2,
    )
    equal("Add these up, with Σ(σ² − 1)² ≤ s²", s**2 / (1 + floor) ** 2, (1 - floor) ** 2)
    near = quote(
        lean("exists_isOrthogonal_near"),
        "In any dimension, and with ‖M − Q‖ ≤ s for s > 1",
        distance <= _singular_value_gap(epsilon + W),
        _random_encoder,
    )
    equal(
        "With W = D that gives the bound",
        (D + near**2).subs(epsilon, s - W),
        SHARP.subs(epsilon, s - D),
    )
    at_most("That is never worse than the paper's s²", (1 - floor) ** 2, s**2)
    equal("The two meet at s = 1", SHARP.subs(epsilon, 1 - D), PAPER.subs(epsilon, 1 - D))

    h = let("The worst encoder", sp.sqrt(1 - epsilon - D) * z + sp.sqrt(D / 2) * (z**2 - 1))
    variance, delta, error = _figures(h)
    equal("Its variance is short by ε", variance, 1 - epsilon)
    equal("Its D", delta / (2 * rho * (1 - rho)), D)
    equal("Its distance from z, which is nearer than −z, is the bound", error, SHARP)
    matches("The package at s = 0.5", SHARP.subs({D: 0.2, epsilon: 0.3}), sharp_bound(0.2, 0.3))
    matches("And at s = 1.5", PAPER.subs({D: 1.2, epsilon: 0.3}), sharp_bound(1.2, 0.3))


def derive_root_bound():
    """For any D the error is at most D + (g + √D)², with g = 1 − √(1 − ε), or ε when ε > 1."""
    quote(
        "Weyl's inequality",
        "Cov h = MMᵀ + Cov r, so its sorted eigenvalues c are at least the σ²",
        sigma <= root,
        _random_encoder,
    )
    at_most("For each of them, (√c − σ)² ≤ c − σ²", slack**2, (sigma + slack) ** 2 - sigma**2)
    small = quote(
        "the trace is the sum of the eigenvalues",
        "The c − σ² add up to tr Cov r = W",
        lifted <= sp.sqrt(W),
        _random_encoder,
    )
    g = quote(
        lean("norm_le_singularValueGap"),
        "The sharp form's step, for √c in place of σ",
        root_gap <= _singular_value_gap(epsilon),
        _random_encoder,
    )
    near = quote(
        lean("norm_le_singularValueGap_add_sqrt"),
        "By the triangle inequality",
        distance <= g + small,
        _random_encoder,
    )
    error = substitute_bounds("So the error is at most", W + distance**2, {distance: near})
    bound = substitute_bounds("W ≤ D", error, {W: D})
    whitened = equal("At ε = 0 it is", bound.subs(epsilon, 0), 2 * D)
    at_most(
        "That beats the paper's bound for every D ≥ 1",
        whitened.subs(D, 1 + slack),
        PAPER.subs({epsilon: 0, D: 1 + slack}),
    )
    equal(
        "(z² − 1)/√2 attains it at D = 1", _figures((z**2 - 1) / sp.sqrt(2))[2], whitened.subs(D, 1)
    )
    matches("The package", bound.subs({D: 3, epsilon: 0.3}), root_bound(3, 0.3))
    matches("And at ε = 2", bound.subs({D: 3, epsilon: 2}), root_bound(3, 2))


def derive_needs_zero_mean():
    """Without E h = 0 the theorem fails: h = z + c has δ = ε = 0 and the error c²."""
    c = sp.Symbol("c", real=True)
    variance, delta, error = _figures(z + c)
    equal("ε", variance - 1, 0)
    equal("δ", delta, 0)
    equal("The distance from z", error, c**2)
    at_most("−z is no nearer", error, expect((z + c + z) ** 2, z))
    matches("The package's bound", 0, paper_bound(0, 0))


def derive_needs_trace():
    """With δ measured against 2(1 − ρ)n, an error of 0.1236 would get the bound 0.01."""
    weight = sp.Rational(1, 9)
    h = let(
        "A variance of 0.9, of which 1/9 has degree 2",
        sp.sqrt(NINE_TENTHS - weight) * z + sp.sqrt(weight / 2) * (z**2 - 1),
    )
    variance, delta, error = _figures(h)
    equal("ε", 1 - variance, sp.Rational(1, 10))
    delta = equal("At ρ = 0.9, the true δ", delta.subs(rho, NINE_TENTHS), sp.Rational(1, 50))
    equal("Shrinking hides it: L − 2(1 − ρ)n", delta + 2 * (1 - NINE_TENTHS) * (variance - 1), 0)
    holds(f"The error {error.n(4)} is above that bound", error > paper_bound(0, 0.1))
    holds("It is below the true one", error < paper_bound(nonlinear_allowance(0.02, 0.9), 0.1))


if __name__ == "__main__":
    main()
