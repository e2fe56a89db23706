"""The CUDA back end: on a GPU if there is one, in Triton's interpreter, and compiled for sm_90."""

import math
import multiprocessing
import re
from types import SimpleNamespace

import pytest
import torch

from lejepa import SIGReg, sigreg
from lejepa._kernels import backends, ops, plain
from tests.sigreg.support import assert_near, normal, reference, unit_columns, value_and_gradient

triton = pytest.importorskip("triton")

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def use_interpreter():
    from lejepa._kernels import cuda

    backends.set_backend("fast")
    backends._kernel = lambda module, name: getattr(cuda, name)
    # Few programs, so that small inputs reach a second run of samples.
    cuda._PROGRAMS = 2


def run_loss(device, h, directions, *rule):
    results = value_and_gradient(sigreg, h.to(device), directions.to(device), *rule)
    return [result.cpu() for result in results]


def run_back_end(device, name, first, *rest):
    return getattr(ops, name)(first.to(device), *rest).cpu()


@pytest.fixture(scope="module", params=["interpreter", pytest.param("cuda", marks=needs_gpu)])
def run(request):
    if request.param == "cuda":
        yield lambda function, *arguments: function("cuda", *arguments)
        return
    # Triton chooses the interpreter when it is imported, so that needs a process of its own.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_INTERPRET", "1")
        pool = multiprocessing.get_context("spawn").Pool(1)
    with pool:
        pool.apply(use_interpreter)
        yield lambda function, *arguments: pool.apply(function, ("cpu", *arguments))


@pytest.mark.parametrize(
    ("shape", "slices", "knots", "t_max", "dtype", "tolerance"),
    [
        ((1, 1), 1, 17, 3.0, torch.float32, 1e-5),
        ((2, 5, 3), 131, 17, 3.0, torch.float32, 1e-5),
        ((131, 5), 6, 17, 3.0, torch.float32, 1e-5),
        ((7, 3), 7, 2, 1.0, torch.float32, 1e-5),
        ((2, 1, 3, 4), 3, 19, 2.9, torch.float64, 1e-12),
        ((9, 8), 5, 17, 3.0, torch.bfloat16, 4e-3),
    ],
)
def test_matches_the_formula(run, shape, slices, knots, t_max, dtype, tolerance):
    h = normal(*shape, dtype=dtype)
    directions = unit_columns(shape[-1], slices, torch.promote_types(dtype, torch.float32))
    results = run(run_loss, h, directions, knots, t_max)
    assert_near(results, reference(h, directions, knots, t_max), tolerance)


def test_nan_and_a_rank_without_samples(run):
    value, gradient = run(run_loss, torch.tensor([[1.0], [math.nan]]), torch.ones(1, 1))
    assert value.isnan()
    assert gradient.isnan().all()
    assert not run(run_back_end, "wave_sums", torch.ones(2, 0, 3), 17, 0.1).any()


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-6), (torch.float64, 1e-13)])
def test_directions_are_those_of_plain_pytorch(run, dtype, tolerance):
    for key in 2**61 + 5, -3:
        arguments = torch.tensor(key), 3, 201, dtype
        directions = run(run_back_end, "unit_directions", *arguments)
        assert_near([directions], [plain.directions(*arguments)], tolerance)


@pytest.mark.parametrize(
    ("samples", "slices", "knots", "dtype"),
    [(1024, 1024, 17, torch.float32), (1, 1, 40, torch.float64)],
)
def test_compiles_for_hopper(samples, slices, knots, dtype, monkeypatch):
    from triton.backends.compiler import GPUTarget

    from lejepa._kernels import cuda

    # Triton's own launch path specialises the arguments, and stops short of the device.
    driver = SimpleNamespace(
        get_current_device=lambda: "sm_90",
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
    )
    compiled = []

    def compile_only(kernel, grid):
        return lambda *args, **options: compiled.append(kernel.warmup(*args, grid=grid, **options))

    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    monkeypatch.setattr(triton.JITFunction, "__getitem__", compile_only)
    x = cuda.directions(torch.tensor(0), samples, slices, dtype)
    cuda.gradient(x, cuda.sums(x, knots, 0.1875), 0.1875, torch.tensor(1.0), True)
    assert len(compiled) == 3
    for kernel in compiled:
        assert kernel.asm["cubin"]
        assert ".target sm_90" in kernel.asm["ptx"]
        # Every offset that is added to a pointer has 64 bits.
        offsets = re.findall(r"tt\.addptr .*[ x]i(\d+)\b", kernel.asm["ttir"])
        assert set(offsets) == {"64"}
        assert not any(word in kernel.asm["ptx"] for word in ("atom.", "bar.sync", "sin.approx"))


@needs_gpu
def test_a_cuda_graph_draws_fresh_directions_at_each_replay():
    h, module, eager = normal(300, 16).cuda(), SIGReg(seed=0), SIGReg(seed=0)
    with torch.cuda.stream(torch.cuda.Stream()):
        value_and_gradient(module, h)
    torch.cuda.synchronize()
    eager(h)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        results = value_and_gradient(module, h)
    for _ in range(2):
        graph.replay()
        assert_near(results, value_and_gradient(eager, h), 0)
