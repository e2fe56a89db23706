"""The gap between the correlation of a linear feature and that of any other."""

import sympy as sp

from lejepa._metrics.bounds import nonlinear_allowance
from lejepa._metrics.hermite import hermite_basis
from proofs._gaussian import rho
from proofs._shipped import gaussian_nodes
from proofs._steps import at_most, equal, lean, main, matches, quote


def derive_gap():
    """Degree 1 beats every higher degree by at least ρ(1 − ρ), which is largest at ρ = ½."""
    degree = sp.Symbol("d", integer=True, positive=True)
    measured = sp.Symbol("corr", real=True)
    points, weights = gaussian_nodes(7, 2)

    def random_degree(rng):
        value, order, (z, noise) = rng.random(), int(rng.integers(1, 7)), points.T
        first, second = (
            hermite_basis(v, order) for v in (z, value * z + (1 - value**2) ** 0.5 * noise)
        )
        return {rho: value, degree: order, measured: weights @ (first * second)[:, order]}

    correlation = quote(
        lean("mehler"), "Degree d has the correlation", sp.Eq(measured, rho**degree), random_degree
    )
    gap = equal(
        "The gap from degree 1 to degree 2",
        correlation.subs(degree, 1) - correlation.subs(degree, 2),
        rho * (1 - rho),
    )
    half = sp.Rational(1, 2)
    odds = sp.Symbol("odds", positive=True)
    at_most(
        "Write ρ = odds/(1 + odds), which covers (0, 1). Each further degree correlates less",
        correlation.subs(degree, degree + 1).subs(rho, odds / (1 + odds)),
        correlation.subs(rho, odds / (1 + odds)),
        gap=(odds / (1 + odds)) ** degree / (1 + odds),
    )
    at_most("The gap is largest at ρ = ½", gap, gap.subs(rho, half), gap=(rho - half) ** 2)
    equal(
        "So it grows with ρ below ½, and shrinks only above", sp.Derivative(gap, rho), 1 - 2 * rho
    )
    for value in (0.2, 0.9):
        matches(
            f"D = δ/(2·gap) at δ = 1 and ρ = {value}",
            1 / (2 * gap.subs(rho, value)),
            nonlinear_allowance(1, value),
        )


if __name__ == "__main__":
    main()
