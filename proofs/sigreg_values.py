"""SIGReg's gradient and expected values. In one direction it is B·Σₖ wₖφ(tₖ)·|φ̂(tₖ) − φ(tₖ)|²."""

import sympy as sp
import torch

from lejepa.closed_forms import collapse_value, gaussian_mean
from proofs._gaussian import (
    empirical,
    eta,
    expect_exp,
    integrand,
    phi,
    rho,
    t,
    trapezoid,
    z,
    z_next,
)
from proofs._shipped import column, gaussian_nodes, line_sigreg
from proofs._steps import equal, let, main, matches

B, V = sp.symbols("B V", positive=True, integer=True)


def _mean_distance(samples, related, correlated, psi):
    """B·E|φ̂ − φ|², where each sample has `related` partners with E exp(it(x − x′)) = `correlated`.

    B²|φ̂|² is a sum over ordered pairs: a sample with itself, with a partner, or with a stranger.
    """
    square = (
        1 + related * correlated + (samples - 1 - related) * psi * sp.conjugate(psi)
    ) / samples
    return samples * (square - phi * (psi + sp.conjugate(psi)) + phi**2)


def _expected_sigreg(first, second):
    """The package's mean SIGReg of two samples, which are functions of the Gaussians z and η."""
    points, weights = gaussian_nodes(48, 2)
    batches = torch.stack(sp.lambdify((z, eta), (first, second))(*points.T), 1)
    return torch.stack([line_sigreg(batch[:, None]) for batch in batches]) @ weights


def derive_gradient():
    """The gradient in a sample is a sum of its sines and cosines. At h = 0 it is exactly 0."""
    points = sp.symbols("x1:4", real=True)
    real, imaginary = empirical(points)
    term = let("One knot's term, for B = 3", 3 * integrand(points))
    slopes = [
        equal(
            f"Its derivative in {point}",
            term.diff(point),
            2 * t * phi * (imaginary * sp.cos(t * point) - (real - phi) * sp.sin(t * point)),
        )
        for point in points
    ]
    equal("At collapse every sine is 0", slopes[0].subs(dict.fromkeys(points, 0)), 0)
    values = dict(zip(points, (sp.Rational(-3, 2), sp.Rational(1, 4), 2), strict=True))
    h = column(values.values()).requires_grad_()
    value = line_sigreg(h)
    value.backward()
    matches("The kernel's value", trapezoid(term.subs(values)), value)
    matches("The kernel's gradient", [trapezoid(slope.subs(values)) for slope in slopes], h.grad)


def derive_expected_value():
    """Gaussians score Σ wφ(1 − φ²) = 1.052464 at any B. Any other law grows linearly in B."""
    a, b = sp.symbols("a b", real=True)
    general = equal(
        "For independent samples with the characteristic function ψ = a + ib, B·E|φ̂ − φ|² is",
        _mean_distance(B, 0, 0, a + sp.I * b),
        1 - a**2 - b**2 + B * ((a - phi) ** 2 + b**2),
    )
    equal("Its slope in B is |ψ − φ|²", sp.Derivative(general, B), (a - phi) ** 2 + b**2)
    floor = equal("For Gaussians, ψ = φ and B drops out", general.subs({a: phi, b: 0}), 1 - phi**2)
    value = trapezoid(phi * floor)
    matches("The closed form", value, gaussian_mean())
    matches("To six places", 1.052464, gaussian_mean(), atol=5e-7)
    matches(
        "The kernel's mean over two Gaussian samples", value, _expected_sigreg(z, eta), rtol=1e-9
    )


def derive_collapse():
    """B samples at the origin score B·Σ wφ(1 − φ)² = 0.402048·B."""
    term = equal("At the origin, ψ = 1", _mean_distance(B, 0, 0, 1), B * (1 - phi) ** 2)
    value = trapezoid(phi * term.subs(B, 7))
    matches("The closed form at B = 7", value, collapse_value(7))
    matches("The kernel", value, line_sigreg(column([0] * 7)))
    matches("To six places, for each sample", 0.402048, collapse_value(1), atol=5e-7)


def derive_pooled_views():
    """Each further pooled view, of correlation ρ, adds Σ wφ(φ^(2(1−ρ)) − φ²) to the mean."""
    correlated = equal(
        "For two views of one sample, E exp(it(z − z′)) is",
        expect_exp(sp.I * t * (z - z_next), z, eta),
        sp.exp(-(1 - rho) * t**2),
    )
    pooled = equal(
        "Among V·B pooled samples, each has V − 1 such partners",
        _mean_distance(V * B, V - 1, correlated, phi),
        1 - phi**2 + (V - 1) * (correlated - phi**2),
    )
    siblings = sp.Rational(95, 100) ** 2
    two, eight = (trapezoid(phi * pooled.subs({V: v, rho: c})) for v, c in ((2, siblings), (8, 1)))
    matches("Two views at 0.95²", two, gaussian_mean(pooled_views=2, correlation=float(siblings)))
    matches("The kernel's mean", two, _expected_sigreg(z, z_next.subs(rho, siblings)), rtol=1e-9)
    matches("Eight identical views", eight, gaussian_mean(pooled_views=8, correlation=1))


if __name__ == "__main__":
    main()
