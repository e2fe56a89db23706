"""The page of a certificate."""

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from lejepa._linalg import Covariances, covariances, whitener
from lejepa._metrics.certificate import Certificate
from lejepa._metrics.pairs import Pair
from lejepa._reports import certificate_text
from lejepa._reports.page import render_page

_PLOTTED_PAIRS = 50_000


def certificate_page(c: Certificate, pair: Pair, sources: dict[str, str]) -> str:
    # A plot needs fewer pairs, and all of them would take longer than the certificate did.
    h, h_next = (x[:: max(c.pairs // _PLOTTED_PAIRS, 1)] for x in pair)
    # After a refusal, the embedding's own correlations would only suggest a ρ to try.
    figure = None if c.reason else _figure(c, covariances(h, h_next))
    return render_page(
        "certificate.html",
        certificate=c,
        text=certificate_text,
        figure=figure,
        plotted=len(h),
        sources=sources,
    )


def _figure(c: Certificate, cov: Covariances) -> Figure:
    variances, axes = torch.linalg.eigh((cov.xx + cov.yy) / 2)
    live = slice(-(c.live or c.dim), None)
    white = axes[:, live] @ whitener(variances[live].diag())
    correlations = torch.linalg.eigvalsh(white.T @ (cov.xy + cov.xy.T) @ white / 2)
    assert c.rho is not None
    rho = float(np.max(c.rho))

    figure = Figure(figsize=(11, 3.4), layout="constrained")
    spread, steps, errors = figure.subplots(1, 3)
    _ranked(spread, variances, "Variance", {"1": 1})
    _ranked(steps, correlations, "Correlation within pairs", {"ρ": rho, "ρ²": rho**2})
    _bounds(errors, c)
    return figure


def _ranked(axes: Axes, values: Tensor, title: str, levels: dict[str, float]) -> None:
    axes.plot(range(1, len(values) + 1), values.flip(0), ".")
    for (label, level), style in zip(levels.items(), ("-", "--"), strict=False):
        axes.axhline(level, color="0.4", linestyle=style, linewidth=1, label=label)
    axes.set(title=title, xlabel="direction, by rank")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.legend()


def _bounds(axes: Axes, c: Certificate) -> None:
    values = {
        "constant encoder": c.live or c.dim,
        "upper limit": c.upper,
        "paper's bound": c.bound,
        "sharp bound": c.sharp_bound,
    }
    bars = axes.barh(list(values), list(values.values()), color=["0.7", "C1", "C0", "C0"])
    axes.bar_label(bars, fmt="%.3g", padding=3)
    axes.margins(x=0.25)
    axes.set(title="Recovery error")
