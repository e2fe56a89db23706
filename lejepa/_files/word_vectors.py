"""The text of GloVe, word2vec and fastText: a token and its values on each line."""

import io
import re
import statistics
from itertools import islice

import numpy as np
import pyarrow as pa

from lejepa._files.formats import Source
from lejepa._files.names import INDEX, LABEL
from lejepa._files.table import Origin, Table, typed_table

_DECIMAL = re.compile(rb"-?\d+\.\d+([eE][-+]?\d+)?")
_LINE = re.compile(rb"[^ \t]+ [-+\d.eE]+ [-+\d.eE][-+\d.eE ]*\n?")
_COUNTS = re.compile(rb"(\d+) (\d+) ?\n")


def word_vectors(source: Source, data: bytes) -> Table | None:
    """The columns `word` and `vector`, or None if the text is laid out in another way.

    A token is any text, so it may be a quote mark, a number or several words.
    """
    lines = io.BytesIO(data)
    if counts := _COUNTS.match(data):
        lines.readline()
    head = list(islice(lines, 20))
    if 2 * sum(bool(_LINE.fullmatch(line)) for line in head) <= len(head):
        return None
    width = statistics.mode(line.rstrip().count(b" ") for line in head)
    has_counts = counts and int(counts[2]) == width
    if not has_counts and (counts or not _start_with_words(head)):
        return None

    places, tokens, vectors = [], [], []
    for place, line in enumerate(data.split(b"\n"), 1):
        if not (line := line.rstrip()) or (has_counts and place == 1):
            continue
        *token, vector = line.split(b" ", max(line.count(b" ") - width, 0) + 1)
        if not token or (len(token) > 1 and _DECIMAL.fullmatch(token[-1])):
            raise ValueError(f"{source.path}: line {place} is not a word and {width} values")
        places.append(place)
        tokens.append(b" ".join(token))
        vectors.append(vector)
    if counts and int(counts[1]) != len(tokens):
        raise ValueError(
            f"{source.path} has {len(tokens):,} words, and its first line says {int(counts[1]):,}"
        )
    cells = [pa.array(column, pa.large_string()) for column in (tokens, vectors)]
    return typed_table(Origin(source, np.array(places), True), ["word", "vector"], cells, [])


def _start_with_words(head: list[bytes]) -> bool:
    """Whether most lines start with an unquoted word, and the first is no header like `id 0 1`."""
    tokens = [line.decode().partition(" ")[0] for line in head]
    words = [token for token in tokens if not re.search(r'^$|^[-+\d.eE]+$|[",;|]', token)]
    first = tokens[0].strip('"')
    is_named = INDEX.fullmatch(first) or LABEL.fullmatch(first) or first in ("word", "name")
    has_decimals = _DECIMAL.fullmatch(head[0].rstrip().rpartition(b" ")[2]) or (
        _LINE.fullmatch(head[0]) and b"." in head[0].partition(b" ")[2]
    )
    return 2 * len(words) > len(tokens) and bool(has_decimals) and not is_named
