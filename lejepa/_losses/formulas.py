"""The fast path of each loss beside SIGReg, for a large batch on one CPU: its value a block at a
time, and its gradient in closed form. `plain_formulas` has the same losses as they are defined.
"""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import pad, softplus

from lejepa._kernels.products import inner_products
from lejepa._linalg import centred
from lejepa._losses.blockwise import Loss, blocks, mapped, squared, total
from lejepa._losses.plain_formulas import RIDGE as RIDGE
from lejepa._losses.plain_formulas import whitened_terms

# Whitening magnifies rounding by about the features' mean variance inflation factor.
_MOST_INFLATION = 100


def _deviations(block: Tensor) -> Tensor:
    return block - block.mean(0)


def _alignment(h: Tensor) -> tuple[Tensor]:
    parts = (_deviations(block).ravel() for block in blocks(h))
    return (total(part.dot(part) for part in parts) / h.numel(),)


def _alignment_gradient(h: Tensor, scale: Tensor) -> Tensor:
    scale = scale * (2 / h.numel())
    return mapped(lambda block: _deviations(block).mul_(scale), h)


def _whitening(h: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    views, samples, features = h.shape
    mean = h.mean((0, 1))
    covariance = total(squared(block - mean) for block in blocks(h)) / (views * samples - 1)
    gap = covariance - torch.eye(features, device=h.device)
    return gap.square().mean(), mean, gap


def _whitening_gradient(h: Tensor, scale: Tensor, mean: Tensor, gap: Tensor) -> Tensor:
    views, samples, features = h.shape
    slope = gap * (scale * (4 / (features**2 * (views * samples - 1))))
    return mapped(lambda block: _transformed(block - mean, slope), h)


def _transformed(rows: Tensor, symmetric: Tensor) -> Tensor:
    return inner_products(rows.flatten(0, -2), symmetric).view(rows.shape)


def _whitened_alignment(h: Tensor) -> tuple[Tensor, ...]:
    """tr(T⁻¹W)/N, scaled, for the scatter W within samples and the total scatter T."""
    views, samples, features = h.shape
    # Measured from the first row, so that a constant feature becomes exactly 0.
    origin = h[0, 0].detach()
    shift = total((block - origin).sum((0, 1)) for block in blocks(h)) / (views * samples)
    mean = origin + shift.double()
    may_be_rough = h.dtype == torch.float32
    for dtype in (torch.float32, torch.float64) if may_be_rough else (torch.float64,):
        within, whole = _scatters(h, mean, dtype)
        # Unlike `cholesky`, this does not raise on NaN.
        factor, failed = torch.linalg.cholesky_ex(whole)
        inverse = torch.cholesky_solve(torch.eye(features, dtype=dtype, device=h.device), factor)
        if dtype == torch.float32 and not failed and _is_well_conditioned(whole, inverse):
            break
    return (
        (_trace_scale(h) * inverse.ravel().dot(within.ravel())).to(h.dtype),
        mean,
        within,
        inverse,
    )


def _trace_scale(h: Tensor) -> float:
    views, samples, features = h.shape
    return (1 - 1 / (views * samples)) / features


def _is_well_conditioned(scatter: Tensor, inverse: Tensor) -> bool:
    variances = scatter.diagonal()
    inflation = variances.dot(inverse.diagonal()) / len(variances)
    return bool(inflation < _MOST_INFLATION and variances.min() > 1e-20 and variances.max() < 1e20)


def _within_and_between(block: Tensor, mean: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    block = centred(block, mean, dtype)
    centres = block.mean(0)
    return block - centres, centres


def _scatters(h: Tensor, mean: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    parts = (_within_and_between(block, mean, dtype) for block in blocks(h))
    within, between = total(torch.stack([squared(x) for x in part]) for part in parts)
    variances = within.diagonal().add(between.diagonal(), alpha=len(h))
    within = within + torch.diag(RIDGE * variances + torch.finfo(h.dtype).tiny)
    return within, within.add(between, alpha=len(h))


def _whitened_alignment_gradient(
    h: Tensor, scale: Tensor, mean: Tensor, within: Tensor, inverse: Tensor
) -> Tensor:
    of_whole = -inner_products(inner_products(inverse, within), inverse)
    of_within = inverse + of_whole
    of_ridge = torch.diag(RIDGE * of_within.diagonal())
    scale = scale * (2 * _trace_scale(h))
    slopes = [(slope + of_ridge).mul_(scale) for slope in (of_within, of_whole)]

    def gradient(block: Tensor) -> Tensor:
        parts = _within_and_between(block, mean, within.dtype)
        deviations, centres = map(_transformed, parts, slopes)
        return deviations.add_(centres).to(h.dtype)

    return mapped(gradient, h)


def _one_block_gradient(
    h: Tensor, scale: Tensor, x: Tensor, deviations: Tensor, inverse: Tensor, ratio: Tensor
) -> Tensor:
    """The gradient of `whitened_terms`."""
    of_whole = ratio.mm(inverse).neg_()
    of_whole.diagonal().add_((inverse + of_whole).diagonal(), alpha=RIDGE)
    factor = scale.item() * 2 * _trace_scale(h)
    gradient = of_whole.mm(x).addmm_(inverse, deviations, beta=factor, alpha=factor)
    return h.new_empty(h.shape).copy_(gradient.T.view(h.shape))


def _odds(logits: Tensor) -> Tensor:
    """exp, in place. The floor adds nothing to a sum, and keeps out slow subnormal numbers."""
    return logits.clamp_(min=-60).exp_()


def _log_sum(logits: Tensor, axis: int) -> Tensor:
    peak = logits.detach().amax(axis, keepdim=True)
    return _odds(logits - peak).sum(axis).log() + peak.ravel()


def _negative_logits(extended: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Blocks of rows of the logits, in which the matching pairs count for nothing."""
    start = 0
    for (block,) in blocks(extended[:1], extended.shape[1]):
        logits = inner_products(block, extended[1])
        logits.diagonal(start).fill_(torch.finfo(logits.dtype).min / 2)
        yield slice(start, start := start + len(block)), logits


def _infonce(h: Tensor) -> tuple[Tensor, ...]:
    """At σ = 1. The logits are the inner products of the two views, extended by two columns."""
    # Centring moves no distance, and keeps an offset from cancelling in the expanded square.
    shifted = h - h.detach().mean((0, 1))
    extended = pad(shifted, (0, 2), value=1)
    extended[0, :, -1], extended[1, :, -2] = torch.linalg.vecdot(shifted, shifted) / -2
    rows: list[Tensor] = []
    columns: list[Tensor] = []
    for _, logits in _negative_logits(extended):
        rows.append(_log_sum(logits, 1))
        columns.append(_log_sum(logits, 0))
        if len(columns) == 2:
            columns = [_log_sum(torch.stack(columns), 0)]
    # With the positives apart, a loss near 0 keeps its digits.
    positives = (h[0] - h[1]).square().sum(1) / -2
    losses = softplus(torch.cat(rows + columns).view(2, -1) - positives, threshold=40)
    return losses.mean(), extended, losses, losses + positives


def _infonce_gradient(
    h: Tensor, scale: Tensor, extended: Tensor, losses: Tensor, normalisers: Tensor
) -> Tensor:
    samples, features = h.shape[1:]
    (first, second), (rows, columns) = extended, normalisers
    pulls, of_positives = torch.zeros_like(extended), losses.neg().expm1().sum(0)
    for own, logits in _negative_logits(extended):
        weights = _odds(logits - columns).add_(_odds(logits.sub_(rows[own, None])))
        weights.diagonal(own.start).copy_(of_positives[own])
        pulls[0, own] = inner_products(weights, second.T)
        pulls[1].add_(inner_products(first[own].T, weights.T).T)
    # The columns of ones have added up the weights.
    sums = torch.stack((pulls[0, :, -1:], pulls[1, :, -2:-1]))
    gradient = pulls[..., :features].addcmul(extended[..., :features], sums, value=-1)
    return gradient.mul_(scale / (2 * samples))


alignment = Loss(_alignment, _alignment_gradient)
whitening = Loss(_whitening, _whitening_gradient)
whitened_alignment = Loss(_whitened_alignment, _whitened_alignment_gradient)
small_whitened_alignment = Loss(whitened_terms, _one_block_gradient)
infonce = Loss(_infonce, _infonce_gradient)
