"""From the rows of a text file or a sheet to a table."""

from collections.abc import Callable, Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from lejepa._files.cells import NUMBER, Cells
from lejepa._files.formats import Source, TableOptions
from lejepa._files.layout import Row, as_floats, decimal_mark, find_layout, padded
from lejepa._files.names import listed
from lejepa._files.table import Origin, Table, typed_table

MAX_COLUMNS = 2**16

# The line of each row of data, and the cells of each column.
Body: TypeAlias = tuple[Any, list[Cells]]


def trimmed_row(line: int, fields: list[str]) -> Row:
    cells = list(map(str.strip, fields))
    while cells and not cells[-1]:
        cells.pop()
    return Row(line, cells, len(fields))


def table_from_rows(
    source: Source,
    options: TableOptions,
    expected: int | None,
    separator: str,
    rows: Callable[[], Iterator[Row]],
    quick: Callable[[Row, int, str], Body | None] = lambda *_: None,
) -> Table:
    """`rows` starts again with each call. The `expected` number of samples settles a header.

    `quick` may give the body from its first row, the number of columns and the decimal mark.
    """
    path = source.path
    if not (head := _head(rows())):
        raise ValueError(f"{path} is empty")
    if max(row.fields for row in head) > MAX_COLUMNS:
        raise ValueError(f"{path} has more than the limit of {MAX_COLUMNS:,} columns; use .npy")
    layout = find_layout(head, separator)
    header, start, are_names = layout.header, layout.start, layout.starts_with_names
    if options.header is not None and (header is None or are_names is None):
        are_names = options.header if expected is None else None
    if are_names is None and expected is not None:
        are_names = sum(row.line > head[start].line for row in rows()) == expected
    if are_names is None:
        raise ValueError(
            f"{path}: line {head[start].line} may be a header or a sample; "
            "pass --header or --no-header"
        )
    notes = []
    if are_names:
        header, start = padded(head[start], layout.width), start + 1
        notes.append(f"{path}: read line {header.line} as the header")
    if start == len(head):
        raise ValueError(f"{path} has no rows of data")
    if above := [str(row.line) for row in head[:start] if not header or row.line != header.line]:
        notes.append(f"{path}: skipped the text above the table (line {listed(above)})")

    names = header.cells if header else [str(j + 1) for j in range(layout.width)]
    first = head[start]
    sample = (cell for row in head[start:] for cell in row.cells)
    decimal = options.decimal or decimal_mark(path, separator, sample)
    lines, cells = quick(first, len(names), decimal) or _any_rows(
        path, (row for row in rows() if row.line >= first.line), layout.width, len(names)
    )
    origin = Origin(source, np.asarray(lines), True, decimal, bool(options.decimal))
    table = typed_table(origin, names, cells, notes)
    if are_names:
        _refuse_repeated_header(table)
    return table


def _refuse_repeated_header(table: Table) -> None:
    """Files that were joined end to end repeat their header, which passes for a row of numbers."""
    numbered = [c for c in table.columns if c.values is not None and NUMBER.fullmatch(c.name)]
    if len(numbered) < 2 or (len(numbered) < 8 and all(c.kind == "whole" for c in numbered)):
        return
    rows = np.arange(len(table))
    for column, name in zip(numbered, as_floats([c.name for c in numbered]), strict=True):
        rows = rows[np.asarray(column.values)[rows] == name]
    if len(rows):
        raise ValueError(f"{table.origin.place(rows[0])} repeats the header; delete it")


def _head(rows: Iterator[Row]) -> list[Row]:
    """A hundred rows, or fewer if they are long."""
    head, size = [], 0
    for row in islice(rows, 100):
        head.append(row)
        size += min(sum(map(len, row.cells)), 2000)
        if size >= 20_000:
            break
    return head


def _any_rows(path: Path, rows: Iterator[Row], least: int, width: int) -> Body:
    lines, batches = [], []
    while batch := list(islice(rows, 2**20 // width)):
        for row in batch:
            if row.fields < least or len(row.cells) > width:
                raise ValueError(
                    f"{path}: line {row.line} ends after value {len(row.cells)}, "
                    f"where other rows have {width}"
                )
            lines.append(row.line)
        columns = zip_longest([""] * width, *(row.cells for row in batch), fillvalue="")
        batches.append([pa.array(column[1:], pa.string()) for column in columns])
    return lines, [pa.chunked_array(parts) for parts in zip(*batches, strict=True)]
