"""The losses on several views of a batch. Each takes h of shape (views, samples, features)."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from lejepa._arguments import require_positive, require_share
from lejepa._inputs import at_least_float32, require_float
from lejepa._kernels.products import gram
from lejepa._losses.sigreg import SIGReg

# Share of each variance that is added before whitening, so that a collapsed direction stays finite.
_RIDGE = 1e-9


def alignment_loss(h: Tensor) -> Tensor:
    """The mean squared distance of each view from the mean of the views.

    For two views this is E‖h′ − h‖²/(4N). It rewards shrinking h, so it needs a regulariser.

    Shape:
        h: (V, B, N) with V ≥ 2. The result is a scalar, in at least float32.
    """
    h = _views(h)
    return (h - h.mean(0)).square().mean()


def whitened_alignment_loss(h: Tensor) -> Tensor:
    """`alignment_loss` of h after whitening it with the batch's own covariance.

    The covariance pools the views and is differentiated through. No invertible affine map of h
    changes the loss, so nothing is gained by shrinking. It needs B well above N. A direction that
    has collapsed scores as badly as any direction can.

    Shape:
        h: (V, B, N) with V ≥ 2 and B > N. The result is a scalar, in at least float32.
    """
    h = _views(h)
    views, samples, features = h.shape
    if samples <= features:
        raise ValueError(
            f"whitened alignment needs more samples (axis 1) than features, and h has shape "
            f"{tuple(h.shape)}; use a larger batch, or alignment_loss"
        )
    # float64 keeps the Cholesky factor sound when features are nearly dependent.
    wide = h.double()
    centres = wide.mean(0)
    within = (wide - centres).flatten(0, 1)
    between = centres - centres.mean(0)
    scatter_within = _scatter(within)
    variances = scatter_within.diagonal() + views * between.square().sum(0)
    scatter_within = scatter_within + torch.diag(_RIDGE * variances + torch.finfo(h.dtype).tiny)
    # Unlike `cholesky`, this neither waits for the device nor raises on NaN.
    factor, _ = torch.linalg.cholesky_ex(scatter_within + views * _scatter(between))
    share = torch.cholesky_solve(scatter_within, factor).trace() / features
    return (share * (1 - 1 / (views * samples))).to(h.dtype)


def whitening_loss(h: Tensor) -> Tensor:
    """The mean squared entry of Cov − I, with the unbiased covariance of all rows of h.

    Shape:
        h: (..., B, N); leading axes, such as views, are pooled. The result is a scalar, in at
        least float32.
    """
    require_float("h", h)
    if h.ndim < 2 or h.shape[:-1].numel() < 2 or h.shape[-1] == 0:
        raise ValueError(
            f"h must have shape (..., samples, features) with at least 2 samples, "
            f"not {tuple(h.shape)}"
        )
    rows = at_least_float32(h).flatten(0, -2)
    rows = rows - rows.mean(0)
    covariance = _scatter(rows) / (len(rows) - 1)
    return (covariance - torch.eye(len(covariance), device=h.device)).square().mean()


def infonce_loss(h: Tensor, sigma: float = 1.0) -> Tensor:
    """Symmetric cross-entropy on the logits −‖hᵢ − h′ⱼ‖²/(2σ²), with matching rows as positives.

    It holds B × B numbers, whatever N is.

    Shape:
        h: (2, B, N). The result is a scalar, in at least float32.
    """
    h = _views(h)
    require_positive(sigma=sigma)
    if len(h) != 2:
        raise ValueError(
            f"InfoNCE needs exactly 2 views on axis 0, and h has shape {tuple(h.shape)}"
        )
    # Centring moves no distance, and keeps an offset from cancelling in the expanded square.
    first, second = (h - h.detach().mean((0, 1))) / sigma
    with torch.autocast(h.device.type, enabled=False):
        logits = first @ second.T
    logits = logits - first.square().sum(1, keepdim=True) / 2 - second.square().sum(1) / 2
    forward, backward = (functional.log_softmax(logits, axis).diagonal() for axis in (1, 0))
    return -(forward + backward).mean() / 2


class LeJEPALoss(nn.Module):
    """λ·SIGReg + (1 − λ)·alignment (Balestriero and LeCun, 2025).

    Args:
        lamb: λ, from 0 to 1.
        whitened: use `whitened_alignment_loss` in place of `alignment_loss`.
        **sigreg_options: passed to `SIGReg`.

    Shape:
        h: (V, B, N) with V ≥ 2. The result is a scalar, in at least float32.
    """

    def __init__(
        self, lamb: float = 0.05, *, whitened: bool = False, **sigreg_options: Any
    ) -> None:
        super().__init__()
        require_share(lamb=lamb)
        self.lamb = lamb
        self.whitened = whitened
        self.sigreg = SIGReg(**sigreg_options)

    def forward(self, h: Tensor) -> Tensor:
        return regularised_alignment(h, self.sigreg, self.lamb, self.whitened)

    def extra_repr(self) -> str:
        return f"lamb={self.lamb}, whitened={self.whitened}"


def regularised_alignment(
    h: Tensor, regulariser: Callable[[Tensor], Tensor], lamb: float, whitened: bool
) -> Tensor:
    alignment = whitened_alignment_loss(h) if whitened else alignment_loss(h)
    return lamb * regulariser(h) + (1 - lamb) * alignment


def _views(h: Tensor) -> Tensor:
    require_float("h", h)
    if h.ndim != 3 or len(h) < 2 or h.numel() == 0:
        raise ValueError(
            f"h must have shape (views, samples, features), with at least 2 views and no empty "
            f"axis, not {tuple(h.shape)}"
        )
    return at_least_float32(h)


def _scatter(rows: Tensor) -> Tensor:
    with torch.autocast(rows.device.type, enabled=False):
        # `gram` is tuned for wide work on a CPU.
        return gram(rows.T) if rows.is_cpu and rows.shape[1] >= 32 else rows.T @ rows
