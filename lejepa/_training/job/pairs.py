"""Training on a user's pairs."""

from typing import Any

import torch
from torch.utils.data import DataLoader

from lejepa._arguments import require_proper_share, whole_number
from lejepa._metrics.certificate import certify
from lejepa._metrics.diagnosis import diagnose
from lejepa._training.job.base import Job, OwnParts, embedding_size
from lejepa._training.networks import class_name
from lejepa._training.recipes import pairs_recipe
from lejepa._training.run import Config
from lejepa._training.sources.pairs import Pairs, PairSource


class PairsJob(Job):
    """Training on a user's pairs. `settings` replace fields of the named `Recipe`."""

    source: PairSource

    def __init__(
        self,
        pairs: Pairs,
        *,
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
        own, settings = OwnParts.taken_from(settings)
        dim = embedding_size(own.encoder, source.example, dim, standardize)
        if isinstance(pairs, DataLoader) and pairs.batch_size:
            settings = {"batch_size": pairs.batch_size} | settings
        if own.encoder is not None:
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
        config = Config(
            None, parts, shape, dim, rho, standardize, class_name(own.encoder), resolved
        )
        super().__init__(config, own, seed, device)

    @torch.no_grad()
    def _score(self) -> dict[str, Any]:
        batches = self.source.test(self.config.recipe.batch_size)
        h, h_next = torch.cat([self.encoder.embed(b.observations).cpu() for b in batches], 1)
        rho = self.config.rho
        return {
            "diagnosis": diagnose(h, sample_axis=-2),
            "certificate": None if rho is None else certify(h, h_next, rho),
        }
