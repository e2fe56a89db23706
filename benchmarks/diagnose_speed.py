"""`diagnose` beside one covariance product: python -m benchmarks.diagnose_speed [--memory]

With --memory, it runs the command on a 3 GB temporary file instead.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

import lejepa
from benchmarks.harness import hardware, peak_megabytes, side_by_side
from lejepa._cli.app import run


def speed(name, h):
    array = h.numpy()
    timings = side_by_side(
        {
            "diagnose": lambda: lejepa.diagnose(h),
            "torch": lambda: h.T @ h,
            "NumPy": lambda: array.T @ array,
        }
    )
    ours = timings.pop("diagnose")
    ratios = ", ".join(f"{ours.median / t.median:.1f}× {peer}'s hᵀh" for peer, t in timings.items())
    print(f"{name} {tuple(h.shape)}: {ours}, {ratios}", flush=True)


def memory(rows=1_000_000, width=768):
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "h.npy")
        h = np.lib.format.open_memmap(path, "w+", np.float32, (rows, width))
        rng.standard_normal(dtype=np.float32, out=h)
        del h
        start = time.perf_counter()
        peak = peak_megabytes(lambda: run(["diagnose", str(path), "--report", f"{path}.html"]))
        beyond = peak - path.stat().st_size / 2**20
    print(f"{time.perf_counter() - start:.0f} s, and {beyond:.0f} MB beyond the mapped file")


def main():
    print(hardware())
    if "--memory" in sys.argv:
        memory()
        return
    torch.manual_seed(0)
    h = torch.randn(100_000, 768)
    speed("Gaussian", h)
    # Outliers that only show once the covariance is known make it take a second one.
    speed("heavy tails", h * torch.randn(len(h), 1).mul(0.3).exp())
    for shape in (64, 8), (2048, 512), (256, 1024):
        speed("Gaussian", torch.randn(shape))
    for shape in (4096, 16, 8), (1000, 256, 64):
        (timing,) = side_by_side({"": partial(lejepa.diagnose, torch.randn(shape))}).values()
        print(f"Gaussian {shape}: {timing}", flush=True)


if __name__ == "__main__":
    main()
