"""The `--rho` option."""


def parse_rho(text: str | None) -> float | tuple[float, ...] | None:
    """One number, or one for each latent."""
    if text is None:
        return None
    try:
        values = tuple(map(float, text.split(",")))
    except ValueError:
        raise ValueError(
            f"--rho takes a number or a list such as 0.95,0.92, not {text!r}"
        ) from None
    return values if len(values) > 1 else values[0]
