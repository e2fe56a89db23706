"""The networks of a run: building the recipe's, or checking and preparing the user's own."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import torch
from torch import nn

from lejepa.encoders import MLP, ConvNet, Embedder, MatchedEncoder, ShortcutMLP
from lejepa.predictors import LinearStep, MLPStep

if TYPE_CHECKING:
    from lejepa._training.recipe import Recipe

Shape: TypeAlias = tuple[int, ...]


def _perceptron(
    kind: type[MLP | ShortcutMLP], recipe: "Recipe", shape: Shape, dim: int, seed: int
) -> nn.Module:
    return kind(math.prod(shape), dim, recipe.width, recipe.depth, gain=recipe.gain, seed=seed)


def _matched(recipe: "Recipe", shape: Shape, dim: int, seed: int) -> nn.Module:
    if shape != (dim,):
        raise ValueError(f"the matched encoder needs observations of {dim} features, not {shape}")
    return MatchedEncoder(dim, recipe.depth, gain=recipe.gain, seed=seed)


# Each takes the recipe, the shape of an observation, the size of the embedding and a seed.
ARCHITECTURES: dict[str, Callable[["Recipe", Shape, int, int], nn.Module]] = {
    "mlp": partial(_perceptron, MLP),
    "shortcut": partial(_perceptron, ShortcutMLP),
    "matched": _matched,
    "cnn": lambda recipe, shape, dim, seed: ConvNet(shape, dim, recipe.width, seed=seed),
}
# Each takes the recipe, the size of the embedding, the number of action features and a seed.
# With "none" the objective aligns the two embeddings, and a linear predictor is fitted afterwards.
PREDICTORS: dict[str, Callable[["Recipe", int, int, int], nn.Module]] = {
    "none": lambda recipe, dim, actions, seed: LinearStep(dim, actions),
    "linear": lambda recipe, dim, actions, seed: LinearStep(dim, actions),
    "mlp": lambda recipe, dim, actions, seed: MLPStep(
        dim, actions, recipe.predictor_width, seed=seed
    ),
}


@torch.no_grad()
def output_dim(network: nn.Module, batch: torch.Tensor, expected: int | None) -> int:
    if not isinstance(network, nn.Module) or not any(p.requires_grad for p in network.parameters()):
        raise TypeError("encoder must be an nn.Module with parameters to train")
    dim = Embedder(network, tuple(batch.shape[2:]), flatten=False).eval().embed(batch).shape[-1]
    if expected not in (None, dim):
        raise ValueError(f"the encoder returns {dim} features, and dim is {expected}")
    return dim


def has_lookup(network: object) -> bool:
    parts = network.modules() if isinstance(network, nn.Module) else ()
    return any(isinstance(part, nn.Embedding | nn.EmbeddingBag) for part in parts)


def class_name(network: nn.Module | None) -> str | None:
    return None if network is None else type(network).__qualname__


@contextmanager
def widened(network: nn.Module) -> Iterator[None]:
    """Widen a half-precision network for a while, since its weights would round updates away."""
    narrow = []
    if any(weight.requires_grad and weight.itemsize < 4 for weight in network.parameters()):
        tensors = (*network.parameters(), *network.buffers())
        narrow = [(x, x.dtype) for x in tensors if x.is_floating_point() and x.itemsize < 4]
    for x, _ in narrow:
        x.data = x.data.float()
    try:
        yield
    finally:
        for x, dtype in narrow:
            x.grad, x.data = None, x.data.to(dtype)
