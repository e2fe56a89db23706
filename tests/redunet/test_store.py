import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file
from sklearn.exceptions import NotFittedError

from lejepa import load_redunet, save_redunet
from lejepa.redunet import ARReduNet, LAReduNet, ReduNet

STORED = Path(__file__).with_name("format1.safetensors")


@pytest.mark.parametrize("kind", [ReduNet, ARReduNet, LAReduNet])
@pytest.mark.parametrize(
    ("rows", "labels"),
    [(200, np.arange(10) * 3), (30, np.array(list("αβγ=,\"'xyz"))), (90, np.arange(10) < 5)],
)
def test_round_trip(kind, rows, labels, digits, tmp_path):
    x, new, y, _ = digits
    network = kind(np.int64(3), eps2=0.2).fit(x[:rows], labels[y[:rows]])
    save_redunet(network, tmp_path / "network.safetensors")
    loaded = load_redunet(tmp_path / "network.safetensors")
    assert [path.name for path in tmp_path.iterdir()] == ["network.safetensors"]
    assert (type(loaded), loaded.get_params()) == (kind, network.get_params())
    np.testing.assert_array_equal(loaded.objective_, network.objective_)
    np.testing.assert_allclose(loaded.transform(new), network.transform(new), atol=1e-12)
    np.testing.assert_array_equal(loaded.predict(new), network.predict(new), strict=True)


def test_column_names_and_text_labels_of_a_table_survive(tmp_path):
    table = pd.DataFrame({"a": [1.0, 0.9, 0.1, 0], "b": [0, 0.1, 0.9, 1]})
    save_redunet(ReduNet(2).fit(table, pd.Series(list("xxyy"))), tmp_path / "network")
    loaded = load_redunet(str(tmp_path / "network"))
    assert loaded.predict(table).tolist() == list("xxyy")
    with pytest.raises(ValueError, match="feature names"):
        loaded.predict(table[["b", "a"]])


def test_a_stored_format_1_network_gives_its_values():
    network = load_redunet(STORED)
    rows = np.array([[1.0, 0.2, 0.1, 0.5], [0.3, 1.0, -0.2, 0.0], [0.1, 0.3, 1.0, 0.0]])
    assert (type(network), network.n_layers_) == (LAReduNet, 3)
    assert network.predict(rows).tolist() == ["ash", "elm", "oak"]
    expected = [
        [0.9979597, -0.0628264, 0.0113715, 0.0],
        [0.0336915, 0.9969853, 0.0698935, 0.0],
        [0.0733361, -0.0247137, 0.997001, 0.0],
    ]
    np.testing.assert_allclose(network.transform(rows), expected, atol=1e-6)


def test_files_that_are_not_format_1_networks(tmp_path):
    path = tmp_path / "network"
    with pytest.raises(FileNotFoundError):
        load_redunet(path)
    path.write_bytes(STORED.read_bytes()[:-8])
    with pytest.raises(ValueError, match="damaged"):
        load_redunet(path)
    save_file({"x": torch.ones(1)}, path)
    with pytest.raises(ValueError, match="not a saved ReduNet"):
        load_redunet(path)
    save_file({}, path, {"lejepa.redunet": json.dumps({"format_version": 99})})
    with pytest.raises(ValueError, match="has format 99"):
        load_redunet(path)


def test_a_failed_save_keeps_the_old_file(tmp_path):
    path = tmp_path / "network"
    path.write_text("old")
    with pytest.raises(NotFittedError):
        save_redunet(ReduNet(), path)
    with pytest.raises(TypeError, match="not dict"):
        save_redunet({}, path)
    assert path.read_text() == "old"
