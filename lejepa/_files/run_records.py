"""A run as plain JSON values, and back, from every format that has been released."""

import math
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from lejepa._metrics.certificate import Certificate
from lejepa._training.run import Run
from lejepa._versions import provenance
from lejepa.worlds import World

FORMAT_VERSION = 2
_NETWORKS = ("encoder", "predictor")


def result_record(run: Run) -> dict[str, Any]:
    """What result.json holds."""
    scores = {f.name: getattr(run, f.name) for f in fields(run) if f.name not in _NETWORKS}
    return provenance(FORMAT_VERSION) | scores


def _header_from_1(header: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept only what rebuilds the encoder, where format 2 keeps the whole `Config`."""
    kept = {name: header[name] for name in ("observation_shape", "dim", "network")}
    unknown = {"world": None, "rho": None, "standardize": True}
    data = {"pairs": {"columns": header.get("columns")}, "recipe": header["layout"]}
    return {"config": kept | unknown | data}


def _result_from_1(result: dict[str, Any]) -> dict[str, Any]:
    """Format 2 only adds fields, and their defaults are right for a run without a predictor."""
    return result | {"has_predictor": False}


HEADER_MIGRATIONS = (_header_from_1,)
RESULT_MIGRATIONS = (_result_from_1,)


def rebuilt(kind: Any, value: Any) -> Any:
    """The value of type `kind` that `to_json` stored as `value`."""
    options = get_args(kind)
    if value is None:
        return math.inf if kind is float else None
    if get_origin(kind) in (UnionType, Union):
        is_sequence = isinstance(value, list)
        fitting = (k for k in options if (get_origin(k) in (list, tuple)) == is_sequence)
        return rebuilt(next(fitting), value)
    if kind is World:
        return World(**value)
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**rebuilt_fields(kind, value))
    if get_origin(kind) in (list, tuple):
        kinds = options if len(options) > 1 and ... not in options else options[:1] * len(value)
        return get_origin(kind)(map(rebuilt, kinds, value))
    if get_origin(kind) is dict:
        return {key: rebuilt(options[1], item) for key, item in value.items()}
    return value


def rebuilt_fields(kind: type, record: dict[str, Any]) -> dict[str, Any]:
    """`rebuilt` for each field of a dataclass that the record holds."""
    hints = get_type_hints(kind)
    names = (field.name for field in fields(kind) if field.init and field.name in record)
    values = {name: rebuilt(hints[name], record[name]) for name in names}
    # null stands for infinity, but for NaN in the figures that a certificate could not estimate.
    unknown = ("delta", "D") if kind is Certificate else ()
    return values | {name: math.nan for name in unknown if record[name] is None}
