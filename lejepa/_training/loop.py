"""The training loop. It sees pairs of observations and nothing else."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TypeAlias

import torch
from torch import Tensor, nn

from lejepa._losses.objectives import (
    LeJEPALoss,
    infonce_loss,
    regularised_alignment,
    whitening_loss,
)
from lejepa._training.ranks import Ranks
from lejepa._training.recipes import Recipe
from lejepa._training.soap import Soap
from lejepa._training.sources import Source, Stream, stream_rng
from lejepa.encoders import Embedder

State: TypeAlias = dict[str, Tensor]

_RECORDS_PER_STAGE = 30
# A unit Gaussian is the aim, so an embedding of this typical size has run away.
_RUNAWAY_SIZE = 1e6


class Objective(nn.Module):
    """The recipe's loss on h of shape (2, B, N)."""

    def __init__(self, recipe: Recipe, seed: int) -> None:
        super().__init__()
        self.recipe = recipe
        self.lejepa = LeJEPALoss(
            recipe.lamb,
            whitened=recipe.whitened_alignment,
            n_slices=recipe.n_slices,
            pool_views=recipe.pool_views,
            seed=int(stream_rng(seed, Stream.DIRECTIONS).integers(2**62)),
            local=True,
        )

    def forward(self, h: Tensor) -> Tensor:
        recipe = self.recipe
        if recipe.objective == "lejepa":
            return self.lejepa(h)
        if recipe.objective == "infonce":
            return infonce_loss(h, recipe.sigma)
        return regularised_alignment(h, whitening_loss, recipe.lamb, recipe.whitened_alignment)


class Trainer:
    """Trains `encoder` in place through the recipe's stages, and leaves it with the best weights.

    Args:
        restart: gives the encoder's network the starting weights of a stage.
        finite: the data can be overfitted, so weights are also chosen from within a stage.
        monitor: extra figures for `history`. They are recorded and never used.
    """

    def __init__(
        self,
        encoder: Embedder,
        source: Source,
        recipe: Recipe,
        seed: int,
        ranks: Ranks,
        restart: Callable[[int], None],
        *,
        finite: bool,
        monitor: Callable[[Embedder], dict[str, float]] | None,
    ) -> None:
        self.encoder, self.source, self.recipe, self.seed = encoder, source, recipe, seed
        self.ranks, self.restart, self.finite, self.monitor = ranks, restart, finite, monitor
        self.parameters = [p for p in encoder.parameters() if p.requires_grad]
        self.objective = Objective(recipe, seed)
        kind = Soap if recipe.optimizer == "soap" else torch.optim.AdamW
        self.optimizer = kind(self.parameters, lr=recipe.lr, weight_decay=recipe.weight_decay)
        self.step = 0
        self.total_steps = sum(recipe.stages)
        self.history: dict[str, list[float]] = defaultdict(list)
        self.average: State = {}
        self.best: State = {}
        self.best_loss = math.inf
        self.recent_losses: list[float] = []

    def steps(self) -> Iterator[None]:
        """Train, pausing after each step. `state_dict` is whole at every pause."""
        start = 0
        self.encoder.eval()  # So that the first update sets the mode of every part.
        for stage, length in enumerate(self.recipe.stages):
            if self.step == start:
                self._begin(stage)
            is_trial = bool(self.recipe.trial_steps) and stage < self.recipe.restarts
            interval = length if is_trial else math.ceil(length / _RECORDS_PER_STAGE)
            remaining = range(self.step, start + length)
            for batch in self.source.training(remaining, self.recipe.batch_size, self.ranks.share):
                self._update(batch, self.step - start)
                if not is_trial:
                    self._average(self.step - start)
                self.step += 1
                ended = self.step == start + length
                if ended or (self.step - start) % interval == 0:
                    self._record(ended)
                yield
            start += length
        self.encoder.load_state_dict(self.best)
        self.encoder.eval()

    def _begin(self, stage: int) -> None:
        if stage == self.recipe.restarts:
            self.encoder.load_state_dict(self.best)
            self.best_loss = math.inf
        else:
            self.restart(stage)
        self.ranks.agree_on(self.encoder.state_dict().values())
        self.optimizer.state.clear()
        self.average = {}

    def _update(self, batch: Tensor, step: int) -> None:
        if not self.encoder.training:
            self.encoder.train()
            for part in self.encoder.modules():
                # A frozen part keeps its running statistics too, and drops nothing out.
                if {weight.requires_grad for weight in part.parameters()} == {False}:
                    part.eval()
        h = self.ranks.whole_batch(self.encoder.embed(batch), self.recipe.batch_size)
        loss = self.objective(h)
        self.recent_losses.append(loss.item())
        if not math.isfinite(self.recent_losses[-1]):
            raise self._diverged(
                f"the {'loss' if h.isfinite().all() else 'embedding'} is not finite"
            )
        self.optimizer.zero_grad()
        loss.backward()
        for weight in self.parameters:
            if weight.grad is not None and weight.grad.is_sparse:  # Neither optimiser takes these.
                weight.grad = weight.grad.to_dense()
        self.ranks.sum_gradients(self.parameters)
        self.optimizer.param_groups[0]["lr"] = self.recipe.learning_rate(step)
        try:
            self.optimizer.step()
        except torch.linalg.LinAlgError:  # type: ignore[attr-defined]
            raise self._diverged("the gradient is not finite") from None

    def _average(self, step: int) -> None:
        averaged = step + 1 - round((1 - self.recipe.average) * self.recipe.steps)
        if averaged > 0:
            for index, parameter in enumerate(self.parameters):
                if averaged == 1:
                    self.average[str(index)] = parameter.detach().clone()
                self.average[str(index)].lerp_(parameter.detach(), 1 / averaged)

    @torch.no_grad()
    def _record(self, ended: bool) -> None:
        if ended:
            for index, average in self.average.items():
                self.parameters[int(index)].copy_(average)
        self.encoder.eval()
        embeddings = [self.encoder.embed(x) for x in self.source.validation(self.recipe.batch_size)]
        # A new objective draws the same directions each time, so that the losses compare.
        objective = Objective(self.recipe, self.seed)
        loss = torch.stack([objective(h) for h in embeddings]).mean()
        self.ranks.agree_on([loss])
        size = float(embeddings[0].abs().median())
        if not (size < _RUNAWAY_SIZE and loss.isfinite()):
            raise self._diverged(f"held-out embeddings have size {size:.1e} and loss {loss:.3g}")
        figures = {
            "step": self.step,
            "loss": sum(self.recent_losses) / len(self.recent_losses),
            "validation_loss": float(loss),
            **(self.monitor(self.encoder) if self.monitor else {}),
        }
        self.recent_losses.clear()
        for name, value in figures.items():
            self.history[name].append(float(value))
        if (ended or self.finite) and loss < self.best_loss:
            self.best_loss = float(loss)
            self.best = {name: value.clone() for name, value in self.encoder.state_dict().items()}

    def _diverged(self, cause: str) -> FloatingPointError:
        return FloatingPointError(
            f"training diverged near step {self.step}: {cause}; try an lr below {self.recipe.lr:g}"
        )

    def state_dict(self) -> State:
        numbers = {
            "step": self.step,
            "best_loss": self.best_loss,
            "recent_losses": self.recent_losses,
        }
        parts = {
            "encoder": self.encoder.state_dict(),
            "objective": self.objective.state_dict(),
            "average": self.average,
            "best": self.best,
            "numbers": numbers,
            "history": self.history,
        } | {f"optimizer{i}": state for i, state in self.optimizer.state_dict()["state"].items()}
        return {
            f"{part}/{name}": value
            if isinstance(value, Tensor)
            else torch.tensor(value, dtype=torch.float64)
            for part, values in parts.items()
            for name, value in values.items()
        }

    def load_state_dict(self, state: State) -> None:
        parts: dict[str, State] = defaultdict(dict)
        for key, value in state.items():
            part, name = key.split("/", 1)
            parts[part][name] = value
        self.encoder.load_state_dict(parts["encoder"])
        self.objective.load_state_dict(parts["objective"])
        moments = {i: parts[f"optimizer{i}"] for i in range(len(self.parameters))}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        self.average = {i: value.to(self.encoder.device) for i, value in parts["average"].items()}
        self.best = parts["best"]
        self.history.update({name: values.tolist() for name, values in parts["history"].items()})
        self.step = int(parts["numbers"]["step"])
        self.best_loss = float(parts["numbers"]["best_loss"])
        self.recent_losses = parts["numbers"]["recent_losses"].tolist()
