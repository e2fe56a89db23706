"""Tables for a terminal, a Markdown page and a LaTeX paper."""

import re
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

# What pdfLaTeX would take for a command, or cannot set in text mode.
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "–": "--"}
    | {
        character: f"${command}$"
        for character, command in {
            **{sign: sign for sign in "<>|"},
            "α": r"\alpha",
            "δ": r"\delta",
            "Δ": r"\Delta",
            "ε": r"\varepsilon",
            "η": r"\eta",
            "θ": r"\theta",
            "λ": r"\lambda",
            "ρ": r"\rho",
            "σ": r"\sigma",
            "²": "^2",
            "→": r"\to",
            "−": "-",
            "±": r"\pm",
            "×": r"\times",
            "≤": r"\le",
            "≥": r"\ge",
        }.items()
    }
)


@dataclass(frozen=True)
class Table:
    """A caption and the columns of `frame`, without its index.

    Attributes:
        formats: a format such as ".6f" for a column of floats. The others get ".3g".
    """

    caption: str
    frame: pd.DataFrame
    formats: dict[str, str] = field(default_factory=dict)

    @property
    def header(self) -> list[str]:
        return [str(column) for column in self.frame.columns]

    @property
    def rows(self) -> list[list[str]]:
        formats = [self.formats.get(column, ".3g") for column in self.header]
        return [list(map(_text, row, formats)) for row in self.frame.itertuples(index=False)]

    def markdown(self) -> str:
        rule = ["---:" if numeric else "---" for numeric in self._numeric()]
        header, *rows = ([*map(_markdown, row)] for row in (self.header, *self.rows))
        lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
        return "\n".join([_markdown(self.caption), "", *lines, ""])

    def latex(self) -> str:
        """A float that needs the booktabs package."""
        names, *body = ([text.translate(_LATEX) for text in r] for r in (self.header, *self.rows))
        style = pd.DataFrame(body, columns=list(map(_stacked, names))).style.hide()
        return style.set_table_styles([{"selector": "small", "props": ":;"}]).to_latex(
            column_format="".join("r" if numeric else "l" for numeric in self._numeric()),
            position_float="centering",
            hrules=True,
            caption=self.caption.translate(_LATEX),
        )

    def _numeric(self) -> list[bool]:
        return [pd.api.types.is_numeric_dtype(dtype) for dtype in self.frame.dtypes]


def _text(value: Any, float_format: str) -> str:
    if pd.isna(value):
        return "–"
    return format(value, float_format) if isinstance(value, float) else str(value)


def _stacked(name: str) -> str:
    """Break a long heading at its commas, so that the table fits a page."""
    return r"\shortstack{" + name.replace(", ", r"\\") + "}" if ", " in name else name


def _markdown(text: str) -> str:
    return re.sub(r"([\\|*_`<\[$])", r"\\\1", text)
