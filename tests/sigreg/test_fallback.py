"""Kernels that cannot load, compile, be cached or launch, and a torch without private names."""

import os
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numba
import pytest
import torch
from numba.core.caching import IndexDataCacheFile

from lejepa import SIGReg
from lejepa._kernels import backends, launch, layers
from lejepa._kernels.backends import set_backend
from lejepa._kernels.ops import project
from lejepa.redunet import ReduNet
from tests.sigreg.support import assert_near, normal, value_and_gradient

H = normal(2, 50, 6)


def score():
    return value_and_gradient(SIGReg(seed=0), H)


def fail(*_):
    raise OSError("no room")


@pytest.mark.parametrize("stage", ["load", "launch"])
def test_a_failed_kernel_warns_once_and_changes_no_value(stage, monkeypatch):
    expected = score()
    monkeypatch.setattr(
        *((backends, "_kernel") if stage == "load" else (launch, "parallel_for")), fail
    )
    with pytest.raises(OSError, match="no room"):
        score()
    set_backend("plain")
    with warnings.catch_warnings(action="error"):
        assert_near(score(), expected)
    set_backend("auto")
    with pytest.warns(RuntimeWarning, match="Numba.*no room") as caught:
        results = [score(), score()]
    assert len(caught) == 1
    assert_near(results[0] + results[1], expected * 2)


def test_a_fault_in_the_arguments_does_not_turn_the_kernels_off():
    set_backend("auto")
    with pytest.raises(RuntimeError):
        project(torch.ones(2, 3, dtype=torch.int32), torch.ones(4, 5))
    assert not backends._failed


def test_an_unknown_backend_is_refused(monkeypatch):
    with pytest.raises(ValueError, match="auto, plain, fast"):
        set_backend("numpy")
    monkeypatch.setenv("LEJEPA_BACKEND", "plian")
    with pytest.raises(ValueError, match="LEJEPA_BACKEND"):
        score()


@pytest.mark.parametrize("rows", [12, 90], ids=["factored", "dense"])
def test_redunet_in_plain_pytorch(rows):
    x, labels = normal(rows + 9, 10, dtype=torch.float64), torch.arange(rows) % 3

    def features(backend):
        set_backend(backend)
        return torch.as_tensor(ReduNet(3).fit(x[:rows], labels).transform(x[rows:]))

    assert_near([features("plain")], [features("fast")], 1e-9)


@pytest.mark.parametrize("backend", ["plain", "fast"])
def test_a_matrix_that_is_not_positive_definite_has_no_logdet(backend):
    set_backend(backend)
    _, logdets = layers.invert(-2 * torch.eye(3).double()[None], torch.ones(1).double())
    assert logdets.isnan().all()


def fill(begin, end, arguments):
    for i in range(begin, end):
        arguments[0][0][i] = i


def filled(dtype):
    out = torch.empty(3, dtype=dtype)
    launch.kernel("Pq")(fill)(dtype, 3, 1, out.data_ptr(), 0)
    return out.tolist()


def test_no_two_variants_of_a_kernel_share_a_file_of_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(launch, "_fingerprint", launch._fingerprint.__wrapped__)
    for processor in "one", "another":
        monkeypatch.setattr(launch, "PROCESSOR", processor)
        assert filled(torch.float32) == filled(torch.float64) == [0, 1, 2]
    assert len(list(tmp_path.rglob("*.nbi"))) == len(list(tmp_path.rglob("*.1.nbc"))) == 4


def test_a_damaged_or_full_cache_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    filled(torch.float32)
    (data,) = tmp_path.rglob("*.nbc")
    data.write_bytes(data.read_bytes()[:100])
    monkeypatch.setattr(IndexDataCacheFile, "save", fail)
    assert filled(torch.float32) == filled(torch.float64) == [0, 1, 2]


def test_without_numba_s_compiler_and_torch_s_private_names(tmp_path):
    code = """
import types, torch
from torch.utils.checkpoint import checkpoint
private, torch._C = torch._C, types.SimpleNamespace()
import lejepa._kernels.torch_internals as internals
torch._C = private
assert internals.in_function_transform() and not internals.saved_tensors_have_hooks()
from tests.sigreg.support import normal
from lejepa import SIGReg
h = normal(2, 50, 6).requires_grad_()
value = checkpoint(SIGReg(seed=0), h, use_reentrant=False)
print(value.item(), torch.autograd.grad(value / 2, h)[0][0, 0, 0].item())
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    environment["LEJEPA_BACKEND"] = "auto"
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=False
    )
    assert done.stderr.count("Numba kernels cannot run here") == 1, done.stderr
    value, gradient = score()
    printed = torch.tensor(list(map(float, done.stdout.split())))
    assert_near(printed, [value, gradient[0, 0, 0]], 1e-4)


def test_private_names_of_torch_are_in_one_module():
    package = Path(backends.__file__).parents[1]
    private = re.compile(r"(?<![\w\"])(torch|dist|forward_ad)(\.\w+)*\._[^_]")
    users = {path.name for path in package.rglob("*.py") if private.search(path.read_text("utf-8"))}
    assert users <= {"torch_internals.py"}
