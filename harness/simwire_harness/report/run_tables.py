"""A run's tables, which hold what its page shows."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from simwire_bus.stored.summary.intervals import split
from simwire_bus.stored.summary.schema import Interval, Rate, Row, Summary, Tally
from simwire_harness.report import caveats
from simwire_harness.report._curves import Curves, curves_of
from simwire_harness.report._latex import as_float, as_long_table
from simwire_harness.report._tables import (
    Cell,
    Cells,
    Number,
    Table,
    as_cells,
    as_csv,
    as_markdown,
    as_range,
    number,
    tenths,
)

__all__ = ["TITLES", "Cells", "mean_controls", "published_tables", "tables_as_cells"]

_EPISODE_COLUMNS = (
    *("task", "episode", "bucket", "group", "phase", "phase_index", "end_reason", "controls", "policy_calls"),
    *("clipped_actions", "restarts", "wall_s", "provider", "attempts", "final_state_sha256", "video"),
)
_MEAN, _POOLED = "mean of buckets", "pooled"
TITLES = {
    "tasks.csv": "CSV",
    "tasks.md": "Markdown",
    "tasks.tex": "LaTeX",
    "paper.tex": "compact LaTeX",
    "episodes.csv": "episodes as CSV",
    "curves.csv": "curves as CSV",
}


class _Line(NamedTuple):
    """A task, a bucket or the whole run. The mean of the buckets has a rate and no tally."""

    task: str
    bucket: str
    rate: Rate | None
    tally: Tally | None = None
    controls: float | None = None


def run_tables(summary: Summary) -> dict[str, Table]:
    """Each table, by the name of its file."""
    constant = {"standing": caveats.flag_names(summary), "protocol_id": summary.protocol_id}
    lines, caption = list(_lines(summary)), caveats.caption(summary)
    policy, records = caveats.policies(summary), [_record(summary, line) for line in lines]

    def note(key: str) -> str:
        return f"{caveats.conditions_note(summary)} {_headline(summary)} {key} Policy: {policy}."

    tasks = Table.of(caption, records, note("Low and high bound a 95% interval."))
    tables = {
        "tasks.csv": tasks.with_columns(**constant, policy=policy),
        "tasks.md": tasks,
        "tasks.tex": _long(summary, lines, records, caption)._replace(note=note(_key(summary))),
        "paper.tex": _compact(summary, lines, caption)._replace(note=note("Intervals are of 95%.")),
        "episodes.csv": _episode_table(summary).with_columns(**constant),
    }
    if curves := curves_of(summary.episodes, summary.scoring):
        tables["curves.csv"] = _curve_table(curves).with_columns(**constant, policy=policy)
    return tables


def published_tables(summary: Summary) -> dict[str, str]:
    """The text of each table's file."""
    writers = {"tasks.md": as_markdown, "tasks.tex": as_long_table, "paper.tex": as_float}
    return {name: writers.get(name, as_csv)(table) for name, table in run_tables(summary).items()}


def tables_as_cells(summary: Summary) -> dict[str, Cells]:
    """The text of each table's cells, without markup and with its headings first."""
    return {name: as_cells(table, Path(name).suffix) for name, table in run_tables(summary).items()}


def mean_controls(summary: Summary, rows: Sequence[Row]) -> float | None:
    controls = [row.controls for row in rows if row.success is not None and summary.scoring.counts(row)]
    return fmean(controls) if controls else None


def _lines(summary: Summary) -> Iterator[_Line]:
    by_task, by_bucket = split(summary.episodes, lambda row: row.task), split(summary.episodes, lambda row: row.bucket)
    for task, tally in summary.tasks.items():
        yield _Line(task, by_task[task][0].bucket, tally.rate, tally, mean_controls(summary, by_task[task]))
    for bucket, tally in summary.buckets.items():
        yield _Line("bucket", bucket, tally.rate, tally, mean_controls(summary, by_bucket[bucket]))
    yield _Line(_MEAN, "all", summary.bucket_mean)
    yield _Line(_POOLED, "all", summary.overall.rate, summary.overall, mean_controls(summary, summary.episodes))


def _headline_row(summary: Summary) -> str:
    """The row that holds the headline. Groups are all of one size, so the mean of theirs is the pooled figure."""
    return _MEAN if summary.scoring.headline == "buckets" else _POOLED


def _headline(summary: Summary) -> str:
    if summary.score is not None:
        return f"The {summary.figure_name} is the {summary.measure.name} of the row '{_headline_row(summary)}'."
    if (bound := caveats.lower_bound(summary)) is None:
        return f"There is no {caveats.absent_figure(summary)}."
    return f"There is no {summary.figure_name}: its lower bound is {summary.shown(bound)}."


def _mean(summary: Summary, line: _Line, measure: str) -> tuple[float | None, Interval | None]:
    """The line's mean in a measure, and its interval. That of the buckets is known as a rate, or as the headline."""
    if line.tally:
        return line.tally.measured(measure)
    if measure == "success" and (rate := line.rate):
        return rate.rate, (rate.low, rate.high) if rate.episodes > 1 else None
    is_headline = summary.scoring.measure == measure and _headline_row(summary) == _MEAN
    return (summary.score, summary.shown_interval) if is_headline else (None, None)


def _record(summary: Summary, line: _Line) -> dict[str, Cell]:
    tally, (rate, interval) = line.tally, _mean(summary, line, "success")
    record: dict[str, Cell] = {"task": line.task, "bucket": line.bucket}
    if tally:
        record |= {"solved": tally.successes, "episodes": tally.scheduled}
        record |= {"errors": tally.all_errors, "missing": tally.missing}
    record |= dict(zip(("rate", "low", "high"), (rate, *(interval or (None, None))), strict=True))
    if not summary.has_success:
        record = {name: cell for name, cell in record.items() if name not in ("solved", "rate", "low", "high")}
    low, high = _mean(summary, line, summary.scoring.measure)[1] or (None, None)
    if summary.by_points or summary.has_points:
        record["points"] = tenths(_mean(summary, line, "points")[0])
    if summary.by_points:
        record |= {"points_low": tenths(low), "points_high": tenths(high)}
    record["mean_controls"] = number(line.controls, ",.0f")
    if summary.has_rewards:
        style = summary.measure.style if summary.by_return else ",.1f"
        record["return"] = number(_mean(summary, line, "return")[0], style)
        if summary.by_return:
            record |= {"return_low": number(low, style), "return_high": number(high, style)}
        record["top_reward"] = number(tally.max_reward if tally else None, ".2f")
    record |= {stage: tally.stages.get(stage, 0) if tally else None for stage in summary.overall.stages}
    record["headline"] = int(summary.score is not None and line.task == _headline_row(summary))
    return record


def _measured(summary: Summary, line: _Line) -> dict[str, Cell]:
    """The cells of the track's own measure, with its interval."""
    tally, measure, (mean, interval) = line.tally, summary.measure, _mean(summary, line, summary.scoring.measure)
    record: dict[str, Cell] = {}
    if summary.has_success:
        record["Solved"] = f"{tally.successes}/{tally.scheduled}" if tally else ""
    if not summary.complete:
        record["Err./miss."] = f"{tally.all_errors}/{tally.missing}" if tally else ""
    record[measure.name.capitalize()] = number(mean, measure.style)
    return record | {"Interval": interval and as_range(*map(measure.shown, interval))}


def _name(summary: Summary, line: _Line) -> str:
    return f"{line.bucket.replace('_', ' ')} tasks" if line.task == "bucket" else summary.short_name(line.task)


def _key(summary: Summary) -> str:
    means = "Controls, return and top reward" if summary.has_rewards else "Controls"
    return f"Intervals are of 95%. {means} are means over the episodes."


def _long(summary: Summary, lines: Sequence[_Line], records: Sequence[Mapping[str, Cell]], caption: str) -> Table:
    """The table of all tasks, in which each bucket's stand together, above their total."""
    others = {"Points": "points", "Controls": "mean_controls", "Return": "return", "Top": "top_reward"}
    rows = [
        {
            "Task": _name(summary, line),
            **_measured(summary, line),
            **{h: whole[name] for h, name in others.items() if name in whole},
        }
        for line, whole in zip(lines, records, strict=True)
    ]
    by_bucket = split(range(len(lines) - 2), lambda index: lines[index].bucket)
    return _in_sections(caption, [*([rows[i] for i in by_bucket[bucket]] for bucket in summary.buckets), rows[-2:]])


def _compact(summary: Summary, lines: Sequence[_Line], caption: str) -> Table:
    totals = [line for line in lines[-2:] if summary.by_success or line.task == _headline_row(summary)]
    sections = (lines[len(summary.tasks) : -2], totals)
    records = [
        [{"Tasks": _name(summary, line), **_measured(summary, line)} for line in section] for section in sections
    ]
    return _in_sections(caption, records)


def _in_sections(caption: str, sections: Sequence[Sequence[Mapping[str, Cell]]]) -> Table:
    rows = [row for section in sections for row in ([], *(list(record.values()) for record in section))]
    return Table(caption, list(sections[0][0]), rows[1:])


def _episode_table(summary: Summary) -> Table:
    given = {"points": summary.has_points, "reason": any(row.reason for row in summary.episodes)}
    given["stage"] = bool(summary.overall.stages)
    columns = [*_EPISODE_COLUMNS, *filter(given.get, given)]

    def cells(row: Row) -> list[Cell]:
        error, policy = row.error.message if row.error else None, row.policy.spec if row.policy else None
        rewards = row.total_reward, row.max_reward
        return [
            *(getattr(row, name) for name in columns),
            summary.verdict_of(row),
            error,
            policy,
            int(row.retained),
            *rewards,
        ]

    headings = [*columns, "verdict", "error", "policy", "retained", "return", "top_reward"]
    return Table("", headings, list(map(cells, summary.episodes)))


def _curve_table(curves: Curves) -> Table:
    rows: list[list[Cell]] = [
        [curve.name, at.place, int(at.place >= curves.practice), at.outcomes, Number(round(at.mean, 9), "g")]
        for curve in (curves.overall, *curves.by_stratum, *curves.by_task)
        for at in curve.points
    ]
    return Table("", ["curve", "position", "counts", "outcomes", curves.measure.name], rows)
