"""A run's folder: result.json, encoder.safetensors, report.html, and a checkpoint until it ends."""

import json
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path
from typing import Any

from torch import nn

from lejepa._files.atomic import atomic_path, to_json
from lejepa._files.folder import ASK_TO_OVERWRITE
from lejepa._files.tensor_files import TensorFormat
from lejepa._training.job import Job
from lejepa._training.loop import State
from lejepa._training.networks import build_network
from lejepa._training.recipes import Recipe
from lejepa._training.run import Run
from lejepa._versions import provenance
from lejepa.encoders import Embedder

RESULT, ENCODER, REPORT = "result.json", "encoder.safetensors", "report.html"
CHECKPOINT = "checkpoint.safetensors"
_FORMAT = TensorFormat("lejepa", 1, "a file of a lejepa run")


def result_record(run: Run) -> dict[str, Any]:
    """What result.json holds."""
    scores = {f.name: getattr(run, f.name) for f in fields(run) if f.name != "encoder"}
    return provenance(_FORMAT.version) | scores


def save_run(folder: Path, run: Run, report: str) -> None:
    config = run.config
    header = {
        "observation_shape": config.observation_shape,
        "dim": config.dim,
        "columns": (config.pairs or {}).get("columns"),
        "network": config.network,
        "layout": {
            name: getattr(config.recipe, name) for name in ("architecture", "width", "depth")
        },
    }
    # All are written before any replaces an earlier run's. result.json, which marks the run as
    # finished, is entered first and so is put in place last.
    with ExitStack() as stack:
        for name, text in (RESULT, to_json(result_record(run))), (REPORT, report):
            stack.enter_context(atomic_path(folder / name)).write_bytes(text.encode())
        _FORMAT.write(folder / ENCODER, _copied(run.encoder.state_dict()), header)
    (folder / CHECKPOINT).unlink(missing_ok=True)


def load_encoder(run_dir: str | Path, network: nn.Module | None = None) -> Embedder:
    """The trained encoder of a run, observation → embedding, in evaluation mode.

    If the run trained your own module, pass a new instance of it as `network`: only its weights
    are stored, since nothing is pickled.
    """
    path = Path(run_dir, ENCODER)
    if not path.is_file():
        state = (
            "is unfinished; repeat its command to resume it"
            if Path(run_dir, CHECKPOINT).exists()
            else "holds no run"
        )
        raise FileNotFoundError(f"{run_dir} {state}: there is no {ENCODER}")
    tensors, header = _FORMAT.read(path)
    shape, own = tuple(header["observation_shape"]), header["network"]
    if network is None:
        if own:
            raise ValueError(
                f"this run trained a {own}; in Python, pass load_encoder a new one as network"
            )
        network = build_network(Recipe(**header["layout"]), shape, header["dim"])
    encoder = Embedder(network, shape, flatten=not own)
    for name in Embedder.AFFINE_BUFFERS:
        if name in tensors:
            setattr(encoder, name, tensors[name].to(encoder.device, copy=True))
    try:
        encoder.load_state_dict(tensors)
    except RuntimeError as error:
        raise ValueError(f"the weights in {path} do not fit the network: {error}") from error
    return encoder.eval()


def trained_columns(run_dir: Path) -> list[str] | None:
    """The names of the features, if the run was trained on a table."""
    return _FORMAT.read(run_dir / ENCODER)[1].get("columns")


def save_checkpoint(folder: Path, job: Job, state: State) -> None:
    _FORMAT.write(folder / CHECKPOINT, _copied(state), {"job": _identity(job)})


def load_checkpoint(folder: Path, job: Job, overwrite: bool) -> State | None:
    """The state to resume from. Another job's is an error, unless it may be overwritten."""
    path = folder / CHECKPOINT
    if not path.exists():
        return None
    try:
        state, header = _FORMAT.read(path)
        stored, wanted = header["job"], _identity(job)
        changes = [f"{k} was {stored.get(k)}" for k, v in wanted.items() if stored.get(k) != v]
        if changes:
            raise ValueError(
                f"{folder} holds an unfinished run with other settings ({', '.join(changes[:3])})"
            )
    except ValueError as error:
        if overwrite:
            return None
        raise ValueError(f"{error}; {ASK_TO_OVERWRITE}") from error
    return _copied(state)


def _identity(job: Job) -> dict[str, Any]:
    config = json.loads(to_json(job.config))
    weights = sum(weight.numel() for weight in job.encoder.parameters())
    return {"seed": job.seed} | config.pop("recipe") | config | {"weights": weights}


def _copied(state: State) -> State:
    """Tensors that share memory neither with one another, as tied weights do, nor with a file."""
    return {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in state.items()}
