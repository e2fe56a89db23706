"""Why alignment is measured on the whitened embedding."""

import sympy as sp
import torch

import lejepa
from proofs._matrices import centring, energy
from proofs._shipped import floats
from proofs._steps import equal, holds, main, matches

VIEWS = (
    sp.Matrix([[1, 0], [2, 3], [-1, 4], [0, -2]]),
    sp.Matrix([[2, 1], [2, 2], [0, 6], [1, -2]]),
)
ROWS, WIDTH = 8, 2
H = torch.stack([floats(view) for view in VIEWS])


def _scatters(first, second):
    """The scatter of the views about each pair's mean, and that of all rows about their mean."""
    centred = centring(ROWS) * first.col_join(second)
    return sp.expand((first - second).T * (first - second) / 2), sp.expand(centred.T * centred)


def derive_affine_invariance():
    """Whitened alignment is (1 − 1/VB)·tr(T⁻¹W)/N, which no invertible affine map of h changes."""
    A, shift = sp.Matrix(2, 2, sp.symbols("a1:5")), sp.Matrix([sp.symbols("b1:3")])
    within, total = _scatters(*VIEWS)
    moved = _scatters(*(view * A + sp.ones(4, 1) * shift for view in VIEWS))
    equal("Under h → hA + b, the scatter W within pairs becomes AᵀWA", moved[0], A.T * within * A)
    equal("And the total scatter T becomes AᵀTA", moved[1], A.T * total * A)
    W, T = (sp.Matrix(2, 2, sp.symbols(f"{name}1:5")) for name in "wt")
    share = equal(
        "For any W and T, tr(T⁻¹W) is", (T.inv() * W).trace(), (T.adjugate() * W).trace() / T.det()
    )
    equal(
        "A cancels",
        sp.factor(((A.T * T * A).adjugate() * A.T * W * A).trace())
        / sp.factor((A.T * T * A).det()),
        share,
    )

    whitener = (total / (ROWS - 1)).cholesky().inv().T
    white_within, white_total = _scatters(*(view * whitener for view in VIEWS))
    equal("Whiten by the Cholesky factor", white_total / (ROWS - 1), sp.eye(WIDTH))
    loss = equal(
        "Plain alignment of the result is that invariant, scaled",
        white_within.trace() / (ROWS * WIDTH),
        (1 - sp.Rational(1, ROWS)) * (total.inv() * within).trace() / WIDTH,
    )
    matches(
        "The package, up to its ridge",
        loss,
        lejepa.whitened_alignment_loss(H),
        atol=1e-8,
    )


def derive_shrinkage():
    """Plain alignment rewards shrinking h: it scales as c², and a penalty is flat at c = 1."""
    c, lamb = sp.symbols("c λ", positive=True)
    plain = _scatters(*VIEWS)[0].trace() / (ROWS * WIDTH)
    scaled = equal(
        "Alignment of c·h",
        _scatters(*(c * view for view in VIEWS))[0].trace() / (ROWS * WIDTH),
        c**2 * plain,
    )
    penalty = equal(
        "The whitening loss of c·h, if Cov h = I",
        energy((c**2 - 1) * sp.eye(WIDTH)) / WIDTH**2,
        (c**2 - 1) ** 2 / WIDTH,
    )
    slope = (scaled + lamb * penalty).diff(c).subs(c, 1)
    holds(f"At c = 1 their sum has the slope {slope}, however large λ is", slope > 0)
    matches("The package at c = 3", scaled.subs(c, 3), lejepa.alignment_loss(3 * H))


if __name__ == "__main__":
    main()
