"""Matrix products of any shape, on any device, by the fastest of torch's own routines."""

from functools import reduce
from typing import Any

import torch
from torch import Tensor

from lejepa._kernels import plain
from lejepa._kernels.tracing import is_traced, is_transformed

# Below this many multiplications, setting up oneDNN costs more than it saves.
_ONEDNN_MIN_WORK = 1 << 21
_DEEPEST = 2048


def inner_products(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b.mT` by the fastest route, in the inputs' precision even under autocast or TF32."""
    if is_traced(a) or is_traced(b) or is_transformed():
        return plain.matmul(a, b.mT)
    if torch.is_grad_enabled() and (a.requires_grad or b.requires_grad):
        return _InnerProducts.apply(a, b)
    if a.dtype != torch.float32:
        return a @ b.mT
    precision = (torch.backends.mkldnn if a.is_cpu else torch.backends.cuda).matmul.fp32_precision
    if precision in ("tf32", "bf16") or torch.is_autocast_enabled(a.device.type):
        return (a.double() @ b.double().mT).float()
    # On AMD processors oneDNN is twice as fast as the MKL routine behind `@`.
    large = a.ndim == 2 and a.numel() * len(b) >= _ONEDNN_MIN_WORK
    if large and a.is_cpu and torch.backends.mkldnn.is_available():
        b = b if b.T.is_contiguous() else b.contiguous()
        # The operator that torch.compile emits. The public route copies both ways.
        return torch.ops.mkldnn._linear_pointwise(a, b, None, "none", [], "")
    return a @ b.mT


class _InnerProducts(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        return inner_products(a, b)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        a, b = ctx.saved_tensors
        return (
            inner_products(grad, b.mT) if ctx.needs_input_grad[0] else None,
            inner_products(grad.mT, a.mT) if ctx.needs_input_grad[1] else None,
        )


def gram(a: Tensor) -> Tensor:
    """`inner_products(a, a)` of a matrix, with up to half of the work saved by symmetry."""
    if is_traced(a) or is_transformed():
        return plain.matmul(a, a.T)
    if torch.is_grad_enabled() and a.requires_grad and a.numel() * len(a) >= _ONEDNN_MIN_WORK:
        return _Gram.apply(a)
    return mirrored(upper_gram(a), a.shape[1])


class _Gram(torch.autograd.Function):
    """The gradient takes one product, where autograd would take two."""

    @staticmethod
    def forward(ctx: Any, a: Tensor) -> Tensor:
        ctx.save_for_backward(a)
        return gram(a)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        (a,) = ctx.saved_tensors
        return inner_products(a.T, grad + grad.T).T


def _strips(size: int, depth: int) -> list[slice]:
    step = size if depth < 256 or size < 512 else 128 if size <= 1024 else 256
    return [slice(start, start + step) for start in range(0, size, step)]


def upper_gram(a: Tensor) -> Tensor:
    """a·aᵀ down to the diagonal blocks of `_strips`, and zero below them."""
    if a.shape[1] > 2 * _DEEPEST and a.is_cpu and not a.is_contiguous():
        # oneDNN would copy all of a first.
        return reduce(Tensor.add_, map(upper_gram, a.split(_DEEPEST, 1)))
    strips = _strips(*a.shape)
    if len(strips) == 1:
        return inner_products(a, a)
    a = a.contiguous()
    upper = a.new_zeros(len(a), len(a))
    for strip in strips:
        upper[: strip.stop, strip] = inner_products(a[: strip.stop], a[strip])
    return upper


def mirrored(upper: Tensor, depth: int) -> Tensor:
    """Fill in, in place, what `upper_gram` leaves out for matrices of up to `depth` columns."""
    for strip in _strips(len(upper), depth)[1:]:
        upper[strip, : strip.start] = upper[: strip.start, strip].T
    return upper
