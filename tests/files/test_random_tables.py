"""A table that pandas, NumPy or the csv module wrote is read exactly, or it is refused."""

import csv
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from lejepa._files.arrays import read_array, read_labels
from lejepa._files.formats import TableOptions
from lejepa._files.matching import Matching

TABLES = 400
TEXTS = ["cat", "sea lion", "a, b", "x;y", 'a 5" disk', '"Hi', "two\nlines", "é", "a\tb", "# no"]
VALUES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "rounded": lambda rng, shape: rng.normal(size=shape).round(rng.integers(1, 5)),
    "large": lambda rng, shape: rng.uniform(1, 999, shape).round(3),
    "tiny": lambda rng, shape: rng.normal(size=shape) * 1e-9,
    "sparse": lambda rng, shape: rng.normal(size=shape).clip(0),
    "pixels": lambda rng, shape: rng.integers(0, 256, shape),
}
NAMES = {
    "series": lambda width: [f"e{j}" for j in range(width)],
    "words": lambda width: [f"{a}{b} mass" for a in "abcdef" for b in "ghijkl"][:width],
    "numbers": lambda width: list(range(width)),
    "wavenumbers": lambda width: [4400.5 + 25 * j for j in range(width)],
}


def pick(rng, choices):
    return list(choices)[rng.integers(len(choices))]


def write_random_table(seed, path):
    """Write one, and give its features, its labels if it names them, and how it was written."""
    rng = np.random.default_rng(seed)
    rows, width = pick(rng, [6, 20, 130]), pick(rng, [2, 3, 9, 30])
    x = VALUES[pick(rng, VALUES)](rng, (rows, width))
    separator, writer = pick(rng, ",;\t |"), pick(rng, ["pandas", "NumPy", "csv"])
    names = NAMES[pick(rng, NAMES)](width)
    header, decimal, labels = bool(rng.random() < 0.7), ".", None
    frame = pd.DataFrame(x, columns=names)
    if writer != "NumPy" and rng.random() < 0.5:
        labels = rng.choice(TEXTS, rows)
        frame.insert(pick(rng, [0, width]), "label", labels)
    if writer == "NumPy":
        title = separator.join(str(name).replace(" ", "_") for name in names) if header else ""
        digits = "%d" if x.dtype.kind == "i" else pick(rng, ["%.18e", "%.17g", "%26.17g"])
        np.savetxt(path, x, digits, separator, header=title, comments=pick(rng, ["# ", ""]))
    elif writer == "csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            quoting = pick(rng, [csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
            table = csv.writer(file, delimiter=separator, quoting=quoting)
            table.writerows([list(frame)] * header + frame.astype(object).to_numpy().tolist())
    else:
        decimal = pick(rng, ".,")
        frame.index = pick(rng, [frame.index, [f"s{row}" for row in range(rows)]])
        encoding, index = pick(rng, ["utf-8", "utf-8-sig"]), bool(rng.integers(2))
        frame.to_csv(
            path, sep=separator, decimal=decimal, header=header, index=index, encoding=encoding
        )
    return x, labels if header else None, TableOptions(separator, decimal, header)


def outcome(seed):
    """Whether the table is read as it is, only with its options, or not at all."""
    x, labels, options = write_random_table(seed, path := Path("table.csv"))
    for result, given in ("read", TableOptions()), ("read with options", options):
        try:
            found = read_array(path, Matching(options=given))
        except ValueError as refusal:
            assert "table.csv" in str(refusal), seed  # noqa: PT017
            continue
        assert found.tolist() == x.tolist(), seed
        if labels is not None:
            assert read_labels(path, len(x), Matching(options=given)).tolist() == list(labels), seed
        return result
    return "refused"


def test_random_tables_are_read_exactly_or_refused():
    outcomes = Counter(map(outcome, range(TABLES)))
    # Refusing everything would pass the rest of this test.
    assert outcomes["read"] > 0.75 * TABLES
    assert outcomes["refused"] < 0.02 * TABLES
