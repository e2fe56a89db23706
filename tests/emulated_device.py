"""A device that refuses float64 and mixing with the CPU, as Apple's does, and computes on the CPU.

A device cannot be unregistered, so import this only in a process of its own.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("emulated")
torch.emulated.get_amp_supported_dtype = lambda: [torch.float16]
DEVICE = torch.device("emulated", 0)
_MAY_MIX = "copy_", "index", "index_put", "index_put_", "_index_put_impl_"


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        if host.dtype == torch.float64:
            raise TypeError("the emulated device has no float64")
        layout = {"strides": host.stride(), "storage_offset": host.storage_offset()}
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, host.shape, dtype=host.dtype, device=DEVICE, **layout
        )
        tensor.host = host
        return tensor

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return _run(func, args, kwargs or {})

    def tolist(self):
        return self.host.tolist()


class Emulation(TorchDispatchMode):
    """Also catches the functions that make a tensor from none."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return _run(func, args, kwargs or {})


def _run(func, args, kwargs):
    tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
    has_device_input = any(isinstance(x, OnDevice) for x in tensors)
    target = kwargs.get("device")
    if not has_device_input and getattr(target, "type", None) != DEVICE.type:
        return func(*args, **kwargs)
    if func.namespace == "lejepa":  # Our own operators must do their work on the device.
        with Emulation():
            return func.redispatch(torch.DispatchKeySet(torch.DispatchKey.CPU), *args, **kwargs)
    mixes = has_device_input and any(x.is_cpu and x.ndim for x in tensors)
    if mixes and func.overloadpacket.__name__ not in _MAY_MIX:
        raise RuntimeError(f"{func} got tensors on two devices")
    host_args, host_kwargs = tree_map_only(OnDevice, lambda x: x.host, (args, kwargs))
    result = func(*host_args, **host_kwargs | ({"device": torch.device("cpu")} if target else {}))
    if target and target.type == "cpu":
        return result
    if func is torch.ops.aten.copy_.default:
        return args[0]
    result = tree_map_only(torch.Tensor, OnDevice, result)
    return return_and_correct_aliasing(func, args, kwargs, result)
