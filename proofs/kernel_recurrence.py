"""How the CPU kernel gets the sines and cosines of all knots from those of θ = Δ·x."""

import math
from unittest import mock

import sympy as sp
import torch

from lejepa._kernels import cpu, cpu_waves
from proofs._steps import equal, holds, main, matches, quote

alpha, theta = sp.symbols("α θ", real=True)
KNOTS, STEP, POINT = 20, sp.Rational(3, 16), sp.Rational(173, 8)


def _point() -> torch.Tensor:
    return torch.full((1, 1, 1), float(POINT), dtype=torch.float64)


def _recur(twice_cos, current, previous):
    """The kernel's own step, run on symbols."""
    with mock.patch.object(cpu_waves, "fma", lambda a, b, c: a * b + c):
        return tuple(map(sp.nsimplify, cpu_waves.recur.py_func(twice_cos, current, previous)))


def derive_rotation():
    """The kernel's step takes either wave from the angles α and α − 2θ to α + 2θ."""
    for wave in sp.cos, sp.sin:
        equal(
            "Chebyshev's recurrence. Induct from the first two knots of each parity",
            _recur(2 * sp.cos(2 * theta), wave(alpha), wave(alpha - 2 * theta))[0],
            wave(alpha + 2 * theta),
        )
    matches(
        "The compiled kernel, at an angle past π and into a second block of knots",
        [[wave(k * STEP * POINT) for k in range(KNOTS)] for wave in (sp.cos, sp.sin)],
        cpu.sums(_point(), KNOTS, float(STEP)),
        atol=1e-13,
    )


def derive_unit_rotation():
    """cos θ − 1 and sin θ come from short series, in θ/2 if θ is large, with no cancellation."""
    sine, cosine = sp.sin(theta / 2), sp.cos(theta / 2)
    equal("cos θ − 1 is a product", sp.cos(theta) - 1, -2 * sine**2)
    equal("So is sin θ", sp.sin(theta), 2 * sine * cosine)
    turns, largest = sp.floor(theta / (2 * sp.pi) + sp.Rational(1, 2)), sp.pi / 2
    quote(
        "rounding to the nearest integer",
        "After whole turns are removed, half the angle is at most π/2",
        abs(theta - 2 * sp.pi * turns) / 2 <= largest,
        lambda rng: {theta: math.pi * rng.integers(-100, 100) / 7},
    )
    for dtype, terms in (torch.float32, 7), (torch.float64, 11):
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
    """The gradient of Σₖ aₖ·cos kθ + bₖ·sin kθ is again a series in the waves: Clenshaw sums it."""
    y, first, before = sp.symbols("y F₀ F₋₁")
    terms, values = sp.symbols("c0:8"), [before, first]
    while len(values) <= len(terms):
        values.append(_recur(y, values[-1], values[-2])[0])
    state = terms[-1], 0
    for term in terms[-2::-1]:
        state = _recur(y, state[0], state[1] - term)
    equal(
        "The same step, run backwards on the coefficients, sums any chain of eight",
        sp.expand(state[0] * first - state[1] * before),
        sp.expand(sum(term * value for term, value in zip(terms, values[1:], strict=True))),
    )
    a, b = (sp.symbols(f"{name}0:4", real=True) for name in "ab")
    slope = sum(a[k] * sp.cos(k * theta) + b[k] * sp.sin(k * theta) for k in range(4)).diff(theta)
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
