"""Writing an array in the format that the user's file name asks for."""

import io
from pathlib import Path

import numpy as np
import torch
from numpy.lib import format as npy
from torch import Tensor

from lejepa._files.atomic import atomic_path
from lejepa._files.tensor_files import write_tensors

_TEXT = (".csv", ".tsv", ".txt")
WRITTEN_SUFFIXES = (".npy", ".npz", ".safetensors", ".pt", ".pth", *_TEXT)


def require_array_suffix(path: Path) -> None:
    """Refuse an unknown format. Call it before long work whose result goes to `write_array`."""
    if path.suffix.lower() not in WRITTEN_SUFFIXES:
        raise ValueError(
            f"{path}: unknown format; the name must end in {', '.join(WRITTEN_SUFFIXES)}"
        )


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
        elif suffix in _TEXT:
            separator = "," if suffix == ".csv" else "\t"
            header = separator.join(f"h{column}" for column in range(values.shape[1]))
            digits = "%.17g" if values.dtype == np.float64 else "%.9g"
            np.savetxt(file, values, digits, separator, header=header, comments="")
        else:
            saved = io.BytesIO()
            torch.save(matrix.clone(), saved)  # A view would bring its whole storage along.
            file.write(saved.getbuffer())
