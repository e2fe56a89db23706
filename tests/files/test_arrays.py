import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from lejepa._files import arrays, containers
from lejepa._files.arrays import read_array, read_labels, read_layers, read_matched
from lejepa._files.writing import WRITTEN_SUFFIXES, write_array

X = torch.randn(40, 3, generator=torch.Generator().manual_seed(0))
SAVE_SEVERAL = {
    ".npz": lambda layers, path: np.savez_compressed(path, **layers),
    ".safetensors": save_file,
    ".pt": torch.save,
}


@pytest.mark.parametrize("suffix", [*WRITTEN_SUFFIXES, ".NPY"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_what_is_written_reads_back(tmp_path, suffix, dtype):
    x = (X.double() / 3).to(dtype)
    write_array(tmp_path / f"h{suffix}", x)
    back = read_array(tmp_path / f"h{suffix}").to(dtype)
    torch.testing.assert_close(back, x, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", ["u1", ">i2", "i8", "?", ">f4", "g"])
@pytest.mark.parametrize("spilled", [False, True])
def test_any_real_numbers_become_floats(tmp_path, monkeypatch, dtype, spilled):
    if spilled:
        monkeypatch.setattr(arrays, "_MAX_VALUES_IN_MEMORY", 0)
        monkeypatch.setattr(containers, "_MAX_BYTES_IN_MEMORY", 0)
    pixels = np.asfortranarray(np.arange(240).reshape(20, 3, 4)).astype(dtype)
    np.savez(tmp_path / "x.npz", pixels)
    x = read_array(tmp_path / "x.npz")
    assert x.is_floating_point()
    assert x.tolist() == pixels.tolist()


def test_npy_is_mapped_and_not_copied(tmp_path):
    np.save(tmp_path / "x.npy", X.numpy())
    x = read_array(tmp_path / "x.npy")
    np.load(tmp_path / "x.npy", mmap_mode="r+")[3, 1] = 7
    assert x[3, 1] == 7


@pytest.mark.parametrize("suffix", SAVE_SEVERAL)
def test_several_arrays_need_a_key(tmp_path, suffix):
    path = tmp_path / f"12:30{suffix}"
    SAVE_SEVERAL[suffix]({"layer10": X + 10, "layer2": X + 2, "a:b": X}, path)
    assert torch.equal(read_array(f"{path}:layer2"), X + 2)
    assert torch.equal(read_array(f"{path}:a:b"), X)
    assert list(read_layers(path)) == ["a:b", "layer2", "layer10"]
    assert list(read_layers(f"{path}:layer2")) == ["layer2"]
    for source in path, f"{path}:layer3":
        with pytest.raises(ValueError, match="a:b, layer2, layer10"):
            read_array(source)


def test_nested_tensors_of_any_kind_are_found(tmp_path):
    kinds = [torch.nn.Parameter(X), X.to_sparse(), X.to(torch.float8_e4m3fn), X.to(torch.int8)]
    torch.save({"step": 3, "h": kinds}, tmp_path / "x.pt")
    layers = read_layers(tmp_path / "x.pt")
    assert list(layers) == ["h.0", "h.1", "h.2", "h.3"]
    for layer, kind in zip(layers.values(), kinds, strict=True):
        assert torch.equal(layer.float(), kind.to_dense().float())
        assert not layer.requires_grad


def test_mismatched_rows_name_the_files(tmp_path):
    path = tmp_path / "x.npz"
    np.savez(path, a=X, b=X[1:])
    for read in lambda: read_matched(f"{path}:a", f"{path}:b"), lambda: read_layers(path):
        with pytest.raises(ValueError, match=r"x\.npz:a has 40.*x\.npz:b has 39"):
            read()


@pytest.mark.parametrize("suffix", WRITTEN_SUFFIXES[:8])
@pytest.mark.parametrize("kept", [0, 0.05, 0.9])
def test_a_truncated_file_is_named(tmp_path, suffix, kept):
    path = tmp_path / f"cut{suffix}"
    write_array(path, X)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ValueError, match=rf"cut\{suffix}.*(truncated|damaged)"):
        read_array(path)


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".pt", ".pth"])
def test_nothing_is_unpickled(tmp_path, suffix):
    path, payload = tmp_path / f"x{suffix}", Touch(tmp_path / "ran")
    {
        ".npy": lambda: np.save(path, np.array([payload])),
        ".npz": lambda: np.savez(path, np.array([payload])),
        ".pt": lambda: torch.save(payload, path),
        ".pth": lambda: path.write_bytes(pickle.dumps(payload, 2)),
    }[suffix]()
    with pytest.raises(ValueError, match=r"(?i)object"):
        read_array(path)
    assert not payload.path.exists()


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.where(np.arange(40)[:, None] == 17, np.inf, X), "infinity, first in row 17"),
        (np.zeros((0, 3)), "no samples"),
        (np.array(1.0), "no samples"),
        (np.array([["a"]]), "real numbers"),
        (np.ones((2, 2), complex), "real numbers"),
        (np.ones((2, 101)), "past the limits"),
    ],
)
def test_unusable_arrays_are_refused(tmp_path, monkeypatch, array, cause):
    monkeypatch.setattr(arrays, "MAX_FEATURES", 100)
    np.save(tmp_path / "x.npy", array)
    with pytest.raises((ValueError, TypeError), match=rf"x\.npy.*{cause}"):
        read_array(tmp_path / "x.npy")


def test_a_missing_file_or_unknown_format_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"x\.npz: no such file"):
        read_array(f"{tmp_path}/x.npz:h")
    (tmp_path / "x.mat").touch()
    with pytest.raises(ValueError, match=r"unknown format.*\.csv"):
        read_array(tmp_path / "x.mat")


@pytest.mark.parametrize("labels", [["cat", "dog", "cat"], [3, 1, 3], [[3.0], [1.0], [3.0]]])
def test_labels_are_strings_or_integers(tmp_path, labels):
    np.savez(tmp_path / "data.npz", x=X, y=labels)
    found = read_labels(f"{tmp_path}/data.npz:y", 3)
    assert found.dtype.kind in "iU"
    assert found.tolist() == np.ravel(labels).tolist()
    with pytest.raises(ValueError, match="one label a sample"):
        read_labels(f"{tmp_path}/data.npz:x", 40)
