"""Users' batches: the ways to take samples from one, and whether their order repeats."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.utils import data

from lejepa.similarity._hooks import first_tensor

# Maps positions to a batch of the same form that holds the samples at those positions.
Selector: TypeAlias = Callable[[list[int]], Any]

_SHUFFLES = (
    "these batches change from one pass to the next, as when a DataLoader shuffles, so the rows "
    "would match no other model's; use shuffle=False, or compare_models, which gives both models "
    "the same batches"
)


def selectors(batch: Any, own_forward: bool) -> Iterator[Selector]:
    """One for each place where the batch may hold its samples, the usual place first."""
    if own_forward and isinstance(batch, list | tuple) and batch:
        if len({(type(item), getattr(item, "ndim", None)) for item in batch}) == 1:
            yield partial(_items, batch)
        if first_tensor(batch) is None and not isinstance(batch[0], list | tuple | np.ndarray):
            return
    for axis, length in enumerate(next(_shapes(batch), ())[:2]):
        yield partial(_select, batch, axis, length)


def rebuilt(original: Any, parts: Mapping[Any, Any]) -> Any:
    """A copy of a tuple, list or dict, with `parts` at their keys or positions."""
    result: Any = list(original) if isinstance(original, tuple) else copy(original)
    for key, part in parts.items():
        result[key] = part
    return getattr(original, "_make", tuple)(result) if isinstance(original, tuple) else result


def entries(value: Any) -> Iterable[tuple[Any, Any]]:
    return value.items() if isinstance(value, Mapping) else enumerate(value)


def _items(items: Sequence[Any], positions: list[int]) -> list[Any]:
    return [items[position % len(items)] for position in positions]


def _is_column(value: Any) -> bool:
    """Whether this is a list with an entry for each sample, such as a text or a label."""
    nested = Tensor, np.ndarray, Mapping, list, tuple
    return isinstance(value, list | tuple) and not any(isinstance(item, nested) for item in value)


def _shapes(value: Any) -> Iterator[tuple[int, ...]]:
    if isinstance(value, Tensor | np.ndarray):
        yield tuple(value.shape)
    elif _is_column(value):
        yield (len(value),)
    elif isinstance(value, Mapping | list | tuple):
        for key, part in entries(value):
            yield from filter(None, () if "mask" in str(key) else _shapes(part))


def _select(value: Any, axis: int, length: int, positions: list[int]) -> Any:
    if isinstance(value, Tensor | np.ndarray):
        if tuple(value.shape[axis : axis + 1]) == (length,):
            return value[(slice(None),) * axis + ([p % length for p in positions],)]
        return _select(value, 0, length, positions) if axis and value.ndim == 1 else value
    if _is_column(value):
        return _items(value, positions) if len(value) == length else value
    if not isinstance(value, Mapping | list | tuple):
        return value
    # torch's padding masks have their samples first, even for a sequence-first model.
    parts = {
        key: _select(part, 0 if str(key).endswith("padding_mask") else axis, length, positions)
        for key, part in entries(value)
    }
    return rebuilt(value, parts)


def in_fixed_order(batches: Iterable[Any]) -> Iterator[Any]:
    """The batches, which are refused if a second pass would give other ones."""
    if isinstance(batches, data.DataLoader) and not isinstance(
        batches.dataset, data.IterableDataset
    ):
        # Indices are cheap to draw twice, and tell shuffling from random augmentation.
        sampler = batches.sampler if batches.batch_sampler is None else batches.batch_sampler
        if not isinstance(sampler, Iterator) and _indices(sampler) != _indices(sampler):
            raise ValueError(_SHUFFLES)
        yield from batches
        return
    first = None
    for index, batch in enumerate(batches):
        if index == 0 and (first := first_tensor(batch)) is not None:
            first = first.clone()
        yield batch
    # A second pass starts only now, so that a source that can be read once loses nothing.
    if first is None or (again := first_tensor(next(iter(batches), None))) is None:
        return
    if again.shape != first.shape or not torch.allclose(again, first, 0, 0, equal_nan=True):
        raise ValueError(_SHUFFLES)


def _indices(sampler: Iterable[Any]) -> list[Any]:
    return [index if isinstance(index, int) else np.asarray(index).tolist() for index in sampler]
