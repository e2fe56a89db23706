"""Writes that are cut short for real."""

import resource
import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import torch

from lejepa._files.atomic import WriteError, atomic_path, write_atomically
from lejepa._files.writing import write_array

KILLED = """
import os, pathlib, signal, sys
from lejepa._files.atomic import atomic_path

with atomic_path(pathlib.Path(sys.argv[1])) as staged:
    staged.with_name(".tmp").write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)
"""


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_the_next_write_clears_up_after_a_killed_one_and_spares_other_files(tmp_path):
    killed = subprocess.run([sys.executable, "-c", KILLED, tmp_path / "a"], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert len(list(tmp_path.iterdir())) == 1
    with atomic_path(tmp_path / "b") as staged:
        staged.write_text("other")
        write_atomically(tmp_path / "a", "whole")
    assert {path.name for path in tmp_path.iterdir()} == {"a", "b"}


def test_of_two_writers_of_one_file_the_earlier_is_told(tmp_path):
    with pytest.raises(OSError, match="another process"), atomic_path(tmp_path / "a"):
        write_atomically(tmp_path / "a", "later")
    assert (tmp_path / "a").read_text() == "later"


@pytest.mark.parametrize(
    "suffix", [".npy", ".npz", ".pt", ".safetensors", ".csv", ".h5", ".parquet"]
)
def test_a_failed_write_names_one_file_and_the_cause(tmp_path, suffix):
    path = tmp_path / f"h{suffix}"
    with pytest.raises(WriteError) as caught, files_limited_to(8192), atomic_path(tmp_path / "b"):
        write_array(path, torch.rand(50_000, 2))
    assert str(caught.value).startswith(f"cannot write {path}: File too large")
    assert not list(tmp_path.iterdir())


def test_a_safetensors_file_is_as_readable_as_any_other(tmp_path):
    (tmp_path / "plain").touch()
    write_array(tmp_path / "h.safetensors", torch.ones(2, 2))
    assert len({path.stat().st_mode for path in tmp_path.iterdir()}) == 1


def test_a_result_is_printed_though_its_report_cannot_be_written(cli, tmp_path):
    np.save(h := tmp_path / "h.npy", np.random.default_rng(0).normal(size=(40, 2)))
    for command in ("diagnose", h), ("certify", h, h, "--rho", 0.9):
        outcome = cli(*command, "--report", h / "report.html")
        assert "h.npy" in outcome.refusal()
        assert "N(0, I)" in outcome.out
