"""When torch has to see ordinary operators, so that a faster route must stand aside."""

import torch
from torch import Tensor

from lejepa._kernels import torch_internals


def is_traced(x: Tensor) -> bool:
    """Whether something watches the operators on x, and so must not be bypassed."""
    return (
        torch.compiler.is_compiling()
        or type(x) not in (Tensor, torch.nn.Parameter)
        or x.is_meta
        or torch.jit.is_tracing()  # type: ignore[attr-defined]
        or torch_internals.dispatch_mode_count() > 0
    )


def is_transformed() -> bool:
    """Whether torch.func or forward-mode differentiation is at work, outside torch.compile."""
    return not torch.compiler.is_compiling() and (
        torch_internals.in_function_transform() or torch_internals.in_forward_mode()
    )


def needs_graph(grad: Tensor) -> bool:
    """Whether a backward pass is for second derivatives or for a batch of gradients."""
    return torch.is_grad_enabled() or not torch_internals.has_storage(grad)
