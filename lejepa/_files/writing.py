"""Writing an array in the format that the user's file name asks for."""

import csv
import io
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import numpy.typing as npt
import torch
from numpy.lib import format as npy
from torch import Tensor

from lejepa._files.atomic import atomic_path
from lejepa._files.formats import FORMATS, needing_extra
from lejepa._files.tensor_files import write_tensors

# Vectors that are saved with a matrix, such as the episode and the step of each row.
Beside: TypeAlias = Mapping[str, npt.NDArray[Any]]


def require_array_suffix(path: Path) -> None:
    """Refuse a format that cannot be written. Call it before long work that ends in a write."""
    if path.suffix.lower() not in WRITTEN_SUFFIXES:
        raise ValueError(
            f"{path}: unknown format; the name must end in {', '.join(WRITTEN_SUFFIXES)}"
        )
    if FORMATS[path.suffix.lower()].extra == "hdf5":
        with needing_extra(path, "hdf5"):
            import h5py  # noqa: F401


def is_table(path: Path) -> bool:
    """Whether `write_array` writes a table to this path."""
    require_array_suffix(path)
    return FORMATS[path.suffix.lower()].is_table


def write_array(path: Path, matrix: Tensor, beside: Beside | None = None) -> None:
    """Write atomically, in the format of the suffix. The array, or its columns, are named h.

    The vectors `beside` it become the first columns of a table, or further arrays.
    """
    require_array_suffix(path)
    suffix, matrix, beside = path.suffix.lower(), matrix.detach().cpu().contiguous(), beside or {}
    unfit = [
        name
        for name, vector in beside.items()
        if suffix == ".npy" or (suffix == ".safetensors" and vector.dtype.kind == "U")
    ]
    if unfit:
        raise ValueError(f"{path} cannot hold {unfit[0]} beside the array; write a .npz or a table")
    if FORMATS[suffix].is_table and matrix.ndim != 2:
        raise ValueError(
            f"{path} cannot hold an array of shape {tuple(matrix.shape)}; write a .npz"
        )
    if suffix == ".safetensors":
        write_tensors(path, {"h": matrix} | {k: torch.tensor(v) for k, v in beside.items()})
        return
    # The libraries would hide why a write failed, so they are not left to open the file.
    with atomic_path(path) as staged, staged.open("wb+") as file:
        _WRITERS[suffix](file, matrix, beside)


def as_inert_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a user's text as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _values(matrix: Tensor) -> npt.NDArray[Any]:
    return (matrix.float() if matrix.dtype == torch.bfloat16 else matrix).numpy()


def _npy(file: IO[bytes], matrix: Tensor, _: Beside) -> None:
    values = _values(matrix)
    npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(values))
    file.write(values.data)


def _npz(file: IO[bytes], matrix: Tensor, beside: Beside) -> None:
    np.savez(file, allow_pickle=False, h=_values(matrix), **beside)


def _checkpoint(file: IO[bytes], matrix: Tensor, beside: Beside) -> None:
    matrix = matrix.clone()  # A view would bring its whole storage along.
    others = {k: v.tolist() if v.dtype.kind == "U" else torch.tensor(v) for k, v in beside.items()}
    torch.save({"h": matrix} | others if others else matrix, saved := io.BytesIO())
    file.write(saved.getbuffer())


def _hdf5(file: IO[bytes], matrix: Tensor, beside: Beside) -> None:
    import h5py

    with h5py.File(saved := io.BytesIO(), "w") as arrays:
        for name, values in {"h": _values(matrix), **beside}.items():
            is_text = values.dtype.kind == "U"
            arrays[name] = values.astype(h5py.string_dtype()) if is_text else values
    file.write(saved.getbuffer())


def _arrow_table(matrix: Tensor, beside: Beside) -> Any:
    import pyarrow as pa

    columns = _values(matrix if matrix.itemsize > 2 else matrix.float()).T
    return pa.table({**beside, **{f"h{j}": column for j, column in enumerate(columns)}})


def _parquet(file: IO[bytes], matrix: Tensor, beside: Beside) -> None:
    import pyarrow.parquet

    pyarrow.parquet.write_table(_arrow_table(matrix, beside), file)


def _text(separator: str, file: IO[bytes], matrix: Tensor, beside: Beside) -> None:
    import pyarrow.csv

    inert = {
        as_inert_text(name): np.array(list(map(as_inert_text, v))) if v.dtype.kind == "U" else v
        for name, v in beside.items()
    }
    table = _arrow_table(matrix, inert)
    csv.writer(header := io.StringIO(), delimiter=separator, lineterminator="\n").writerow(
        table.column_names
    )
    file.write(header.getvalue().encode())
    pyarrow.csv.write_csv(
        table, file, pyarrow.csv.WriteOptions(include_header=False, delimiter=separator)
    )


_WRITERS: dict[str, Callable[[IO[bytes], Tensor, Beside], None]] = {
    ".npy": _npy,
    ".npz": _npz,
    ".pt": _checkpoint,
    ".pth": _checkpoint,
    ".h5": _hdf5,
    ".hdf5": _hdf5,
    ".parquet": _parquet,
    ".csv": partial(_text, ","),
    ".tsv": partial(_text, "\t"),
    ".txt": partial(_text, "\t"),
}
WRITTEN_SUFFIXES = (".safetensors", *_WRITERS)
