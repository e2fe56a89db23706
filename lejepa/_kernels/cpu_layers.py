"""The functions of `layers` for all classes at once, on the inner loop of `cpu_matmul`.

At small d a torch call for each class costs more than its product, and LAPACK is slow at any d.
"""

from typing import Any

import numpy as np
import torch
from numba import carray
from torch import Tensor

from lejepa._kernels.cpu_matmul import BLOCK, ROWS, multiply_rows, pack
from lejepa._kernels.launch import allocate, kernel
from lejepa._kernels.simd import (
    allocating,
    fma,
    inlined,
    lanes_of,
    load,
    scratch,
    store,
    total,
)

# How many rank-one updates of a matrix are applied as one product.
_GRAM_ROWS, _PIVOTS = 256, 32


@allocating
def _multiply(out: Any, a: Any, starts: Any, count: int, b: Any, axes: Any, upper: bool) -> None:
    """Write (the `count` rows of a that begin at `starts`) @ b, or add its `upper` triangle.

    `axes` is a (size, stride) for each axis of b. `starts` has six valid entries to spare.
    """
    (depth, _), (columns, across) = axes
    lanes = lanes_of(a)
    panel = scratch(depth, a.dtype, lanes).reshape(-1)
    for column in range(0, columns, lanes):
        width = min(lanes, columns - column)
        pack(panel, lanes, b[column * across :], axes[0], (width, across))
        for first in range(0, column + width if upper else count, ROWS):
            block = (min(ROWS, count - first), width), first * columns + column, columns
            multiply_rows(out, block, a, starts[first:], panel, depth, lanes, upper)


@kernel("PPPPDPqqqqqqq")
def _images(begin: int, end: int, arguments: Any) -> None:
    z_at, matrices_at, alpha_at, weights_at, labels_at, out_at = arguments[0][:6]
    size, dim, groups, height, block, labelled, measure = arguments[0][6:]
    z, matrices = carray(z_at, size * dim), carray(matrices_at, (groups, height * dim))
    alpha, weights = carray(alpha_at, groups), carray(weights_at, (groups, size))
    labels = carray(labels_at, size).view(np.int64)
    out = carray(out_at, size * (groups if measure else dim))
    lanes = lanes_of(z)
    images, inner = scratch(block, z.dtype, dim).reshape(-1), np.empty(block * height, z.dtype)
    rows, starts = np.empty(block, np.intp), np.zeros(block + ROWS, np.intp)
    inner_starts = np.arange(block + ROWS) % block * height
    for first in range(begin * block, min(end * block, size), block):
        stop = min(first + block, size)
        own = labels[first:stop]
        for j in range(own.min(), min(own.max() + 1, groups)) if labelled else range(groups):
            count = 0
            for row in range(first, stop):
                rows[count], starts[count] = row, row * dim
                count += labels[row] == j if labelled else weights[j, row] != 0
            if not count:
                continue
            source, offsets = z, starts
            if height < dim:  # Woodbury's form.
                _multiply(inner, z, starts, count, matrices[j], ((dim, 1), (height, dim)), False)
                source, offsets = inner, inner_starts
            _multiply(images, source, offsets, count, matrices[j], ((height, dim), (dim, 1)), False)
            for i in range(count):
                weight = 1 if labelled else weights[j, rows[i]]
                squares = load(z, 0, 0)
                for k in range(0, dim, lanes):
                    at, width = starts[i] + k, min(lanes, dim - k)
                    image = load(images, i * dim + k, width)
                    if height < dim:
                        image = (load(z, at, width) - image) * (1 / alpha[j])
                    if measure:
                        squares = fma(image, image, squares)
                    else:
                        store(out, at, width, fma(image, weight, load(out, at, width)))
                if measure:
                    out[j * size + rows[i]] = np.sqrt(total(squares))


def apply_operators(
    z: Tensor, matrices: Tensor, alpha: Tensor, classes: Tensor, measure: bool
) -> Tensor:
    (size, dim), (groups, height, _), threads = z.shape, matrices.shape, torch.get_num_threads()
    out = allocate((groups, size) if measure else (size, dim), z.dtype).zero_()
    tasks = -(-size // (BLOCK * threads)) * threads
    block = size // tasks + 1
    # `classes` goes in twice, to be read as weights or as labels.
    arrays = [x.contiguous() for x in (z, matrices, alpha, classes, classes, out)]
    sizes = size, dim, groups, height, block, classes.ndim == 1, measure
    _images(z.dtype, tasks, 1, *map(Tensor.data_ptr, arrays), *sizes)
    return out


@allocating
def _add_gram(matrix: Any, rows: Any) -> None:
    """Add rowsᵀ·rows to the upper triangle."""
    (count, dim), flat = rows.shape, rows.reshape(-1)
    turned, starts = np.empty(dim * count, rows.dtype), np.arange(dim + ROWS) % dim * count
    pack(turned, count, flat, (dim, 1), (count, dim))
    _multiply(matrix.reshape(-1), turned, starts, dim, flat, ((count, dim), (dim, 1)), True)


@inlined
def _mirror(matrix: Any) -> None:
    for first in range(0, len(matrix), 16):
        for row in range(first, len(matrix)):
            for column in range(first, min(first + 16, row)):
                matrix[row, column] = matrix[column, row]


@kernel("PDPqq")
def _grams(begin: int, end: int, arguments: Any) -> None:
    z, edges, out, groups, dim = arguments[0]
    bounds = carray(edges, groups + 1).view(np.int64)
    rows, matrices = carray(z, (bounds[-1], dim)), carray(out, (groups, dim, dim))
    for j in range(begin, end):
        for first in range(bounds[j], bounds[j + 1], _GRAM_ROWS):
            _add_gram(matrices[j], rows[first : min(first + _GRAM_ROWS, bounds[j + 1])])
        _mirror(matrices[j])


def grams(z: Tensor, counts: list[int]) -> Tensor:
    z, edges, (groups, dim) = z.contiguous(), np.cumsum([0, *counts]), (len(counts), z.shape[1])
    out = allocate((groups, dim, dim), z.dtype).zero_()
    _grams(z.dtype, groups, 1, z.data_ptr(), edges.ctypes.data, out.data_ptr(), groups, dim)
    return out


@kernel("PDqq")
def _sweep(begin: int, end: int, arguments: Any) -> None:
    """Gauss–Jordan in its symmetric form, which has Cholesky's pivots: −A becomes A⁻¹.

    Pivot k, with row u and p = uₖ, clears row and column k and adds vvᵀ, where v = u/√p but
    vₖ = −1/√p. `rows` collects the v of several pivots. Only the upper triangle is kept current.
    """
    address, logdet_address, groups, dim = arguments[0]
    matrices, logdets = carray(address, (groups, dim, dim)), carray(logdet_address, groups)
    lanes, space = lanes_of(matrices), scratch(_PIVOTS, matrices.dtype, dim)
    for j in range(begin, end):
        matrix = matrices[j]
        for first in range(0, dim, _PIVOTS):
            rows = space[: dim - first]
            for i in range(first):
                for t in range(len(rows)):
                    rows[t, i], matrix[i, first + t] = -matrix[i, first + t], 0
            for t in range(len(rows)):
                for i in range(first, dim):
                    rows[t, i], matrix[first + t, i] = -matrix[first + t, i], 0
            for t in range(len(rows)):
                pivot = rows[t, first + t]
                logdets[j] += np.log(np.float64(pivot))
                rows[:, first + t] = 0
                rows[t, first + t] = -1
                for k in range(0, dim, lanes):
                    width = min(lanes, dim - k)
                    row = load(rows, t * dim + k, width)
                    for s in range(t + 1, len(rows)):
                        at, share = s * dim + k, -rows[t, first + s] / pivot
                        store(rows, at, width, fma(row, share, load(rows, at, width)))
                rows[t] *= 1 / np.sqrt(pivot)
            _add_gram(matrix, rows)
        _mirror(matrix)


def invert(gram: Tensor, alpha: Tensor) -> tuple[Tensor, Tensor]:
    groups, dim, _ = gram.shape
    out, logdets = torch.neg(gram, out=allocate(gram.shape, gram.dtype)), torch.zeros_like(alpha)
    out.diagonal(dim1=1, dim2=2).sub_(alpha[:, None])
    _sweep(gram.dtype, groups, 1, out.data_ptr(), logdets.data_ptr(), groups, dim)
    return out, logdets
