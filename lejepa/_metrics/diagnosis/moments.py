"""The first two moments of each slice in a stack."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import torch

from lejepa._linalg import scatter
from lejepa._metrics.diagnosis.evidence import Values
from lejepa._metrics.diagnosis.sample import Sample, less, products

# Less counts as none, since its powers would underflow.
_LEAST_VARIANCE = 1e-80


@dataclass(frozen=True)
class Moments:
    """A slice's covariance is `factor.T @ factor`, and the rows of `factor` are its principal axes.

    There are min(rows − 1, width) eigenvalues, largest first. `distances` are the squared
    distances of the rows from their mean. The first axis of every array runs over the slices.
    """

    mean: Values
    distances: Values
    eigenvalues: Values
    factor: Values
    variances: Values

    def only(self, members: Values) -> "Moments":
        """The slices where `members` is true."""
        if members.all():
            return self
        return Moments(*(getattr(self, field.name)[members] for field in fields(self)))

    @property
    def rows(self) -> int:
        return self.distances.shape[1]

    @property
    def width(self) -> int:
        return self.mean.shape[1]

    @cached_property
    def variance(self) -> Values:
        """The mean variance of a coordinate."""
        return self.variances.mean(1)

    @cached_property
    def live(self) -> Values:
        """Which coordinates are not constant."""
        return self.variances > 0

    @cached_property
    def inverse_deviations(self) -> Values:
        return np.where(self.live, self.variances**-0.5, 0)

    @cached_property
    def concentration(self) -> Values:
        """tr S²/(tr S)²."""
        return np.square(self.eigenvalues / self.eigenvalues.sum(1, keepdims=True)).sum(1)

    @cached_property
    def distance_spread(self) -> tuple[Values, Values]:
        """The distances' squared coefficient of variation, and its mean for a Gaussian.

        Given its covariance S, a sample of any Gaussian is uniformly rotated among its rows, which
        makes that mean exact.
        """
        observed = (self.distances / self.distances.mean(1, keepdims=True)).var(1)
        return observed, 2 * ((self.rows - 1) * self.concentration - 1) / (self.rows + 1)

    @cached_property
    def concentration_without_tails(self) -> Values:
        """`concentration`, less the part that unequal distances cause with no preferred axis."""
        observed, expected = self.distance_spread
        return self.concentration - np.maximum(observed - expected, 0) / self.rows

    @cached_property
    def effective_rank(self) -> Values:
        """(tr Σ)²/tr Σ² from unbiased estimates: about N for N(0, I), even with fewer rows."""
        concentration = self.concentration_without_tails
        excess = (self.rows - 1) * concentration - 1
        rank = np.where(excess > 1e-12, (self.rows - 2 * concentration) / excess, self.width)
        return np.minimum(np.maximum(rank, 1.0), self.live.sum(1))


def measure(sample: Sample, mean: Values | None = None, distances: Values | None = None) -> Moments:
    """The mean and the squared distances from it are passed where they are already known."""
    centre = sample.mean() if mean is None else mean
    distances = sample.square_distances(centre) if distances is None else distances
    degrees = sample.rows - 1
    if degrees < sample.width:
        data = torch.from_numpy(sample.map(lambda block: less(block, centre))).div_(degrees**0.5)
        values, vectors = torch.linalg.eigh(products(data, data))
        factor = vectors[..., 1:].mT @ data  # Centring leaves one eigenvalue at 0.
        values, variances = values[:, 1:], torch.linalg.vector_norm(data, dim=1).square()
    else:
        covariance = _scatters(sample, centre, distances).div_(degrees)
        values, vectors = torch.linalg.eigh(covariance)
        factor = vectors.mul_(values.clamp(min=0).sqrt()[:, None]).mT
        variances = covariance.diagonal(dim1=1, dim2=2).clone()
    variances[variances < _LEAST_VARIANCE] = 0
    arrays = values.clamp(min=0).flip(1), factor.flip(1), variances
    return Moments(centre, distances, *(array.numpy() for array in arrays))


def _scatters(sample: Sample, mean: Values, distances: Values) -> torch.Tensor:
    # float32 cannot resolve the smallest eigenvalue of a nearly square sample.
    enough = sample.rows > 4 * sample.width and 1e-20 < distances.mean() < 1e20
    dtype = torch.float32 if enough else torch.float64
    total = torch.zeros(len(mean), sample.width, sample.width, dtype=torch.float64)
    for part in sample.parts():
        if len(part) == 1:
            total += scatter(part[0], torch.from_numpy(mean[0]), dtype)
        else:
            rows = less(part, mean)
            total += rows.mT @ rows
    return total
