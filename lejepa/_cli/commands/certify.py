"""`lejepa certify`."""

from dataclasses import asdict
from typing import Annotated

import typer

from lejepa._cli.console import JsonOption, OverwriteOption, print_json, print_table, print_text
from lejepa._cli.report_option import ReportOption, require_free_report, save_report


def certify(
    h: Annotated[str, typer.Argument(help="Embeddings, as FILE or FILE:KEY.")],
    h_next: Annotated[str, typer.Argument(help="Row by row, the embeddings one step later.")],
    rho: Annotated[float, typer.Option(help="The correlation of the latents over one step.")],
    latents: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="Z Z_NEXT", help="The true latents, which tighten the limit."),
    ] = None,
    confidence: Annotated[float, typer.Option(help="The level of the upper limit.")] = 0.95,
    report: ReportOption = None,
    overwrite: OverwriteOption = False,
    json: JsonOption = False,
) -> None:
    """Bound how far embeddings are from a rotation of the true latents.

    It assumes Gaussian latents, an Ornstein–Uhlenbeck step of correlation RHO within each pair,
    and independent pairs that the encoder was not trained on.

    Example: lejepa certify h.npy h_next.npy --rho 0.95 --report certificate.html
    """
    require_free_report(report, overwrite)
    from lejepa._files.arrays import read_matched
    from lejepa._metrics import certificate
    from lejepa._reports import certificate_text

    sources = dict(zip(("h", "h_next", "z", "z_next"), (h, h_next, *(latents or ())), strict=False))
    first, second, *known = read_matched(*sources.values())
    try:
        result = certificate.certify(
            first,
            second,
            rho,
            latents=(known[0], known[1]) if known else None,
            confidence=confidence,
        )
    except ValueError as error:
        files = ", ".join(f"{name} is {source}" for name, source in sources.items())
        raise ValueError(f"{error} ({files})") from error
    assumptions = certificate_text.assumptions(result)
    if json:
        print_json(asdict(result) | {"assumptions": assumptions})
    else:
        print_text(certificate_text.verdict(result) + "\n")
        print_table(certificate_text.figures(result))
        print_text("\n- ".join(["\nThis assumes that:", *assumptions]))
    if report:
        from lejepa._reports.certificate import certificate_page

        save_report(report, certificate_page(result, (first, second), sources), json)
