"""Tables as CSV and Markdown. In each, a user's text stays text."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from simwire_harness.console import printable


@dataclass(frozen=True)
class Number:
    """A figure in a cell. CSV has all its digits, and the other forms show it times `scale`, in `style`."""

    value: float
    style: str
    scale: int = 1


@dataclass(frozen=True)
class Spread:
    """A mean as it is shown, with its standard deviation if it has one. The best of a column is set in bold."""

    mean: str
    deviation: str | None
    is_best: bool


Cell = str | int | float | Number | Spread | None
"""A float is a rate, and None is unknown."""
Cells = Sequence[Sequence[str]]

_FORMULA = re.compile(r"(^|;)(?=\s*[=+\-@])")
"""Where a spreadsheet may see a formula begin. Some split a CSV file's cells at semicolons."""


class Table(NamedTuple):
    """Its `caption` is one sentence, and the `note` beneath it has the protocol ID and the method."""

    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""

    @classmethod
    def of(cls, caption: str, records: Sequence[Mapping[str, Cell]], note: str = "") -> "Table":
        """The table of these records, of which the first has every column."""
        return cls(caption, list(records[0]), [[record.get(name) for name in records[0]] for record in records], note)

    def with_columns(self, **constant: Cell) -> "Table":
        """The table with these cells repeated in each row, for CSV, which has no caption."""
        rows = [[*row, *constant.values()] for row in self.rows]
        return self._replace(headings=[*self.headings, *constant], rows=rows)

    @property
    def text_columns(self) -> list[bool]:
        return [any(isinstance(row[index], str) for row in self.rows) for index in range(len(self.headings))]


def number(value: float | None, style: str, scale: int = 1) -> Number | None:
    return None if value is None else Number(value, style, scale)


def tenths(points: float | None) -> Number | None:
    return None if points is None else Number(round(points, 1), ".1f")


def shown(cell: Cell) -> str:
    if isinstance(cell, Number):
        return format(cell.value * cell.scale, cell.style)
    if isinstance(cell, Spread):
        return cell.mean if cell.deviation is None else f"{cell.mean} \N{PLUS-MINUS SIGN} {cell.deviation}"
    if cell is None:
        return "-"
    return f"{cell:.1%}" if isinstance(cell, float) else printable(str(cell))


def as_range(low: str, high: str) -> str:
    """An interval in a narrow column. A dash would be taken for the sign of a negative end."""
    low, high = low.removesuffix("%"), high.removesuffix("%")
    return f"{low} to {high}" if low.startswith("-") else f"{low}\N{EN DASH}{high}"


def as_cells(table: Table, suffix: str) -> Cells:
    """The text that a file of that kind has in each cell, without markup, and with the headings first."""

    def plain(cell: Cell) -> str:
        if isinstance(cell, str):
            return _as_text(cell)
        return "" if cell is None else str(cell.value if isinstance(cell, Number) else cell)

    headings = [heading.replace("_", " ") for heading in table.headings] if suffix == ".md" else table.headings
    return [list(map(plain if suffix == ".csv" else shown, row)) for row in (headings, *table.rows) if row]


@lru_cache(maxsize=256)
def _as_text(cell: str) -> str:
    """A CSV cell that no spreadsheet takes for a formula. Most of those of a long table repeat."""
    return _FORMULA.sub(r"\1'", printable(cell))


def as_csv(table: Table) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(as_cells(table, ".csv"))
    return text.getvalue()


def as_markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$#!@:]", r"\\\g<0>", text)

    def marked(cell: Cell) -> str:
        return f"**{escaped(shown(cell))}**" if isinstance(cell, Spread) and cell.is_best else escaped(shown(cell))

    headings = list(map(escaped, as_cells(table, ".md")[0]))
    rule = ["---" if is_text else "---:" for is_text in table.text_columns]
    lines = (headings, rule, *(list(map(marked, row)) for row in table.rows if row))
    parts = [escaped(shown(table.caption)), "\n".join(f"| {' | '.join(line)} |" for line in lines)]
    return "\n\n".join([*parts, escaped(shown(table.note))] if table.note else parts) + "\n"
