"""safetensors files whose header holds, as JSON, a format version and whatever is no tensor."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from lejepa._files.atomic import atomic_path, to_json


def write_tensors(
    path: Path, tensors: dict[str, Tensor], metadata: dict[str, str] | None = None
) -> None:
    """Atomically, and with no second copy in memory."""
    with atomic_path(path) as staged:
        try:
            save_file(tensors, staged, metadata)
        except SafetensorError as error:
            raise OSError(str(error).rpartition("I/O error: ")[2]) from error


@dataclass(frozen=True)
class TensorFormat:
    """`key` names the header's entry, and `content` says in a message what such a file holds."""

    key: str
    version: int
    content: str

    def write(self, path: Path, tensors: dict[str, Tensor], header: dict[str, Any]) -> None:
        write_tensors(path, tensors, {self.key: to_json({"format_version": self.version} | header)})

    def read(self, path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
        with self.interpreting(path), safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[self.key])
            if (found := header["format_version"]) == self.version:
                return {name: file.get_tensor(name) for name in file.offset_keys()}, header
        raise ValueError(
            f"{path} has format {found}, and this version reads format {self.version}; "
            "upgrade lejepa-companion"
        )

    @contextmanager
    def interpreting(self, path: Path) -> Iterator[None]:
        """Blame the file for an entry that is missing or makes no sense."""
        try:
            yield
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not {self.content}, or is damaged ({error!r})") from error
