"""`lejepa diagnose`."""

from typing import Annotated

import typer

from lejepa._cli.console import JsonOption, OverwriteOption, print_json, print_text, progress_bar
from lejepa._cli.report_option import ReportOption, require_free_report, save_report
from lejepa._cli.table_options import with_table_options
from lejepa._files.formats import TableOptions


@with_table_options
def diagnose(
    file: Annotated[str, typer.Argument(help="Embeddings, as FILE or FILE:KEY.")],
    sample_axis: Annotated[
        int | None,
        typer.Option(help="The axis that holds the independent samples. [default: second to last]"),
    ] = None,
    report: ReportOption = None,
    overwrite: OverwriteOption = False,
    json: JsonOption = False,
    *,
    tables: TableOptions,
) -> None:
    """Test whether embeddings are N(0, I), and say what is wrong.

    FILE holds an array of shape (samples, features), or (views or steps, samples, features):
    .npy, .npz, .safetensors, .pt, .h5, or a table such as .csv or .parquet.

    Example: lejepa diagnose embeddings.npy --report diagnosis.html
    """
    require_free_report(report, overwrite, [file])
    from lejepa._files.arrays import read_array
    from lejepa._files.matching import Matching
    from lejepa._metrics import diagnosis

    h = read_array(file, Matching(options=tables))
    with progress_bar("diagnosing") as progress:
        try:
            result = diagnosis.diagnose(h, sample_axis=sample_axis, progress=progress)
        except ValueError as error:
            raise ValueError(f"{file}: {error}") from error
    if json:
        print_json(result)
    else:
        print_text(f"{file}\n{result}")
    if report:
        from lejepa._reports.diagnosis import diagnosis_page

        save_report(report, diagnosis_page(result, file), json)
