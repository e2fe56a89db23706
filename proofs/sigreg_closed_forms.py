"""SIGReg with no knots, and then with no directions either."""

import sympy as sp
from scipy.special import roots_jacobi

from lejepa.closed_forms import sphere_integral
from proofs._gaussian import expect_exp, integrand, phi, t, z
from proofs._shipped import column, floats
from proofs._steps import equal, let, main, matches, quote


def _kernel_form(points, kernel):
    """√(2π)·[Σᵢⱼ k(‖xᵢ − xⱼ‖²/2)/B − √2·Σᵢ k(‖xᵢ‖²/4) + B/√3], with a point in each row."""
    rows = [points.row(i) for i in range(points.rows)]
    pairs = sum(kernel((a - b).dot(a - b) / 2) for a in rows for b in rows)
    single = sum(kernel(a.dot(a) / 4) for a in rows)
    return sp.sqrt(2 * sp.pi) * (pairs / len(rows) - sp.sqrt(2) * single + len(rows) / sp.sqrt(3))


def derive_line_integral():
    """Over all of ℝ, B·∫ φ|φ̂ − φ|² is a sum of Gaussian kernels k(u) = exp(−u)."""
    a, u = sp.Symbol("a", positive=True), sp.Symbol("u", real=True)
    transform = equal(
        "Put t = z/√a. Then ∫ exp(−at²/2)·cos(ut) dt is a Gaussian mean",
        sp.sqrt(2 * sp.pi / a) * expect_exp(sp.I * u * z / sp.sqrt(a), z),
        sp.sqrt(2 * sp.pi / a) * sp.exp(-(u**2) / (2 * a)),
    )
    points = sp.Matrix(sp.symbols("x1:4", real=True))
    count = len(points)
    # Each term is coefficient·φᵃ·cos(ut).
    terms = [(sp.Rational(1, count), 1, p - q) for p in points for q in points]
    terms += [(-2, 2, p) for p in points] + [(count, 3, 0)]
    equal(
        f"For B = {count}, the integrand is a sum of such terms",
        (count * integrand(points)).rewrite(sp.exp),
        sum(c * phi**power * sp.cos(t * f) for c, power, f in terms).rewrite(sp.exp),
    )
    result = equal(
        "Integrate term by term",
        sum(c * transform.subs({a: power, u: f}) for c, power, f in terms),
        _kernel_form(points, lambda u: sp.exp(-u)),
    )
    values = dict(zip(points, (sp.Rational(-3, 2), sp.Rational(1, 4), 2), strict=True))
    matches("The package, at N = 1", result.subs(values), sphere_integral(column(values.values())))


def derive_sphere_integral():
    """Averaged over all directions in N dimensions, the kernel becomes ₁F₁(½; N/2; −u)."""
    n, k = sp.symbols("N k", positive=True, integer=True)
    u, y = sp.symbols("u y", positive=True)
    half = sp.Rational(1, 2)
    first = sp.Symbol("a₁", real=True)
    let(
        "The line's kernel for a direction a, with the first axis along xᵢ − xⱼ",
        sp.exp(-u * first**2),
    )
    gamma_law = y ** (n / 2 - 1) * sp.exp(-y) / sp.gamma(n / 2)
    radial = equal(
        "A Gaussian vector is R·a, with R²/2 ~ Gamma(N/2) independent of a. Its moments are",
        sp.Integral(y**k * gamma_law, (y, 0, sp.oo)),
        sp.gamma(k + n / 2) / sp.gamma(n / 2),
    )
    measured = sp.Symbol("E(a₁²ᵏ)", positive=True)

    def random_moment(rng):
        dim, order = rng.integers(2, 30), rng.integers(1, 8)
        # One coordinate of a point on the sphere has the density (1 − a₁²)^((N − 3)/2).
        points, weights = roots_jacobi(order + 1, (dim - 3) / 2, (dim - 3) / 2)
        return {n: dim, k: order, measured: weights @ points ** (2 * order) / weights.sum()}

    moment = quote(
        "the polar form of a Gaussian vector",
        "One coordinate of the Gaussian is the case N = 1, and it is also R·a₁",
        sp.Eq(measured, radial.subs(n, 1) / radial),
        random_moment,
    )
    term = (-u) ** k / sp.factorial(k) * moment
    equal("Average the series of exp(−u·a₁²). It starts at", term.subs(k, 0), 1)
    equal(
        "And its terms have the ratio that defines ₁F₁(½; N/2; −u)",
        sp.expand_func(term.subs(k, k + 1) / term),
        (k + half) / (k + n / 2) * -u / (k + 1),
    )
    points = sp.Matrix([[1, 0, -2], [half, 1, 1], [0, -1, 3], [0, 0, 0]])
    matches(
        "The package, on four points in three dimensions",
        _kernel_form(points, lambda u: sp.hyper([half], [3 * half], -u).n(20)),
        sphere_integral(floats(points)),
    )


if __name__ == "__main__":
    main()
