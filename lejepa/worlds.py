"""Synthetic worlds: latents z, a noisy step z → z′, and observations x = g(z).

The set-up follows Klindt, LeCun and Balestriero (arXiv 2605.26379).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import torch
from torch import Tensor

from lejepa._arguments import require_choice, require_proper_share, whole_number
from lejepa._inputs import MAX_WIDTH
from lejepa._kernels.products import inner_products


def spiral(z: Tensor) -> Tensor:
    """Rotate z by the angle π‖z‖."""
    angle = math.pi * z.norm(dim=-1)
    cos, sin, (first, second) = angle.cos(), angle.sin(), z.unbind(-1)
    return torch.stack((cos * first - sin * second, sin * first + cos * second), -1)


def banana(z: Tensor) -> Tensor:
    """(z₀, z₁ + z₀²)."""
    first, second = z.unbind(-1)
    return torch.stack((first, second + first.square()), -1)


def sinusoid(z: Tensor) -> Tensor:
    """(z₀ + sin 1.5z₁, z₁)."""
    first, second = z.unbind(-1)
    return torch.stack((first + (1.5 * second).sin(), second), -1)


def coupling(z: Tensor, weights: Sequence[Tensor], *, inverse: bool = False) -> Tensor:
    """Each layer adds tanh(one half · W) to the other half, and the halves take turns."""
    halves = list(z.reshape(-1, z.shape[-1]).chunk(2, 1))
    layers = range(len(weights))
    for layer in reversed(layers) if inverse else layers:
        source, target = layer % 2, 1 - layer % 2
        shift = inner_products(halves[source], weights[layer].T).tanh()
        halves[target] = halves[target].add(shift, alpha=-1 if inverse else 1)
    return torch.cat(halves, 1).view(z.shape)


_PLANAR_MIXINGS = {"spiral": spiral, "banana": banana, "sinusoid": sinusoid}
MIXINGS = (*_PLANAR_MIXINGS, "coupling")
LATENTS = ("gaussian", "laplace", "gennorm")
TRANSITIONS = ("additive", "copula")
_ALPHA_RANGE = (1 / 32, 1024)


@dataclass(frozen=True)
class World:
    """A law for pairs of latents, and a mixing that hides them.

    Attributes:
        mixing: "spiral", "banana" or "sinusoid" in 2 dimensions; "coupling" in any even number.
        dim: the number of latents.
        rho: the correlation of one step, z′ = ρz + √(1 − ρ²)η.
        latent: the law of each coordinate, always of unit variance: "gaussian", "laplace", or
            "gennorm" with density ∝ exp(−|z/β|^alpha).
        alpha: the shape of "gennorm".
        transition: "additive" draws η from the latent law, which is stationary only for Gaussians.
            "copula" takes a Gaussian step and maps both ends to the latent law, which always is.
        layers: the number of coupling layers.
        seed: fixes the coupling weights.
    """

    mixing: str = "spiral"
    dim: int = 2
    rho: float = 0.95
    latent: str = "gaussian"
    alpha: float | None = None
    transition: str = "additive"
    layers: int = 4
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("world", self.mixing, MIXINGS)
        require_choice("latent law", self.latent, LATENTS)
        require_choice("transition", self.transition, TRANSITIONS)
        require_proper_share(rho=self.rho)
        whole_number("dim", self.dim, 2, MAX_WIDTH)
        whole_number("layers", self.layers, 1)
        whole_number("seed", self.seed, 0)
        if self.mixing != "coupling" and self.dim != 2:
            raise ValueError(f"the {self.mixing} world has dim 2, not {self.dim}; try coupling")
        if self.dim % 2:
            raise ValueError(f"the coupling world needs an even dim, not {self.dim}")
        if (self.latent == "gennorm") != (self.alpha is not None):
            raise ValueError("the gennorm latent law needs alpha, and no other law takes it")
        if not _ALPHA_RANGE[0] <= self.shape <= _ALPHA_RANGE[1]:
            raise ValueError(f"alpha must lie between 1/32 and 1024, not {self.alpha}")

    @property
    def shape(self) -> float:
        """The exponent of the latent density: 2 for a Gaussian and 1 for Laplace."""
        return {"gaussian": 2.0, "laplace": 1.0}[self.latent] if self.alpha is None else self.alpha

    def sample(self, count: int, rng: np.random.Generator, *, siblings: bool = False) -> Tensor:
        """Draw float32 latents of shape (2, count, dim): the pair (z, z′).

        With `siblings`, both are steps from one z that is not returned, and they correlate by ρ².
        """
        draws = rng.standard_normal((3 if siblings else 2, count, self.dim), dtype=np.float32)
        z = torch.from_numpy(draws)
        if self.transition == "additive":
            z = self.from_gaussian(z)
        z[1:].mul_(math.sqrt(1 - self.rho**2)).add_(z[0], alpha=self.rho)
        return self.from_gaussian(z[-2:]) if self.transition == "copula" else z[-2:]

    def from_gaussian(self, u: Tensor) -> Tensor:
        """F⁻¹(Φ(u)): the increasing map from N(0, 1) to the latent law."""
        if self.shape == 2:
            return u
        log_size = np.log(u.double().abs().clamp(*_QUANTILE_RANGE).numpy())
        return torch.from_numpy(_log_quantile(self.shape)(log_size)).exp().to(u.dtype) * u.sign()

    def observe(self, z: Tensor) -> Tensor:
        """The observations g(z), for z of shape (..., dim)."""
        if z.shape[-1] != self.dim:
            raise ValueError(f"z must have shape (..., {self.dim}), not {tuple(z.shape)}")
        if self.mixing == "coupling":
            return coupling(z, self.coupling_weights.to(z).unbind())
        return _PLANAR_MIXINGS[self.mixing](z)

    @cached_property
    def coupling_weights(self) -> Tensor:
        """Twice a uniformly random orthogonal matrix for each layer."""
        from scipy.stats import ortho_group  # Slow to import, and the planar worlds do without it.

        half = self.dim // 2
        matrices = ortho_group.rvs(half, self.layers, np.random.default_rng(self.seed))
        return torch.from_numpy(2 * matrices).float().view(self.layers, half, half)


# The sizes of u that the quantile table covers. All but 1e-9 of a Gaussian lies between them.
_QUANTILE_RANGE = (1e-9, 12.0)


@cache
def _log_quantile(alpha: float) -> Callable[[np.ndarray], np.ndarray]:
    """log|z| against log|u|. A spline, as the exact inverse costs more than a training step."""
    from scipy import interpolate, special

    log_u = np.log(np.geomspace(*_QUANTILE_RANGE, 2048))
    tail = special.erfc(np.exp(log_u) / math.sqrt(2))
    # |z/β|^α is Gamma(1/α). Where its quantile underflows, the leading term is exact.
    leading = np.log1p(-tail) + special.gammaln(1 + 1 / alpha)
    quantile = np.maximum(special.gammainccinv(1 / alpha, tail), np.finfo(float).tiny)
    log_ratio = np.where(alpha * leading < -40, leading, np.log(quantile) / alpha)
    log_beta = (special.gammaln(1 / alpha) - special.gammaln(3 / alpha)) / 2
    return interpolate.CubicSpline(log_u, log_beta + log_ratio)
