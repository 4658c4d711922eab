"""A table under its headings, with remarks beneath it, for a terminal and for a notebook."""

import html
from collections.abc import Iterable, Sequence

Rows = Sequence[Sequence[str]]


def as_text(rows: Rows, remarks: Iterable[str]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)
    return "\n".join([*lines, *remarks])


def as_html(rows: Rows, remarks: Iterable[str]) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body, beneath = "".join(line(row, "td") for row in rows[1:]), "<br>".join(map(html.escape, remarks))
    return f"<table><thead>{line(rows[0], 'th')}</thead><tbody>{body}</tbody></table><p>{beneath}</p>"
