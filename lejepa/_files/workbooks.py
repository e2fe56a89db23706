"""The sheets of an Excel workbook."""

from contextlib import closing

import openpyxl

from lejepa._files.formats import Source, TableOptions, reading
from lejepa._files.names import listed
from lejepa._files.rows import table_from_rows, trimmed_row
from lejepa._files.table import Table


def xlsx(source: Source, options: TableOptions, expected: int | None) -> Table:
    """The sheet that the source names, or else the only one with a table of numbers."""
    path, sheets = source.path, {}
    with (
        reading(path),
        closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
    ):
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs state too small a size.
            sheets[sheet.title] = list(sheet.values) if source.sheet in (None, sheet.title) else []
    filled = [name for name, rows in sheets.items() if any(set(row) - {None} for row in rows)]
    numeric = [
        name
        for name in filled
        if sum(any(isinstance(cell, int | float) for cell in row) for row in sheets[name]) > 1
    ]
    if len(found := numeric or filled) != 1:
        raise ValueError(
            f"{path}: name a sheet that has cells as {path}:SHEET!, with any columns after it; "
            f"its sheets are {listed(list(sheets))}"
        )
    values = sheets[found[0]]
    used = {j for cells in values for j, cell in enumerate(cells) if cell is not None}
    left, right = min(used), max(used) + 1
    rows = [
        trimmed_row(line, ["" if cell is None else str(cell) for cell in cells[left:]])
        for line, cells in enumerate(values, 1)
    ]
    rows = [row._replace(fields=right - left) for row in rows if row.cells]
    table = table_from_rows(source, options, expected, "\t", lambda: iter(rows))
    if len(filled) > 1:
        table.notes.append(f"{path}: read the sheet {found[0]!r}, the only one with numbers")
    return table
