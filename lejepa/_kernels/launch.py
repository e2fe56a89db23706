"""Run a Numba kernel on torch's own threads, and allocate what it writes.

A second thread pool would fight torch's for the cores, and not all of Numba's survive a fork or
two callers at once. `torch_parallel_for`, from torch's stable C interface, obeys
`torch.set_num_threads` and is as safe as any torch operator.
"""

import ctypes
import functools
import math
import struct
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from numba import types
from torch import Tensor

_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)
_LIBRARY = next((Path(torch.__file__).parent / "lib").glob("*torch_cpu.[sd]*"))
_parallel_for = ctypes.CDLL(str(_LIBRARY)).torch_parallel_for
_parallel_for.argtypes = [*[ctypes.c_int64] * 3, ctypes.c_void_p, ctypes.c_char_p]

# The files whose functions are inlined into kernels elsewhere.
_INLINED_VERSION = zlib.crc32(
    b"".join(Path(__file__).with_name(name).read_bytes() for name in ("simd.py", "cpu_matmul.py"))
)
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
        # Numba's cache goes by the name, and watches no file but the kernel's own.
        body.__qualname__ += f"_{_INLINED_VERSION}"
        compiled = functools.cache(functools.partial(_compile, body, fields))

        def run(dtype: torch.dtype, tasks: int, grain: int, *arguments: float) -> None:
            _parallel_for(0, tasks, grain, compiled(dtype).address, pack(*arguments))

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
    try:
        return build(cache=True)(body)
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        return build()(body)


def in_parallel(function: Callable[[Tensor], Tensor], items: Sequence[Tensor]) -> list[Tensor]:
    """`map` on torch's threads. LAPACK's eigensolvers gain nothing from threads of their own."""
    results, errors = {}, []

    def run(begin: int, end: int, _: Any) -> None:
        try:
            for i in range(begin, end):
                results[i] = function(items[i])
        except BaseException as error:  # ctypes would drop it, even Ctrl-C.
            errors.append(error)

    _parallel_for(0, len(items), 1, _CALLBACK(run), None)
    if errors:
        raise errors[0]
    return [results[i] for i in range(len(items))]


def allocate(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    """`torch.empty`. NumPy asks for huge pages, and so saves most of a large call's faults."""
    size = math.prod(shape) * dtype.itemsize
    if size < _HUGE_PAGES_FROM:
        return torch.empty(*shape, dtype=dtype, device=_CPU)
    memory = np.empty(size + 64, np.uint8)
    aligned = memory[-memory.ctypes.data % 64 :][:size]
    return torch.from_numpy(aligned.view(f"f{dtype.itemsize}").reshape(shape))
