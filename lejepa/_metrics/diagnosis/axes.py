"""The axes of an array with more than two: which holds the samples, and which have collapsed."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from lejepa._metrics.diagnosis.evidence import MIN_ROWS_FOR_SHAPE
from lejepa._metrics.diagnosis.result import Finding

_COLLAPSED_AXIS_SHARE = 0.005
# The corner of the array that is examined has about this many numbers.
_CORNER_ELEMENTS = 2**20
# Rows count as more alike past this many standard errors, and this much of the variance.
_LEAST_ERRORS, _LEAST_SHARE = 5.0, 0.02


def require_samples_second_to_last(h: Tensor) -> None:
    """Refuse h if its rows seem to be time steps or views, and another axis to hold the samples.

    Steps or views of one sample are more alike than two samples are. The same pattern could be
    a collapse of the samples, so the user has to say which it is.
    """
    if h.ndim == 2:
        return
    corner, rows = _centred_corner(h), h.ndim - 2
    neighbours = _likeness(corner, rows, 1)
    ordered = _exceeds(neighbours, _likeness(corner, rows, corner.shape[rows] // 2))
    for axis, length in enumerate(h.shape[:-2]):
        plausible = length >= min(MIN_ROWS_FOR_SHAPE, h.shape[-2]) or (ordered and length > 1)
        if plausible and _exceeds(neighbours, _likeness(corner, axis, 1)):
            raise ValueError(
                f"h has shape {tuple(h.shape)}, and its rows are more alike along axis {rows} than "
                f"along axis {axis}; if axis {rows} holds time steps or views, pass "
                f"sample_axis={axis} (--sample-axis {axis}), and if it holds the samples, {rows}"
            )


def _centred_corner(h: Tensor) -> Tensor:
    """The start of each axis, centred and scaled to a mean squared row length of 1."""
    lengths = list(h.shape)
    while math.prod(lengths) > _CORNER_ELEMENTS:
        longest = lengths.index(max(lengths))
        lengths[longest] //= 2
    corner = h[tuple(map(slice, lengths))].cpu().double()
    corner = corner - corner.flatten(0, -2).mean(0)
    return corner / corner.square().sum(-1).mean().sqrt()


def _likeness(corner: Tensor, axis: int, lag: int) -> Tensor:
    """The inner product of each row with the one `lag` further along the axis, wrapping round."""
    return torch.linalg.vecdot(corner, corner.roll(lag, axis))


def _exceeds(first: Tensor, second: Tensor) -> bool:
    gap = first - second
    # On an axis of length 2, every product occurs twice.
    error = (2 * gap.var() / gap.numel()).sqrt()
    return float(gap.mean()) > max(_LEAST_ERRORS * float(error), _LEAST_SHARE)


def collapsed_axes(h: Tensor, sample_axis: int, variance: float) -> Iterator[Finding]:
    step = max(2**20 * h.shape[sample_axis] // h.numel(), 1)
    for axis, length in enumerate(h.shape[:-1]):
        if axis == sample_axis or length == 1 or variance == 0:
            continue
        parts = h.split(step, sample_axis)
        squares = sum(float(part.cpu().double().var(axis).sum()) for part in parts)
        share = squares * length / h.numel() / variance
        if share < _COLLAPSED_AXIS_SHARE:
            message = (
                f"Collapse along axis {axis} (time or views): across its {length} positions, a "
                f"sample varies by {share:.2g} of the variance between samples."
            )
            yield Finding("axis_collapse", message, share, None)
