"""A run's tables, which hold what its page shows."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from simwire_harness.report import standing
from simwire_harness.report._curves import Curves, curves_of
from simwire_harness.report._latex import BREAK, as_float, as_long_table
from simwire_harness.report._tables import Cell, Number, Table, as_csv, as_markdown, number, tenths
from simwire_harness.results.rows import Row
from simwire_harness.results.statistics import Rate, split
from simwire_harness.results.summary import Summary, Tally

_EPISODE_COLUMNS = (
    *("task", "episode", "bucket", "group", "phase", "phase_index", "end_reason", "controls", "policy_calls"),
    *("clipped_actions", "restarts", "wall_s", "provider", "attempts", "final_state_sha256", "video"),
)
_FORMAT_1_COLUMNS = ("task", "bucket", "solved", "episodes", "errors", "missing", "rate", "low", "high")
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


def published_tables(summary: Summary) -> dict[str, str]:
    """The text of each table's file."""
    constant = {"standing": standing.in_short(summary), "protocol_id": summary.protocol_id}
    lines, caption = list(_lines(summary)), f"{standing.caption(summary)} {_headline(summary)}"
    policy = standing.policies(summary)
    table = Table.of(
        f"{caption} Low and high bound a 95% interval. Policy: {policy}.", [_record(summary, line) for line in lines]
    )
    files = {
        "tasks.csv": as_csv(table, **constant, policy=policy),
        "tasks.md": as_markdown(table),
        "tasks.tex": as_long_table(_long(summary, lines, f"{caption} {_key(summary)} Policy: {policy}.")),
        "paper.tex": as_float(_compact(summary, lines, f"{caption} Intervals are of 95%.")),
        "episodes.csv": as_csv(_episode_table(summary), **constant),
    }
    if curves := curves_of(summary.episodes, summary.scoring):
        files["curves.csv"] = as_csv(_curve_table(curves), **constant, policy=policy)
    return files


def format_1_tables(summary: Summary) -> dict[str, str]:
    """What the first release wrote, for `verify`. Its LaTeX had the cells of its Markdown."""
    constant = {"standing": standing.in_short(summary), "protocol_id": summary.protocol_id}
    records = [_record(summary, line) for line in _lines(summary)]
    table = Table.of(
        standing.caption(summary), [{name: each.get(name) for name in _FORMAT_1_COLUMNS} for each in records]
    )
    episodes = _episode_table(summary)
    kept = episodes.headings.index("retained") + 1
    return {
        "tasks.csv": as_csv(table, **constant),
        "tasks.md": as_markdown(table),
        "tasks.tex": as_markdown(table).replace(" | ", " & "),
        "episodes.csv": as_csv(Table("", episodes.headings[:kept], [row[:kept] for row in episodes.rows]), **constant),
    }


def without_markup(text: str) -> str:
    return text.replace(BREAK, "").replace("\\", "")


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
    """Groups are all of one size, so the mean of theirs is the pooled figure."""
    return _MEAN if summary.scoring.headline == "buckets" else _POOLED


def _headline(summary: Summary) -> str:
    if summary.score is not None:
        measure = "points" if summary.by_points else "rate"
        return f"The {summary.figure_name} is the {measure} of the row '{_headline_row(summary)}'."
    bound = f": its lower bound is {summary.shown(summary.lower_bound)}" * (not (summary.complete or summary.excerpt))
    return f"There is no {summary.figure_name}{bound}."


def _points(summary: Summary, line: _Line) -> tuple[float | None, tuple[float, float] | None]:
    if line.tally:
        return line.tally.points, line.tally.points_interval if line.tally.scheduled > 1 else None
    return (summary.score, summary.interval) if summary.by_points and _headline_row(summary) == _MEAN else (None, None)


def _record(summary: Summary, line: _Line) -> dict[str, Cell]:
    rate, tally, (points, interval) = line.rate, line.tally, _points(summary, line)
    record: dict[str, Cell] = {"task": line.task, "bucket": line.bucket}
    if tally:
        record |= {"solved": tally.successes, "episodes": tally.scheduled}
        record |= {"errors": tally.all_errors, "missing": tally.missing}
    low, high = (rate.low, rate.high) if rate and rate.episodes > 1 else (None, None)
    record |= {"rate": rate.rate if rate else None, "low": low, "high": high}
    if summary.by_points or summary.has_points:
        record["points"] = tenths(points)
    if summary.by_points:
        record |= dict(zip(("points_low", "points_high"), map(tenths, interval or (None, None)), strict=True))
    record["mean_controls"] = number(line.controls, ",.0f")
    if tally and standing.has_rewards(summary):
        record |= {"return": number(tally.total_reward, ",.1f"), "top_reward": number(tally.max_reward, ".2f")}
    record["headline"] = int(summary.score is not None and line.task == _headline_row(summary))
    return record


def _measured(summary: Summary, line: _Line) -> dict[str, Cell]:
    """The track's own measure, with its interval."""
    rate, tally = line.rate, line.tally
    record: dict[str, Cell] = {"Solved": f"{tally.successes}/{tally.scheduled}" if tally else ""}
    if not summary.complete:
        record["Err./miss."] = f"{tally.all_errors}/{tally.missing}" if tally else ""
    if summary.by_points:
        points, interval = _points(summary, line)
        record["Points"] = tenths(points)
    else:
        interval = (100 * rate.low, 100 * rate.high) if rate and rate.episodes > 1 else None
        record["Rate"] = rate.rate if rate else None
    return record | {"Interval": interval and "{:.1f}\N{EN DASH}{:.1f}".format(*interval)}


def _name(line: _Line) -> str:
    return f"{line.bucket.replace('_', ' ')} tasks" if line.task == "bucket" else line.task


def _key(summary: Summary) -> str:
    means = "Controls, return and top reward" if standing.has_rewards(summary) else "Controls"
    return f"Intervals are of 95%. {means} are means over the episodes."


def _long(summary: Summary, lines: Sequence[_Line], caption: str) -> Table:
    """Each bucket's tasks stand together, above their total."""

    def record(line: _Line) -> dict[str, Cell]:
        whole = _record(summary, line)
        others = {"Points": "points", "Controls": "mean_controls", "Return": "return", "Top": "top_reward"}
        wanted = {heading: name for heading, name in others.items() if name in _record(summary, lines[0])}
        return {"Task": _name(line), **_measured(summary, line), **{h: whole.get(name) for h, name in wanted.items()}}

    by_bucket = split(lines[:-2], lambda line: line.bucket)
    sections = [*(by_bucket[bucket] for bucket in summary.buckets), lines[-2:]]
    return _in_sections(caption, [list(map(record, section)) for section in sections])


def _compact(summary: Summary, lines: Sequence[_Line], caption: str) -> Table:
    totals = [line for line in lines[-2:] if not summary.by_points or line.task == _headline_row(summary)]
    sections = (lines[len(summary.tasks) : -2], totals)
    records = [[{"Tasks": _name(line), **_measured(summary, line)} for line in section] for section in sections]
    return _in_sections(caption, records)


def _in_sections(caption: str, sections: Sequence[Sequence[Mapping[str, Cell]]]) -> Table:
    rows = [row for section in sections for row in ([], *(list(record.values()) for record in section))]
    return Table(caption, list(sections[0][0]), rows[1:])


def _episode_table(summary: Summary) -> Table:
    columns = [*_EPISODE_COLUMNS, *["points"] * summary.has_points, *["reason"] * summary.has_reasons]

    def record(row: Row) -> dict[str, Cell]:
        return {name: getattr(row, name) for name in columns} | {
            "verdict": row.verdict,
            "error": row.error.message if row.error else None,
            "policy": row.policy.spec if row.policy else None,
            "retained": int(row.retained),
            "return": row.total_reward,
            "top_reward": row.max_reward,
        }

    return Table.of("", list(map(record, summary.episodes)))


def _curve_table(curves: Curves) -> Table:
    measure, scale = ("points", 100) if curves.by_points else ("rate", 1)
    records: list[dict[str, Cell]] = [
        {
            "curve": curve.name,
            "episode": point.place + 1,
            "counts": int(point.place >= curves.practice),
            "outcomes": point.outcomes,
            measure: Number(round(scale * point.share, 9), "g"),
        }
        for curve in (curves.overall, *curves.by_stratum, *curves.by_task)
        for point in curve.points
    ]
    return Table.of("", records) if records else Table("", ["curve", "episode", "counts", "outcomes", measure], [])
