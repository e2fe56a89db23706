"""The module that a run trains: an encoder, a predictor and the loss that joins them."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from lejepa._training.networks import ARCHITECTURES, PREDICTORS
from lejepa._training.run import Config
from lejepa.encoders import Embedder
from lejepa.predictors import Predictor, action_feature_count


class Model(nn.Module):
    """Owns the three parts, and maps the embeddings and actions of a batch to its loss.

    The encoder is called apart, since ranks exchange their embeddings in between.

    Args:
        new_objective: builds the loss, one of those that `objectives.py` describes.
        predicts: the predictor is trained too. Otherwise the two embeddings are aligned directly.
    """

    def __init__(
        self,
        encoder: Embedder,
        predictor: Predictor,
        new_objective: Callable[[], nn.Module],
        *,
        predicts: bool,
    ) -> None:
        super().__init__()
        self.encoder, self.predictor, self.objective = encoder, predictor, new_objective()
        self.new_objective, self.predicts = new_objective, predicts

    @property
    def networks(self) -> nn.Module:
        """The encoder and the predictor, which are what a run keeps."""
        return nn.ModuleDict({"encoder": self.encoder, "predictor": self.predictor})

    def trained_parameters(self) -> list[nn.Parameter]:
        parts = (self.encoder, *([self.predictor] if self.predicts else []), self.objective)
        return [weight for weight in nn.ModuleList(parts).parameters() if weight.requires_grad]

    def forward(self, h: Tensor, actions: Tensor | None) -> Tensor:
        """The loss of embeddings of shape (2, B, N)."""
        return self._loss(self.objective, h, actions)

    def held_out_loss(self, batches: Iterable[tuple[Tensor, Tensor | None]]) -> Tensor:
        # A new objective draws the same directions each time, so that the losses compare.
        objective = self.new_objective().to(self.encoder.device)
        return torch.stack([self._loss(objective, *batch) for batch in batches]).mean()

    def _loss(self, objective: nn.Module, h: Tensor, actions: Tensor | None) -> Tensor:
        actions = None if actions is None else actions.to(h.device)
        predicted = self.predictor(h[0], actions) if self.predicts else None
        return objective(h, predicted, self.predictor.action_features(actions))


def build_encoder(config: Config, network: nn.Module | None, seed: int = 0) -> Embedder:
    """The encoder of a run, around the user's own network or a new one."""
    recipe, shape = config.recipe, config.observation_shape
    if network is None:
        network = ARCHITECTURES[recipe.architecture](recipe, shape, config.dim, seed)
    return Embedder(network, shape, flatten=config.network is None)


def build_predictor(config: Config, network: nn.Module | None, seed: int = 0) -> Predictor:
    """The predictor of a run, around the user's own network or a new one."""
    if network is None:
        features = action_feature_count(config.action_shape, config.action_levels)
        network = PREDICTORS[config.recipe.predictor](config.recipe, config.dim, features, seed)
    return Predictor(network, config.action_shape, config.action_levels)
