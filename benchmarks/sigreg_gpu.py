"""SIGReg on a CUDA device against the plain formula: `python -m benchmarks.sigreg_gpu`.

A time is one forward and backward pass at N = 512 and M = 1,024, drawing of directions included.
The error is that of the gradient, against the formula in float64.
"""

import functools

import torch

import lejepa
from benchmarks.harness import side_by_side
from benchmarks.sigreg import Cell, contenders, step
from benchmarks.sigreg_formula import Formula

CELLS = [Cell(1, samples, 512, 1024) for samples in (1024, 16_384, 65_536)]
PASSES = 10  # Between two waits for the device, so that launches overlap as in training.


def passes(module: torch.nn.Module, h: torch.Tensor) -> None:
    for _ in range(PASSES):
        step(module, h)
    torch.accelerator.synchronize()


def gradient_error(h: torch.Tensor) -> float:
    # Few directions, for the memory of the reference.
    directions = torch.nn.functional.normalize(
        torch.randn(h.shape[-1], 128, device=h.device), dim=0
    )
    exact = Formula(dtype=torch.float64).to(h.device)
    ours, wanted = (torch.autograd.grad(f(h, directions), h)[0] for f in (lejepa.sigreg, exact))
    return float((ours - wanted).norm() / wanted.norm())


def compare(cell: Cell, device: str) -> str:
    h, modules = cell.embedding(device), contenders(cell, device)
    timings = side_by_side({k: functools.partial(passes, v, h) for k, v in modules.items()}, 2)
    times = " | ".join(f"{timing.median / PASSES * 1e3:.3f}" for timing in timings.values())
    return f"{cell.samples} | {times} | {gradient_error(h):.0e}"


def main() -> None:
    if not torch.cuda.is_available():
        raise SystemExit("This benchmark needs a CUDA device.")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    print("| matmul precision | samples | ours ms | eager ms | compiled ms | error |")
    for precision in "highest", "high":
        torch.set_float32_matmul_precision(precision)
        for cell in CELLS:
            print(f"| {precision} | {compare(cell, 'cuda')} |", flush=True)


if __name__ == "__main__":
    main()
