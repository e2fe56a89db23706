"""Estimators of Theorem 3's δ and ε from independent pairs, with their sampling errors."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import TypeAlias

import torch
from torch import Tensor

from lejepa._inputs import at_least_float32
from lejepa._kernels.products import inner_products
from lejepa._linalg import column_mean, covariance, covariances, regression, row_blocks
from lejepa._metrics.recovery import fold_covariances, leave_each_out

Pair: TypeAlias = tuple[Tensor, Tensor]

# The spread of ε̂ is read from about this many pairs; more would only cost time.
_SPREAD_PAIRS = 1 << 16


@dataclass(frozen=True)
class Mean:
    """The mean of `count` independent terms, with its standard error and the terms' skewness."""

    value: float
    error: float
    skewness: float
    count: int

    def margin(self, risk: float) -> float:
        """How far the truth lies above `value` with probability `risk`.

        Right-skewed terms make a low mean come with a low variance. The Edgeworth term allows for
        that, and the last term is Student's correction.
        """
        z = NormalDist().inv_cdf(1 - risk)
        skew = max(self.skewness, 0) * (2 * z**2 + 1) / (6 * math.sqrt(self.count))
        return (z + skew + (z**3 + z) / (4 * self.count)) * self.error


def pair_excess(pair: Pair, rho: float, latents: Pair | None = None) -> Mean:
    """δ = E‖h′ − h‖² − 2(1 − ρ)·tr Cov h.

    Subtracting any linear map of the latents from h leaves δ as it is, so with `latents` it is
    measured on the residual alone. The map for each fold is fitted on the other folds.
    """
    if latents is None:
        terms = _excess_terms(pair, rho)
    else:
        parts = fold_covariances(pair[0], latents[0])
        folds = [slice(k, None, len(parts)) for k in range(len(parts))]
        terms = torch.cat(
            [
                _excess_terms(_rows(pair, fold), rho, (_rows(latents, fold), regression(fitted)))
                for fold, fitted in zip(folds, leave_each_out(parts), strict=True)
            ]
        )
    deviation = float(terms.std())
    skewness = float(((terms - terms.mean()) / deviation).pow(3).mean()) if deviation else 0.0
    return Mean(float(terms.mean()), deviation / math.sqrt(len(terms)), skewness, len(terms))


def _excess_terms(pair: Pair, rho: float, linear: tuple[Pair, Tensor] | None = None) -> Tensor:
    count, width = pair[0].shape
    means = [column_mean(view) for view in pair]
    if linear:
        latents, slope = linear
        means = [mean - column_mean(z) @ slope for mean, z in zip(means, latents, strict=True)]
    terms = means[0].new_empty(count)
    for rows in row_blocks(count, width):
        views = [view[rows].double() for view in pair]
        if linear:
            views = [h - _times(z[rows], slope) for h, z in zip(views, latents, strict=True)]
        variance = sum(_squared_norms(view - mean) for view, mean in zip(views, means, strict=True))
        linear_share = (1 - rho) * variance * count / (count - 1)
        terms[rows] = _squared_norms(views[1] - views[0]) - linear_share
    return terms


@dataclass(frozen=True)
class Distance:
    """A debiased estimate of ε², whose variance is 4ε²·`linear_variance` + `null_variance`."""

    squared: float
    linear_variance: float
    null_variance: float

    @property
    def value(self) -> float:
        return math.sqrt(max(self.squared, 0))

    def upper(self, risk: float) -> float:
        """The largest ε whose estimate would come out this low with probability `risk`."""
        z = NormalDist().inv_cdf(1 - risk)
        estimate, shift = self.value**2, 2 * z**2 * self.linear_variance
        return math.sqrt(
            estimate
            + shift
            + math.sqrt(shift**2 + 2 * shift * estimate + z**2 * self.null_variance)
        )

    def exceeds_noise(self) -> bool:
        """Whether ε > 0 beyond doubt. At ε = 0 the longest possible tail is that of one χ² term,
        which passes 10 of its standard deviations once in 10,000 draws.
        """
        return self.squared > 10 * math.sqrt(self.null_variance)


def covariance_distance(pair: Pair, latents: Pair | None = None) -> Distance:
    """ε = ‖Cov h − I‖_F, by a U-statistic for ε².

    Pair i contributes the matrix Yᵢ = (hhᵀ + h′h′ᵀ)/2. With `latents`, the same matrix for the
    linear part Mz is subtracted, and its known mean MMᵀ is added back. M is fitted in sample,
    which leaves a small upward bias: about N/S of the plug-in estimate's.
    """
    count, width = pair[0].shape
    gap = -torch.eye(width, dtype=torch.float64, device=pair[0].device)
    sources: list[tuple[Tensor, Tensor | None]] = [(view, None) for view in pair]
    if latents:
        first = covariances(pair[0], latents[0])
        slope = regression(first)
        linear = slope.T @ (first.yy + covariance(latents[1])) @ slope
        mean_matrix = (first.xx + covariance(pair[1]) - linear) / 2
        gap += slope.T @ slope
        sources += [(z, slope) for z in latents]
    else:
        mean_matrix = (covariance(pair[0]) + covariance(pair[1])) / 2
    gap += mean_matrix
    plug_in = float(gap.square().sum())
    # Only a variance is read along this direction, so float32 will do.
    direction = (gap / math.sqrt(plug_in or 1)).float()
    means = torch.stack([column_mean(x) if m is None else column_mean(x) @ m for x, m in sources])
    # Yᵢ = Σₖ weightₖ·aᵢₖaᵢₖᵀ for the vectors aᵢₖ below, so no N × N matrix is formed for a pair.
    weights = gap.new_tensor([1, 1, -1, -1][: len(sources)]) * count / (2 * (count - 1))

    def inner(a: Tensor, b: Tensor) -> Tensor:
        return (a @ b.mT).square() @ weights @ weights

    blocks = list(row_blocks(count, width * len(sources)))
    squared_norms, along_gap, crossed = gap.new_zeros(()), [], []
    for index, rows in enumerate(blocks):
        columns = [x[rows].double() if m is None else _times(x[rows], m) for x, m in sources]
        vectors = torch.stack(columns, 1).sub_(means)
        squared_norms += inner(vectors, vectors).sum()
        if index % math.ceil(count / _SPREAD_PAIRS) == 0:
            turned = _times(vectors.flatten(0, 1).float(), direction).view_as(vectors)
            along_gap.append(torch.linalg.vecdot(turned, vectors) @ weights)
            # ⟨Yᵢ − Yᵢ₊₁, Yᵢ₊₂ − Yᵢ₊₃⟩, whose mean square is 4·tr (Cov Y)².
            lag1, lag2, lag3 = (inner(vectors[:-lag], vectors[lag:]) for lag in (1, 2, 3))
            crossed.append(lag2[:-1] - lag3 - lag1[1:-1] + lag2[1:])

    # Dividing by S(S − 2) allows for the estimated means, exactly so for Gaussians.
    noise = (squared_norms - count * mean_matrix.square().sum()) / (count * (count - 2))
    return Distance(
        squared=plug_in - float(noise),
        linear_variance=float(torch.cat(along_gap).var()) / count,
        null_variance=float(torch.cat(crossed).square().mean()) / (2 * count * (count - 1)),
    )


def _times(x: Tensor, matrix: Tensor) -> Tensor:
    """x @ matrix as float64, multiplied in no more precision than x has."""
    x = at_least_float32(x)
    return inner_products(x, matrix.to(x.dtype).T).double()


def _rows(pair: Pair, rows: slice) -> Pair:
    return pair[0][rows], pair[1][rows]


def _squared_norms(x: Tensor) -> Tensor:
    return torch.linalg.vecdot(x, x)
