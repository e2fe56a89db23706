"""Tests of the law's shape: SIGReg, single directions, and the distances from the mean."""

import functools
import math
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import torch
from scipy import special
from torch import Tensor

from lejepa._kernels.products import inner_products
from lejepa._linalg import centred
from lejepa._losses.sigreg import quadrature, slice_statistics
from lejepa._metrics.diagnosis.evidence import Evidence, quadratic_tail, skewed_tail
from lejepa._metrics.diagnosis.result import QuantilePlot
from lejepa._metrics.diagnosis.sample import Moments, Sample
from lejepa.closed_forms import gaussian_mean

_SLICES = 256
_STANDARDISED_SLICES = 64
_PRINCIPAL_AXES = 8
# Not a seed that anyone would draw their data with.
_SEED = 0x51674E6D1A6


@dataclass(frozen=True)
class Slices:
    """SIGReg on fixed random directions."""

    value: float
    evidence: Evidence
    worst: Tensor


@dataclass(frozen=True)
class Shapes:
    """The shape along coordinates, principal axes and random directions, each standardised."""

    evidence: Evidence
    kurtosis: Tensor
    plots: list[QuantilePlot]


def sigreg_test(sample: Sample) -> Slices:
    directions, deviation = _random_directions(sample.width)
    scores = slice_statistics(
        inner_products(block.float(), directions) for block in sample.blocks()
    )[0]
    value, floor = float(scores.mean()), gaussian_mean()
    message = (
        f"SIGReg is {value:.3g}, where N(0, I) gives {floor:.3g} ± {deviation:.2g}. "
        "No single cause stands out."
    )
    evidence = Evidence(quadratic_tail((value - floor) / deviation), "sigreg", value, message)
    return Slices(value, evidence, directions[scores.argmax()])


def direction_test(sample: Sample, moments: Moments) -> Shapes:
    """SIGReg's statistic on standardised projections, which is Epps and Pulley's test.

    Principal axes may be chosen from the data: for any Gaussian, a direction that depends on the
    covariance alone has standardised projections with the same law as a fixed one.
    """
    rows, width = moments.rows, moments.width
    live = moments.variances > 0
    unbias = math.sqrt(rows / (rows - 1))
    scale = torch.where(live, moments.variances.rsqrt() * unbias, 0)
    names, directions = _oblique_directions(moments)
    directions = directions * unbias / (directions @ moments.factor.T).norm(dim=1, keepdim=True)
    # On standardised coordinates, so that float32 holds them whatever the scale.
    weights = (directions * moments.variances.sqrt() / unbias).float()
    fourth = torch.zeros(width, dtype=torch.float64)

    def projections(block: Tensor) -> Tensor:
        z = centred(block, moments.mean).mul_(scale).float()
        fourth.add_(z.square().square_().sum(0))
        return torch.cat([z, inner_products(z, weights)], 1)

    scores = slice_statistics(map(projections, sample.blocks()))[0]
    scores[:width][~live] = 0
    names = [f"coordinate {j}" for j in range(width)] + names
    worst = scores.topk(min(2, int((scores > 0).sum()))).indices.tolist()
    shown = torch.stack(
        [scale * (torch.arange(width) == j) if j < width else directions[j - width] for j in worst]
    )
    z = sample.map(lambda block: centred(block, moments.mean) @ shown.T).T
    mean, deviation = _standardised_null()
    p = len(scores) * quadratic_tail((float(scores.max()) - mean) / deviation)
    plots = [normal_plot(f"{names[j]}, standardised", z[i]) for i, j in enumerate(worst)]
    return Shapes(_describe(p, names[worst[0]], z[0]), fourth / rows, plots)


def _oblique_directions(moments: Moments) -> tuple[list[str], Tensor]:
    """The first and last principal axes that hold variance, and some random directions."""
    if moments.width == 1:
        return ["coordinate 0"], torch.ones(1, 1, dtype=torch.float64)
    usable = int((moments.eigenvalues > 1e-3 * moments.variance).sum())
    axes = [k for k in range(usable) if min(k, usable - 1 - k) < _PRINCIPAL_AXES]
    random = _random_directions(moments.width)[0][: min(_STANDARDISED_SLICES, 4 * moments.width)]
    names = [f"principal axis {k + 1}" for k in axes] + ["a random direction"] * len(random)
    return names, torch.cat([moments.factor[axes], random.double()])


def _describe(p: float, name: str, z: Tensor) -> Evidence:
    skew, excess = float(z.pow(3).mean()), float(z.pow(4).mean()) - 3
    figures = f"along {name}: skewness {skew:.2f} and excess kurtosis {excess:.2f}, in place of 0."
    from_one_row = float(z.abs().max()) ** 3 / len(z) > abs(skew) / 2
    if skew**2 > 0.3 * abs(excess) and not from_one_row:
        return Evidence(p, "skew", skew, f"The law is lopsided {figures}")
    if excess > 0:
        return Evidence(p, "heavy_tails", excess, f"Heavy tails {figures}")
    return Evidence(p, "light_tails", excess, f"Light tails or separate clusters {figures}")


def distance_test(moments: Moments) -> Evidence:
    """Whether the distances from the mean vary as a Gaussian's do.

    It adds up the kurtosis of every axis, so it grows no weaker with N, and no rotation hides it.
    """
    rows = moments.rows
    observed, expected = moments.distance_spread
    ratio = observed / max(expected, 1e-300)
    values = torch.cat([moments.eigenvalues, torch.zeros(rows - 1 - len(moments.eigenvalues))])
    squares = (values / values.mean() - 1).square()
    dominance = float(squares.square().sum() / squares.sum().square().clamp(min=1e-300))
    deviation = math.sqrt((2 + 4 * dominance) / rows)
    z = (ratio - 1) / deviation
    excess = (observed - expected) * moments.effective_rank
    message = (
        f"the squared distances from the mean have {ratio:.3g} times the variance that a "
        f"Gaussian's would, as if each coordinate had an excess kurtosis of {excess:.2f}."
    )
    if ratio > 1:
        p = skewed_tail(z, (math.sqrt(8) + 12 * math.sqrt(dominance)) / math.sqrt(rows))
        return Evidence(2 * p, "heavy_tails", excess, f"Heavy tails: {message}")
    if ratio < 0.05:
        message += " The rows lie on a sphere, as after normalisation or with ±1 codes."
    p = float(special.gammainc(deviation**-2, ratio * deviation**-2))
    return Evidence(2 * p, "light_tails", excess, f"Light tails: {message}")


def normal_plot(name: str, values: Tensor) -> QuantilePlot:
    levels, observed = _quantiles(values)
    return QuantilePlot(name, tuple(special.ndtri(levels).tolist()), observed)


def norm_plot(norms: Tensor, width: int) -> QuantilePlot:
    levels, observed = _quantiles(norms)
    expected = np.sqrt(special.chdtri(width, 1 - levels))
    return QuantilePlot("the norm", tuple(expected.tolist()), observed)


def _quantiles(values: Tensor) -> tuple[npt.NDArray[np.float64], tuple[float, ...]]:
    """Levels and order statistics, evenly spaced on the normal scale out to both extremes."""
    count = len(values)
    reach = special.ndtri(0.5 / count)
    ranks = np.unique((special.ndtr(np.linspace(reach, -reach, 81)) * count).astype(int))
    return (ranks + 0.5) / count, tuple(np.sort(values.numpy())[ranks].tolist())


@functools.lru_cache(maxsize=4)
def _random_directions(width: int) -> tuple[Tensor, float]:
    """Unit rows, and the standard deviation of SIGReg along them for a large sample of N(0, I)."""
    normal = torch.from_numpy(np.random.default_rng(_SEED).normal(size=(_SLICES, width)))
    directions = normal / normal.norm(dim=1, keepdim=True)
    cosines = (directions @ directions.T).numpy()
    squares = np.square(_hermite_overlaps())
    degree = np.arange(1, len(squares) + 1)
    series = np.bincount((degree + degree[:, None]).ravel(), squares.ravel())
    variance = 2 * np.polynomial.polynomial.polyval(cosines**2, series[::2]).mean()
    return directions.float(), math.sqrt(variance)


@functools.cache
def _standardised_null() -> tuple[float, float]:
    """The mean and deviation of the statistic once standardising has removed degrees 1 and 2."""
    overlaps = _hermite_overlaps()[2:, 2:]
    return float(overlaps.trace()), math.sqrt(2 * np.square(overlaps).sum())


def _hermite_overlaps(degrees: int = 30) -> npt.NDArray[np.float64]:
    """G such that one direction's statistic is ξᵀGξ, with ξ the sample's Hermite sums.

    exp(itx) = φ(t)·Σ (it)ᵈ·He_d(x)/d!, and for N(0, I) the normalised sums of degree d ≥ 1 are
    nearly standard normal, with a correlation of cosᵈ between two directions. Signs are dropped.
    """
    t, weights = (values.numpy() for values in quadrature())
    degree = np.arange(1, degrees + 1)[:, None]
    terms = t**degree / np.sqrt(special.factorial(degree))
    return (terms * weights * np.exp(-1.5 * t * t)) @ terms.T * ((degree + degree.T) % 2 == 0)
