import pytest
import torch
from torch.utils.checkpoint import checkpoint

from lejepa import SIGReg, sigreg
from lejepa._losses.sigreg import gaussian_terms
from tests.sigreg.support import assert_near, normal, reference, unit_columns, value_and_gradient


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def test_one_graph_serves_every_batch_size():
    eager = SIGReg(seed=0)
    compiled = torch.compile(SIGReg(seed=0), fullgraph=True, dynamic=True)
    before = torch.get_rng_state()
    with torch._dynamo.config.patch(error_on_recompile=True):
        for samples in 33, 8, 500:
            h = normal(2, samples, 7)
            assert_near(value_and_gradient(compiled, h), value_and_gradient(eager, h), 1e-6)
    assert torch.equal(torch.get_rng_state(), before)


def test_the_function_compiles_under_autocast():
    compiled = torch.compile(sigreg, fullgraph=True, dynamic=True, backend="aot_eager")
    h, directions = normal(7, 40).T, unit_columns(7, 9)
    with torch.autocast("cpu"):
        results = value_and_gradient(compiled, h, directions, 9, 2.0)
    assert_near(results, reference(h, directions, 9, 2.0))


@pytest.mark.parametrize("inside", [False, True])
def test_compilation_and_checkpointing_nest(inside):
    def compile_(function):
        return torch.compile(function, fullgraph=True, backend="aot_eager")

    def checkpointed(function):
        return lambda h: checkpoint(function, h, use_reentrant=False)

    module, eager = SIGReg(n_slices=4, seed=0, pool_views=True), SIGReg(17, 4, seed=0)
    loss = compile_(checkpointed(module)) if inside else checkpointed(compile_(module))
    h = normal(20, 5)
    for _ in range(2):
        assert_near(value_and_gradient(loss, h), value_and_gradient(eager, h), 1e-6)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_other_tracers_record_the_kernels():
    h = normal(2, 9, 3)
    exported = torch.export.export(SIGReg(seed=0), (h,)).module()
    assert exported(2 * h) == SIGReg(seed=0)(2 * h)
    directions = unit_columns(3, 4)
    traced = torch.jit.trace(sigreg, (h, directions))
    assert traced(2 * h, directions) == sigreg(2 * h, directions)


def test_operators_follow_the_library_contract():
    h, directions = normal(2, 9, 3).requires_grad_(), unit_columns(3, 4).requires_grad_()
    arguments = h, directions, *gaussian_terms(5, 2.0, h.device), 0.5, None
    torch.library.opcheck(torch.ops.lejepa.distance, arguments)
    with torch.no_grad():
        value, x, slope = torch.ops.lejepa.distance(*arguments)
    saved = value, h.detach(), directions.detach(), x, slope, 0.5, None, True
    torch.library.opcheck(torch.ops.lejepa.distance_backward, saved)
    key = torch.tensor(0)
    torch.library.opcheck(torch.ops.lejepa.draw_directions, (key, 3, 4, torch.float32, True))
