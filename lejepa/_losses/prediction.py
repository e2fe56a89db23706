"""The error of a predicted next embedding. For a prediction of no change, each is an alignment."""

import torch
from torch import Tensor

from lejepa._kernels.devices import on_float64_device
from lejepa._losses.plain_formulas import RIDGE


def prediction_loss(h: Tensor, predicted: Tensor) -> Tensor:
    """E‖h′ − predicted‖²/(4N), for h of shape (2, B, N) and a prediction of shape (B, N)."""
    return (h[1] - predicted).square().mean() / 4


def whitened_prediction_loss(h: Tensor, predicted: Tensor) -> Tensor:
    """tr(Cov(h)⁻¹·E rrᵀ)/(4N) for the residual r = h′ − predicted, so shrinking h gains nothing."""
    both, estimate = whitened(h, predicted)
    return prediction_loss(both, estimate)


def whitened(h: Tensor, predicted: Tensor) -> tuple[Tensor, Tensor]:
    """Both arguments, after the affine map that gives the pooled rows of h unit covariance."""
    rows = on_float64_device(h).flatten(0, 1).double()
    mean = rows.mean(0)
    covariance = (rows - mean).T @ (rows - mean) / (len(rows) - 1)
    ridge = RIDGE * covariance.diagonal() + torch.finfo(h.dtype).tiny
    factor, _ = torch.linalg.cholesky_ex(covariance + ridge.diag())
    identity = torch.eye(len(factor), dtype=factor.dtype, device=factor.device)
    whitener = torch.linalg.solve_triangular(factor, identity, upper=False).T
    mean, whitener = (x.to(h.dtype).to(h.device) for x in (mean, whitener))
    return (h - mean) @ whitener, (predicted - mean) @ whitener
