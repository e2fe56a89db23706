"""Characteristic functions E exp(itx), which SIGReg compares with the Gaussian's."""

import sympy as sp
import torch

from lejepa._losses.sigreg import gaussian_terms, quadrature
from proofs._gaussian import KNOTS, T_MAX, density, expect, gaussian_moment, phi, t, trapezoid, x
from proofs._shipped import column, latent_mean, line_sigreg
from proofs._steps import equal, holds, main, matches

LINE = (x, -sp.oo, sp.oo)
# Each of these has unit variance.
LAPLACE = 1 / (1 + t**2 / 2)
UNIFORM = sp.sin(sp.sqrt(3) * t) / (sp.sqrt(3) * t)
SIGNS = sp.cos(t)


def derive_gaussian_by_integral():
    """The standard Gaussian's characteristic function is φ(t) = exp(−t²/2)."""
    a = sp.Symbol("a", real=True)
    shifted = density.subs(x, x - a)
    equal("Complete the square", sp.exp(a * x) * density, sp.exp(a**2 / 2) * shifted)
    equal("A shifted density still integrates to 1", sp.Integral(shifted, LINE), 1)
    generating = equal(
        "So E exp(ax) is this entire function of a",
        sp.exp(a * x) * density / shifted,
        sp.exp(a**2 / 2),
    )
    result = equal("Continue it to a = it", generating.subs(a, sp.I * t), phi)
    knots = quadrature()[0].tolist()
    matches(
        "SIGReg's target at each knot: real parts, then imaginary parts",
        [[part(result.subs(t, knot)) for knot in knots] for part in (sp.re, sp.im)],
        gaussian_terms(KNOTS, T_MAX, torch.device("cpu"))[0],
    )


def derive_gaussian_by_ode():
    """It is also the only solution of φ′ = −tφ with φ(0) = 1."""
    wave = equal(
        "Only the even part of exp(itx)·density counts, so φ is the integral of",
        sum(sp.exp(sp.I * t * side).rewrite(sp.cos) * density.subs(x, side) for side in (x, -x))
        / 2,
        sp.cos(t * x) * density,
    )
    boundary = sp.sin(t * x) * density
    equal(
        "Differentiate under the integral. The result is −t times the integrand, by parts",
        sp.Derivative(wave, t),
        -t * wave + sp.Derivative(boundary, x),
    )
    for end in LINE[1:]:
        equal("The boundary term is at most the density", sp.Limit(density, x, end), 0)
    f = sp.Function("φ")
    solution = sp.dsolve(f(t).diff(t) + t * f(t), ics={f(0): 1}, hint="separable")
    equal("Solve φ′ = −tφ from φ(0) = 1", solution.rhs, phi)


def derive_other_laws():
    """Laplace, uniform and ±1 laws of unit variance, and Cauchy's, all differ from φ."""
    rate, edge = sp.sqrt(2), sp.sqrt(3)
    decaying = sp.exp(-rate * x) * (t * sp.sin(t * x) - rate * sp.cos(t * x)) / (rate**2 + t**2)
    equal(
        "Laplace: fold the density onto x > 0, where this antiderivative vanishes at infinity",
        sp.Derivative(rate * decaying, x),
        rate * sp.exp(-rate * x) * sp.cos(t * x),
    )
    equal("So its characteristic function is", -rate * decaying.subs(x, 0), LAPLACE)
    positive = sp.Symbol("t", positive=True)
    equal(
        "Uniform on [−√3, √3]",
        sp.Integral(sp.cos(positive * x) / (2 * edge), (x, -edge, edge)),
        UNIFORM.subs(t, positive),
    )
    equal("±1", (sp.exp(sp.I * t) + sp.exp(-sp.I * t)) / 2, SIGNS)
    w = sp.Symbol("w")
    without_pole = sp.exp(sp.I * positive * w) / (sp.pi * (w + sp.I))
    equal(
        "Cauchy, for t > 0: close the contour above, around the one pole at i",
        sp.exp(sp.I * positive * w) / (sp.pi * (1 + w**2)),
        without_pole / (w - sp.I),
    )
    equal("Its residue gives", 2 * sp.pi * sp.I * without_pole.subs(w, sp.I), sp.exp(-positive))

    knots = quadrature()[0][1:]
    # The generalised normal law nears the uniform as 1/α².
    for name, law, alpha, error in ("Laplace", LAPLACE, 1, 1e-8), ("uniform", UNIFORM, 1024, 1e-4):
        matches(
            f"The package's {name} latents, at the knots",
            [law.subs(t, knot) for knot in knots.tolist()],
            latent_mean(alpha, lambda z: torch.outer(knots, z).cos()),
            atol=error,
        )
    matches(
        "SIGReg of the two points ±1",
        2 * trapezoid(phi * (SIGNS - phi) ** 2),
        line_sigreg(column([-1, 1])),
    )


def derive_moment_expansion():
    """Near t = 0, SIGReg weighs the mean first, then the variance, skewness and kurtosis."""
    moments = [1, *sp.symbols("m1:5", real=True)]
    series = equal(
        "Expand exp(itx) and take the mean of each term",
        expect(sp.exp(sp.I * t * x).series(t, 0, 5).removeO(), x, moment=moments.__getitem__),
        sum(moment * (sp.I * t) ** k / sp.factorial(k) for k, moment in enumerate(moments)),
    )
    equal(
        "So the derivatives of φ at 0 give the Gaussian moments",
        sp.Matrix([[phi.diff(t, k).subs(t, 0) / sp.I**k for k in range(9)]]),
        sp.Matrix([[gaussian_moment(k) for k in range(9)]]),
    )
    difference = series - phi.series(t, 0, 5).removeO()
    for order in range(1, 5):
        gap = difference.subs({moments[k]: gaussian_moment(k) for k in range(1, order)})
        equal(
            f"If moment {order} is the first that differs, |ψ − φ|² starts with",
            sp.expand(gap * gap.conjugate()).as_leading_term(t),
            (moments[order] - gaussian_moment(order)) ** 2 * (t**order / sp.factorial(order)) ** 2,
        )
    t_max = sp.Rational(1, 32)
    matches(
        "±1 has m₄ = 1, so on a short range its SIGReg is that leading term, up to O(t²)",
        2 * trapezoid((1 - 3) ** 2 * (t**4 / 24) ** 2, t_max=t_max),
        line_sigreg(column([-1, 1]), KNOTS, float(t_max)),
        rtol=float(2 * t_max**2),
    )


def derive_uniform_decays_faster():
    """At unit variance the Gaussian's characteristic function is not the fastest to decay."""
    equal(
        "The uniform law has the same variance, and a smaller fourth moment",
        (UNIFORM - phi).series(t, 0, 6).removeO(),
        -(t**4) / 20,
    )
    uniform, gaussian = UNIFORM.subs(t, 1), phi.subs(t, 1)
    holds(f"At t = 1 it is {uniform.n(4)}, against {gaussian.n(4)}", abs(uniform) < gaussian)


if __name__ == "__main__":
    main()
