import json
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch

import lejepa

QUICK = ("--steps", 10, "--batch-size", 65)


def test_train_in_a_world(cli, tmp_path):
    out = tmp_path / "[bold]<run>"
    outcome = cli(
        "train", "--world", "spiral", "--seed", 3, "--set", "width=8", "--out", out, *QUICK
    )
    assert outcome.status == 0
    assert "recovery error" in outcome.out
    assert str(out / "report.html") in outcome.out
    result = json.loads((out / "result.json").read_text())
    assert (result["format_version"], result["seed"], result["config"]["recipe"]["width"]) == (
        2,
        3,
        8,
    )
    assert result["versions"]["torch"] == torch.__version__
    assert result["certificate"]["upper"] > result["recovery"]["centred_error"]
    page = (out / "report.html").read_text()
    assert page.count("src=") == page.count('src="data:image/png') == 4
    assert "already exists" in cli("train", "--world", "spiral", "--out", out).refusal()


@pytest.mark.parametrize(
    "world",
    [
        ("coupling", "--dim", 34),
        ("banana", "--latent", "gennorm", "--alpha", 4, "--transition", "copula"),
    ],
)
def test_json_is_the_stored_result(cli, tmp_path, world):
    result = cli("train", "--world", *world, "--out", tmp_path, "--json", *QUICK).json()
    assert result == json.loads((tmp_path / "result.json").read_text())
    assert (result["certificate"] is None) == ("gennorm" in world)


def test_train_on_files_and_embed(cli, tmp_path, observed):
    z, x = observed
    np.savez(tmp_path / "x.npz", now=x[0], later=x[1])
    now, later, run = f"{tmp_path}/x.npz:now", f"{tmp_path}/x.npz:later", tmp_path / "run"
    outcome = cli(
        "train", "--pairs", now, later, "--dim", 2, "--rho", 0.95, "--out", run, "--steps", 100
    )
    assert "N(0, I)" in outcome.out
    assert "95% confidence" in outcome.out
    assert cli("embed", run, now, "--json").json()["shape"] == [3000, 2]
    assert lejepa.recovery(z[0], np.load(run / "embeddings.npy")).error < 0.05
    assert "already exists" in cli("embed", run, later).refusal()
    np.save(tmp_path / "z.npy", z[0])
    assert (
        "takes rows of shape (6,)" in cli("embed", run, tmp_path / "z.npy", "--overwrite").refusal()
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "one of --episodes, --world or --pairs"),
        (("--world", "torus"), "unknown world"),
        (("--world", "spiral", "--rho", 1), "rho"),
        (("--world", "spiral", "--steps", "many"), "--steps"),
        (("--world", "spiral", "--set", "width"), "NAME=VALUE"),
        (("--world", "spiral", "--set", "width=wide"), "width must be of type int"),
        (("--world", "spiral", "--set", "seed=1"), "unknown setting 'seed'"),
        (("--pairs", "a.npy", "b.npy", "--dim", 2), "a.npy: no such file"),
        (("--pairs", "a.npy", "b.npy", "--latent", "laplace"), "--latent"),
    ],
)
def test_bad_input_gets_one_line_and_makes_no_folder(cli, tmp_path, arguments, cause):
    assert cause in cli("train", "--out", tmp_path / "run", *arguments).refusal()
    assert not (tmp_path / "run").exists()


def test_divergence_gets_one_line(cli, tmp_path):
    outcome = cli("train", "--world", "spiral", "--lr", 1e30, "--out", tmp_path, *QUICK)
    assert outcome.status == 1
    assert outcome.err.startswith("error: training diverged")


def test_ctrl_c_says_how_to_go_on(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("lejepa._train.train", mock.Mock(side_effect=KeyboardInterrupt))
    outcome = cli("train", "--world", "spiral", "--out", tmp_path)
    assert outcome.status == 130
    assert "repeat the command" in outcome.err


def test_embed_finds_the_columns_of_training_by_name(cli, tmp_path, observed):
    x, x_next = (pd.DataFrame(view[:200], columns=list("abcdef")) for view in observed[1])
    for name, table in {"x": x, "next": x_next, "turned": x[list("fedcba")]}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    run = tmp_path / "run"
    cli(
        "train",
        "--pairs",
        tmp_path / "x.csv",
        tmp_path / "next.csv",
        "--dim",
        2,
        "--out",
        run,
        *QUICK,
    )
    for name in ("x", "turned"):
        cli("embed", run, tmp_path / f"{name}.csv", "--out", tmp_path / f"{name}.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), np.load(tmp_path / "turned.npy"))


def test_torchrun_gives_the_result_of_one_process(cli, torchrun, tmp_path):
    # Adam, because SOAP's first eigenvectors amplify rounding.
    command = ["train", "--world", "banana", "--set", "optimizer=adamw", "--json", *QUICK]
    alone = cli(*command, "--out", tmp_path / "alone").json()
    shared = torchrun(*command, "--out", tmp_path / "shared").json()
    assert shared["history"]["loss"] == pytest.approx(alone["history"]["loss"], rel=1e-3)
    assert shared["recovery"] == pytest.approx(alone["recovery"], rel=1e-2)
