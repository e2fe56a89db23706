"""The CPU back end, in Numba.

The knots are evenly spaced, so one sine and cosine of θ = step·x give all the others by angle
addition. A vector's lanes are directions. With few directions, it holds several samples.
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
from lejepa._kernels.launch import allocate, kernel
from lejepa._kernels.simd import (
    VECTOR_BYTES,
    fma,
    inlined,
    load,
    prefetch,
    scratch,
    store,
    unit_rotation,
)

__all__ = ["directions", "gradient", "matmul", "sums"]

# Samples are split into tasks of `_TASK` vectors, or longer ones once there are `_TASKS`. That
# depends on the shape alone, so results do not depend on the number of threads.
_TASK = 256
_TASKS = 64
# Vectors added in the input's precision before their sum moves to float64.
_RUN = 64
# Vectors that make a second thread worth waking.
_GRAIN = 64


@inlined
def _rotate(cos: Any, sin: Any, cos_less_one: Any, unit_sin: Any) -> Any:
    """(cos α, sin α) → (cos(α + θ), sin(α + θ)), given cos θ − 1 and sin θ."""
    return (
        fma(sin, unit_sin * -1.0, fma(cos, cos_less_one, cos)),
        fma(cos, unit_sin, fma(sin, cos_less_one, sin)),
    )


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
    out = carray(out_address, (views, parts, 2 * knots, slices))
    lanes, stride = VECTOR_BYTES // x.itemsize, fold * slices
    ones = np.ones(lanes, x.dtype)
    recent, totals = scratch(2 * knots, x.dtype, lanes), scratch(2 * knots, np.float64, lanes)
    for task in range(begin, end):
        view, part, column, width, start, stop = _locate(task, samples, slices, parts, lanes)
        totals.fill(0)
        for run in range(start, stop, _RUN * stride):
            recent.fill(0)
            for at in range(run, min(stop, run + _RUN * stride), stride):
                prefetch(x, at + 4 * stride)
                count = min(fold * width, stop - at)
                cos_less_one, unit_sin = unit_rotation(load(x, at, count) * step, x.itemsize)
                # Unused lanes start at (0, 0), and stay there.
                cos, sin = load(ones, 0, count), load(ones, 0, 0)
                for k in range(knots):
                    of_cos, of_sin = k * lanes, (knots + k) * lanes
                    store(recent, of_cos, lanes, load(recent, of_cos, lanes) + cos)
                    store(recent, of_sin, lanes, load(recent, of_sin, lanes) + sin)
                    cos, sin = _rotate(cos, sin, cos_less_one, unit_sin)
            for k in range(2 * knots):
                for lane in range(lanes):
                    totals[k, lane] += recent[k, lane]
        for k in range(2 * knots):
            row = out[view, part, k, column:]
            for lane in range(width):
                row[lane] = totals[k, lane]
            for sample in range(1, fold):
                for lane in range(width):
                    row[lane] += totals[k, sample * width + lane]


@kernel("PDPqqqqqqdd")
def _gradient(begin: int, end: int, arguments: Any) -> None:
    x_address, grad_address, out_address = arguments[0][:3]
    views, samples, slices, parts, fold, knots, step, scale = arguments[0][3:]
    x = carray(x_address, views * samples * slices)
    out = carray(out_address, views * samples * slices)
    grad = carray(grad_address, (views, 2 * knots, slices))
    lanes, stride = VECTOR_BYTES // x.itemsize, fold * slices
    terms = scratch(2 * knots, x.dtype, lanes)
    terms.fill(0)
    for task in range(begin, end):
        view, _, column, width, start, stop = _locate(task, samples, slices, parts, lanes)
        for k in range(2 * knots):
            row, factor = grad[view, k, column:], k % knots * step * scale
            for sample in range(fold):
                target = terms[k, sample * width :]
                for lane in range(width):
                    target[lane] = row[lane] * factor
        for at in range(start, stop, stride):
            prefetch(x, at + 4 * stride)
            prefetch(out, at + 4 * stride)
            count = min(fold * width, stop - at)
            cos_less_one, sin = unit_rotation(load(x, at, count) * step, x.itemsize)
            cos = cos_less_one + 1
            # With a and b the gradients of the cosine and sine sums, the result is the real part
            # of Σₖ tₖ(bₖ + i·aₖ)·zᵏ at z = exp(iθ): Horner's rule.
            imag = load(terms, (knots - 1) * lanes, lanes)
            real = load(terms, (2 * knots - 1) * lanes, lanes)
            for k in range(knots - 2, -1, -1):
                a, b = load(terms, k * lanes, lanes), load(terms, (knots + k) * lanes, lanes)
                real, imag = (
                    fma(real, cos, fma(imag, sin * -1.0, b)),
                    fma(real, sin, fma(imag, cos, a)),
                )
            store(out, at, count, real)


@functools.lru_cache
def _plan(shape: torch.Size, itemsize: int) -> tuple[int, int, tuple[int, ...]]:
    """The number of tasks, those worth a thread, and (views, samples, slices, parts, fold)."""
    *leading, samples, slices = shape
    views, lanes = math.prod(leading), VECTOR_BYTES // itemsize
    # Samples in a vector. Each has to be added up at the end, which few samples do not repay.
    fold = max(1, min(lanes // slices, math.isqrt(samples)))
    vectors, tiles = samples // fold + 1, views * -(-slices // lanes)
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
