"""Pairs for training, from two files."""

import torch
from torch import Tensor

from lejepa._files import episode_names as named
from lejepa._files.arrays import read_matched
from lejepa._files.formats import TableOptions, split_source
from lejepa._files.matching import Matching


def read_pairs(
    first: str, second: str, options: TableOptions
) -> tuple[tuple[Tensor, Tensor], list[str] | None]:
    """The two arrays, and the names of their features if they come from tables."""
    matching = Matching(options=options)
    x, x_next = read_matched(first, second, matching=matching, keep_bytes=True)
    source = split_source(first)
    if source.format.is_table and x.shape == x_next.shape:
        leads_on = (x_next[:-1] == x[1:]).flatten(1).all(1)
        if leads_on.any() and (crossing := _episode_ends(first, options, len(x)) & leads_on).any():
            raise ValueError(
                f"row {int(crossing.nonzero()[0])} (counting from 0) pairs the end of one episode "
                "with the start of the next; give the table as it was before the shift, with "
                "lejepa train --episodes FILE"
            )
    return (x, x_next), matching.columns


def _episode_ends(source: str, options: TableOptions, rows: int) -> Tensor:
    """Whether the next row of a table is of another episode."""
    from lejepa._files.episode_tables import episode_labels  # Arrow is slow to import.

    table = split_source(source).read(options, rows)
    if not (columns := [c for c in table.columns if named.EPISODE.fullmatch(c.name)]):
        return torch.zeros(rows - 1, dtype=torch.bool)
    labels = episode_labels(columns)
    return torch.from_numpy(labels[1:] != labels[:-1])
