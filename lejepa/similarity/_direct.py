"""A short cut to CKA for ordinary float32 layers on the CPU, when no gradient is wanted.

It reads no values beforehand and centres in float32. If the sums then show bad input, or too
few digits, it gives None, and `_hsic` does the work or names the fault. Small arrays are finished
in NumPy, whose calls cost a fraction of torch's.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import accumulate, pairwise
from operator import iadd
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt
import torch
from torch import Tensor

from lejepa._inputs import Array, as_tensor
from lejepa._kernels.products import inner_products
from lejepa._kernels.tracing import is_traced, is_transformed
from lejepa._linalg import LONGEST_SUM
from lejepa.similarity._gram import Tile, upper_tiles
from lejepa.similarity._hsic import hsic_from_sums, is_precise
from lejepa.similarity._threads import map_jobs

Values: TypeAlias = npt.NDArray[Any]

# The most entries of scatter matrices that are held, and the most terms of a float32 sum.
_MAX_HELD, _MAX_TERMS = 1 << 26, 1 << 15
_MAX_RBF_ENTRIES = 1 << 20
# A float32 mean is accurate enough up to this many deviations from 0, or as many as there are
# samples: the debiased estimator feels its error in proportion to 1/n.
_MAX_OFFSET = 1000
# NumPy multiplies up to this many pairs on one thread. Its own pool of threads would fight torch's.
_SMALL_PRODUCT = 1 << 16
# Up to the first, symmetry saves less than it costs. Up to the second, layers are stacked.
_WHOLE_SAMPLES, _STACKED_SAMPLES = 160, 384
# The most entries in a tile of all layers' kernel matrices together.
_TILE_ENTRIES = 1 << 23


class _Sums(NamedTuple):
    """For L kernel matrices: Σ KᵢⱼLᵢⱼ, (L, L), and the row sums, (L, n), or None if those are 0.

    Both leave the diagonals out for the debiased estimator. `variances` are the layers' totals.
    """

    totals: Values
    rows: Values | None
    variances: Values


_Route: TypeAlias = Callable[[list[Tensor], list[Tensor], bool], _Sums]


def direct_cka(
    xs: Sequence[Array], ys: Sequence[Array], kernel: str, debiased: bool, bandwidth: float
) -> Tensor | None:
    """The (len(xs), len(ys)) scores, or None where the short cut does not apply."""
    given = {id(x): x for x in (*xs, *ys)}
    if not all(map(_is_ordinary, given.values())) or is_transformed():
        return None
    layers = [as_tensor("a layer", x).detach() for x in given.values()]
    (n, *others), widths = {x.shape[0] for x in layers}, [x.shape[1] for x in layers]
    if others or not (route := _route(n, widths, kernel, bandwidth)):
        return None
    with np.errstate(all="ignore"):
        means = [x.mean(0, dtype=torch.float32) for x in layers]
        totals, rows, variances = route(layers, means, debiased)
        if rows is None:
            hsic = totals / (n - 1) ** 2
        else:
            sums = rows.sum(1)
            hsic = hsic_from_sums(totals, _products(rows, rows), sums[:, None] * sums, n, debiased)
        own = hsic.diagonal()
        offsets = (np.square(mean.numpy()).sum() for mean in means)
        limit = min(_MAX_OFFSET, n) ** 2
        if not (
            is_precise(own.tolist(), (totals.diagonal() / n**2).tolist(), kernel)
            and all(a < limit * b for a, b in zip(offsets, variances, strict=True))
        ):
            return None
    places = {key: place for place, key in enumerate(given)}
    left, right = ([places[id(x)] for x in side] for side in (xs, ys))
    scores = (hsic / np.sqrt(own[:, None] * own)).take(left, 0).take(right, 1)
    return torch.from_numpy(scores.clip(-1 if debiased else 0, 1))


def _is_ordinary(x: Array) -> bool:
    if isinstance(x, np.ndarray):
        return x.ndim == 2 and x.size > 0 and x.dtype in (np.float32, np.float16)
    return (
        isinstance(x, Tensor)
        and x.ndim == 2
        and x.numel() > 0
        and x.is_cpu
        and x.dtype in (torch.float32, torch.float16, torch.bfloat16)
        and not ((x.requires_grad and torch.is_grad_enabled()) or is_traced(x))
    )


def _route(n: int, widths: list[int], kernel: str, bandwidth: float) -> _Route | None:
    count, total = len(widths), sum(widths)
    if n < 4 or max(n, *widths) > _MAX_TERMS or not 0 < bandwidth < math.inf:
        return None
    if kernel == "rbf" and count * n * n <= _MAX_RBF_ENTRIES:
        return partial(_whole_sums, bandwidth=bandwidth)
    if kernel != "linear":
        return None
    if n <= min(total, _WHOLE_SAMPLES) and count <= 2:
        return partial(_whole_sums, bandwidth=None)
    # With more than two layers, the scatter matrices of `_hsic` do about half as much.
    if n <= (total if count <= 2 else total / 2):
        return _sample_sums
    return _feature_sums if count <= 2 and total**2 <= _MAX_HELD else None


def _strips(size: int) -> Iterator[slice]:
    """A symmetric matrix is computed in strips of columns, each down to its diagonal block."""
    step = 192 if size > 1024 else 64 if 128 < size <= 512 else 128
    return (slice(start, min(start + step, size)) for start in range(0, size, step))


def _products(a: Values, b: Values) -> Values:
    """`a @ b.T`."""
    if a.size * len(b) <= _SMALL_PRODUCT:
        return a @ b.T
    return inner_products(torch.from_numpy(a), torch.from_numpy(b)).numpy()


def _buffer(*shape: int) -> Tensor:
    # Rows that lie a power of two apart would share a few lines of the cache.
    padded = np.empty((*shape[:-1], shape[-1] + 16), np.float32)
    return torch.from_numpy(padded[..., : shape[-1]])


def _centred(layers: Sequence[Tensor], means: Sequence[Tensor], rows: slice) -> Tensor:
    """These rows of layers of one shape: a matrix for one layer, and otherwise a stack."""
    stack = _buffer(len(layers), rows.stop - rows.start, layers[0].shape[1])
    for x, mean, target in zip(layers, means, stack, strict=True):
        torch.sub(x[rows], mean, out=target)
    return stack.squeeze(0)


def _tile_totals(
    layers: list[Tensor], means: list[Tensor], tile: Tile, diagonals: Values
) -> Values:
    """Σ KᵢⱼLᵢⱼ over a tile and its mirror image. Diagonal entries go to `diagonals` instead."""
    (rows, columns), count = tile, len(layers)
    height, width = rows.stop - rows.start, columns.stop - columns.start
    parts = [(slice(0, height), slice(0, width))]
    if rows == columns:
        parts = [(slice(0, strip.stop), strip) for strip in _strips(width)]
    edges = [0, *accumulate(down.stop * (across.stop - across.start) for down, across in parts)]
    entries = np.empty((count, edges[-1] + -edges[-1] % LONGEST_SUM), np.float32)
    entries[:, edges[-1] :] = 0
    pieces = [
        entries[:, first:last].reshape(count, down.stop, -1)
        for (down, _), (first, last) in zip(parts, pairwise(edges), strict=True)
    ]
    # A stack of small layers gives each thread whole products.
    stackable = len(layers[0]) <= _STACKED_SAMPLES and len({x.shape for x in layers}) == 1
    size = 2 * torch.get_num_threads() if stackable else 1
    for group in (slice(start, start + size) for start in range(0, count, size)):
        left = _centred(layers[group], means[group], rows)
        right = left if rows == columns else _centred(layers[group], means[group], columns)
        for (down, across), piece in zip(parts, pieces, strict=True):
            product = inner_products(left[..., down, :], right[..., across, :])
            torch.from_numpy(piece[group])[:] = product

    for (_, strip), piece in zip(parts, pieces, strict=True) if rows == columns else ():
        diagonal = np.einsum("lii->li", piece[:, strip])
        diagonals[:, rows][:, strip], diagonal[:] = diagonal, 0
        piece[:, strip] *= 0.5**0.5  # This block holds its mirror image already.
    runs = torch.from_numpy(entries).view(count, -1, LONGEST_SUM).transpose(0, 1)
    return 2 * inner_products(runs, runs).numpy().sum(0, np.float64)


def _sample_sums(layers: list[Tensor], means: list[Tensor], debiased: bool) -> _Sums:
    """From the upper halves of the n × n kernel matrices."""
    n, width = len(layers[0]), sum(x.shape[1] for x in layers)
    step = math.ceil(n / math.ceil(n / min(math.isqrt(_TILE_ENTRIES // len(layers)), 1024)))
    tiles, diagonals = upper_tiles(n, step), np.empty((len(layers), n))
    job = np.errstate(all="ignore")(lambda i: _tile_totals(layers, means, tiles[i], diagonals))
    costs = [step**2 * width * (0.6 if rows == columns else 1) for rows, columns in tiles]
    totals = reduce(iadd, map_jobs(job, costs))
    variances = diagonals.sum(1) / n
    if debiased:  # A centred kernel's rows sum to 0, so to minus the diagonal without it.
        return _Sums(totals, -diagonals, variances)
    return _Sums(totals + _products(diagonals, diagonals), None, variances)


def _feature_sums(layers: list[Tensor], means: list[Tensor], debiased: bool) -> _Sums:
    """From the upper half of the scatter matrix of the layers side by side."""
    n = layers[0].shape[0]
    *starts, width = 0, *accumulate(x.shape[1] for x in layers)
    strips, diagonals = list(_strips(width)), np.empty((len(layers), n))
    # Each thread sums a share of the rows, if there is room for all their sums.
    shares = min(torch.get_num_threads(), -(-n // LONGEST_SUM), _MAX_HELD // width**2)

    @np.errstate(all="ignore")
    def scatter(share: int) -> Values:
        upper, end = np.zeros((width, width), np.float32), n * (share + 1) // shares
        for start in range(n * share // shares, end, LONGEST_SUM):
            rows = slice(start, min(start + LONGEST_SUM, end))
            block = _buffer(rows.stop - start, width)
            for x, mean, first in zip(layers, means, starts, strict=True):
                torch.sub(x[rows], mean, out=block.narrow(1, first, x.shape[1]))
            columns = block.numpy().T
            for strip in strips:
                upper[: strip.stop, strip] += _products(columns[: strip.stop], columns[strip])
            for place, part in enumerate(np.split(columns, starts[1:]) if debiased else ()):
                diagonals[place, rows] = np.einsum("ji,ji->i", part, part)
        return upper

    upper = reduce(iadd, map_jobs(scatter, [n / shares * width**2 / 2] * shares))
    variances = np.add.reduceat(upper.diagonal(), starts, dtype=np.float64) / n
    squares = np.square(upper, out=upper)
    for strip in strips:
        squares[strip, strip] *= 0.5  # These blocks hold their mirror images already.
    totals = np.add.reduceat(np.add.reduceat(squares, starts, 1), starts, 0, np.float64)
    totals = totals + totals.T
    if debiased:
        return _Sums(totals - _products(diagonals, diagonals), -diagonals, variances)
    return _Sums(totals, None, variances)


def _whole_sums(
    layers: list[Tensor], means: list[Tensor], debiased: bool, bandwidth: float | None
) -> _Sums:
    """From whole kernel matrices. A bandwidth of None means the linear kernel."""
    count, n = len(layers), layers[0].shape[0]
    kernels, variances = np.empty((count, n, n)), np.empty(count)
    for place, (x, mean) in enumerate(zip(layers, means, strict=True)):
        points = (x - mean).numpy()
        linear = _products(points, points)
        variances[place] = linear.trace() / n
        kernels[place] = linear if bandwidth is None else _rbf_kernel(linear, bandwidth)
    flat = kernels.reshape(count, -1)
    if debiased:
        flat[:, :: n + 1] = 0
    return _Sums(_products(flat, flat), kernels.sum(2), variances)


def _rbf_kernel(linear: Values, bandwidth: float) -> Values:
    """NaN if the median distance is lost in the rounding of the norms."""
    norms, middle = linear.diagonal() / 2, linear.size // 2
    halves = norms + norms[:, None] - linear
    ranked = np.partition(halves.ravel(), middle)
    below = ranked[middle] if linear.size % 2 else ranked[:middle].max()
    variance = (float(below) + float(ranked[middle])) * bandwidth**2
    resolved = variance > max(2e-2 * norms.mean(), 1e-25)
    return np.exp(halves * np.float32(-1 / variance if resolved else np.nan))
