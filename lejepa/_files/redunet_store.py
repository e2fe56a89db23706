"""Fitted ReduNets as safetensors files."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from lejepa._files.tensor_files import TensorFormat
from lejepa.redunet._estimators import NETWORKS
from lejepa.redunet._layers import Layer
from lejepa.redunet._network import Network
from lejepa.redunet._operators import Operators
from lejepa.redunet._steps import GeodesicStep, GradientStep

_FORMAT = TensorFormat("lejepa.redunet", 1, "a saved ReduNet")
_OPERATORS = ("expansion", "compression")


def save_redunet(network: Network, path: str | Path) -> None:
    """Write a fitted ReduNet, ARReduNet or LAReduNet to one file, atomically and without pickle."""
    kinds = {kind: name for name, kind in NETWORKS.items()}
    if type(network) not in kinds:
        raise TypeError(f"expected a ReduNet, ARReduNet or LAReduNet, not {type(network).__name__}")
    check_is_fitted(network)
    header = {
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
    _FORMAT.write(Path(path), tensors, header)


def load_redunet(path: str | Path) -> Network:
    """The network that `save_redunet` wrote to `path`. Nothing in the file is executed."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"{path}: no such file")
    tensors, header = _FORMAT.read(Path(path))
    with _FORMAT.interpreting(Path(path)):
        return _restore(header, tensors)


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
