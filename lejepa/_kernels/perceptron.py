"""Training a narrow multilayer perceptron, where torch spends most of its time moving data."""

import torch
from torch import Tensor, nn

from lejepa._kernels.backends import with_kernels
from lejepa._kernels.torch_internals import has_hooks
from lejepa._kernels.tracing import is_traced, is_transformed

# In wider layers the products dominate, and torch's are as fast as the kernel's.
_WIDEST = 64


def run_layers(layers: nn.Sequential, x: Tensor) -> Tensor:
    """`layers(x)`. Narrow linear layers with GELU between them train in one kernel on a CPU."""
    # Inference keeps to torch, and so never waits for Numba to load.
    trains = layers.training and torch.is_grad_enabled() and x.is_cpu
    if trains and not (is_traced(x) or is_transformed()) and _kernel_fits(layers, x):
        return perceptron(x, layers)
    return layers(x)


@with_kernels(cpu="cpu_perceptron")
def perceptron(x: Tensor, layers: nn.Sequential) -> Tensor:
    return layers(x)


def _kernel_fits(layers: nn.Sequential, x: Tensor) -> bool:
    """The kernel checks no bounds and calls no module, and a user may have changed the layers."""
    parts = list(layers)
    if len(parts) < 3 or len(parts) % 2 == 0 or any(map(has_hooks, parts)) or has_hooks(layers):
        return False
    if x.dtype != torch.float32 or not x.ndim or not x.numel() or torch.is_autocast_enabled("cpu"):
        return False
    width = x.shape[-1]
    for layer in parts[::2]:
        if type(layer) is not nn.Linear or layer.bias is None:
            return False
        weight, bias = layer.weight, layer.bias
        usable = all(p.dtype == x.dtype and p.is_cpu for p in (weight, bias))
        if not usable or weight.shape != (*bias.shape, width) or max(weight.shape) > _WIDEST:
            return False
        width = weight.shape[0]
    return all(type(part) is nn.GELU and part.approximate == "none" for part in parts[1::2])
