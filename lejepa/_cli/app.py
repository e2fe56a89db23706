"""The command's entry point, and the one place that turns errors into exit statuses."""

import re
import sys
from collections.abc import Sequence

import typer

from lejepa._cli.commands.certify import certify
from lejepa._cli.commands.compare import compare
from lejepa._cli.commands.diagnose import diagnose
from lejepa._cli.commands.dynamics import dynamics
from lejepa._cli.commands.embed import embed
from lejepa._cli.commands.probe import probe
from lejepa._cli.commands.redunet import redunet
from lejepa._cli.commands.reproduce import reproduce
from lejepa._cli.commands.train import train

_INTERRUPTED = 130  # What Typer returns after Ctrl-C.
_OUT_OF_MEMORY = re.compile("can't allocate memory|out of memory|not enough memory")

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.callback()
def lejepa() -> None:
    """Train, certify, diagnose and compare LeJEPA representations.

    Example: lejepa train --world spiral --out runs/spiral
    """


for command in (train, embed, probe, diagnose, dynamics, certify, compare, redunet, reproduce):
    app.command()(command)


def run(args: Sequence[str]) -> int:
    """Run a command line. The status is 2 for bad input and 1 for a computation that failed."""
    try:
        status = app(args or ["--help"], prog_name="lejepa", standalone_mode=False) or 0
        if status != _INTERRUPTED:
            return status
        cause = "interrupted; `train` and `reproduce` resume if you repeat the command"
    except typer.TyperException as error:
        cause, status = error.format_message(), 2
    except (ValueError, TypeError, OSError) as error:
        cause, status = str(error), 2
    except FloatingPointError as error:
        cause, status = str(error), 1
    except (MemoryError, RuntimeError) as error:
        # torch reports a failed allocation as a RuntimeError, on a CPU and on a GPU.
        if isinstance(error, RuntimeError) and not _OUT_OF_MEMORY.search(str(error)):
            raise
        cause, status = "out of memory; try a smaller input, batch or network", 2
    typer.echo("error: " + " ".join(cause.splitlines()), err=True)
    return status


def main() -> None:
    sys.exit(run(sys.argv[1:]))
