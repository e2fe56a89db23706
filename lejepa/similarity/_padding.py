"""Which tokens of a layer are padding, from the masks that the modules around it are given."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn

from lejepa.similarity._hooks import OUTPUT, Tap, find_layers, layer_name, model_input, plain_name

# Hugging Face's masks mark the tokens to keep, and torch's mark those to hide.
_KEEPING = ("attention_mask", "decoder_attention_mask")
_HIDING = ("src_key_padding_mask", "tgt_key_padding_mask")


class Padding:
    """Watches the calls of a tap's layers, and of the modules that contain them."""

    def __init__(self, tap: Tap) -> None:
        paths = {path for name in tap.layers for path in _enclosing(name)}
        self._modules = find_layers(tap.model, paths)
        self._parameters = {
            path: list(inspect.signature(module.forward).parameters)
            for path, module in self._modules.items()
        }
        self._in_batch: dict[str, Any] = {}
        self._in_calls: dict[str, dict[str, Any]] = {}

    @contextmanager
    def watching(self, batch: Any) -> Iterator[None]:
        def note(path: str, _module: nn.Module, args: Any, kwargs: dict[str, Any]) -> None:
            positional = dict(zip(self._parameters[path], args, strict=False))
            self._in_calls[path] = _mask_arguments(positional | kwargs)

        inputs = model_input(batch)
        self._in_batch = _mask_arguments(inputs) if isinstance(inputs, Mapping) else {}
        self._in_calls = {}
        with ExitStack() as stack:
            for path, module in self._modules.items():
                hook = module.register_forward_pre_hook(partial(note, path), with_kwargs=True)
                stack.enter_context(hook)
            yield

    @property
    def seen(self) -> bool:
        """Whether the last forward pass had a mask, even one that hides nothing."""
        return any(map(_kept_tokens, (self._in_batch, *self._in_calls.values())))

    def kept(self, key: str, values: Tensor) -> Tensor | None:
        """Which tokens of this layer's (samples, tokens, features) are real. None if all are."""
        masks = self._masks(key, len(values)) if values.ndim == 3 else []
        if all(mask.all() for mask in masks):
            return None
        fitting = [mask for mask in masks if mask.shape == values.shape[:2]]
        if len(fitting) != 1:
            raise ValueError(
                f"the batch is padded, and no single mask fits the {values.shape[1]} tokens of "
                f"layer {key!r}; leave the layer out, or use batches without padding"
            )
        if not fitting[0].any(1).all():
            raise ValueError("the batch's mask hides every token of a sample")
        return fitting[0].to(values.device)

    def _masks(self, key: str, samples: int) -> list[Tensor]:
        """The innermost masks. A module that is told None, as a decoder may be, has no padding."""
        masks = None
        for path in _enclosing("" if key == OUTPUT else layer_name(key)):
            given = self._in_calls.get(path, {})
            if found := [mask for mask in _kept_tokens(given) if len(mask) == samples]:
                masks = found
            elif masks and given and all(value is None for value in given.values()):
                masks = []
        return _kept_tokens(self._in_batch) if masks is None else masks


def _enclosing(name: str) -> list[str]:
    """The paths from the whole model down to the layer."""
    parts = plain_name(name).split(".")
    return [".".join(parts[:depth]) for depth in range(len(parts) + 1)]


def _mask_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: arguments[name] for name in (*_KEEPING, *_HIDING) if name in arguments}


def _kept_tokens(arguments: Mapping[str, Any]) -> list[Tensor]:
    # A floating-point mask with no positive entry is added to the attention scores.
    return [
        mask == 0
        if name in _HIDING or (mask.is_floating_point() and mask.max() <= 0)
        else mask != 0
        for name, mask in arguments.items()
        if isinstance(mask, Tensor) and mask.ndim == 2
    ]
