"""Exact nearest neighbours: a float32 search, with close calls settled in float64."""

import math

import numpy as np
import torch
from torch import Tensor

from lejepa._kernels.products import gram, inner_products
from lejepa._linalg import row_blocks
from lejepa.similarity._gram import upper_tiles
from lejepa.similarity._points import Points

# torch's topk is three times faster on rows that are 64 times as long as k.
_TILE_ROWS = 1000
_EXACT_ELEMENTS = 1 << 22
_SPARSE_SHARE = 0.04


def nearest(source: Points, k: int) -> Tensor:
    """(n, k): each row's nearest other rows, by ascending index."""
    n, width = source.values.shape
    points = source.values.new_empty(n, width, dtype=torch.float32)
    halves = source.fill(points)
    closeness, neighbours = _search(points, halves.float(), k + 1)
    neighbours = neighbours[:, :k]
    # Rounding grows with the lengths of both points, and the distance bounds the neighbour's.
    size = 3 * halves + 2 * closeness[:, k - 1].abs()
    rounding = (2 * math.sqrt(width) + 8) * 2**-24 * size
    close_calls = (closeness[:, k - 1] - closeness[:, k] <= rounding).nonzero().flatten()
    if len(close_calls):
        for batch in close_calls.split(max(_EXACT_ELEMENTS // max(n, width), 16)):
            neighbours[batch] = _settle(source, batch, halves, size[batch], k)
    return neighbours.sort().values


def similarities(source: Points, neighbours: Tensor) -> Tensor:
    """(n, k) in float64: the inner product of each row's vector with each of its neighbours'."""
    result = neighbours.new_empty(neighbours.shape, dtype=torch.float64)
    for rows in source.blocks:
        own = source.vectors(rows)
        for column, others in enumerate(neighbours[rows].T):
            result[rows, column] = torch.linalg.vecdot(own, source.vectors(others))
    return result


def _settle(source: Points, rows: Tensor, halves: Tensor, size: Tensor, k: int) -> Tensor:
    own = source.centred(rows)
    closeness = halves.neg().repeat(len(rows), 1)
    for part in row_blocks(*source.values.shape):
        closeness[:, part] += inner_products(own, source.centred(part))
    closeness.scatter_(1, rows[:, None], -math.inf)
    best, neighbours = closeness.topk(k + 1)
    tolerance = (1e-13 * size.sqrt())[:, None]
    tied = best[:, k - 1] - best[:, k] <= tolerance[:, 0]
    if tied.any():
        margin = closeness[tied] - best[tied, k - 1, None]
        neighbours[tied, :k] = _break_ties(margin, tolerance[tied], k)
    return neighbours[:, :k]


def _search(points: Tensor, halves: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each point's `count` largest values of −distance²/2, descending, and where they are."""
    best = points.new_full((len(points), count), -math.inf)
    where = torch.zeros_like(best, dtype=torch.int64)

    def merge(rows: slice, tile: Tensor, offset: int) -> None:
        found = _above(tile, best[rows, -1]) if rows.start != offset and tile.is_cpu else None
        values, indices = found or tile.topk(min(count, tile.shape[1]), sorted=False)
        best[rows], kept = torch.cat([best[rows], values], 1).topk(count)
        where[rows] = torch.cat([where[rows], indices + offset], 1).gather(1, kept)

    # The diagonal goes first, so that every row has a bar that few later entries pass.
    tiles = sorted(upper_tiles(len(points), _TILE_ROWS), key=lambda tile: tile[0] != tile[1])
    for rows, columns in tiles:
        tile = (
            gram(points[rows]) if rows == columns else inner_products(points[rows], points[columns])
        )
        tile.sub_(halves[columns]).sub_(halves[rows, None])
        if rows == columns:
            tile.fill_diagonal_(-math.inf)
        else:
            merge(columns, tile.T, rows.start)
        merge(rows, tile, columns.start)
    return best, where


def _above(tile: Tensor, bars: Tensor) -> tuple[Tensor, Tensor] | None:
    """Each row's entries above its bar, padded with −∞, and their columns. None if they are many.

    NumPy finds the few true entries of a mask several times faster than torch's topk runs.
    """
    entries = tile.numpy()
    mask = entries > bars.numpy()[:, None]
    places = np.flatnonzero(mask.ravel("K"))
    if len(places) > _SPARSE_SHARE * mask.size:
        return None
    if mask.flags.c_contiguous:
        rows, columns = np.divmod(places, mask.shape[1])
    else:
        columns, rows = np.divmod(places, len(mask))
        order = rows.astype(np.int16).argsort(kind="stable")
        rows, columns = rows[order], columns[order]
    counts = np.bincount(rows, minlength=len(mask))
    slots = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
    values = np.full((len(mask), counts.max()), -np.inf, entries.dtype)
    indices = np.zeros(values.shape, np.int64)
    values[rows, slots], indices[rows, slots] = entries[rows, columns], columns
    return torch.from_numpy(values), torch.from_numpy(indices)


def _break_ties(margin: Tensor, tolerance: Tensor, k: int) -> Tensor:
    """The k columns of largest margin, with those at 0 in an order seeded by which ones they are.

    Two layers with the same tie then choose alike, and layers with different ties choose
    independently. Preferring low indices would make any two layers with many ties agree.
    """
    generator = torch.Generator().manual_seed(0)
    keys = torch.randint(1 << 31, margin.shape[1:], generator=generator).to(margin.device)
    seeds = torch.where(margin.abs() <= tolerance, keys, 0).sum(1, keepdim=True) % (1 << 31)
    mixed = (keys ^ seeds).mul_(0x2545F491)
    priority = mixed.bitwise_xor_(mixed >> 29).bitwise_and_(0x7FFFFFFF).mul_(0x4F6CDD1D) % (1 << 40)
    priority.masked_fill_(margin > tolerance, 1 << 40).masked_fill_(margin < -tolerance, -1)
    return priority.topk(k).indices
