"""A run's report.html."""

import math
from dataclasses import asdict

import numpy as np
from matplotlib.figure import Figure

from lejepa._linalg import procrustes_alignment
from lejepa._reports import certificate_text, training_text
from lejepa._reports.colours import latent_colours
from lejepa._reports.diagnosis import diagnosis_figure
from lejepa._reports.page import render_page
from lejepa._training.evaluation import embed_latents, held_out_latents
from lejepa._training.run import Run
from lejepa.worlds import World

_POINTS = 6000


def training_page(run: Run) -> str:
    world = run.config.world
    return render_page(
        "training.html",
        run=run,
        text=training_text,
        certificate_text=certificate_text,
        settings=(asdict(world) if world else {}) | asdict(run.config.recipe) | {"seed": run.seed},
        latents_figure=latents_figure(run, world) if world else None,
        curves_figure=_curves_figure(run),
        bounds_figure=_bounds_figure(run) if run.certificate_with_latents else None,
        spectrum_figure=_spectrum_figure(run) if run.certificate_with_latents else None,
        diagnosis=run.diagnosis,
        diagnosis_figure=diagnosis_figure(run.diagnosis) if run.diagnosis else None,
    )


def latents_figure(run: Run, world: World) -> Figure:
    """Latents, observations and embedding, with each point coloured by its latent."""
    z = held_out_latents(world, run.seed, _POINTS)[0]
    h = embed_latents(run.encoder, world, z)
    rotation, _ = procrustes_alignment(h.T @ z)
    # A coupling layer mixes one half with the other, so show a coordinate of each.
    shown = [0, world.dim // 2]
    colours = latent_colours(*z[:, shown].T.numpy())
    panels = {
        "Latents z": z,
        "Observations g(z)": world.observe(z),
        "Embedding h": h,
        "h, turned onto z": h @ rotation,
    }
    figure = Figure(figsize=(11, 3.1), layout="constrained")
    for axes, (name, points) in zip(figure.subplots(1, 4), panels.items(), strict=True):
        plane = points[:, shown].numpy()
        reach = max(4, 1.1 * float(np.quantile(np.abs(plane), 0.998)))
        axes.scatter(*plane.T, c=colours, s=3, linewidths=0)
        axes.set(title=name, aspect="equal", xlim=(-reach, reach), ylim=(-reach, reach))
    return figure


def _curves_figure(run: Run) -> Figure:
    history = run.history
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    losses, *others = figure.subplots(1, 1 + ("r2_hz" in history), squeeze=False)[0]
    losses.plot(history["step"], history["loss"], ".-", label="training")
    losses.plot(history["step"], history["validation_loss"], ".-", label="validation")
    positive = min(history["loss"] + history["validation_loss"]) > 0
    losses.set(xlabel="step", title="Loss", yscale="log" if positive else "linear")
    losses.legend()
    for axes in others:
        axes.semilogy(history["step"], 1 - np.array(history["r2_hz"]), ".-", color="C2")
        axes.set(xlabel="step", title="1 − R² (h → z)")
    return figure


def _bounds_figure(run: Run) -> Figure:
    history, certificate, recovery = run.history, run.certificate_with_latents, run.recovery
    assert certificate
    assert recovery
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    final, *others = figure.subplots(1, 1 + ("upper" in history), squeeze=False)[0][::-1]
    lines = {
        "centred_error": ("true error", "k", recovery.centred_error),
        "sharp_bound": ("sharp bound", "C0", certificate.sharp_bound),
        "bound": ("paper's bound", "C1", certificate.bound),
        "upper": ("upper limit", "C3", certificate.upper),
    }
    bars = [line for line in lines.values() if math.isfinite(line[2])]
    if run.certificate and run.certificate.consistent:
        bars.append(("upper limit,\nno latents", "C4", run.certificate.upper))
    names, colours, values = zip(*bars, strict=True)
    names = tuple(name.replace(" ", "\n", 1) for name in names)
    final.bar_label(final.bar(names, values, color=colours, log=True), fmt="%.2g")
    final.set(title="The finished encoder")
    final.margins(y=0.2)
    for axes in others:
        for key, (name, colour, _) in lines.items():
            axes.semilogy(history["step"], history[key], ".-", color=colour, label=name)
        axes.set(xlabel="step", title="During training")
        axes.legend()
    return figure


def _spectrum_figure(run: Run) -> Figure:
    assert run.recovery
    if run.spectrum:
        weights = np.array(run.spectrum[1:])
        names = [*map(str, range(1, len(weights))), f"above {len(weights) - 1}"]
    else:
        weights, names = np.array([run.recovery.r2_zh, 1 - run.recovery.r2_zh]), ["1", "above 1"]
    shares = weights / (weights.sum() or 1)
    figure = Figure(figsize=(11, 2.8), layout="constrained")
    axes = figure.subplots()
    bars = axes.bar(
        names, shares.clip(min=1e-12), log=True, color=["C2"] + ["C7"] * (len(names) - 1)
    )
    axes.bar_label(bars, [f"{shares[0]:.6f}", *(f"{share:.1e}" for share in shares[1:])])
    axes.set(xlabel="Hermite degree", ylabel="share of the variance of h")
    axes.margins(y=0.2)
    return figure
