"""Each format as its own library writes it, with ids, labels and metadata beside the values."""

import argparse
import datetime
import sys
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from lejepa._files.arrays import read_array, read_labels, read_layers
from lejepa._files.containers import open_container
from lejepa._files.formats import split_source
from lejepa._files.writing import WRITTEN_SUFFIXES, write_array

X = np.random.default_rng(0).normal(size=(30, 20)).round(4)
T = torch.tensor(X)
IDS = [f"img{row}.png" for row in range(30)]
LABELS = ["cat", "dog", "007"] * 10
WIDE = pd.DataFrame(X, index=IDS).add_prefix("e").assign(label=LABELS)
NESTED = pd.DataFrame({"id": IDS, "score": X[:, 0], "embedding": X.tolist(), "label": LABELS})


def save_stream(frame, path):
    table = pa.Table.from_pandas(frame)
    with pa.ipc.new_stream(path, table.schema) as stream:
        stream.write_table(table, max_chunksize=7)


def save_zstd(frame, path):
    with pa.output_stream(path) as file:
        file.write(frame.to_csv().encode())


SAVE_TABLE = {
    ".parquet": lambda frame, path: frame.to_parquet(path, row_group_size=7),
    ".feather": pd.DataFrame.to_feather,
    ".arrow": save_stream,
    ".jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    ".jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    ".xlsx": lambda frame, path: frame.to_excel(path, startrow=2, startcol=1),
    ".csv.zst": save_zstd,
} | dict.fromkeys([".csv", ".CSV.GZ", ".csv.bz2", ".csv.xz", ".csv.zip"], pd.DataFrame.to_csv)


@pytest.mark.parametrize("suffix", SAVE_TABLE)
@pytest.mark.parametrize("frame", [WIDE, NESTED], ids=["columns", "vectors"])
def test_every_table_format_gives_the_same_features_and_labels(suffix, frame):
    SAVE_TABLE[suffix](frame, path := f"h{suffix}")
    assert read_array(path).tolist() == X.tolist()
    assert read_labels(path, 30).tolist() == LABELS


@pytest.mark.parametrize("suffix", [s for s in SAVE_TABLE if s not in (".csv", ".jsonl")])
def test_a_table_that_is_cut_short_is_refused(suffix):
    SAVE_TABLE[suffix](WIDE, str(path := Path(f"h{suffix}")))
    path.write_bytes(path.read_bytes()[:-41])
    with pytest.raises(ValueError, match="may be truncated"):
        read_array(path)


@pytest.mark.parametrize(
    "spell",
    [
        lambda row: str(row.tolist()),
        lambda row: str(tuple(row.tolist())),
        lambda row: str(list(row)),
        lambda row: str(row),
        lambda row: repr(row.astype("f4")),
        lambda row: repr(row[None]),
        lambda row: repr(torch.tensor(row, requires_grad=True)),
        lambda row: " ".join(map(str, row)),
        lambda row: ",".join(map(str, row)),
        lambda row: "{" + ",".join(map(str, row)) + "}",
    ],
)
@pytest.mark.parametrize("x", [X, (X * 30).astype(int)], ids=["decimals", "whole"])
def test_a_printed_vector_is_read_whole(spell, x):
    if x is not X and "tensor" in spell(X[0]):
        x = x.astype(float)
    NESTED.assign(embedding=list(map(spell, x))).to_csv("h.csv", index=False)
    assert read_array("h.csv").tolist() == x.tolist()


@pytest.mark.parametrize(
    ("change", "suffix", "cause"),
    [
        ({"embedding": [*X[:-1].tolist(), [1.5] * 19]}, ".csv", "line 31, .*19 values, where"),
        ({"embedding": [*X[:-1].tolist(), None]}, ".parquet", "row 29 .* 0 values, where"),
        ({"embedding": [*X[:-1].tolist(), [1.5, None] * 10]}, ".parquet", "row 29 .* not a finite"),
        ({"embedding": list(np.tile(X, 60))}, ".csv", r"printed with \.\.\."),
        ({"other": X.tolist()}, ".parquet", "parquet:score..embedding to leave out"),
        ({"e0": X[:, 1], "e1": X[:, 2]}, ".jsonl", "jsonl:score,e0..e1 to leave out"),
    ],
)
def test_unsound_or_unclear_vectors_are_refused(change, suffix, cause):
    SAVE_TABLE[suffix](NESTED.assign(**change), path := f"h{suffix}")
    with pytest.raises(ValueError, match=cause):
        read_array(path)


def test_arrow_columns_of_any_type_keep_their_precision_and_shape():
    cube = X.astype("f4").reshape(30, 4, 5)
    columns = {
        "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(cube),
        "nested": pa.array(cube.tolist(), pa.large_list(pa.list_(pa.float32(), 5))),
        "half": X[:, 0].astype("f2"),
        "image": [{"bytes": b"\xff", "path": name} for name in IDS],
        "kind": pa.array(LABELS).dictionary_encode(),
        "taken": [datetime.date(2020, 1, 1)] * 30,
    }
    pq.write_table(pa.table(columns), "h.parquet")
    assert torch.equal(read_array("h.parquet:nested"), torch.tensor(cube))
    assert torch.equal(read_array("h.parquet:tensor"), torch.tensor(cube).flatten(1))
    assert read_array("h.parquet:half").dtype == torch.float16
    assert read_array("h.parquet:half,nested").shape == (30, 21)
    assert read_labels("h.parquet:kind", 30).tolist() == LABELS


def test_json_lines_may_be_bare_vectors():
    Path("h.jsonl").write_text("\n".join(map(str, X.tolist())))
    assert read_array("h.jsonl").tolist() == X.tolist()


def test_a_workbook_of_several_sheets_needs_a_sheet():
    with pd.ExcelWriter("h.xlsx") as book:
        WIDE.to_excel(book, sheet_name="before")
        pd.Series(["Exported by hand"]).to_excel(book, sheet_name="notes")
        WIDE[::-1].to_excel(book, sheet_name="after it")
    with pytest.raises(ValueError, match=r"SHEET!.*before, notes, after it"):
        read_array("h.xlsx")
    assert read_array("h.xlsx:after it!").tolist() == X[::-1].tolist()
    assert read_array("h.xlsx:before!e1..e2").tolist() == X[:, 1:3].tolist()


@pytest.mark.parametrize("first", ["", "30 20\n"])
@pytest.mark.parametrize("token", ['"', ",", "1.5", ". . .", "##", "total", "\xa0", "é"])
@pytest.mark.parametrize("row", [0, 1, 29])
def test_word_vectors_take_any_token(first, token, row):
    words = [token if i == row else f"w{i}" for i in range(30)]
    lines = (f"{word} {' '.join(map(str, x))} \n" for word, x in zip(words, X, strict=True))
    Path("h.txt").write_text(first + "".join(lines), "utf-8")
    assert read_array("h.txt").tolist() == X.tolist()


@pytest.mark.parametrize(
    ("first", "last", "cause"),
    [
        ("40 20\n", "", "30 words, and its first line says 40"),
        ("", "cut 0.5 0.25\n", "line 31, .*2 values"),
        ("", "long" + " 0.5" * 21, "line 31 is not a word and 20 values"),
    ],
)
def test_word_vectors_that_lack_something_are_refused(first, last, cause):
    Path("h.vec").write_text(first + WIDE.iloc[:, :20].to_csv(sep=" ", header=False) + last)
    with pytest.raises(ValueError, match=cause):
        read_array("h.vec")


@pytest.mark.parametrize(
    "options", [{}, {"compression": "gzip"}, hdf5plugin.Blosc(), {"dtype": ">f8"}]
)
def test_hdf5_is_read_however_it_is_stored(options):
    with h5py.File("h.h5", "w", userblock_size=512) as file:
        file.create_dataset("run/features", data=X, **options)
        file["run/ids"], file["run/labels"], file["seed"] = IDS, LABELS, 3
    for source in "h.h5", "h.h5:run/features", "h.h5:/run/features", "h.h5:run":
        assert read_array(source).tolist() == X.tolist()
    assert read_labels("h.h5", 30).tolist() == LABELS
    stored = open_container(split_source("h.h5"))["run/features"]
    assert isinstance(stored.lazy(), h5py.Dataset)


@pytest.mark.parametrize(("module", "name"), [("h5py", "h.h5"), ("openpyxl", "h.xlsx")])
def test_a_missing_extra_is_named(monkeypatch, module, name):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "lejepa._files.workbooks", raising=False)
    Path(name).touch()
    with pytest.raises(ValueError, match=rf"needs {module}; run pip install 'lejepa-companion\["):
        read_array(name)


METADATA = {"args": argparse.Namespace(out=Path("runs")), "torch": torch.__version__, "epoch": 3}
CHECKPOINTS = {
    "rows": list(T),
    "rows of one": list(T.split(1)),
    "NumPy rows": list(X),
    "lists": X.tolist(),
    "NumPy": {"h": np.asfortranarray(X), "ids": np.array(IDS), "loss": np.float32(1)},
    "objects as ids": {"h": T, "ids": np.array(IDS, object)},
    "records": [{"id": name, "h": row, "label": 1} for name, row in zip(IDS, T, strict=True)],
    "pairs": list(zip(IDS, T, strict=True)),
    "tuple": (T, torch.arange(30) % 3),
    "metadata": {"h": T, "ids": IDS, "loss": T[0, 0], "lengths": T[:, 0]} | METADATA,
    "inputs": {"h": T, "input_ids": T.long(), "attention_mask": T > 0, "labels": T},
}


@pytest.mark.parametrize("saved", CHECKPOINTS.values(), ids=CHECKPOINTS)
def test_embeddings_are_told_from_what_is_saved_beside_them(saved):
    torch.save(saved, "h.pt")
    assert torch.equal(read_array("h.pt"), T)
    (layer,) = read_layers("h.pt").values()
    assert torch.equal(layer, T)


def test_an_archive_s_metadata_is_no_layer_and_is_not_unpickled(capsys):
    np.savez("h.npz", early=X, late=X + 1, ids=IDS, y=np.arange(30), config={"lr": 1}, seed=0)
    assert list(read_layers("h.npz")) == ["early", "late"]
    assert "left out config, ids, seed, y" in capsys.readouterr().err
    with pytest.raises(ValueError, match="never unpickled"):
        read_array("h.npz:config")


def test_layers_are_chosen_by_list_range_or_group():
    torch.save({"blocks": [T, T + 1, T + 2], "tokens": T.long()}, "h.pt")
    with pytest.raises(ValueError, match="KEY,KEY"):
        read_layers("h.pt")
    assert list(read_layers("h.pt:blocks")) == ["blocks.0", "blocks.1", "blocks.2"]
    assert list(read_layers("h.pt:tokens,blocks.1..blocks.2")) == ["tokens", "blocks.1", "blocks.2"]


def test_batches_and_named_rows_are_joined_only_when_asked(cli):
    with Path("appended.npy").open("wb") as file:
        for batch in np.split(X, 3):
            np.save(file, batch)
    torch.save(list(T.split(10)), "batches.pt")
    torch.save(dict(zip(IDS, T, strict=True)), "named.pt")
    for path, pattern in ("appended.npy", "*"), ("batches.pt", "*"), ("named.pt", "img*.png"):
        for command in ("diagnose", path), ("compare", path, path):
            assert f"'{path}:{pattern}'" in cli(*command).refusal()
        assert torch.equal(read_array(f"{path}:{pattern}"), T)


def test_whole_numbers_that_float64_would_round_are_refused():
    stamps = 1_700_000_000_000_000_001 + np.arange(60).reshape(30, 2) ** 2
    np.save("h.npy", stamps)
    pd.DataFrame(stamps, columns=["a", "b"]).to_csv("h.csv", index=False)
    pd.DataFrame(stamps, columns=["a", "b"]).to_parquet("h.parquet")
    for path in "h.npy", "h.csv", "h.parquet":
        with pytest.raises(ValueError, match="subtract an offset"):
            read_array(path)


@pytest.mark.parametrize("suffix", WRITTEN_SUFFIXES)
def test_vectors_are_written_beside_the_matrix_or_refused(suffix):
    path, episodes = Path(f"h{suffix}"), np.array(["a, b", '=1+"1"'] * 15)
    beside = {"episode": episodes, "step": np.arange(30) // 2}
    if suffix in (".npy", ".safetensors"):
        with pytest.raises(ValueError, match="cannot hold episode"):
            write_array(path, T, beside)
        return
    write_array(path, T, beside)
    assert torch.equal(read_array(path), T)
    assert read_labels(f"{path}:step", 30).tolist() == beside["step"].tolist()
    inert = "'" * (suffix in (".csv", ".tsv", ".txt"))
    assert read_labels(f"{path}:episode", 30)[:2].tolist() == ["a, b", f'{inert}=1+"1"']


def test_frames_stay_bytes_when_asked():
    np.savez("h.npz", frames=np.ones((3, 4, 4), "u1"), counts=np.ones((3, 4), "i2"))
    assert read_array("h.npz:frames", keep_bytes=True).dtype == torch.uint8
    assert read_array("h.npz:counts", keep_bytes=True).dtype == torch.float32
