"""Batches from a user's pairs."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import tee
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.utils import data

from lejepa._episodes import Rows
from lejepa._inputs import Array, as_tensor, require_finite, require_same_rows
from lejepa._metrics.certificate import MIN_PAIRS
from lejepa._training.sources.base import (
    CALIBRATION_PAIRS,
    TEST_PAIRS,
    VALIDATION_PAIRS,
    Batch,
    Stream,
    stream_rng,
)

Pairs: TypeAlias = tuple[Array, Array] | data.DataLoader[Any]


class PairSource:
    """A user's pairs, split at random: 70% for training, 10% for validation and 20% for testing.

    The held-out parts stop growing at 8,192 and 100,000 pairs.
    """

    def __init__(self, pairs: Pairs, seed: int) -> None:
        self._seed = seed
        self._fetch: Callable[[Iterable[Rows]], Iterator[Tensor]]
        if isinstance(pairs, data.DataLoader):
            rows, self._fetch = _loader_rows(pairs), partial(_loader_batches, pairs, seed)
        else:
            x, x_next = _checked_arrays(pairs)
            rows = np.arange(len(x))
            self._fetch = lambda batches: (_stack(x[batch], x_next[batch]) for batch in batches)
        if len(rows) < 5 * MIN_PAIRS:
            raise ValueError(f"training needs at least {5 * MIN_PAIRS} pairs, and has {len(rows)}")
        test = min(len(rows) // 5, TEST_PAIRS)
        validation = min(len(rows) // 10, VALIDATION_PAIRS)
        self.test_rows, self.validation_rows, self.training_rows = np.split(
            stream_rng(seed, Stream.SPLIT).permutation(rows), [test, test + validation]
        )
        self.example = next(self._fetch([self.training_rows[:2]]))
        # Tells a checkpoint of these arrays from one of others. A loader may augment at random.
        self.fingerprint = "" if isinstance(pairs, data.DataLoader) else self._fingerprint()

    def training(self, steps: range, size: int, share: slice) -> Iterator[Batch]:
        generators = (stream_rng(self._seed, Stream.TRAINING, step) for step in steps)
        batches = (rng.choice(self.training_rows, size, replace=False)[share] for rng in generators)
        return map(Batch, self._fetch(batches))

    def validation(self, size: int) -> Iterable[Batch]:
        # Whole batches only, since the loss depends on the size of a batch.
        rows = self.validation_rows
        return self._in_order(rows[: len(rows) // size * size or None], size)

    def calibration(self, size: int) -> Iterable[Batch]:
        return self._in_order(self.training_rows[:CALIBRATION_PAIRS], size)

    def test(self, size: int) -> Iterable[Batch]:
        return self._in_order(self.test_rows, size)

    def _in_order(self, rows: Rows, size: int) -> Iterator[Batch]:
        return map(Batch, self._fetch(np.split(rows, range(size, len(rows), size))))

    def _fingerprint(self) -> str:
        digest = hashlib.sha256()
        for batch in self._in_order(self.training_rows[:1024], 64):
            digest.update(batch.observations.cpu().contiguous().view(torch.uint8).numpy().tobytes())
        return digest.hexdigest()


def _checked_arrays(pairs: tuple[Array, Array]) -> tuple[Tensor, Tensor]:
    if not isinstance(pairs, tuple | list) or len(pairs) != 2:
        raise TypeError("pairs must be a DataLoader, or the tuple (x, x_next) of two arrays")
    x = as_tensor("x", pairs[0], integers=True).detach()
    x_next = as_tensor("x_next", pairs[1], integers=True).detach()
    for name, view in (("x", x), ("x_next", x_next)):
        if view.ndim < 2 or view.numel() == 0:
            raise ValueError(
                f"{name} must have shape (samples, features, ...), not {tuple(view.shape)}"
            )
        if view.is_floating_point():
            require_finite(name, view)
    require_same_rows(x=x, x_next=x_next)
    return x, x_next


def _loader_rows(loader: data.DataLoader[Any]) -> Rows:
    if isinstance(loader.dataset, data.IterableDataset) or loader.batch_sampler is None:
        raise TypeError(
            "the DataLoader must batch a map-style dataset, so that pairs can be held out"
        )
    # A sampler may keep to a subset, and then so does training.
    whole = (data.SequentialSampler, data.RandomSampler, data.DistributedSampler)
    if isinstance(loader.batch_sampler, data.BatchSampler) and isinstance(
        sampler := loader.batch_sampler.sampler, whole
    ):
        return np.arange(len(getattr(sampler, "data_source", loader.dataset)))  # type: ignore[arg-type]
    return np.unique(np.concatenate(list(loader.batch_sampler)))


def _loader_batches(
    loader: data.DataLoader[Any], seed: int, batches: Iterable[Rows]
) -> Iterator[Tensor]:
    batches, asked = tee(batches)
    chosen = data.DataLoader(
        loader.dataset,
        batch_sampler=(batch.tolist() for batch in batches),
        collate_fn=loader.collate_fn,
        num_workers=loader.num_workers,
        worker_init_fn=loader.worker_init_fn,
        multiprocessing_context=loader.multiprocessing_context,
        generator=torch.Generator().manual_seed(seed),
    )
    for batch, rows in zip(chosen, asked, strict=True):
        match batch:
            case [Tensor() as x, Tensor() as x_next]:
                pairs = _stack(x, x_next)
            case _:
                raise TypeError("the DataLoader must yield the two tensors (x, x_next)")
        if pairs.is_floating_point() and not all(end.isfinite() for end in pairs.aminmax()):
            row = rows[int((~pairs.isfinite()).nonzero()[0, 1])]
            raise ValueError(f"item {row} of the DataLoader's dataset holds NaN or infinity")
        yield pairs


def _stack(x: Tensor, x_next: Tensor) -> Tensor:
    if x.shape != x_next.shape:
        raise ValueError(
            f"the two observations of a pair must have one shape, "
            f"not {tuple(x.shape[1:])} and {tuple(x_next.shape[1:])}"
        )
    return torch.stack((x, x_next))
