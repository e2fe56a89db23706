"""The stream of directions: its law, its seeds, and its place after saving or checkpointing."""

import copy
import pickle

import pytest
import torch
from scipy import stats
from torch.utils.checkpoint import checkpoint

from lejepa import SIGReg
from lejepa._kernels import cpu, plain
from lejepa._losses.sigreg_directions import first_key
from tests.sigreg.support import assert_near, normal, value_and_gradient

H = normal(32, 6)


def values(module, calls=3):
    return [float(module(H)) for _ in range(calls)]


@pytest.mark.parametrize("n", [2, 3, 50])
def test_directions_are_uniform_and_independent(n):
    first, second = (cpu.directions(torch.tensor(k), n, 20_001, torch.float64) for k in (7, 8))
    assert (first.norm(dim=0) - 1).abs().max() < 1e-14
    # The cosine of a uniform direction with any independent one follows this law.
    law = stats.beta((n - 1) / 2, (n - 1) / 2, loc=-1, scale=2)
    neighbours = (first[:, 1:] * first[:, :-1]).sum(0)
    for cosines in first[0], first[-1], first.sum(0) / n**0.5, neighbours, (first * second).sum(0):
        assert stats.kstest(cosines, law.cdf).pvalue > 1e-3


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-6), (torch.float64, 1e-13)])
@pytest.mark.parametrize(("key", "n", "m"), [(2**61 + 5, 33, 101), (-3, 2, 3)])
def test_plain_pytorch_draws_the_same_directions(key, n, m, dtype, tolerance):
    arguments = torch.tensor(key), n, m, dtype
    assert_near([plain.directions(*arguments)], [cpu.directions(*arguments)], tolerance)


def test_one_dimension_gives_signs():
    signs = cpu.directions(torch.tensor(0), 1, 2**24, torch.float32)
    assert (signs.abs() - 1).abs().max() < 3e-7
    assert signs.mean().abs() < 1e-3


def test_seeds():
    assert values(SIGReg(seed=0)) == values(SIGReg(seed=0))
    assert len({*values(SIGReg(seed=0)), *values(SIGReg(seed=1)), *values(SIGReg(seed=-1))}) == 9


def test_without_a_seed_torch_manual_seed_decides():
    def run(seed):
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            return values(SIGReg()), values(SIGReg())

    assert run(0) == run(0) != run(1)
    assert run(0)[0] != run(0)[1]


def test_a_seeded_module_leaves_the_global_generator_alone():
    before = torch.get_rng_state()
    module = SIGReg(seed=0)
    value_and_gradient(module, H)
    for mode in torch.no_grad, torch.inference_mode:
        with mode():
            module(H)
    assert torch.equal(torch.get_rng_state(), before)


def restore(module):
    fresh = SIGReg()
    fresh.load_state_dict(module.state_dict())
    return fresh


@pytest.mark.parametrize("clone", [restore, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_continues_where_the_original_stopped(clone):
    module = SIGReg()
    earlier = values(module)
    twin = clone(module)
    assert values(twin) == values(module) != earlier


def test_eval_mode_has_a_stream_of_its_own():
    module = SIGReg(seed=0)
    first, validation = values(module), values(module.eval())
    assert values(restore(module).eval()) == values(module)
    training = first + values(module.train())
    assert training == values(SIGReg(seed=0), 6)
    assert len({*training, *validation}) == 9


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_state_survives_a_moving_average(dtype):
    student, teacher = SIGReg(seed=0), SIGReg(seed=1)
    values(student)
    state = {name: value.to(dtype) for name, value in student.state_dict().items()}
    for name, average in teacher.state_dict().items():
        teacher.load_state_dict({name: average.mul_(0.99).add_(state[name], alpha=0.01)})
    assert all(0.3 < value < 3 for value in values(teacher))
    teacher.load_state_dict({name: 0.9 * x.float() + 0.1 * x.float() for name, x in state.items()})
    assert values(teacher) == values(student)


def test_a_state_of_the_first_release_continues_its_stream():
    module = SIGReg()
    module.load_state_dict({"_extra_state": first_key(0) + 2})
    assert values(module, 1) == values(SIGReg(seed=0))[2:]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_training_can_follow_evaluation(mode):
    # A rule of its own, so that this call is the one that fills the cache.
    t_max = 2.5 + (mode is torch.no_grad)
    with mode():
        module = SIGReg(t_max=t_max, seed=0)
        first = float(module(H))
    second = float(value_and_gradient(module, H)[0])
    assert [first, second] == values(SIGReg(t_max=t_max, seed=0), 2)


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_repeats_the_same_directions(reentrant):
    def run(wrap):
        module, h = SIGReg(n_slices=4, seed=0), H.clone().requires_grad_()
        loss = sum(wrap(lambda h: module(h) * module(2 * h), h) for _ in range(2))
        loss.backward()
        return loss.detach(), h.grad, module(H)

    checkpointed = run(lambda region, h: checkpoint(region, h, use_reentrant=reentrant))
    assert_near(checkpointed, run(lambda region, h: region(h)), 1e-6)


def test_a_model_can_be_built_and_traced_on_the_meta_device():
    with torch.device("meta"):
        module = SIGReg(seed=0)
        value, gradient = value_and_gradient(module, torch.empty(2, 8, 3))
    assert (value.shape, gradient.shape) == ((), (2, 8, 3))
    assert values(module.to_empty(device="cpu")) == values(SIGReg(seed=0))
