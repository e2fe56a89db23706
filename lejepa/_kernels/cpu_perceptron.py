"""`perceptron` in Numba: a chunk of samples passes through all layers while it is in cache.

A panel holds one layer's values for a chunk, a row for each feature, so a vector's lanes are
samples and no lane is wasted however narrow the layer is.
"""

import math
from typing import Any

import numpy as np
import torch
from numba import carray
from torch import Tensor, nn
from torch.nn.functional import gelu, linear

from lejepa._kernels.cpu_matmul import ROWS, dot_rows, multiply_rows, six_rows
from lejepa._kernels.launch import allocate, kernel
from lejepa._kernels.simd import (
    clamp,
    copysign,
    fma,
    inlined,
    lanes_of,
    load,
    prefetch,
    scratch,
    store,
    total,
)
from lejepa._kernels.tracing import needs_graph

_CHUNK = 128
# The distance between a panel's rows. A power of two would crowd them into a few cache sets.
_PITCH = _CHUNK + 16
# Each task has its own sum of gradients. Their number does not depend on that of the threads.
_MOST_TASKS = 16
# Formula 7.1.26 of Abramowitz and Stegun, which gives erf within 1.5e-7.
_ERF_SCALE = 0.3275911
_ERF_TERMS = 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429
_EXP_TERMS = tuple((-1 / 32) ** i / math.factorial(i) for i in range(7))


@inlined
def _bell(z: Any) -> Any:
    """exp(−z²/2), from its series at a sixteenth of the argument, squared four times."""
    square = clamp(z * z, 0, 36)
    less_one = fma(square, _EXP_TERMS[6], _EXP_TERMS[5])
    for i in range(4, 0, -1):
        less_one = fma(less_one, square, _EXP_TERMS[i])
    less_one = less_one * square
    for _ in range(4):
        less_one = fma(less_one, less_one, less_one + less_one)
    return less_one + 1


@inlined
def _gelu(z: Any, bell: Any) -> Any:
    """z·Φ(z) and its derivative."""
    size = copysign(z, 1)
    clipped = clamp(size, 0, 6)
    t = 1 / fma(clipped, _ERF_SCALE / math.sqrt(2), 1)
    ratio = fma(t, _ERF_TERMS[4] / 2, _ERF_TERMS[3] / 2)
    for i in range(2, -1, -1):
        ratio = fma(ratio, t, _ERF_TERMS[i] / 2)
    ratio = ratio * t  # Φ(−|z|) over the bell.
    rise = fma(fma(clipped, 1 / math.sqrt(math.tau), ratio * -1.0), bell, 0.5)
    return fma(clipped * ratio * -1.0, bell, (z + size) * 0.5), copysign(rise, z) + 0.5


@inlined
def _multiply(out: Any, matrix: Any, height: int, depth: int, panel: Any, samples: int) -> None:
    """The panel `out` = a (height, depth) matrix @ a panel."""
    lanes = lanes_of(out)
    for column in range(0, samples, lanes):
        for row in range(0, height, ROWS):
            block = (min(ROWS, height - row), lanes), row * _PITCH + column, _PITCH
            starts = six_rows(row * depth, depth, (height - 1) * depth)
            multiply_rows(out, block, matrix, starts, panel[column:], depth, _PITCH, False)


@inlined
def _read(panel: Any, rows: Any, samples: int) -> None:
    """Fill a panel with rows of samples, and then with zeros up to `samples`."""
    for feature in range(rows.shape[1]):
        for i in range(samples):
            panel[feature * _PITCH + i] = rows[i, feature] if i < len(rows) else 0


@inlined
def _write(rows: Any, panel: Any) -> None:
    for i in range(len(rows)):
        for feature in range(rows.shape[1]):
            rows[i, feature] = panel[feature * _PITCH + i]


@inlined
def _forward(panels: Any, parameters: Any, sizes: Any, samples: int) -> None:
    """From panels[0, 0], fill in each layer's values, panels[l, 0], and slopes, panels[l, 1]."""
    lanes, at = lanes_of(panels), 0
    for layer in range(1, len(sizes)):
        height, depth = sizes[layer], sizes[layer - 1]
        values, slopes = panels[layer, 0], panels[layer, 1]
        _multiply(values, parameters[at:], height, depth, panels[layer - 1, 0], samples)
        at += height * depth
        is_hidden = layer < len(sizes) - 1
        for row in range(height):
            span = range(row * _PITCH, row * _PITCH + samples, lanes)
            # Two short loops, since the processor cannot overlap the iterations of a long one.
            for i in span:
                prefetch(slopes, i + 2 * _PITCH)
                z = load(values, i, lanes) + parameters[at + row]
                store(values, i, lanes, z)
                store(slopes, i, lanes, _bell(z))
            for i in span if is_hidden else range(0):
                prefetch(slopes, i + panels.shape[2])
                value, slope = _gelu(load(values, i, lanes), load(slopes, i, lanes))
                store(values, i, lanes, value)
                store(slopes, i, lanes, slope)
        at += height


@inlined
def _backward(grads: Any, sums: Any, panels: Any, turned: Any, sizes: Any, samples: int) -> None:
    """Take the gradient down the layers, and add that of the parameters to `sums`.

    The gradient in layer l's values is grads[l % 2]. `turned` has the weights transposed.
    """
    lanes, at = lanes_of(panels), len(sums)
    for layer in range(len(sizes) - 1, 0, -1):
        height, depth = sizes[layer], sizes[layer - 1]
        grad, slopes, inputs = grads[layer % 2], panels[layer, 1], panels[layer - 1, 0]
        at -= height
        for row in range(height):
            of_bias = load(grad, 0, 0)
            for i in range(row * _PITCH, row * _PITCH + samples, lanes):
                vector = load(grad, i, lanes)
                if layer < len(sizes) - 1:
                    vector = vector * load(slopes, i, lanes)
                    store(grad, i, lanes, vector)
                of_bias = of_bias + vector
            sums[at + row] += total(of_bias)
        at -= height * depth
        for row in range(0, height, ROWS):
            starts = six_rows(row * _PITCH, _PITCH, (height - 1) * _PITCH)
            for j in range(depth):
                products = dot_rows(grad, starts, inputs[j * _PITCH :], samples)
                for i in range(ROWS):
                    if row + i < height:
                        sums[at + (row + i) * depth + j] += products[i]
        _multiply(grads[1 - layer % 2], turned[at:], depth, height, grad, samples)


@kernel("PPPPDqqqqqq")
def _run(begin: int, end: int, arguments: Any) -> None:
    """The forward pass from `first` to `last`, or the backward pass from `last` to `first`.

    `kept` holds the panels of all chunks, and then each task's sums.
    """
    first_at, last_at, parameters_at, kept_at, sizes_at = arguments[0][:5]
    rows, layers, widest, count, tasks, backward = arguments[0][5:]
    sizes = carray(sizes_at, layers + 1).view(np.int64)
    first, last = carray(first_at, (rows, sizes[0])), carray(last_at, (rows, sizes[-1]))
    chunks, lanes = -(-rows // _CHUNK), lanes_of(first)
    panels = carray(kept_at, (chunks, layers + 1, 2, widest * _PITCH))
    sums = carray(kept_at, panels.size + tasks * count)[panels.size :].reshape(tasks, count)
    parameters = carray(parameters_at, count)
    grads, turned, at = scratch(2, first.dtype, widest * _PITCH), np.empty_like(parameters), 0
    for layer in range(layers if backward else 0):
        depth, height = sizes[layer], sizes[layer + 1]
        for i in range(height):
            for j in range(depth):
                turned[at + j * height + i] = parameters[at + i * depth + j]
        at += height * (depth + 1)
    for task in range(begin, end):
        sums[task].fill(0)
        for chunk in range(chunks * task // tasks, chunks * (task + 1) // tasks):
            start, stop = chunk * _CHUNK, min(rows, (chunk + 1) * _CHUNK)
            samples = -(-(stop - start) // lanes) * lanes
            if backward:
                _read(grads[layers % 2], last[start:stop], samples)
                _backward(grads, sums[task], panels[chunk], turned, sizes, samples)
                _write(first[start:stop], grads[0])
            else:
                _read(panels[chunk, 0, 0], first[start:stop], samples)
                _forward(panels[chunk], parameters, sizes, samples)
                _write(last[start:stop], panels[chunk, layers, 0])


class _Perceptron(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, *parameters: Tensor) -> Tensor:
        sizes = np.array([x.shape[-1], *(bias.shape[0] for bias in parameters[1::2])], np.int64)
        flat = torch.cat([parameter.ravel() for parameter in parameters])
        rows, widest = math.prod(x.shape[:-1]), int(sizes.max())
        chunks = -(-rows // _CHUNK)
        ctx.sizes, ctx.tasks = sizes, min(chunks, _MOST_TASKS)
        ctx.counts = rows, len(sizes) - 1, widest, len(flat), ctx.tasks
        kept = allocate(
            (chunks * len(sizes) * 2 * widest * _PITCH + ctx.tasks * len(flat),), x.dtype
        )
        out = x.new_empty(*x.shape[:-1], int(sizes[-1]))
        _launch(ctx, False, x.contiguous(), out, flat, kept)
        ctx.save_for_backward(flat, kept, x, *parameters)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        flat, kept, x, *parameters = ctx.saved_tensors
        if needs_graph(grad):
            return _plain_gradients(grad, x, parameters)
        grad_x = x.new_empty(x.shape)
        _launch(ctx, True, grad_x, grad.contiguous(), flat, kept)
        sums = kept[-ctx.tasks * len(flat) :].view(ctx.tasks, -1).sum(0)
        parts = sums.split([parameter.numel() for parameter in parameters])
        return grad_x, *map(Tensor.view_as, parts, parameters)


def _launch(ctx: Any, backward: bool, *tensors: Tensor) -> None:
    addresses = *map(Tensor.data_ptr, tensors), ctx.sizes.ctypes.data
    _run(torch.float32, ctx.tasks, 1, *addresses, *ctx.counts, backward)


def _plain_gradients(grad: Tensor, x: Tensor, parameters: list[Tensor]) -> tuple[Tensor, ...]:
    """For second derivatives and batches of gradients."""

    def plain(h: Tensor, *parameters: Tensor) -> Tensor:
        for i in range(0, len(parameters), 2):
            h = linear(gelu(h) if i else h, *parameters[i : i + 2])
        return h

    return torch.func.vjp(plain, x, *parameters)[1](grad)


def perceptron(x: Tensor, layers: nn.Sequential) -> Tensor:
    linears = list(layers)[::2]
    return _Perceptron.apply(x, *(p for layer in linears for p in (layer.weight, layer.bias)))
