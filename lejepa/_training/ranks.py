"""Sharing one batch among processes, with the result that one process would get."""

from collections.abc import Iterable
from typing import TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

T = TypeVar("T")


class Ranks:
    """The processes of the default group, if `shared` and there is one; otherwise this one alone.

    Each rank encodes its share of a batch, and all compute the loss of the whole. That serves every
    objective alike, whitening and InfoNCE included.
    """

    def __init__(self, shared: bool) -> None:
        grouped = shared and dist.is_available() and dist.is_initialized()
        self.rank, self.count = (dist.get_rank(), dist.get_world_size()) if grouped else (0, 1)
        self.share = slice(self.rank, None, self.count)

    def whole_batch(self, h: Tensor, size: int) -> Tensor:
        """(2, share, N) → (2, size, N). Gradients flow to this rank's rows only."""
        if self.count == 1:
            return h
        whole = h.new_zeros(2, size, h.shape[-1])
        whole[:, self.share] = h.detach()
        dist.all_reduce(whole)
        whole[:, self.share] = h
        return whole

    def sum_gradients(self, parameters: Iterable[nn.Parameter]) -> None:
        if self.count > 1:
            gradients = [p.grad for p in parameters if p.grad is not None]
            total = torch.cat([gradient.reshape(-1) for gradient in gradients])
            dist.all_reduce(total)
            parts = total.split([gradient.numel() for gradient in gradients])
            for gradient, part in zip(gradients, parts, strict=True):
                gradient.copy_(part.view(gradient.shape))

    @torch.no_grad()
    def agree_on(self, tensors: Iterable[Tensor]) -> None:
        """Overwrite the tensors with the first rank's."""
        if self.count > 1:
            for tensor in tensors:
                dist.broadcast(tensor, 0)

    def from_first(self, state: T) -> T:
        """The first rank's `state`, since the others may not see its disk."""
        shared = [state]
        if self.count > 1:
            dist.broadcast_object_list(shared, 0)
        return shared[0]
