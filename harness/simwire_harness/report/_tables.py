"""Tables as CSV and Markdown. In each, a user's text stays text."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from simwire_harness.console import printable


@dataclass(frozen=True)
class Number:
    """CSV has all its digits, and the other forms show it in `style`."""

    value: float
    style: str


Cell = str | int | float | Number | None
"""A float is a rate, and None is unknown."""

_FORMULA = re.compile(r"(^|;)(?=\s*[=+\-@])")
"""Where a spreadsheet may see a formula begin. Some split a CSV file's cells at semicolons."""


class Table(NamedTuple):
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @classmethod
    def of(cls, caption: str, records: Sequence[Mapping[str, Cell]]) -> "Table":
        """The first record has every column."""
        return cls(caption, list(records[0]), [[record.get(name) for name in records[0]] for record in records])

    @property
    def text_columns(self) -> list[bool]:
        return [any(isinstance(row[index], str) for row in self.rows) for index in range(len(self.headings))]


def number(value: float | None, style: str) -> Number | None:
    return None if value is None else Number(value, style)


def tenths(points: float | None) -> Number | None:
    return None if points is None else Number(round(points, 1), ".1f")


def shown(cell: Cell) -> str:
    if isinstance(cell, Number):
        return format(cell.value, cell.style)
    if cell is None:
        return "-"
    return f"{cell:.1%}" if isinstance(cell, float) else printable(str(cell))


def as_csv(table: Table, **constant: Cell) -> str:
    """CSV has no caption, so it repeats `constant` in each row."""

    def plain(cell: Cell) -> str | float | None:
        if isinstance(cell, str):
            return _FORMULA.sub(r"\1'", printable(cell))
        return cell.value if isinstance(cell, Number) else cell

    text = io.StringIO()
    rows: list[Sequence[Cell]] = [[*table.headings, *constant], *([*row, *constant.values()] for row in table.rows)]
    csv.writer(text).writerows(map(plain, row) for row in rows)
    return text.getvalue()


def as_markdown(table: Table) -> str:
    def escaped(cell: Cell) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$#!@:]", r"\\\g<0>", shown(cell))

    headings = [escaped(heading.replace("_", " ")) for heading in table.headings]
    rule = ["---" if is_text else "---:" for is_text in table.text_columns]
    lines = [headings, rule, *(map(escaped, row) for row in table.rows)]
    return f"{escaped(table.caption)}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)
