"""SIGReg's stream of directions: a function of one integer key, which each draw increases.

The key is all the state there is. It can be saved, shared once between ranks, and kept on the
device, where a captured CUDA graph goes on increasing it.
"""

from collections import OrderedDict
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import CheckpointPolicy
from torch.utils.module_tracker import ModuleTracker

from lejepa._kernels import torch_internals
from lejepa._kernels.ops import unit_directions
from lejepa._kernels.tracing import is_traced

# The keys of the latest draws that activation checkpointing may repeat, by ticket.
_repeatable: OrderedDict[int, Tensor] = OrderedDict()
_MOST_REPEATABLE = 4096
# torch's public way to ask whether a backward pass is running.
_tracker = ModuleTracker()


def first_key(seed: int | None) -> Tensor:
    """Keys of different seeds lie far apart, so that their streams do not overlap."""
    key = _random_integer() if seed is None else np.random.default_rng(seed % 2**64).integers(2**62)
    with torch.inference_mode(False):
        return torch.tensor(key, device="cpu")


def evaluation_key(key: Tensor) -> Tensor:
    """The start of a second stream, which no training from `key` will reach."""
    with torch.inference_mode(False):
        return ~key


def keys_to_state(key: Tensor, eval_key: Tensor) -> Tensor:
    """The keys' bytes, as a (2, 8) float tensor on the CPU.

    An exponential moving average over a `state_dict` needs floats. Bytes are exact in every float
    type, and any average of two states is a state again.
    """
    keys = torch.stack((key, eval_key)).cpu()
    return (keys[:, None] >> torch.arange(0, 64, 8, device="cpu") & 255).float()


def keys_from_state(state: Tensor) -> tuple[Tensor, Tensor]:
    if state.ndim == 0:  # Release 0.1.0 saved the training key alone, as an integer.
        return state, evaluation_key(state.long())
    digits = state.cpu().round().long() & 255
    key, eval_key = (digits << torch.arange(0, 64, 8, device="cpu")).sum(1)
    return key, eval_key


def draw_directions(key: Tensor, n: int, m: int, dtype: torch.dtype) -> Tensor:
    """The next m unit directions in n dimensions, as columns. This increases `key` in place."""
    if is_traced(key):
        draw_once = torch.ops.lejepa.draw_directions_once
        directions, next_key = draw_once(key, n, m, dtype, torch.is_grad_enabled())
        key.copy_(next_key)
        return directions
    with torch_internals.outside_transforms():
        return _draw(key, n, m, dtype, torch.is_grad_enabled())


def _draw(key: Tensor, n: int, m: int, dtype: torch.dtype, grad_enabled: bool) -> Tensor:
    # Checkpointing runs a call again during the backward pass, and restores nothing but torch's
    # global generator. So a call that may be repeated takes a ticket from that generator, and the
    # repeat, which gets the same ticket, finds the key under it.
    repeating = _tracker.is_bw
    if repeating or _may_be_checkpointed(grad_enabled):
        ticket = _random_integer()
        if repeating and ticket in _repeatable:
            return unit_directions(_repeatable[ticket], n, m, dtype)
        _repeatable[ticket] = key + 1
        _repeatable.move_to_end(ticket)
        if len(_repeatable) > _MOST_REPEATABLE:
            _repeatable.popitem(last=False)
    return unit_directions(key.add_(1), n, m, dtype)


def _may_be_checkpointed(grad_enabled: bool) -> bool:
    """One kind of checkpoint hooks saved tensors. The other runs inside an autograd Function."""
    if torch_internals.saved_tensors_have_hooks():
        return True
    return not (
        grad_enabled
        or torch_internals.forward_grad_is_enabled()
        or torch.is_inference_mode_enabled()
    )


def _random_integer() -> int:
    return int(torch.randint(2**62, (), device="cpu"))


@torch.library.custom_op("lejepa::draw_directions", mutates_args=())
def _draw_op(
    key: Tensor, n: int, m: int, dtype: torch.dtype, grad_enabled: bool
) -> tuple[Tensor, Tensor]:
    key = key.clone()
    return _draw(key, n, m, dtype, grad_enabled), key


@_draw_op.register_fake
def _(key: Tensor, n: int, m: int, dtype: torch.dtype, *_: Any) -> tuple[Tensor, Tensor]:
    return key.new_empty(n, m, dtype=dtype), torch.empty_like(key)


torch.library.define(
    "lejepa::draw_directions_once",
    "(Tensor key, SymInt n, SymInt m, ScalarType dtype, bool grad_enabled) -> (Tensor, Tensor)",
)


@torch.library.impl("lejepa::draw_directions_once", "CompositeImplicitAutograd")
def _(*arguments: Any) -> tuple[Tensor, Tensor]:
    """Stop a compiled backward pass from drawing again to save memory: the key has moved on.

    As a composite operator this runs while the graph is traced, and so can mark its nodes.
    """
    from torch.fx.experimental.proxy_tensor import get_proxy_mode

    results = _draw_op(*arguments)
    if mode := get_proxy_mode():
        target = torch.ops.lejepa.draw_directions.default
        for draw in mode.tracer.graph.find_nodes(op="call_function", target=target):
            for node in draw, *draw.users:
                node.meta["recompute"] = CheckpointPolicy.MUST_SAVE
    return results
