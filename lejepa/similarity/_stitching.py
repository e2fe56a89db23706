"""Model stitching: can one model's layer stand in for another's?"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, SupportsFloat

import torch
from torch import Tensor, nn

from lejepa._inputs import require_finite
from lejepa._linalg import covariances, regression
from lejepa.similarity._hooks import (
    Forward,
    default_forward,
    find_layer,
    first_tensor,
    hooked,
    output_tensor,
)


@dataclass(frozen=True)
class Stitching:
    """Held-out scores of the target model: stitched, intact, and with the layer at its mean.

    `ablated_score` is what the target reaches with nothing from the source, through skip
    connections for instance, so read `score` between it and `target_score`. `layer_r2` is the
    held-out R² at the layer itself. The map is `features @ weight + bias`.
    """

    score: float
    target_score: float
    ablated_score: float
    layer_r2: float
    weight: Tensor
    bias: Tensor


def stitch(
    source: nn.Module,
    target: nn.Module,
    source_layer: str,
    target_layer: str,
    train_batches: Iterable[Any],
    test_batches: Iterable[Any],
    *,
    score: Callable[[Any, Any], SupportsFloat] | None = None,
    feature_axis: int | None = None,
    forward: Forward | None = None,
) -> Stitching:
    """Feed a layer of `source`, through an affine map, to the layers of `target` after its own.

    The map is the least-squares fit between the two layers on `train_batches`. It is shared
    between tokens or pixels, like a 1 × 1 convolution. Features lie along `feature_axis`: by
    default axis 1 of (B, C, H, W), and the last axis of (B, C) and (B, T, C).

    On `test_batches`, `score(output, batch)` gives a batch's mean score, such as its accuracy.
    By default the score is the R² of the output against the intact target's. Batches and
    `forward` are as in `collect`. Both models are left as they were.
    """
    giver = _Cut(source, source_layer, feature_axis, forward or default_forward)
    taker = _Cut(target, target_layer, feature_axis, forward or default_forward)

    def both(name: str, batches: Iterable[Any]) -> Iterator[tuple[Any, Tensor, Tensor, Any]]:
        features = None
        for batch in batches:
            features, (wanted, output) = giver.run(batch)[0], taker.run(batch)
            if features.shape[:-1] != wanted.shape[:-1]:
                raise ValueError(
                    f"the layers differ in more than their features: {tuple(features.shape)} and "
                    f"{tuple(wanted.shape)}, features last; choose others, or set feature_axis"
                )
            yield batch, features.to(wanted.device), wanted, output
        if features is None:
            raise ValueError(f"{name} holds no batches")

    parts = (
        covariances(wanted.flatten(0, -2), features.flatten(0, -2))
        for _, features, wanted, _ in both("train_batches", train_batches)
    )
    fit = reduce(add, parts)
    if fit.rows <= (width := len(fit.mean_y)):
        raise ValueError(f"{fit.rows} training rows cannot determine a map from {width} features")
    mean, weight = fit.mean_x, regression(fit)
    bias = mean - fit.mean_y @ weight

    layer_fit = _Agreement(f"layer {target_layer!r}")
    output_fits = [_Agreement("the target's output") for _ in range(3)]
    totals, samples = torch.zeros(3, dtype=torch.float64), 0
    for batch, features, wanted, intact in both("test_batches", test_batches):
        mapped = features.double() @ weight + bias
        layer_fit.add(mapped.flatten(0, -2), wanted.flatten(0, -2))
        outputs = taker.run(batch, mapped)[1], intact, taker.run(batch, mean.expand_as(mapped))[1]
        samples += len(features)
        for index, output in enumerate(outputs):
            if score:
                totals[index] += float(score(output, batch)) * len(features)
            else:
                output_fits[index].add(_output_rows(output), _output_rows(intact))
    stitched, whole, ablated = (
        (totals / samples).tolist() if score else [each.value() for each in output_fits]
    )
    return Stitching(stitched, whole, ablated, layer_fit.value(), weight, bias)


class _Cut:
    """One layer of a model, whose output can be read or replaced, with features last."""

    def __init__(self, model: nn.Module, name: str, axis: int | None, forward: Forward) -> None:
        self._model, self._name, self._axis, self._forward = model, name, axis, forward
        self._layers = {name: find_layer(model, name)}

    def run(self, batch: Any, replacement: Tensor | None = None) -> tuple[Tensor, Any]:
        """The layer's own activation, and the model's output."""
        seen = []

        def hook(name: str, output: Any) -> Any:
            activation = output_tensor(f"layer {name!r}", output)
            require_finite(f"layer {name!r}", activation)
            axis = _default_axis(activation) if self._axis is None else self._axis
            if not (0 < axis < activation.ndim or -activation.ndim < axis < 0):
                raise ValueError(
                    f"layer {name!r} has shape {tuple(activation.shape)}, with no features "
                    f"on axis {axis}"
                )
            seen.append(activation.movedim(axis, -1).clone())
            if replacement is None:
                return None
            return _replaced(
                output, torch.empty_like(activation).copy_(replacement.movedim(-1, axis))
            )

        with hooked(self._model, self._layers, hook):
            output = self._forward(self._model, batch)
        if len(seen) != 1:
            raise ValueError(
                f"layer {self._name!r} runs {len(seen)} times in a forward pass; "
                "stitching needs one that runs once"
            )
        return seen[0], output


def _default_axis(activation: Tensor) -> int:
    return 1 if activation.ndim > 3 else -1


def _replaced(output: Any, tensor: Tensor) -> Any:
    """`output` with `tensor` in the place of its first tensor."""
    if isinstance(output, Tensor):
        return tensor
    items = output.items() if isinstance(output, Mapping) else enumerate(output)
    key = next(key for key, part in items if first_tensor(part) is not None)
    parts: Any = list(output) if isinstance(output, tuple) else copy(output)
    parts[key] = _replaced(output[key], tensor)
    return getattr(output, "_make", tuple)(parts) if isinstance(output, tuple) else parts


def _output_rows(output: Any) -> Tensor:
    tensor = output_tensor("the target", output)
    if tensor.ndim < 2:
        return tensor.reshape(-1, 1)
    return tensor.movedim(_default_axis(tensor), -1).flatten(0, -2)


class _Agreement:
    """R² of predicted rows against true ones, over all batches."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._rows, self._error, self._squares = 0, 0.0, 0.0

    def add(self, predicted: Tensor, true: Tensor) -> None:
        if not self._rows:
            self._origin = true[0].double()
            self._sums = torch.zeros_like(self._origin)
        shifted = true - self._origin
        self._rows += len(true)
        self._sums += shifted.sum(0)
        self._squares += shifted.square().sum().item()
        self._error += (predicted.double() - true).square().sum().item()

    def value(self) -> float:
        spread = self._squares - self._sums.square().sum().item() / self._rows
        if not spread > 0:
            raise ValueError(f"{self._name} is constant or not finite on test_batches")
        return 1 - self._error / spread
