"""The folders that `lejepa redunet` writes.

The largest file is written first, so that a full disk leaves earlier output whole. The JSON is
written last, and so marks finished output.
"""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy.typing as npt
import torch

from lejepa._files.arrays import write_array
from lejepa._files.atomic import to_json, write_atomically
from lejepa._files.folder import claim_folder, require_unfinished
from lejepa._files.redunet_store import load_redunet, save_redunet
from lejepa._versions import provenance
from lejepa.redunet._network import Network

FORMAT_VERSION = 1
_NETWORK = "network.safetensors"
BUILT = ("result.json", _NETWORK, "report.html")
APPLIED = ("predictions.json", "predictions.csv", "transformed.npy")


@contextmanager
def claim_output(out: Path | None, names: tuple[str, ...], overwrite: bool) -> Iterator[None]:
    if out is None:
        yield
        return
    with claim_folder(out):
        for name in names:
            require_unfinished(out / name, overwrite)
        yield


def result_record(config: dict[str, Any]) -> dict[str, Any]:
    return provenance(FORMAT_VERSION) | {"config": config}


def read_network(file_or_folder: Path) -> tuple[Network, list[str] | None]:
    """A network that takes bare arrays, and the names of the columns that it was built from."""
    network = load_redunet(file_or_folder / _NETWORK if file_or_folder.is_dir() else file_or_folder)
    names = network.__dict__.pop("feature_names_in_", None)
    return network, None if names is None else list(names)


def write_built(
    out: Path, result: dict[str, Any], network: Network, columns: list[str] | None, page: str
) -> None:
    # The numbers of a table with no header are no names, and scikit-learn would ask for them.
    if columns and len(columns) == network.n_features_in_ and not "".join(columns).isdigit():
        network.feature_names_in_ = columns
    result_path, network_path, report_path = (out / name for name in BUILT)
    save_redunet(network, network_path)
    result_path.unlink(missing_ok=True)
    write_atomically(report_path, page)
    write_atomically(result_path, to_json(result))


def write_applied(out: Path, result: dict[str, Any], features: npt.NDArray[Any]) -> None:
    result_path, table_path, features_path = (out / name for name in APPLIED)
    write_array(features_path, torch.from_numpy(features))
    result_path.unlink(missing_ok=True)
    write_atomically(table_path, _label_column(result["predictions"].tolist()))
    write_atomically(result_path, to_json(result))


def _label_column(labels: list[Any]) -> str:
    """A one-column CSV. An apostrophe keeps a spreadsheet from running a label as a formula."""
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["prediction"])
    for label in labels:
        is_formula = isinstance(label, str) and label.lstrip().startswith(("=", "+", "-", "@"))
        table.writerow([f"'{label}" if is_formula else label])
    return text.getvalue()
