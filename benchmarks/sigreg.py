"""SIGReg on the CPU against the plain formula, eager and under torch.compile.

    python -m benchmarks.sigreg table | grid | memory | first-call

A time is one forward and backward pass through the module, drawing of directions included.
"""

import argparse
import functools
import time
from typing import NamedTuple

import numpy as np
import torch

import lejepa
from benchmarks.harness import hardware, in_fresh_process, peak_megabytes, side_by_side
from benchmarks.sigreg_formula import Formula


class Cell(NamedTuple):
    views: int
    samples: int
    width: int
    slices: int
    dtype: torch.dtype = torch.float32

    def embedding(self, device: str = "cpu") -> torch.Tensor:
        return torch.randn(self[:3], dtype=self.dtype, device=device, requires_grad=True)

    def __str__(self) -> str:
        return ", ".join(map(str, self)).replace("torch.", "")


TABLE = [Cell(1, 512, 64, 256), Cell(1, 2048, 128, 1024), Cell(1, 8192, 512, 1024)]
CORNERS = [
    Cell(1, 8, 1, 1),
    Cell(1, 8, 4096, 1),
    Cell(1, 8, 1, 4096),
    Cell(1, 8, 4096, 4096),
    Cell(1, 100_000, 1, 1),
    Cell(1, 20_000, 4096, 1),
    Cell(10, 100_000, 3, 5),
    Cell(1, 1001, 4096, 4096),
]


def random_cells(count: int, seed: int) -> list[Cell]:
    """Log-uniform sizes, of those at which the eager formula fits in about 2 GB."""
    random, cells = np.random.default_rng(seed), []
    dtypes = torch.float32, torch.float64, torch.bfloat16, torch.float16
    while len(cells) < count:
        sizes = np.exp(random.uniform(np.log([1, 8, 1, 1]), np.log([11, 100_001, 4097, 4097])))
        cell = Cell(*map(int, sizes), dtypes[len(cells) % 4])
        if cell.views * cell.samples * (17 * cell.slices + cell.width) < 5e7:
            cells.append(cell)
    return cells


def step(module: torch.nn.Module, h: torch.Tensor) -> None:
    h.grad = None
    module(h).backward()


def contenders(cell: Cell, device: str = "cpu") -> dict[str, torch.nn.Module]:
    dtype = torch.promote_types(cell.dtype, torch.float32)
    formula = Formula(n_slices=cell.slices, dtype=dtype).to(device)
    torch.compiler.reset()
    return {
        "ours": lejepa.SIGReg(n_slices=cell.slices),
        "eager": formula,
        "compiled": torch.compile(formula, fullgraph=True, dynamic=False),
    }


def compare(cell: Cell, seconds: float) -> str:
    h, dtype = cell.embedding(), torch.promote_types(cell.dtype, torch.float32)
    calls = {name: functools.partial(step, module, h) for name, module in contenders(cell).items()}
    rows, directions = h.detach().to(dtype), torch.randn(cell[2:4], dtype=dtype)
    calls["projection"] = lambda: rows @ directions @ directions.T
    timings = side_by_side(calls, seconds)
    ours, eager, compiled, projection = (timing.median for timing in timings.values())
    ratios = f"{eager / ours:.1f} | {compiled / ours:.1f} | {projection / compiled:.0%}"
    return f"| {cell} | {timings['ours']} | {eager * 1e3:.4g} | {compiled * 1e3:.4g} | {ratios} |"


def memory(kind: str, knots: int) -> float:
    cell = TABLE[-1]
    module = (lejepa.SIGReg if kind == "ours" else Formula)(knots, cell.slices)
    step(module, torch.randn(2, cell.width, requires_grad=True))
    return peak_megabytes(functools.partial(step, module, cell.embedding()))


def first_call() -> float:
    start = time.perf_counter()
    step(lejepa.SIGReg(), TABLE[0].embedding())
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["table", "grid", "memory", "first-call"])
    parser.add_argument("--seconds", type=float, default=0.3, help="for each contender and cell")
    parser.add_argument("--seed", type=int, default=0, help="of the grid's random cells")
    options = parser.parse_args()
    print(hardware())
    if options.what == "memory":
        for kind, knots in ("ours", 17), ("ours", 170), ("eager", 17):
            print(f"{kind}, {knots} knots: {in_fresh_process(memory, kind, knots):.0f} MB")
    elif options.what == "first-call":
        in_fresh_process(first_call)
        print(f"import and first call with a warm cache: {in_fresh_process(first_call):.2f} s")
    else:
        print("| V, B, N, M, type | ours | eager ms | compiled ms | ×eager | ×compiled | matmul |")
        for cell in TABLE if options.what == "table" else CORNERS + random_cells(16, options.seed):
            print(compare(cell, options.seconds), flush=True)


if __name__ == "__main__":
    main()
