"""Guards on where output goes: not over finished work or an input, and not where another run is."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from lejepa._files.formats import split_source

ASK_TO_OVERWRITE = "choose another place, or pass --overwrite (in Python, overwrite=True)"


def require_unfinished(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} already exists; {ASK_TO_OVERWRITE}")


def require_not_input(outputs: Iterable[Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Refuse an output that is one of the inputs, however either is spelt or linked.

    An input is a file or `FILE:KEY`. Those that are None or do not exist are passed over.
    """
    existing = [output for output in outputs if output and output.is_file()]
    for source in filter(None, inputs) if existing else ():
        try:
            path = Path(source) if Path(source).exists() else split_source(source).path
        except FileNotFoundError:
            continue
        for output in existing:
            if output.samefile(path):
                raise ValueError(f"{output} is also an input, and would be lost; write elsewhere")


@contextmanager
def claim_folder(folder: Path) -> Iterator[None]:
    """Create `folder` and hold it. The hold ends with the process, however that ends."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file, not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise BlockingIOError(f"{folder} is in use by another run") from None
    with held:
        yield
