"""What the name of a column or an array says about it, and how keys choose among names."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

# What pandas, R and spreadsheets call an index that the user gave no name.
UNNAMED = re.compile(r"|unnamed.*|\.\.\.\d+|#|level_\d|index|row([\W_]?(name|number)s?)?", re.I)
ID = re.compile(r"(.*[\W_])?(id|uid|uuid)s?|(?-i:.*[a-z]I[dD]s?)", re.I)
INDEX = re.compile(
    rf"{UNNAMED.pattern}|{ID.pattern}|(.*[\W_])?(idx|index|indices)"
    r"|time|timestamp|date|step|epoch|frame|episode|fold|split",
    re.I,
)
LABEL = re.compile(r"(.*[\W_])?(labels?|class|targets?|category|cluster)", re.I)
MASK = re.compile(r"(.*[\W_])?masks?", re.I)
# Names that pandas, R and this package make up say nothing about what a column holds.
MADE_UP = re.compile(r"(V|X|Column ?)?\d+", re.I)


def series(names: Sequence[str]) -> list[str | None]:
    """For each name, the series such as e0, e1, e2 that it belongs to."""
    stems = [re.sub(r"^-?\d+([.,]\d+)?$|\d+", "0", name) for name in names]
    counts = Counter(stems)
    return [stem if "0" in stem and counts[stem] > 1 else None for stem in stems]


def natural(names: Iterable[str]) -> list[str]:
    """Sorted so that layer2 comes before layer10."""
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))


def listed(items: Sequence[str], most: int = 12) -> str:
    if len(items) > most:
        items = [*items[: most - 3], f"… ({len(items) - most + 1} more)", *items[-2:]]
    return ", ".join(items)


def choose(file: object, key: str, names: Sequence[str], noun: str = "column") -> list[int]:
    """The positions that a key such as `a,b,e0..e63` lists. Letter case only breaks ties."""

    def position(name: str) -> int:
        found = [j for j, known in enumerate(names) if known == name] or [
            j for j, known in enumerate(names) if known.casefold() == name.strip().casefold()
        ]
        if len(found) != 1:
            problem = f"several {noun}s named" if found else f"no {noun}"
            raise ValueError(f"{file} has {problem} {name!r}; its {noun}s are {listed(names)}")
        return found[0]

    chosen: list[int] = []
    for part in [key] if key in names else key.split(","):
        ends = [position(name) for name in ([part] if part in names else part.split("..", 1))]
        chosen += range(min(ends), max(ends) + 1)
    return chosen


def key_for(positions: Sequence[int], names: Sequence[str]) -> str:
    """The shortest key for which `choose` gives these rising positions."""
    present = set(positions)
    firsts = [j for j in positions if j - 1 not in present]
    lasts = [j for j in positions if j + 1 not in present]
    runs = zip(firsts, lasts, strict=True)
    return ",".join(names[a] if a == b else f"{names[a]}..{names[b]}" for a, b in runs)
