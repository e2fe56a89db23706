"""The layer-by-layer matrix, and its calibration against shuffled samples."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from lejepa._arguments import require_choice, require_proper_share, whole_number
from lejepa._inputs import Array, Progress, as_tensor
from lejepa.similarity import _cca, _hsic, _neighbours, _rsa
from lejepa.similarity._direct import direct_cka
from lejepa.similarity._layers import Scorer, as_layers

Layers: TypeAlias = Array | Iterable[Array] | Mapping[str, Array]

_SCORERS: dict[str, Callable[..., Scorer]] = {
    "cka": _hsic.cka_scorer,
    "hsic": _hsic.hsic_scorer,
    "cca": _cca.cca_scorer,
    "cca_r2": _cca.cca_r2_scorer,
    "svcca": _cca.svcca_scorer,
    "pwcca": _cca.pwcca_scorer,
    "regression_r2": _cca.regression_r2_scorer,
    "procrustes": _cca.procrustes_scorer,
    "rsa": _rsa.rsa_scorer,
    "mutual_knn": _neighbours.mutual_knn_scorer,
    "cknna": _neighbours.cknna_scorer,
}
METRICS = tuple(_SCORERS)


@dataclass(frozen=True)
class Comparison:
    """`scores[i, j]` compares layer `layers_x[i]` with `layers_y[j]`.

    With permutations, `p_value` tests the largest score against the largest scores of shuffled
    samples, and `threshold` is the level τ that those pass with probability `alpha`. `calibrated`
    is (scores − τ)/(1 − τ), clamped to [0, 1]; for HSIC, which has no maximum, scores − τ from 0.
    """

    metric: str
    options: dict[str, Any]
    samples: int
    layers_x: tuple[str, ...]
    layers_y: tuple[str, ...]
    scores: Tensor
    permutations: int = 0
    alpha: float | None = None
    p_value: float | None = None
    threshold: float | None = None
    calibrated: Tensor | None = None


def by_name(argument: str, layers: Layers) -> dict[str, Array]:
    """Layers under their keys, or else their positions. A matrix or a list of rows is one layer."""
    if isinstance(layers, Tensor | np.ndarray):
        if layers.ndim > 2:
            raise ValueError(
                f"{argument} has shape {tuple(layers.shape)}; if an axis holds layers, pass the "
                "list that unbind(axis) gives, and if it holds tokens, pool or flatten it"
            )
        return {"0": layers}
    if not isinstance(layers, Iterable):
        raise TypeError(f"{argument} must be a list or dict of layers, not {type(layers).__name__}")
    items = layers.items() if isinstance(layers, Mapping) else enumerate(layers)
    named = {str(name): layer for name, layer in items}
    if not named:
        raise ValueError(f"{argument} holds no layers")
    if isinstance(layers, Mapping) or any(getattr(x, "ndim", 0) != 1 for x in named.values()):
        return named
    if len(widths := {len(row) for row in named.values()}) > 1:
        raise ValueError(
            f"the rows of {argument} have from {min(widths)} to {max(widths)} features"
        )
    return {"0": torch.stack([as_tensor(argument, row) for row in named.values()])}


def label(name: str, side: str) -> str:
    return f"layer {name} of the {side} input"


def settings(metric: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """All of a metric's options: the given ones, and the defaults of the rest."""
    require_choice("metric", metric, METRICS)
    parameters = inspect.signature(_SCORERS[metric]).parameters.values()
    defaults = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}
    for name in options:
        if name not in defaults:
            raise TypeError(
                f"{metric} has no option {name}; it has {', '.join(defaults) or 'none'}"
            )
    return defaults | dict(options)


@torch.no_grad()
def compare(
    xs: Layers,
    ys: Layers,
    metric: str = "cka",
    permutations: int = 0,
    *,
    alpha: float = 0.05,
    seed: int = 0,
    progress: Progress | None = None,
    **options: Any,
) -> Comparison:
    """Score every layer of xs against every layer of ys, doing each layer's own work once.

    xs and ys are lists or dicts of (n, features) matrices. `metric` names one of this module's
    measures and `options` are its keywords, such as `debiased=True` or `k=20`.

    Width inflates scores, and depth inflates their maximum. With `permutations`, the samples of
    ys are shuffled that many times, in the same way for all layers, and the maximum is
    calibrated against those (Gröger et al., arXiv 2602.14486). Samples must be exchangeable.
    """
    options = settings(metric, options)
    permutations, seed = whole_number("permutations", permutations, 0), whole_number("seed", seed)
    require_proper_share(alpha=alpha)
    named_x, named_y = by_name("xs", xs), by_name("ys", ys)
    names = tuple(named_x), tuple(named_y)
    if metric == "cka" and not permutations:
        first, second = list(named_x.values()), list(named_y.values())
        if (scores := direct_cka(first, second, **options)) is not None:
            return Comparison(metric, options, len(first[0]), *names, scores)
    left, right = as_layers(
        {label(name, "first"): x for name, x in named_x.items()},
        {label(name, "second"): y for name, y in named_y.items()},
    )
    scorer = _SCORERS[metric](left, right, **options)
    samples = left[0].samples
    result = Comparison(metric, options, samples, *names, scorer(None))
    if not permutations:
        return result

    generator = torch.Generator().manual_seed(seed)
    maxima = [result.scores.max().item()]
    for done in range(1, permutations + 1):
        order = torch.randperm(samples, generator=generator).to(result.scores.device)
        maxima.append(scorer(order).max().item())
        if progress:
            progress(done, permutations)
    return _calibrate(result, maxima, alpha)


def _calibrate(result: Comparison, maxima: list[float], alpha: float) -> Comparison:
    """`maxima` holds the observed maximum, then the shuffled ones."""
    observed = maxima[0]
    # A shuffle that ties with the observed score must count, whichever way it was rounded.
    maxima = [observed if math.isclose(x, observed, rel_tol=2e-6) else x for x in maxima]
    threshold = sorted(maxima)[math.ceil(round((1 - alpha) * len(maxima), 9)) - 1]
    calibrated = (result.scores - threshold).clamp(min=0)
    if result.metric != "hsic" and threshold < 1:
        calibrated = (calibrated / (1 - threshold)).clamp(max=1)
    return replace(
        result,
        permutations=len(maxima) - 1,
        alpha=alpha,
        p_value=sum(x >= observed for x in maxima) / len(maxima),
        threshold=threshold,
        calibrated=calibrated,
    )
