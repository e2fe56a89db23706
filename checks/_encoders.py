"""Encoders whose population moments are known, and Theorem 3's figures from those moments."""

import itertools
import math
from dataclasses import dataclass, replace

import torch
from hypothesis import strategies as st
from torch import Tensor

from checks._sampling import normal, orthogonal, rngs
from checks._tolerance import ROUNDING
from lejepa._metrics.hermite import hermite_basis
from proofs._shipped import weighted_loss, world_nodes

rhos = st.floats(0.05, 0.97)
DEGREE = 4


@dataclass(frozen=True)
class Moments:
    """Of the centred encoder h − E h: Cov h, E hzᵀ and E (h′ − h)(h′ − h)ᵀ."""

    rho: float
    covariance: Tensor
    linear: Tensor
    step: Tensor

    @property
    def delta(self):
        return float(self.step.trace() - 2 * (1 - self.rho) * self.covariance.trace())

    @property
    def epsilon(self):
        return float((self.covariance - torch.eye(len(self.covariance))).norm())

    @property
    def error(self):
        """The least E‖h − Qz‖² over the Q with orthonormal rows."""
        alignment = torch.linalg.svdvals(self.linear).sum()
        return float(self.covariance.trace() + len(self.linear) - 2 * alignment)

    @property
    def figures(self):
        return torch.tensor([self.delta, self.epsilon, self.error], dtype=torch.float64)

    @property
    def rounding(self):
        return ROUNDING * float(self.covariance.trace() + len(self.covariance))

    def whitener(self):
        values, vectors = torch.linalg.eigh(self.covariance)
        return vectors * values.rsqrt() @ vectors.T

    def mapped(self, matrix):
        """The moments of matrix·h."""
        return replace(
            self,
            covariance=matrix @ self.covariance @ matrix.T,
            linear=matrix @ self.linear,
            step=matrix @ self.step @ matrix.T,
        )


@dataclass(frozen=True)
class HermiteEncoder:
    """h(z) = coefficients·basis(z), in the orthonormal Hermite products with the given powers."""

    powers: Tensor
    coefficients: Tensor

    @property
    def dim(self):
        return self.powers.shape[1]

    @property
    def degrees(self):
        return self.powers.sum(1)

    def __call__(self, z):
        factors = hermite_basis(z.double(), DEGREE)[..., torch.arange(self.dim), self.powers]
        return factors.prod(-1) @ self.coefficients.T

    def mapped(self, matrix):
        return replace(self, coefficients=matrix @ self.coefficients)

    def loss_in_world(self, rhos):
        """The package's L in the package's world with a ρ for each latent, by exact quadrature."""
        pair, weights = world_nodes(rhos, int(self.degrees.max()) + 1)
        return weighted_loss(self(pair), weights)

    def moments(self, rho):
        """Exact, by orthogonality and Mehler's formula."""
        c, first = self.coefficients, self.degrees == 1
        step = c * 2 * (1 - rho ** self.degrees.double()) @ c.T
        return Moments(rho, c @ c.T, c[:, first] @ self.powers[first].double(), step)


def hermite_encoder(rng, singular_values, weights):
    """A random encoder with these singular values, and these variances at degrees 2, 3, …"""
    dim = len(singular_values)
    grid = torch.tensor(list(itertools.product(range(len(weights) + 2), repeat=dim)))
    powers = [grid[grid.sum(1) == degree] for degree in range(1, len(weights) + 2)]
    scales = torch.tensor(singular_values, dtype=torch.float64)
    blocks = [orthogonal(rng, dim) * scales @ orthogonal(rng, dim)]
    for weight, of_degree in zip(weights, powers[1:], strict=True):
        block = normal(rng, dim, len(of_degree))
        blocks.append(block * weight**0.5 / block.norm())
    return HermiteEncoder(torch.cat(powers), torch.cat(blocks, 1))


def blend(share):
    """z₁, and z₂ with this share of its variance given to (z₁² − 1)/√2."""
    coefficients = [[1, 0, 0], [0, math.sqrt(1 - share), math.sqrt(share)]]
    powers = torch.tensor([[1, 0], [0, 1], [2, 0]])
    return HermiteEncoder(powers, torch.tensor(coefficients, dtype=torch.float64))


@st.composite
def hermite_encoders(draw, dims=(1, 3), degree=DEGREE, scales=(0, 1.5), weight=1):
    dim = draw(st.integers(*dims))
    singular_values = [draw(st.floats(*scales)) for _ in range(dim)]
    # Cubing favours small weights, where the bounds are tight.
    weights = [weight * draw(st.floats(0, 1)) ** 3 for _ in range(degree - 1)]
    return hermite_encoder(draw(rngs), singular_values, weights)


@st.composite
def close_time_scales(draw, dim):
    """A ρ for each latent, slowest first, with the fastest above the square of the slowest."""
    slowest = draw(rhos)
    powers = sorted(draw(st.floats(1, 1.9)) for _ in range(dim - 1))
    return (slowest, *(slowest**power for power in powers))


# Spacings of 0.1 and 0.2 resolve the step's density up to ρ = 0.97, to exp(−29).
_AXIS = torch.linspace(-7, 7, 141, dtype=torch.float64)
PLANE = torch.cartesian_prod(_AXIS, _AXIS)


def grid_moments(values, rho):
    """The moments of the map with these values on `PLANE`, on that grid and on one half as fine.

    This is the trapezoid rule on the densities of z and of z′ given z. It uses no Hermite theory.
    """
    values = values.double().view(len(_AXIS), len(_AXIS), 2)
    return [_on_grid(_AXIS[::k], values[::k, ::k], rho) for k in (1, 2)]


def _on_grid(axis, values, rho):
    square = axis.square()
    exponent = (2 * rho * torch.outer(axis, axis) - square - square[:, None]) / (2 - 2 * rho**2)
    joint = exponent.exp() / exponent.exp().sum()
    weights = torch.outer(joint.sum(1), joint.sum(1)).view(-1, 1)
    h = values.reshape(-1, 2)
    h = h - (weights * h).sum(0)
    stepped = (joint @ h.T.reshape(2, len(axis), -1) @ joint).flatten(1)
    covariance = (weights * h).T @ h
    linear = (weights * h).T @ torch.cartesian_prod(axis, axis)
    return Moments(rho, covariance, linear, 2 * (covariance - stepped @ h))
