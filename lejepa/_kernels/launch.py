"""Compile and cache a Numba kernel, run it on torch's threads, and allocate what it writes."""

import functools
import hashlib
import math
import struct
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
import torch
from numba import types
from torch import Tensor

from lejepa._kernels.simd import PROCESSOR
from lejepa._kernels.threads import parallel_for

_REALS = {torch.float32: types.float32, torch.float64: types.float64}
_HUGE_PAGES_FROM = 2**22
_CPU = torch.device("cpu")


def kernel(fields: str) -> Callable[[Callable[[int, int, Any], None]], Callable[..., None]]:
    """Turn `body(begin, end, pointer)` into `run(dtype, tasks, grain, *arguments)`.

    `run` covers `range(tasks)` with ranges of `grain` tasks or more. `pointer[0]` is the tuple of
    arguments, which has a letter each in `fields`: P for the address of contiguous `dtype` data,
    D for that of float64 data, q for an integer and d for a float.
    """
    pack = struct.Struct(fields.replace("D", "P")).pack

    def decorate(body: Callable[[int, int, Any], None]) -> Callable[..., None]:
        compiled = functools.cache(functools.partial(_compile, body, fields))

        def run(dtype: torch.dtype, tasks: int, grain: int, *arguments: float) -> None:
            parallel_for(tasks, grain, compiled(dtype).address, pack(*arguments))

        return run

    return decorate


def _compile(body: Callable[[int, int, Any], None], fields: str, dtype: torch.dtype) -> Any:
    kinds = {
        "P": types.CPointer(_REALS[dtype]),
        "D": types.CPointer(types.float64),
        "q": types.int64,
        "d": types.float64,
    }
    arguments = types.CPointer(types.Tuple([kinds[letter] for letter in fields]))
    signature = types.void(types.int64, types.int64, arguments)
    build = functools.partial(numba.cfunc, signature, error_model="numpy")
    # Numba numbers the variants of one name without a lock, so two processes that compile at once
    # can swap their files. With a name for each variant, all writers of a file write the same code.
    variant = FunctionType(body.__code__, body.__globals__)
    variant.__qualname__ = f"{body.__name__}_{_REALS[dtype]}_{_fingerprint()}"
    try:
        return build(cache=True)(variant)
    except Exception:  # The cache is read-only, full or damaged. Any other fault comes up again.
        return build()(variant)


@functools.cache
def _fingerprint() -> str:
    """What the machine code depends on. Numba itself watches no file but the kernel's own."""
    folder = Path(__file__).parent
    paths = *sorted(folder.glob("cpu*.py")), folder / "plain.py", folder / "simd.py"
    sources = [path.read_bytes() for path in paths]
    return hashlib.sha256(repr((sources, PROCESSOR, numba.__version__)).encode()).hexdigest()[:16]


def allocate(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    """`torch.empty`. NumPy asks for huge pages, and so saves most of a large call's faults."""
    size = math.prod(shape) * dtype.itemsize
    if size < _HUGE_PAGES_FROM:
        return torch.empty(*shape, dtype=dtype, device=_CPU)
    memory = np.empty(size + 64, np.uint8)
    aligned = memory[-memory.ctypes.data % 64 :][:size]
    return torch.from_numpy(aligned.view(f"f{dtype.itemsize}").reshape(shape))
