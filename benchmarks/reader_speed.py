"""The reader beside each format's own loader: python -m benchmarks.reader_speed [SUFFIX ...]

Both sides end with the matrix in memory or mapped. Ours has also checked every value.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from benchmarks.harness import hardware, side_by_side
from lejepa._files.arrays import read_array
from lejepa._files.writing import write_array


def write_columns(path, x):
    pd.DataFrame(x.numpy()).add_prefix("e").to_parquet(path)


def write_vectors(path, x):
    values = pa.FixedSizeListArray.from_arrays(x.numpy().ravel(), x.shape[1])
    pq.write_table(pa.table({"embedding": values.cast(pa.list_(pa.float32()))}), path)


def write_hdf5(path, x, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("h", data=x.numpy(), **options)


def load_csv(path):
    return pd.read_csv(path).to_numpy()


def load_columns(path):
    return pq.read_table(path).to_pandas().to_numpy()


def load_vectors(path):
    column = pq.read_table(path)[0].combine_chunks()
    return column.flatten().to_numpy().reshape(len(column), -1)


def load_hdf5(path):
    with h5py.File(path) as file:
        return file["h"][:]


CASES = [
    ("h.npy", (100_000, 768), write_array, np.load),
    ("h.npz", (100_000, 768), write_array, lambda path: np.load(path)["h"]),
    ("h.pt", (100_000, 768), write_array, torch.load),
    ("plain.h5", (100_000, 768), write_hdf5, load_hdf5),
    ("lzf.h5", (20_000, 768), partial(write_hdf5, compression="lzf"), load_hdf5),
    ("columns.parquet", (50_000, 256), write_columns, load_columns),
    ("vectors.parquet", (50_000, 256), write_vectors, load_vectors),
    ("h.csv", (10_000, 256), write_array, load_csv),
    ("long.csv", (300_000, 8), write_array, load_csv),
    ("wide.csv", (600, 4096), write_array, load_csv),
    ("small.csv", (1000, 16), write_array, load_csv),
]


def main(suffixes):
    print(hardware())
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        for name, shape, write, load in CASES:
            if suffixes and not name.endswith(suffixes):
                continue
            write(path := Path(folder, name), torch.randn(shape))
            ours, plain = side_by_side(
                {"ours": partial(read_array, path), "plain": partial(load, path)}
            ).values()
            print(f"{name} {shape}: {ours}, {ours.median / plain.median:.2f}× the plain loader")
            path.unlink()


if __name__ == "__main__":
    main(tuple(sys.argv[1:]))
