"""Threads, forks, the kernel cache and other processors."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from torch.utils.data import DataLoader

import lejepa
from lejepa._kernels import threads
from tests.sigreg.support import assert_near, normal, unit_columns, value_and_gradient

H, DIRECTIONS = normal(700, 40), unit_columns(40, 200)
ROOT = Path(__file__).parents[2]


def score(_=None):
    return value_and_gradient(lejepa.sigreg, H, DIRECTIONS)


@pytest.fixture
def expected(set_threads):
    """The result on one thread. The test then runs on three."""
    set_threads(1)
    results = score()
    set_threads(3)
    return results


def test_concurrent_callers_on_several_threads_each(expected):
    with ThreadPoolExecutor(3) as pool:
        for results in pool.map(score, range(6)):
            assert_near(results, expected, 0)


@pytest.mark.parametrize("missing", [1, 2])
def test_a_torch_without_its_c_interface_or_without_openmp(expected, missing, monkeypatch):
    for name in ("_torch_parallel_for", "_openmp_parallel")[:missing]:
        monkeypatch.setattr(threads, name, None)
    assert_near(score(), expected, 0)
    assert threads.in_parallel(abs, range(-4, 3)) == [4, 3, 2, 1, 0, 1, 2]


def test_in_and_beside_forked_workers(expected):
    score()  # The fork then copies a process whose thread pool is running.
    options = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 120}
    for results in DataLoader(range(2), collate_fn=lambda _: score_alone(), **options):
        assert_near(results, expected[:1], 0)
        assert_near(score(), expected, 0)


def score_alone():
    # torch itself refuses a backward pass after a fork.
    return [lejepa.sigreg(H, DIRECTIONS)]


def run_read_only(folder, code, **environment):
    """Run code on a copy of the package where `__pycache__` cannot be made, even by root."""
    if not (folder / "lejepa").exists():
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / "lejepa", folder / "lejepa", ignore=ignore)
        (folder / "lejepa/_kernels/__pycache__").touch()
    inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    environment = inherited | {"PYTHONPATH": str(ROOT)} | environment
    command = [sys.executable, "-c", code]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_read_only_install_caches_in_the_users_folder(tmp_path):
    code = "import torch, lejepa._kernels.cpu as k; k.sums(torch.ones(1, 1), 2, 1.0)"
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path), "NUMBA_DEBUG_CACHE": "1"}
    assert "data saved" in run_read_only(tmp_path, code, **home)
    second = run_read_only(tmp_path, code, **home)
    assert "data loaded" in second
    assert "data saved" not in second


def test_a_processor_without_wide_vectors_and_nowhere_to_cache(tmp_path):
    code = """
import lejepa
from lejepa._kernels.simd import VECTOR_BYTES
from tests.sigreg.support import *
for slices in 3, 37:
    module, h = lejepa.SIGReg(n_slices=slices, seed=0), normal(2, 301, 21)
    expected = reference(h, next_directions(module, 21))
    assert_near(value_and_gradient(module, h), expected)
print(VECTOR_BYTES, float(expected[0]))
"""
    nowhere = {"HOME": os.devnull, "XDG_CACHE_HOME": os.devnull}
    width, value = run_read_only(tmp_path, code, NUMBA_CPU_NAME="generic", **nowhere).split()
    assert width == "64"
    # Ranks on unlike processors must draw the same directions.
    assert lejepa.SIGReg(n_slices=37, seed=0)(normal(2, 301, 21)) == pytest.approx(
        float(value), 1e-5
    )
