"""The record of versions that stored results carry."""

from importlib.metadata import version
from platform import python_version
from typing import Any

_LIBRARIES = ("lejepa-companion", "torch", "numpy", "scipy", "numba", "scikit-learn")


def library_versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


def provenance(format_version: int) -> dict[str, Any]:
    """How a result's JSON starts."""
    versions = {"python": python_version()} | library_versions()
    return {"format_version": format_version, "versions": versions}
