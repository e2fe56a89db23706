"""Figures of ReduNets, and the page of `lejepa redunet`."""

from typing import Any

import numpy.typing as npt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from lejepa._reports.page import render_page
from lejepa.redunet._evaluation import HeldOut
from lejepa.redunet._network import Network


def redunet_page(
    name: str, summary: list[tuple[str, str]], network: Network, held_out: HeldOut | None
) -> str:
    figure = Figure(figsize=(9, 7) if held_out else (6, 3.5), layout="constrained")
    side = 2 if held_out else 1
    panels = figure.subplots(side, side, squeeze=False).flatten()
    panels[0].plot(network.objective_)
    label_depth(panels[0], f"ΔR of the training rows ({network.form} rate)", "nats")
    if held_out:
        panels[1].plot(held_out.depths, held_out.accuracy, ".-")
        label_accuracy(panels[1], "Held-out accuracy")
        draw_cosines(panels[2], held_out.cosines_before, "before")
        draw_cosines(panels[3], held_out.cosines_after, "after")
    return render_page("redunet.html", name=name, summary=summary, figure=figure)


def label_depth(axes: Axes, title: str, unit: str) -> None:
    axes.set_xscale("symlog", linthresh=10)
    axes.set(title=title, xlabel="layers", ylabel=unit, xlim=(0, None))
    last = axes.get_xlim()[1]
    ticks = [tick for tick in (0, 5, 10, 30, 100, 300, 1000, 3000) if tick <= last]
    axes.set_xticks(ticks, map(str, ticks))


def label_accuracy(axes: Axes, title: str) -> None:
    label_depth(axes, title, "correct")
    low, high = axes.get_ylim()
    axes.set_ylim(low - 0.02, min(high + 0.02, 1.002))  # So that one row is not a cliff.
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def draw_cosines(axes: Axes, cosines: npt.NDArray[Any], moment: str) -> None:
    image = axes.imshow(cosines, vmin=0, vmax=1, cmap="Blues", interpolation="nearest")
    axes.set(title=f"|cosine| {moment}", xlabel="held-out rows, by class", xticks=[], yticks=[])
    axes.figure.colorbar(image, ax=axes, shrink=0.8)
