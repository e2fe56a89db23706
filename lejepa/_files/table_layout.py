"""How a text table is laid out: its separator, decimal mark, header and first row of data."""

import csv
import re
import statistics
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

MAX_BYTES = 2**31
MAX_COLUMNS = 2**16
# Bytes of another encoding stay distinct, and they can only be in names and labels.
ENCODING, ENCODING_ERRORS = "utf-8-sig", "backslashreplace"

_HEAD_LINES = 100
_MAX_LINE = 64 * MAX_COLUMNS
_WHOLE = re.compile(r"[-+]?\d+")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
# No whole number is written -0 or 05, so such a line is one number with a decimal comma.
_DECIMAL_ALONE = re.compile(r"-0,\d+|-?\d+,0\d+")
# Also what only stands for a number, such as NA or 5%: it must be refused, not left out as text.
_MEANT_AS_NUMBER = re.compile(
    r"[-+−–(\['$€£ ]*[.,]?\d[\d.,'\s]*(e[-+−]?\d+)?[-%)\]$€£ ]*"
    r"|[-+]?(nan|inf|infinity)|n/?a|<na>|null|none|#(n/a|\S+!)",
    re.IGNORECASE,
)
# A cell that starts as a list, an array or a tensor of decimals prints.
_VECTOR = re.compile(r'(^|[,;\t])"?(\w+\()?\[\s*-?\d+\.\d*(e[-+]?\d+)?[,\s]+-?\d+\.')

Row = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    header: Row | None
    numeric: list[bool]  # For each column, whether it is meant to hold numbers.
    fields: int  # The columns, and the empty fields that trail them.
    start: int  # How many lines come before the data.
    unclear_start: bool  # The first row of data might as well be a header.
    vector_line: int | None  # The first line that has a whole vector in one cell.
    notes: list[str]


def read_layout(path: Path) -> Layout:
    lines = _head(path)
    separator = max("\t;, ", key=lambda separator: _fit(lines, separator))
    try:
        parsed = _split(lines, separator)
    except csv.Error as error:
        raise ValueError(f"{path} is not a table: {error}") from error
    rows = {line: row for line, cells in enumerate(parsed, 1) if (row := _trimmed(cells))}
    if not rows:
        raise ValueError(f"{path} is empty")
    if (fields := max(map(len, parsed))) > MAX_COLUMNS:
        raise ValueError(f"{path} has more than the limit of {MAX_COLUMNS:,} columns; use .npy")

    body = list(rows.values())[len(rows) // 2 :]
    width = statistics.mode(map(len, body))
    columns = [[row[j] for row in body if j < len(row) and row[j]] for j in range(width)]
    numeric = [2 * _count(_MEANT_AS_NUMBER, c) > len(c) or _has_decimals(c) for c in columns]
    numbers = [cell for j in range(width) if numeric[j] for cell in columns[j]]
    all_whole = all(map(_WHOLE.fullmatch, numbers))

    start = next(
        (
            line
            for line, row in rows.items()
            if _is_data(row, numeric) and not lines[line - 1].startswith("# ")
        ),
        None,
    )
    if start is None:
        raise ValueError(f"{path} has no rows of numbers")
    has_row_names = not numeric[0] or _count(_WHOLE, columns[0]) == len(columns[0])
    above = {line: row for line, row in rows.items() if line < start}
    header_line = _header_line(above, width, has_row_names)
    notes, unclear = [], False
    if header_line is None:
        is_header = _numbers_are_names(rows[start], numeric, all_whole)
        unclear = is_header is None
        if is_header:
            notes.append(f"{path}: read line {start} as the header, since it numbers the columns")
            header_line, start = start, start + 1
    if skipped := [str(line) for line in above if line != header_line]:
        notes.append(f"{path}: skipped the text above the table (line {', '.join(skipped)})")

    header = None
    if header_line is not None:
        header = [""] * (width - len(rows[header_line])) + rows[header_line]
        numeric += [False] * (len(header) - width)
    decimal = _decimal_mark(path, separator, numbers)
    fields = max(fields, len(numeric))
    vector = next((i for i, row in enumerate(lines, 1) if "[" in row and _VECTOR.search(row)), None)
    return Layout(separator, decimal, header, numeric, fields, start - 1, unclear, vector, notes)


def _head(path: Path) -> list[str]:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is past the limit of {MAX_BYTES >> 30} GiB for tables; use .npy")
    with path.open(encoding=ENCODING, errors=ENCODING_ERRORS) as file:
        lines = list(islice(iter(lambda: file.readline(_MAX_LINE), ""), _HEAD_LINES))
    if any("\0" in line for line in lines):
        raise ValueError(f"{path} is not UTF-8 text; save it as CSV UTF-8")
    return lines


def _split(lines: list[str], separator: str) -> list[Row]:
    uncommented = (line.removeprefix("# ") for line in lines)  # As NumPy writes a header.
    return list(csv.reader(uncommented, delimiter=separator, skipinitialspace=True))


def _trimmed(cells: Row) -> Row:
    row = list(map(str.strip, cells))
    while row and not row[-1]:
        row.pop()
    return row


def _count(pattern: re.Pattern[str], cells: Row) -> int:
    return sum(map(bool, map(pattern.fullmatch, cells)))


def _has_decimals(cells: Row) -> bool:
    return _count(_NUMBER, cells) > _count(_WHOLE, cells)


def _fit(lines: list[str], separator: str) -> tuple[int, bool]:
    """How many numbers a separator yields, and whether it splits the lines at all."""
    filled = [line[:500] for line in lines if line.strip()]
    rows = [_trimmed(_split([line], separator)[0]) for line in filled[len(filled) // 2 :]]
    cells = [cell for row in rows for cell in row]
    splits = 2 * sum(len(row) > 1 for row in rows) > sum(map(bool, rows))
    if separator == "," and any(_DECIMAL_ALONE.fullmatch(line.strip()) for line in lines):
        return 0, False
    if separator == " " and 2 * _count(_NUMBER, cells) <= len(cells):
        return 0, False  # These spaces are inside labels such as "class 1".
    return _count(_NUMBER, cells), splits


def _is_data(row: Row, numeric: list[bool]) -> bool:
    if not any(numeric):
        return len(row) >= len(numeric)
    cells = [cell for cell, wanted in zip(row, numeric, strict=False) if wanted and cell]
    numbers = _count(_MEANT_AS_NUMBER, cells)
    return numbers > 0 and (2 * numbers >= len(cells) or _has_decimals(cells))


def _header_line(above: dict[int, Row], width: int, has_row_names: bool) -> int | None:
    """The line that has a name for each column. R writes none for its row names."""
    complete = [line for line, row in above.items() if len(row) >= width]
    short = [line for line, row in above.items() if has_row_names and len(row) == width - 1]
    return max(complete or short, default=None)


def _numbers_are_names(row: Row, numeric: list[bool], all_whole: bool) -> bool | None:
    """Whether a first row of numbers is a header such as pandas' 0,1,2. None if it is unclear."""
    cells = [cell for cell, wanted in zip(row, numeric, strict=False) if wanted]
    given = [cell for cell in cells if _MEANT_AS_NUMBER.fullmatch(cell)]
    if len(row) < len(numeric) or not given or _count(_WHOLE, given) < len(given):
        return False
    names = [int(cell) for cell in given]
    if names[0] in (0, 1) and names == list(range(names[0], names[0] + len(names))):
        # A few counting numbers can also start a table of whole numbers.
        return True if not all_whole or len(given) < len(cells) or len(names) >= 8 else None
    rising = len(names) > 2 and names[0] >= 0 and all(a < b for a, b in pairwise(names))
    return None if rising and not all_whole else False


def _decimal_mark(path: Path, separator: str, numbers: Row) -> str:
    commas = [cell for cell in numbers if "," in cell]
    if not commas or len(commas) <= sum("." in cell for cell in numbers):
        return "."
    if separator != ";" and _count(re.compile(r"-?[1-9]\d{0,2},\d{3}"), commas) == len(commas):
        raise ValueError(
            f"{path}: the comma in {commas[0]!r} may mark decimals or thousands; "
            "save the numbers without it"
        )
    return ","
