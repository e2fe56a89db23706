"""The weighted distance between empirical and target characteristic functions, and its gradient.

Eager calls go straight to a back end. Under torch.compile and other tracers the same two
functions run as the operators `lejepa::distance` and `lejepa::distance_backward`.
"""

import math
from typing import Any

import torch
from torch import Tensor

from lejepa._kernels import collectives, plain
from lejepa._kernels.backends import with_kernels
from lejepa._kernels.torch_internals import graph_is_kept
from lejepa._kernels.tracing import is_traced, is_transformed, needs_graph

_with_kernels = with_kernels(cpu="cpu", cuda="cuda")
unit_directions = _with_kernels(plain.directions)
project = _with_kernels(plain.matmul)
wave_sums = _with_kernels(plain.sums)
wave_gradient = _with_kernels(plain.gradient)


def residuals(
    sums: Tensor, count: int | Tensor, target: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor]:
    """B·(φ̂ − φ), plain and weighted. Their product over B is the statistic, term by term."""
    if isinstance(count, Tensor):
        residual = torch.addcmul(sums, count, target, value=-1)
    else:
        residual = torch.sub(sums, target, alpha=count)
    return residual, residual * weights


def distance(
    h: Tensor, directions: Tensor, target: Tensor, weights: Tensor, step: float, group: str | None
) -> Tensor:
    """The mean, over views and directions, of B·Σₖ weightsₖ·|φ̂(k·step) − targetₖ|².

    Args:
        h: (..., B, N), float32 or float64.
        directions: (N, M), of the same type.
        target: (2, K, 1), real and imaginary parts.
        weights: (K, 1).
        step: the spacing of the knots.
        group: the name of the process group whose samples count together, or None.
    """
    arguments = h, directions, target, weights, step, group
    if is_transformed():
        return _forward(*arguments, differentiable=True)[0]
    if is_traced(h) or is_traced(directions):
        return _distance_op(*arguments)[0]
    return _Distance.apply(*arguments)


def _forward(
    h: Tensor,
    directions: Tensor,
    target: Tensor,
    weights: Tensor,
    step: float,
    group: str | None,
    differentiable: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """The distance, the projections, and the distance's gradient in the sums over 2·`_unit`."""
    x = (plain.matmul if differentiable else project)(h, directions)
    sums = (plain.sums if differentiable else wave_sums)(x, weights.shape[0], step)
    if group is None:
        residual, slope = residuals(sums, h.shape[-2], target, weights)
    else:
        sums = collectives.summed(sums, group)
        count = sums[0, 0, 0, 0]  # cos 0 = 1, so the sums bring the number of samples with them.
        residual, slope = residuals(sums, count, target, weights / count)
    value = torch.dot(residual.ravel(), slope.ravel()) * _unit(x, slope, group)
    return value.to(h.dtype), x, slope


def _unit(x: Tensor, slope: Tensor, group: str | None) -> float:
    """The factors of the mean that the host knows, and that so cost no operation on tensors."""
    views, _, _, slices = slope.shape
    return 1 / (views * slices * (x.shape[-2] if group is None else 1))


def _backward(
    grad: Tensor,
    h: Tensor,
    directions: Tensor,
    x: Tensor,
    slope: Tensor,
    step: float,
    group: str | None,
    of_directions: bool,
    overwrite: bool = False,
) -> list[Tensor]:
    """The gradient in h, and in the directions if asked. With `overwrite`, x is scratch space."""
    # Every rank holds the same loss, so the all-reduce's gradient is a product with their number.
    # DistributedDataParallel's average takes that factor out again.
    ranks = 1 if group is None else collectives.size(group)
    scale = (grad.item() if grad.is_cpu else grad) * (2 * ranks * _unit(x, slope, group))
    grad_x = wave_gradient(x, slope, step, scale, overwrite)
    grads = [project(grad_x, directions, True)]
    if of_directions:
        grads.append(plain.matmul(h.flatten(0, -2).T, grad_x.flatten(0, -2)))
    return grads


def _save(ctx: Any, inputs: tuple[Any, ...], x: Tensor, slope: Tensor) -> None:
    *tensors, ctx.step, ctx.group = inputs
    ctx.save_for_backward(*tensors, x, slope)


def _differentiate(ctx: Any, grad: Tensor, *_: Any) -> tuple[Tensor | None, ...]:
    h, directions, target, weights, x, slope = ctx.saved_tensors
    of_h, of_directions = ctx.needs_input_grad[:2]
    if needs_graph(grad):
        create_graph = torch.is_grad_enabled()
        with torch.enable_grad():
            # Fresh views keep the derivatives partial, should one input depend on the other.
            h = h.view_as(h) if of_h else h.detach().requires_grad_()
            directions = directions.view_as(directions)
            value = _forward(h, directions, target, weights, ctx.step, ctx.group, True)[0]
        inputs = (h, directions)[: 1 + of_directions]
        grads = list(torch.autograd.grad(value, inputs, grad, create_graph=create_graph))
    else:
        arguments = grad, h, directions, x, slope, ctx.step, ctx.group, of_directions
        if is_traced(grad):
            grads = _backward_op(*arguments)
        else:
            # Unless the graph is kept, this is the last use of the projections.
            spent = ctx.owns_x and not graph_is_kept()
            grads = _backward(*arguments, overwrite=spent)
    return grads[0], grads[1] if of_directions else None, None, None, None, None


class _Distance(torch.autograd.Function):
    """The operator's rule without the dispatcher, which would double the time of a small call."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        value, x, slope = _forward(*inputs)
        _save(ctx, inputs, x, slope)
        ctx.owns_x = True
        return value

    backward = staticmethod(_differentiate)


@torch.library.custom_op("lejepa::distance", mutates_args=())
def _distance_op(
    h: Tensor, directions: Tensor, target: Tensor, weights: Tensor, step: float, group: str | None
) -> tuple[Tensor, Tensor, Tensor]:
    return _forward(h, directions, target, weights, step, group)


@_distance_op.register_fake
def _(h: Tensor, directions: Tensor, target: Tensor, *_: Any) -> tuple[Tensor, Tensor, Tensor]:
    slices = directions.shape[1]
    slope = target.new_empty(math.prod(h.shape[:-2]), 2, target.shape[1], slices)
    return h.new_empty(()), h.new_empty(*h.shape[:-1], slices), slope


def _set_up(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor, Tensor]) -> None:
    ctx.mark_non_differentiable(*output[1:])
    _save(ctx, inputs, *output[1:])
    ctx.owns_x = False  # The operator returns it.


_distance_op.register_autograd(_differentiate, setup_context=_set_up)
_backward_op = torch.library.custom_op(
    "lejepa::distance_backward",
    _backward,
    mutates_args=(),
    schema="(Tensor grad, Tensor h, Tensor directions, Tensor x, Tensor slope, float step, "
    "str? group, bool of_directions) -> Tensor[]",
)


@_backward_op.register_fake
def _(grad: Tensor, h: Tensor, directions: Tensor, *rest: Any) -> list[Tensor]:
    of_directions = rest[-1]
    return [like.new_empty(like.shape) for like in (h, directions)[: 1 + of_directions]]
