"""The figure and the page of `dynamics`. Other pages can include dynamics_section.html."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lejepa._metrics.dynamics import Dynamics
from lejepa._metrics.dynamics.redundancy import EXPLAINED
from lejepa._reports import dynamics_text
from lejepa._reports.page import render_page


def dynamics_page(d: Dynamics, name: str) -> str:
    return render_page("dynamics.html", name=name, **dynamics_context(d))


def dynamics_context(d: Dynamics) -> dict[str, object]:
    """What dynamics_section.html needs."""
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    correlations, *curves, quantiles = figure.subplots(1, 2 + (len(d.curve_lags) > 1))
    _correlations(correlations, d)
    for axes in curves:
        _curves(axes, d)
    _quantiles(quantiles, d)
    return {"dynamics": d, "dynamics_figure": figure, "dynamics_text": dynamics_text}


def _correlations(axes: Axes, d: Dynamics) -> None:
    values, errors = np.array(d.correlations), 2 * np.array(d.correlation_errors)
    ranks, redundant = np.arange(1, len(values) + 1), np.array(d.explained) >= EXPLAINED
    for shown, style, label in (~redundant, ".", None), (redundant, "x", "function of slower ones"):
        if shown.any():
            axes.errorbar(ranks[shown], values[shown], errors[shown], fmt=style, label=label)
    axes.axhline(d.slowest, color="0.4", linewidth=1, label="slowest function")
    axes.axhline(d.slowest**2, color="0.4", linewidth=1, linestyle="--", label="its square")
    axes.set(title="Correlation within pairs", xlabel="direction", xlim=(0.5, len(values) + 0.5))
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.legend(fontsize=8)


def _curves(axes: Axes, d: Dynamics) -> None:
    lags = np.geomspace(d.curve_lags[0], d.curve_lags[-1])
    for rank, curve in enumerate(d.curves):
        axes.plot(d.curve_lags, curve, "o", color=f"C{rank}", label=f"direction {rank + 1}")
        axes.plot(lags, max(curve[0], 0) ** (lags / d.lag), color=f"C{rank}", linewidth=1)
    axes.set(title="Correlation at longer lags", xlabel="lag, in steps", xscale="log")
    axes.legend(fontsize=8)


def _quantiles(axes: Axes, d: Dynamics) -> None:
    gaussian = d.quantiles["Gaussian"]
    axes.plot(gaussian, gaussian, color="0.4", linewidth=1)
    for name in "values", "steps":
        axes.plot(gaussian, d.quantiles[name], ".", markersize=3, label=name)
    axes.set(title="Q–Q of the whitened embedding", xlabel="Gaussian", ylabel="observed")
    axes.legend(fontsize=8)
