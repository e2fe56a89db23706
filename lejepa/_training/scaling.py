"""Fitting the affine maps on either side of a network, from training observations alone."""

from collections.abc import Iterable

import torch
from torch import Tensor

from lejepa._inputs import at_least_float32
from lejepa._linalg import column_mean, covariance
from lejepa.encoders import Embedder

# About this many numbers are read to fit a map, which bounds the memory.
_SAMPLE_NUMBERS = 1 << 25
# Directions with less than this share of the largest variance have collapsed, and stay small.
_COLLAPSED = 1e-6


def standardize_input(encoder: Embedder, batches: Iterable[Tensor]) -> None:
    """Give each feature of a vector unit variance. An image's pixels share one mean and scale."""
    x = _sample(batches)
    x = x.reshape(-1, x.shape[1] if x.ndim == 2 else 1)
    # float64 observations may carry an offset that float32 could not subtract.
    x = at_least_float32(x)
    mean = column_mean(x).to(x.dtype)
    deviation = (x - mean).std(0)
    encoder.input_mean = mean.to(encoder.device)
    encoder.input_scale = torch.where(deviation > 0, deviation, 1).to(encoder.device)


@torch.no_grad()
def whiten_output(encoder: Embedder, batches: Iterable[Tensor]) -> None:
    """Make E h = 0 and Cov h = I, by the symmetric map, which turns the embedding least."""
    h = _sample(encoder.embed(batch) for batch in batches)
    values, vectors = torch.linalg.eigh(covariance(h))
    if values[-1] > 0:
        scales = values.clamp(min=_COLLAPSED * values[-1]).rsqrt()
        encoder.output_mean = column_mean(h).to(h.dtype)
        encoder.output_map = (vectors * scales @ vectors.T).to(h.dtype)


def _sample(batches: Iterable[Tensor]) -> Tensor:
    kept, numbers = [], 0
    for batch in batches:
        kept.append(batch.flatten(0, 1))
        numbers += batch.numel()
        if numbers >= _SAMPLE_NUMBERS:
            break
    return torch.cat(kept)
