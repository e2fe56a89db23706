"""How far a sample is from Gaussian, in the Wasserstein distance."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

# Quantiles are read from about this many rows.
_SORTED_ROWS = 1 << 15
# Leaving out the far tails keeps a lower bound, and stops one outlier from deciding it.
_LEVELS = (torch.arange(2, 498, dtype=torch.float64) + 0.5) / 500


@dataclass(frozen=True)
class GaussianDistance:
    """A lower bound on the squared Wasserstein distance from a sample to the nearest Gaussian.

    Attributes:
        value: the sum of the 1-D distances along the coordinates, over the total variance.
        noise: a Gaussian sample stays below this in all but about 1 of 10,000 draws.
    """

    value: float
    noise: float

    @property
    def lower(self) -> float:
        """What is left for the population, by the triangle inequality."""
        return max(math.sqrt(self.value) - math.sqrt(self.noise), 0) ** 2


def gaussian_distance(x: Tensor, memory: float = 1) -> GaussianDistance:
    """`memory` consecutive rows of x count as one independent row."""
    independent, dim = min(len(x) / memory, _SORTED_ROWS), x.shape[1]
    x = x[:: max(len(x) // _SORTED_ROWS, 1)]
    ordered = torch.from_numpy(np.sort(x.T.contiguous().numpy()))
    quantiles = ordered[:, (_LEVELS * len(x)).long()].double()
    quantiles -= quantiles.mean(1, keepdim=True)
    normal = torch.special.ndtri(_LEVELS)
    # In one dimension the distance is that between the quantile functions.
    misfit = quantiles.square().sum() - (quantiles @ normal).square().sum() / normal.square().sum()
    variance = float(ordered.var(1).sum())
    value = max(float(misfit), 0) * float(_LEVELS[1] - _LEVELS[0]) / variance if variance else 0.0
    return GaussianDistance(value, (1.5 + 5 / math.sqrt(dim)) / independent)
