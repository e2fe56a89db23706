"""The back end in plain PyTorch: any device. Its sums can be differentiated any number of times."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor

from lejepa._kernels.devices import has_float64

# The constants of SplitMix64 (Steele, Lea and Flood), as signed integers.
GOLDEN_GAMMA = 0x9E3779B97F4A7C15 - 2**64
MIXERS = 0xBF58476D1CE4E5B9 - 2**64, 0x94D049BB133111EB - 2**64
# Added to each normal number, so that a direction in one dimension is never 0/0.
NUDGE = 1e-15
# Knots are taken together while their angles have at most this many numbers.
_MOST_ANGLES = 2**20


def sums_dtype(device: torch.device) -> torch.dtype:
    """Float64 keeps counts exact, and the digits that survive subtracting the Gaussian's value."""
    return torch.float64 if has_float64(device) else torch.float32


def _unsigned_shift(z: Tensor, bits: int) -> Tensor:
    return (z >> bits) & (2 ** (64 - bits) - 1)


def _split_mix(seed: Tensor, index: Tensor | int) -> Tensor:
    """Output number `index` of SplitMix64."""
    z = seed + index * GOLDEN_GAMMA
    z = (z ^ _unsigned_shift(z, 30)) * MIXERS[0]
    z = (z ^ _unsigned_shift(z, 27)) * MIXERS[1]
    return z ^ _unsigned_shift(z, 31)


def directions(key: Tensor, n: int, m: int, dtype: torch.dtype) -> Tensor:
    """Each number depends only on the key and on its index, so that all back ends agree."""
    bits = _split_mix(_split_mix(key, 1), torch.arange(-(-n * m // 2), device=key.device))
    # The Box–Muller transform.
    uniform = (_unsigned_shift(bits, 33) | 1).float() * 2.0**-31
    radius = (-2 * uniform.to(dtype).log()).sqrt()
    angle = (bits.int().float() * (math.tau * 2.0**-32)).to(dtype)
    normal = torch.cat((radius * angle.sin(), radius * angle.cos()))[: n * m].view(n, m) + NUDGE
    return normal / normal.square().sum(0).sqrt()


def without_autocast(x: Tensor) -> AbstractContextManager[object]:
    """Entering torch's own context takes as long as a small operation, and fails on meta."""
    kind = "cpu" if x.is_cpu else x.device.type
    autocasting = not x.is_meta and torch.is_autocast_enabled(kind)
    return torch.autocast(kind, enabled=False) if autocasting else nullcontext()


def matmul(a: Tensor, b: Tensor, transposed: bool = False) -> Tensor:
    with without_autocast(a):
        return a @ (b.T if transposed else b)


def stack_views(x: Tensor) -> Tensor:
    """(..., B, M) → (G, B, M), also where B is 0."""
    return x.reshape(math.prod(x.shape[:-2]), *x.shape[-2:])


def _knot_blocks(x: Tensor, knots: int, step: float) -> Iterator[tuple[slice, Tensor]]:
    """A few knots tₖ at a time, in shape (k, 1, 1), so that no large (K, B, M) tensor is needed."""
    t = torch.arange(knots, dtype=x.dtype, device=x.device).view(-1, 1, 1) * step
    size = max(_MOST_ANGLES // max(x.numel(), 1), 1)
    for first in range(0, knots, size):
        yield slice(first, first + size), t[first : first + size]


def sums(x: Tensor, knots: int, step: float) -> Tensor:
    x, dtype, blocks = stack_views(x).unsqueeze(1), sums_dtype(x.device), []
    for _, t in _knot_blocks(x, knots, step):
        angles = x * t
        waves = [wave(angles).sum(2, dtype=dtype) for wave in (torch.cos, torch.sin)]
        blocks.append(torch.stack(waves, 1))
    return torch.cat(blocks, 2)


def gradient(
    x: Tensor, grad: Tensor, step: float, scale: Tensor | float, overwrite: bool
) -> Tensor:
    views = stack_views(x).unsqueeze(1)
    of_cos, of_sin = (grad * scale).to(x.dtype).unsqueeze(3).unbind(1)
    out = torch.zeros_like(views)
    for block, t in _knot_blocks(x, grad.shape[2], step):
        angles = views * t
        slopes = angles.cos().mul_(t * of_sin[:, block])
        slopes.addcmul_(angles.sin_(), t * of_cos[:, block], value=-1)
        out += slopes.sum(1, keepdim=True)
    return out.view(x.shape)
