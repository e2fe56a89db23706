"""Fitted ReduNets as safetensors files. Whatever is not a tensor is JSON in the file's header."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from lejepa._files.atomic import atomic_writer, to_json
from lejepa.redunet._estimators import NETWORKS
from lejepa.redunet._layers import Layer
from lejepa.redunet._network import Network
from lejepa.redunet._operators import Operators
from lejepa.redunet._steps import GeodesicStep, GradientStep

FORMAT_VERSION = 1
_HEADER = "lejepa.redunet"
_OPERATORS = ("expansion", "compression")


def save_redunet(network: Network, path: str | Path) -> None:
    """Write a fitted ReduNet, ARReduNet or LAReduNet to one file, atomically and without pickle."""
    kinds = {kind: name for name, kind in NETWORKS.items()}
    if type(network) not in kinds:
        raise TypeError(f"expected a ReduNet, ARReduNet or LAReduNet, not {type(network).__name__}")
    check_is_fitted(network)
    header = {
        "format_version": FORMAT_VERSION,
        "network": kinds[type(network)],
        "parameters": network.get_params(),
        "classes": network.classes_,
        "class_dtype": network.classes_.dtype.str,
        "class_count": network.class_count_,
        "feature_names": getattr(network, "feature_names_in_", None),
        "objective": network.objective_,
        "steps": [asdict(layer.step) for layer in network.layers_],
    }
    tensors = {"subspaces": network.subspaces_, "sharpness": network.sharpness_}
    if network.span_ is not None:
        tensors["span"] = network.span_.contiguous()
    for depth, layer in enumerate(network.layers_):
        for name in _OPERATORS:
            operators = getattr(layer, name)
            tensors[f"{depth}.{name}"] = operators.matrices
            tensors[f"{depth}.{name}.alpha"] = operators.alpha
    _write(Path(path), tensors, {_HEADER: to_json(header)})


def _write(path: Path, tensors: dict[str, Tensor], metadata: dict[str, str]) -> None:
    # A network can fill most of the memory, and safetensors streams only to a file of its own.
    # The folder's name is fixed, so that the next save clears what a killed one has left.
    folder = path.with_name(f".{path.name}.staging")
    with atomic_writer(path) as file:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            save_file(tensors, folder / "network", metadata)
            with (folder / "network").open("rb") as source:
                shutil.copyfileobj(source, file)
        except SafetensorError as error:
            raise OSError(error) from error
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def load_redunet(path: str | Path) -> Network:
    """The network that `save_redunet` wrote to `path`. Nothing in the file is executed."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"{path}: no such file")
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[_HEADER])
            version = header["format_version"]
            if version == FORMAT_VERSION:
                return _restore(header, {key: file.get_tensor(key) for key in file.keys()})  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a saved ReduNet, or is damaged ({error!r})") from error
    raise ValueError(f"{path} has format {version}, and this version reads format {FORMAT_VERSION}")


def _restore(header: dict[str, Any], tensors: dict[str, Tensor]) -> Network:
    def operators(key: str) -> Operators:
        return Operators(tensors[key], tensors[f"{key}.alpha"])

    network = NETWORKS[header["network"]](**header["parameters"])
    network.classes_ = np.array(header["classes"], header["class_dtype"])
    network.class_count_ = np.array(header["class_count"])
    network.objective_ = np.array(header["objective"])
    network.subspaces_, network.sharpness_ = tensors["subspaces"], tensors["sharpness"]
    network.span_ = tensors.get("span")
    network.n_features_in_ = network.subspaces_.shape[2]
    if header["feature_names"] is not None:
        network.feature_names_in_ = np.array(header["feature_names"], object)
    step_type = GeodesicStep if header["network"] == "la" else GradientStep
    network.layers_ = [
        Layer(operators(f"{depth}.expansion"), operators(f"{depth}.compression"), step_type(**step))
        for depth, step in enumerate(header["steps"])
    ]
    return network
