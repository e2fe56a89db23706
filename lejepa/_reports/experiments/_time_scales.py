"""What `timescales` and `steering` share: R² of each method against the ratio of time scales."""

import pandas as pd
from matplotlib.axes import Axes

from lejepa._experiments._methods import METHODS


def curves(runs: pd.DataFrame) -> pd.DataFrame:
    """The mean R² of each method, by ratio."""
    return runs.groupby(["ratio", "method"]).r2_hz.mean(skipna=False).unstack().filter(METHODS)


def draw(axes: Axes, runs: pd.DataFrame) -> None:
    for method, curve in curves(runs).items():
        index = list(METHODS).index(method)
        axes.plot(curve, f"C{index}{'sv^o'[index]}-", markersize=4, linewidth=1, label=method)
    axes.axvline(2, color="0.4", linestyle="--", linewidth=1, label="Theorem 5's threshold")
    ratios = sorted(runs.ratio.unique())
    axes.set(xscale="log", xlabel="ratio of the time scales", ylabel="R²(h→z)", ylim=(0, 1.04))
    axes.set_xticks(ratios, [f"{ratio:g}" for ratio in ratios])
    axes.minorticks_off()
