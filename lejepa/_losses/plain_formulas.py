"""The losses beside SIGReg in plain PyTorch, on h of shape (V, B, N). `objectives` explains them.

They serve small batches, other devices than the CPU, process groups and torch's transforms.
"""

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from lejepa._kernels.collectives import pooled_mean, summed
from lejepa._kernels.devices import on_float64_device
from lejepa._kernels.tracing import is_traced

# Share of each variance that is added before whitening, so that a collapsed direction stays finite.
RIDGE = 1e-9
# Up to this many numbers, all differences of rows cost less than the extra steps of a product.
_MOST_DIFFERENCES = 2**16


def alignment(h: Tensor) -> Tensor:
    if h.shape[0] == 2:
        first, second = h.unbind()
        return mse_loss(first, second) * 0.25
    deviations = h - h.mean(0)
    return (deviations * deviations).mean()


def whitening(h: Tensor) -> Tensor:
    rows = h.flatten(0, -2)
    rows = rows - rows.mean(0)
    identity = torch.eye(h.shape[-1], dtype=h.dtype, device=h.device)
    return mse_loss(rows.T.mm(rows) / (len(rows) - 1), identity)


def whitened_alignment(h: Tensor, group: str | None = None) -> Tensor:
    return whitened_terms(on_float64_device(h), group)[0].to(h.device)


def whitened_terms(h: Tensor, group: str | None = None) -> tuple[Tensor, ...]:
    """tr(T⁻¹W)/N, scaled, for the scatter W within samples and the total scatter T.

    After it come the (N, V·B) columns whose scatters are T and W, and then T⁻¹ and T⁻¹W.
    """
    views, samples, features = h.shape
    # With the samples last, the operations stay vectorised however few the features are.
    x = h.permute(2, 0, 1).to(torch.float64, memory_format=torch.contiguous_format).flatten(1)
    # A constant feature must become exactly 0, which takes a second pass in its own precision.
    for _ in range(2 if h.dtype == torch.float64 else 1):
        mean, rows = pooled_mean(x.sum(1, keepdim=True), views * samples, group)
        x = x - mean
    each = x.view(features, views, samples)
    deviations = (each - each.mean(1, keepdim=True)).flatten(1)
    whole, within = x.mm(x.T), deviations.mm(deviations.T)
    if group is not None:
        whole, within = summed(torch.stack((whole, within)), group)
    identity = torch.eye(features, dtype=x.dtype, device=x.device)
    ridge = identity * whole.add(torch.finfo(h.dtype).tiny / RIDGE)
    # Unlike `cholesky`, this neither waits for the device nor raises on NaN.
    factor, _ = torch.linalg.cholesky_ex(whole.add(ridge, alpha=RIDGE))
    inverse = torch.cholesky_solve(identity, factor)
    ratio = inverse.mm(within.add(ridge, alpha=RIDGE))
    value = ratio.trace() * ((1 - 1 / rows) / features)
    if isinstance(rows, Tensor) and samples <= features:
        if not is_traced(h):
            require_more_samples(int(rows) // views, features)
        value = torch.where(rows > views * features, value, torch.nan)
    return value.to(h.dtype), x, deviations, inverse, ratio


def require_more_samples(samples: int, features: int) -> None:
    if samples <= features:
        raise ValueError(
            f"whitened alignment needs more samples than features, and has {samples} for "
            f"{features}; use a larger batch, or alignment_loss"
        )


def infonce(h: Tensor) -> Tensor:
    """At σ = 1."""
    if h.shape[1] ** 2 * h.shape[2] <= _MOST_DIFFERENCES:
        first, second = h.unbind()
        logits = (first.unsqueeze(1) - second).square().sum(2) * -0.5
    else:
        # Centring moves no distance, and keeps an offset from cancelling in the expanded square.
        shifted = h - h.detach().mean((0, 1))
        (first, second), (rows, columns) = shifted.unbind(), shifted.square().sum(2).unbind()
        logits = torch.addmm(rows.unsqueeze(1) + columns, first, second.T, beta=-0.5)
    return (logits.log_softmax(0) + logits.log_softmax(1)).trace() / (-2 * len(logits))
