"""Matrices of symbols, and the forms in them that several derivations share."""

import sympy as sp


def symbolic(name, rows, columns):
    return sp.Matrix(rows, columns, lambda i, j: sp.Symbol(f"{name}{i}{j}", real=True))


def centring(n):
    return sp.eye(n) - sp.ones(n, n) / n


def energy(matrix):
    """The squared Frobenius norm."""
    return sum(entry**2 for entry in matrix)


def projector(x):
    return x * (x.T * x).inv() * x.T


def alignment(left, right):
    """CKA of two centred kernel matrices."""
    return (left * right).trace() / sp.sqrt(energy(left) * energy(right))
