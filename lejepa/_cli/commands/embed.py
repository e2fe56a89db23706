"""`lejepa embed`."""

from pathlib import Path
from typing import Annotated

import typer

from lejepa._cli.console import JsonOption, OverwriteOption, print_json, print_text, progress_bar


def embed(
    run: Annotated[Path, typer.Argument(help="The folder of a finished run.")],
    x: Annotated[str, typer.Argument(help="Observations, as FILE or FILE:KEY.")],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Where to write; the suffix sets the format. [default: RUN/embeddings.npy]",
        ),
    ] = None,
    device: Annotated[str, typer.Option(help="A torch device, such as cuda.")] = "cpu",
    overwrite: OverwriteOption = False,
    json: JsonOption = False,
) -> None:
    """Write the embeddings that a trained encoder gives for observations.

    Example: lejepa embed runs/mine x.npy --out h.npy
    """
    from lejepa._files.arrays import read_array, require_array_suffix, write_array
    from lejepa._files.folder import require_unfinished
    from lejepa._files.matching import Matching
    from lejepa._files.run_folder import load_encoder, stored_config
    from lejepa._inputs import checked_device
    from lejepa._training.evaluation import embed_rows

    out = out or run / "embeddings.npy"
    require_array_suffix(out)
    require_unfinished(out, overwrite)
    encoder = load_encoder(run).to(checked_device(device))
    observations = read_array(x, Matching(stored_config(run).columns))
    if observations.shape[1:][-len(encoder.observation_shape) :] != encoder.observation_shape:
        raise ValueError(
            f"{x} has shape {tuple(observations.shape)}, and the encoder takes rows of shape "
            f"{encoder.observation_shape}"
        )
    with progress_bar("Embedding") as progress:
        h = embed_rows(encoder, observations, progress)
    write_array(out, h)
    if json:
        print_json({"path": out, "shape": tuple(h.shape)})
    else:
        print_text(f"Wrote embeddings of shape {tuple(h.shape)} to {out}")
