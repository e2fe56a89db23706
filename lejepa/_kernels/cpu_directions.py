"""`plain.directions` in Numba."""

import math
from typing import Any

import numpy as np
import torch
from numba import carray
from torch import Tensor

from lejepa._kernels.launch import allocate, kernel
from lejepa._kernels.plain import GOLDEN_GAMMA, MIXERS, NUDGE
from lejepa._kernels.simd import (
    VECTOR_BYTES,
    fma,
    inlined,
    lanes_of,
    load,
    scratch,
    store,
    unit_rotation,
)

# Pairs of normal numbers in one task, and the tasks that make a second thread worth waking.
_PAIRS = 512
_GRAIN = 8
_SQRT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.int32))


@inlined
def _split_mix(seed: Any, index: int) -> Any:
    z = np.uint64(seed) + np.uint64(index) * np.uint64(GOLDEN_GAMMA)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(MIXERS[0])
    z = (z ^ (z >> np.uint64(27))) * np.uint64(MIXERS[1])
    return z ^ (z >> np.uint64(31))


@inlined
def _log(u: Any) -> Any:
    """log u in float32, written out so that it vectorises: u = 2ᵉ·m with m near 1."""
    bits = np.float32(u).view(np.int32)
    exponent = np.int32((bits - _SQRT_HALF_BITS) >> 23)
    m = np.int32(bits - (exponent << 23)).view(np.float32)
    z = (m - np.float32(1)) / (m + np.float32(1))
    series = np.float32(2 / 9)
    for odd in (7, 5, 3, 1):
        series = series * (z * z) + np.float32(2 / odd)
    return z * series + np.float32(exponent) * np.float32(math.log(2))


@kernel("Pqq")
def _normals(begin: int, end: int, arguments: Any) -> None:
    address, size, key = arguments[0]
    out = carray(address, size)
    lanes = lanes_of(out)
    radii, angles = scratch(1, out.dtype, _PAIRS)[0], scratch(1, out.dtype, _PAIRS)[0]
    seed, half = _split_mix(key, 1), -(-size // 2)
    for first in range(begin * _PAIRS, end * _PAIRS, _PAIRS):
        pairs = min(_PAIRS, half - first)
        for i in range(pairs):  # The Box–Muller transform.
            bits = _split_mix(seed, first + i)
            uniform = np.float32(np.int32(bits >> np.uint64(33)) | 1) * np.float32(2.0**-31)
            if lanes == VECTOR_BYTES // 4:
                radii[i] = np.sqrt(np.float32(-2) * _log(uniform))
            else:
                radii[i] = np.sqrt(-2 * np.log(np.float64(uniform)))
            angles[i] = np.float32(np.int32(bits)) * np.float32(math.tau * 2.0**-32)
        for i in range(0, pairs, lanes):
            count, at = min(lanes, pairs - i), first + i
            radius = load(radii, i, count)
            cos_less_one, sin = unit_rotation(load(angles, i, count))
            store(out, at, count, fma(radius, sin, NUDGE))
            store(
                out, half + at, min(count, size - half - at), fma(radius, cos_less_one + 1, NUDGE)
            )


@kernel("Pqq")
def _normalise(begin: int, end: int, arguments: Any) -> None:
    address, rows, columns = arguments[0]
    out = carray(address, rows * columns)
    lanes = lanes_of(out)
    first, width = begin * lanes, min(columns, end * lanes) - begin * lanes
    fold = max(1, min(lanes // columns, rows))  # With few columns, a vector holds several rows.
    span, size = fold * width, rows * columns
    scale = scratch(end - begin, out.dtype, lanes).reshape(-1)
    scale.fill(0)
    for start in range(first, size, fold * columns):
        for j in range(0, span, lanes):
            x = load(out, start + j, min(lanes, span - j, size - start - j))
            store(scale, j, lanes, fma(x, x, load(scale, j, lanes)))
    for j in range(width):
        scale[j:span:width] = 1 / np.sqrt(scale[j:span:width].sum())
    for start in range(first, size, fold * columns):
        for j in range(0, span, lanes):
            count = min(lanes, span - j, size - start - j)
            store(out, start + j, count, load(out, start + j, count) * load(scale, j, lanes))


def directions(key: Tensor, n: int, m: int, dtype: torch.dtype) -> Tensor:
    out = allocate((n, m), dtype)
    address, lanes = out.data_ptr(), VECTOR_BYTES // dtype.itemsize
    _normals(dtype, -(-n * m // (2 * _PAIRS)), _GRAIN, address, n * m, key.item())
    _normalise(dtype, -(-m // lanes), 1024 // n + 1, address, n, m)
    return out
