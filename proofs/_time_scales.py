"""Two latents with correlations of their own, for the derivations of Theorems 5 and 6."""

import math
from functools import cache

import sympy as sp
import torch

from proofs._gaussian import eta, expect, rho, z, z_next
from proofs._shipped import weighted_loss, world_nodes

latents, rhos = sp.symbols("z1:3", real=True), sp.symbols("ρ1:3", positive=True)


def term(*powers: int):
    """The product of Hermite polynomials of these degrees, scaled to variance 1."""
    factors = map(sp.hermite_prob, powers, latents)
    return sp.prod(factors) / sp.sqrt(math.prod(map(math.factorial, powers)))


def mean(f):
    return expect(f, *latents)


def correlation(f):
    """E f(z)·f(z′), straight from moments. Each latent gives a factor of its own."""
    terms = sp.Poly(f, *latents, domain=sp.EXRAW).terms()
    products = (a * b * sp.prod(map(_moment, j, k, rhos)) for j, a in terms for k, b in terms)
    return sp.expand(sp.Add(*products))


@cache
def _moment(before: int, after: int, value):
    return expect(z**before * z_next**after, z, eta).subs(rho, value)


def shipped_loss(outputs, values) -> float:
    """The package's L for polynomial outputs up to degree 3, in its world with these ρ."""
    pair, weights = world_nodes(values, 4)
    views = torch.stack(sp.lambdify(latents, list(outputs))(*pair.unbind(2)), 2)
    return weighted_loss(views, weights)
