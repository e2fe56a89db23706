"""Ways to ask the package for a number that a derivation predicts."""

import sympy as sp
import torch

import lejepa
from lejepa._metrics.hermite import gaussian_rule
from lejepa.worlds import World


def floats(matrix: sp.Matrix) -> torch.Tensor:
    return torch.from_numpy(sp.matrix2numpy(matrix, float))


def column(values) -> torch.Tensor:
    """One-dimensional samples as a float64 embedding of shape (B, 1)."""
    return torch.tensor([[float(value)] for value in values], dtype=torch.float64)


def line_sigreg(h: torch.Tensor, *rule) -> torch.Tensor:
    """`lejepa.sigreg` of a one-dimensional embedding, where `rule` is the knots and t_max."""
    return lejepa.sigreg(h, torch.ones(1, 1), *rule)


def gaussian_nodes(count: int, dim: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Gauss–Hermite points (countᵈⁱᵐ, dim) and their weights, exact below degree 2·count."""
    points, factors = (torch.cartesian_prod(*[v] * dim).view(-1, dim) for v in gaussian_rule(count))
    return points, factors.prod(1)


def latent_mean(alpha: float, function) -> torch.Tensor:
    """E function(z) under the package's generalised normal law, on a fine grid."""
    u = torch.linspace(-10, 10, 20_001, dtype=torch.float64)
    latents = World(latent="gennorm", alpha=alpha).from_gaussian(u)
    return function(latents) @ (-u * u / 2).softmax(0)
