"""Work is reused only for the same data and code, and neither inputs nor results are lost."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import torch

from lejepa import _versions, load_redunet, save_redunet
from lejepa._experiments._definition import Cell
from lejepa._files import redunet_output
from lejepa._files.folder import require_not_input
from lejepa._files.sweep_store import SweepStore, stored_sweep
from lejepa._inputs import data_fingerprint, require_finite, require_memory
from lejepa._reports.sweep import collect
from lejepa.redunet import LAReduNet

X = np.random.default_rng(0).normal(size=(60, 4))
Y = np.arange(60) % 3


def test_a_fingerprint_sees_every_value_and_the_shape_but_not_the_container():
    x = np.zeros((3000, 2000), "u1")
    with h5py.File("x.h5", "w") as file:
        file["x"] = x
        same = [x, np.asfortranarray(x), torch.tensor(x), file["x"]]
        assert len(set(map(data_fingerprint, same))) == 1
    changed = x.copy()
    changed[-1, -1] = 1
    others = [x, changed, x.reshape(2000, 3000), x.view("i1"), torch.ones(2, dtype=torch.bfloat16)]
    assert len(set(map(data_fingerprint, others))) == len(others)


def test_the_source_fingerprint_follows_the_numerical_code_alone(monkeypatch):
    def fingerprint_after_writing(name, text):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
        return _versions.source_fingerprint.__wrapped__()

    monkeypatch.setattr(_versions, "__file__", "_versions.py")
    before = fingerprint_after_writing("_losses/loss.py", "scale = 1")
    assert fingerprint_after_writing("_reports/page.py", "colour = 1") == before
    assert fingerprint_after_writing("_losses/loss.py", "scale = 2") != before


def test_a_sweep_reuses_no_cell_of_other_code(monkeypatch):
    arguments = Path(), "scaling", "smoke", [Cell({"N": 2}, 2)], "cpu"
    (store := SweepStore(*arguments)).begin(overwrite=False)
    store.save(0, {"measurements": {}, "failure": None, "cpu_seconds": 1})
    assert SweepStore(*arguments).finished()
    monkeypatch.setattr("lejepa._experiments._sweep.source_fingerprint", lambda: "edited")
    assert not SweepStore(*arguments).finished()
    with pytest.raises(FileExistsError, match="'source' differs"):
        SweepStore(*arguments).begin(overwrite=False)


def test_a_sweep_of_format_1_opens_whole():
    folder = Path(__file__).with_name("sweep_format_1")
    size, cells, outcomes = stored_sweep(folder, "scaling")
    assert (size, len(cells)) == ("smoke", 6)
    table = collect(cells, outcomes)["results"].drop(columns="failure")
    pd.testing.assert_frame_equal(
        table, pd.read_csv(folder / "scaling.csv").drop(columns="failure")
    )


def test_an_input_is_known_however_it_is_spelt_or_linked():
    np.savez("d.npz", x=X)
    Path("soft.npz").symlink_to("d.npz")
    Path("hard.npz").hardlink_to("d.npz")
    shutil.copy("d.npz", "copy.npz")
    require_not_input([Path("copy.npz"), Path("new.npz"), None], ["d.npz:x", "gone.npz", None])
    for output in "d.npz", "soft.npz", "hard.npz":
        with pytest.raises(ValueError, match="also an input"):
            require_not_input([Path(output).absolute()], ["./d.npz:x"])


def test_redunet_spares_its_input_and_replaces_its_own_leftovers(cli, monkeypatch):
    def disk_full(*_):
        raise OSError("No space left on device")

    np.savez("d.npz", x=X, y=Y)
    build = "redunet", "d.npz", "d.npz", "--layers", 1, "--holdout", 0, "--out", "net"
    monkeypatch.setattr("lejepa._reports.redunet.redunet_page", lambda *_: "Drawing is slow.")
    with monkeypatch.context() as patch:
        patch.setattr(redunet_output, "write_atomically", disk_full)
        assert "No space" in cli(*build).err
    assert Path("net/network.safetensors").exists()
    assert cli(*build).status == 0
    Path("net/result.json").unlink()
    assert "already exists" in cli(*build).refusal()

    np.save("net/transformed.npy", X)
    again = "redunet", "net/transformed.npy", "--load", "net", "--out", "net", "--overwrite"
    assert "also an input" in cli(*again).refusal()
    assert np.array_equal(np.load("net/transformed.npy"), X)


def test_a_loaded_network_is_free_of_its_file():
    save_redunet(LAReduNet(2).fit(X, Y), path := Path("net.safetensors"))
    network = load_redunet(path)
    before = network.transform(X)
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    assert np.array_equal(network.transform(X), before)


def test_what_cannot_fit_in_memory_is_refused():
    require_memory("a little", 2**28)
    with pytest.raises(ValueError, match=r"an exabyte needs about 1,000,000,000\.0 GB"):
        require_memory("an exabyte", 1e18)


def test_a_sum_that_overflows_is_not_taken_for_infinity():
    require_finite("x", torch.full((4, 4), 3e38))
