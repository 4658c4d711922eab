"""A comparison as Python sees it. The harness works it out, and this reads what it wrote."""

import os
from dataclasses import dataclass
from pathlib import Path

from simwire._tables import as_html, as_text
from simwire_bus.stored.comparison import COMPARISON_FILE, ComparisonRow, StoredComparison, Varied
from simwire_bus.stored.versioned import read_record


@dataclass(frozen=True, repr=False)
class ComparisonResult:
    """Several runs against a baseline. `path` is the folder of compare.html.

    `result["light:2"]` is the row with that label.
    """

    path: Path
    varies: Varied
    along: str | None
    complete: bool
    baseline: ComparisonRow[Path]
    rows: list[ComparisonRow[Path]]
    _table: list[list[str]]
    _remarks: list[str]

    def __getitem__(self, label: str) -> ComparisonRow[Path]:
        rows = {row.label: row for row in self.rows}
        if label not in rows:
            raise KeyError(f"{label!r} is none of the labels {list(rows)}")
        return rows[label]

    def __repr__(self) -> str:
        return f"<ComparisonResult: {len(self.rows)} rows against {self.baseline.label}, in {self.path}>"

    def __str__(self) -> str:
        return as_text(self._table, self._remarks)

    def _repr_html_(self) -> str:
        chart = (self.path / COMPARISON_FILE).with_name("chart.svg")
        return as_html(self._table, self._remarks) + (chart.read_text("utf-8") if chart.is_file() else "")


def load_comparison(folder: Path) -> ComparisonResult:
    stored = read_record(folder / COMPARISON_FILE, StoredComparison)
    rows = [
        ComparisonRow(**{**vars(row), "runs": [Path(os.path.normpath(folder / run)) for run in row.runs]})
        for row in stored.rows
    ]
    baseline = next(row for row in rows if row.label == stored.baseline)
    remarks = [*stored.remarks, f"Comparison: {folder / 'compare.html'}"]
    return ComparisonResult(folder, stored.varies, stored.along, stored.complete, baseline, rows, stored.table, remarks)
