"""Tables as LaTeX that fits the page, in one column or two, and that pdfLaTeX compiles whatever their text.

The first column names the row, and the others hold figures. A row with no cells is a rule.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from itertools import accumulate

from pylatexenc.latexencode import unicode_to_latex

from simwire_harness.report._tables import Cell, Spread, Table, shown

BREAK = r"\allowbreak{}"
_OWN = {"[": "{[}", "]": "{]}", "*": "{*}", "|": r"\textbar{}", "\N{EN DASH}": "--"}
"""The first three would be arguments of the line break before them, and the bar is a dash in LaTeX's own fonts."""
_SIGNS = re.compile(r"[ -~\u0391-\u03a1\u03a3-\u03a9\u03b1-\u03c9\u2080-\u2089\u2014\u2212\u00d7]")
_LETTERS = re.compile(r"""\{?\\([`'^~=."uvrHc]\{?([A-Za-z]|\\i)|ss|ae|AE|oe|OE|[oOlLi])\}*""")
"""Characters, and spellings of others, that need no package: ASCII, Greek, a few signs, and most Latin letters."""
_LONG_WORD = re.compile(r"\S{20,}")
_PIECES = re.compile(r"[^/+_=,:]{1,22}[/+_=,:]?|.")
_LONGEST_CAPTION = 1500
"""LaTeX first sets a caption on one line, and no line may be over 16,384 pt long."""
_EM_PER_CHARACTER = 0.5
"""A digit's width. Signs of punctuation are narrower, by about as much as a percent sign is wider."""


def as_long_table(table: Table) -> str:
    """A table that runs over pages, and takes pages of its own in a paper of two columns. The rows' names may wrap."""
    rows = [list(map(shown, row)) for row in (table.headings, *table.rows) if row]
    first, *others = (_EM_PER_CHARACTER * max(map(len, column)) for column in zip(*rows, strict=True))
    left = rf"\dimexpr\linewidth-{sum(others):g}em-{2 * len(others)}\tabcolsep\relax"
    lines = [
        r"% Needs \usepackage{booktabs,longtable}.",
        r"\csname if@twocolumn\endcsname \onecolumn \def\simwireafter{\twocolumn}\else \def\simwireafter{}\fi",
        r"\begingroup\footnotesize\setlength{\tabcolsep}{3pt}\setlength{\LTcapwidth}{\linewidth}",
        rf"\edef\simwirename{{\the\ifdim {first + 2:g}em<{left} \dimexpr{first + 2:g}em\relax\else {left}\fi}}",
        rf"\begin{{longtable}}{{@{{}}p{{\simwirename}}{'r' * len(others)}@{{}}}}",
        rf"\caption{{{_caption(table.caption)}}} \\",
        *(r"\toprule", _line(table.headings), r"\midrule", r"\endfirsthead"),
        *(r"\toprule", _line(table.headings), r"\midrule", r"\endhead"),
        *map(_line, table.rows),
        *(r"\bottomrule", r"\end{longtable}", *_note(table), r"\endgroup\simwireafter"),
    ]
    return "\n".join(lines) + "\n"


def as_float(table: Table, *, wide: bool = False) -> str:
    """A float for one column of a paper, or if `wide` for both. It is scaled down only if it would not fit."""
    environment = "table*" if wide else "table"
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        rf"\begin{{{environment}}}[t]",
        rf"\caption{{{_caption(table.caption)}}}",
        r"\smallskip\centering\small\setlength{\tabcolsep}{4pt}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{@{{}}l{'r' * (len(table.headings) - 1)}@{{}}}}",
        *(r"\toprule", _line(table.headings), r"\midrule"),
        *map(_line, table.rows),
        *(r"\bottomrule", r"\end{tabular}}", *_note(table), rf"\end{{{environment}}}"),
    ]
    return "\n".join(lines) + "\n"


def _line(cells: Sequence[Cell]) -> str:
    if not cells:
        return r"\midrule"
    return " & ".join([_breakable(shown(cells[0])), *map(_figure, cells[1:])]) + r" \\"


def _figure(cell: Cell) -> str:
    if not isinstance(cell, Spread):
        return _escaped(shown(cell))
    mean = rf"\textbf{{{_escaped(cell.mean)}}}" if cell.is_best else _escaped(cell.mean)
    return mean if cell.deviation is None else rf"{mean}{{\scriptsize$\pm${_escaped(cell.deviation)}}}"


def _note(table: Table) -> list[str]:
    return [rf"\par\smallskip{{\scriptsize{_caption(table.note)}\par}}"] if table.note else []


def _caption(text: str) -> str:
    """A caption or a note that is set ragged, since a protocol ID is too long a word for a justified line."""
    text = shown(text)
    fits = sum(length <= _LONGEST_CAPTION for length in accumulate(len(_character(each)) for each in text))
    return rf"\protect\raggedright {_breakable(text[:fits] + ('...' if fits < len(text) else ''))}"


def _breakable(text: str) -> str:
    def word(found: str) -> str:
        is_long = _LONG_WORD.fullmatch(found) and not re.fullmatch(r"\w{1,16}(-\w{1,16})+", found)
        return BREAK.join(map(_escaped, _PIECES.findall(found))) if is_long else _escaped(found)

    return " ".join(map(word, text.split(" ")))


def _escaped(text: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", text)))


@cache
def _character(character: str) -> str:
    """Spell one character in LaTeX. What LaTeX's own fonts lack is given by its code point."""
    latex: str = _OWN.get(character) or unicode_to_latex(character, unknown_char_warning=False)
    if character in _OWN or _SIGNS.fullmatch(character) or _LETTERS.fullmatch(latex):
        return latex
    plain = unicodedata.normalize("NFKC", character)
    return _escaped(plain) if plain != character else f"{{[}}U+{ord(character):04X}{{]}}"
