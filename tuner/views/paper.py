"""Tables to paste into a paper or a README."""

import re
from collections.abc import Sequence

from pylatexenc.latexencode import unicode_to_latex

from tuner.views.comparison import Table
from tuner.views.words import one_line

_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")  # an underscore within a word is plain
_NUMBERS = re.compile(r"[-+]?\d[\d.]*( to [-+]\d[\d.]*)?")


def _markdown(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(text))


def markdown(tables: Sequence[Table], notes: Sequence[str]) -> str:
    blocks = []
    for table in tables:
        rows = [table.header, ["---"] * len(table.header), *table.rows]
        blocks += [_markdown(table.caption), "\n".join(f"| {' | '.join(map(_markdown, row))} |" for row in rows)]
    return "\n\n".join([*blocks, *map(_markdown, notes)]) + "\n"


def _latex(text: str) -> str:
    if _NUMBERS.fullmatch(text):
        return " to ".join(f"${number}$" for number in text.split(" to "))  # for a real minus sign
    escaped: str = unicode_to_latex(one_line(text), unknown_char_warning=False)
    return escaped.replace("|", r"\textbar{}")  # which LaTeX's default font would show as a dash


def _latex_row(cells: Sequence[str]) -> str:
    """The braces keep a leading [ or * from being read as part of the line break before it."""
    first, *others = map(_latex, cells)
    return "    " + " & ".join([f"{{{first}}}", *others]) + r" \\"


def latex(tables: Sequence[Table], notes: Sequence[str]) -> str:
    lines = [r"% Needs \usepackage{booktabs}"]
    for index, table in enumerate(tables):
        caption = " ".join([table.caption, *notes]) if index == 0 else table.caption
        lines += [
            r"\begin{table}",
            r"  \centering\small",
            rf"  \caption{{{_latex(caption)}}}",
            rf"  \begin{{tabular}}{{l{'c' * (len(table.header) - 1)}}}",
            r"    \toprule",
            _latex_row(table.header),
            r"    \midrule",
            *map(_latex_row, table.rows),
            r"    \bottomrule",
            r"  \end{tabular}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"
