"""Which axis of a layer holds its features: the one that the last weights before it wrote to.

Shapes usually show which that is. Where they do not, as when there are as many tokens as features,
one feature of those weights' result is set to NaN, and followed to the layer.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from lejepa.similarity._hooks import OUTPUT, Tap, first_tensor

_FEATURES_LAST = (
    "linear addmm embedding layer_norm rms_norm multi_head_attention_forward "
    "lstm gru rnn_tanh rnn_relu"
)
_FEATURES_SECOND = (
    "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d "
    "batch_norm group_norm instance_norm"
)
_AXES = dict.fromkeys(_FEATURES_LAST.split(), -1) | dict.fromkeys(_FEATURES_SECOND.split(), 1)
# How many of the weights before a layer are tried. The last may belong to a gate.
_TRIES = 4


@dataclass(frozen=True)
class _Step:
    """The shape of a result of weights, and the axis of its features."""

    shape: tuple[int, ...]
    axis: int

    def matching_axes(self, shape: tuple[int, ...]) -> set[int]:
        """The axes as long as the features, if `shape` may be a rearrangement of this one."""
        axes = {axis for axis, length in enumerate(shape) if length == self.shape[self.axis]}
        both_last = self.axis == len(self.shape) - 1 and len(shape) - 1 in axes
        return axes if both_last or sorted(shape) == sorted(self.shape) else set()


class _Steps(TorchFunctionMode):
    """Notes every use of weights, and sets the first feature of number `marked` to NaN."""

    def __init__(self, marked: int | None = None) -> None:
        super().__init__()
        self.steps: list[_Step] = []
        self._marked = marked

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        axis = _written_axis(getattr(func, "__name__", ""), args)
        if axis is not None and (values := first_tensor(result)) is not None and values.ndim > 1:
            if len(self.steps) == self._marked:
                values.select(axis, 0).fill_(math.nan)
            self.steps.append(_Step(tuple(values.shape), axis % values.ndim))
        return result


def _written_axis(function: str, args: Sequence[Any]) -> int | None:
    ranks = [arg.ndim for arg in args[:2] if isinstance(arg, nn.Parameter)]
    if (function, ranks) in (("mul", [1]), ("matmul", [2])):
        return -1
    if function.endswith("_norm") and isinstance(args[1], Sequence) and len(args[1]) > 1:
        return None  # It normalises over several axes at once.
    return _AXES.get(function)


class _Reached(Exception):
    """Ends a forward pass, so that no later part of the model sees the NaN."""


class FeatureAxes:
    """One forward pass's shapes, by key, and the evidence for each layer's feature axis."""

    def __init__(self, tap: Tap, batch: Any) -> None:
        self._tap, self._batch = tap, batch
        self.shapes: dict[str, tuple[int, ...]] = {}
        self._steps_before: dict[str, int] = {}

        def note(key: str, output: Any) -> None:
            if (activation := first_tensor(output)) is not None:
                self.shapes[key] = tuple(activation.shape)
                self._steps_before[key] = len(mode.steps)

        with _Steps() as mode:
            note(OUTPUT, tap.run(batch, note))
        self._steps = mode.steps

    def find(self, key: str, sample_axis: int) -> int | None:
        shape = self.shapes[key]
        for index in range(self._steps_before[key])[::-1][:_TRIES]:
            axes = self._steps[index].matching_axes(shape) - {sample_axis}
            if len(axes) != 1:
                axes = _confining_axes(self._follow(index, key)) - {sample_axis}
            if len(axes) == 1:
                return axes.pop()
        return None

    def _follow(self, step: int, wanted: str) -> Tensor | None:
        """Where the layer is NaN once the first feature of this step is."""
        found = None

        def look(key: str, output: Any) -> None:
            nonlocal found
            if key == wanted:
                found = first_tensor(output)
                raise _Reached

        # A model may also stop by itself when it sees NaN.
        with suppress(Exception), _Steps(step):
            look(OUTPUT, self._tap.run(self._batch, look))
        return None if found is None else found.isnan()


def _confining_axes(marked: Tensor | None) -> set[int]:
    """The axes along which only one of several positions holds a mark."""
    if marked is None:
        return set()
    positions = (marked.movedim(axis, 0).flatten(1).any(1) for axis in range(marked.ndim))
    return {axis for axis, held in enumerate(positions) if len(held) > 1 and held.sum() == 1}
