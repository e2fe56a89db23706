"""The layers that are read when the user names none."""

from collections import Counter
from collections.abc import Iterator

from torch import nn

from lejepa.similarity._hooks import find_layers, plain_name

_STACKS = nn.ModuleList | nn.Sequential


def default_layers(model: nn.Module) -> list[str]:
    """The model's repeated blocks or, if it has none, its direct parts."""
    model = find_layers(model, [""])[""]
    stacked = Counter(
        type(member) for stack in model.modules() if isinstance(stack, _STACKS) for member in stack
    )
    paths = list(_blocks(model, "", stacked)) or list(_parts(model, "")) or [""]
    return [plain_name(path) for path in paths]


def _blocks(module: nn.Module, prefix: str, stacked: Counter[type]) -> Iterator[str]:
    """The outermost repeated members of stacks. A stage gives the blocks inside it instead."""
    for name, child in module.named_children():
        if not any(any(True for _ in part.parameters()) for part in child.children()):
            continue
        inner = list(_blocks(child, f"{prefix}{name}.", stacked))
        is_block = not isinstance(child, nn.ModuleList) and (
            isinstance(module, nn.ModuleList)
            or (isinstance(module, nn.Sequential) and stacked[type(child)] > 1)
        )
        is_stage = isinstance(child, nn.Sequential) or "Stage" in type(child).__name__
        yield from [prefix + name] if is_block and not (is_stage and inner) else inner


def _parts(module: nn.Module, prefix: str) -> Iterator[str]:
    for name, child in module.named_children():
        if isinstance(child, nn.ModuleList | nn.ModuleDict):
            yield from _parts(child, f"{prefix}{name}.")
        else:
            yield prefix + name
