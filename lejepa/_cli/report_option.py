"""The `--report FILE` option."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from lejepa._cli.console import print_text
from lejepa._files.atomic import write_atomically
from lejepa._files.folder import require_not_input, require_unfinished

ReportOption = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Also write a report with plots.")
]


def require_free_report(
    report: Path | None, overwrite: bool, inputs: Iterable[str | None] = ()
) -> None:
    """Refuse, before any work, a name under which a report would replace something of value."""
    if report is None:
        return
    if report.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"the name of the report must end in .html, and {report} does not")
    require_not_input([report], inputs)
    require_unfinished(report, overwrite)


def save_report(report: Path, page: str, json: bool) -> None:
    """Call this after printing the result, which a failed write then cannot lose."""
    write_atomically(report, page)
    if not json:
        print_text(f"Report: {report}")
