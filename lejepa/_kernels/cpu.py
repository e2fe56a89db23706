"""The CPU back end, in Numba.

The knots are evenly spaced, so one sine and cosine of θ = step·x give all the others, as
`cpu_waves` explains. A vector's lanes are directions. With few directions, it holds several
samples.
"""

import functools
import math
from typing import Any

import numpy as np
import torch
from numba import carray
from torch import Tensor

from lejepa._kernels.cpu_directions import directions
from lejepa._kernels.cpu_matmul import matmul
from lejepa._kernels.cpu_waves import BLOCK, ROWS, WIDTH, add_series, add_waves, get, tabulate
from lejepa._kernels.launch import allocate, kernel
from lejepa._kernels.simd import VECTOR_BYTES, inlined, lanes_of, scratch, store

__all__ = ["directions", "gradient", "matmul", "sums"]

# Samples are split into tasks of `_TASK` vectors, or longer ones once there are `_TASKS`. That
# depends on the shape alone, so results do not depend on the number of threads.
_TASK = 256
_TASKS = 64
# Vectors added in the input's precision before their sum moves to float64.
_RUN = 96
# Vectors that make a second thread worth waking.
_GRAIN = 64


@inlined
def _locate(task: int, samples: int, slices: int, parts: int, lanes: int) -> Any:
    """A task's view and part, its first direction and their number, and its span of x.flat."""
    tiles = -(-slices // lanes)
    view, part, column = task // tiles // parts, task // tiles % parts, task % tiles * lanes
    start = (view * samples + samples * part // parts) * slices + column
    stop = (view * samples + samples * (part + 1) // parts) * slices + column
    return view, part, column, min(lanes, slices - column), start, stop


@kernel("PDqqqqqqd")
def _sums(begin: int, end: int, arguments: Any) -> None:
    x_address, out_address, views, samples, slices, parts, fold, knots, step = arguments[0]
    x = carray(x_address, views * samples * slices)
    out = carray(out_address, (views, parts, 2, knots, slices))
    lanes, stride = lanes_of(x), fold * slices
    table = scratch(ROWS * WIDTH, x.dtype, lanes)
    recent, totals = scratch(2 * BLOCK, x.dtype, lanes), scratch(2 * BLOCK, np.float64, lanes)
    for task in range(begin, end):
        view, part, column, width, start, stop = _locate(task, samples, slices, parts, lanes)
        count = (stop - start) // slices
        out[view, part, 0, 0, column : column + width] = count
        out[view, part, 1, 0, column : column + width] = 0
        for knot in range(0, knots - 1, BLOCK):
            totals.fill(0)
            added = 0
            for run in range(start, stop, _RUN * stride):
                recent.fill(0)
                for first in range(run, min(stop, run + _RUN * stride), ROWS * stride):
                    rows = tabulate(table, x, (first, stop, stride), fold * width, step, knot)
                    add_waves(recent, table, rows)
                    added += rows * fold
                for k in range(2 * BLOCK):
                    for lane in range(lanes):
                        totals[k, lane] += recent[k, lane]
            for wave in range(2):
                # Each zero that filled the table has added 1 to the cosines.
                padding = (added - count) * (1 - wave)
                for k in range(min(BLOCK, knots - 1 - knot)):
                    row, source = out[view, part, wave, knot + k + 1, column:], wave * BLOCK + k
                    for lane in range(width):
                        row[lane] = totals[source, lane] - padding
                    for sample in range(1, fold):
                        for lane in range(width):
                            row[lane] += totals[source, sample * width + lane]


@kernel("PDPqqqqqqdd")
def _gradient(begin: int, end: int, arguments: Any) -> None:
    """Σₖ tₖ(bₖ·cos kθ − aₖ·sin kθ), where a and b are the gradients of the two kinds of sum."""
    x_address, grad_address, out_address = arguments[0][:3]
    views, samples, slices, parts, fold, knots, step, scale = arguments[0][3:]
    x = carray(x_address, views * samples * slices)
    out = carray(out_address, views * samples * slices)
    grad = carray(grad_address, (views, 2, knots, slices))
    lanes, stride, blocks = lanes_of(x), fold * slices, -(-(knots - 1) // BLOCK)
    table, results = scratch(ROWS * WIDTH, x.dtype, lanes), scratch(ROWS, x.dtype, lanes)
    terms = scratch(blocks * 2 * BLOCK, x.dtype, lanes).reshape(blocks, 2, BLOCK, lanes)
    terms.fill(0)
    for task in range(begin, end):
        view, _, column, width, start, stop = _locate(task, samples, slices, parts, lanes)
        for wave in range(2):
            for k in range(1, knots):
                row, factor = grad[view, 1 - wave, k, column:], (1 - 2 * wave) * k * step * scale
                for sample in range(fold):
                    target = terms[(k - 1) // BLOCK, wave, (k - 1) % BLOCK, sample * width :]
                    for lane in range(width):
                        target[lane] = row[lane] * factor
        for first in range(start, stop, ROWS * stride):
            results.fill(0)
            for block in range(blocks):
                rows = tabulate(table, x, (first, stop, stride), fold * width, step, block * BLOCK)
                add_series(results, terms[block], table, rows)
            for i, at in enumerate(range(first, min(stop, first + ROWS * stride), stride)):
                store(out, at, min(fold * width, stop - at), get(results, i))


@functools.lru_cache
def _plan(shape: torch.Size, itemsize: int) -> tuple[int, int, tuple[int, ...]]:
    """The number of tasks, those worth a thread, and (views, samples, slices, parts, fold)."""
    *leading, samples, slices = shape
    views, lanes = math.prod(leading), VECTOR_BYTES // itemsize
    # Samples in a vector. Each has to be added up at the end, which few samples do not repay.
    fold = max(1, min(lanes // slices, math.isqrt(samples)))
    vectors, tiles = max(-(-samples // fold), 1), views * -(-slices // lanes)
    parts = min(-(-vectors // _TASK), -(-_TASKS // tiles))
    return tiles * parts, _GRAIN * parts // vectors + 1, (views, samples, slices, parts, fold)


def sums(x: Tensor, knots: int, step: float) -> Tensor:
    x = x.contiguous()
    tasks, grain, sizes = _plan(x.shape, x.itemsize)
    views, _, slices, parts, _ = sizes
    out = allocate((views * parts, 2, knots, slices), torch.float64)
    _sums(x.dtype, tasks, grain, x.data_ptr(), out.data_ptr(), *sizes, knots, step)
    return out if parts == 1 else out.view(views, parts, 2, knots, slices).sum(1)


def gradient(x: Tensor, grad: Tensor, step: float, scale: float, overwrite: bool) -> Tensor:
    x, grad = x.contiguous(), grad.contiguous()
    tasks, grain, sizes = _plan(x.shape, x.itemsize)
    out = x if overwrite else allocate(x.shape, x.dtype)
    addresses = x.data_ptr(), grad.data_ptr(), out.data_ptr()
    _gradient(x.dtype, tasks, grain, *addresses, *sizes, grad.shape[2], step, scale)
    return out
