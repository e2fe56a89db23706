"""The wording of `lejepa redunet`'s results, for the terminal and the page."""

from typing import Any

from lejepa.redunet._network import Network


def built_summary(network: Network, result: dict[str, Any]) -> list[tuple[str, str]]:
    stop = "the limit" if network.n_layers_ == network.max_layers else "converged"
    summary = [
        ("network", f"{type(network).__name__}, {network.n_bytes_ / 1e6:,.2f} MB"),
        ("built from", f"{result['training_rows']:,} rows in {len(network.classes_)} classes"),
        ("layers", f"{network.n_layers_} ({stop})"),
        ("rate reduction", f"{network.objective_[0]:.2f} → {network.objective_[-1]:.2f} nats"),
    ]
    if accuracy := result["accuracy_by_depth"]:
        summary += [
            ("held-out accuracy", f"{accuracy[-1]:.1%} of {result['held_out_rows']:,} rows"),
            ("with no layers", f"{accuracy[0]:.1%}"),
        ]
    return summary


def applied_summary(result: dict[str, Any]) -> list[tuple[str, str]]:
    summary = [("classified", f"{len(result['predictions']):,} rows")]
    if result["accuracy"] is not None:
        summary.append(("accuracy", f"{result['accuracy']:.1%}"))
    return summary
