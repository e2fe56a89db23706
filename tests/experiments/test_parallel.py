"""However a sweep is spread out or interrupted, it gives the rows that one process does."""

import json
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest
import torch.distributed as dist

from lejepa._cli.app import run
from lejepa._experiments import _sweep, scaling

SWEEP = ["reproduce", "scaling", "--size", "smoke"]


def rows(folder):
    return pd.read_csv(folder / "scaling.csv").drop(columns="cpu_seconds")


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serial")
    assert run([*SWEEP, "--workers", "1", "--out", str(folder)]) == 0
    return rows(folder)


def test_killed_workers_end_and_the_sweep_resumes(cli, expected, tmp_path):
    command = [sys.executable, "-m", "lejepa", *SWEEP, "--workers", "2", "--out", tmp_path]
    with subprocess.Popen(command) as sweep:
        while not any(tmp_path.glob("cells/*.json")):
            assert sweep.poll() is None
            time.sleep(0.01)
        workers = psutil.Process(sweep.pid).children()
        sweep.kill()
    kept = len(list(tmp_path.glob("cells/*.json")))

    assert cli(*SWEEP, "--workers", 1, "--out", tmp_path, "--json").json()["ran"] == 6 - kept
    pd.testing.assert_frame_equal(rows(tmp_path), expected, check_exact=True)
    assert len(workers) >= 2
    deadline = time.monotonic() + 60
    while any(map(is_working, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def is_working(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_two_ranks(expected, torchrun, tmp_path):
    assert torchrun(*SWEEP, "--out", tmp_path, "--json").json()["ran"] == 6
    pd.testing.assert_frame_equal(rows(tmp_path), expected, check_exact=True)


def test_a_rank_with_another_size_takes_no_cell(monkeypatch):
    store = dist.HashStore()
    monkeypatch.setattr(_sweep, "_store", lambda: store)
    monkeypatch.setattr(dist, "get_rank", lambda: 1)
    fingerprint = _sweep._fingerprint("scaling", scaling.cells("default"), "cpu")
    store.set("work", json.dumps([fingerprint, [0]]))
    with pytest.raises(ValueError, match="rank 1 has other options"):
        _sweep.serve_ranks("scaling", scaling.cells("smoke"), "cpu")
