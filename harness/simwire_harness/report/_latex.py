"""Tables as LaTeX that fits the page, in one column or two, and that pdfLaTeX compiles whatever their text.

The first column names the row, and the others hold figures. A row with no cells is a rule.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate

from simwire_harness.report._tables import Cell, Table, shown

BREAK = r"\allowbreak{}"
_SIGNS = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    '"': "''",
    "\N{MINUS SIGN}": "$-$",
    "\N{EN DASH}": "--",
    "\N{EM DASH}": "---",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
}
_IN_EVERY_FONT = "ßæÆœŒøØłŁ\N{LATIN SMALL LETTER DOTLESS I}"
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma tau upsilon phi "
    "chi psi omega"
)
_GREEK_CAPITALS = "A B Gamma Delta E Z H Theta I K Lambda M N Xi O Pi P - Sigma T Upsilon Phi X Psi Omega"
_GREEK = {
    chr(alpha + index): name if len(name) == 1 else f"$\\{name}$"
    for alpha, names in ((0x3B1, _GREEK_NAMES), (0x391, _GREEK_CAPITALS))
    for index, name in enumerate(names.split())
}
_LONG_WORD = re.compile(r"\S{20,}")
_PIECES = re.compile(r"[^/+_=,:]{1,22}[/+_=,:]?|.")
_LONGEST_CAPTION = 1500
"""LaTeX first sets a caption on one line, and no line may be over 16,384 pt long."""
_EM_PER_CHARACTER = 0.5
"""A digit's width. Signs of punctuation are narrower, by about as much as a percent sign is wider."""


def as_long_table(table: Table) -> str:
    """It runs over pages, and in a paper of two columns it takes pages of its own. The rows' names may wrap."""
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
        *(r"\bottomrule", r"\end{longtable}", r"\endgroup\simwireafter"),
    ]
    return "\n".join(lines) + "\n"


def as_float(table: Table, *, wide: bool = False) -> str:
    """For one column of a paper, or if `wide` for both. It is scaled down only if it would not fit."""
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
        *(r"\bottomrule", r"\end{tabular}}", rf"\end{{{environment}}}"),
    ]
    return "\n".join(lines) + "\n"


def _line(cells: Sequence[Cell]) -> str:
    if not cells:
        return r"\midrule"
    name, *figures = map(shown, cells)
    return " & ".join([_breakable(name), *map(_escaped, figures)]) + r" \\"


def _caption(text: str) -> str:
    """Ragged, since a protocol ID is too long a word for a justified line."""
    text = shown(text)
    fits = sum(length <= _LONGEST_CAPTION for length in accumulate(len(_character(each)) for each in text))
    return rf"\protect\raggedright {_breakable(text[:fits] + '...' * (fits < len(text)))}"


def _breakable(text: str) -> str:
    def word(found: str) -> str:
        is_long = _LONG_WORD.fullmatch(found) and not re.fullmatch(r"\w{1,16}(-\w{1,16})+", found)
        return BREAK.join(map(_escaped, _PIECES.findall(found))) if is_long else _escaped(found)

    return " ".join(map(word, text.split(" ")))


def _escaped(text: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", text)))


def _character(character: str) -> str:
    """What LaTeX's own fonts lack is given by its code point."""
    if character in _SIGNS or character in _GREEK:
        return _SIGNS.get(character) or _GREEK[character]
    if character.isascii() or character in _IN_EVERY_FONT:
        return character
    plain = unicodedata.normalize("NFKD", character)
    letters = "".join(part for part in plain if part not in _ACCENTS)
    if not letters or not all(letter.isascii() or letter in _GREEK for letter in letters):
        return f"{{[}}U+{ord(character):04X}{{]}}"
    accents = [_ACCENTS[part] for part in plain if part in _ACCENTS and letters.isascii()]
    return "".join(f"\\{accent}{{" for accent in accents) + _escaped(letters) + "}" * len(accents)
