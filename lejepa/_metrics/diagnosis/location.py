"""Tests of the mean and the overall scale.

Each is exact for N(0, I), and gives up degrees of freedom when correlation or heavy tails make
the estimate less certain, so that those faults are not reported as a shift or a scale.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from lejepa._metrics.diagnosis.evidence import MIN_ROWS_FOR_SHAPE, Evidence, two_sided_chi_square
from lejepa._metrics.diagnosis.moments import Moments

_COLLAPSED_DEVIATION = 3e-3


def mean_tests(moments: Moments) -> Iterator[Evidence]:
    rows, mean, rank = moments.rows, moments.mean, moments.effective_rank
    length = np.linalg.norm(mean, axis=1)
    chance = (moments.variance * moments.width / rows) ** 0.5

    def message(i: int) -> str:
        largest = np.abs(mean[i]).argmax()
        return (
            f"The mean is shifted by {length[i]:.3g}, where sampling explains about "
            f"{chance[i]:.2g}. Coordinate {largest} is the farthest from 0, at "
            f"{mean[i, largest]:.3g}."
        )

    whole = special.fdtrc(rank, rank * (rows - 1), (length / chance) ** 2)
    if rows < MIN_ROWS_FOR_SHAPE:  # So few rows cannot supply their own scale.
        whole = special.chdtrc(moments.width, rows * length**2)
    yield Evidence(whole, "mean", length, message)
    if moments.width > 1:
        t = (np.abs(mean) * moments.inverse_deviations).max(1) * rows**0.5
        yield Evidence(2 * moments.width * special.stdtr(rows - 1, -t), "mean", length, message)


def scale_test(moments: Moments) -> Evidence:
    deviation = moments.variance**0.5
    degrees = (moments.rows - 1) * 2 / np.maximum(moments.distance_spread[0], 2 / moments.width)
    p = np.where(deviation > 0, two_sided_chi_square(degrees, degrees * moments.variance), 0)
    collapsed = deviation < _COLLAPSED_DEVIATION

    def message(i: int) -> str:
        if collapsed[i]:
            return (
                "Full collapse: the rows are all at one point, with a standard deviation of "
                f"{deviation[i]:.3g} in place of 1."
            )
        return (
            f"The scale is too {'small' if deviation[i] < 1 else 'large'}: the standard deviation "
            f"of a coordinate is {deviation[i]:.4g} in place of 1."
        )

    return Evidence(p, np.where(collapsed, "collapse", "scale"), deviation, message)
