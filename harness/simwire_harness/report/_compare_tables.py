"""A comparison's tables, which hold what its page shows."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from simwire_bus.stored.comparison import Change, ComparisonRow, StoredComparison
from simwire_bus.stored.records import STAGES
from simwire_harness.report import caveats, comparison_text
from simwire_harness.report._episodes import EpisodeLink
from simwire_harness.report._latex import as_float, as_long_table
from simwire_harness.report._tables import Cell, Table, as_csv, as_markdown, as_range, number, tenths
from simwire_harness.results.comparison import Comparison, RunGroup
from simwire_harness.results.paired import conclusion_of, headline_of

TASK_TITLES = {"tasks.csv": "CSV", "tasks.md": "Markdown", "tasks.tex": "LaTeX", "compare.json": "JSON"}
RUN_TITLES = {
    "runs.csv": "CSV",
    "runs.md": "Markdown",
    "runs.tex": "LaTeX",
    "paper.tex": "compact LaTeX",
    "runs.json": "JSON",
    "chart.svg": "chart as SVG",
}


class PairOfLinks(NamedTuple):
    """One episode of the baseline and of another run."""

    links: tuple[EpisodeLink, EpisodeLink]
    kind: str
    prefix: str
    """Of its link, where a page has several pairs of one episode."""
    context: str
    sides: tuple[str, str]
    """What the player calls the two runs."""


class TaskChange(NamedTuple):
    """One task of one row against the baseline. `pairs` are those that the page shows, of all its `episodes`."""

    run: str
    name: str
    bucket: str
    change: Change
    episodes: int
    pairs: list[PairOfLinks]

    @property
    def net(self) -> float:
        """B minus A: in mean points or returns, or in episodes solved."""
        a, b = self.change.points or self.change.returns or (self.change.a, self.change.b)
        return b - a


def run_files(comparison: Comparison, page_in: Path) -> dict[str, str]:
    caption, note = comparison_text.caption(comparison), _note(comparison)
    records = [_record(comparison, row) for row in comparison.rows]
    details = [_details(row, comparison_text.folders(comparison)) for row in comparison.rows]
    policies = " ".join(f"{row.label} is {each['policy']}." for row, each in zip(comparison.rows, details, strict=True))
    return {
        "runs.csv": as_csv(Table.of("", [{**a, **b} for a, b in zip(records, details, strict=True)])),
        "runs.md": as_markdown(Table.of(caption, records, f"{note} {policies}")),
        "runs.tex": as_float(_for_a_paper(comparison, note, compact=False), wide=True),
        "paper.tex": as_float(_for_a_paper(comparison, note, compact=True)),
        "runs.json": _json(_stored(comparison, page_in)),
    }


def task_files(comparison: Comparison, tasks: Sequence[TaskChange]) -> dict[str, str]:
    if not tasks:
        return {}
    measure, match = comparison.first.scoring.measure, comparison.pair
    records = [_task_record(task, measure, named=not match) for task in tasks]
    if not any(run.summary.has_success for run in comparison.runs):
        records = [{name: cell for name, cell in each.items() if not name.startswith("solved")} for each in records]
    caption = comparison_text.caption(comparison, ", task by task")
    note = _note_of_pair(comparison) if match else f"{_note(comparison)} A is the baseline, and B the row's run."
    short = {"solved_by_A": "A", "solved_by_B": "B", **{f"{measure}_of_{name}": f"{name}'s {measure}" for name in "AB"}}
    name_of = comparison.first.short_name
    narrow = [
        {"task": name_of(task.name) if match else f"{task.run}: {name_of(task.name)}"}
        | {short.get(name, name): cell for name, cell in record.items() if name not in ("run", "task")}
        for task, record in zip(tasks, records, strict=True)
    ]
    staged = [record | _stage_cells(task) for task, record in zip(tasks, records, strict=True)]
    files = {
        "tasks.csv": as_csv(
            Table.of("", staged if any(task.change.stages for task in tasks) else records).with_columns(
                **_constants(comparison)
            )
        ),
        "tasks.md": as_markdown(Table.of(caption, records, note)),
        "tasks.tex": as_long_table(Table.of(caption, narrow, note)),
    }
    return files | ({"compare.json": _json(match)} if match else {})


def _json(record: object) -> str:
    return msgspec.json.format(msgspec.json.encode(record)).decode()


def _note(comparison: Comparison) -> str:
    parts = [comparison_text.conditions_note(comparison), comparison_text.subject(comparison)]
    return " ".join(filter(None, [*parts, comparison_text.method(comparison), *comparison_text.machines(comparison)]))


def _note_of_pair(comparison: Comparison) -> str:
    assert comparison.pair is not None
    summaries = [run.summary for run in comparison.runs]
    words = comparison_text.in_words(comparison, comparison.rows[1])
    parts = [comparison_text.conditions_note(comparison)]
    parts += [
        f"{name} is played by {caveats.policies(summary)}." for name, summary in zip("AB", summaries, strict=True)
    ]
    figures = [f"{name} has {caveats.figure(summary)}" for name, summary in zip("AB", summaries, strict=True)]
    interval = f", with a 95% interval of {words.difference_interval}" if words.difference_interval else ""
    parts += [comparison_text.subject(comparison), f"{', and '.join(figures)}."]
    parts += [
        f"B minus A is {words.difference} {comparison.measure.change_unit} in the {headline_of(summaries)}{interval}."
    ]
    parts += [
        f"Paired test, p = {words.p_value}.",
        conclusion_of(comparison.pair),
        *comparison_text.machines(comparison),
    ]
    return " ".join(filter(None, parts))


def _constants(comparison: Comparison) -> dict[str, Cell]:
    if not comparison.pair:
        return {"baseline": comparison.baseline.label, "protocol_id": comparison_text.protocol(comparison)}
    rows, overall = dict(zip("AB", comparison.rows, strict=True)), comparison.pair.overall
    return {
        **{f"standing_of_{name}": caveats.flag_names(row.runs[0].summary) for name, row in rows.items()},
        "protocol_id": comparison_text.protocol(comparison),
        **{f"label_of_{name}": row.label for name, row in rows.items()},
        **{f"score_of_{name}": row.score for name, row in rows.items()},
        "difference": overall.difference,
        "difference_low": overall.low if overall.interval else None,
        "difference_high": overall.high if overall.interval else None,
        "p_value": overall.p_value,
    }


def _task_record(task: TaskChange, measure: str, *, named: bool) -> dict[str, Cell]:
    change = task.change
    record: dict[str, Cell] = {"run": task.run} if named else {}
    record |= {"task": task.name, "bucket": task.bucket, "pairs": change.pairs}
    record |= {"solved_by_A": change.a, "solved_by_B": change.b, "gained": change.gained, "lost": change.lost}
    if measure != "success":
        for name, mean in zip("AB", change.points or change.returns or (None, None), strict=True):
            record[f"{measure}_of_{name}"] = tenths(mean) if measure == "points" else number(mean, ",.2f")
    return record


def _stage_cells(task: TaskChange) -> dict[str, Cell]:
    sides = zip("AB", task.change.stages or ({}, {}), strict=True)
    return {f"{stage}_of_{name}": counts.get(stage, 0) for name, counts in sides for stage in STAGES}


def _record(comparison: Comparison, row: RunGroup) -> dict[str, Cell]:
    summary, change = row.runs[0].summary, row.difference
    style, (low, high) = summary.measure.style, row.interval or (None, None)
    record: dict[str, Cell] = {"run": row.label}
    if comparison.along:
        record["along"] = number(row.x, ",.10g")
    record |= {"runs": len(row.runs), "baseline": int(row is comparison.baseline)}
    record |= {f"bucket_{bucket}": number(row.mean_of(bucket), style) for bucket in summary.buckets}
    name = "score" if all(each.score == each.mean for each in comparison.rows) else "mean"
    record |= {name: number(row.mean, style), "low": number(low, style), "high": number(high, style)}
    changed = (change.difference, *(change.interval or (None, None))) if change else (None, None, None)
    for heading, value in zip(("", "_low", "_high"), changed, strict=True):
        record[f"difference{heading}"] = number(value, summary.measure.change_style, summary.measure.change_scale)
    record["p_value"] = number(change.p_value if change else None, ".2g")
    record |= {count: getattr(change, count, None) for count in ("pairs", "gained", "lost")}
    if not comparison.complete:
        record["difference_in"] = comparison_text.change_measure(comparison, row) if change else None
    return record


def _details(row: RunGroup, folders: Mapping[Path, str]) -> dict[str, Cell]:
    of_each = {
        "standing": [caveats.flag_names(run.summary) for run in row.runs],
        "policy": [caveats.policies(run.summary) for run in row.runs],
        "protocol_id": [run.summary.protocol_id for run in row.runs],
        "seed": list(map(str, row.seeds)),
        "run_id": [run.summary.run_id for run in row.runs],
        "machine": [machine for run in row.runs for machine in run.machines],
        "folder": [folders[run.root] for run in row.runs],
    }
    joined = {name: ", ".join(dict.fromkeys(texts)) for name, texts in of_each.items()}
    return {"uncorrected_p": row.uncorrected_p, **joined}


def _for_a_paper(comparison: Comparison, note: str, *, compact: bool) -> Table:
    summary = comparison.first

    def signed(text: str) -> str:
        return text.replace("-", "\N{MINUS SIGN}") if text[1:] else text

    def record(row: RunGroup) -> Mapping[str, Cell]:
        words = comparison_text.in_words(comparison, row)
        cells: dict[str, Cell] = {"Run": comparison_text.pooled_label(row)}
        for bucket in () if compact else summary.buckets:
            mean = row.mean_of(bucket)
            cells[bucket.replace("_", " ").capitalize()] = None if mean is None else summary.shown(mean)
        cells[comparison_text.figure_name(comparison).capitalize().replace("Success rate", "Rate")] = words.mean
        if not (compact and comparison.others):
            cells["Interval"] = as_range(*map(summary.shown, row.interval)) if row.interval else ""
        if comparison.others:
            ends = row.difference and row.difference.interval
            interval = f" [{', '.join(map(summary.measure.shown_change, ends))}]" if ends else ""
            cells |= {"Change": signed(words.difference + interval), "p": words.p_value}
        return cells

    brief = note.replace(", with its 95% interval", "") if compact and comparison.others else note
    return Table.of(comparison_text.caption(comparison), list(map(record, comparison.rows)), brief)


def _stored(comparison: Comparison, page_in: Path) -> StoredComparison:
    def stored(row: RunGroup) -> ComparisonRow[str]:
        runs, change = [os.path.relpath(run.root, page_in) for run in row.runs], row.difference
        difference, interval, p_value = (change.difference, change.interval, change.p_value) if change else [None] * 3
        own = row.score, row.mean, row.interval
        return ComparisonRow(row.label, runs, row.seeds, row.x, *own, difference, interval, p_value, row.stages)

    subject, conclusion = comparison_text.subject(comparison), comparison_text.conclusion(comparison)
    flags = [f"{flag.name.upper()}. {flag.meaning}" for flag in comparison_text.flags(comparison)]
    return StoredComparison(
        protocol_id=comparison_text.protocol(comparison),
        varies=comparison.varies,
        measure=comparison.first.scoring.measure,
        along=comparison.along,
        baseline=comparison.baseline.label,
        complete=comparison.complete,
        rows=list(map(stored, comparison.rows)),
        table=comparison_text.as_text(comparison),
        remarks=list(
            filter(
                None,
                [
                    subject,
                    comparison_text.method(comparison),
                    *comparison_text.machines(comparison),
                    *flags,
                    conclusion,
                ],
            )
        ),
    )
