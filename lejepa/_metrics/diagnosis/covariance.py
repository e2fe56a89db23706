"""Tests that the covariance is a multiple of I. The scale itself is tested apart."""

import math
from collections.abc import Iterator

import numpy as np
import numpy.typing as npt
import torch
from scipy import special
from torch import Tensor

from lejepa._kernels.products import inner_products
from lejepa._linalg import row_blocks
from lejepa._metrics.diagnosis.evidence import STRICT_LEVEL, Evidence, counted, skewed_tail
from lejepa._metrics.diagnosis.result import Spectrum
from lejepa._metrics.diagnosis.sample import Moments

# The mean, standard deviation and skewness of the Tracy–Widom law for real matrices.
_TRACY_WIDOM = -1.2065336, 1.2679831, 0.2934645
_COLLAPSED_RANK_SHARE = 2 / 3
_COLLAPSED_EIGENVALUE_SHARE = 0.1


def spectrum(moments: Moments) -> Spectrum:
    root = math.sqrt(moments.width / (moments.rows - 1))
    return Spectrum(tuple(moments.eigenvalues.tolist()), (1 - root) ** 2, (1 + root) ** 2)


def covariance_tests(moments: Moments, kurtosis: Tensor, heavy: bool) -> Iterator[Evidence]:
    """`kurtosis` is each coordinate's, and `heavy` says that the distances have heavy tails."""
    degrees, width, rank = moments.rows - 1, moments.width, moments.effective_rank
    relative = (moments.eigenvalues / moments.variance).numpy()
    overall = _sphericity_tail(moments.concentration_without_tails, degrees, width)
    # Heavy tails widen a sample's spectrum by themselves, and only `overall` allows for that.
    floor = overall if heavy else 0.0
    top = max(_largest_tail(relative[0] * degrees, degrees, width), floor)
    bottom = max(_smallest_tail(relative[-1] * degrees, degrees, width), floor)

    uneven, pair = _variance_test(moments, kurtosis), _pair_test(moments, relative, heavy)
    off_level = float((moments.variances / moments.variance - 1).square().mean())
    on_diagonal = uneven.p < STRICT_LEVEL and 2 * off_level >= width / rank - 1
    cause = uneven if on_diagonal else pair

    collapsed = _collapsed_directions(relative * degrees, degrees, width)
    constant = int((moments.variances == 0).sum())
    message = f"Dimensional collapse: the effective rank is {rank:.1f} of {width:,}."
    if lost := max(constant, collapsed and collapsed + width - len(relative)):
        message += f" There is little or no variance in {counted(lost, 'direction')}"
        message += f" ({counted(constant, 'constant coordinate')})." if constant else "."
    collapse = Evidence(0.0 if constant else bottom, "dimensional_collapse", rank, message)
    if lost or rank < _COLLAPSED_RANK_SHARE * width:
        cause = collapse
    yield from (uneven, pair)
    for p in overall, top, 0.0 if constant else bottom:
        yield Evidence(p, cause.kind, cause.effect, cause.message)


def _variance_test(moments: Moments, kurtosis: Tensor) -> Evidence:
    live = (moments.variances > 0).nonzero()[:, 0]
    variances = moments.variances[live]
    degrees = (2 * (moments.rows - 1) / (kurtosis[live].clamp(min=3) - 1)).numpy()
    statistic = degrees * (variances / variances.mean()).numpy()
    tail = np.minimum(special.chdtr(degrees, statistic), special.chdtrc(degrees, statistic))
    (low, lowest), (high, highest) = variances.sqrt().min(0), variances.sqrt().max(0)
    message = (
        f"The coordinates differ in scale: their standard deviations run from {low:.3g} "
        f"(coordinate {int(live[lowest])}) to {high:.3g} (coordinate {int(live[highest])})."
    )
    return Evidence(2 * len(live) * float(tail.min()), "uneven_scale", float(high / low), message)


def _pair_test(moments: Moments, relative: npt.NDArray[np.float64], heavy: bool) -> Evidence:
    width = moments.width
    scale = torch.where(moments.variances > 0, moments.variances.rsqrt(), 0)
    columns = (moments.factor * scale).T.float().contiguous()
    r, pair = 0.0, (0, 1)
    for rows in row_blocks(width, width):
        block = inner_products(columns[rows], columns[rows.start :]).triu_(1)
        i, j = divmod(int(block.abs().numpy().argmax()), block.shape[1])
        if abs(block[i, j]) > abs(r):
            r, pair = float(block[i, j].clamp(-1, 1)), (rows.start + i, rows.start + j)
    degrees = (moments.rows - 2) / (1 + heavy * moments.distance_spread[0])
    pairs = math.comb(width, 2)
    chance = math.sqrt(1 - special.betaincinv(degrees / 2, 0.5, 0.5 / pairs))
    expected = spectrum(moments)
    message = (
        f"The coordinates are correlated. The strongest pair, {pair[0]} and {pair[1]}, has "
        f"r = {r:.2f}, where chance gives about ±{chance:.2f}. The principal variances run from "
        f"{relative[-1]:.3g} to {relative[0]:.3g} times a coordinate's, where chance gives "
        f"{expected.low:.3g} to {expected.high:.3g}."
    )
    p = pairs * special.betainc(degrees / 2, 0.5, 1 - r * r)
    return Evidence(float(p), "correlation", r, message)


def _sphericity_tail(concentration: float, n: int, p: int) -> float:
    """John's test, by a gamma law with the exact mean and variance of tr W²/(tr W)².

    For W ~ Wishart(n, I_p) that ratio is independent of tr W, so its moments are ratios of
    Wishart moments. They are kept in integers, since the variance is a small difference.
    """
    size = n * p
    first, trace_2 = size * (n + p + 1), size * (size + 2)
    second = first**2 + 4 * size * (2 * n * n + 5 * size + 2 * p * p + 5 * n + 5 * p + 5)
    trace_4 = trace_2 * (size + 4) * (size + 6)
    deviation = math.sqrt((second * trace_2**2 - first**2 * trace_4) / (trace_4 * trace_2**2))
    mean, least = first / trace_2, 1 / min(n, p)
    # The skewness of a gamma law that starts at `least`, and what a wide spectrum adds to it.
    skew = 2 * deviation / (mean - least) + 8 / math.sqrt(size)
    return skewed_tail((concentration - mean) / deviation, skew)


def _tracy_widom_tail(s: float) -> float:
    mean, deviation, skew = _TRACY_WIDOM
    return skewed_tail((s - mean) / deviation, skew)


def _largest_tail(value: float, n: int, p: int) -> float:
    """The chance that the largest eigenvalue of Wishart(n, I_p) is above `value`."""
    a, b = math.sqrt(n - 0.5), math.sqrt(p - 0.5)
    return _tracy_widom_tail((value - (a + b) ** 2) / ((a + b) * (1 / a + 1 / b) ** (1 / 3)))


def _smallest_tail(value: float, n: int, p: int) -> float:
    """The chance that the smallest nonzero eigenvalue of Wishart(n, I_p) is below `value`."""
    if value == 0:
        return 0.0
    few, many = sorted((n, p))
    if (power := many - few + 1) <= 8:
        # A nearly square matrix has no soft edge. This bound on the density at 0 is tight there.
        return min(float(many * value) ** (power / 2) / math.factorial(power), 1.0)
    a, b = math.sqrt(many - 0.5), math.sqrt(few - 0.5)
    width = (1 / b - 1 / a) ** (1 / 3) / (a - b)
    return _tracy_widom_tail((math.log((a - b) ** 2 / value) + width**2 / 8) / width)


def _collapsed_directions(values: npt.NDArray[np.float64], n: int, p: int) -> int:
    """How many eigenvalues would be too small even at ten times their size."""
    count = 0
    while _smallest_tail(values[-1 - count] / _COLLAPSED_EIGENVALUE_SHARE, n, p) < STRICT_LEVEL:
        count += 1
    return count
