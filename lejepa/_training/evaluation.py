"""Scoring an encoder on data that training never saw. Only this module handles true latents."""

from typing import Any

import torch
from torch import Tensor

from lejepa._inputs import Progress
from lejepa._linalg import row_blocks
from lejepa._metrics.certificate import certify
from lejepa._metrics.hermite import MAX_SPECTRUM_DIM, hermite_spectrum
from lejepa._metrics.recovery import recovery
from lejepa._training.sources import Stream, stream_rng
from lejepa.encoders import Embedder
from lejepa.worlds import World

# Above this dimension, scoring at every record would take longer than the training.
MAX_MONITORED_DIM = 32


@torch.no_grad()
def embed_rows(encoder: Embedder, x: Tensor, progress: Progress | None = None) -> Tensor:
    """Embed any number of observations, a block at a time, onto the CPU."""
    example = encoder.embed(x[:1])
    h = example.new_empty(len(x), *example.shape[1:], device="cpu")
    # The network's activations are usually wider than an observation.
    for rows in row_blocks(len(x), max(x[0].numel(), 256)):
        h[rows] = encoder.embed(x[rows])
        if progress:
            progress(rows.stop, len(x))
    return h


def embed_latents(encoder: Embedder, world: World, z: Tensor) -> Tensor:
    """h = encoder ∘ g, on latents of shape (..., dim)."""
    return embed_rows(encoder, world.observe(z.flatten(0, -2))).unflatten(0, z.shape[:-1])


def held_out_latents(world: World, seed: int, count: int) -> Tensor:
    return world.sample(count, stream_rng(seed, Stream.TEST))


def score_on_world(encoder: Embedder, world: World, seed: int) -> dict[str, Any]:
    """The fields of a `Run` that a world gives. The theorems need Gaussian latents."""
    z = held_out_latents(world, seed, min(max(2**23 // world.dim, 10 * world.dim), 100_000))
    h = embed_latents(encoder, world, z)
    scores: dict[str, Any] = {"recovery": recovery(z[0], h[0])}
    if world.is_ornstein_uhlenbeck and (rho := world.common_rho):
        scores["certificate"] = certify(h[0], h[1], rho)
        scores["certificate_with_latents"] = certify(h[0], h[1], rho, latents=(z[0], z[1]))
        if world.dim <= MAX_SPECTRUM_DIM:
            scores["spectrum"] = hermite_spectrum(
                lambda z: embed_latents(encoder, world, z), world.dim
            ).tolist()
    return scores


def monitor_world(world: World, seed: int, encoder: Embedder) -> dict[str, float]:
    """A quicker score for the training curves."""
    z = held_out_latents(world, seed, 8192)
    h = embed_latents(encoder, world, z)
    score = recovery(z[0], h[0])
    figures = {"r2_hz": score.r2_hz, "centred_error": score.centred_error}
    if world.is_ornstein_uhlenbeck and (rho := world.common_rho):
        certificate = certify(h[0], h[1], rho, latents=(z[0], z[1]))
        figures |= {name: getattr(certificate, name) for name in ("bound", "sharp_bound", "upper")}
    return figures
