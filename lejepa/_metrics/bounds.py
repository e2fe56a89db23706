"""Theorem 3: bounds on the least E‖h − Qz‖² over orthogonal Q, for an encoder with E h = 0.

With ε = ‖Cov h − I‖_F and δ = E‖h(z′) − h(z)‖² − 2(1 − ρ)·tr Cov h.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass


def nonlinear_allowance(delta: float, rho: float) -> float:
    """D = δ/(2ρ(1 − ρ)), the most variance that h can have outside its linear part."""
    return delta / (2 * rho * (1 - rho))


@dataclass(frozen=True)
class TimeScales:
    """Theorem 5's D, for k outputs and latents whose correlations are ρ₁ ≥ ρ₂ ≥ …

    δ is measured at ρₖ. With one ρ for all, this is `nonlinear_allowance`.

    Attributes:
        rhos: ρ₁ to ρₖ. Faster latents can only raise δ.
    """

    rhos: Sequence[float]

    @property
    def gap(self) -> float:
        """γ = ρₖ − ρ₁², by which the fastest output is slower than any nonlinear function."""
        return self.rhos[-1] - self.rhos[0] ** 2

    @property
    def offset(self) -> float:
        """What to add to δ at ρₖ, so that a perfect encoder scores 0."""
        return 2 * sum(rho - self.rhos[-1] for rho in self.rhos)

    def slack(self, epsilon: float) -> float:
        """How far an encoder can lower δ by giving the slow latents more than unit variance."""
        return 2 * epsilon * math.hypot(*(rho - self.rhos[-1] for rho in self.rhos))

    def allowance(self, delta: float, epsilon: float = 0) -> float:
        """D, from a δ that includes the offset."""
        return (delta + self.slack(epsilon)) / (2 * self.gap)


def paper_bound(D: float, epsilon: float) -> float:
    """D + (ε + D)², from Klindt, LeCun and Balestriero (arXiv 2605.26379)."""
    return D + (epsilon + D) ** 2


def sharp_bound(D: float, epsilon: float) -> float:
    """D + (1 − √(1 − s))² while s = ε + D ≤ 1, which is attained; past that, `paper_bound`."""
    return D + _singular_value_gap(epsilon + D) ** 2


def root_bound(D: float, epsilon: float) -> float:
    """A bound that grows as 2D where `sharp_bound` grows as D².

    Write h = Mz + r. The singular values of M are within √D, in norm, of the roots of the
    eigenvalues of Cov h = MMᵀ + Cov r, because (√c − √m)² ≤ c − m for 0 ≤ m ≤ c.
    """
    return D + (_singular_value_gap(epsilon) + math.sqrt(D)) ** 2


def _singular_value_gap(s: float) -> float:
    """The most that ‖σ − 1‖ can be when ‖σ² − 1‖ ≤ s."""
    return s / (1 + math.sqrt(max(1 - s, 0)))
