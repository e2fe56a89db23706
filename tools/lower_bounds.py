"""Print what `make test-oldest` installs: each dependency at its lower bound, and the tools."""

import re
import tomllib
from pathlib import Path

# Triton comes with a CUDA build of torch, in the one version that this torch can use.
_LEFT_OUT = "triton"


def requirements(project: dict) -> list[str]:
    unbounded = [line for line in project["dependencies"] if ">=" not in line]
    if unbounded:
        raise SystemExit(f"pyproject.toml gives no lower bound for {', '.join(unbounded)}")
    extras = [line for lines in project["optional-dependencies"].values() for line in lines]
    return [
        line.replace(">=", "==")
        for line in project["dependencies"] + extras
        if not re.match(rf"{_LEFT_OUT}|{project['name']}", line)
    ]


if __name__ == "__main__":
    pyproject = Path(__file__).parents[1] / "pyproject.toml"
    print(*requirements(tomllib.loads(pyproject.read_text("utf-8"))["project"]), sep="\n")
