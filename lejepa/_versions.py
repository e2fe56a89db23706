"""The record of versions that stored results carry."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

_LIBRARIES = ("lejepa-companion", "torch", "numpy", "scipy", "numba", "scikit-learn")
# These only read, write and show, so a change to them alters no computed number.
_PRESENTATION = ("_cli", "_files", "_reports")


def library_versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


@cache
def source_fingerprint() -> str:
    """A hash of the package's numerical code, which an edit changes though the version stays."""
    package, digest = Path(__file__).parent, hashlib.sha256()
    for name in sorted(path.relative_to(package).as_posix() for path in package.rglob("*.py")):
        if name.partition("/")[0] not in _PRESENTATION:
            digest.update(f"{name}\0{(package / name).read_text('utf-8')}\0".encode())
    return digest.hexdigest()[:20]


def provenance(format_version: int) -> dict[str, Any]:
    """How a result's JSON starts."""
    versions = {"python": python_version()} | library_versions()
    return {"format_version": format_version, "versions": versions}
