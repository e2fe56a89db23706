"""Training on a user's pairs."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader

from lejepa._arguments import whole_number
from lejepa._inputs import at_least_float32
from lejepa._metrics.certificate import Rho, checked_rho
from lejepa._training.episodes_recipe import image_settings
from lejepa._training.job.base import Job, OwnParts, embedding_size
from lejepa._training.networks import class_name
from lejepa._training.recipes import pairs_recipe
from lejepa._training.rollout import Embedded, score_rollouts
from lejepa._training.run import Config
from lejepa._training.scoring import score_embedding
from lejepa._training.sources.base import VALIDATION_PAIRS, Batch
from lejepa._training.sources.pairs import Pairs, PairSource


class PairsJob(Job):
    """Training on a user's pairs. `settings` replace fields of the named `Recipe`."""

    source: PairSource

    def __init__(
        self,
        pairs: Pairs,
        *,
        dim: int | None = None,
        rho: Rho = None,
        standardize: bool = True,
        columns: list[str] | None = None,
        recipe: str = "default",
        seed: int = 0,
        device: str | None = None,
        **settings: Any,
    ) -> None:
        whole_number("seed", seed, 0)
        rho = checked_rho(rho)
        self.source = source = PairSource(pairs, seed)
        own, settings = OwnParts.taken_from(settings)
        dim = embedding_size(own.encoder, source.example, dim, standardize)
        if isinstance(pairs, DataLoader) and pairs.batch_size:
            settings = {"batch_size": pairs.batch_size} | settings
        if own.encoder is not None:
            settings = {"restarts": 1, "trial_steps": 0} | settings
        shape = tuple(source.example.shape[2:])
        if own.encoder is None and "architecture" not in settings and recipe == "default":
            settings = image_settings(shape, source.example.dtype == torch.uint8, dim) | settings
        training, validation = len(source.training_rows), len(source.validation_rows)
        parts = {
            "training": training,
            "validation": validation,
            "test": len(source.test_rows),
            "fingerprint": source.fingerprint,
            "columns": columns,
        }
        resolved = pairs_recipe(recipe, dim, training, validation, settings)
        config = Config(
            None, parts, shape, dim, rho, standardize, class_name(own.encoder), resolved
        )
        super().__init__(config, own, seed, device)

    def _score(self) -> dict[str, Any]:
        source, size = self.source, self.config.recipe.batch_size
        test = self._embedded(source.test(size))
        training = self._embedded(islice(source.calibration(size), VALIDATION_PAIRS // size + 1))
        rollout = score_rollouts(self.model.predictor, test, training)
        return {"rollout": rollout} | score_embedding(test, self.config, source.are_independent)

    def _embedded(self, batches: Iterable[Batch]) -> Embedded:
        """Each pair as a run of two steps."""
        h = torch.cat([self.encoder.embed(batch.observations).cpu() for batch in batches], 1)
        return Embedded(
            at_least_float32(h.transpose(0, 1).flatten(0, 1)), None, np.full(h.shape[1], 2)
        )
