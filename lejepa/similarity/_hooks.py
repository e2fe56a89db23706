"""Running a user's model on a user's batch, and leaving the model as it was."""

import difflib
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

Forward: TypeAlias = Callable[[nn.Module, Any], Any]
# Gets a layer's key and its output. If it returns something, that takes the output's place.
Hook: TypeAlias = Callable[[str, Any], Any]

# The key of what the whole forward pass returns.
OUTPUT = "<output>"


def first_tensor(value: Any) -> Tensor | None:
    """The value itself, or the first tensor inside a tuple, list or dict."""
    if isinstance(value, Tensor):
        return value
    if not isinstance(value, Mapping | tuple | list):
        return None
    parts = value.values() if isinstance(value, Mapping) else value
    return next((found for part in parts if (found := first_tensor(part)) is not None), None)


def output_tensor(what: str, output: Any) -> Tensor:
    if (tensor := first_tensor(output)) is None:
        raise TypeError(f"{what} returns no tensor, but {type(output).__name__}")
    return tensor


def model_input(batch: Any) -> Any:
    """A batch without its labels, if it is an (input, label) pair."""
    return batch[0] if isinstance(batch, tuple | list) else batch


def default_forward(model: nn.Module, batch: Any) -> Any:
    """`model(tensor)` or `model(**mapping)`, on the model's device."""
    weight = next(chain(model.parameters(), model.buffers()), None)

    def moved(x: Any) -> Any:
        return x.to(weight.device) if isinstance(x, Tensor) and weight is not None else x

    inputs = model_input(batch)
    if isinstance(inputs, Mapping):
        return model(**{key: moved(value) for key, value in inputs.items()})
    if not isinstance(inputs, Tensor):
        raise TypeError(
            "a batch must be a tensor, a dict, or a tuple that starts with one, not "
            f"{type(inputs).__name__}; for other batches, pass forward=lambda model, batch: ..."
        )
    return model(moved(inputs))


def plain_name(path: str) -> str:
    """A layer's name without the wrappers that `torch.compile` puts into it."""
    return ".".join(part for part in path.split(".") if part != "_orig_mod")


def layer_name(key: str) -> str:
    """The layer that `name`, `name#2` and so on belong to."""
    return key.partition("#")[0]


def find_layers(model: nn.Module, names: Iterable[str]) -> dict[str, nn.Module]:
    if not isinstance(model, nn.Module):
        raise TypeError(f"a model must be an nn.Module, not {type(model).__name__}")
    paths = model.named_modules(remove_duplicate=False)
    modules = {plain_name(path): module for path, module in paths}
    found = {}
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"a layer is given as a name from named_modules(), not as {name!r}")
        if plain_name(name) not in modules:
            nearest = ", ".join(difflib.get_close_matches(name, filter(None, modules), 5, cutoff=0))
            raise ValueError(f"the model has no layer {name!r}; the nearest names are: {nearest}")
        found[name] = modules[plain_name(name)]
    return found


class Tap:
    """A model, the way to call it, and the layers to listen to."""

    def __init__(self, model: nn.Module, names: Iterable[str], forward: Forward | None) -> None:
        self.model, self.forward = model, forward
        self.layers = find_layers(model, names)

    def run(self, batch: Any, hook: Hook) -> Any:
        """The model's output in evaluation mode, without gradients. The model is left as it was.

        A layer's key is its name on the first call, and then `name#2` and so on.
        """
        calls: Counter[str] = Counter()

        def after(name: str, _module: nn.Module, _inputs: Any, output: Any) -> Any:
            calls[name] += 1
            return hook(name if calls[name] == 1 else f"{name}#{calls[name]}", output)

        with ExitStack() as stack:
            for module in self.model.modules():
                stack.callback(setattr, module, "training", module.training)
            self.model.eval()
            stack.enter_context(torch.no_grad())
            # Code that is already compiled does not call new hooks. The import takes a second.
            if "torch._dynamo" in sys.modules:
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            # On its fast path, torch's transformer passes nested tensors between its layers.
            attention = torch.backends.mha
            stack.callback(attention.set_fastpath_enabled, attention.get_fastpath_enabled())
            attention.set_fastpath_enabled(False)
            for name, module in self.layers.items():
                stack.enter_context(module.register_forward_hook(partial(after, name)))
            return (self.forward or default_forward)(self.model, batch)
