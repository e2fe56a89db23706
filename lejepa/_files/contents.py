"""Which arrays of a file are embeddings, and which are saved beside them."""

import math
import re
from fnmatch import fnmatchcase

import numpy as np
import torch
from torch import Tensor

from lejepa._files import names as named
from lejepa._files.containers import Container, Stored
from lejepa._files.formats import Source
from lejepa._files.matching import Ids
from lejepa._inputs import Array, as_tensor, require_memory


def embedding_keys(source: Source, arrays: Container, notes: list[str]) -> list[str]:
    """The keys that the source lists, or else those of all the arrays that may be embeddings."""
    keys = named.natural(arrays)
    if source.key is not None:
        if "" in arrays:
            raise ValueError(
                f"{source.path} holds one array with no key, so leave out ':{source.key}'"
            )
        key = source.key if source.key in arrays else source.key.strip("/")
        inside = [known for known in keys if known.startswith((f"{key}.", f"{key}/"))]
        if key in arrays or not inside:
            return [keys[j] for j in named.choose(source.path, key, keys, "array")]
        keys = inside
    if len(keys) == 1:
        return keys
    usable = [key for key in keys if not _is_beside(key, arrays[key])]
    kept = [key for key in usable if len(arrays[key].shape) > 1] or usable or keys
    if left_out := [key for key in keys if key not in set(kept)] if len(kept) < len(keys) else []:
        notes.append(f"{source.path}: left out {named.listed(left_out)} (not embeddings)")
    return kept


def one_array(source: Source, arrays: Container, notes: list[str]) -> tuple[Stored, list[Ids]]:
    """The array that the source names, and the keys of its rows if a `*` joined several."""
    if source.key and "*" in source.key and source.key not in arrays:
        return _joined(source, arrays)
    keys = embedding_keys(source, arrays, notes)
    if len(keys) > 1:
        raise ValueError(several_arrays(source, arrays, keys))
    return arrays[keys[0]], []


def several_arrays(source: Source, arrays: Container, keys: list[str]) -> str:
    """The refusal for a source that could mean any of `keys`."""
    message = f"{source.path} holds several arrays; write {source.file}KEY with one of "
    message += named.listed(keys, 24)
    if len({arrays[key].shape[1:] or arrays[key].shape for key in keys}) == 1:
        stems = {re.sub(r"\d+", "*", key) for key in keys}
        pattern = stems.pop() if len(stems) == 1 else "*"
        message += f", or '{source.file}{pattern}' if they are the rows or batches of one array"
    return message


def label_array(source: Source, arrays: Container, notes: list[str]) -> Stored:
    """The array that the source names, or else the one that is called labels or the like."""
    keys = [key for key in arrays if named.LABEL.fullmatch(key) or key == "y"]
    if source.key is None and len(arrays) > 1:
        if len(keys) != 1:
            raise ValueError(several_arrays(source, arrays, named.natural(arrays)))
        notes.append(f"{source.path}: took the labels from {keys[0]}")
        return arrays[keys[0]]
    return one_array(source, arrays, notes)[0]


def array_ids(arrays: Container, rows: int, key: str | None) -> list[Ids]:
    """The vectors with an entry for each row that are text, or are named as an index.

    Those of another group, such as test/ids for train/h, are of other samples.
    """
    ids = []
    for name, stored in arrays.items():
        group = re.sub(r"[^./]*$", "", name)
        if stored.shape not in ((rows,), (rows, 1)) or not (key or group).startswith(group):
            continue
        is_label = named.LABEL.fullmatch(name) or name in (key, "y")
        if stored.content == "pickled" and not is_label:
            ids.append(Ids(name, None))
        elif stored.content == "text" or (
            stored.content == "integers" and name and named.INDEX.fullmatch(name)
        ):
            ids.append(Ids(name, as_numpy(stored.load()).ravel().astype(str).tolist()))
    return ids


def as_numpy(array: Array) -> np.ndarray:
    if isinstance(array, Tensor):
        return (array.double() if array.is_floating_point() else array).numpy()
    return np.char.decode(array, "utf-8", "backslashreplace") if array.dtype.kind == "S" else array


def _is_beside(key: str, stored: Stored) -> bool:
    """Whether an array is metadata, ids, labels or a mask."""
    if stored.content == "pickled" and len(stored.shape) > 1:
        return False
    if stored.content not in ("floats", "integers") or math.prod(stored.shape) <= 1:
        return True
    if stored.content == "floats" and len(stored.shape) > 1:
        return bool(named.MASK.fullmatch(key) or re.fullmatch(r"(.*[\W_])?labels?", key, re.I))
    return any(names.fullmatch(key) for names in (named.INDEX, named.LABEL, named.MASK))


def _joined(source: Source, arrays: Container) -> tuple[Stored, list[Ids]]:
    """The arrays whose keys fit a pattern, as one: vectors are rows, and the rest are batches."""
    keys = [key for key in named.natural(arrays) if fnmatchcase(key, source.key or "")]
    if not keys:
        raise ValueError(f"{source.path} has no array {source.key!r}")
    parts = [arrays[key] for key in keys]
    are_rows = len(parts[0].shape) == 1
    shapes = [(1, *part.shape) if are_rows else part.shape for part in parts]
    for key, part, shape in zip(keys, parts, shapes, strict=True):
        if shape[1:] != shapes[0][1:] or part.content != parts[0].content or not shape:
            raise ValueError(
                f"{source.path}: {key} holds {part.content} of shape {part.shape}, and does not "
                f"go with {keys[0]}, which holds {parts[0].content} of shape {parts[0].shape}"
            )
    whole = (sum(shape[0] for shape in shapes), *shapes[0][1:])

    def load() -> Array:
        require_memory(f"joining {source.file}{source.key}", 8 * math.prod(whole))
        loaded = (as_tensor(key, arrays[key].load(), integers=True) for key in keys)
        return torch.cat([part[None] if are_rows else part for part in loaded])

    return Stored(whole, parts[0].content, load), [Ids("the keys", keys)] * are_rows
