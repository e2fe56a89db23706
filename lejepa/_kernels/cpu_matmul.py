"""The projection and its transpose on the CPU.

torch's matmul runs at under half the processor's rate on AMD, far below that on thin matrices,
and cannot be kept from autocast cheaply. This one keeps six rows of results in registers.
"""

import functools
import math
from typing import Any

import torch
from numba import carray
from torch import Tensor

from lejepa._kernels.launch import allocate, kernel
from lejepa._kernels.simd import (
    VECTOR_BYTES,
    fma,
    inlined,
    lanes_of,
    load,
    prefetch,
    scratch,
    store,
    total,
)

ROWS = 6
# A packed panel of this depth stays in the level-2 cache.
_DEPTH = 1024
# Rows that share one packing of a panel.
BLOCK = 1536
# Multiply-adds that make a second thread worth waking.
_GRAIN = 2**19


@inlined
def pack(panel: Any, pitch: int, b: Any, lines: Any, elements: Any) -> None:
    """Copy a block of b, with a (count, stride) for its lines and for the elements in a line."""
    lanes = lanes_of(b)
    if elements[1] == 1:
        for line in range(lines[0]):
            prefetch(b, (line + 8) * lines[1])
            for i in range(0, elements[0], lanes):
                vector = load(b, line * lines[1] + i, min(lanes, elements[0] - i))
                store(panel, line * pitch + i, lanes, vector)
        return
    for first in range(0, lines[0], 16):
        for i in range(elements[0]):
            source, target = b[first * lines[1] + i * elements[1] :], panel[first * pitch + i :]
            for line in range(min(16, lines[0] - first)):
                target[line * pitch] = source[line * lines[1]]


@inlined
def six_rows(start: int, stride: int, last: int) -> Any:
    """Where six rows begin. Past the end they repeat the last row."""
    return (
        start,
        min(start + stride, last),
        min(start + 2 * stride, last),
        min(start + 3 * stride, last),
        min(start + 4 * stride, last),
        min(start + 5 * stride, last),
    )


@inlined
def multiply_rows(
    out: Any, block: Any, a: Any, rows: Any, panel: Any, depth: int, pitch: int, add: bool
) -> None:
    """Write or `add` (the six rows of a that begin at `rows`) @ (a (depth, lanes) panel).

    `block` says where: the (height, width) to keep, its start in out, and the stride of a row.
    The panel's rows are `pitch` apart.
    """
    (height, width), start, stride = block
    lanes = lanes_of(a)
    for i in range(ROWS):
        prefetch(out, start + (ROWS + i) * stride)
    a0, a1, a2 = a[rows[0] :], a[rows[1] :], a[rows[2] :]
    a3, a4, a5 = a[rows[3] :], a[rows[4] :], a[rows[5] :]
    c0 = c1 = c2 = c3 = c4 = c5 = load(panel, 0, 0)
    for k in range(depth):
        b = load(panel, k * pitch, lanes)
        c0, c1, c2 = fma(b, a0[k], c0), fma(b, a1[k], c1), fma(b, a2[k], c2)
        c3, c4, c5 = fma(b, a3[k], c3), fma(b, a4[k], c4), fma(b, a5[k], c5)
    vectors = c0, c1, c2, c3, c4, c5
    for i in range(ROWS):
        if i < height:
            at = start + i * stride
            store(out, at, width, vectors[i] + load(out, at, width) if add else vectors[i])


@inlined
def dot_rows(a: Any, rows: Any, column: Any, depth: int) -> Any:
    """Six rows of results for one column, as dot products."""
    lanes = lanes_of(a)
    c0 = c1 = c2 = c3 = c4 = c5 = load(column, 0, 0)
    for k in range(0, depth, lanes):
        count = min(lanes, depth - k)
        b = load(column, k, count)
        c0 = fma(b, load(a, rows[0] + k, count), c0)
        c1 = fma(b, load(a, rows[1] + k, count), c1)
        c2 = fma(b, load(a, rows[2] + k, count), c2)
        c3 = fma(b, load(a, rows[3] + k, count), c3)
        c4 = fma(b, load(a, rows[4] + k, count), c4)
        c5 = fma(b, load(a, rows[5] + k, count), c5)
    return total(c0), total(c1), total(c2), total(c3), total(c4), total(c5)


@inlined
def _prefers_dots(rows: int, depth: int, columns: int, transposed: bool, lanes: int) -> bool:
    """Compare rough counts of cycles, packing included."""
    groups, turning = -(-rows // ROWS), 1.5 * depth * columns
    dots = groups * columns * (16 * -(-depth // lanes) + 30) + (0 if transposed else turning)
    vectors = groups * -(-columns // lanes) * (12 * depth + 30) + (turning if transposed else 0)
    return dots < vectors


@kernel("PPPqqqqq")
def _matmul(begin: int, end: int, arguments: Any) -> None:
    a_address, b_address, out_address, rows, depth, columns, block, transposed = arguments[0]
    a = carray(a_address, rows * depth)
    b = carray(b_address, depth * columns)
    out = carray(out_address, rows * columns)
    lanes = lanes_of(a)
    down, across = (1, depth) if transposed else (columns, 1)
    dots = _prefers_dots(rows, depth, columns, transposed, lanes)
    pitch = -(-min(depth, _DEPTH) // lanes) * lanes
    panel = scratch(pitch, a.dtype, lanes).reshape(-1)
    panels = -(-columns // lanes)
    for task in range(begin, end):
        first, column = task // panels * block, task % panels * lanes
        stop, width = min(rows, first + block), min(lanes, columns - column)
        for k in range(0, depth, _DEPTH):
            deep = min(_DEPTH, depth - k)
            corner = b[k * down + column * across :]
            if dots:
                pack(panel, pitch, corner, (width, across), (deep, down))
            else:
                pack(panel, lanes, corner, (deep, down), (width, across))
            for row in range(first, stop, ROWS):
                sources = six_rows(row * depth + k, depth, (stop - 1) * depth + k)
                at, height = row * columns + column, min(ROWS, stop - row)
                if dots:
                    for j in range(width):
                        numbers = dot_rows(a, sources, panel[j * pitch :], deep)
                        for i in range(height):
                            target = at + i * columns + j
                            out[target] = numbers[i] + out[target] if k else numbers[i]
                else:
                    multiply_rows(
                        out, ((height, width), at, columns), a, sources, panel, deep, lanes, k > 0
                    )


@functools.lru_cache
def _plan(shape: torch.Size, columns: int, itemsize: int, threads: int) -> tuple[Any, ...]:
    """The result's shape, the tasks, those worth a thread, and (rows, depth, columns, block)."""
    *leading, depth = shape
    rows, lanes = math.prod(leading), VECTOR_BYTES // itemsize
    panels = -(-columns // lanes)
    # Tasks that threads can share equally. Blocking does not change the order of any sum.
    multiple = threads // math.gcd(threads, panels) if panels < 4 * threads else 1
    if rows >= 128 * threads:  # A thread then keeps to its own rows, which stay in its cache.
        multiple = threads
    # A shallow product is cheap to pack and bound by its writes, which short blocks keep in order.
    blocks = -(-rows // (min(BLOCK, 24 * depth + 72) * multiple)) * multiple
    block = max(-(-rows // max(blocks, 1)), 1)
    grain = _GRAIN // (block * (depth + 8) * lanes) + 1
    return (*leading, columns), blocks * panels, grain, (rows, depth, columns, block)


def matmul(a: Tensor, b: Tensor, transposed: bool = False) -> Tensor:
    a, b, dtype = a.contiguous(), b.contiguous(), a.dtype
    columns = b.shape[0 if transposed else 1]
    shape, tasks, grain, sizes = _plan(a.shape, columns, dtype.itemsize, torch.get_num_threads())
    # Fresh huge pages can be slow under a hypervisor. Beside the work on the projections that is
    # little, but writing the embedding's gradient may be nearly all there is to do.
    out = a.new_empty(shape) if transposed else allocate(shape, dtype)
    _matmul(dtype, tasks, grain, a.data_ptr(), b.data_ptr(), out.data_ptr(), *sizes, transposed)
    return out
