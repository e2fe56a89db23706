"""A training job, from the user's arguments to a scored encoder."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.utils.data import DataLoader

from lejepa._arguments import require_proper_share, whole_number
from lejepa._inputs import MAX_WIDTH, Progress, checked_device
from lejepa._training import evaluation, scaling
from lejepa._training.loop import State, Trainer
from lejepa._training.networks import build_network, class_name, has_lookup, output_dim, widened
from lejepa._training.ranks import Ranks
from lejepa._training.recipes import pairs_recipe, world_recipe
from lejepa._training.run import Config, Run
from lejepa._training.sources import Pairs, PairSource, Source, Stream, WorldSource, stream_rng
from lejepa.encoders import Embedder
from lejepa.worlds import World


class Job(ABC):
    """Checks its arguments when it is made, and trains when it is run."""

    source: Source
    monitor: Callable[[Embedder], dict[str, float]] | None = None

    def __init__(
        self, config: Config, network: nn.Module | None, seed: int, device: str | None
    ) -> None:
        if network is not None and config.recipe.restarts > 1:
            raise ValueError(
                "restarts need new starting weights, which a given encoder cannot have"
            )
        self.config, self.seed = config, seed
        self.encoder = Embedder(
            self._network(0) if network is None else network,
            config.observation_shape,
            flatten=network is None,
        )
        if device is not None:
            self.encoder.to(checked_device(device))

    def run(
        self,
        progress: Progress | None = None,
        *,
        ranks: Ranks | None = None,
        resume_from: State | None = None,
        after_step: Callable[[Trainer], None] | None = None,
    ) -> Run:
        """Train and score. A diverged run raises FloatingPointError."""
        started, recipe, ranks = time.perf_counter(), self.config.recipe, ranks or Ranks(False)
        if recipe.batch_size < ranks.count:
            raise ValueError(f"a batch of {recipe.batch_size} cannot serve {ranks.count} ranks")
        if self.config.standardize:
            scaling.standardize_input(self.encoder, self.source.calibration(recipe.batch_size))
        with torch.autocast(self.encoder.device.type, enabled=False):
            with torch.enable_grad(), widened(self.encoder.network):
                trainer = Trainer(
                    self.encoder,
                    self.source,
                    recipe,
                    self.seed,
                    ranks,
                    self._restart,
                    finite=self.config.world is None,
                    monitor=self.monitor,
                )
                if resume_from:
                    trainer.load_state_dict(resume_from)
                resumed_at = trainer.step
                for _ in trainer.steps():
                    if after_step:
                        after_step(trainer)
                    if progress:
                        progress(trainer.step, trainer.total_steps)
            if recipe.whiten_output:
                scaling.whiten_output(self.encoder, self.source.calibration(recipe.batch_size))
            ranks.agree_on(self.encoder.buffers())
            scores = self._score()
        history, seconds = dict(trainer.history), time.perf_counter() - started
        return Run(self.encoder, self.config, self.seed, history, seconds, resumed_at, **scores)

    @abstractmethod
    def _score(self) -> dict[str, Any]: ...

    def _network(self, stage: int) -> nn.Module:
        config = self.config
        seed = int(stream_rng(self.seed, Stream.WEIGHTS, stage).integers(2**62))
        return build_network(config.recipe, config.observation_shape, config.dim, seed)

    def _restart(self, stage: int) -> None:
        if stage:
            self.encoder.network.load_state_dict(self._network(stage).state_dict())


class WorldJob(Job):
    """Training on fresh pairs from a world. `settings` replace fields of the named `Recipe`."""

    def __init__(
        self,
        world: World,
        *,
        encoder: nn.Module | None = None,
        recipe: str = "default",
        seed: int = 0,
        device: str | None = None,
        **settings: Any,
    ) -> None:
        whole_number("seed", seed, 0)
        shape = (world.dim,)
        if encoder is not None:
            output_dim(encoder, torch.zeros(2, 2, *shape), world.dim)
            settings = {"architecture": "mlp"} | settings
        resolved = world_recipe(recipe, world, settings)
        config = Config(
            world, None, shape, world.dim, world.rho, False, class_name(encoder), resolved
        )
        super().__init__(config, encoder, seed, device)
        self.world = world
        self.source = WorldSource(world, seed, resolved.siblings)
        if world.dim <= evaluation.MAX_MONITORED_DIM:
            self.monitor = partial(evaluation.monitor_world, world, seed)

    def _score(self) -> dict[str, Any]:
        return evaluation.score_on_world(self.encoder, self.world, self.seed)


class PairsJob(Job):
    """Training on a user's pairs. `settings` replace fields of the named `Recipe`."""

    source: PairSource

    def __init__(
        self,
        pairs: Pairs,
        *,
        encoder: nn.Module | None = None,
        dim: int | None = None,
        rho: float | None = None,
        standardize: bool = True,
        columns: list[str] | None = None,
        recipe: str = "default",
        seed: int = 0,
        device: str | None = None,
        **settings: Any,
    ) -> None:
        whole_number("seed", seed, 0)
        if rho is not None:
            require_proper_share(rho=rho)
        self.source = source = PairSource(pairs, seed)
        if encoder is not None:
            if standardize and not source.example.is_floating_point() and has_lookup(encoder):
                raise ValueError(
                    "the encoder has an embedding table, and the observations are integers; pass "
                    "standardize=False if they are token ids, or else convert them to floats"
                )
            dim = output_dim(
                encoder, source.example.float() if standardize else source.example, dim
            )
        if dim is None:
            raise ValueError("training on pairs needs dim, the size of the embedding")
        whole_number("dim", dim, 1, MAX_WIDTH)
        if isinstance(pairs, DataLoader) and pairs.batch_size:
            settings = {"batch_size": pairs.batch_size} | settings
        if encoder is not None:
            settings = {"restarts": 1, "trial_steps": 0} | settings
        training, validation = len(source.training_rows), len(source.validation_rows)
        parts = {
            "training": training,
            "validation": validation,
            "test": len(source.test_rows),
            "fingerprint": source.fingerprint,
            "columns": columns,
        }
        resolved = pairs_recipe(recipe, dim, training, validation, settings)
        shape = tuple(source.example.shape[2:])
        config = Config(None, parts, shape, dim, rho, standardize, class_name(encoder), resolved)
        super().__init__(config, encoder, seed, device)

    def _score(self) -> dict[str, Any]:
        batches = self.source.test(self.config.recipe.batch_size)
        return evaluation.score_on_pairs(self.encoder, batches, self.config.rho)
