"""Run C functions on torch's own threads.

A second thread pool would fight torch's for the cores, and not all of Numba's survive a fork or
two callers at once. torch's threads obey `torch.set_num_threads`, and are as safe as any operator.
"""

import ctypes
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from lejepa._kernels.torch_internals import c_function

_Body = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)
_Worker = ctypes.CFUNCTYPE(None, ctypes.c_void_p)

# The first is in torch's stable C interface from version 2.10, and the second is OpenMP's.
_torch_parallel_for, _openmp_parallel = map(c_function, ("torch_parallel_for", "GOMP_parallel"))
if _torch_parallel_for:
    _torch_parallel_for.argtypes = [*[ctypes.c_int64] * 3, ctypes.c_void_p, ctypes.c_char_p]
if _openmp_parallel:
    _openmp_parallel.argtypes = [_Worker, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint]


def parallel_for(tasks: int, grain: int, address: int, data: bytes) -> None:
    """Cover `range(tasks)` with calls of the C function `void (begin, end, data)` at `address`.

    Another thread joins only for every `grain` tasks.
    """
    if _torch_parallel_for:
        if _torch_parallel_for(0, tasks, grain, address, data):
            raise RuntimeError("torch could not start its threads")
        return
    body, threads = _Body(address), min(torch.get_num_threads(), -(-tasks // grain))
    if threads <= 1 or not _openmp_parallel:
        body(0, tasks, data)
        return
    ranges = pairwise([tasks * thread // threads for thread in range(threads + 1)])

    def work(_: Any) -> None:
        for begin, end in ranges:
            body(begin, end, data)

    _openmp_parallel(_Worker(work), None, torch.get_num_threads(), 0)


def in_parallel(function: Callable[[Tensor], Tensor], items: Sequence[Tensor]) -> list[Tensor]:
    """`map` on torch's threads. LAPACK's eigensolvers gain nothing from threads of their own."""
    results, errors = {}, []

    @_Body
    def run(begin: int, end: int, _: Any) -> None:
        try:
            for i in range(begin, end):
                results[i] = function(items[i])
        except BaseException as error:  # ctypes would drop it, even Ctrl-C.
            errors.append(error)

    parallel_for(len(items), 1, ctypes.cast(run, ctypes.c_void_p).value or 0, b"")
    if errors:
        raise errors[0]
    return [results[i] for i in range(len(items))]
