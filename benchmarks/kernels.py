"""Each Numba kernel against the library call that it replaces: python -m benchmarks.kernels"""

from functools import partial

import torch

from benchmarks.harness import hardware, side_by_side
from lejepa._kernels import cpu, cpu_layers, plain
from lejepa._kernels.products import gram, inner_products

DTYPES = torch.float32, torch.float64


def projection(rows, depth, columns, dtype):
    a, b = torch.randn(rows, depth, dtype=dtype), torch.randn(depth, columns, dtype=dtype)
    return partial(cpu.matmul, a, b), partial(inner_products, a, b.T)


def directions(n, m, dtype):
    return [partial(kernels.directions, torch.tensor(0), n, m, dtype) for kernels in (cpu, plain)]


def class_grams(classes, rows, dim, dtype):
    z = torch.randn(classes * rows, dim, dtype=dtype)
    return (
        partial(cpu_layers.grams, z, [rows] * classes),
        lambda: torch.stack([gram(part.T) for part in z.split(rows)]),
    )


def class_inverses(classes, dim, dtype):
    z = torch.randn(classes, dim, dim, dtype=dtype)
    grams, identity = z.mT @ z, torch.eye(dim, dtype=dtype)
    return (
        partial(cpu_layers.invert, grams, torch.ones(classes, dtype=torch.float64)),
        lambda: torch.cholesky_inverse(torch.linalg.cholesky(grams + identity)),
    )


SHAPES = {
    projection: [(512, 64, 256), (8192, 512, 1024), (100_000, 3, 5), (20_000, 4096, 1)],
    directions: [(2, 16), (64, 256), (512, 1024)],
    class_grams: [(100, 50, 64), (10, 200, 64), (10, 800, 512)],
    class_inverses: [(100, 64), (10, 64), (10, 512)],
}


def main():
    print(hardware())
    print("| Kernel | Times faster in float32 | In float64 |")
    for job, shapes in SHAPES.items():
        cells = []
        for dtype in DTYPES:
            ratios = []
            for shape in shapes:
                calls = dict(zip(("ours", "library"), job(*shape, dtype), strict=True))
                ours, library = side_by_side(calls, seconds=2).values()
                ratios.append(library.median / ours.median)
            cells.append(f"{min(ratios):.1f}–{max(ratios):.1f}")
        print(f"| {job.__name__} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
