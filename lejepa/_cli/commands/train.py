"""`lejepa train`."""

import contextlib
import json as json_module
from pathlib import Path
from typing import Annotated, Any

import typer

from lejepa._cli.console import (
    JsonOption,
    OverwriteOption,
    print_json,
    print_table,
    print_text,
    progress_bar,
)
from lejepa._cli.launch import process_group


def train(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the run.")],
    world: Annotated[str | None, typer.Option(help="spiral, banana, sinusoid or coupling.")] = None,
    pairs: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="X X_NEXT", help="Your own observations, and those one step later."),
    ] = None,
    dim: Annotated[
        int | None, typer.Option(help="The size of the embedding; 2 in a world.")
    ] = None,
    rho: Annotated[
        float | None,
        typer.Option(
            help="The correlation of one step; 0.95 in a world. Pairs need it for a certificate."
        ),
    ] = None,
    latent: Annotated[
        str | None, typer.Option(help="gaussian (default), laplace or gennorm.")
    ] = None,
    alpha: Annotated[float | None, typer.Option(help="The shape of gennorm latents.")] = None,
    transition: Annotated[str | None, typer.Option(help="additive (default) or copula.")] = None,
    recipe: Annotated[
        str, typer.Option(help="default, or paper for the published one.")
    ] = "default",
    objective: Annotated[
        str | None, typer.Option(help="lejepa (default), whitening or infonce.")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="The number of training steps.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Pairs in a step, over all ranks.")] = None,
    lr: Annotated[float | None, typer.Option(help="The peak learning rate.")] = None,
    lamb: Annotated[float | None, typer.Option(help="The weight λ of the regulariser.")] = None,
    setting: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Any other setting, such as width=128."),
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same run.")] = 0,
    device: Annotated[str, typer.Option(help="A torch device, such as cuda.")] = "cpu",
    overwrite: OverwriteOption = False,
    json: JsonOption = False,
) -> None:
    """Train an encoder on a synthetic world or on your own pairs, and certify it.

    Writes result.json, encoder.safetensors and report.html. Repeat an interrupted command to
    resume it.

    Example: lejepa train --world spiral --seed 0 --out runs/spiral

    Example: lejepa train --pairs x.npy x_next.npy --dim 8 --out runs/mine
    """
    if (world is None) == (pairs is None):
        raise ValueError("give either --world or --pairs")
    law = _given(latent=latent, alpha=alpha, transition=transition)
    if pairs and law:
        raise ValueError(f"--{next(iter(law))} describes a world, so it does not go with --pairs")
    settings = _given(objective=objective, steps=steps, batch_size=batch_size, lr=lr, lamb=lamb)
    settings |= dict(map(_parse_setting, setting or ()))

    from lejepa import _train
    from lejepa._files.run_folder import REPORT
    from lejepa._files.run_records import result_record
    from lejepa._reports import training_text
    from lejepa._training.recipes import require_known
    from lejepa.worlds import World

    require_known(settings.keys() - {"standardize"})
    if world is not None:
        settings["world"] = World(world, seed=seed, **law, **_given(dim=dim, rho=rho))
    elif pairs:
        from lejepa._files.arrays import read_matched
        from lejepa._files.matching import Matching

        arrays = tuple(read_matched(*pairs, matching=(matching := Matching())))
        settings |= {"pairs": arrays, "columns": matching.columns, "dim": dim, "rho": rho}
    with (
        process_group(device) as rank,
        contextlib.nullcontext() if rank else progress_bar("Training") as progress,
    ):
        run = _train.train(
            recipe=recipe,
            seed=seed,
            device=device,
            out=out,
            overwrite=overwrite,
            progress=progress,
            **settings,
        )
    if rank:
        return
    if json:
        print_json(result_record(run))
        return
    resumed = f"resumed after step {run.resumed_at:,}, and " if run.resumed_at else ""
    print_text(f"{training_text.title(run)}: {resumed}trained in {run.seconds:.1f} s.\n")
    if run.diagnosis:
        print_text(str(run.diagnosis))
    else:
        print_table(training_text.figures(run))
    print_text(f"\n{training_text.verdict(run)}\nReport: {out / REPORT}")


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _parse_setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"--set takes NAME=VALUE, not {text!r}")
    with contextlib.suppress(ValueError):  # What is no number or boolean is a name.
        value = json_module.loads(value.lower())
    return name.replace("-", "_"), value
