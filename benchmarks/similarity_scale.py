"""Time, memory and float32 error at scale: python -m benchmarks.similarity_scale [CASE ...]"""

import argparse
import time
from functools import partial

import torch

from benchmarks.harness import hardware, in_fresh_process, peak_megabytes
from lejepa import similarity

CASES = {
    "cka": (similarity.cka, 1_000_000),
    "debiased": (partial(similarity.cka, debiased=True), 1_000_000),
    "cca": (similarity.cca, 1_000_000),
    "svcca": (similarity.svcca, 1_000_000),
    "pwcca": (similarity.pwcca, 1_000_000),
    "rbf": (partial(similarity.cka, kernel="rbf"), 50_000),
    "mutual_knn": (similarity.mutual_knn, 50_000),
    "cknna": (similarity.cknna, 50_000),
}


def inputs(n: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Related float32 matrices, 256 wide, with a common offset of 1,000."""
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(n, 256, generator=generator).add_(1000)
    return x, torch.randn(n, 256, generator=generator).add_(x)


def measure(name: str) -> str:
    score, n = CASES[name]
    x, y = inputs(n)
    start = time.perf_counter()
    megabytes = peak_megabytes(lambda: score(x, y))
    seconds = time.perf_counter() - start
    x, y = x[:4000], y[:4000]
    error = abs(score(x, y) - score(x.double(), y.double()))
    return (
        f"{name}, {n:,} × 256: {seconds:.1f} s, {megabytes:.0f} MB beyond the inputs; "
        f"float32 against float64 on 4,000 rows: {error:.0e}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    print(hardware())
    for name in parser.parse_args().cases or CASES:
        print(in_fresh_process(measure, name), flush=True)
