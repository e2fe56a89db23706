"""Tests that the covariance is a multiple of I. The scale itself is tested apart."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from scipy import special

from lejepa._linalg import row_blocks
from lejepa._metrics.diagnosis.evidence import (
    STRICT_LEVEL,
    Evidence,
    Values,
    counted,
    either,
    skewed_tail,
    two_sided_chi_square,
)
from lejepa._metrics.diagnosis.moments import Moments
from lejepa._metrics.diagnosis.result import Spectrum
from lejepa._metrics.diagnosis.sample import products

# The mean, standard deviation and skewness of the Tracy–Widom law for real matrices.
_TRACY_WIDOM = -1.2065336, 1.2679831, 0.2934645
_COLLAPSED_RANK_SHARE = 2 / 3
_COLLAPSED_EIGENVALUE_SHARE = 0.1


def spectrum(moments: Moments, i: int) -> Spectrum:
    root = math.sqrt(moments.width / (moments.rows - 1))
    return Spectrum(tuple(moments.eigenvalues[i].tolist()), (1 - root) ** 2, (1 + root) ** 2)


def covariance_tests(moments: Moments, kurtosis: Values, heavy: Values) -> Iterator[Evidence]:
    """`kurtosis` is each coordinate's, and `heavy` says that the distances have heavy tails."""
    degrees, width, rank = moments.rows - 1, moments.width, moments.effective_rank
    relative = moments.eigenvalues / moments.variance[:, None]
    overall = _sphericity_tail(moments.concentration_without_tails, degrees, width)
    # Heavy tails widen a sample's spectrum by themselves, and only `overall` allows for that.
    floor = overall * heavy
    top = np.maximum(_largest_tail(relative[:, 0] * degrees, degrees, width), floor)
    bottom = np.maximum(_smallest_tail(relative[:, -1] * degrees, degrees, width), floor)
    constant = width - moments.live.sum(1)
    bottom[constant > 0] = 0

    uneven, pair = _variance_test(moments, kurtosis), _pair_test(moments, relative, heavy)
    off_level = np.square(moments.variances / moments.variance[:, None] - 1).mean(1)
    on_diagonal = (uneven.p < STRICT_LEVEL) & (2 * off_level >= width / rank - 1)

    collapsed = _collapsed_directions(relative * degrees, degrees, width)
    lost = np.maximum(constant, np.where(collapsed, collapsed + width - relative.shape[1], 0))

    def message(i: int) -> str:
        text = f"Dimensional collapse: the effective rank is {rank[i]:.1f} of {width:,}."
        if lost[i]:
            text += f" There is little or no variance in {counted(lost[i], 'direction')}"
            text += f" ({counted(constant[i], 'constant coordinate')})." if constant[i] else "."
        return text

    cause = either(
        (lost > 0) | (rank < _COLLAPSED_RANK_SHARE * width),
        Evidence(bottom, "dimensional_collapse", rank, message),
        either(on_diagonal, uneven, pair),
    )
    yield from (uneven, pair)
    for p in overall, top, bottom:
        yield replace(cause, p=p)


def _variance_test(moments: Moments, kurtosis: Values) -> Evidence:
    variances = np.where(moments.live, moments.variances, np.nan)
    degrees = 2 * (moments.rows - 1) / (np.maximum(kurtosis, 3) - 1)
    statistic = degrees * variances / np.nanmean(variances, 1, keepdims=True)
    p = moments.live.sum(1) * np.nanmin(two_sided_chi_square(degrees, statistic), 1)
    low, high = np.nanmin(variances, 1) ** 0.5, np.nanmax(variances, 1) ** 0.5

    def message(i: int) -> str:
        return (
            f"The coordinates differ in scale: their standard deviations run from {low[i]:.3g} "
            f"(coordinate {np.nanargmin(variances[i])}) to {high[i]:.3g} "
            f"(coordinate {np.nanargmax(variances[i])})."
        )

    return Evidence(p, "uneven_scale", high / low, message)


def _strongest_pairs(moments: Moments) -> tuple[Values, Values]:
    """Each slice's correlation of the largest size, and its two coordinates."""
    scaled = (
        torch.from_numpy(moments.factor) * torch.from_numpy(moments.inverse_deviations)[:, None]
    )
    columns = scaled.mT.float().contiguous()
    r, pair = np.zeros(len(columns)), np.tile([0, 1], (len(columns), 1))
    for rows in row_blocks(moments.width, moments.width):
        block = products(columns[:, rows], columns[:, rows.start :]).triu_(1)
        flat = block.flatten(1).numpy()
        places = np.abs(flat).argmax(1)
        strongest = flat[np.arange(len(flat)), places]
        stronger = np.abs(strongest) > np.abs(r)
        r[stronger] = strongest[stronger].clip(-1, 1)
        pair[stronger] = rows.start + np.stack(np.divmod(places[stronger], block.shape[2]), 1)
    return r, pair


def _pair_test(moments: Moments, relative: Values, heavy: Values) -> Evidence:
    r, pair = _strongest_pairs(moments)
    degrees = (moments.rows - 2) / (1 + heavy * moments.distance_spread[0])
    pairs = math.comb(moments.width, 2)

    def message(i: int) -> str:
        chance = math.sqrt(1 - special.betaincinv(degrees[i] / 2, 0.5, 0.5 / pairs))
        expected = spectrum(moments, i)
        return (
            f"The coordinates are correlated. The strongest pair, {pair[i, 0]} and {pair[i, 1]}, "
            f"has r = {r[i]:.2f}, where chance gives about ±{chance:.2f}. The principal variances "
            f"run from {relative[i, -1]:.3g} to {relative[i, 0]:.3g} times a coordinate's, where "
            f"chance gives {expected.low:.3g} to {expected.high:.3g}."
        )

    return Evidence(pairs * special.betainc(degrees / 2, 0.5, 1 - r * r), "correlation", r, message)


def _sphericity_tail(concentration: Values, n: int, p: int) -> Values:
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


def _tracy_widom_tail(s: Values) -> Values:
    mean, deviation, skew = _TRACY_WIDOM
    return skewed_tail((s - mean) / deviation, skew)


def _largest_tail(value: Values, n: int, p: int) -> Values:
    """The chance that the largest eigenvalue of Wishart(n, I_p) is above `value`."""
    a, b = math.sqrt(n - 0.5), math.sqrt(p - 0.5)
    return _tracy_widom_tail((value - (a + b) ** 2) / ((a + b) * (1 / a + 1 / b) ** (1 / 3)))


def _smallest_tail(value: Values, n: int, p: int) -> Values:
    """The chance that the smallest nonzero eigenvalue of Wishart(n, I_p) is below `value`."""
    few, many = sorted((n, p))
    if (power := many - few + 1) <= 8:
        # A nearly square matrix has no soft edge. This bound on the density at 0 is tight there.
        return np.minimum((many * value) ** (power / 2) / math.factorial(power), 1.0)
    a, b = math.sqrt(many - 0.5), math.sqrt(few - 0.5)
    width = (1 / b - 1 / a) ** (1 / 3) / (a - b)
    return _tracy_widom_tail((np.log((a - b) ** 2 / value) + width**2 / 8) / width)


def _collapsed_directions(values: Values, n: int, p: int) -> Values:
    """How many eigenvalues would be too small even at ten times their size."""
    return (_smallest_tail(values / _COLLAPSED_EIGENVALUE_SHARE, n, p) < STRICT_LEVEL).sum(1)
