"""Symbols and Gaussian expectations that several derivations share.

`characteristic_functions` derives the two facts that the expectations rest on.
"""

import sympy as sp

t, x, z, eta = sp.symbols("t x z η", real=True)
rho = sp.Symbol("ρ", positive=True)
phi = sp.exp(-(t**2) / 2)
density = sp.exp(-(x**2) / 2) / sp.sqrt(2 * sp.pi)
z_next = rho * z + sp.sqrt(1 - rho**2) * eta

# The paper's knots.
KNOTS, T_MAX = 17, 3


def gaussian_moment(order: int):
    """E zᵏ for a standard Gaussian z."""
    return 0 if order % 2 else sp.factorial2(order - 1)


def expect(polynomial, *variables, moment=gaussian_moment):
    """The mean of a polynomial in independent variables of one law: by default, N(0, 1)."""
    if isinstance(polynomial, sp.MatrixBase):
        return polynomial.applyfunc(lambda entry: expect(entry, *variables, moment=moment))
    terms = sp.Poly(sp.expand(polynomial), *variables, domain=sp.EXRAW).terms()
    return sp.expand(sp.Add(*(factor * sp.prod(map(moment, powers)) for powers, factor in terms)))


def expect_exp(exponent, *variables):
    """The mean of exp(exponent), which must be affine in the independent N(0, 1) variables."""
    slopes = [exponent.diff(variable) for variable in variables]
    if any(slope.has(*variables) for slope in slopes):
        raise ValueError(f"{exponent} is not affine")
    constant = exponent.subs(dict.fromkeys(variables, 0))
    return sp.exp(sp.expand(constant + sum(slope**2 for slope in slopes) / 2))


def empirical(points) -> tuple:
    """The real and imaginary parts of φ̂(t), the mean of exp(itx) over the points."""
    return tuple(
        sum(wave(t * point) for point in points) / len(points) for wave in (sp.cos, sp.sin)
    )


def integrand(points):
    """φ·|φ̂ − φ|², which SIGReg adds up over t and multiplies by the number of points."""
    real, imaginary = empirical(points)
    return phi * ((real - phi) ** 2 + imaginary**2)


def trapezoid_weights(knots: int = KNOTS, t_max=T_MAX) -> dict:
    """The trapezoid rule on [−t_max, t_max], as a weight for each knot, added panel by panel."""
    step = sp.Rational(t_max) / (knots - 1)
    weights = dict.fromkeys((k * step for k in range(1 - knots, knots)), 0)
    for left in list(weights)[:-1]:
        weights[left] += step / 2
        weights[left + step] += step / 2
    return weights


def trapezoid(integrand, knots: int = KNOTS, t_max=T_MAX):
    """That rule's value for a function of t, to 30 digits."""
    weights = trapezoid_weights(knots, t_max)
    return sum(weight * integrand.evalf(30, subs={t: knot}) for knot, weight in weights.items())
