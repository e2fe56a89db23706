"""The losses beside SIGReg in plain PyTorch, on h of shape (V, B, N). `objectives` explains them.

They serve small batches, other devices than the CPU, process groups and torch's transforms.
"""

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from lejepa._kernels.collectives import pooled_mean
from lejepa._kernels.devices import on_float64_device
from lejepa._kernels.tracing import is_traced

# Share of each variance that is added before whitening, so that a collapsed direction stays finite.
RIDGE = 1e-9


def alignment(h: Tensor) -> Tensor:
    return mse_loss(h, h.mean(0).expand_as(h))


def whitening(h: Tensor) -> Tensor:
    rows = h.flatten(0, -2)
    rows = rows - rows.mean(0)
    identity = torch.eye(h.shape[-1], dtype=h.dtype, device=h.device)
    return mse_loss(rows.T @ rows / (len(rows) - 1), identity)


def whitened_alignment(h: Tensor, group: str | None = None) -> Tensor:
    """tr(T⁻¹W)/N, scaled, for the covariance W within samples and the total covariance T."""
    views, samples, features = h.shape
    # With the samples last, the operations stay vectorised however few the features are.
    x = on_float64_device(h).permute(2, 0, 1)
    x = x.to(torch.float64, memory_format=torch.contiguous_format).flatten(1)
    # A constant feature must become exactly 0, which takes a second pass in its own precision.
    for _ in range(2 if h.dtype == torch.float64 else 1):
        mean, rows = pooled_mean(x.sum(1, keepdim=True), views * samples, group)
        x = x - mean
    each = x.view(features, views, samples)
    deviations = (each - each.mean(1, keepdim=True)).flatten(1)
    scatters = torch.stack((x @ x.T, deviations @ deviations.T))
    if group is not None:
        scatters, _ = pooled_mean(scatters, views * samples, group)
    ridge = RIDGE * scatters[0].diagonal() + torch.finfo(h.dtype).tiny
    whole, within = scatters + ridge.diag()
    # Unlike `cholesky`, this neither waits for the device nor raises on NaN.
    ratio = torch.cholesky_solve(within, torch.linalg.cholesky_ex(whole).L)
    value = ratio.trace() * ((1 - 1 / rows) / features)
    if isinstance(rows, Tensor) and samples <= features:
        if not is_traced(h):
            require_more_samples(int(rows) // views, features)
        value = torch.where(rows > views * features, value, torch.nan)
    return value.to(h.dtype).to(h.device)


def require_more_samples(samples: int, features: int) -> None:
    if samples <= features:
        raise ValueError(
            f"whitened alignment needs more samples than features, and has {samples} for "
            f"{features}; use a larger batch, or alignment_loss"
        )


def infonce(h: Tensor) -> Tensor:
    """At σ = 1."""
    # Centring moves no distance, and keeps an offset from cancelling in the expanded square.
    shifted = h - h.detach().mean((0, 1))
    (first, second), (rows, columns) = shifted, (shifted * shifted).sum(2)
    logits = torch.addmm(rows[:, None] + columns, first, second.T, beta=-0.5)
    return (logits.log_softmax(0) + logits.log_softmax(1)).trace() / (-2 * len(logits))
