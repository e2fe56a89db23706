"""Devices without float64, such as Apple's, and where their float64 work goes."""

import functools

import torch
from torch import Tensor


def has_float64(device: torch.device) -> bool:
    if device.type in ("cpu", "cuda", "meta"):
        return True
    return device.type != "mps" and _computes_in_float64(device)


@functools.cache
def _computes_in_float64(device: torch.device) -> bool:
    try:
        torch.ones(1, dtype=torch.float64, device=device).add_(1)
    except (TypeError, RuntimeError):
        return False
    return True


def on_float64_device(x: Tensor) -> Tensor:
    """x itself if its device has float64, and otherwise a copy on the CPU. The dtype is kept."""
    return x if has_float64(x.device) else x.cpu()
