"""What a training job was asked to do, and what came of it."""

from dataclasses import dataclass
from typing import Any

from lejepa._metrics.certificate import Certificate
from lejepa._metrics.diagnosis import Diagnosis
from lejepa._metrics.recovery import Recovery
from lejepa._training.recipes import Recipe
from lejepa.encoders import Embedder
from lejepa.worlds import World


@dataclass(frozen=True)
class Config:
    """Everything that decides a run, but for the seed.

    Attributes:
        world: the world, or None for a user's pairs.
        pairs: for a user's pairs, the sizes of the three parts, a fingerprint of the data, and the
            names of the columns if they came from a table.
        network: the class of the user's own network, or None when the recipe builds one.
    """

    world: World | None
    pairs: dict[str, Any] | None
    observation_shape: tuple[int, ...]
    dim: int
    rho: float | None
    standardize: bool
    network: str | None
    recipe: Recipe


@dataclass(frozen=True)
class Run:
    """The result of `train`. Every score is on data that chose nothing.

    Attributes:
        encoder: observation → embedding, in evaluation mode.
        history: the curves, as lists of one length: "step", "loss", "validation_loss", and more
            in a world.
        seconds: the time that training and scoring took since the last start.
        resumed_at: the steps that a checkpoint had saved by that start, or 0.
        recovery: in a world.
        certificate: without the latents; in a Gaussian world, or for pairs when ρ was given.
        certificate_with_latents: in a Gaussian world.
        spectrum: `hermite_spectrum` of the learned map, in a Gaussian world of up to 4 dimensions.
        diagnosis: for pairs.
    """

    encoder: Embedder
    config: Config
    seed: int
    history: dict[str, list[float]]
    seconds: float
    resumed_at: int = 0
    recovery: Recovery | None = None
    certificate: Certificate | None = None
    certificate_with_latents: Certificate | None = None
    spectrum: list[float] | None = None
    diagnosis: Diagnosis | None = None
