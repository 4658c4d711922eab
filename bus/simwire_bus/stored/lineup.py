"""compare/runs.json: the table of a comparison, which the harness writes and `simwire.compare` reads."""

from dataclasses import dataclass
from typing import ClassVar, Literal

LINEUP_FILE = "compare/runs.json"
Varied = Literal["policy", "conditions", "renderer"]


@dataclass(frozen=True, kw_only=True)
class StoredRow:
    """Figures are rates from 0 to 1, or points from 0 to 100. The folders of `runs` are from that of the page."""

    label: str
    runs: list[str]
    seeds: list[int]
    x: float | None
    score: float | None
    mean: float | None
    interval: tuple[float, float] | None
    difference: float | None
    difference_interval: tuple[float, float] | None
    p_value: float | None


@dataclass(frozen=True, kw_only=True)
class StoredLineup:
    """`table` and `remarks` are for people, and their wording may change."""

    FORMAT: ClassVar[int] = 1
    format_version: int = FORMAT
    protocol_id: str
    varies: Varied
    measure: Literal["success", "points"]
    along: str | None
    baseline: str
    complete: bool
    rows: list[StoredRow]
    table: list[list[str]]
    remarks: list[str]
