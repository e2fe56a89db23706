"""When torch has to see ordinary operators, so that a faster route must stand aside."""

import torch
from torch import Tensor
from torch.autograd import forward_ad


def is_traced(x: Tensor) -> bool:
    """Whether something watches the operators on x, and so must not be bypassed."""
    return (
        torch.compiler.is_compiling()
        or type(x) not in (Tensor, torch.nn.Parameter)
        or x.is_meta
        or torch._C._is_tracing()
        or torch._C._len_torch_dispatch_stack() > 0
    )


def is_transformed() -> bool:
    """Whether torch.func or forward-mode differentiation is at work, outside torch.compile."""
    return not torch.compiler.is_compiling() and (
        torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0
    )


def needs_graph(grad: Tensor) -> bool:
    """Whether a backward pass is for second derivatives or for a batch of gradients."""
    return torch.is_grad_enabled() or not torch._C._has_storage(grad)
