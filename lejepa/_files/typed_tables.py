"""Tables that store the names and types of their columns: Parquet, Arrow and JSON Lines."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from lejepa._files.formats import Source, TableOptions, reading
from lejepa._files.table import Origin, Table, typed_table
from lejepa._inputs import require_memory

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def parquet(source: Source, *_: object) -> Table:
    import pyarrow.parquet

    with reading(source.path):
        file = pyarrow.parquet.ParquetFile(source.path)
    with file:
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        size = sum(group.total_byte_size for group in groups)
        require_memory(f"reading {source.path}", 2 * size)
        with reading(source.path):
            stored = file.read()
    return _table(source, stored)


def arrow(source: Source, *_: object) -> Table:
    """Both of Arrow's layouts: the file, which Feather is, and the stream of `datasets`."""
    with reading(source.path), pa.memory_map(str(source.path)) as file:
        is_stream = file.read_at(6, 0) != b"ARROW1"
        stored = (pa.ipc.open_stream if is_stream else pa.ipc.open_file)(file).read_all()
    return _table(source, stored)


def json_lines(source: Source, options: TableOptions, expected: int | None) -> Table:
    import pyarrow.json

    with reading(source.path), pa.input_stream(source.path) as file:
        has_bare_vectors = file.read(1) == b"["
    if has_bare_vectors:
        from lejepa._files.text_tables import text

        return text(source, TableOptions(separator="\t", header=False), expected)
    require_memory(f"reading {source.path}", source.path.stat().st_size)
    with reading(source.path):
        # A block must hold the longest line.
        stored = pyarrow.json.read_json(source.path, pyarrow.json.ReadOptions(block_size=2**24))
    return _table(source, stored)


def _table(source: Source, stored: Any) -> Table:
    while any(map(pa.types.is_struct, stored.schema.types)):
        stored = stored.flatten()
    names = ["" if _PANDAS_INDEX.fullmatch(name) else name for name in stored.column_names]
    return typed_table(Origin(source, np.arange(len(stored))), names, stored.columns, [])
