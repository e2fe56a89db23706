"""Training in a synthetic world."""

from functools import partial
from typing import Any

import torch

from lejepa._arguments import whole_number
from lejepa._training import evaluation
from lejepa._training.job.base import Job, OwnParts
from lejepa._training.networks import class_name, output_dim
from lejepa._training.recipes import world_recipe
from lejepa._training.run import Config
from lejepa._training.sources.world import WorldSource
from lejepa.worlds import World


class WorldJob(Job):
    """Training on fresh pairs from a world. `settings` replace fields of the named `Recipe`."""

    def __init__(
        self,
        world: World,
        *,
        recipe: str = "default",
        seed: int = 0,
        device: str | None = None,
        **settings: Any,
    ) -> None:
        whole_number("seed", seed, 0)
        own, settings = OwnParts.taken_from(settings)
        shape = world.observation_shape
        if own.encoder is not None:
            output_dim(own.encoder, torch.zeros(2, 2, *shape), world.dim)
            settings = {"architecture": "mlp"} | settings
        resolved = world_recipe(recipe, world, settings)
        config = Config(
            world=world,
            pairs=None,
            observation_shape=shape,
            dim=world.dim,
            rho=world.common_rho,
            standardize=False,
            network=class_name(own.encoder),
            recipe=resolved,
            action_shape=(world.action_dim,) if world.action_dim else None,
        )
        super().__init__(config, own, seed, device)
        self.world = world
        self.source = WorldSource(world, seed, resolved.siblings)
        if world.dim <= evaluation.MAX_MONITORED_DIM:
            self.monitor = partial(evaluation.monitor_world, world, seed)

    def _score(self) -> dict[str, Any]:
        return evaluation.score_on_world(self.encoder, self.world, self.seed)
