"""docs/claims.md, the mutation list and the derivation steps stay true to the tree."""

import re
from pathlib import Path

import pytest
import sympy as sp

from proofs import _steps
from tools import mutants

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
COLUMNS = ("proofs", "checks", "lean", "lejepa")
LINK = re.compile(r"\[`([\w.]+)`\]\(([^)]+)\)")


def read(path):
    return path.read_text("utf-8")


def definitions(path):
    """The names that a Python or Lean file defines."""
    return set(re.findall(r"^\s*(?:noncomputable )?(?:def|class|theorem) (\w+)", read(path), re.M))


def links(text):
    return {((DOCS / target).resolve(), name) for name, target in LINK.findall(text)}


def claim_rows():
    lines = [line for line in read(DOCS / "claims.md").splitlines() if line.startswith("|")]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    return [row for row in rows if row[0] != "Claim" and set(row[0]) != {"-"}]


@pytest.mark.parametrize("page", ["claims.md", "pitfalls.md"])
def test_each_linked_name_is_defined(page):
    for path, name in links(read(DOCS / page)):
        assert name.split(".")[-1] in definitions(path), (path, name)


def test_each_claim_has_support_in_the_right_columns():
    for claim, *cells in claim_rows():
        assert links("".join(cells[:3])), claim
        for folder, cell in zip(COLUMNS, cells, strict=True):
            assert cell == "—" or all(map(LINK.fullmatch, cell.split("<br>"))), claim
            assert all(path.is_relative_to(ROOT / folder) for path, _ in links(cell)), claim


@pytest.mark.parametrize(("folder", "prefix"), [("proofs", "derive_"), ("checks", "test_")])
def test_each_derivation_and_check_has_a_claim(folder, prefix):
    paths = (ROOT / folder).rglob("*.py")
    found = {
        (path, name) for path in paths for name in definitions(path) if name.startswith(prefix)
    }
    assert found == links("".join(row[1 + COLUMNS.index(folder)] for row in claim_rows()))


def test_each_derivation_file_prints_itself():
    for path in set((ROOT / "proofs").glob("[!_]*.py")) - {ROOT / "proofs" / "conftest.py"}:
        assert read(path).endswith('if __name__ == "__main__":\n    main()\n'), path


def test_each_mutation_still_applies():
    for mutation in mutants.load():
        source = read(ROOT / mutation.file)
        mutated = mutation.mutate(source)
        assert mutated != source
        compile(mutated, mutation.file, "exec")
        file, name = mutation.first.split("::")
        assert file.startswith(mutants.SUITES)
        assert name in definitions(ROOT / file), mutation.name


@pytest.mark.parametrize(
    "mutation",
    [mutation for mutation in mutants.load() if mutation.file.startswith("proofs/")],
    ids=lambda mutation: mutation.name,
)
def test_a_wrong_constant_fails_its_derivation(mutation):
    module = {"__name__": "mutant"}
    exec(mutation.mutate(read(ROOT / mutation.file)), module)
    with pytest.raises(_steps.WrongStep):
        module[mutation.first.split("::")[1]]()


def test_mutants_tell_caught_from_survived(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setattr(mutants, "SUITES", ("test_toy.py",))
    source = "checked = 1\nunchecked = 1\n"
    (tmp_path / "toy.py").write_text(source)
    (tmp_path / "test_toy.py").write_text("import toy\ndef test(): assert toy.checked == 1\n")
    caught = mutants.Mutation("a", "toy.py", "1\nun", "2\nun", "test_toy.py")
    missed = mutants.Mutation("b", "toy.py", "unchecked = 1", "unchecked = 2", "test_toy.py")
    assert mutants.survivors(tmp_path, [caught, missed]) == [missed]
    assert read(tmp_path / "toy.py") == source
    with caught.applied(tmp_path), pytest.raises(RuntimeError, match="without any mutation"):
        mutants.survivors(tmp_path, [])
    (tmp_path / "toy.py").write_text("import nothing_of_that_name")
    with pytest.raises(RuntimeError, match="could not run"):
        mutants.first_failure(tmp_path, "test_toy.py")


x = sp.Symbol("x", real=True)


def random_x(rng):
    return {x: 2 * rng.random()}


WRONG_STEPS = {
    "identity": lambda: _steps.equal("", (x + 1) ** 2, x**2 + 1),
    "one entry": lambda: _steps.equal("", sp.eye(2), sp.diag(1, x)),
    "integral": lambda: _steps.equal("", sp.Integral(x, (x, 0, 1)), 1),
    "inequality": lambda: _steps.at_most("", x, x**2),
    "gap": lambda: _steps.at_most("", x, x**2, gap=(x - 1) ** 2),
    "undecided": lambda: _steps.holds("", x > 0),
    "unknown sign": lambda: _steps.holds("", x.is_positive),
    "number": lambda: _steps.matches("", sp.pi, 3.14159),
    "shape": lambda: _steps.matches("", [1, 1], 1),
    "false quote": lambda: _steps.quote("", "", x**2 <= x, random_x),
    "false quoted identity": lambda: _steps.quote("", "", sp.Eq(x**2, x), random_x),
    "quote that no instance tests": lambda: _steps.quote("", "", x <= x**2 + 1, random_x),
    "quote of zeros": lambda: _steps.quote("", "", x <= x**2, lambda rng: {x: 0}),
    "quote of no number": lambda: _steps.quote("", "", x <= 1, lambda rng: {x: float("nan")}),
    "missing Lean theorem": lambda: _steps.lean("theorem"),
    "bound on a falling term": lambda: _steps.substitute_bounds("", 1 - x, {x: 1}),
    "not a number": lambda: _steps.matches("", float("nan"), float("nan")),
}


@pytest.mark.parametrize("kind", WRONG_STEPS)
def test_a_wrong_step_fails(kind):
    with pytest.raises(_steps.WrongStep):
        WRONG_STEPS[kind]()
