"""CEBRA beside the default recipe, on the spiral with ρ = (0.99, 0.8).

CEBRA is no dependency: `pip install --no-deps cebra literate-dataclasses`, and tqdm and requests.
It is tuned on a seed of its own, by the true R², which our recipe never sees.
"""

import argparse
import time

import cebra
import numpy as np
import torch
from scipy.signal import lfilter

import lejepa
from benchmarks.harness import hardware
from benchmarks.time_scales import WORLDS

WORLD = WORLDS["spiral"]
# CEBRA learns from one recording. This one has as many steps as our recipe draws pairs.
RECORDED = 3_000_000
TUNING_SEED = 100
CANDIDATES = [
    {"learning_rate": 3e-3, "num_hidden_units": 64, "temperature": 1.0},
    {"learning_rate": 1e-2, "num_hidden_units": 64, "temperature": 1.0},
    {"learning_rate": 3e-3, "num_hidden_units": 64, "temperature": 0.1},
    {"learning_rate": 1e-2, "num_hidden_units": 128, "temperature": 1.0},
    {"learning_rate": 1e-2, "num_hidden_units": 128, "temperature": 0.1},
]


def recording(rng):
    columns = [
        lfilter([(1 - rho**2) ** 0.5], [1, -rho], rng.standard_normal(RECORDED))
        for rho in WORLD.rhos
    ]
    return WORLD.observe(torch.from_numpy(np.stack(columns, 1)).float()).numpy()


def run_cebra(seed, steps, options):
    """R² on fresh points, and the CPU seconds of training."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    x = recording(rng)
    model = cebra.CEBRA(
        model_architecture="offset1-model-mse",
        distance="euclidean",
        conditional="time",
        time_offsets=1,
        output_dimension=WORLD.dim,
        batch_size=512,
        max_iterations=steps,
        device="cpu",
        **options,
    )
    started = time.process_time()
    model.fit(x)
    seconds = time.process_time() - started
    z = WORLD.sample(100_000, rng)[0]
    return lejepa.recovery(z, model.transform(WORLD.observe(z).numpy())).r2_hz, seconds


def row(name, r2, seconds):
    print(f"| {name} | {r2:.5f} | {seconds:.0f} s |", flush=True)
    return r2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="*", default=[0])
    parser.add_argument("--steps", type=int, default=8000)
    parser.add_argument("--tuning-steps", type=int, default=1000)
    options = parser.parse_args()
    print(hardware(), f"CEBRA {cebra.__version__}", sep=", ")
    print("| Run | R² (h → z) | CPU time |\n" + "|---" * 3 + "|")
    best = max(
        CANDIDATES,
        key=lambda c: row(f"tuning {c}", *run_cebra(TUNING_SEED, options.tuning_steps, c)),
    )
    lejepa.train(WORLD, steps=1)  # Imports are not timed.
    for seed in options.seeds:
        row(f"CEBRA, seed {seed}", *run_cebra(seed, options.steps, best))
        started = time.process_time()
        run = lejepa.train(WORLD, seed=seed)
        row(f"default, seed {seed}", run.recovery.r2_hz, time.process_time() - started)


if __name__ == "__main__":
    main()
