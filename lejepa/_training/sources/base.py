"""What every source of training data gives."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor

# The most pairs that fit the fixed maps, choose among weights, and score the result.
CALIBRATION_PAIRS, VALIDATION_PAIRS, TEST_PAIRS = 1 << 18, 8192, 100_000


class Batch(NamedTuple):
    """B transitions.

    Attributes:
        observations: (2, B, ...), before and after the transition. Each of several ranks holds
            only its own share of these, and the whole of the other two fields.
        actions: (B, ...), what was done in between, or None.
        episodes: (B,), the episode of each transition, or None if all are independent.
    """

    observations: Tensor
    actions: Tensor | None = None
    episodes: Tensor | None = None


class Stream(IntEnum):
    WEIGHTS, DIRECTIONS, TRAINING, VALIDATION, CALIBRATION, TEST, SPLIT = range(1, 8)
    PREDICTOR, POOL = range(8, 10)


def stream_rng(seed: int, stream: Stream, index: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, stream, index])


def stream_seed(seed: int, stream: Stream, index: int = 0) -> int:
    return int(stream_rng(seed, stream, index).integers(2**62))


class Source(Protocol):
    def training(self, steps: range, size: int, share: slice) -> Iterator[Batch]:
        """The batch of each step, with the rows `share` of its observations."""

    def validation(self, size: int) -> Iterable[Batch]:
        """Held-out batches that choose among weights."""

    def calibration(self, size: int) -> Iterable[Batch]:
        """Training batches that fit the fixed maps around the networks."""
