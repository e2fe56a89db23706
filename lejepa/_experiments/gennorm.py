"""Theorem 2 on trained encoders: recovery of generalised normal latents, whose shape is α."""

from itertools import product
from typing import Any

import torch

from lejepa._experiments._definition import Cell, Measurements, Size
from lejepa._experiments._trained import (
    OBJECTIVES,
    Training,
    planar_seeds,
    planar_training,
    recovery_row,
)
from lejepa._metrics.recovery import recovery
from lejepa._training.evaluation import embed_latents
from lejepa.worlds import MIXINGS, World

_TRANSITIONS = ("additive", "copula")
_ALPHAS = [2.0**power for power in range(-3, 6)]
# The banana is easy to undo at any α, so short runs show what each objective prefers.
_SHORT: dict[str, Any] = {"steps": 1200, "batch_size": 384}

# For each size: a mixing, the objectives tried on it, and changes to the recipe.
_PARTS: dict[Size, list[tuple[str, list[str], dict[str, Any]]]] = {
    "smoke": [("banana", list(OBJECTIVES), {})],
    "default": [("banana", list(OBJECTIVES), _SHORT), ("spiral", ["SIGReg"], {})],
    "paper": [(mixing, list(OBJECTIVES), {}) for mixing in MIXINGS],
}


def cells(size: Size) -> list[Cell[Training]]:
    alphas = [1.0] if size == "smoke" else _ALPHAS
    return [
        Cell(
            {"world": mixing, "transition": step, "alpha": alpha, "objective": name, "seed": seed},
            planar_training(
                size,
                mixing,
                seed,
                name,
                {"latent": "gennorm", "alpha": alpha, "transition": step},
                **settings,
            ),
        )
        for mixing, names, settings in _PARTS[size]
        for step, alpha, name, seed in product(_TRANSITIONS, alphas, names, planar_seeds(size))
    ]


def measure(settings: Training, device: str) -> Measurements:
    run, world = settings.job(device).run(), settings.world
    # The paper's figure scores every α on one square grid, not on the latent law.
    grid = torch.cartesian_prod(*[torch.linspace(-3, 3, 100)] * 2)
    grid = grid[torch.randperm(len(grid), generator=torch.Generator().manual_seed(0))]
    row = {
        **recovery_row(run),
        "r2_hz_on_grid": recovery(grid, embed_latents(run.encoder, world, grid)).r2_hz,
        "predicted_r2_hz": predicted_r2(world) if world.transition == "copula" else None,
    }
    return {"results": [row]}


def predicted_r2(world: World) -> float:
    """corr(u, z)² for z = F⁻¹(Φ(u)): the R² of h = Qu, which is optimal in the copula world."""
    u = torch.linspace(0, 12, 24_001, dtype=torch.float64)
    density = torch.distributions.Normal(0, 1).log_prob(u).exp()
    return float(2 * torch.trapezoid(u * world.from_gaussian(u) * density, u)) ** 2
