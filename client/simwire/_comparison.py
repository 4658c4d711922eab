"""A comparison as Python sees it. The harness works it out, and this reads what it wrote."""

import os
from dataclasses import dataclass
from pathlib import Path

from simwire._tables import as_html, as_text
from simwire_bus.stored.lineup import LINEUP_FILE, StoredLineup, Varied
from simwire_bus.stored.versioned import read_record


@dataclass(frozen=True)
class ComparisonRow:
    """One run, or several that pool. Its figures are rates from 0 to 1, or points from 0 to 100."""

    label: str
    runs: list[Path]
    seeds: list[int]
    x: float | None
    """Its value of what the rows are ordered along."""
    score: float | None
    mean: float | None
    """The same as `score`, and also there for a complete run that has no headline, such as an excerpt."""
    interval: tuple[float, float] | None
    difference: float | None
    """This row minus the baseline, episode by episode. The baseline has none."""
    difference_interval: tuple[float, float] | None
    p_value: float | None
    """Like that interval, it is corrected for the number of comparisons."""


@dataclass(frozen=True, repr=False)
class ComparisonResult:
    """`path` is the folder of compare.html. `result["light:2"]` is the row with that label."""

    path: Path
    varies: Varied
    along: str | None
    complete: bool
    baseline: ComparisonRow
    rows: list[ComparisonRow]
    _table: list[list[str]]
    _remarks: list[str]

    def __getitem__(self, label: str) -> ComparisonRow:
        rows = {row.label: row for row in self.rows}
        if label not in rows:
            raise KeyError(f"{label!r} is none of the labels {list(rows)}")
        return rows[label]

    def __repr__(self) -> str:
        return f"<ComparisonResult: {len(self.rows)} rows against {self.baseline.label}, in {self.path}>"

    def __str__(self) -> str:
        return as_text(self._table, self._remarks)

    def _repr_html_(self) -> str:
        chart = (self.path / LINEUP_FILE).with_name("chart.svg")
        return as_html(self._table, self._remarks) + (chart.read_text("utf-8") if chart.is_file() else "")


def load_comparison(folder: Path) -> ComparisonResult:
    stored = read_record(folder / LINEUP_FILE, StoredLineup)
    rows = [
        ComparisonRow(**{**vars(row), "runs": [Path(os.path.normpath(folder / run)) for run in row.runs]})
        for row in stored.rows
    ]
    baseline = next(row for row in rows if row.label == stored.baseline)
    remarks = [*stored.remarks, f"Comparison: {folder / 'compare.html'}"]
    return ComparisonResult(folder, stored.varies, stored.along, stored.complete, baseline, rows, stored.table, remarks)
