"""Theorem 3 from samples: debiased estimates, and an upper confidence limit on the error."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from lejepa._arguments import require_proper_share
from lejepa._inputs import Array, as_matrix, require_finite, require_same_rows, require_width
from lejepa._linalg import column_mean
from lejepa._metrics import bounds
from lejepa._metrics.estimates import Mean, covariance_distance, pair_excess
from lejepa._metrics.recovery import require_enough_to_fit

# Each test of the assumptions rejects sound data about this often.
_CONTRADICTION_LEVEL = 5e-4
# The limits rest on the central limit theorem.
MIN_PAIRS = 30
# With latents, a linear encoder leaves no sampling error to cover the rounding of ε.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Certificate:
    """The result of `certify`. The three bounds are infinite when `consistent` is false.

    Attributes:
        epsilon: a debiased estimate of ‖Cov h − I‖_F.
        delta: an unbiased estimate of E‖h′ − h‖² − 2(1 − ρ)·tr Cov h. Noise can make it negative.
        D: delta/(2ρ(1 − ρ)).
        bound: an estimate of the paper's bound, D + (ε + D)².
        sharp_bound: an estimate of the sharp bound.
        upper: an upper confidence limit on the recovery error of h − E h. Quote this one.
        consistent: false when the data contradict the stated ρ.
        contradiction: why `consistent` is false, or None.
        informative: whether `upper` is below N, the error of an encoder that always returns 0.
        mean_norm: ‖mean of h‖. Its square adds to the error of the uncentred embedding.
    """

    epsilon: float
    delta: float
    D: float
    bound: float
    sharp_bound: float
    upper: float
    consistent: bool
    contradiction: str | None
    informative: bool
    mean_norm: float
    rho: float
    confidence: float
    pairs: int
    dim: int


@torch.no_grad()
def certify(
    h: Array,
    h_next: Array,
    rho: float,
    *,
    latents: tuple[Array, Array] | None = None,
    confidence: float = 0.95,
) -> Certificate:
    """Bound how far an embedding is from a rotation of the true latents, without seeing them.

    It assumes N Gaussian latents, an Ornstein–Uhlenbeck step of correlation `rho` between the two
    rows of a pair, and independent pairs that the encoder was not trained on. `upper` is Theorem 3
    at upper confidence limits of δ and ε. `latents=(z, z_next)` removes the sampling noise of the
    linear part of h, which tightens it greatly for a good encoder.

    Shape:
        h, h_next and each of the latents: (S, N), with S ≥ 30. With latents, also S ≥ 2N.
    """
    require_proper_share(rho=rho)
    if not 0.5 <= confidence < 1:
        raise ValueError(f"confidence must be at least 0.5 and below 1, not {confidence}")
    h, h_next, *known = _matrices(h, h_next, latents)
    pair, latent_pair = (h, h_next), (known[0], known[1]) if known else None
    pairs, dim = h.shape

    excess = pair_excess(pair, rho)
    contradiction = _too_alike(excess, rho)
    if latent_pair:
        excess = pair_excess(pair, rho, latent_pair)
        contradiction = _wrong_latents(latent_pair, rho) or contradiction or _too_alike(excess, rho)
    distance = covariance_distance(pair, latent_pair)
    D = bounds.nonlinear_allowance(excess.value, rho)

    bound = sharp_bound = upper = math.inf
    if not contradiction:
        bound = bounds.paper_bound(max(D, 0), distance.value)
        sharp_bound = bounds.sharp_bound(max(D, 0), distance.value)
        # The two limits share the risk. A negative estimate of δ is luck, and earns nothing.
        risk = (1 - confidence) / 2
        limits = (
            bounds.nonlinear_allowance(max(excess.value, 0) + excess.margin(risk), rho),
            distance.upper(risk) + _ROUNDING,
        )
        upper = max(sharp_bound, min(bounds.sharp_bound(*limits), bounds.root_bound(*limits)))
    return Certificate(
        epsilon=distance.value,
        delta=excess.value,
        D=D,
        bound=bound,
        sharp_bound=sharp_bound,
        upper=upper,
        consistent=contradiction is None,
        contradiction=contradiction,
        informative=upper < dim,
        mean_norm=float((column_mean(h) + column_mean(h_next)).norm()) / 2,
        rho=rho,
        confidence=confidence,
        pairs=pairs,
        dim=dim,
    )


def _matrices(h: Array, h_next: Array, latents: tuple[Array, Array] | None) -> list[Tensor]:
    given = {"h": h, "h_next": h_next}
    if latents is not None:
        if len(latents) != 2:
            raise ValueError("latents must be the pair (z, z_next)")
        given |= {"z": latents[0], "z_next": latents[1]}
    matrices = {name: as_matrix(name, x, MIN_PAIRS) for name, x in given.items()}
    require_same_rows(**matrices)
    require_width(**matrices)
    if len({x.shape[1] for x in matrices.values()}) > 1:
        widths = ", ".join(f"{name} has {x.shape[1]}" for name, x in matrices.items())
        raise ValueError(f"the numbers of features (columns) differ: {widths}")
    if latents is not None:
        require_enough_to_fit(*matrices["h"].shape)
    for name, x in matrices.items():
        require_finite(name, x)
    return [x.to(matrices["h"].device) for x in matrices.values()]


def _too_alike(excess: Mean, rho: float) -> str | None:
    if excess.value + excess.margin(_CONTRADICTION_LEVEL) >= 0:
        return None
    return (
        f"the pairs are more alike than any encoder can make them at rho = {rho} "
        f"(delta = {excess.value:.3g} ± {excess.error:.2g}); "
        "rho is too low, or the encoder was trained on these pairs"
    )


def _wrong_latents(latents: tuple[Tensor, Tensor], rho: float) -> str | None:
    """The noise is only removed rightly if the latents are what the theorem takes them to be."""
    excess = pair_excess(latents, rho)
    if abs(excess.value) > excess.margin(_CONTRADICTION_LEVEL / 2):
        return f"the given latents do not correlate by rho = {rho}"
    distance = covariance_distance(latents)
    if distance.exceeds_noise():
        return f"the covariance of the given latents is not I (it is off by {distance.value:.3g})"
    return None
