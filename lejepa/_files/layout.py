"""What the first rows of a text table or a sheet say about its header and its decimal mark."""

import re
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lejepa._files.cells import MEANT_AS_NUMBER, NUMBER, VECTOR, WHOLE
from lejepa._files.names import INDEX, LABEL

_MARKED = re.compile(r"[-+−]?[\d.,'\s]*[.,]\d+([eE].*)?")


class Row(NamedTuple):
    """`cells` are stripped and end with the last that is filled; `fields` counts them all."""

    line: int
    cells: list[str]
    fields: int
    is_comment: bool = False


@dataclass(frozen=True)
class Layout:
    """The data start at `head[start]`, unless that row is a header too.

    `starts_with_names` says whether it is one, and is None if it could be either.
    """

    header: Row | None
    start: int
    width: int
    starts_with_names: bool | None


def find_layout(head: list[Row]) -> Layout:
    body = [row.cells for row in head[len(head) // 2 :]]
    width = statistics.mode(map(len, body))
    columns = [[cells[j] for cells in body if j < len(cells) and cells[j]] for j in range(width)]
    numeric = list(map(_are_numeric, columns))
    full, data = len(head), []
    for i, row in enumerate(head):
        if not row.is_comment and _is_data(row.cells, numeric):
            data.append(i)
            if len(row.cells) >= width:
                full = i
                break

    # R writes no name above its row names, which are text or whole numbers.
    has_row_names = not numeric[0] or all(map(WHOLE.fullmatch, columns[0]))
    names = {
        i: row._replace(cells=[""] * (width - len(row.cells)) + row.cells)
        for i, row in enumerate(head[:full])
        if i not in data
        and (len(row.cells) >= width or (has_row_names and row.fields == width - 1))
    }
    if not names:
        start = min(data, default=0)
        return Layout(None, start, width, _are_names(head[start].cells, head[start + 1 :], numeric))
    # Group names above the header repeat themselves, and so do units below it.
    at = max(names, key=lambda i: (names[i].is_comment and i, len(set(names[i].cells) - {""}), i))
    start = next((i for i in range(at + 1, len(head)) if not head[i].is_comment), at + 1)
    repeats = len(set(filter(None, names[at].cells))) < sum(map(bool, names[at].cells))
    second_level = repeats and start < len(head) and _whole_above_decimals(head[start:], numeric)
    return Layout(names[at], start, width, None if second_level else False)


def decimal_mark(path: Path, separator: str, cells: Iterable[str]) -> str:
    """The last mark in most numbers. One that may only group thousands is refused."""
    marked = list(islice(filter(_MARKED.fullmatch, cells), 200))
    commas = [cell for cell in marked if cell.rfind(",") > cell.rfind(".")]
    mark = "," if 2 * len(commas) > len(marked) else "."
    grouped = re.compile(rf"-?[1-9]\d{{0,2}}(\{mark}\d{{3}})+")
    if marked and (mark == ",") != (separator == ";") and all(map(grouped.fullmatch, marked)):
        other = "." if mark == "," else ","
        raise ValueError(
            f"{path}: the mark in {marked[0]!r} may be for decimals or thousands; pass "
            f"--decimal '{mark}' for decimals, or --decimal '{other}' for thousands"
        )
    return mark


def _is_numeric(cell: str) -> bool:
    return bool(MEANT_AS_NUMBER.fullmatch(cell) or VECTOR.match(cell))


def _are_numeric(cells: list[str]) -> bool:
    if cells and NUMBER.fullmatch(cells[0]) and NUMBER.fullmatch(cells[-1]):
        return True
    return 2 * sum(map(_is_numeric, cells)) > len(cells)


def _numeric_cells(cells: list[str], numeric: list[bool]) -> list[str]:
    return [cell for cell, wanted in zip(cells, numeric, strict=False) if wanted and cell]


def _is_data(cells: list[str], numeric: list[bool]) -> bool:
    if not any(numeric):
        return len(cells) >= len(numeric)
    cells = _numeric_cells(cells, numeric)
    numbers = [cell for cell in cells if _is_numeric(cell)]
    return bool(numbers) and (2 * len(numbers) >= len(cells) or not all(map(str.isdigit, numbers)))


def _whole_above_decimals(rows: list[Row], numeric: list[bool]) -> bool:
    first, *rest = (_numeric_cells(row.cells, numeric) for row in rows)
    decimals = (NUMBER.fullmatch(c) and not WHOLE.fullmatch(c) for cells in rest for c in cells)
    return all(map(WHOLE.fullmatch, first)) and any(decimals)


def _are_names(first: list[str], below: list[Row], numeric: list[bool]) -> bool | None:
    """Whether a first row that looks like the others is a header. None if it could be either."""
    recurs = any(a == b for row in below for a, b in zip(first, row.cells, strict=False) if a)
    is_named = any(cell and (INDEX.fullmatch(cell) or LABEL.fullmatch(cell)) for cell in first)
    if not any(numeric):
        return False if recurs else is_named or not below or None
    given = _numeric_cells(first, numeric)
    names = _as_floats([cell for cell in given if NUMBER.fullmatch(cell)])
    if len(first) != len(numeric) or not len(names) or len(set(names)) < len(names):
        return False
    above_decimals = _whole_above_decimals([Row(0, first, 0), *below], numeric)
    # pandas leaves the name of its index empty, and numbers the columns that have no names.
    beside_names = not first[0] or is_named or len(names) < len(given)
    counts = names[0] in (0, 1) and (np.diff(names) == 1).all()
    if counts and all(WHOLE.fullmatch(cell) for cell in given if NUMBER.fullmatch(cell)):
        return above_decimals or beside_names or len(names) >= 8 or None
    if is_named or not first[0] or (above_decimals and len(names) > 1):
        return None
    # Names such as wavelengths are evenly spaced, or sorted, or far from the values below them.
    rows = [_as_floats(_numeric_cells(row.cells, numeric)) for row in below]
    values = np.array([row for row in rows if len(row) == len(names)])
    if len(values) < 3:
        return False
    far = abs(names - np.median(values, 0)) > 10 * np.ptp(values, axis=0)
    regular = _is_regular(names) and not any(map(_is_regular, values))
    return None if regular or (len(names) > 1 and far.mean() > 0.5) else False


def _as_floats(cells: list[str]) -> np.ndarray:
    plain = str.maketrans(",−", ".-")
    return np.array([cell.translate(plain) for cell in cells if NUMBER.fullmatch(cell)], float)


def _is_regular(values: np.ndarray) -> bool:
    steps = np.diff(values)
    is_sorted = len(values) >= 8 and ((steps > 0).all() or (steps < 0).all())
    return bool(is_sorted or (len(values) >= 3 and np.allclose(steps, steps[0], 1e-9, 0)))
