"""Representational similarity analysis: how two layers' distances between samples correlate."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from lejepa._arguments import require_choice
from lejepa._inputs import require_memory
from lejepa._kernels.products import inner_products
from lejepa.similarity._layers import Layer, Scorer, distinct
from lejepa.similarity._points import DISTANCES, Points

_CORRELATIONS = ("spearman", "rho_a", "kendall", "pearson")
_STRIP_ROWS = 256
# Squared distances closer than this share of the largest differ only by rounding.
_TIE = 1e-13
# Ranking holds this many arrays the size of a layer's distances.
_WORKING_COPIES = 5


def rsa_scorer(
    xs: Sequence[Layer],
    ys: Sequence[Layer],
    *,
    distance: str = "correlation",
    correlation: str = "spearman",
) -> Scorer:
    require_choice("distance", distance, (*DISTANCES, "squared_euclidean"))
    require_choice("correlation", correlation, _CORRELATIONS)
    n, layers, device = xs[0].samples, distinct(xs, ys), xs[0].values.device
    if n < 3:
        raise ValueError(f"RSA needs at least 3 samples (rows), and has {n}")
    require_memory(f"RSA of {n:,} samples", 4 * n * n * (len(layers) + _WORKING_COPIES))
    vectors = {layer: _comparable(layer, distance, correlation) for layer in layers}

    @cache
    def places() -> Tensor:
        """(n, n): where the distance between two samples stands among the pairs."""
        first, second = torch.triu_indices(n, n, 1, device=device)
        table = first.new_zeros(n, n)
        table[first, second] = table[second, first] = torch.arange(len(first), device=device)
        return table

    def scores(order: Tensor | None) -> Tensor:
        moved = slice(None) if order is None else _above_diagonal(places()[order][:, order])
        compare = _kendall if correlation == "kendall" else torch.dot
        others = (vectors[y][moved] for y in ys)
        columns = [torch.stack([compare(vectors[x], other) for x in xs]) for other in others]
        return torch.stack(columns, 1).clamp_(-1, 1)

    return scores


def _comparable(layer: Layer, distance: str, correlation: str) -> Tensor:
    """The distances of all pairs, in a form whose inner products are the correlations."""
    values = _half_squared_distances(Points(layer, distance.removeprefix("squared_")))
    least, largest = values.aminmax()
    if largest - least <= _TIE * largest:
        raise ValueError(
            f"RSA is undefined for {layer.name}: all its samples are equally far apart"
        )
    if correlation != "pearson":
        values = _ranks(values, float(_TIE * largest))
    elif distance == "euclidean":
        values.clamp_(min=0).sqrt_()
    values -= values.mean()
    # ρₐ takes the spread of untied ranks, so a layer gains nothing by tying its distances.
    untied = ((len(values) ** 3 - len(values)) / 12) ** 0.5
    return values.div_(untied if correlation == "rho_a" else values.norm())


def _half_squared_distances(source: Points) -> Tensor:
    """In the order of `torch.pdist`."""
    points = source.values.new_empty(source.values.shape, dtype=torch.float64)
    halves, parts = source.fill(points), []
    for start in range(0, len(points), _STRIP_ROWS):
        rows = slice(start, start + _STRIP_ROWS)
        strip = inner_products(points[rows], points[start:])
        parts.append(_above_diagonal(strip.neg_().add_(halves[start:]).add_(halves[rows, None])))
    return torch.cat(parts)


def _above_diagonal(matrix: Tensor) -> Tensor:
    # torch would first turn the mask into two arrays of indices.
    above = ~np.tri(len(matrix), matrix.shape[1], dtype=bool)
    return torch.from_numpy(matrix.cpu().numpy()[above]).to(matrix.device)


def _ranks(values: Tensor, tolerance: float) -> Tensor:
    """Ranks from 0, where values within `tolerance` of the next share their mean rank."""
    array = values.cpu().numpy()
    order = array.argsort()  # NumPy's sort is vectorised, and torch's is not.
    steps = np.diff(array[order]) > tolerance
    edges = np.flatnonzero(np.concatenate([[True], steps, [True]]))
    array[order] = np.repeat((edges[:-1] + edges[1:] - 1) / 2, np.diff(edges))
    return torch.from_numpy(array).to(values.device)


def _kendall(x: Tensor, y: Tensor) -> Tensor:
    from scipy.stats import kendalltau  # Importing it takes half a second.

    return x.new_tensor(kendalltau(x.cpu(), y.cpu(), method="asymptotic").statistic)
