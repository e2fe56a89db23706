"""The measures on nearest-neighbour graphs: mutual k-NN and CKNNA."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lejepa._arguments import whole_number
from lejepa.similarity._hsic import hsic_from_sums, require_four_samples
from lejepa.similarity._layers import Layer, Scorer, distinct
from lejepa.similarity._nearest import nearest, similarities
from lejepa.similarity._points import Points
from lejepa.similarity._threads import map_jobs

# Picking the nearest costs about this many multiplications for each pair of samples.
_SEARCH_COST = 200


@dataclass(frozen=True)
class _Graph:
    """Each sample's neighbours, (n, k), by ascending index, and (..., n, k) values on the edges."""

    neighbours: Tensor
    weights: Tensor

    def permuted(self, order: Tensor) -> "_Graph":
        neighbours, moved = order.argsort()[self.neighbours[order]].sort()
        weights = self.weights[:, order]
        return _Graph(neighbours, weights.gather(2, moved.expand_as(weights)))

    def find(self, wanted: Tensor) -> tuple[Tensor, Tensor]:
        """Whether each of a row's wanted samples is among its neighbours, and in which place."""
        place = torch.searchsorted(self.neighbours, wanted).clamp_(max=wanted.shape[1] - 1)
        return self.neighbours.gather(1, place) == wanted, place


def _scorer(
    left: Sequence[Layer],
    right: Sequence[Layer],
    graph: Callable[[Layer], _Graph],
    score: Callable[[_Graph, _Graph], Tensor],
) -> Scorer:
    layers = distinct(left, right)
    costs = [x.samples**2 / 2 * (x.width + _SEARCH_COST) * x.values.is_cpu for x in layers]
    graphs = dict(zip(layers, map_jobs(lambda i: graph(layers[i]), costs), strict=True))
    xs, ys = [graphs[x] for x in left], [graphs[y] for y in right]

    def scores(order: Tensor | None) -> Tensor:
        others = ys if order is None else [y.permuted(order) for y in ys]
        return torch.stack([score(x, y) for x in xs for y in others]).view(len(xs), len(ys))

    return scores


def _require_k(k: int, samples: int, least: int) -> None:
    if whole_number("k", k, least) >= samples:
        raise ValueError(f"k must be below the {samples} samples, not {k}")


def mutual_knn_scorer(
    xs: Sequence[Layer], ys: Sequence[Layer], *, k: int = 10, distance: str = "cosine"
) -> Scorer:
    _require_k(k, xs[0].samples, least=1)

    def graph(layer: Layer) -> _Graph:
        neighbours = nearest(Points(layer, distance), k)
        return _Graph(neighbours, neighbours.new_empty(0, *neighbours.shape))

    def shared(x: _Graph, y: _Graph) -> Tensor:
        return y.find(x.neighbours)[0].count_nonzero().double() / x.neighbours.numel()

    return _scorer(xs, ys, graph, shared)


def cknna_scorer(
    xs: Sequence[Layer], ys: Sequence[Layer], *, k: int = 10, distance: str = "cosine"
) -> Scorer:
    n = xs[0].samples
    require_four_samples(n, "CKNNA")
    _require_k(k, n, least=2)

    def graph(layer: Layer) -> _Graph:
        """Weights: the similarities, and the same where the edge also runs the other way."""
        points = Points(layer, distance)
        neighbours = nearest(points, k)
        samples = torch.arange(n, device=neighbours.device)[:, None]
        returned = torch.isin(
            samples * n + neighbours, neighbours * n + samples, assume_unique=True
        )
        weights = similarities(points, neighbours)
        weighted = _Graph(neighbours, torch.stack([weights, weights * returned]))
        own = _masked_hsic(weighted, weighted)
        if not own > 1e-11 * weights.square().sum() / n**2:
            raise ValueError(
                f"CKNNA is undefined for {layer.name} at k = {k}: too few of its samples are "
                "each other's neighbours, or all are equally near"
            )
        return _Graph(neighbours, weighted.weights / own.sqrt())

    return _scorer(xs, ys, graph, _masked_hsic)


def _masked_hsic(x: _Graph, y: _Graph) -> Tensor:
    """Debiased HSIC of K and L kept to their common edges, with tr(KL) and 1ᵀKL1 as its sums."""
    common, place = y.find(x.neighbours)
    left, left_returned = x.weights * common
    right, right_returned = y.weights.gather(2, place.expand_as(y.weights)) * common
    incoming = left.new_zeros(len(left)).index_add_(0, x.neighbours.flatten(), left.flatten())
    total = (left_returned * right_returned).sum()
    sums = left.sum() * right.sum()
    return hsic_from_sums(total, incoming @ right.sum(1), sums, len(left), debiased=True)
