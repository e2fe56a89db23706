"""Theorem 4 on trained encoders: plan in a representation, and pay the cost in the true latents.

The system is z′ = ρz + a. A planner sees only its own representation of each state.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor

from lejepa._experiments import _control
from lejepa._experiments._definition import Cell, Measurements, Row, Size
from lejepa._experiments._trained import Training, planar_seeds, planar_training
from lejepa._metrics.recovery import recovery
from lejepa._training.evaluation import embed_latents
from lejepa._training.sources import Stream, stream_rng
from lejepa.worlds import MIXINGS, World


@dataclass(frozen=True)
class Task:
    """The control problem.

    Attributes:
        tasks: the number of starts, and of goals.
        known_states: the states that dynamics are fitted on and waypoints are chosen from.
        action_scale: the standard deviation of the random actions that dynamics are fitted on.
    """

    tasks: int = 2000
    known_states: int = 200_000
    horizon: int = 10
    effort: float = 1.0
    action_scale: float = 0.3


@dataclass(frozen=True)
class Settings:
    identifiable: Training
    not_identifiable: Training
    task: Task


def cells(size: Size) -> list[Cell[Settings]]:
    task = Task(100, 2000) if size == "smoke" else Task()
    # Trained on heavy tails, the optimum is a curved function of z. An MLP can follow it.
    heavy_tails = {"latent": "gennorm", "alpha": 0.5, "transition": "copula"}
    return [
        Cell(
            {"world": mixing, "seed": seed},
            Settings(
                planar_training(size, mixing, seed, "SIGReg"),
                planar_training(size, mixing, seed, "SIGReg", heavy_tails, architecture="mlp"),
                task,
            ),
        )
        for mixing, seed in product(MIXINGS[:1] if size == "smoke" else MIXINGS, planar_seeds(size))
    ]


def measure(settings: Settings, device: str) -> Measurements:
    world, seed = settings.identifiable.world, settings.identifiable.seed

    def learned(training: Training) -> _control.Encode:
        encoder = training.job(device).run().encoder
        return lambda z: embed_latents(encoder, world, z).double()

    planners: dict[str, _control.Encode] = {
        "oracle": lambda z: z,
        "our encoder": learned(settings.identifiable),
        "observations": world.observe,
        "non-identifiable encoder": learned(settings.not_identifiable),
    }
    results, waypoints = [], []
    for name, encode in planners.items():
        costs, paths = plan(encode, world, settings.task, stream_rng(seed, Stream.TEST))
        results.append({"planner": name, **costs})
        waypoints += [
            {"planner": name, "task": task, "step": step, "z0": z0, "z1": z1}
            for task, path in enumerate(paths[:, :6].transpose(0, 1).tolist())
            for step, (z0, z1) in enumerate(path)
        ]
    return {"results": results, "paths": waypoints}


def plan(
    encode: _control.Encode, world: World, task: Task, rng: np.random.Generator
) -> tuple[Row, Tensor]:
    """The mean true costs of both kinds of planning, and the straight-line paths."""
    known, actions, starts, goals = (
        torch.from_numpy(rng.standard_normal((count, world.dim)))
        for count in (task.known_states, task.known_states, task.tasks, task.tasks)
    )
    identity = torch.eye(world.dim, dtype=torch.float64)
    system = _control.System(torch.tensor(world.rhos, dtype=torch.float64) * identity, identity)
    # LQR steers to z = 0, and the planner is shown that state.
    target = encode(torch.zeros_like(known[:1]))

    def offset(z: Tensor) -> Tensor:
        return encode(z) - target

    actions *= task.action_scale
    states = offset(known)
    model = _control.fit_system(states, actions, offset(system.step(known, actions)))
    gains, _ = _control.lqr(model, task.effort, task.horizon)
    paths = _control.straight_paths(encode, known, starts, goals, task.horizon)
    costs = {
        "r2_hz": recovery(known, states).r2_hz,
        "lqr_cost": _control.feedback_cost(system, gains, offset, starts, task.effort)
        .mean()
        .item(),
        "straight_line_cost": _control.path_cost(paths).mean().item(),
    }
    return costs, paths
