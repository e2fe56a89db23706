"""Joining the processes that `torchrun` started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def process_group(device: str) -> Iterator[int]:
    """Give this process's rank: 0 outside `torchrun`. With "cuda", each rank takes its own GPU."""
    import torch
    import torch.distributed as dist

    from lejepa._inputs import checked_device

    on_gpu = checked_device(device).type == "cuda"
    if not dist.is_torchelastic_launched():
        yield 0
        return
    if on_gpu:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo")
    try:
        yield dist.get_rank()
    finally:
        dist.destroy_process_group()
