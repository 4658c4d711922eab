"""A comparison's tables, which hold what its page shows."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from simwire_bus.stored.lineup import StoredLineup, StoredRow
from simwire_harness.report import findings, standing
from simwire_harness.report._episodes import Chip
from simwire_harness.report._latex import as_float, as_long_table
from simwire_harness.report._tables import Cell, Table, as_csv, as_markdown, number, tenths
from simwire_harness.results.comparison import Change, finding, headline_of
from simwire_harness.results.lineup import Entrant, Lineup

TASK_TITLES = {"tasks.csv": "CSV", "tasks.md": "Markdown", "tasks.tex": "LaTeX", "compare.json": "JSON"}
RUN_TITLES = {
    "runs.csv": "CSV",
    "runs.md": "Markdown",
    "runs.tex": "LaTeX",
    "paper.tex": "compact LaTeX",
    "runs.json": "JSON",
    "chart.svg": "chart as SVG",
}


class PairOfChips(NamedTuple):
    chips: tuple[Chip, Chip]
    kind: str
    prefix: str
    """Of its link, where a page has several pairs of one episode."""
    context: str


class TaskChange(NamedTuple):
    """Of one row against the baseline."""

    run: str
    name: str
    bucket: str
    change: Change
    pairs: list[PairOfChips]

    @property
    def net(self) -> float:
        """B minus A: in mean points, or in episodes solved."""
        a, b = self.change.points or (self.change.a, self.change.b)
        return b - a


def run_files(lineup: Lineup, page_in: Path) -> dict[str, str]:
    caption = _caption(lineup)
    records = [_record(lineup, row) for row in lineup.rows]
    details = [_details(row) for row in lineup.rows]
    policies = " ".join(f"{row.label} is {each['policy']}." for row, each in zip(lineup.rows, details, strict=True))
    return {
        "runs.csv": as_csv(Table.of("", [{**a, **b} for a, b in zip(records, details, strict=True)])),
        "runs.md": as_markdown(Table.of(f"{caption} {policies}", records)),
        "runs.tex": as_float(_for_a_paper(lineup, caption, compact=False), wide=True),
        "paper.tex": as_float(_for_a_paper(lineup, caption, compact=True)),
        "runs.json": _json(_stored(lineup, page_in)),
    }


def task_files(lineup: Lineup, tasks: Sequence[TaskChange]) -> dict[str, str]:
    if not tasks:
        return {}
    by_points, match = lineup.runs[0].summary.by_points, lineup.pair
    records = [_task_record(task, by_points=by_points, named=not match) for task in tasks]
    caption = _caption_of_pair(lineup) if match else f"{_caption(lineup)} A is the baseline, and B the row's run."
    short = {"solved_by_A": "A", "solved_by_B": "B", "points_of_A": "A's points", "points_of_B": "B's points"}
    narrow = [
        {"task": f"{task.run}: " * (not match) + task.name}
        | {short.get(name, name): cell for name, cell in record.items() if name not in ("run", "task")}
        for task, record in zip(tasks, records, strict=True)
    ]
    files = {
        "tasks.csv": as_csv(Table.of("", records), **_constants(lineup)),
        "tasks.md": as_markdown(Table.of(caption, records)),
        "tasks.tex": as_long_table(Table.of(caption, narrow)),
    }
    return files | ({"compare.json": _json(match)} if match else {})


def _json(record: object) -> str:
    return msgspec.json.format(msgspec.json.encode(record)).decode()


def _caption(lineup: Lineup) -> str:
    marks = "".join(f"{name.upper()}. " for name in dict.fromkeys(flag.name for flag in findings.flags(lineup)))
    what = f"{marks}{findings.schedule(lineup)}, protocol {findings.protocol(lineup)}."
    return " ".join(filter(None, [what, findings.subject(lineup), findings.method(lineup), *findings.machines(lineup)]))


def _caption_of_pair(lineup: Lineup) -> str:
    assert lineup.pair is not None
    summaries, words = [side.summary for side in lineup.runs], findings.in_words(lineup, lineup.rows[1])
    parts = [f"{name}: {standing.caption(summary)}" for name, summary in zip("AB", summaries, strict=True)]
    figures = [f"{name} has {standing.figure(summary)}" for name, summary in zip("AB", summaries, strict=True)]
    interval = f", with a 95% interval of {words.difference_interval}" * bool(words.difference_interval)
    parts += [findings.subject(lineup), f"{', and '.join(figures)}."]
    parts += [f"B minus A is {words.difference} points in the {headline_of(summaries)}{interval}."]
    parts += [f"Exact paired test, p = {words.p_value}.", finding(lineup.pair), *findings.machines(lineup)]
    return " ".join(filter(None, parts))


def _constants(lineup: Lineup) -> dict[str, Cell]:
    if not lineup.pair:
        return {"baseline": lineup.baseline.label, "protocol_id": findings.protocol(lineup)}
    rows, overall = dict(zip("AB", lineup.rows, strict=True)), lineup.pair.overall
    return {
        **{f"standing_of_{name}": standing.in_short(row.runs[0].summary) for name, row in rows.items()},
        "protocol_id": findings.protocol(lineup),
        **{f"label_of_{name}": row.label for name, row in rows.items()},
        **{f"score_of_{name}": row.score for name, row in rows.items()},
        "difference": overall.difference,
        "difference_low": overall.low if overall.pairs > 1 else None,
        "difference_high": overall.high if overall.pairs > 1 else None,
        "p_value": overall.p_value,
    }


def _task_record(task: TaskChange, *, by_points: bool, named: bool) -> dict[str, Cell]:
    change = task.change
    record: dict[str, Cell] = {"run": task.run} if named else {}
    record |= {"task": task.name, "bucket": task.bucket, "pairs": change.pairs}
    record |= {"solved_by_A": change.a, "solved_by_B": change.b, "gained": change.gained, "lost": change.lost}
    if by_points:
        record |= dict(zip(("points_of_A", "points_of_B"), map(tenths, change.points or (None, None)), strict=True))
    return record


def _record(lineup: Lineup, row: Entrant) -> dict[str, Cell]:
    summary, change = row.runs[0].summary, row.difference
    style, (low, high) = ".1f" if summary.by_points else ".1%", row.interval or (None, None)
    record: dict[str, Cell] = {"run": row.label}
    if lineup.along:
        record["along"] = number(row.x, ",.10g")
    record |= {"runs": len(row.runs), "baseline": int(row is lineup.baseline)}
    record |= {f"bucket_{bucket}": number(row.mean_of(bucket), style) for bucket in summary.buckets}
    name = "score" if all(each.score == each.mean for each in lineup.rows) else "mean"
    record |= {name: number(row.mean, style), "low": number(low, style), "high": number(high, style)}
    for heading, value in zip(("", "_low", "_high"), _difference(row), strict=True):
        record[f"difference{heading}"] = number(value, f"+{style}")
    record["p_value"] = number(change.p_value if change else None, ".2g")
    return record | {count: getattr(change, count, None) for count in ("pairs", "gained", "lost")}


def _difference(row: Entrant) -> tuple[float | None, ...]:
    """With the ends of its interval, which one pair does not have."""
    if (change := row.difference) is None:
        return None, None, None
    return change.difference, *((change.low, change.high) if change.pairs > 1 else (None, None))


def _details(row: Entrant) -> dict[str, Cell]:
    of_each = {
        "standing": [standing.in_short(side.summary) for side in row.runs],
        "policy": [standing.policies(side.summary) for side in row.runs],
        "protocol_id": [side.summary.protocol_id for side in row.runs],
        "seed": list(map(str, row.seeds)),
        "run_id": [side.summary.run_id for side in row.runs],
        "machine": [machine for side in row.runs for machine in side.machines],
    }
    joined = {name: ", ".join(dict.fromkeys(texts)) for name, texts in of_each.items()}
    return {"uncorrected_p": row.uncorrected_p, **joined}


def _for_a_paper(lineup: Lineup, caption: str, *, compact: bool) -> Table:
    summary = lineup.runs[0].summary

    def signed(text: str) -> str:
        return text.replace("-", "\N{MINUS SIGN}") if text[1:] else text

    def record(row: Entrant) -> Mapping[str, Cell]:
        words, pooled = findings.in_words(lineup, row), findings.pooling(row)
        cells: dict[str, Cell] = {"Run": row.label + f" ({pooled})" * bool(pooled)}
        for bucket in () if compact else summary.buckets:
            mean = row.mean_of(bucket)
            cells[bucket.replace("_", " ").capitalize()] = None if mean is None else summary.shown(mean)
        cells[findings.figure_name(lineup).capitalize().replace("Success rate", "Rate")] = words.mean
        if not (compact and lineup.others):
            cells["Interval"] = words.interval.replace("% to ", " to ").replace(" to ", "\N{EN DASH}").rstrip("%")
        if lineup.others:
            interval = f" [{words.difference_interval.replace(' to', ',')}]" * bool(words.difference_interval)
            cells |= {"Change": signed(words.difference + interval), "p": words.p_value}
        return cells

    brief = caption.replace(", with its 95% interval", "") if compact and lineup.others else caption
    return Table.of(brief, list(map(record, lineup.rows)))


def _stored(lineup: Lineup, page_in: Path) -> StoredLineup:
    def stored(row: Entrant) -> StoredRow:
        change = row.difference
        return StoredRow(
            label=row.label,
            runs=[os.path.relpath(side.root, page_in) for side in row.runs],
            seeds=row.seeds,
            x=row.x,
            score=row.score,
            mean=row.mean,
            interval=row.interval,
            difference=change.difference if change else None,
            difference_interval=(change.low, change.high) if change and change.pairs > 1 else None,
            p_value=change.p_value if change else None,
        )

    subject, conclusion = findings.subject(lineup), findings.conclusion(lineup)
    flags = [f"{flag.name.upper()}. {flag.meaning}" for flag in findings.flags(lineup)]
    return StoredLineup(
        protocol_id=findings.protocol(lineup),
        varies=lineup.varies,
        measure=lineup.runs[0].summary.scoring.measure,
        along=lineup.along,
        baseline=lineup.baseline.label,
        complete=lineup.complete,
        rows=list(map(stored, lineup.rows)),
        table=findings.as_text(lineup),
        remarks=list(filter(None, [subject, findings.method(lineup), *findings.machines(lineup), *flags, conclusion])),
    )
