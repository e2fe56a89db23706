"""A run's report.html."""

from dataclasses import asdict

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lejepa._reports import certificate_text, training_text
from lejepa._reports.diagnosis import diagnosis_figure
from lejepa._reports.dynamics import dynamics_context
from lejepa._reports.page import render_page
from lejepa._reports.training_world import bounds_figure, latents_figure, spectrum_figure
from lejepa._training.rollout import Rollout
from lejepa._training.run import Run


def training_page(run: Run) -> str:
    config, world, rollout = run.config, run.config.world, run.rollout
    data = {"lag": config.lag, "stack": config.stack} if config.episodes else {}
    return render_page(
        "training.html",
        run=run,
        text=training_text,
        certificate_text=certificate_text,
        settings=(asdict(world) if world else data) | asdict(config.recipe) | {"seed": run.seed},
        latents_figure=latents_figure(run, world) if world else None,
        rollout_figure=_rollout_figure(rollout, config.lag)
        if rollout and rollout.error[1:]
        else None,
        curves_figure=_curves_figure(run),
        bounds_figure=bounds_figure(run) if run.certificate_with_latents else None,
        spectrum_figure=spectrum_figure(run) if run.certificate_with_latents else None,
        **(dynamics_context(run.dynamics) if run.dynamics else {"dynamics": None}),
        diagnosis=run.diagnosis,
        diagnosis_figure=diagnosis_figure(run.diagnosis) if run.diagnosis else None,
    )


def _rollout_figure(rollout: Rollout, lag: int) -> Figure:
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    axes, steps = figure.subplots(), lag * np.arange(1, len(rollout.error) + 1)
    axes.semilogy(steps, rollout.error, ".-", color="C2", label="the predictor")
    axes.semilogy(steps, rollout.unchanged, ".-", color="C7", label="nothing changes")
    if rollout.shuffled_actions:
        label = "the predictor, given\nthe wrong actions"
        axes.semilogy(steps, rollout.shuffled_actions, ".-", color="C1", label=label)
    axes.axhline(1, color="k", linestyle=":", linewidth=1, label="always the mean")
    axes.set(xlabel="steps ahead", ylabel="squared error / variance of h")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside right center", frameon=False)
    return figure


def _curves_figure(run: Run) -> Figure:
    history = run.history
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    losses, *others = figure.subplots(1, 1 + ("r2_hz" in history), squeeze=False)[0]
    losses.plot(history["step"], history["loss"], ".-", label="training")
    losses.plot(history["step"], history["validation_loss"], ".-", label="validation")
    positive = min(history["loss"] + history["validation_loss"]) > 0
    losses.set(xlabel="step", title="Loss", yscale="log" if positive else "linear")
    if run.kept_step:
        losses.axvline(run.kept_step, color="k", linestyle=":", linewidth=1, label="weights kept")
    losses.legend()
    for axes in others:
        axes.semilogy(history["step"], 1 - np.array(history["r2_hz"]), ".-", color="C2")
        axes.set(xlabel="step", title="1 − R² (h → z)")
    return figure
