"""The losses on several views of a batch. Each takes h of shape (views, samples, features)."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from lejepa._arguments import require_positive, require_share
from lejepa._inputs import at_least_float32, require_float
from lejepa._losses import formulas
from lejepa._losses.sigreg import SIGReg


def alignment_loss(h: Tensor) -> Tensor:
    """The mean squared distance of each view from the mean of the views.

    For two views this is E‖h′ − h‖²/(4N). It rewards shrinking h, so it needs a regulariser.

    Shape:
        h: (V, B, N) with V ≥ 2. The result is a scalar, in at least float32.
    """
    return formulas.alignment(_views(h))


def whitened_alignment_loss(h: Tensor) -> Tensor:
    """`alignment_loss` of h after whitening it with the batch's own covariance.

    The covariance pools the views and is differentiated through. No invertible affine map of h
    changes the loss, so nothing is gained by shrinking. It needs B well above N. A direction that
    has collapsed scores as badly as any direction can.

    Shape:
        h: (V, B, N) with V ≥ 2 and B > N. The result is a scalar, in at least float32.
    """
    h = _views(h)
    if h.shape[1] <= h.shape[2]:
        raise ValueError(
            f"whitened alignment needs more samples (axis 1) than features, and h has shape "
            f"{tuple(h.shape)}; use a larger batch, or alignment_loss"
        )
    return formulas.whitened_alignment(h)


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
    return formulas.whitening(at_least_float32(h).reshape(1, -1, h.shape[-1]))


def infonce_loss(h: Tensor, sigma: float = 1.0) -> Tensor:
    """Symmetric cross-entropy on the logits −‖hᵢ − h′ⱼ‖²/(2σ²), with matching rows as positives.

    On a CPU it holds the logits of a few rows at a time, and elsewhere B × B numbers.

    Shape:
        h: (2, B, N). The result is a scalar, in at least float32.
    """
    h = _views(h)
    require_positive(sigma=sigma)
    if len(h) != 2:
        raise ValueError(
            f"InfoNCE needs exactly 2 views on axis 0, and h has shape {tuple(h.shape)}"
        )
    return formulas.infonce(h if sigma == 1 else (h - h.detach().mean((0, 1))) / sigma)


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
