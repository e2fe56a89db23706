"""World models from episodes, with default settings: planning, probes, and memory on a large file.

It needs the gymnasium extra, and MuJoCo for `reacher`.
"""

import argparse
import tempfile
import time
from pathlib import Path

import gymnasium
import h5py
import hdf5plugin
import numpy as np

import lejepa
from benchmarks.harness import hardware, in_fresh_process, peak_megabytes
from examples import pendulum


def planning(folder, seeds, pixels):
    """Frames take minutes to render, so all their seeds share one file."""
    for seed in seeds:
        path = folder / ("frames.h5" if pixels else f"tanh{seed}.h5")
        if not path.exists():
            pendulum.collect(path, 400, pixels, seed)
        data = lejepa.read_episodes(f"{path}:observation"), lejepa.read_actions(path)
        out, cpu = folder / f"{path.stem}-run{seed}", time.process_time()
        options = {"stack": 2 if pixels else 1, "seed": seed, "out": out, "overwrite": True}
        run = lejepa.train(episodes=data[0], actions=data[1], dim=4, **options)
        cost = f"{run.seconds:.0f} s ({time.process_time() - cpu:.0f} s of CPU)"
        reached = [
            int((pendulum.goal_distances(path, out, 100, replan) < pendulum.TOLERANCE).sum())
            for replan in (True, False)
        ]
        yield f"{run.config.recipe.predictor}, {cost}; goals, and from one plan: {reached}"


def reacher_episodes(count, seed):
    env, rng = gymnasium.make("Reacher-v5"), np.random.default_rng(seed)
    actions = rng.uniform(-1, 1, (count, 50, 2))
    states = [
        [env.reset(seed=int(rng.integers(2**31)))[0], *(env.step(a)[0] for a in torques)]
        for torques in actions
    ]
    return np.array(states, np.float32), actions


def reacher(folder, seeds):
    """The probe is on fresh episodes, beside that of the standardised state itself."""
    fresh = reacher_episodes(2000, 1000)[0]
    scores = lejepa.probe(fresh / fresh.std((0, 1)), fresh).neighbours
    yield f"the state itself: {np.round(scores, 3)}"
    for seed in seeds:
        x, a = reacher_episodes(1000, seed)
        run = lejepa.train(episodes=x, actions=a, dim=8, seed=seed)
        scores = lejepa.probe(run.embed(fresh), fresh).neighbours
        yield f"{run.config.recipe.predictor}, {run.seconds:.0f} s: {np.round(scores, 3)}"


def write_frames(path, side, gigabytes):
    """Episodes of a square that moves over noise, which compression cannot make much smaller."""
    rng, length = np.random.default_rng(0), 100
    count = round(gigabytes * 1e9 / (3 * side**2 * length))
    noise = rng.integers(128, size=(2 * length, side, side, 3), dtype=np.uint8)
    actions = rng.uniform(-1, 1, (count, length, 2)).astype(np.float32)
    with h5py.File(path, "x") as file:
        shape = (count * length, side, side, 3)
        pixels = file.create_dataset(
            "pixels", shape, np.uint8, chunks=(length, *shape[1:]), **hdf5plugin.Blosc()
        )
        for episode, moves in enumerate(actions):
            frames = noise[rng.permutation(len(noise))[:length]]
            corners = (np.sin(np.cumsum(moves, 0) / 5 - moves / 5) + 1) * 0.375 * side
            for frame, (row, column) in zip(frames, corners.astype(int), strict=True):
                frame[row : row + side // 4, column : column + side // 4] = 255
            pixels[episode * length : (episode + 1) * length] = frames
        file["action"], file["ep_len"] = actions.reshape(-1, 2), np.full(count, length)
        file["ep_offset"] = np.arange(count) * length


def train_on(path, steps):
    def train():
        data = {"episodes": lejepa.read_episodes(path), "actions": lejepa.read_actions(path)}
        lejepa.train(**data, stack=2, dim=8, steps=steps, out=path.with_suffix(""))

    start = time.perf_counter()
    return peak_megabytes(train), time.perf_counter() - start


def memory(folder, seeds):
    """Short runs, since memory does not grow once the pool of steps has been renewed."""
    for side in (64, 224):
        if not (path := folder / f"large{side}.h5").exists():
            write_frames(path, side, 5.3)
        megabytes, seconds = in_fresh_process(train_on, path, 200)
        size = path.stat().st_size / 1e9
        yield f"{side} × {side}, {size:.1f} GB: {megabytes:.0f} MB, {seconds:.0f} s for 200 steps"
        path.unlink()


PARTS = {
    "tanh": lambda folder, seeds: planning(folder, seeds, pixels=False),
    "frames": lambda folder, seeds: planning(folder, seeds, pixels=True),
    "reacher": reacher,
    "memory": memory,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--seeds", type=int, nargs="+", default=range(1, 6))
    parser.add_argument("--folder", type=Path, help="keep the episodes and runs here")
    arguments = parser.parse_args()
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.parts:
            for line in PARTS[part](arguments.folder or Path(scratch), arguments.seeds):
                print(f"{part}: {line}", flush=True)


if __name__ == "__main__":
    main()
