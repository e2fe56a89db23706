"""Some rows of a stack of slices, read a block at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lejepa._kernels.products import inner_products
from lejepa._linalg import centred, column_mean, row_blocks
from lejepa._metrics.diagnosis.evidence import Values

_PART_ELEMENTS = 2**23
# Narrow rows widen to this when they are projected.
PROJECTED_WIDTH = 256


@dataclass(frozen=True)
class Sample:
    """The rows `index[i]` of `h[slices[i]]`, in order. `advance` counts the rows that are read."""

    h: Tensor
    slices: Values
    index: Values
    advance: Callable[[int], None]

    @classmethod
    def whole(cls, h: Tensor, advance: Callable[[int], None]) -> "Sample":
        return cls(h, np.arange(len(h)), np.tile(np.arange(h.shape[1]), (len(h), 1)), advance)

    @property
    def rows(self) -> int:
        return self.index.shape[1]

    @property
    def width(self) -> int:
        return self.h.shape[2]

    def only(self, members: Values) -> "Sample":
        return replace(self, slices=self.slices[members], index=self.index[members])

    def without(self, unwanted: Values) -> Iterator[tuple[Values, "Sample"]]:
        """The slices without these rows, in stacks of equal length, each with its members."""
        counts = unwanted.sum(1)
        for count in np.unique(counts):
            members = np.flatnonzero(counts == count)
            index = self.index[members][~unwanted[members]].reshape(len(members), -1)
            yield members, replace(self, slices=self.slices[members], index=index)

    def read(self, rows: slice, columns: slice = slice(None)) -> Tensor:
        """(slices, rows, columns), on the CPU."""
        if self.index.shape == self.h.shape[:2]:
            return self.h[:, rows, columns].cpu()
        return self.h[self.slices[:, None], self.index[:, rows], columns].cpu()

    def parts(self) -> Iterator[Tensor]:
        """The rows, some tens of megabytes at a time."""
        step = _PART_ELEMENTS // self.width
        for start in range(0, self.rows, step):
            part = self.read(slice(start, start + step))
            self.advance(len(part) * part.shape[1])
            yield part

    def blocks(self) -> Iterator[Tensor]:
        width = max(self.width, PROJECTED_WIDTH)
        return (part[:, rows] for part in self.parts() for rows in row_blocks(part.shape[1], width))

    def mean(self) -> Values:
        # Measured from the first row, so that it stays exact for a constant column.
        first = self.read(slice(1)).double().flatten()
        sides = (part.transpose(0, 1).flatten(1) for part in self.parts())
        mean = first + sum((column_mean(x) - first) * (len(x) / self.rows) for x in sides)
        return mean.view(-1, self.width).numpy()

    def square_distances(self, points: Values) -> Values:
        return self.map(lambda block: less(block, points).square_().sum(2))

    def map(self, function: Callable[[Tensor], Tensor]) -> Values:
        """The function of each row: (slices, rows, ...)."""
        # Small results kept between large temporaries would fragment the heap.
        start, result = 0, None
        for block in self.blocks():
            part = function(block)
            if result is None:
                result = part.new_empty(len(part), self.rows, *part.shape[2:])
            result[:, start : start + part.shape[1]] = part
            start += part.shape[1]
        assert result is not None
        return result.numpy()


def less(block: Tensor, points: Values) -> Tensor:
    """Each slice's rows less that slice's point, in float64."""
    return centred(block, torch.from_numpy(points)[:, None])


def products(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b.mT` of stacks. A large slice comes alone, and matrices have the faster routine."""
    return inner_products(a[0], b[0])[None] if len(a) == 1 else inner_products(a, b)
