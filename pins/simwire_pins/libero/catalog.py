"""LIBERO's 130 tasks, in the order of its own suites."""

from pathlib import Path
from typing import NamedTuple

PARAPHRASES = Path(__file__).with_name("paraphrases.tsv")


class Row(NamedTuple):
    """`name` is the BDDL file's. `things` are its objects and then its fixtures, as that file names them."""

    suite: str
    name: str
    things: tuple[str, ...]


def _read() -> dict[str, Row]:
    lines = (line.split("\t") for line in Path(__file__).with_name("catalog.tsv").read_text("utf-8").splitlines())
    return {name: Row(suite, name, tuple(things.split())) for suite, name, things in lines}


ROWS = _read()
