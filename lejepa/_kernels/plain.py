"""The back end in plain PyTorch: any device, and differentiable any number of times."""

import math
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor

_WAVES = torch.cos, torch.sin


def sums_dtype(device: torch.device) -> torch.dtype:
    """Float64 keeps counts exact, and the digits that survive subtracting the Gaussian's value."""
    return torch.float32 if device.type == "mps" else torch.float64


def directions(key: Tensor, n: int, m: int, dtype: torch.dtype) -> Tensor:
    # Reading the key waits for the device: torch's generators take their seed from the host.
    generator = torch.Generator(key.device).manual_seed(int(key))
    normal = torch.randn(n, m, generator=generator, dtype=dtype, device=key.device)
    return torch.nn.functional.normalize(normal, dim=0)


def without_autocast(x: Tensor) -> AbstractContextManager[object]:
    """Entering torch's own context takes as long as a small operation, and fails on meta."""
    kind = x.device.type
    autocasting = not x.is_meta and torch.is_autocast_enabled(kind)
    return torch.autocast(kind, enabled=False) if autocasting else nullcontext()


def matmul(a: Tensor, b: Tensor, transposed: bool = False) -> Tensor:
    with without_autocast(a):
        return a @ (b.T if transposed else b)


def stack_views(x: Tensor) -> Tensor:
    """(..., B, M) → (G, B, M), also where B is 0."""
    return x.reshape(math.prod(x.shape[:-2]), *x.shape[-2:])


def sums(x: Tensor, knots: int, step: float) -> Tensor:
    x, dtype = stack_views(x), sums_dtype(x.device)
    # One knot at a time, so that no (B, M, K) tensor is needed.
    waves = [wave(x * (k * step)).sum(1, dtype=dtype) for wave in _WAVES for k in range(knots)]
    return torch.stack(waves, 1).unflatten(1, (2, knots))


def gradient(
    x: Tensor, grad: Tensor, step: float, scale: Tensor | float, overwrite: bool
) -> Tensor:
    views = stack_views(x)
    of_cos, of_sin = (grad * scale).to(x.dtype).unsqueeze(3).unbind(1)
    out = torch.zeros_like(views)
    for k in range(1, grad.shape[2]):
        angle = views * (k * step)
        out = out + (k * step) * (of_sin[:, k] * angle.cos() - of_cos[:, k] * angle.sin())
    return out.view(x.shape)
