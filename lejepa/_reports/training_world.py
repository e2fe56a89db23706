"""The figures of a run in a world, where the true latents are known."""

import math

import numpy as np
from matplotlib.figure import Figure
from torch.nn.functional import pad

from lejepa._linalg import procrustes_alignment
from lejepa._reports.colours import latent_colours
from lejepa._training.evaluation import embed_latents, held_out_latents
from lejepa._training.run import Run
from lejepa.worlds import World

_POINTS = 6000


def latents_figure(run: Run, world: World) -> Figure:
    """Latents, observations and embedding, with each point coloured by its latent."""
    z = held_out_latents(world, run.seed, _POINTS)[0]
    h = embed_latents(run.encoder, world, z)[:, : world.dim]
    # The panels show two coordinates, so a missing latent or output is drawn as 0.
    width = max(world.dim, 2)
    x = world.observe(z) if world.observation_shape == (width,) == (world.dim,) else None
    z, h = (pad(points, (0, width - points.shape[1])) for points in (z, h))
    rotation, _ = procrustes_alignment(h.T @ z)
    # A coupling layer mixes one half with the other, so show a coordinate of each.
    shown = [0, width // 2]
    colours = latent_colours(*z[:, shown].T.numpy())
    views = {
        "Latents z": z,
        "Observations g(z)": x,
        "Embedding h": h,
        "h, turned onto z": h @ rotation,
    }
    panels = {name: points for name, points in views.items() if points is not None}
    figure = Figure(figsize=(11, 3.1), layout="constrained")
    for axes, (name, points) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        plane = points[:, shown].numpy()
        reach = max(4, 1.1 * float(np.quantile(np.abs(plane), 0.998)))
        axes.scatter(*plane.T, c=colours, s=3, linewidths=0)
        axes.set(title=name, aspect="equal", xlim=(-reach, reach), ylim=(-reach, reach))
    return figure


def bounds_figure(run: Run) -> Figure:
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
    if run.certificate and math.isfinite(run.certificate.upper):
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


def spectrum_figure(run: Run) -> Figure:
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
