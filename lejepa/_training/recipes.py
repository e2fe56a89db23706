"""Every setting of a training run, and the two named sets of them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

import torch

from lejepa._arguments import require_choice, require_positive, require_share
from lejepa._training.networks import ARCHITECTURES, PREDICTORS
from lejepa._training.objectives import OBJECTIVES
from lejepa._training.soap import Soap
from lejepa.worlds import World

RECIPES = ("default", "paper")
OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adamw": torch.optim.AdamW,
    "soap": Soap,
}
DECAYS = ("quadratic", "cosine", "inverse")
# The name that a recipe gives to an objective or predictor that the user brought as an object.
CUSTOM = "custom"

# A covariance from fewer samples than this for each dimension is too noisy to whiten with.
_SAMPLES_PER_DIM = 4
# More passes over a user's pairs than this only overfit them.
_MAX_EPOCHS = 150


@dataclass(frozen=True)
class Recipe:
    """The settings of a run. docs/training.md describes each. These values are the paper's."""

    objective: str = "lejepa"
    lamb: float = 1e-3
    sigma: float = 1.0
    n_slices: int = 256
    pool_views: bool = True
    whitened_alignment: bool = False
    whiten_output: bool = False
    siblings: bool = True

    architecture: str = "mlp"
    width: int = 256
    depth: int = 4
    gain: float = 1.0
    predictor: str = "none"
    predictor_width: int = 64

    optimizer: str = "adamw"
    lr: float = 3e-3
    weight_decay: float = 0.01
    batch_size: int = 256
    steps: int = 20_000
    warmup: int = 0
    hold: float = 0.5
    decay: str = "cosine"
    average: float = 0.0
    restarts: int = 1
    trial_steps: int = 0

    def __post_init__(self) -> None:
        for field in fields(self):
            value, kind = getattr(self, field.name), type(field.default)
            if not isinstance(value, (int, float) if kind is float else kind):
                raise TypeError(f"{field.name} must be of type {kind.__name__}, not {value!r}")
        require_choice("objective", self.objective, [*OBJECTIVES, CUSTOM])
        require_choice("predictor", self.predictor, [*PREDICTORS, CUSTOM])
        require_choice("architecture", self.architecture, ARCHITECTURES)
        require_choice("optimizer", self.optimizer, OPTIMIZERS)
        require_choice("decay", self.decay, DECAYS)
        positive = ("sigma", "n_slices", "width", "depth", "gain", "lr", "steps", "restarts")
        require_positive(predictor_width=self.predictor_width)
        require_positive(**{name: getattr(self, name) for name in positive})
        require_share(lamb=self.lamb, hold=self.hold, average=self.average)
        for name, least in (
            ("weight_decay", 0),
            ("warmup", 0),
            ("trial_steps", 0),
            ("batch_size", 2),
        ):
            if not getattr(self, name) >= least:
                raise ValueError(f"{name} must be at least {least}, not {getattr(self, name)}")

    @property
    def stages(self) -> list[int]:
        """The length of each stage: whole restarts, or short trials and a run from the best."""
        if self.trial_steps:
            return [self.trial_steps] * self.restarts + [self.steps]
        return [self.steps] * self.restarts

    def learning_rate(self, step: int) -> float:
        """The rate at `step` of a stage, counted from 0. A trial is the start of this curve."""
        rate = self.lr * min(1, (step + 1) / (self.warmup + 1))
        held = self.hold * self.steps
        if step <= held:
            return rate
        if self.decay == "inverse":
            return rate * (held + 1) / (step + 1)
        left = max(self.steps - step, 0) / (self.steps - held)
        return rate * (left**2 if self.decay == "quadratic" else math.sin(math.pi / 2 * left) ** 2)


def world_recipe(name: str, world: World, settings: dict[str, Any]) -> Recipe:
    """The named recipe for a world, with `settings` in place of its own."""
    matched = world.mixing == "coupling"
    asked = _ask(name, {"architecture": "matched" if matched else "mlp"} | settings)
    if name == "paper":
        recipe = _paper(asked, world)
    elif asked.architecture == "matched":
        recipe = _default_matched(asked, world)
    else:
        batch_size = settings.get("batch_size", max(2048, _SAMPLES_PER_DIM * world.dim))
        recipe = _default_mlp(asked, world.dim, batch_size)
    return replace(recipe, **settings)


def pairs_recipe(
    name: str, dim: int, pairs: int, validation: int, settings: dict[str, Any]
) -> Recipe:
    """The named recipe for `pairs` training pairs, with `validation` more to choose weights."""
    asked = _ask(name, settings)
    usual = asked.batch_size if name == "paper" else max(1024, _SAMPLES_PER_DIM * dim)
    batch_size = min(settings.get("batch_size", usual), pairs)
    if name == "paper":
        recipe = _paper(asked, None)
    else:
        # The validation loss whitens too, though it can bear more noise than a gradient.
        recipe = _default_mlp(asked, dim, batch_size, may_whiten=validation > 2 * dim)
        recipe = replace(
            recipe,
            architecture="shortcut",
            width=max(recipe.width, 64),
            depth=4,
            steps=min(max(_MAX_EPOCHS * pairs // batch_size, 500), recipe.steps),
            whiten_output=pairs >= _SAMPLES_PER_DIM * dim,
        )
        steps = settings.get("steps", recipe.steps)
        if dim <= 4 and steps >= 1000:
            # With so few outputs, one can settle on a curved function of the others.
            recipe = replace(recipe, restarts=3, trial_steps=steps // 10)
    return replace(replace(recipe, **settings), batch_size=batch_size, siblings=False)


def require_known(settings: Iterable[str]) -> None:
    for setting in settings:
        require_choice("setting", setting, [field.name for field in fields(Recipe)])


def _ask(name: str, settings: dict[str, Any]) -> Recipe:
    require_choice("recipe", name, RECIPES)
    require_known(settings)
    return Recipe(**settings)


def _paper(asked: Recipe, world: World | None) -> Recipe:
    recipe = Recipe(objective=asked.objective, architecture=asked.architecture)
    if asked.architecture == "matched" and world:
        recipe = replace(
            recipe, lamb=1e-6, depth=world.layers, restarts=3 if world.dim <= 32 else 1
        )
    return replace(recipe, lamb=0.5) if asked.objective == "whitening" else recipe


def _default_mlp(asked: Recipe, dim: int, batch_size: int, may_whiten: bool = True) -> Recipe:
    whitened = may_whiten and batch_size >= _SAMPLES_PER_DIM * dim
    if asked.objective == "whitening":
        lamb = 1e-2 if whitened else 0.5
    elif whitened:
        lamb = 1e-4
    else:
        # Only SIGReg now keeps h from collapsing, and its strength goes as λB.
        lamb = max(0.05, 0.8 / batch_size)
    return Recipe(
        objective=asked.objective,
        architecture=asked.architecture,
        lamb=lamb,
        n_slices=min(8 * dim, 256),
        # At a large λ, pooling would pay the encoder to pull the two views apart.
        pool_views=whitened,
        whitened_alignment=whitened,
        whiten_output=True,
        siblings=False,
        width=max(min(12 * dim, 256), 2 * dim),
        depth=8 if dim <= 2 else 4,
        gain=2.0,
        optimizer="soap",
        lr=1.5e-2 * min(1, math.sqrt(2 / dim)),
        weight_decay=0.0,
        batch_size=batch_size,
        steps=3000,
        warmup=50,
        hold=0.0,
        decay="quadratic",
    )


def _default_matched(asked: Recipe, world: World) -> Recipe:
    # A coupling stack keeps volume, so plain alignment cannot shrink it. Whitening adds minima.
    recipe = replace(
        _paper(asked, world),
        n_slices=16,
        siblings=False,
        lr=min(0.6 / math.sqrt(world.dim), 1.2 / world.dim**0.75),
        weight_decay=0.0,
        batch_size=1024,
        steps=3000,
        warmup=10,
        hold=0.05,
        decay="inverse",
        average=0.8,
    )
    if world.dim <= 64:
        # Here most starts end in a local minimum, and short trials find one that does not.
        return replace(recipe, restarts=24 if world.dim <= 16 else 3, trial_steps=150)
    # The widest worlds take longer to settle, and each of their steps is costly.
    return recipe if world.dim <= 256 else replace(recipe, steps=2000, hold=0.1, average=0.7)
