"""The guards of the Lean project, and the installer of its toolchain."""

import asyncio
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tools import lean_toolchain
from tools.lean_toolchain import PROJECT, lake


@pytest.fixture(scope="module")
def built():
    result = lake("build")
    assert result.returncode == 0, result.stdout
    return PROJECT


@pytest.fixture
def build_with(built, tmp_path):
    """Run a bare `lake build` on a copy of the built project, with text added to one file."""

    def build(text, file="LeJEPA.lean"):
        copy = shutil.copytree(built, tmp_path / "lean")
        with (copy / file).open("a", encoding="utf-8") as source:
            source.write(f"\n{text}\n")
        return lake("build", project=copy)

    return build


def test_a_proved_theorem_builds(build_with):
    result = build_with("theorem planted : 1 = 1 := rfl")
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("theorem planted : 1 = 2 := sorry", "declaration uses `sorry`"),
        ("axiom planted : 1 = 2", "planted depends on the axiom planted"),
        ("def planted (unused : Nat) := 1", "linter.unusedVariables"),
        (
            "set_option warningAsError false\nprivate theorem planted : 1 = 2 := sorry",
            "planted depends on the axiom sorryAx",
        ),
    ],
    ids=["sorry", "axiom", "warning", "silenced sorry"],
)
def test_a_planted_fault_fails_the_build(build_with, text, message):
    result = build_with(text)
    assert result.returncode != 0
    assert message in result.stdout


def test_a_file_that_nothing_imports_fails_the_build(build_with):
    result = build_with("axiom planted : 1 = 2", file="LeJEPA/Planted.lean")
    assert result.returncode != 0
    assert "LeJEPA.Planted is not imported" in result.stdout


def test_sources_keep_to_100_columns_and_change_no_option():
    sources = [*PROJECT.glob("*.lean"), *PROJECT.glob("LeJEPA/**/*.lean")]
    assert sources
    offending = [
        f"{source.name}: {line}"
        for source in sources
        for line in source.read_text(encoding="utf-8").splitlines()
        if len(line) > 100 or "set_option" in line
    ]
    assert not offending


def test_the_readme_names_only_stated_theorems_and_links_every_file_to_read():
    readme = (PROJECT / "README.md").read_text(encoding="utf-8")
    statements = [PROJECT / "LeJEPA/Theorems.lean", *PROJECT.glob("LeJEPA/Theorems/*.lean")]
    text = "".join(file.read_text(encoding="utf-8") for file in statements)
    name_cells = re.findall(r"\| (`[`\w, ]+`) \|", readme)
    named = set(re.findall(r"\w+", " ".join(name_cells)))
    assert "theorem3_network" in named
    assert named <= set(re.findall(r"^theorem (\w+)", text, re.M))
    linked = {PROJECT / target for target in re.findall(r"\]\((LeJEPA/[^)]+)\)", readme)}
    assert all(path.exists() for path in linked)
    assert linked >= {*statements, *PROJECT.glob("LeJEPA/Definitions/*.lean")}


@pytest.fixture
def installs(tmp_path, monkeypatch):
    """A machine without Lean, on which each install is recorded and leaves a stand-in `lake`."""
    prefixes = []

    async def install(prefix):
        prefixes.append(prefix)
        (prefix / "bin").mkdir(parents=True)
        await asyncio.sleep(0.1)
        (prefix / "bin" / "lake").write_text('#!/bin/sh\necho "installed lake $1"\n')
        (prefix / "bin" / "lake").chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache" / name)
    monkeypatch.setattr(lean_toolchain, "_install", install)
    return prefixes


def test_lake_on_the_path_is_used_and_its_failure_is_the_exit_status(installs, tmp_path):
    (tmp_path / "lake").write_text('#!/bin/sh\n[ "$2" != leanchecker ] || exit 3\n')
    (tmp_path / "lake").chmod(0o755)
    assert lean_toolchain.is_available()
    assert lean_toolchain.main() == 3
    assert not installs


def test_concurrent_callers_install_once(installs):
    assert not lean_toolchain.is_available()
    with ThreadPoolExecutor() as pool:
        outputs = [result.stdout for result in pool.map(lake, ["a", "b"])]
    assert outputs == ["installed lake a\n", "installed lake b\n"]
    assert len(installs) == 1
    assert lean_toolchain.is_available()


def test_an_interrupted_install_is_done_again(installs, monkeypatch):
    async def interrupted(prefix):
        (prefix / "bin").mkdir(parents=True)
        raise ConnectionError

    with monkeypatch.context() as patch:
        patch.setattr(lean_toolchain, "_install", interrupted)
        with pytest.raises(ConnectionError):
            lake("build")
    assert not lean_toolchain.is_available()
    assert lake("build").stdout == "installed lake build\n"
