"""`lejepa redunet`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from lejepa._cli.console import JsonOption, OverwriteOption, print_json, print_table, progress_bar
from lejepa._cli.table_options import with_table_options
from lejepa._files.formats import TableOptions

if TYPE_CHECKING:
    import numpy.typing as npt

    from lejepa._files.matching import Matching
    from lejepa.redunet._evaluation import Labelled

_BUILD_OPTIONS = ("model", "layers", "eps2", "holdout", "test", "seed")

Summary = list[tuple[str, str]]


@with_table_options
def redunet(
    context: typer.Context,
    x: Annotated[str, typer.Argument(help="Features, one row a sample, as FILE or FILE:KEY.")],
    y: Annotated[str | None, typer.Argument(help="Their labels. Optional with --load.")] = None,
    model: Annotated[
        Literal["la", "ar", "redunet"], typer.Option(help="LA-ReduNet, AR-ReduNet or ReduNet.")
    ] = "la",
    layers: Annotated[
        int | None, typer.Option(min=0, help="The greatest depth: 50 for la, 200 for the others.")
    ] = None,
    eps2: Annotated[float, typer.Option(help="The distortion ε².")] = 0.1,
    holdout: Annotated[
        float, typer.Option(min=0, max=0.9, help="The share of each class kept for scoring.")
    ] = 0.2,
    test: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="X Y", help="Score on these files, and hold nothing out."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the held-out rows.")] = 0,
    load: Annotated[
        Path | None, typer.Option(help="Apply this saved network, or the one in this folder, to X.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The folder to write to.")] = None,
    overwrite: OverwriteOption = False,
    json: JsonOption = False,
    *,
    tables: TableOptions,
) -> None:
    """Build a white-box ReduNet classifier from labelled features, or apply a saved one.

    Building writes network.safetensors, report.html and result.json to --out. Applying writes
    predictions.csv, transformed.npy and predictions.json.

    \b
    Example: lejepa redunet features.npy labels.csv --out runs/net
             lejepa redunet new.npy --load runs/net --out runs/new
    """
    from lejepa._files.redunet_output import APPLIED, BUILT, claim_output

    config = {name: context.params[name] for name in _BUILD_OPTIONS}
    if load:
        for option in context.command.params:
            if option.name in config and config[option.name] != option.default:
                raise ValueError(f"--{option.name} is for building, and does nothing with --load")
        if not (y or out or json):
            raise ValueError("give --out or --json to receive the predictions")
        with claim_output(out, APPLIED, overwrite, [x, y, load]):
            result, summary = _apply(load, x, y, out, tables)
    elif y is None:
        raise ValueError("give the labels Y to build a network, or --load to apply one")
    else:
        with claim_output(out, BUILT, overwrite, [x, y, *(test or ())]):
            result, summary = _build(x, y, config, out, tables)
    if json:
        print_json(result)
    else:
        print_table(summary + ([("written to", str(out))] if out else []))


def _build(
    x: str, y: str, config: dict[str, Any], out: Path | None, tables: TableOptions
) -> tuple[dict[str, Any], Summary]:
    from lejepa._files.matching import Matching
    from lejepa._files.redunet_output import result_record, write_built
    from lejepa._reports.redunet_text import built_summary
    from lejepa.redunet._estimators import NETWORKS
    from lejepa.redunet._evaluation import Result, evaluate, hold_out

    network = NETWORKS[config["model"]](eps2=config["eps2"])
    if config["layers"] is not None:
        network.set_params(max_layers=config["layers"])
    network._validate_params()
    train = _read_labelled(x, y, matching := Matching(options=tables))
    if config["test"]:
        test = _read_labelled(
            config["test"][0], config["test"][1], Matching(matching.columns, tables)
        )
        _require_width(config["test"][0], test.x, train.x.shape[1])
        test = test._replace(y=_comparable(config["test"][1], test.y, train.y))
    else:
        train, test = hold_out(train, config["holdout"], config["seed"])
    with progress_bar("building") as progress:
        network.fit(*train, progress=progress)
    with progress_bar("scoring") as progress:
        held_out = evaluate(network, train, test, progress) if len(test.y) else None

    result = result_record({"x": x, "y": y} | config | network.get_params())
    result |= asdict(Result.of(network, train, test, held_out))
    summary = built_summary(network, result)
    if out:
        from lejepa._reports.redunet import redunet_page

        page = redunet_page(x, summary, network, held_out)
        write_built(out, result, network, matching.columns, page)
    return result, summary


def _apply(
    load: Path, x: str, y: str | None, out: Path | None, tables: TableOptions
) -> tuple[dict[str, Any], Summary]:
    from lejepa._files.matching import Matching
    from lejepa._files.redunet_output import read_network, result_record, write_applied
    from lejepa._reports.redunet_text import applied_summary

    network, columns = read_network(load)
    if y:
        rows, labels = _read_labelled(x, y, Matching(columns, tables))
        truth = _comparable(y, labels, network.classes_)
    else:
        rows, truth = _read_rows(x, Matching(columns, tables)), None
    _require_width(x, rows, network.n_features_in_)
    with progress_bar("applying") as progress:
        for depth, stage in enumerate(network.staged_transform(rows)):
            features = stage
            progress(depth, network.n_layers_)
    predictions = network.classify(features)

    accuracy = None if truth is None else float((predictions == truth).mean())
    result = result_record({"x": x, "y": y, "load": load})
    result |= {"accuracy": accuracy, "predictions": predictions}
    if out:
        write_applied(out, result, features)
    return result, applied_summary(result)


def _read_rows(source: str, matching: Matching, labels: str | None = None) -> npt.NDArray[Any]:
    from lejepa._files.arrays import read_array
    from lejepa._inputs import at_least_float32

    return at_least_float32(read_array(source, matching, labels).flatten(1)).numpy()


def _read_labelled(x: str, y: str, matching: Matching) -> Labelled:
    from lejepa._files.arrays import read_labels
    from lejepa._files.formats import split_source
    from lejepa.redunet._evaluation import Labelled

    rows = _read_rows(x, matching, y)
    labels = read_labels(y, len(rows), matching)
    source = split_source(x)
    if source.format.is_table and not (source.key or matching.fitted) and labels.dtype.kind == "i":
        copies = (rows == labels[:, None]).all(0).nonzero()[0]
        if len(copies) and len(names := matching.columns or []) == rows.shape[1]:
            raise ValueError(
                f"{x}: column {names[copies[0]]!r} equals the labels, and would give them away; "
                f"choose the features as {source.file}FIRST..LAST"
            )
    return Labelled(rows, labels)


def _require_width(source: str, rows: npt.NDArray[Any], width: int) -> None:
    if rows.shape[1] != width:
        raise ValueError(f"{source} has {rows.shape[1]} features, and the network takes {width}")


def _comparable(source: str, labels: npt.NDArray[Any], known: npt.NDArray[Any]) -> npt.NDArray[Any]:
    """Labels that compare with `known`, though a file of only "1" and "2" reads as numbers."""
    if known.dtype.kind in "OU":
        labels = labels.astype(str)
    elif labels.dtype.kind == "U" and all(len(c) < 19 and c.isdecimal() for c in set(labels)):
        labels = labels.astype(int)  # A network of version 0.1 knows the class 007 as 7.
    if set(labels.tolist()).isdisjoint(known.tolist()):
        raise ValueError(f"{source} holds none of the network's classes, such as {known[0]}")
    return labels
