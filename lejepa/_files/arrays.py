"""The one reader and writer of users' arrays.

A source is `FILE`, or `FILE:KEY` for one of a file's arrays or for some of a table's columns.
Arrays come back as finite floating-point tensors with the samples along the first axis. They may
be read-only memory maps, and they keep half precision. Whatever is left out of a file is named on
standard error. Tables that are read with one `Matching` must list their samples in one order.
"""

import io
import math
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
from numpy.lib import format as npy
from torch import Tensor

from lejepa._files.atomic import atomic_path
from lejepa._files.containers import CONTAINERS, open_container
from lejepa._files.matching import Matching
from lejepa._files.tensor_files import write_tensors
from lejepa._inputs import Array, as_tensor, require_finite, require_same_rows

TABLES = (".csv", ".tsv", ".txt")
SUFFIXES = (*CONTAINERS, *TABLES)
MAX_FEATURES = 2**24
MAX_VALUES = 2**36
_MAX_VALUES_IN_MEMORY = 2**25


def read_array(source: str | Path, matching: Matching | None = None) -> Tensor:
    """The array that `source` names, with two axes or more. A vector becomes one column."""
    return read_matched(source, matching=matching)[0]


def read_matched(*sources: str | Path, matching: Matching | None = None) -> list[Tensor]:
    """One array from each source, all with the same number of rows."""
    notes: list[str] = []
    matching = matching or Matching()
    arrays = {str(source): _read(source, notes, matching) for source in sources}
    require_same_rows(**arrays)
    _tell(notes)
    return [arrays[str(source)] for source in sources]


def read_layers(source: str | Path, matching: Matching | None = None) -> dict[str, Tensor]:
    """Every array of a file, by key and in natural order, with the same number of rows.

    A source that names one array gives it under its key, or else under the file's name.
    """
    path, key = _split(source)
    if key is not None or path.suffix.lower() in TABLES:
        return {key or path.name: read_array(source, matching)}
    loaders = open_container(path)
    if len(loaders) == 1:
        return {next(iter(loaders)) or path.name: read_array(source)}
    layers = {key: _features(f"{path}:{key}", loaders[key]()) for key in _natural(loaders)}
    require_same_rows(**{f"{path}:{key}": layer for key, layer in layers.items()})
    return layers


def read_labels(
    source: str | Path, rows: int, matching: Matching | None = None
) -> npt.NDArray[Any]:
    """A vector of `rows` class labels, as strings or int64."""
    path, key = _split(source)
    notes: list[str] = []
    if path.suffix.lower() in TABLES:
        from lejepa._files.tables import table_labels

        labels = table_labels(path, key, rows, notes, matching or Matching())
    else:
        stored = _pick(path, key)
        if isinstance(stored, Tensor):
            stored = (stored.double() if stored.is_floating_point() else stored).numpy()
        labels = stored[:, 0] if stored.shape[1:] == (1,) else stored
    if labels.ndim != 1:
        raise ValueError(f"{source} must hold one label a sample, and has shape {labels.shape}")
    if len(labels) != rows:
        raise ValueError(f"{source} has {len(labels)} labels for {rows} samples")
    if (
        labels.dtype.kind == "f"
        and not (whole := np.isfinite(labels) & (labels == labels.round())).all()
    ):
        row = whole.argmin()
        raise ValueError(f"{source}: {labels[row]} in row {row} (counting from 0) is not a class")
    _tell(notes)
    return labels.astype(np.int64 if labels.dtype.kind in "biuf" else str)


def require_array_suffix(path: Path) -> None:
    """Refuse an unknown format. Call it before long work whose result goes to `write_array`."""
    if path.suffix.lower() not in SUFFIXES:
        raise ValueError(f"{path}: unknown format; the name must end in {', '.join(SUFFIXES)}")


def write_array(path: Path, matrix: Tensor) -> None:
    """Write atomically, in the format of the suffix. The array, or its columns, are named h."""
    require_array_suffix(path)
    suffix = path.suffix.lower()
    matrix = matrix.detach().cpu().contiguous()
    if suffix == ".safetensors":
        write_tensors(path, {"h": matrix})
        return
    values = (matrix.float() if matrix.dtype == torch.bfloat16 else matrix).numpy()
    # NumPy and torch would hide why a write failed, so they are not left to write for themselves.
    with atomic_path(path) as staged, staged.open("wb") as file:
        if suffix == ".npy":
            npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(values))
            file.write(values.data)
        elif suffix == ".npz":
            np.savez(file, allow_pickle=False, h=values)
        elif suffix in TABLES:
            separator = "," if suffix == ".csv" else "\t"
            header = separator.join(f"h{column}" for column in range(values.shape[1]))
            digits = "%.17g" if values.dtype == np.float64 else "%.9g"
            np.savetxt(file, values, digits, separator, header=header, comments="")
        else:
            saved = io.BytesIO()
            torch.save(matrix.clone(), saved)  # A view would bring its whole storage along.
            file.write(saved.getbuffer())


def _split(source: str | Path) -> tuple[Path, str | None]:
    """The file and the key, either of which may hold colons itself."""
    path, key = Path(source), None
    suffixes = "|".join(map(re.escape, SUFFIXES))
    keyed = re.fullmatch(rf"(.*?(?:{suffixes})):(.+)", str(source), re.IGNORECASE)
    if keyed and not path.is_file():
        path, key = Path(keyed[1]), keyed[2]
    if not path.is_file():
        raise FileNotFoundError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    require_array_suffix(path)
    return path, key


def _read(source: str | Path, notes: list[str], matching: Matching) -> Tensor:
    path, key = _split(source)
    if path.suffix.lower() in TABLES:
        from lejepa._files.tables import table_features  # pandas is slow to import.

        return _features(str(source), table_features(path, key, notes, matching))
    return _features(str(source), _pick(path, key))


def _pick(path: Path, key: str | None) -> Array:
    loaders = open_container(path)
    if key is None and len(loaders) == 1:
        (key,) = loaders
    if key in loaders:
        return loaders[key]()
    if "" in loaders:
        raise ValueError(f"{path} holds one array with no key, so leave out ':{key}'")
    problem = "holds several arrays" if key is None else f"has no array {key!r}"
    raise ValueError(
        f"{path} {problem}; write {path}:KEY with one of {', '.join(_natural(loaders))}"
    )


def _natural(keys: dict[str, Any]) -> list[str]:
    """Sorted so that layer2 comes before layer10."""
    return sorted(keys, key=lambda key: re.sub(r"\d+", lambda digits: digits[0].zfill(20), key))


def _features(name: str, stored: Array) -> Tensor:
    shape = tuple(stored.shape)
    if not shape or 0 in shape:
        raise ValueError(f"{name} holds no samples: its shape is {shape}")
    if math.prod(shape[1:]) > MAX_FEATURES or math.prod(shape) > MAX_VALUES:
        raise ValueError(
            f"{name} has shape {shape}, past the limits of {MAX_FEATURES:,} values a row "
            f"and {MAX_VALUES:,} in all"
        )
    x = _as_floats(name, stored)
    require_finite(name, x)
    return x[:, None] if x.ndim == 1 else x


def _as_floats(name: str, stored: Array) -> Tensor:
    """Floats of 16 to 64 bits stay in place, and other real numbers are widened to floats."""
    if isinstance(stored, Tensor):
        if stored.is_floating_point():
            return stored if stored.itemsize > 1 else stored.to(torch.bfloat16)
        stored = stored.numpy()
    if stored.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {stored.dtype}")
    if stored.dtype in (np.float16, np.float32, np.float64):
        return as_tensor(name, stored)
    dtype = np.float32 if np.can_cast(stored.dtype, np.float32) else np.float64
    if stored.size <= _MAX_VALUES_IN_MEMORY:
        return torch.from_numpy(np.array(stored, dtype))
    with tempfile.TemporaryFile() as file:
        widened = np.memmap(file, dtype, "w+", shape=stored.shape)
    widened[:] = stored
    return torch.from_numpy(widened)


def _tell(notes: list[str]) -> None:
    for note in dict.fromkeys(notes):
        print(f"note: {note}", file=sys.stderr)
