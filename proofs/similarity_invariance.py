"""Which maps of its input a similarity measure ignores, with exact counterexamples."""

import sympy as sp

from lejepa import similarity
from proofs._matrices import alignment, energy, projector, symbolic
from proofs._shipped import floats
from proofs._steps import equal, holds, let, main, matches

# Centred, with orthogonal columns of equal length.
SQUARE = sp.Matrix([[1, 0], [-1, 0], [0, 1], [0, -1]])


def derive_orthogonal_maps_and_scale():
    """An orthogonal map keeps XXᵀ, and so all that is built on it. A scale cancels from CKA."""
    x, angle, scale = symbolic("x", 2, 2), sp.Symbol("t", real=True), sp.Symbol("c", positive=True)
    for sign in 1, -1:
        q = sp.rot_givens(0, 1, angle, dim=2) * sp.diag(1, sign)
        equal(f"The orthogonal maps of determinant {sign}", x * q * (x * q).T, x * x.T)
    left, right = SQUARE * SQUARE.T, SQUARE[:, 0] * SQUARE[:, 0].T
    equal("CKA ignores a scale", alignment(scale**2 * left, right), alignment(left, right))
    shipped = similarity.hsic(floats(3 * SQUARE), floats(SQUARE[:, 0]))
    matches(
        "Linear HSIC grows as its square", 3**2 * (left * right).trace() / (4 - 1) ** 2, shipped
    )


def derive_invertible_maps():
    """An invertible map keeps the projector, and so CCA. It moves CKA, Procrustes and SVCCA."""
    x = sp.Matrix([[1, 2], [0, 1], [-1, -3]])
    equal("P_X for any invertible A", projector(x * symbolic("a", 2, 2)), projector(x))
    s = sp.Symbol("s", positive=True)
    stretched = let("Stretch one axis of a square by s", SQUARE * sp.diag(s, 1))
    cka = equal(
        "CKA with the square itself",
        alignment(stretched * stretched.T, SQUARE * SQUARE.T),
        (s**2 + 1) / sp.sqrt(2 * s**4 + 2),
    )
    procrustes = equal(
        "Procrustes: XᵀY is diagonal and positive, so its trace is its nuclear norm",
        (stretched.T * SQUARE).trace() / sp.sqrt(energy(stretched) * energy(SQUARE)),
        (s + 1) / sp.sqrt(2 * s**2 + 2),
    )
    for name, value in ("cka", cka), ("procrustes", procrustes):
        holds(f"{name} is 1 at s = 1, and less at s = 2", value.subs(s, 1) == 1 > value.subs(s, 2))
        shipped = getattr(similarity, name)(floats(stretched.subs(s, 2)), floats(SQUARE))
        matches(f"{name} at s = 2", value.subs(s, 2), shipped)

    share = (energy(stretched[:, 0]) / energy(stretched)).subs(s, 10)
    holds("At s = 10 the first axis holds over 99% of the variance", share > sp.Rational(99, 100))
    inputs = [(floats(stretched.subs(s, value)), floats(SQUARE[:, 1])) for value in (1, 10)]
    shipped = [similarity.svcca(*pair) for pair in inputs]
    matches("So SVCCA with the second axis falls from 1 to 0", [1, 0], shipped, atol=1e-12)


if __name__ == "__main__":
    main()
