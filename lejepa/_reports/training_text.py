"""A run in words, for the terminal and for its report."""

from lejepa._reports import certificate_text
from lejepa._training.run import Run


def title(run: Run) -> str:
    world, pairs = run.config.world, run.config.pairs or {}
    data = f"the {world.mixing} world" if world else f"{pairs['training']:,} pairs"
    names = {"lejepa": "LeJEPA", "whitening": "Whitening", "infonce": "InfoNCE"}
    names["transition"] = "Transition loss"
    return f"{names[run.config.recipe.objective]} on {data}, N = {run.config.dim}, seed {run.seed}"


def verdict(run: Run) -> str:
    if run.certificate:
        return certificate_text.verdict(run.certificate)
    if run.config.world:
        return "No certificate: the latents are not Gaussian, so Theorem 3 does not apply."
    return "No certificate: that needs rho, the correlation of the latents within a pair."


def figures(run: Run) -> list[tuple[str, str, str]]:
    """The name, value and meaning of each headline figure of a run in a world."""
    assert run.recovery
    rows = [
        (
            "R² (h → z)",
            f"{run.recovery.r2_hz:.6f}",
            "share of the latents that h explains linearly",
        ),
        (
            "orthogonality error",
            f"{run.recovery.orthogonality_error:.3g}",
            "how far that map is from a rotation",
        ),
        (
            "recovery error",
            f"{run.recovery.error:.3g}",
            "mean squared distance to the best rotation",
        ),
    ]
    for certificate, how in ((run.certificate, "without"), (run.certificate_with_latents, "with")):
        if certificate and certificate.consistent:
            rows.append(
                (
                    "certified limit",
                    f"{certificate.upper:.3g}",
                    f"Theorem 3, {how} the true latents",
                )
            )
    return rows
