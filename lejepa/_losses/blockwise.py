"""Losses that work on a block of samples at a time, and know their own gradient.

Autograd would keep several temporaries the size of the batch. These keep none, and each block is
still in cache when the next operation reads it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from lejepa._kernels import plain
from lejepa._kernels.backends import chosen_backend
from lejepa._kernels.products import gram
from lejepa._kernels.tracing import is_traced, is_transformed, needs_graph

_BLOCK_ELEMENTS = 1 << 18
# Products with fewer rows than this run slowly.
_FEWEST_ROWS = 256


@dataclass(frozen=True)
class Loss:
    """A function of h, which has shape (V, B, N).

    `value(h)` gives the loss, by differentiable operations, and then whatever the gradient needs.
    `gradient(h, scale, *those)` gives `scale` times the gradient.
    """

    value: Callable[[Tensor], tuple[Tensor, ...]]
    gradient: Callable[..., Tensor]

    def __call__(self, h: Tensor) -> Tensor:
        with plain.without_autocast(h):
            if is_traced(h) or is_transformed():
                return self.value(h)[0]
            return _Differentiated.apply(h, self)


class _Differentiated(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, h: Tensor, loss: Loss) -> Tensor:
        value, *saved = loss.value(h)
        ctx.loss = loss
        ctx.save_for_backward(h, *saved)
        return value

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        h, *saved = ctx.saved_tensors
        if not needs_graph(grad):
            return ctx.loss.gradient(h, grad, *saved), None
        create_graph = torch.is_grad_enabled()
        with torch.enable_grad():
            value = ctx.loss.value(h)[0]
        return torch.autograd.grad(value, h, grad, create_graph=create_graph)[0], None


def uses_closed_forms(h: Tensor) -> bool:
    """Whether a `Loss` can be faster on h than its plain formula, given a large enough batch."""
    return runs_eagerly_on_cpu(h) and chosen_backend() != "plain"


def runs_eagerly_on_cpu(x: Tensor) -> bool:
    """Elsewhere, blocks and choices that read a value would only add launches, waits or guards."""
    return x.is_cpu and not (is_traced(x) or is_transformed())


def blocks(h: Tensor, width: int | None = None) -> Sequence[Tensor]:
    """h in blocks of samples, where the work on one sample takes `width` numbers."""
    if not runs_eagerly_on_cpu(h):
        return (h,)
    views, samples, features = h.shape
    step = max(_BLOCK_ELEMENTS // (width or views * features), _FEWEST_ROWS // views, 1)
    return (h,) if samples <= step else h.split(step, 1)


def mapped(function: Callable[[Tensor], Tensor], h: Tensor) -> Tensor:
    """`function` of each block, joined again."""
    parts = blocks(h)
    if len(parts) == 1:
        return function(h)
    out = torch.empty_like(h)
    for part, target in zip(parts, blocks(out), strict=True):
        target.copy_(function(part))
    return out


def total(terms: Iterator[Tensor]) -> Tensor:
    return sum(terms, next(terms))


def squared(rows: Tensor) -> Tensor:
    """RᵀR for the rows R along all leading axes."""
    return gram(rows.flatten(0, -2).T)
