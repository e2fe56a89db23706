"""What `dynamics` returns."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class TimeFinding:
    """One thing that an embedding does in time. docs/dynamics.md lists the kinds."""

    kind: str
    message: str

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Dynamics:
    """The result of `dynamics`. Errors are standard errors, and times are in steps.

    With two arrays, a step is the time between the two sides of a pair, and `lag` is 1.

    Attributes:
        correlations: of each linear direction with itself `lag` steps later, slowest first.
        time_scales: the time in which each correlation would fall to 1/e; 0 if it is not positive.
        explained: the share of each direction that a function of slower ones predicts.
        latents: how many directions have a memory and are no function of slower ones.
        slowest: the correlation of the slowest function of the embedding that was found.
        period: that of the strongest oscillation, or None if there is none.
        marginal_distance: a lower bound on the squared Wasserstein distance from the whitened
            embedding to a Gaussian, as a share of the variance.
        step_distance: the same for its steps.
        memory: the correlation over two lags less the square of that over one, or None without
            consecutive steps. It is 0 if one step predicts two, and negative with momentum.
        suggested_lag: the lag at which the slowest direction's correlation is near 0.9.
        source: how the pairs were treated: "independent", "episodes", "overlapping" or "ordered".
        directions: the weights of the embedding's coordinates in each direction, for up to 16.
        curve_lags, curves: the correlations of the slowest directions at longer lags.
        quantiles: those of the whitened values and steps, beside the Gaussian's.
    """

    correlations: tuple[float, ...]
    correlation_errors: tuple[float, ...]
    time_scales: tuple[float, ...]
    time_scale_errors: tuple[float, ...]
    explained: tuple[float, ...]
    latents: int
    slowest: float
    slowest_error: float
    period: float | None
    marginal_distance: float
    step_distance: float
    memory: float | None
    memory_error: float | None
    suggested_lag: int
    findings: tuple[TimeFinding, ...]
    pairs: int
    dim: int
    lag: int
    source: str
    directions: tuple[tuple[float, ...], ...] = field(repr=False)
    curve_lags: tuple[int, ...] = field(repr=False)
    curves: tuple[tuple[float, ...], ...] = field(repr=False)
    quantiles: dict[str, tuple[float, ...]] = field(repr=False)

    @property
    def verdict(self) -> str:
        count = f"to be {self.latents} latent{'' if self.latents == 1 else 's'}"
        start = f"There {'seems' if self.latents == 1 else 'seem'} {count}"
        if self.findings:
            return f"{start}."
        return f"{start}, and nothing tells the data from Gaussian ones with one time scale."

    @property
    def overview(self) -> str:
        first, last = self.correlations[0], self.correlations[-1]
        span = f"{first:.4g}" if len(self.correlations) == 1 else f"{last:.4g} to {first:.4g}"
        apart = "one step" if self.lag == 1 else f"{self.lag} steps"
        return (
            f"{self.pairs:,} pairs of dimension {self.dim:,}, {apart} apart. The linear directions "
            f"correlate by {span}, and the slowest function found by {self.slowest:.4g} ± "
            f"{self.slowest_error:.2g}."
        )

    def __str__(self) -> str:
        return "\n".join([self.verdict, self.overview, *(f"- {found}" for found in self.findings)])
