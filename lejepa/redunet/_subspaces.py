"""The nearest-subspace classifier."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from lejepa._kernels.products import gram
from lejepa._kernels.threads import in_parallel

_USUAL_COMPONENTS = 10


def principal_axes(rows: Tensor, most: int | None = None) -> Tensor:
    """The leading right singular vectors of the uncentred rows, as rows; none past their rank."""
    few_rows = len(rows) < rows.shape[1]
    values, vectors = torch.linalg.eigh(gram(rows if few_rows else rows.T))
    rank = int((values > torch.finfo(rows.dtype).eps ** (2 / 3) * values[-1]).sum())
    axes = vectors.T[-min(rank, most or rank) :]
    return normalize(axes @ rows) if few_rows else axes


def class_subspaces(z: Tensor, counts: list[int], components: int | None) -> Tensor:
    """The (k, components, d) leading axes of each class. Those past its rank are zero."""
    if components is None:
        # Subspaces that filled most of the features' span could not tell the classes apart.
        components = max(len(principal_axes(z, 2 * _USUAL_COMPONENTS)) // 2, 1)
    axes = in_parallel(lambda rows: principal_axes(rows, components), z.split(counts))
    bases = z.new_zeros(len(counts), components, z.shape[1])
    for basis, leading in zip(bases, axes, strict=True):
        basis[: len(leading)] = leading
    return bases
