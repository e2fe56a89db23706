"""The CUDA back end, in Triton. The projection is cuBLAS's, at torch's matmul precision.

Nothing here reads a value back to the host or uses atomics, so it can be captured in a CUDA graph
and is deterministic. Grids have one long axis, and offsets have 64 bits. A thread has one
direction and keeps its knots or samples in a tuple of registers, so threads exchange nothing.
"""

# Triton evaluates the annotations of a kernel itself, so kernels carry only those it defines.
# mypy: allow-untyped-defs, allow-incomplete-defs
# mypy: disable-error-code=assignment

import math
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from lejepa._kernels.plain import GOLDEN_GAMMA, MIXERS, NUDGE, matmul, stack_views

__all__ = ["directions", "gradient", "matmul", "sums"]

# Directions in one program: one a thread, at Triton's default of four warps.
_COLUMNS = tl.constexpr(128)
# Knots whose sums a thread keeps in registers.
_KNOTS = tl.constexpr(17)
# Samples added in the input's precision before their sum moves to float64.
_RUN = tl.constexpr(64)
# Samples that share one load of the gradient's coefficients.
_ROWS = tl.constexpr(16)
_PAIRS = tl.constexpr(256)
_GOLDEN_GAMMA, _FIRST_MIXER, _SECOND_MIXER = map(tl.constexpr, (GOLDEN_GAMMA, *MIXERS))
_UNIT, _TURN, _NUDGE = map(tl.constexpr, (2.0**-31, math.tau * 2.0**-32, NUDGE))
# Programs of `_sums`: just under two waves on an H100. More only add partial sums.
_PROGRAMS = 768


@triton.jit
def _unit_rotation(angle):
    """cos θ − 1 and sin θ. The first keeps its digits at small θ, where cos θ would lose them."""
    sine = tl.sin(angle * 0.5)
    return -2 * sine * sine, 2 * sine * tl.cos(angle * 0.5)


@triton.jit
def _multiply_add(a, b, c):
    """a·b + c for complex numbers, each a pair."""
    real = tl.fma(a[0], b[0], tl.fma(a[1], -b[1], c[0]))
    return real, tl.fma(a[0], b[1], tl.fma(a[1], b[0], c[1]))


@triton.jit
def _mask(columns, slices, row_exists):
    return columns < tl.where(row_exists, slices, 0)


@triton.jit
def _locate(parts, slices):
    """This program's view, its part of the samples, and its directions."""
    program, tiles = tl.program_id(0).to(tl.int64), tl.cdiv(slices, _COLUMNS)
    columns = program % tiles * _COLUMNS + tl.arange(0, _COLUMNS)
    return program // tiles // parts, program // tiles % parts, columns


@triton.jit(do_not_specialize=["samples", "parts"])
def _sums(x, out, samples, slices, parts, knots: tl.constexpr, step: tl.constexpr):
    """Partial sums, of shape (views, parts, 2, knots, slices)."""
    view, part, columns = _locate(parts, slices)
    first_knot = tl.program_id(1) * _KNOTS
    start, stop = samples * part // parts, samples * (part + 1) // parts
    x += view * samples * slices + columns
    totals = (tl.zeros([_COLUMNS], tl.float64),) * (2 * _KNOTS)
    upcoming = tl.load(x + start * slices, _mask(columns, slices, start < stop), 0)
    for run in range(start, stop, _RUN):
        recent = (tl.zeros_like(upcoming),) * (2 * _KNOTS)
        for row in range(run, tl.minimum(run + _RUN, stop)):
            angle = upcoming * step
            # Loading a sample ahead hides the memory's latency behind the recurrence.
            upcoming = tl.load(x + (row + 1) * slices, _mask(columns, slices, row + 1 < stop), 0)
            unit_less_one = _unit_rotation(angle)
            if knots > _KNOTS:
                wave = tl.cos(angle * first_knot), tl.sin(angle * first_knot)
            else:
                wave = tl.zeros_like(angle) + 1, tl.zeros_like(angle)
            added = ()
            for k in tl.static_range(_KNOTS):
                added += (recent[2 * k] + wave[0], recent[2 * k + 1] + wave[1])
                wave = _multiply_add(wave, unit_less_one, wave)
            recent = added
        merged = ()
        for i in tl.static_range(2 * _KNOTS):
            merged += (totals[i] + recent[i].to(tl.float64),)
        totals = merged
    for i in tl.static_range(2 * _KNOTS):
        knot = first_knot + i // 2
        line = ((view * parts + part) * 2 + i % 2) * knots + knot
        tl.store(out + line * slices + columns, totals[i], _mask(columns, slices, knot < knots))


@triton.jit(do_not_specialize=["samples", "parts"])
def _gradient(x, grad, out, samples, slices, parts, knots: tl.constexpr, step: tl.constexpr):
    """The real part of Σₖ tₖ(bₖ + i·aₖ)·exp(ikθ) by Horner's rule."""
    view, part, columns = _locate(parts, slices)
    inside, start = columns < slices, part * _ROWS
    offsets, stride = (view * samples + start) * slices + columns, tl.cast(slices, tl.int64)
    loaded, units = (), ()
    for i in tl.static_range(_ROWS):  # All loads first, so that their latencies overlap.
        mask = _mask(columns, slices, start + i < samples)
        loaded += (tl.load(x + offsets + i * stride, mask, 0),)
    for i in tl.static_range(_ROWS):
        cos_less_one, sin = _unit_rotation(loaded[i] * step)
        units += ((cos_less_one + 1, sin),)
    results = ((tl.zeros_like(sin), tl.zeros_like(sin)),) * _ROWS
    for done in tl.range(knots, loop_unroll_factor=4):
        k = knots - 1 - done
        a = tl.load(grad + (view * 2 * knots + k) * slices + columns, inside, 0) * k
        b = tl.load(grad + ((view * 2 + 1) * knots + k) * slices + columns, inside, 0) * k
        turned = ()
        for i in tl.static_range(_ROWS):
            turned += (_multiply_add(results[i], units[i], (b, a)),)
        results = turned
    for i in tl.static_range(_ROWS):
        mask = _mask(columns, slices, start + i < samples)
        tl.store(out + offsets + i * stride, results[i][0] * step, mask)


@triton.jit
def _split_mix(seed, index):
    z = (seed + index * _GOLDEN_GAMMA).to(tl.uint64)
    z = ((z ^ (z >> 30)).to(tl.int64) * _FIRST_MIXER).to(tl.uint64)
    z = ((z ^ (z >> 27)).to(tl.int64) * _SECOND_MIXER).to(tl.uint64)
    return z ^ (z >> 31)


@triton.jit(do_not_specialize=["out", "size"])
def _normals(key, out, size):
    """The numbers of `plain.directions`, before its columns are normalised."""
    pairs = tl.program_id(0).to(tl.int64) * _PAIRS + tl.arange(0, _PAIRS)
    seed = _split_mix(tl.load(key), tl.full([_PAIRS], 1, tl.int64)).to(tl.int64)
    bits, half = _split_mix(seed, pairs), (size + 1) // 2
    uniform = ((bits >> 33).to(tl.int32) | 1).to(tl.float32) * _UNIT
    radius = tl.sqrt(-2 * tl.log(uniform.to(out.dtype.element_ty)))
    angle = (bits.to(tl.int32).to(tl.float32) * _TURN).to(out.dtype.element_ty)
    tl.store(out + pairs, radius * tl.sin(angle) + _NUDGE, pairs < half)
    tl.store(out + (half + pairs), radius * tl.cos(angle) + _NUDGE, half + pairs < size)


def _launch(kernel: Any, grid: tuple[int, ...], first: Tensor, *rest: Tensor | float) -> None:
    with torch.cuda.device_of(first):
        kernel[grid](first, *rest, enable_fp_fusion=True)


def directions(key: Tensor, n: int, m: int, dtype: torch.dtype) -> Tensor:
    out = key.new_empty(n, m, dtype=dtype)
    _launch(_normals, (triton.cdiv(n * m, 2 * _PAIRS.value),), key, out, n * m)
    return out.div_(torch.linalg.vector_norm(out, dim=0))


def sums(x: Tensor, knots: int, step: float) -> Tensor:
    x = stack_views(x).contiguous()
    views, samples, slices = x.shape
    tiles = views * triton.cdiv(slices, _COLUMNS.value)
    parts = max(1, min(samples // _ROWS.value, _PROGRAMS // tiles))
    out = x.new_empty(views, parts, 2, knots, slices, dtype=torch.float64)
    grid = tiles * parts, triton.cdiv(knots, _KNOTS.value)
    _launch(_sums, grid, x, out, samples, slices, parts, knots, step)
    return out.sum(1)


def gradient(
    x: Tensor, grad: Tensor, step: float, scale: Tensor | float, overwrite: bool
) -> Tensor:
    x = x.contiguous()
    (views, _, knots, slices), samples = grad.shape, x.shape[-2]
    scaled = torch.mul(grad, scale, out=x.new_empty(grad.shape))
    out = x if overwrite else torch.empty_like(x)
    parts = max(1, triton.cdiv(samples, _ROWS.value))
    grid = (views * parts * triton.cdiv(slices, _COLUMNS.value),)
    _launch(_gradient, grid, x, scaled, out, samples, slices, parts, knots, step)
    return out
