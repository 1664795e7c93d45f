"""A table in LaTeX, in which users' text stays text. It needs the package booktabs."""

import re
from collections.abc import Iterable

from noniid_data.common import printable

from .table import Table

_SPELLINGS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # Braced, since a line break reads a following [ or * as its argument.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
}


def escaped(text: str) -> str:
    """LaTeX that shows `text` as it is, on one line."""
    spelled = "".join(_SPELLINGS.get(character, character) for character in printable(text))
    return re.sub(r"([-',])(?=\1)", r"\1{}", spelled)  # two of these would become another sign


def as_latex(table: Table) -> str:
    """A `table` environment, with its caption."""
    alignment = "l" * table.labels + "r" * (len(table.header) - table.labels)
    lines = [
        r"% needs \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{escaped(table.caption)}}}\smallskip",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        _line(table.header),
        r"\midrule",
        *map(_line, table.lines),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _line(cells: Iterable[str]) -> str:
    return " & ".join(map(escaped, cells)) + r" \\"
