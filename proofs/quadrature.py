"""The rule that turns the integral of f(t) = φ(t)·|φ̂(t) − φ(t)|² into SIGReg's sum over knots."""

import sympy as sp

from lejepa._losses.sigreg import quadrature
from lejepa.closed_forms import collapse_value, sphere_integral
from proofs._gaussian import KNOTS, T_MAX, integrand, phi, t, trapezoid, trapezoid_weights, x
from proofs._shipped import column, line_sigreg
from proofs._steps import at_most, equal, holds, let, main, matches, quote

step, end = sp.symbols("Δ T", positive=True)
ENVELOPE = phi * (1 + phi) ** 2
# The three Gaussians exp(−at²/2) in the envelope, as (a, coefficient).
TERMS = ((1, 1), (2, 2), (3, 1))
TAIL = sum(c * sp.sqrt(2 * sp.pi / a) * sp.erfc(end * sp.sqrt(a) / sp.sqrt(2)) for a, c in TERMS)


def error_bound(knots: int, t_max: float, radius: float) -> float:
    """The most that SIGReg/B differs from the integral over ℝ, for projections within ±radius.

    It adds the errors of `derive_truncation` and `derive_discretisation`.
    """
    spacing = t_max / (knots - 1)
    clearance = 2 * sp.pi.n() / spacing - 2 * radius
    if clearance < 3:
        return float("inf")
    # Copy m is at least m·clearance away, so the copies add up to less than twice the nearest two.
    copies = 4 * sum(c * _transform(a, clearance) for a, c in TERMS)
    return float(spacing * ENVELOPE.subs(t, t_max) + TAIL.subs(end, t_max) + copies)


def _transform(a, frequency):
    """∫ exp(−at²/2)·cos(frequency·t) dt, as `sigreg_closed_forms` derives."""
    return sp.sqrt(2 * sp.pi / a) * sp.exp(-(frequency**2) / (2 * a))


def derive_weights():
    """The weights are twice the trapezoid rule on [0, T]: they are the rule on [−T, T]."""
    f = integrand(sp.symbols("x1:3", real=True))
    equal("φ̂(−t) is the conjugate of φ̂(t), so f is even", f.subs(t, -t), f)
    whole = trapezoid_weights()
    folded = {k: sum(whole[side] for side in {k, -k}) for k in whole if k >= 0}
    spacing = sp.Rational(T_MAX, KNOTS - 1)
    equal(
        "So fold the rule on [−T, T] at 0. In units of Δ, the weights are",
        sp.Matrix([list(folded.values())]) / spacing,
        sp.Matrix([[1, *[2] * (KNOTS - 2), 1]]),
    )
    equal("They add up to 2T, not to T", sum(folded.values()), 2 * T_MAX)
    knots, weights = quadrature()
    matches("The knots", list(folded), knots)
    matches("The weights", list(folded.values()), weights)


def derive_truncation():
    """Stopping at T loses at most 2∫ φ(1 + φ)² over t > T for each sample: 0.0069 at T = 3."""
    size, target = sp.symbols("|φ̂| φ", nonnegative=True)
    angle, slack = sp.Symbol("θ", real=True), sp.Symbol("slack", nonnegative=True)
    at_most(
        "φ̂ is a mean of unit complex numbers, so |φ̂| + slack = 1. Then |φ̂ − φ|² ≤ (1 + φ)²",
        (size * sp.cos(angle) - target) ** 2 + (size * sp.sin(angle)) ** 2,
        (size + slack + target) ** 2,
        gap=slack * (slack + 2 * size + 2 * target) + 4 * size * target * sp.cos(angle / 2) ** 2,
    )
    equal(
        "This has the envelope as its slope", sp.Derivative(TAIL, end), -2 * ENVELOPE.subs(t, end)
    )
    equal("It vanishes at infinity, so it is the bound", TAIL.subs(end, sp.oo), 0)
    bound = TAIL.subs(end, T_MAX)
    holds(f"At T = 3 the bound is {bound.n(3)}", bound < sp.Rational(69, 10_000))
    point = column([0])
    lost = sphere_integral(point) - float(line_sigreg(point, 1025, T_MAX))
    holds(f"A collapsed batch nearly attains it: the package loses {lost:.5f}", 0.95 * bound < lost)
    holds("And that is within the bound", lost < bound)


def derive_discretisation():
    """On [−T, T] the rule errs by Δ²·f′(T)/6, and on all of ℝ only by far copies of the data."""
    f = let("On one panel, take f to third order", sp.Poly(sp.symbols("c3 c2 c1 c0"), t).expr)
    slope = f.diff(t)
    equal(
        "The panel's error. Over all panels the slopes telescope, and f′ is odd",
        step * (f.subs(t, 0) + f.subs(t, step)) / 2 - sp.Integral(f, (t, 0, step)),
        step**2 / 12 * (slope.subs(t, step) - slope.subs(t, 0)),
    )
    collapsed = integrand([0])
    exact = sum(
        (-1) ** (a + 1) * c * _transform(a, 0) * sp.erf(T_MAX * sp.sqrt(a) / sp.sqrt(2))
        for a, c in TERMS
    )
    spacing = sp.Rational(T_MAX, KNOTS - 1)
    matches(
        "The package's error on a collapsed batch, up to a share of O(Δ²)",
        spacing**2 / 6 * collapsed.diff(t).subs(t, T_MAX),
        collapse_value(1) - float(exact),
        rtol=float(spacing**2),
    )

    period, frequency = 2 * sp.pi / step, sp.Symbol("u", real=True)
    a = sp.Symbol("a", positive=True)
    wave = phi**a * sp.cos(frequency * t)
    quote(
        "Poisson's summation formula",
        "The rule on all of ℝ adds up the transform at the multiples of 2π/Δ. For φᵃ·cos(ut)",
        sp.Eq(
            step * sum(wave.subs(t, k * step) for k in range(-8, 9)),
            sum(_transform(a, m * period - frequency) for m in range(-5, 6)),
            evaluate=False,
        ),
        lambda rng: {step: rng.uniform(1, 2), a: rng.uniform(1, 3), frequency: rng.uniform(-3, 3)},
    )
    equal(
        "For one sample x, f is three Gaussians. More samples put cos t(xᵢ − xⱼ) on the first",
        integrand([x]),
        phi - 2 * phi**2 * sp.cos(t * x) + phi**3,
    )
    shifts = [m * period.subs(step, 1) for m in range(-4, 5)]
    matches(
        "With Δ as coarse as 1, the package's value at x = 2 is that sum of copies",
        sum(_transform(1, s) - 2 * _transform(2, s - 2) + _transform(3, s) for s in shifts),
        line_sigreg(column([2]), 11, 10),
    )


def derive_aliasing():
    """No knot can see a sample move by 2π/Δ, which is 33.51 for the default knots."""
    k = sp.Symbol("k", integer=True)
    period = 2 * sp.pi / step
    for wave in sp.cos, sp.sin:
        equal("At knot k", wave(k * step * (x + period)), wave(k * step * x))
    default = equal(
        "The default period", period.subs(step, sp.Rational(T_MAX, KNOTS - 1)), 32 * sp.pi / 3
    )
    matches(
        "SIGReg of the points −1 and 1, each moved by a different number of periods",
        2 * trapezoid(integrand([-1, 1])),
        line_sigreg(column([-1 + default, 1 - 2 * default])),
    )


if __name__ == "__main__":
    main()
