"""How HSIC, CKA, CCA and regression are one another, and what CCA does at full rank.

X is n × p and Y is n × q. H centres columns. P_X = X(XᵀX)⁻¹Xᵀ = Q_X·Q_Xᵀ projects on the columns
of the centred X. Matrix entries are symbols, at the small sizes given.
"""

from itertools import permutations, product

import sympy as sp

from lejepa import similarity
from proofs._matrices import alignment, centring, energy, projector, symbolic
from proofs._shipped import floats
from proofs._steps import equal, holds, let, main, matches

# Exact data, centred, with p = 2 and q = 3.
X = centring(6) * sp.Matrix([[1, 0], [2, 1], [0, 3], [-1, 1], [4, -2], [0, 3]])
Y = centring(6) * sp.Matrix([[1, 2, 0], [0, 1, 1], [3, 0, 2], [1, -1, 0], [1, 4, 1], [0, 0, 2]])


def derive_linear_hsic():
    """For linear kernels, tr(KHLH)/(n − 1)² is ‖cov(X, Y)‖²_F, which gives CKA's feature form."""
    n = 3
    x, y, h = symbolic("x", n, 2), symbolic("y", n, 2), centring(n)
    equal("Centring twice is centring once", h * h, h)
    equal(
        "The trace is cyclic, so n × n kernels become a p × q covariance",
        (x * x.T * h * y * y.T * h).trace() / (n - 1) ** 2,
        energy((h * x).T * (h * y) / (n - 1)),
    )
    matches("HSIC", energy(X.T * Y) / 5**2, similarity.hsic(floats(X), floats(Y)))
    cka = equal(
        "The same step for all three terms of CKA",
        alignment(X * X.T, Y * Y.T),
        energy(Y.T * X) / sp.sqrt(energy(X.T * X) * energy(Y.T * Y)),
    )
    matches("CKA", cka, similarity.cka(floats(X), floats(Y)))


def derive_debiased_hsic():
    """The debiased HSIC is the U-statistic over distinct samples, and is 0 on average by chance."""
    n = 5

    def hollow(name):
        return sp.Matrix(
            n, n, lambda i, j: 0 if i == j else sp.Symbol(f"{name}{min(i, j)}{max(i, j)}")
        )

    def mean_term(left, right, tuples):
        terms = (
            left[i, j] * (right[i, j] + right[q, r] - 2 * right[i, q]) for i, j, q, r in tuples
        )
        return sp.Add(*terms) / len(tuples)

    def u_statistic(left, right):
        return mean_term(left, right, list(permutations(range(left.rows), 4)))

    left, right = (half + half.T for half in (symbolic(name, 3, 3) for name in "kl"))
    equal(
        "HSIC is E[k(1,2)·(l(1,2) + l(3,4) − 2·l(1,3))] over four independent draws",
        mean_term(left, right, list(product(range(3), repeat=4))),
        (left * centring(3) * right * centring(3)).trace() / 3**2,
    )
    left, right = hollow("k"), hollow("l")
    closed = equal(
        "Its mean over distinct samples needs only three sums of the kernels without diagonals",
        u_statistic(left, right),
        (
            (left * right).trace()
            + sum(left) * sum(right) / ((n - 1) * (n - 2))
            - 2 * sum(left * right) / (n - 2)
        )
        / (n * (n - 3)),
    )
    equal(
        "Under shuffles each off-diagonal l has one mean, c, and the statistic is linear in them",
        closed.subs(dict.fromkeys(right.free_symbols, sp.Symbol("c"))),
        0,
    )
    shipped = similarity.hsic(floats(X), floats(Y), debiased=True)
    matches("Debiased HSIC", u_statistic(X * X.T, Y * Y.T), shipped)


def derive_cca_is_cka_of_projectors():
    """With p ≤ q, the mean squared canonical correlation is CKA(P_X, P_Y)·√(q/p)."""
    a, b = symbolic("a", 3, 1), symbolic("b", 3, 2)
    equal("For any A and B", (a * a.T * b * b.T).trace(), energy(b.T * a))
    p, q, px, py = X.cols, Y.cols, projector(X), projector(Y)
    equal(
        "A projector's energy is its rank", sp.Matrix([energy(px), energy(py)]), sp.Matrix([p, q])
    )
    triangle = (X.T * X).cholesky().T
    basis = X * triangle.inv()
    equal("X = Q_X·T, and Q_X has orthonormal columns", basis.T * basis, sp.eye(p))
    squares = equal(
        "The squared canonical correlations are the eigenvalues of Q_XᵀP_Y·Q_X, and so of",
        triangle.inv() * basis.T * py * basis * triangle,
        (X.T * X).inv() * X.T * py * X,
    )
    r2 = equal("Their mean", squares.trace() / p, alignment(px, py) * sp.sqrt(sp.Rational(q, p)))
    matches("cca_r2", r2, similarity.cca_r2(floats(X), floats(Y)))
    mean = sp.sqrt(squares.trace() + 2 * sp.sqrt(squares.det())) / 2
    matches("cca, from (ρ₁ + ρ₂)² = trace + 2√det", mean, similarity.cca(floats(X), floats(Y)))


def derive_regression_factor():
    """R² of X on Y is CKA(XXᵀ, P_Y)·√q·‖XᵀX‖_F/‖X‖²_F. With √p for √q it is false."""
    py = projector(Y)
    r2 = equal(
        "The residual is orthogonal to the fit P_Y·X",
        1 - energy(py * X - X) / energy(X),
        energy(py * X) / energy(X),
    )
    factor = alignment(X * X.T, py) * sp.sqrt(energy(X.T * X)) / energy(X)
    equal("CKA divides by ‖P_Y‖_F, which is √q", r2, factor * sp.sqrt(Y.cols))
    holds("The width of X gives another value", sp.Ne(r2, factor * sp.sqrt(X.cols)))
    matches("regression_r2", r2, similarity.regression_r2(floats(X), floats(Y)))


def derive_regression_residual():
    """‖X̂ − X‖²/‖X‖² is not R² but one minus it: a perfect fit makes it 0."""
    ratio = energy(projector(Y) * X - X) / energy(X)
    matches("1 − the ratio", 1 - ratio, similarity.regression_r2(floats(X), floats(Y)))
    equal("X explains itself, and the ratio is", energy(projector(X) * X - X) / energy(X), 0)


def derive_cca_at_full_rank():
    """If the centred Y has rank n − 1, every canonical correlation is 1, whatever X is."""
    basis = sp.Matrix([[1, 0], [0, 1], [-1, -1]])
    y = let("Any centred Y with n = 3", basis * symbolic("a", 2, 2))
    py = equal("If it has rank 2, it spans all centred vectors", projector(y), centring(3))
    x = centring(3) * symbolic("x", 3, 1)
    equal("So the squared correlation of any X with it is", (x.T * py * x)[0] / energy(x), 1)


if __name__ == "__main__":
    main()
