"""The tables of `dynamics`, for the terminal and for reports."""

from lejepa._metrics.dynamics import Dynamics

HEADER = ("direction", "correlation", "time scale (steps)", "explained by slower ones")
_SLOWEST_SHOWN, _FASTEST_SHOWN = 12, 3


def directions(d: Dynamics) -> list[tuple[str, ...]]:
    """A row for each direction, or for the slowest and the fastest of many."""
    rows: list[tuple[str, ...]] = [
        (
            str(rank + 1),
            f"{d.correlations[rank]:.4g} ± {d.correlation_errors[rank]:.2g}",
            f"{d.time_scales[rank]:.3g} ± {d.time_scale_errors[rank]:.2g}",
            f"{d.explained[rank]:.0%}",
        )
        for rank in range(len(d.correlations))
    ]
    if len(rows) > _SLOWEST_SHOWN + _FASTEST_SHOWN + 1:
        rows[_SLOWEST_SHOWN:-_FASTEST_SHOWN] = [("…", "", "", "")]
    return rows


def figures(d: Dynamics) -> list[tuple[str, str, str]]:
    """The name, value and meaning of each other figure."""
    rows = [
        ("marginal_distance", f"{d.marginal_distance:.2g}", "values' distance from Gaussian"),
        ("step_distance", f"{d.step_distance:.2g}", "steps' distance from Gaussian"),
        ("suggested_lag", str(d.suggested_lag), "where the slowest correlation is near 0.9"),
    ]
    if d.memory is not None:
        value = f"{d.memory:.2g} ± {d.memory_error:.2g}"
        rows.append(("memory", value, "0 if one step predicts two"))
    return rows
