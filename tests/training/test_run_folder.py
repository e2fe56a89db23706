import errno
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

import lejepa
from lejepa import _train
from lejepa._files.atomic import to_json
from lejepa._files.folder import claim_folder
from lejepa._files.run_records import result_record
from lejepa._reports import training
from lejepa._training import evaluation
from lejepa._training.ranks import Ranks

QUICK = {"steps": 12, "batch_size": 64}
FILES = {"result.json", "encoder.safetensors", "predictor.safetensors", "report.html"}


@pytest.fixture(autouse=True)
def _frequent_checkpoints_and_no_plots(monkeypatch):
    monkeypatch.setattr(_train, "_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(_train, "_CHECKPOINT_SHARE", float("inf"))
    monkeypatch.setattr(training, "training_page", lambda run: "")
    monkeypatch.setattr(evaluation, "score_on_world", lambda *args: {})


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def interrupt_at(stop):
    def progress(step, total):
        if step == stop:
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize(
    ("options", "stops"),
    [
        ({"world": "spiral", "steps": 45}, (7, 45)),
        ({"world": "coupling", "restarts": 2, "trial_steps": 4}, (2, 4, 8, 15)),
        ({"pairs": tuple(np.random.default_rng(0).random((2, 300, 3))), "dim": 2}, (5,)),
    ],
    ids=["soap", "restarts", "pairs"],
)
def test_an_interrupted_run_resumes_to_the_same_result(tmp_path, options, stops):
    options = QUICK | options
    whole = lejepa.train(**options)
    for stop in stops:
        with pytest.raises(KeyboardInterrupt):
            lejepa.train(**options, out=tmp_path, progress=interrupt_at(stop))
    with pytest.raises(FileNotFoundError, match="unfinished"):
        lejepa.load_encoder(tmp_path)
    steps = []
    resumed = lejepa.train(**options, out=tmp_path, progress=lambda step, total: steps.append(step))
    assert steps == list(range(stops[-1] + 1, sum(whole.config.recipe.stages) + 1))
    assert resumed.history == whole.history
    assert (whole.resumed_at, resumed.resumed_at) == (0, stops[-1])
    assert set(contents(tmp_path)) == FILES
    stored = lejepa.load_encoder(tmp_path).state_dict()
    torch.testing.assert_close(stored, whole.encoder.state_dict(), rtol=0, atol=0)


def test_a_checkpoint_of_other_settings_or_data_is_neither_used_nor_lost(tmp_path, observed):
    options = QUICK | {"pairs": tuple(observed[1]), "dim": 2, "out": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        lejepa.train(**options, progress=interrupt_at(3))
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="seed was 0"):
        lejepa.train(**options, seed=1)
    with pytest.raises(ValueError, match="on other data"):
        lejepa.train(**options | {"pairs": tuple(observed[1] + 1)})
    assert contents(tmp_path) == before
    assert lejepa.train(**options, seed=1, overwrite=True).history["step"][0] == 1


def test_a_finished_run_is_replaced_only_when_asked(tmp_path):
    lejepa.train("banana", out=tmp_path, **QUICK)
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match="overwrite"):
        lejepa.train("banana", seed=1, out=tmp_path, **QUICK)
    with pytest.raises(FloatingPointError):
        lejepa.train("banana", lr=1e30, out=tmp_path, overwrite=True, **QUICK)
    assert contents(tmp_path) == before
    lejepa.train("banana", seed=1, out=tmp_path, overwrite=True, **QUICK)
    assert json.loads((tmp_path / "result.json").read_text())["seed"] == 1


@pytest.mark.parametrize("name", ["encoder.safetensors", "report.html"])
def test_a_users_own_file_in_the_folder_is_kept(tmp_path, name):
    (tmp_path / name).write_bytes(b"mine")
    with pytest.raises(FileExistsError, match=name):
        lejepa.train("banana", out=tmp_path, **QUICK)
    assert contents(tmp_path) == {name: b"mine"}


def test_the_first_ranks_refusal_reaches_the_others(tmp_path, monkeypatch):
    sent = []
    monkeypatch.setattr(Ranks, "from_first", lambda self, state: sent.append(state) or state)
    with claim_folder(tmp_path), pytest.raises(BlockingIOError) as caught:
        lejepa.train("banana", out=tmp_path, **QUICK)
    assert sent == [caught.value]


def test_two_runs_cannot_share_a_folder(tmp_path):
    with claim_folder(tmp_path), pytest.raises(OSError, match="in use by another run"):
        lejepa.train("banana", out=tmp_path, **QUICK)


def test_a_full_disk_loses_neither_the_old_run_nor_the_training(tmp_path, monkeypatch):
    lejepa.train("banana", out=tmp_path, **QUICK)
    before = contents(tmp_path)

    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space.*to resume"):
        lejepa.train(
            "spiral",
            out=tmp_path,
            overwrite=True,
            progress=lambda step, total: step == total and patch.setattr(os, "fsync", full),
            **QUICK,
        )
    assert set(contents(tmp_path)) == FILES | {"checkpoint.safetensors"}
    assert before.items() <= contents(tmp_path).items()
    lejepa.train("spiral", out=tmp_path, overwrite=True, progress=pytest.fail, **QUICK)


def test_a_killed_process_resumes(tmp_path):
    command = ["train", "--world", "banana", "--steps", "100000", "--out", str(tmp_path)]
    with subprocess.Popen([sys.executable, "-m", "lejepa", *command]) as process:
        while process.poll() is None and not (tmp_path / "checkpoint.safetensors").exists():
            time.sleep(0.05)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    steps = []
    with pytest.raises(ZeroDivisionError):
        lejepa.train(
            "banana",
            steps=100_000,
            out=tmp_path,
            progress=lambda step, _: steps.append(step) or 1 / 0,
        )
    assert steps[0] > 1


def test_a_damaged_or_missing_encoder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="holds no run"):
        lejepa.load_encoder(tmp_path)
    (tmp_path / "encoder.safetensors").write_bytes(b"half a file")
    with pytest.raises(ValueError, match="damaged"):
        lejepa.load_encoder(tmp_path)


def test_a_stored_run_of_format_1_opens():
    folder = Path(__file__).parent / "run_format_1"
    assert json.loads((folder / "result.json").read_text())["format_version"] == 1
    x, h = torch.from_numpy(np.loadtxt(folder / "expected.csv", delimiter=",")).float().chunk(2, 1)
    torch.testing.assert_close(lejepa.load_encoder(folder)(x), h, atol=1e-4, rtol=1e-4)
    run, stored = lejepa.load_run(folder), json.loads((folder / "result.json").read_text())
    torch.testing.assert_close(run.encoder(x), h, atol=1e-4, rtol=1e-4)
    assert run.predictor is run.rollout is None
    del stored["format_version"], stored["versions"]
    assert_holds(json.loads(to_json(result_record(run))), stored)


def assert_holds(record, stored):
    """Every stored value is in the record, which may have more."""
    if isinstance(stored, dict):
        for name, value in stored.items():
            assert_holds(record[name], value)
    else:
        assert record == stored


@pytest.mark.parametrize("version", [0, 3])
def test_a_format_that_this_version_does_not_know_is_refused(tmp_path, version):
    lejepa.train("banana", out=tmp_path, **QUICK)
    result = json.loads((path := tmp_path / "result.json").read_text())
    path.write_text(json.dumps(result | {"format_version": version}))
    with pytest.raises(ValueError, match=f"has format {version}"):
        lejepa.load_run(tmp_path)
