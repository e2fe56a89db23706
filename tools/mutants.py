"""Show that `proofs/` and `checks/` bite: `python -m tools.mutants [WORD ...]`.

Each mutation in tools/mutations/ puts one mathematical mistake into a temporary copy of the tree.
The status is 0 only if the unmutated copy passes and every mistake is caught.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SUITES = ("proofs", "checks")
_COPIED = ("lejepa", "lean", "tools", *SUITES)


@dataclass(frozen=True)
class Mutation:
    """In `file`, the text `old` becomes `new`. `first` is the test most likely to notice."""

    name: str
    file: str
    old: str
    new: str
    first: str

    def mutate(self, source: str) -> str:
        if (count := source.count(self.old)) != 1:
            raise ValueError(f"{self.name}: {self.old!r} occurs {count} times in {self.file}")
        return source.replace(self.old, self.new)

    @contextmanager
    def applied(self, tree: Path) -> Iterator[None]:
        path = tree / self.file
        source = path.read_text("utf-8")
        _rewrite(path, self.mutate(source))
        try:
            yield
        finally:
            _rewrite(path, source)


def load() -> list[Mutation]:
    files = sorted(Path(__file__).with_name("mutations").glob("*.toml"))
    topics = [tomllib.loads(file.read_text("utf-8")) for file in files]
    return [Mutation(**entry) for topic in topics for entry in topic["mutation"]]


def first_failure(tree: Path, *targets: str) -> str | None:
    """The first test that fails in `tree`, or None. A run that breaks down catches nothing."""
    options = ["-x", "-q", "-rf", "--tb=short"]
    if any(target.startswith("checks") for target in targets):
        options.append("--hypothesis-profile=unshrunk")  # Only checks/conftest.py defines it.
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *targets],
        cwd=tree,
        env=os.environ | {"PYTHONPATH": str(tree), "PYTEST_ADDOPTS": "", "PY_COLORS": "0"},
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    if result.returncode == pytest.ExitCode.OK:
        return None
    failed = re.search(r"^FAILED (\S+)", result.stdout, re.MULTILINE)
    if not failed:
        raise RuntimeError(f"pytest could not run {targets}:\n{result.stdout}{result.stderr}")
    return failed[1]


def survivors(tree: Path, mutations: list[Mutation]) -> list[Mutation]:
    """Try each mutation in `tree`, which must pass as it is. Return those that nothing catches."""
    if failed := first_failure(tree, *SUITES):
        raise RuntimeError(f"{failed} fails without any mutation")
    print("The unmutated copy passes.", flush=True)
    missed = []
    for mutation in mutations:
        with mutation.applied(tree):
            failed = first_failure(tree, mutation.first) or first_failure(tree, *SUITES)
        print(f"{mutation.name}: {f'caught by {failed}' if failed else 'SURVIVED'}", flush=True)
        if not failed:
            missed.append(mutation)
    return missed


def _rewrite(path: Path, source: str) -> None:
    path.write_text(source, "utf-8")
    # Python takes a file of the same size, written in the same second, to be unchanged.
    for compiled in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
        compiled.unlink()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.mutants", description=__doc__)
    parser.add_argument("words", nargs="*", help="only mutations with one of these in name or file")
    words = parser.parse_args().words or [""]
    mutations = [m for m in load() if any(word in f"{m.name} {m.file}" for word in words)]
    if not mutations:
        parser.error(f"no mutation matches {words}")
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder)
        for name in _COPIED:
            shutil.copytree(ROOT / name, tree / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", tree)
        missed = survivors(tree, mutations)
    print(f"{len(mutations) - len(missed)} of {len(mutations)} mutations were caught.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
