"""How the CPU kernel gets the sines and cosines of all knots from those of θ = Δ·x."""

import math
from unittest import mock

import sympy as sp
import torch

from lejepa._kernels import cpu
from proofs._steps import equal, given, holds, main, matches

alpha, theta = sp.symbols("α θ", real=True)
KNOTS, STEP, POINT = 17, sp.Rational(3, 16), sp.Rational(173, 8)


def _point() -> torch.Tensor:
    return torch.full((1, 1, 1), float(POINT), dtype=torch.float64)


def derive_rotation():
    """The kernel's step takes (cos kθ, sin kθ) to (cos (k + 1)θ, sin (k + 1)θ)."""
    with mock.patch.object(cpu, "fma", lambda a, b, c: a * b + c):
        stepped = cpu._rotate.py_func(
            sp.cos(alpha), sp.sin(alpha), sp.cos(theta) - 1, sp.sin(theta)
        )
    equal(
        "The kernel's own source, run on symbols, is angle addition. Induct from (1, 0)",
        sp.nsimplify(sp.Matrix([stepped])),
        sp.Matrix([[sp.cos(alpha + theta), sp.sin(alpha + theta)]]),
    )
    matches(
        "The compiled kernel, at an angle past π",
        [[wave(k * STEP * POINT) for k in range(KNOTS)] for wave in (sp.cos, sp.sin)],
        cpu.sums(_point(), KNOTS, float(STEP)),
        atol=1e-14,
    )


def derive_unit_rotation():
    """cos θ − 1 and sin θ come from short series in θ/2, with no cancellation at small θ."""
    sine, cosine = sp.sin(theta / 2), sp.cos(theta / 2)
    equal("cos θ − 1 is a product", sp.cos(theta) - 1, -2 * sine**2)
    equal("So is sin θ", sp.sin(theta), 2 * sine * cosine)
    largest = given("After whole turns are removed, |θ/2| is at most", sp.pi / 2)
    for dtype, terms in (torch.float32, 8), (torch.float64, 12):
        remainder = largest ** (2 * terms) / math.factorial(2 * terms)
        rounding = torch.finfo(dtype).eps
        holds(f"{terms} terms leave {remainder.n(2)}, below {dtype}'s ε", remainder < rounding)
        angles = torch.linspace(-math.pi, math.pi, 9, dtype=dtype)
        matches(
            "The compiled kernel, from −π to π",
            [[wave(sp.Rational(a)) for a in angles.tolist()] for wave in (sp.cos, sp.sin)],
            cpu.sums(angles.view(1, 1, -1), 2, 1.0)[0, :, 1],
            atol=4 * rounding,
        )


def derive_backward_pass():
    """The gradient of Σₖ aₖ·cos kθ + bₖ·sin kθ is the real part of a polynomial in exp(iθ)."""
    a, b = (sp.symbols(f"{name}0:4", real=True) for name in "ab")
    total = sum(a[k] * sp.cos(k * theta) + b[k] * sp.sin(k * theta) for k in range(4))
    horner = 0
    for k in reversed(range(4)):
        horner = horner * sp.exp(sp.I * theta) + k * (b[k] + sp.I * a[k])
    slope = equal("Horner's rule on k·(bₖ + i·aₖ)", sp.re(sp.expand(horner)), total.diff(theta))
    grads = [3, -1, 4, 1, -5, 9, 2, -6]
    matches(
        "The compiled kernel, with dθ/dx = Δ",
        STEP * slope.subs(zip(a + b, grads, strict=True)).subs(theta, STEP * POINT),
        cpu.gradient(
            _point(), torch.tensor(grads).double().view(1, 2, 4, 1), float(STEP), 1.0, False
        ),
    )


if __name__ == "__main__":
    main()
