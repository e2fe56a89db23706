"""The folders that `lejepa redunet` writes.

The largest file is written first, so that a full disk leaves earlier output whole. The JSON is
written last, and so marks finished output.
"""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy.typing as npt
import torch

from lejepa._files.atomic import to_json, write_atomically
from lejepa._files.folder import claim_folder, require_not_input, require_unfinished
from lejepa._files.redunet_store import load_redunet, save_redunet
from lejepa._files.writing import as_inert_text, write_array
from lejepa._versions import provenance
from lejepa.redunet._network import Network

FORMAT_VERSION = 1
_NETWORK = "network.safetensors"
BUILT = (_NETWORK, "report.html", "result.json")
APPLIED = ("transformed.npy", "predictions.csv", "predictions.json")


@contextmanager
def claim_output(
    out: Path | None, names: tuple[str, ...], overwrite: bool, inputs: Iterable[str | Path | None]
) -> Iterator[None]:
    """Hold the folder for the files `names`, which may replace what a failed attempt left."""
    if out is None:
        yield
        return
    require_not_input([out / name for name in names], inputs)
    with claim_folder(out):
        for name in names[-1:] if _marker(out, names[-1]).exists() else names[::-1]:
            require_unfinished(out / name, overwrite)
        yield


def _write_all(
    out: Path, names: tuple[str, ...], write_largest: Callable[[Path], None], *texts: str
) -> None:
    """Write the files in turn. Until the last is there, a marker says that they may be replaced."""
    paths, marker = [out / name for name in names], _marker(out, names[-1])
    if not any(path.exists() for path in paths):
        marker.touch()
    write_largest(paths[0])
    marker.touch()
    paths[-1].unlink(missing_ok=True)
    for path, text in zip(paths[1:], texts, strict=True):
        write_atomically(path, text)
    marker.unlink()


def _marker(out: Path, last: str) -> Path:
    return out / f".{last}.unfinished"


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
    _write_all(out, BUILT, partial(save_redunet, network), page, to_json(result))


def write_applied(out: Path, result: dict[str, Any], features: npt.NDArray[Any]) -> None:
    table = _label_column(result["predictions"].tolist())
    write_features = partial(write_array, matrix=torch.from_numpy(features))
    _write_all(out, APPLIED, write_features, table, to_json(result))


def _label_column(labels: list[Any]) -> str:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["prediction"])
    table.writerows([as_inert_text(label) if isinstance(label, str) else label] for label in labels)
    return text.getvalue()
