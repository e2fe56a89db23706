"""Learn a world model of Gymnasium's pendulum from random episodes, and plan in its embedding.

    pip install ".[gymnasium]"
    python examples/pendulum.py all runs/pendulum             # the three steps below
    python examples/pendulum.py all runs/frames --pixels      # from 32×32 frames

    python examples/pendulum.py collect pendulum.h5
    lejepa train --episodes pendulum.h5:observation --actions pendulum.h5:action --dim 4 --out run
    python examples/pendulum.py plan pendulum.h5 run

The model never sees the angle or the speed. A goal is the observation after 10 steps of a random
constant torque, and is reached if the pendulum is then within 0.1 of that state, in standardised
(cos, sin, speed).
"""

import argparse
import subprocess
import sys
from collections import deque
from pathlib import Path

import gymnasium
import h5py
import hdf5plugin
import numpy as np
import torch
from PIL import Image

import lejepa

STEPS, HORIZON, TOLERANCE, TORQUE = 100, 10, 0.1, 2.0
# About the spread of (cos, sin, speed) under random torques.
SPREAD = np.array([0.7, 0.7, 3.5])


class Pendulum:
    """The simulator, seen as 32×32 frames or through a random layer of 16 tanh units."""

    def __init__(self, pixels: bool, seed: int, stack: int = 1) -> None:
        self.env = gymnasium.make("Pendulum-v1", render_mode="rgb_array" if pixels else None)
        self.layer = np.random.default_rng(seed).standard_normal((3, 16)) / 3**0.5
        self.seen: deque[np.ndarray] = deque(maxlen=stack)

    def reset(self, seed: int) -> None:
        self._look(self.env.reset(seed=seed)[0])

    def step(self, torque: np.ndarray) -> None:
        self._look(self.env.step(torque)[0])

    def _look(self, state: np.ndarray) -> None:
        self.state = state
        if self.env.render_mode:
            frame = Image.fromarray(self.env.render()).resize((32, 32), Image.Resampling.BOX)
            self.seen.append(np.asarray(frame))
        else:
            self.seen.append(np.tanh(state / SPREAD @ self.layer).astype(np.float32))


def collect(path: Path, episodes: int, pixels: bool, seed: int) -> None:
    """Write episodes of random torques, in the layout of stable-worldmodel."""
    pendulum, rng = Pendulum(pixels, seed), np.random.default_rng([seed, 1])
    actions = rng.uniform(-TORQUE, TORQUE, (episodes, STEPS + 1, 1)).astype(np.float32)
    actions[:, -1] = np.nan  # Nothing is done after an episode's last observation.
    observations, states = [], []
    for torques in actions:
        pendulum.reset(int(rng.integers(2**31)))
        for torque in torques:
            observations.append(pendulum.seen[-1])
            states.append(pendulum.state)
            if not np.isnan(torque):
                pendulum.step(torque)
    columns = {"observation": observations, "action": actions.reshape(-1, 1), "state": states}
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "x") as file:
        for name, rows in columns.items():
            file.create_dataset(name, data=np.asarray(rows), **hdf5plugin.Blosc())
        file["ep_len"] = np.full(episodes, STEPS + 1)
        file["ep_offset"] = np.arange(episodes) * (STEPS + 1)
        file.attrs.update(pixels=pixels, seed=seed)


def train(path: Path, folder: Path, pixels: bool, options: list[str]) -> None:
    data = ["--episodes", f"{path}:observation", "--actions", f"{path}:action"]
    # One frame does not show the speed.
    data += ["--stack", "2"] if pixels else []
    command = [sys.executable, "-m", "lejepa", "train", *data, "--dim", "4", "--out", str(folder)]
    subprocess.run(command + options, check=True)


@torch.no_grad()
def goal_distances(path: Path, folder: Path, goals: int, replan: bool = True) -> np.ndarray:
    """How far from each goal the planner ends. The starts are none of those in the file."""
    run = lejepa.load_run(folder)
    with h5py.File(path) as file:
        spread, made = file["state"][:].std(0), dict(file.attrs)
    pendulums = [Pendulum(made["pixels"], made["seed"], run.config.stack) for _ in range(goals)]
    rng = np.random.default_rng([made["seed"], run.seed, 2])
    seeds, torques = rng.integers(2**31, size=goals), rng.uniform(-TORQUE, TORQUE, (goals, 1))

    def start() -> None:
        for pendulum, seed in zip(pendulums, seeds, strict=True):
            pendulum.reset(int(seed))
        for _ in range(run.config.stack - 1):
            step(np.zeros((goals, 1)))

    def step(torques: np.ndarray) -> None:
        for pendulum, torque in zip(pendulums, torques, strict=True):
            pendulum.step(torque)

    def embed() -> torch.Tensor:
        seen = np.array([pendulum.seen for pendulum in pendulums])
        return run.encoder(torch.from_numpy(seen).squeeze(1))

    start()
    for _ in range(HORIZON):
        step(torques)
    goal, goal_states = embed(), np.array([pendulum.state for pendulum in pendulums])
    start()
    for left in range(HORIZON, 0, -1):
        if replan or left == HORIZON:
            actions = lejepa.plan(run.predictor, embed(), goal, left)
        step(actions[:, -left].numpy())
    states = np.array([pendulum.state for pendulum in pendulums])
    return np.linalg.norm((states - goal_states) / spread, axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    collecting, planning, everything = map(commands.add_parser, ("collect", "plan", "all"))
    for command in (collecting, planning):
        command.add_argument("file", type=Path, help="the HDF5 file of episodes")
    for command in (planning, everything):
        command.add_argument("folder", type=Path, help="the folder of the run")
        command.add_argument("--goals", type=int, default=100)
    for command in (collecting, everything):
        command.add_argument("--episodes", type=int, default=400)
        command.add_argument("--pixels", action="store_true", help="observe 32×32 frames")
        command.add_argument("--seed", type=int, default=0)
    everything.add_argument("--steps", help="train for this many steps")
    args = parser.parse_args()

    path = args.folder / "pendulum.h5" if args.command == "all" else args.file
    if args.command == "collect" and path.exists():
        parser.error(f"{path} already exists")
    if args.command != "plan" and not path.exists():
        collect(path, args.episodes, args.pixels, args.seed)
    if args.command == "all":
        steps = ["--steps", args.steps] if args.steps else []
        train(path, args.folder, args.pixels, ["--seed", str(args.seed), *steps])
    if args.command != "collect":
        distances = goal_distances(path, args.folder, args.goals)
        print(
            f"Reached {(distances < TOLERANCE).sum()} of {args.goals} goals. "
            f"The median distance is {np.median(distances):.3f}."
        )


if __name__ == "__main__":
    main()
