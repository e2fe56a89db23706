"""Laws of one latent. Each has unit variance, and is given by its increasing map from N(0, 1)."""

import math
from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

Law: TypeAlias = Callable[[Tensor], Tensor]

# The sizes of u that the quantile table covers. All but 1e-9 of a Gaussian lies between them.
_QUANTILE_RANGE = (1e-9, 12.0)


def uniform(u: Tensor) -> Tensor:
    """The uniform law on [−√3, √3]."""
    return math.sqrt(3) * torch.erf(u / math.sqrt(2))


def generalised_normal(u: Tensor, alpha: float) -> Tensor:
    """The law with density ∝ exp(−|z/β|^alpha): Laplace's at 1, and the Gaussian at 2."""
    if alpha == 2:
        return u
    log_size = np.log(u.double().abs().clamp(*_QUANTILE_RANGE).numpy())
    return torch.from_numpy(_log_quantile(alpha)(log_size)).exp().to(u.dtype) * u.sign()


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
