"""Duplicates and outliers. They are set aside, so that they do not distort the other findings."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from scipy import special
from torch import Tensor

from lejepa._metrics.diagnosis.evidence import (
    MIN_ROWS_FOR_SHAPE,
    STRICT_LEVEL,
    Evidence,
    Values,
    counted,
)
from lejepa._metrics.diagnosis.moments import Moments, measure
from lejepa._metrics.diagnosis.sample import Sample

_SET_ASIDE = "The other findings leave these rows out."


def without_duplicates(sample: Sample) -> tuple[list[Sample], Evidence]:
    """Keep the first of equal rows, if more are equal than the numbers' precision explains."""
    hashes = sample.map(_hashes)
    order = hashes.argsort(1, kind="stable")
    repeated = np.zeros(hashes.shape, bool)
    np.put_along_axis(repeated, order[:, 1:], np.diff(np.take_along_axis(hashes, order, 1)) == 0, 1)
    count, p = repeated.sum(1), np.ones(len(hashes))
    for members, distinct in sample.without(repeated):
        if distinct.rows < sample.rows:
            by_chance = math.comb(sample.rows, 2) * _chance_of_a_tie(distinct)
            p[members] = special.gammainc(count[members], by_chance)  # A Poisson tail.

    def message(i: int) -> str:
        example = repeated[i].argmax()
        return (
            f"Duplicates: {counted(count[i], 'repeated row')} of {sample.rows:,} "
            f"({count[i] / sample.rows:.2%}). The first is row {example}, which equals row "
            f"{(hashes[i] == hashes[i, example]).argmax()}. {_SET_ASIDE}"
        )

    stacks = [stack for _, stack in sample.without(repeated & (p < STRICT_LEVEL)[:, None])]
    return stacks, Evidence(p, "duplicates", count / sample.rows, message)


def _hashes(block: Tensor) -> Tensor:
    # Adding 0 turns −0 into 0.
    rows = (block + 0.0).contiguous().flatten().view(torch.uint8).numpy()
    as_bytes = rows.view(f"V{block.shape[2] * block.element_size()}").tolist()
    return torch.from_numpy(np.fromiter(map(hash, as_bytes), np.int64)).view(block.shape[:2])


def _chance_of_a_tie(distinct: Sample) -> Values:
    """An overestimate of the chance that two independent rows are rounded to the same values."""
    if distinct.rows == 1:
        return np.ones(len(distinct.slices))
    columns = distinct.read(slice(4096), slice(256)).double().sort(1).values
    gaps = columns.diff(dim=1)
    # Floats are densest near 0, so the step of the grid is read where the values are large.
    size = torch.maximum(columns[:, 1:].abs(), columns[:, :-1].abs())
    step = gaps.where((gaps > 0) & (size >= size.median(1, True).values), math.inf).amin(1)
    return (1 / (1 + columns.std(1) / step)).prod(1).numpy()


def without_outliers(sample: Sample) -> tuple[list[tuple[Sample, Moments]], Evidence]:
    """Drop the rows that are too far out for a Gaussian with the moments of the others."""
    mean = sample.mean()
    distances = sample.square_distances(mean)
    # Gross outliers would hide inside a covariance that they dominate.
    suspects = _suspects(distances, sample.width)
    from_bulk, p = distances.copy(), np.empty_like(distances)
    stacks: list[tuple[Sample, Moments]] = []
    for members, bulk in sample.without(suspects):
        if bulk.rows == sample.rows:
            moments = measure(bulk, mean[members], distances[members])
        else:
            moments = measure(bulk)
            from_bulk[members] = sample.only(members).square_distances(moments.mean)
        p[members] = sample.rows * _distance_tail(from_bulk[members], suspects[members], moments)
        confirmed = ((p[members] < STRICT_LEVEL) == suspects[members]).all(1)
        if confirmed.any():
            stacks.append((bulk.only(confirmed), moments.only(confirmed)))
    outliers = p < STRICT_LEVEL
    stacks += _measured_again(sample, outliers, (outliers != suspects).any(1))
    count = np.maximum(outliers.sum(1), 1)

    def message(i: int) -> str:
        ranked = np.sort(from_bulk[i])
        return (
            f"Outliers: {counted(count[i], 'row')} of {sample.rows:,}, with "
            f"{ranked[-count[i] :].sum() / ranked.sum():.1%} of the variance. Row "
            f"{sample.index[i, from_bulk[i].argmax()]} is the farthest, {ranked[-1] ** 0.5:.3g} "
            f"from the centre, where the median row is {ranked[(sample.rows - 1) // 2] ** 0.5:.3g} "
            f"from it. {_SET_ASIDE}"
        )

    return stacks, Evidence(p.min(1), "outliers", count, message)


def _measured_again(
    sample: Sample, outliers: Values, members: Values
) -> Iterator[tuple[Sample, Moments]]:
    return ((stack, measure(stack)) for _, stack in sample.only(members).without(outliers[members]))


def _suspects(distances: Values, width: int) -> Values:
    """Rows beyond both a χ² law and a slow exponential tail, each fitted to the bulk."""
    rows = distances.shape[1]
    if rows < MIN_ROWS_FOR_SHAPE:
        return np.zeros(distances.shape, bool)
    chance, ranks = STRICT_LEVEL / rows, [(rows - 1) // 2, int(0.85 * rows) - 1]
    median, high = np.partition(distances, ranks)[:, ranks].T
    round_limit = median * special.chdtri(width, chance) / special.chdtri(width, 0.5)
    slow_limit = high + 2 * (high - median) * math.log(0.15 / chance) / math.log(0.5 / 0.15)
    return distances > np.maximum(round_limit, slow_limit)[:, None]


def _distance_tail(distances: Values, suspects: Values, moments: Moments) -> Values:
    """The chance of each squared distance: the larger of two answers.

    The F law is exact for a round Gaussian. Laurent and Massart's bound on a weighted χ² holds
    for any Gaussian, and takes the estimated covariance as the true one.
    """
    rows, width, trace = moments.rows, moments.width, moments.eigenvalues.sum(1, keepdims=True)
    if rows < 3:
        return 1.0 - suspects
    ratio = distances / trace
    own = ratio * rows / (rows - 1)
    inside = own * (rows - 2) / np.maximum(rows - 1 - own, 0)
    f = np.where(suspects, ratio * rows / (rows + 1), inside)
    exact = special.fdtrc(width, width * (rows - 2 + suspects), f)

    # Solve ratio = 1 + 2·spread·√x + 2·top·x, which has a chance under exp(−x).
    spread = moments.effective_rank[:, None] ** -0.5
    # Sampling adds about 1/(rows − 1) to the top eigenvalue's share.
    top = np.maximum(moments.eigenvalues[:, :1] / trace - 1 / (rows - 1), 1 / width)
    root = (np.sqrt(spread**2 + 2 * top * np.maximum(ratio - 1, 0)) - spread) / (2 * top)
    return np.where(moments.variance[:, None] > 0, np.maximum(exact, np.exp(-(root**2))), ~suspects)
