"""Matrix products of any shape, on any device, by the fastest of torch's own routines."""

from functools import reduce
from typing import Any

import torch
from torch import Tensor

from lejepa._kernels import plain
from lejepa._kernels.backends import chosen_backend
from lejepa._kernels.torch_internals import onednn_inner_products
from lejepa._kernels.tracing import is_traced, is_transformed

# Below this many multiplications, setting up oneDNN costs more than it saves.
_ONEDNN_MIN_WORK = 1 << 21
_DEEPEST = 2048
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"


def inner_products(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b.mT` by the fastest route, in the inputs' precision even under autocast or TF32."""
    if is_traced(a) or is_traced(b) or is_transformed():
        return plain.matmul(a, b.mT)
    if a.dtype != torch.float32:
        return a @ b.mT
    if _rounds_products(a):
        precise = plain.sums_dtype(a.device)
        return plain.matmul(a.to(precise), b.to(precise).mT).float()
    if not (a.is_cpu and a.ndim == 2 and a.numel() * len(b) >= _ONEDNN_MIN_WORK and _onednn()):
        return a @ b.mT
    if torch.is_grad_enabled() and (a.requires_grad or b.requires_grad):
        return _InnerProducts.apply(a, b)
    return onednn_inner_products(a, b)


def _rounds_products(a: Tensor) -> bool:
    """Whether the user has asked torch to multiply float32 matrices in less precision."""
    if torch.is_autocast_enabled(a.device.type):
        return True
    library = torch.backends.mkldnn if a.is_cpu else torch.backends.cuda
    precision = getattr(getattr(library, "matmul", None), "fp32_precision", None)
    if precision is not None:  # From torch 2.9 on.
        return precision in ("tf32", "bf16")
    return torch.get_float32_matmul_precision() != "highest"


def _onednn() -> bool:
    """On AMD processors MKL, which is behind `@`, keeps to AVX2, and oneDNN does not."""
    return _HAS_AVX512 and chosen_backend() != "plain"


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
    """`inner_products(a, a)` of a matrix."""
    is_deep = not is_traced(a) and a.shape[1] > 2 * _DEEPEST
    if is_deep and a.is_cpu and not a.is_contiguous() and _onednn():
        # oneDNN would copy all of a first.
        return reduce(torch.add, map(gram, a.split(_DEEPEST, 1)))
    return inner_products(a, a)
