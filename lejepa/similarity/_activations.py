"""Activations of live models, by layer name."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn
from torch.utils import data

from lejepa._arguments import require_choice
from lejepa._inputs import at_least_float32
from lejepa.similarity._hooks import (
    Forward,
    default_forward,
    find_layer,
    first_tensor,
    hooked,
    model_input,
    output_tensor,
)

Pool: TypeAlias = str | Callable[[Tensor], Tensor]

_SHUFFLING = data.RandomSampler | data.SubsetRandomSampler | data.WeightedRandomSampler


def collect(
    model: nn.Module,
    batches: Iterable[Any],
    layers: Sequence[str] | None = None,
    *,
    pool: Pool = "flatten",
    forward: Forward | None = None,
) -> dict[str, Tensor]:
    """Run a model over a DataLoader, and return each layer's (samples, features) activations.

    `layers` are names from `model.named_modules()`; the default is the model's direct parts. A
    layer that runs several times gives `name`, `name#2` and so on. The model runs in evaluation
    mode without gradients, and is left as it was.

    A batch is a tensor, a dict of keyword arguments, or a tuple that starts with either; for any
    other, `forward(model, batch)` makes the call. `pool` turns an activation into rows: "flatten",
    "mean" (over the tokens of (B, T, C), without those that the batch's `attention_mask` hides,
    or over the pixels of (B, C, H, W)), or a function.
    """
    if isinstance(batches, data.DataLoader) and isinstance(batches.sampler, _SHUFFLING):
        raise ValueError(
            "this DataLoader shuffles, so these rows would match no other model's; "
            "use shuffle=False, or compare_models, which gives both models the same batches"
        )
    return join(map(Recorder(model, layers, pool, forward), batches))


def join(batches: Iterable[Mapping[str, Tensor]]) -> dict[str, Tensor]:
    parts: dict[str, list[Tensor]] = {}
    for batch in batches:
        for name, rows in batch.items():
            parts.setdefault(name, []).append(rows)
    if not parts:
        raise ValueError("there are no samples: no batch was given")
    return {name: torch.cat(parts.pop(name)) for name in list(parts)}


class Recorder:
    """Maps one batch to its (batch, features) activations. The arguments are those of `collect`."""

    def __init__(
        self, model: nn.Module, layers: Sequence[str] | None, pool: Pool, forward: Forward | None
    ) -> None:
        if isinstance(pool, str):
            require_choice("pool", pool, ("flatten", "mean"))
        self._named = layers is not None
        if layers is None:
            layers = list(_parts(find_layer(model, ""))) or [""]
        names = [layers] if isinstance(layers, str) else layers
        self._layers = {name: find_layer(model, name) for name in names}
        self._model, self._pool, self._forward = model, pool, forward
        self._widths: dict[str, int] = {}

    def __call__(self, batch: Any) -> dict[str, Tensor]:
        inputs = model_input(batch)
        mask = inputs.get("attention_mask") if isinstance(inputs, Mapping) else None
        # Under the user's own `forward`, nothing is known of the batch's layout.
        sample = None if self._forward else first_tensor(inputs)
        found: dict[str, Tensor] = {}
        calls: Counter[str] = Counter()

        def record(name: str, output: Any) -> None:
            activation = output_tensor(f"layer {name!r}", output)
            rows = self._rows(activation, mask)
            if isinstance(self._pool, str) and sample is not None and len(rows) != len(sample):
                raise ValueError(
                    f"layer {name!r} gives shape {tuple(activation.shape)} for a batch of "
                    f"{len(sample)}; leave it out, or have a `pool` function put samples first"
                )
            calls[name] += 1
            # A copy, since a later in-place step may overwrite the activation.
            found[name if calls[name] == 1 else f"{name}#{calls[name]}"] = rows.clone()

        with hooked(self._model, self._layers, record):
            (self._forward or default_forward)(self._model, batch)

        idle = [name for name in self._layers if name not in calls]
        if not found or (idle and self._named):
            raise ValueError(f"these layers did not run in the model's forward pass: {idle}")
        self._require_same_widths({name: rows.shape[1] for name, rows in found.items()})
        return found

    def _rows(self, activation: Tensor, mask: Tensor | None) -> Tensor:
        if callable(self._pool):
            activation = self._pool(activation)
        elif self._pool == "mean" and activation.ndim > 2:
            activation = at_least_float32(activation)
            if activation.ndim > 3:
                activation = activation.flatten(2).mean(2)
            elif mask is not None and mask.shape == activation.shape[:2]:
                kept = mask.to(activation.device, torch.bool)[..., None]
                activation = activation.where(kept, 0).sum(1) / kept.sum(1)
            else:
                activation = activation.mean(1)
        return activation.reshape(len(activation), -1)

    def _require_same_widths(self, widths: dict[str, int]) -> None:
        self._widths = self._widths or widths
        for name in self._widths | widths:
            if (before := self._widths.get(name, 0)) != (now := widths.get(name, 0)):
                raise ValueError(
                    f"layer {name!r} gives {before} features for one batch and {now} for another; "
                    "for inputs of varying size, use pool='mean'"
                )


def _parts(module: nn.Module, prefix: str = "") -> Iterator[str]:
    for name, child in module.named_children():
        if isinstance(child, nn.ModuleList | nn.ModuleDict):
            yield from _parts(child, f"{prefix}{name}.")
        else:
            yield prefix + name
