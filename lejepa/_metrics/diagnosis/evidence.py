"""The outcome of a single test, and the tail probabilities that the tests share.

Every test examines a stack of slices at once, so its figures are arrays with an entry for each.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
from scipy import special

from lejepa._metrics.diagnosis.result import LEVEL

Values: TypeAlias = npt.NDArray[Any]

MAX_TESTS = 13
# The level that each test is held to.
STRICT_LEVEL = -math.log1p(-LEVEL) / MAX_TESTS
# With fewer rows, rounding alone can tie values, and a shape means nothing.
MIN_ROWS_FOR_SHAPE = 8


@dataclass(frozen=True)
class Evidence:
    """A test's own p-values, and the findings that they stand for if they are small.

    `message(i)` words the finding of entry i. Few are ever asked for.
    """

    p: Values
    kind: str | Values
    effect: Values
    message: Callable[[int], str]


def either(condition: Values, first: Evidence, second: Evidence) -> Evidence:
    """`first` for the slices that meet the condition, and `second` for the others."""
    return Evidence(
        np.where(condition, first.p, second.p),
        np.where(condition, first.kind, second.kind),
        np.where(condition, first.effect, second.effect),
        lambda i: (first if condition[i] else second).message(i),
    )


def skewed_tail(z: Values, skew: float | Values) -> Values:
    """P(Z > z) for the shifted gamma law of mean 0, variance 1 and the given skewness."""
    shape = 4 / skew**2
    return special.gammaincc(shape, np.maximum(shape + z * np.sqrt(shape), 0))


def quadratic_tail(z: Values) -> Values:
    """P(Z > z) for a standardised χ²₁, whose far tail is the heaviest of any weighted sum of χ²."""
    return skewed_tail(z, math.sqrt(8))


def two_sided_chi_square(degrees: Values, statistic: Values) -> Values:
    return 2 * np.minimum(special.chdtr(degrees, statistic), special.chdtrc(degrees, statistic))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
