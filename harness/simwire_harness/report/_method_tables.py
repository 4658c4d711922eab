"""A paper's main table: a row for each method, a column for each bucket or task, and the best of each in bold."""

from collections.abc import Callable, Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from simwire_bus.stored.summary.schema import Summary
from simwire_harness.report import comparison_text
from simwire_harness.report._latex import as_float
from simwire_harness.report._tables import Cell, Spread, Table, as_csv, as_markdown, number
from simwire_harness.results.comparison import Comparison, RunGroup
from simwire_harness.results.labels import shortened_apart

METHOD_TITLES = {
    "methods.tex": "methods by bucket as LaTeX",
    "methods.md": "methods by bucket as Markdown",
    "methods-by-task.tex": "by task as LaTeX",
    "methods-by-task.md": "by task as Markdown",
    "methods.csv": "methods as CSV",
}
_COLUMNS_ACROSS, _LONGEST_HEADING = 6, 24


class _Column(NamedTuple):
    kind: str
    name: str
    figure: Callable[[Summary], float | None]
    """A run's mean there. None unless each of those episodes has an outcome."""


class _Estimate(NamedTuple):
    """Over the policies of a row."""

    mean: float
    deviation: float | None
    policies: int


def method_files(comparison: Comparison) -> dict[str, str]:
    """There are none for reruns, whose one episode is no result."""
    if comparison.reruns:
        return {}
    first, measure = comparison.first, comparison.first.scoring.measure

    def column(kind: str, key: str, name: str) -> _Column:
        return _Column(kind, name, lambda summary: getattr(summary, f"{kind}s")[key].measured(measure)[0])

    whole = _Column("headline", "Mean", lambda summary: summary.lower_bound if summary.complete else None)
    buckets = [column("bucket", name, name.replace("_", " ").capitalize()) for name in first.buckets]
    buckets = buckets if len(buckets) > 1 else []  # one alone would repeat the mean
    tasks = [column("task", name, first.short_name(name)) for name in first.tasks]
    by_bucket, by_task = _table(comparison, [*buckets, whole], "bucket"), _table(comparison, [*tasks, whole], "task")
    return {
        "methods.tex": as_float(_in_blocks(by_bucket), wide=len(buckets) > 2),
        "methods.md": as_markdown(by_bucket),
        "methods-by-task.tex": as_float(_in_blocks(by_task), wide=True),
        "methods-by-task.md": as_markdown(by_task),
        "methods.csv": as_csv(_every_figure(comparison, [whole, *buckets, *tasks])),
    }


def _estimate(comparison: Comparison, row: RunGroup, column: _Column) -> _Estimate | None:
    """Runs of one policy are only more episodes, so they count once."""
    figures = [[column.figure(run.summary) for run in runs] for runs in row.policies(comparison.varies)]
    if any(None in each for each in figures):
        return None
    means = [fmean(figure or 0 for figure in each) for each in figures]
    return _Estimate(fmean(means), stdev(means) if len(means) > 1 else None, len(means))


def _table(comparison: Comparison, columns: Sequence[_Column], kind: str) -> Table:
    def text(figure: float) -> str:
        return comparison.measure.shown(figure).removesuffix("%").replace("-", "\N{MINUS SIGN}")

    def cells(column: _Column) -> list[Cell]:
        estimates = [_estimate(comparison, row, column) for row in comparison.rows]
        best = text(max((each.mean for each in estimates if each), default=0)) if len(estimates) > 1 else None
        return [
            each
            and Spread(
                text(each.mean), None if each.deviation is None else text(each.deviation), text(each.mean) == best
            )
            for each in estimates
        ]

    rows = zip([row.label for row in comparison.rows], *map(cells, columns), strict=True)
    how = [f"by {kind}"] if len(columns) > 1 else []
    how += ["in percent"] if comparison.first.by_success else []
    caption = comparison_text.caption(comparison, f", {' and '.join(how)}" if how else "")
    heading = {"policy": "Method", "conditions": "Condition", "renderer": "Renderer"}[comparison.varies]
    return Table(caption, [heading, *(column.name for column in columns)], list(rows), _note(comparison))


def _note(comparison: Comparison) -> str:
    counts = {row.label: len(row.policies(comparison.varies)) for row in comparison.rows}
    parts = [comparison_text.conditions_note(comparison), f"The last column is the {comparison.first.headline}."]
    if max(counts.values()) > 1:
        each = "; ".join(f"{label}: {count}" for label, count in counts.items())
        seeds = each if len(set(counts.values())) > 1 else f"{max(counts.values())} for each"
        parts.append(f"A cell has the mean and the sample standard deviation over training seeds ({seeds}).")
    if pooled := [row.label for row in comparison.rows if len(row.runs) > counts[row.label]]:
        parts.append(f"Runs of one policy count as one, with more episodes ({', '.join(pooled)}).")
    if len(counts) > 1:
        parts.append("The highest mean of a column is in bold, which is no test of a difference.")
    return " ".join([*parts, *comparison_text.machines(comparison)])


def _in_blocks(table: Table) -> Table:
    """The table for a page: its columns go on in further blocks of rows, each under its own headings."""
    first, *names = table.headings
    names = shortened_apart(names, _LONGEST_HEADING)
    across = -(-len(names) // -(-len(names) // _COLUMNS_ACROSS))

    def block(start: int) -> list[list[Cell]]:
        lines = [[first, *names], *table.rows]
        return [[line[0], *[*line[1 + start :], *[""] * across][:across]] for line in lines]

    (headings, *rows), *others = map(block, range(0, len(names), across))
    for further, *more in others:
        rows += [[], further, [], *more]
    return table._replace(headings=list(map(str, headings)), rows=rows)


def _every_figure(comparison: Comparison, columns: Sequence[_Column]) -> Table:
    def record(row: RunGroup, column: _Column) -> dict[str, Cell]:
        mean, deviation, count = _estimate(comparison, row, column) or (None, None, None)
        figures = {"mean": number(mean, "g"), "deviation": number(deviation, "g")}
        return {"method": row.label, "kind": column.kind, "name": column.name, **figures, "training_seeds": count}

    flags = " ".join(dict.fromkeys(flag.name for flag in comparison_text.flags(comparison))) or "scored"
    table = Table.of("", [record(row, column) for row in comparison.rows for column in columns])
    return table.with_columns(standing=flags, protocol_id=comparison_text.protocol(comparison))
