"""A ReduNet layer's work on g classes, in plain PyTorch. `cpu_layers` has the fast kernels."""

import torch
from torch import Tensor

from lejepa._kernels.backends import with_kernels
from lejepa._kernels.products import gram, inner_products

_with_kernels = with_kernels(cpu="cpu_layers")


def images(z: Tensor, matrices: Tensor, alpha: Tensor, classes: Tensor, measure: bool) -> Tensor:
    """`Operators.apply`, or with `measure` `Operators.norms`."""
    groups, height, dim = matrices.shape
    # The kernel checks no bounds, and a layer may come from a file.
    fits = height <= dim == z.shape[1] and alpha.shape == (groups,)
    if not (fits and z.dtype == matrices.dtype == alpha.dtype):
        raise ValueError("the network is damaged: a layer has the wrong shape or dtype")
    return apply_operators(z, matrices, alpha, classes, measure)


@_with_kernels
def apply_operators(
    z: Tensor, matrices: Tensor, alpha: Tensor, classes: Tensor, measure: bool
) -> Tensor:
    out = z.new_zeros((len(matrices), len(z)) if measure else z.shape)
    for j, matrix in enumerate(matrices):
        weights = (classes == j).to(z.dtype) if classes.ndim == 1 else classes[j]
        rows = weights.nonzero()[:, 0]
        image = inner_products(z[rows], matrix)
        if len(matrix) < z.shape[1]:  # Woodbury's form.
            image = (z[rows] - inner_products(image, matrix.T)) / alpha[j]
        if measure:
            out[j, rows] = image.norm(dim=1)
        else:
            out.index_add_(0, rows, image * weights[rows, None])
    return out


@_with_kernels
def grams(z: Tensor, counts: list[int]) -> Tensor:
    """XᵀX for each run X of `counts` rows of z."""
    return torch.stack([gram(rows.T) for rows in z.split(counts)])


@_with_kernels
def invert(gram: Tensor, alpha: Tensor) -> tuple[Tensor, Tensor]:
    """The inverses of the (g, d, d) positive definite αI + gram, and their float64 logdets."""
    shifted = gram.clone()
    shifted.diagonal(dim1=1, dim2=2).add_(alpha[:, None])
    factor, failed = torch.linalg.cholesky_ex(shifted)
    factor[failed > 0] = torch.nan
    logdets = 2 * factor.diagonal(dim1=1, dim2=2).double().log().sum(1)
    return torch.cholesky_inverse(factor).contiguous(), logdets
