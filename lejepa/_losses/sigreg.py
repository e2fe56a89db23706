"""SIGReg: how far the projections of an embedding are from a standard Gaussian."""

import functools
from collections.abc import Callable, Iterable
from typing import Self

import torch
import torch.distributed as dist
from torch import Tensor, nn

from lejepa._arguments import require_positive, whole_number
from lejepa._inputs import at_least_float32, require_float
from lejepa._kernels.ops import backend, distance, residuals
from lejepa._kernels.plain import sums_dtype
from lejepa._kernels.tracing import is_traced
from lejepa._linalg import block_sum
from lejepa._losses.sigreg_directions import draw_directions, first_key

MAX_KNOTS = 2**16


class SIGReg(nn.Module):
    """Sketched isotropic Gaussian regularisation (Balestriero and LeCun, 2025).

    Each call projects h on fresh directions a, uniform on the sphere, and compares the empirical
    characteristic function φ̂ₐ of each projection with the Gaussian's, φ(t) = exp(−t²/2):

        B · meanₐ Σₖ wₖ φ(tₖ) |φ̂ₐ(tₖ) − φ(tₖ)|²

    With the default knots, standard Gaussian samples score 1.05 on average at any batch size.
    Anything else grows with B, up to 0.40·B at collapse to the origin.

    In an initialised process group, every rank gets the loss of the global batch, and averaging
    the parameter gradients, as DistributedDataParallel does, gives those of a single process.

    Args:
        knots: the number K of evenly spaced knots on [0, t_max].
        n_slices: the number M of directions.
        t_max: the last knot.
        pool_views: score all leading axes as one sample. By default each view is scored alone
            and the scores are averaged.
        seed: fixes the stream of directions. With None it is drawn here from torch's global
            generator, as a layer's weights are. `state_dict` holds the place in the stream.
        local: score this rank's batch alone, with no communication.
        group: the process group whose ranks share a batch; all ranks by default.

    Shape:
        h: (..., B, N), with the B samples on the second-to-last axis. The result is a scalar,
        in float64 for float64 input and otherwise in float32.
    """

    def __init__(
        self,
        knots: int = 17,
        n_slices: int = 256,
        t_max: float = 3.0,
        *,
        pool_views: bool = False,
        seed: int | None = None,
        local: bool = False,
        group: "dist.ProcessGroup | None" = None,
    ) -> None:
        super().__init__()
        self.knots, self.t_max = checked_rule(knots, t_max)
        self.n_slices = whole_number("n_slices", n_slices, 1)
        if group is not None and not isinstance(group, dist.ProcessGroup):
            raise TypeError(f"group must be a process group that holds this rank, not {group!r}")
        if local and group is not None:
            raise ValueError("local=True scores one rank alone, so it takes no group")
        self.pool_views = pool_views
        self.local = local
        # The name, since a group itself cannot be copied or pickled.
        self._group = None if group is None else group.group_name
        # No buffer: DistributedDataParallel would broadcast that at every step.
        self._key = first_key(None if seed is None else whole_number("seed", seed))
        self._ranks_agree = False

    def forward(self, h: Tensor) -> Tensor:
        group = None if self.local else self._active_group()
        h = _checked_embedding(h, may_be_empty=group is not None)
        if self.pool_views:
            h = h.flatten(0, -2)
        key = self._key_for(h.device, group)
        directions = draw_directions(key, h.shape[-1], self.n_slices, h.dtype)
        return _score(h, directions, self.knots, self.t_max, group)

    def _active_group(self) -> str | None:
        if self._group is None and dist.is_available() and dist.is_initialized():
            world = dist.group.WORLD
            return world.group_name if world is not None and world.size() > 1 else None
        return self._group

    def _key_for(self, device: torch.device, group: str | None) -> Tensor:
        if device.type == "meta":
            return self._key.to(device)
        if self._key.device != device or (group is not None and not self._ranks_agree):
            with torch.inference_mode(False):  # The key has to stay writable afterwards.
                self._key = self._key.to(device)
                if group is not None:
                    collectives = torch.ops._c10d_functional
                    self._key = collectives.wait_tensor(collectives.broadcast(self._key, 0, group))
                    self._ranks_agree = True
        # A rank that scores alone for a while must not run ahead of the others.
        return self._key.clone() if self.local and self._ranks_agree else self._key

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Let `module.to(device)` take the key along, though never change its type or value."""
        self._key_for(fn(self._key.new_empty(0)).device, None)
        return super()._apply(fn, recurse)

    def get_extra_state(self) -> Tensor:
        return self._key.to("cpu", copy=True)

    def set_extra_state(self, state: Tensor) -> None:
        self._key.copy_(state)
        self._ranks_agree = False

    def extra_repr(self) -> str:
        return (
            f"knots={self.knots}, n_slices={self.n_slices}, t_max={self.t_max}, "
            f"pool_views={self.pool_views}, local={self.local}"
        )


def sigreg(h: Tensor, directions: Tensor, knots: int = 17, t_max: float = 3.0) -> Tensor:
    """`SIGReg` for given directions, on this rank's batch. Both tensors may take gradients.

    Shape:
        h: (..., B, N), with the B samples on the second-to-last axis.
        directions: (N, M), with columns of unit length. They are used as they are.
        The result is a scalar, in float64 for float64 h and otherwise in float32.
    """
    h = _checked_embedding(h)
    return _score(h, _checked_directions(directions, h), *checked_rule(knots, t_max), None)


def quadrature(
    knots: int = 17, t_max: float = 3.0, device: torch.device | str = "cpu"
) -> tuple[Tensor, Tensor]:
    """The knots tₖ on [0, t_max] and the weights wₖ of the trapezoid rule on [−t_max, t_max]."""
    step = t_max / (knots - 1)
    k = torch.arange(knots, dtype=sums_dtype(torch.device(device)), device=device)
    ends = (k == 0) | (k == knots - 1)
    return k * step, (2 - ends.to(k.dtype)) * step


def slice_statistics(projections: Iterable[Tensor], knots: int = 17, t_max: float = 3.0) -> Tensor:
    """The terms whose mean is `sigreg`, with no gradient, from the projections of blocks of rows.

    Shape: each block is (..., rows, M), and the result is (G, M) for G views.
    """
    sums = block_sum(backend(x.device).sums(x, knots, t_max / (knots - 1)) for x in projections)
    count = sums[:, :1, :1]
    residual, weighted = residuals(sums, count, *gaussian_terms(knots, t_max, sums.device))
    return (residual * weighted / count).sum((1, 2))


def _score(h: Tensor, directions: Tensor, knots: int, t_max: float, group: str | None) -> Tensor:
    constants = gaussian_terms if is_traced(h) else _cached_terms
    return distance(h, directions, *constants(knots, t_max, h.device), t_max / (knots - 1), group)


def gaussian_terms(knots: int, t_max: float, device: torch.device) -> tuple[Tensor, Tensor]:
    """φ(tₖ) as real and imaginary parts, (2, K, 1), and wₖφ(tₖ), (K, 1)."""
    t, weights = quadrature(knots, t_max, device)
    phi = torch.exp(-t * t / 2)
    return torch.stack([phi, torch.zeros_like(phi)]).unsqueeze(2), (weights * phi).unsqueeze(1)


@functools.cache
def _cached_terms(knots: int, t_max: float, device: torch.device) -> tuple[Tensor, Tensor]:
    # The first caller's modes must not stick to tensors that every later caller gets.
    with torch.inference_mode(False), torch._C._DisableFuncTorch():
        return gaussian_terms(knots, t_max, device)


def checked_rule(knots: int, t_max: float) -> tuple[int, float]:
    require_positive(t_max=t_max)
    return whole_number("knots", knots, 2, MAX_KNOTS), float(t_max)


def _checked_embedding(h: Tensor, may_be_empty: bool = False) -> Tensor:
    """h in at least float32. One rank of several may have no samples."""
    require_float("h", h)
    shape = h.shape
    if len(shape) < 2 or 0 in (shape[:-2] + shape[-1:] if may_be_empty else shape):
        raise ValueError(
            f"h must have shape (..., samples, features), with the samples on the second-to-last "
            f"axis and no empty axis, not {tuple(shape)}"
        )
    return at_least_float32(h)


def _checked_directions(directions: Tensor, h: Tensor) -> Tensor:
    require_float("directions", directions)
    if directions.ndim != 2 or directions.shape[0] != h.shape[-1] or directions.shape[1] == 0:
        raise ValueError(
            f"directions must have shape ({h.shape[-1]}, slices), one column a direction, to match "
            f"h of shape (..., samples, features) = {tuple(h.shape)}, not {tuple(directions.shape)}"
        )
    if directions.device != h.device:
        raise ValueError(f"h is on {h.device}, but directions are on {directions.device}")
    return directions.to(h.dtype)
