"""A stored comparison: compare/runs.json, which has its rows, and for two runs compare/compare.json."""

from dataclasses import dataclass, field
from typing import ClassVar, Generic, Literal, TypeVar

from simwire_bus.stored.records import Stage
from simwire_bus.stored.summary.schema import Interval

COMPARISON_FILE = "compare/runs.json"
Varied = Literal["policy", "conditions", "renderer"]
Folder = TypeVar("Folder")


@dataclass(frozen=True)
class ComparisonRow(Generic[Folder]):
    """One run, or several that pool. Its figures are rates from 0 to 1, points from 0 to 100, or returns."""

    label: str
    runs: list[Folder]
    """As stored, they are relative to the page's folder."""
    seeds: list[int]
    x: float | None
    """Its value of what the rows are ordered along."""
    score: float | None
    mean: float | None
    """The same as `score`, and also there for a complete run that has no headline, such as an excerpt."""
    interval: Interval | None
    difference: float | None
    """This row minus the baseline, episode by episode. The baseline has none."""
    difference_interval: Interval | None
    p_value: float | None
    """Like that interval, it is corrected for the number of comparisons."""
    stages: dict[Stage, int] = field(default_factory=dict)
    """Its failures by how far they came."""


@dataclass(frozen=True, kw_only=True)
class StoredComparison:
    """The contents of runs.json. `table` and `remarks` are for people, and their wording may change."""

    FORMAT: ClassVar[int] = 1
    format_version: int = FORMAT
    protocol_id: str
    varies: Varied
    measure: str
    along: str | None
    baseline: str
    complete: bool
    rows: list[ComparisonRow[str]]
    table: list[list[str]]
    remarks: list[str]


@dataclass(frozen=True)
class PairedDifference:
    """B's mean minus A's, with its 95% interval. B did better in `gained` pairs, and worse in `lost` ones."""

    difference: float
    low: float | None
    high: float | None
    """Returns have no interval until there are two independent pairs."""
    p_value: float
    pairs: int
    gained: int
    lost: int
    clusters: int
    effective_n: float

    @property
    def interval(self) -> Interval | None:
        """That of one pair says nothing, and is not shown."""
        return None if self.pairs == 1 or self.low is None or self.high is None else (self.low, self.high)


@dataclass(frozen=True)
class Change:
    """Successes of A and of B in the pairs that have both outcomes. `gained` and `lost` go by the measure."""

    pairs: int
    a: int
    b: int
    gained: int
    lost: int
    points: tuple[float, float] | None = None
    returns: tuple[float, float] | None = None
    """The means of A and of B, on a track that is scored by them."""
    stages: tuple[dict[Stage, int], dict[Stage, int]] | None = None
    """The failures of A and of B by how far they came, if any has a stage."""

    @property
    def means(self) -> tuple[float, float]:
        """What A and B earned, in the measure's own unit."""
        return self.points or self.returns or (self.a / (self.pairs or 1), self.b / (self.pairs or 1))


@dataclass(frozen=True, kw_only=True)
class PairedComparison:
    """The contents of compare.json: two runs, episode by episode. Practice episodes are left out of all of it."""

    FORMAT: ClassVar[int] = 1
    format_version: int = FORMAT
    run_ids: tuple[str, str]
    protocol_id: str
    """Of A."""
    varies: Varied = "policy"
    scored: bool
    complete: bool
    headline: str
    measure: str = "success"
    overall: PairedDifference
    """In the measure's unit, as a summary's score is."""
    buckets: dict[str, Change]
    tasks: dict[str, Change]
    unpaired: list[str]
    """Episodes that lack an outcome in either run."""
