"""Some rows of a matrix, read a block at a time, and their first two moments."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lejepa._kernels.products import gram
from lejepa._linalg import centred, column_mean, row_blocks, scatter

_PART_ELEMENTS = 2**23
# Less counts as none, since its powers would underflow.
_LEAST_VARIANCE = 1e-80


@dataclass(frozen=True)
class Sample:
    """The rows `index` of h, in order. `advance` is told how many rows were just read."""

    h: Tensor
    index: Tensor
    advance: Callable[[int], None]

    def __len__(self) -> int:
        return len(self.index)

    @property
    def width(self) -> int:
        return self.h.shape[1]

    def without(self, unwanted: Tensor) -> "Sample":
        return replace(self, index=self.index[~unwanted])

    def parts(self) -> Iterator[Tensor]:
        """The rows on the CPU, some tens of megabytes at a time."""
        step = _PART_ELEMENTS // self.width
        for start in range(0, len(self), step):
            rows = slice(start, start + step)
            part = self.h[rows if len(self) == len(self.h) else self.index[rows]].cpu()
            self.advance(len(part))
            yield part

    def blocks(self) -> Iterator[Tensor]:
        width = max(self.width, 256)  # Narrow rows widen when they are projected.
        return (part[rows] for part in self.parts() for rows in row_blocks(len(part), width))

    def mean(self) -> Tensor:
        # Measured from the first row, so that it stays exact for a constant column.
        first = self.h[self.index[0]].cpu().double()
        return first + sum((column_mean(x) - first) * (len(x) / len(self)) for x in self.parts())

    def square_distances(self, point: Tensor) -> Tensor:
        return self.map(lambda block: centred(block, point).square_().sum(1))

    def map(self, function: Callable[[Tensor], Tensor]) -> Tensor:
        """The function of each row."""
        # Small results kept between large temporaries would fragment the heap.
        start, result = 0, None
        for block in self.blocks():
            part = function(block)
            if result is None:
                result = part.new_empty(len(self), *part.shape[1:])
            result[start : start + len(part)] = part
            start += len(part)
        assert result is not None
        return result


@dataclass(frozen=True)
class Moments:
    """The covariance is `factor.T @ factor`, and the rows of `factor` are its principal axes.

    There are min(rows − 1, width) eigenvalues, largest first. `distances` are the squared
    distances of the rows from their mean.
    """

    mean: Tensor
    distances: Tensor
    eigenvalues: Tensor
    factor: Tensor
    variances: Tensor

    @property
    def rows(self) -> int:
        return len(self.distances)

    @property
    def width(self) -> int:
        return len(self.mean)

    @property
    def variance(self) -> float:
        """The mean variance of a coordinate."""
        return float(self.variances.mean())

    @property
    def concentration(self) -> float:
        """tr S²/(tr S)²."""
        return float((self.eigenvalues / self.eigenvalues.sum()).square().sum())

    @property
    def distance_spread(self) -> tuple[float, float]:
        """The distances' squared coefficient of variation, and its mean for a Gaussian.

        Given its covariance S, a sample of any Gaussian is uniformly rotated among its rows, which
        makes that mean exact.
        """
        observed = float((self.distances / self.distances.mean()).var(correction=0))
        return observed, 2 * ((self.rows - 1) * self.concentration - 1) / (self.rows + 1)

    @property
    def concentration_without_tails(self) -> float:
        """`concentration`, less the part that unequal distances cause with no preferred axis."""
        observed, expected = self.distance_spread
        return self.concentration - max(observed - expected, 0) / self.rows

    @property
    def effective_rank(self) -> float:
        """(tr Σ)²/tr Σ² from unbiased estimates: about N for N(0, I), even with fewer rows."""
        if self.variance == 0:
            return 0.0
        concentration = self.concentration_without_tails
        excess = (self.rows - 1) * concentration - 1
        rank = (self.rows - 2 * concentration) / excess if excess > 1e-12 else self.width
        return min(max(rank, 1.0), float(self.variances.count_nonzero()))


def measure(sample: Sample, mean: Tensor, distances: Tensor) -> Moments:
    degrees = len(sample) - 1
    if degrees < sample.width:
        data = sample.map(lambda block: centred(block, mean)).div_(degrees**0.5)
        values, vectors = torch.linalg.eigh(gram(data))
        factor = vectors[:, 1:].T @ data  # Centring leaves one eigenvalue at 0.
        values, variances = values[1:], torch.linalg.vector_norm(data, dim=0).square()
    else:
        # float32 cannot resolve the smallest eigenvalue of a nearly square sample.
        enough = degrees >= 4 * sample.width and 1e-20 < distances.mean() < 1e20
        products = torch.float32 if enough else torch.float64
        covariance = mean.new_zeros(sample.width, sample.width)
        for part in sample.parts():
            covariance += scatter(part, mean, products)
        values, vectors = torch.linalg.eigh(covariance.div_(degrees))
        factor = vectors.mul_(values.clamp(min=0).sqrt()).T
        variances = covariance.diagonal().clone()
    variances[variances < _LEAST_VARIANCE] = 0
    return Moments(mean, distances, values.clamp(min=0).flip(0), factor.flip(0), variances)
