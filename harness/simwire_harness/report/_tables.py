"""Tables as CSV, Markdown and LaTeX. In each, a user's text stays text."""

import csv
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

from simwire_harness.console import printable

Cell = str | int | float | None
"""A float is a rate, and None is unknown."""

_FORMULA = re.compile(r"(^|;)(?=\s*[=+\-@])")
"""Where a spreadsheet may see a formula begin. Some split a CSV file's cells at semicolons."""
_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}


class Table(NamedTuple):
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def in_all_forms(name: str, table: Table, **constant: str) -> dict[str, str]:
    """Each file's text. CSV has no caption, so it repeats `constant` in each row."""
    wide = Table("", [*table.headings, *constant], [[*row, *constant.values()] for row in table.rows])
    return {f"{name}.csv": as_csv(wide), f"{name}.md": as_markdown(table), f"{name}.tex": as_latex(table)}


def as_csv(table: Table) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(
        [_FORMULA.sub(r"\1'", printable(cell)) if isinstance(cell, str) else cell for cell in row]
        for row in (table.headings, *table.rows)
    )
    return text.getvalue()


def as_markdown(table: Table) -> str:
    def escaped(cell: Cell) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$#!@:]", r"\\\g<0>", _shown(cell))

    rule = ["---" if is_text else "---:" for is_text in _text_columns(table)]
    lines = [map(escaped, _headings(table)), rule, *(map(escaped, row) for row in table.rows)]
    return f"{escaped(table.caption)}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def as_latex(table: Table) -> str:
    def escaped(cell: Cell) -> str:
        return _shown(cell).translate(str.maketrans(_LATEX))

    def line(cells: Sequence[Cell]) -> str:
        return " & ".join(map(escaped, cells)) + r" \\"

    columns = "".join("l" if is_text else "r" for is_text in _text_columns(table))
    lines = [
        r"% Needs \usepackage{booktabs,longtable}.",
        rf"\begin{{longtable}}{{{columns}}}",
        rf"\caption{{{escaped(table.caption)}}} \\",
        *(r"\toprule", line(_headings(table)), r"\midrule", r"\endhead"),
        *map(line, table.rows),
        *(r"\bottomrule", r"\end{longtable}"),
    ]
    return "\n".join(lines) + "\n"


def _shown(cell: Cell) -> str:
    if cell is None:
        return "-"
    return f"{cell:.1%}" if isinstance(cell, float) else printable(str(cell))


def _headings(table: Table) -> list[str]:
    return [heading.replace("_", " ") for heading in table.headings]


def _text_columns(table: Table) -> list[bool]:
    return [any(isinstance(row[index], str) for row in table.rows) for index in range(len(table.headings))]
