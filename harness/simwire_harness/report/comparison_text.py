"""What a comparison shows, in the words that its page, its tables and the terminal share."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from simwire_bus.stored.records import STAGES
from simwire_bus.stored.summary.intervals import split
from simwire_bus.stored.summary.schema import Summary
from simwire_harness.console import counted, some_of
from simwire_harness.report import caveats
from simwire_harness.results.compared_runs import is_taken_on_trust
from simwire_harness.results.comparison import Comparison, RunGroup
from simwire_harness.results.labels import folders_of
from simwire_harness.results.paired import headline_of

_MOST_NAMED = 8


class RowText(NamedTuple):
    """A row's figures as text. What is unknown is a dash, and a difference is in the measure's `change_unit`."""

    mean: str
    interval: str
    difference: str
    difference_interval: str
    p_value: str


def in_words(comparison: Comparison, row: RunGroup) -> RowText:
    measure, change = comparison.measure, row.difference
    mean, interval = measure.shown(row.mean), " to ".join(map(measure.shown, row.interval or ()))
    if change is None:
        text = "-" if row is not comparison.baseline else "baseline" if comparison.others else ""
        return RowText(mean, interval, text, "", "")
    ends = " to ".join(map(measure.shown_change, change.interval or ()))
    difference = measure.shown_change(change.difference) + ("*" if _is_measured_otherwise(comparison, row) else "")
    return RowText(mean, interval, difference, ends, f"{change.p_value:.2g}")


def change_measure(comparison: Comparison, row: RunGroup) -> str:
    """The figure that the row's change is in. It is the headline only if the row and the baseline are complete."""
    return headline_of([run.summary for run in (*comparison.baseline.runs, *row.runs)])


def _is_measured_otherwise(comparison: Comparison, row: RunGroup) -> bool:
    """Whether the row is incomplete, where others' changes are in the headline."""
    return comparison.baseline.complete and not row.complete and any(each.complete for each in comparison.others)


def folders(comparison: Comparison) -> dict[Path, str]:
    return folders_of(comparison.runs)


def names(comparison: Comparison) -> list[str]:
    """What each row is called in a sentence."""
    return ["A", "B"] if comparison.pair else [row.label for row in comparison.rows]


def figure_name(comparison: Comparison) -> str:
    """What the rows' own figure is. It is a score only if that of every run is."""
    summaries = [run.summary for run in comparison.runs]
    if any(summary.complete and summary.score is None for summary in summaries):
        return "share solved" if comparison.first.by_success else f"mean {comparison.measure.name}"
    return max((summary.figure_name for summary in summaries), key=lambda name: name != "score")


def subject(comparison: Comparison) -> str:
    """Sentences that say what is compared. Empty where two runs are told apart by their titles alone."""
    runs, (first, *_, last) = comparison.runs, comparison.rows * 2
    which = f"A is {first.label}, and B is {last.label}."
    if comparison.varies == "policy":
        is_plain = all(row.label == row.runs[0].summary.title for row in comparison.rows)
        return which if comparison.pair and not is_plain else ""
    what = "conditions" if comparison.varies == "conditions" else "renderers"
    parts = [f"This compares {what}: the policy, {runs[0].summary.title}, and the episodes are the same."]
    if is_taken_on_trust(runs):
        parts.append("A live model played, and is taken to have kept its weights.")
    return " ".join([*parts, which] if comparison.pair else parts)


def protocol(comparison: Comparison) -> str:
    return comparison.baseline.runs[0].summary.protocol_id


def schedule(comparison: Comparison) -> str:
    seeds = comparison.baseline.seeds
    return f"{comparison.first.label}, seed{'s' if len(seeds) > 1 else ''} {', '.join(map(str, seeds))}"


def caption(comparison: Comparison, how: str = "") -> str:
    """One sentence. `how` goes before its full stop."""
    first, count = comparison.first, len(comparison.rows)
    what = {
        "policy": f"of {count} methods",
        "conditions": f"under {count} conditions",
        "renderer": "under each renderer",
    }
    who = what[comparison.varies] if count > 1 else f"of {comparison.baseline.label}"
    return f"{caveats.marks(flags(comparison))}{caveats.measured(first)} {who} on {caveats.benchmark(first)}{how}."


def conditions_note(comparison: Comparison) -> str:
    return f"Protocol {protocol(comparison)}. Schedule: {schedule(comparison)}."


def method(comparison: Comparison) -> str:
    summaries, count = [run.summary for run in comparison.runs], len(comparison.others)
    unit = comparison.measure.change_unit
    parts = [f"The {figure_name(comparison)} is the {summaries[0].headline}, with its 95% interval."]
    if count:
        marked = [row for row in comparison.others if row.difference and _is_measured_otherwise(comparison, row)]
        usual = next(row for row in comparison.others if not _is_measured_otherwise(comparison, row))
        measure = "" if comparison.complete else f", in the {change_measure(comparison, usual)}"
        parts.append(f"A change is the paired difference from {comparison.baseline.label} in {unit}{measure}.")
        if marked:
            parts.append(
                f"One marked * is of an incomplete run, and is in the {change_measure(comparison, marked[0])}."
            )
        corrected = f"Its 95% interval and p are corrected for {count} comparisons."
        parts.append(f"A loss is negative. {corrected if count > 1 else 'Its interval is of 95%.'}")
    if any(len(row.runs) > 1 for row in comparison.rows):
        parts.append("Where a row has several policies, intervals and p allow for the spread between them.")
    return " ".join(parts)


def conclusion(comparison: Comparison) -> str:
    """What the tests allow one to say, or how reruns ended."""
    if comparison.reruns:
        return _last_chance(comparison)
    clear = [row for row in comparison.others if row.verdict != "unclear"]
    found = {
        word: [row.label for row in clear if row.verdict == kind]
        for word, kind in (("Better", "gain"), ("Worse", "loss"))
    }
    base = comparison.baseline.label
    parts = [f"{word} than {base}, at the 5% level: {some_of(of, _MOST_NAMED)}." for word, of in found.items() if of]
    if len(clear) < len(comparison.others):
        parts.append(f"These episodes do not show that {'any other' if clear else 'any row'} differs from {base}.")
    return " ".join(parts)


def ending(summary: Summary) -> str:
    """How the one episode of a summary ended."""
    row = summary.episodes[0]
    details = [STAGES[row.stage]] if row.stage else []
    if not summary.by_success and row.success is not None:
        details.append(f"{summary.measure.name} {summary.shown(row.earned(summary.scoring))}")
    return "; ".join([f"{summary.verdict_of(row)} after {counted(row.controls, 'control')}", *details])


def _last_chance(comparison: Comparison) -> str:
    """Up to which control each policy could still solve each of the episodes that were branched from."""
    series = split(comparison.reruns, lambda each: (each[1].summary.title, each[0].policy, each[0].episode_id))
    several_originals, sentences = len({branch.episode_id for branch, _ in comparison.reruns}) > 1, []
    for (title, original, _), reruns in series.items():
        outcomes = [(branch.control, run.summary.episodes[0].success) for branch, run in reruns]
        if sentence := _last_success(outcomes, has_success=comparison.first.has_success):
            who = f"{title} after {original}" if several_originals else title
            sentences.append(f"With {who}: {sentence}" if len(series) > 1 else sentence)
    return " ".join(sentences)


def _last_success(outcomes: Sequence[tuple[int, bool | None]], *, has_success: bool) -> str:
    if not (solved := [control for control, success in outcomes if success]):
        return "No rerun succeeded." if has_success and any(success is False for _, success in outcomes) else ""
    later = [control for control, success in outcomes if success is False and control > solved[-1]]
    if not later:
        return f"A rerun succeeded from as late as control {solved[-1]}."
    return f"The episode could still be solved from control {solved[-1]}, and no longer from {later[0]}."


def flags(comparison: Comparison) -> list[caveats.Flag]:
    """The flags of all the runs. One that only some rows have says which."""
    holders: dict[caveats.Flag, dict[str, None]] = {}
    for name, row in zip(names(comparison), comparison.rows, strict=True):
        for flag in (flag for run in row.runs for flag in caveats.flags(run.summary)):
            if comparison.reruns and flag.name in ("rerun", "partial"):
                continue  # the labels say so
            holders.setdefault(flag, {})[name] = None
    return [
        flag if len(rows) == len(comparison.rows) else flag._replace(meaning=f"{', '.join(rows)}: {flag.meaning}")
        for flag, rows in holders.items()
    ]


def machines(comparison: Comparison) -> Iterator[str]:
    for name, row in zip(names(comparison), comparison.rows, strict=True):
        yield from dict.fromkeys(f"{name}: {line}" for run in row.runs for line in caveats.measured_on(run))


def remarks(comparison: Comparison) -> Iterator[str]:
    for name, row in zip(names(comparison), comparison.rows, strict=True):
        yield from (f"{name}: {remark}" for run in row.runs for remark in caveats.remarks(run.summary))
    yield from machines(comparison)


def pooling(row: RunGroup) -> str:
    """How many seeds or runs the row pools. Empty for one run."""
    return counted(len(row.runs), "seed" if len(row.seeds) == len(row.runs) else "run") if len(row.runs) > 1 else ""


def pooled_label(row: RunGroup) -> str:
    return f"{row.label} ({pooling(row)})" if pooling(row) else row.label


def as_text(comparison: Comparison) -> list[list[str]]:
    """The table of the rows, under its headings."""
    headings = ["Run", figure_name(comparison).capitalize(), "95% interval", "Change", "95% interval", "p"]
    rows = [[pooled_label(row), *in_words(comparison, row)] for row in comparison.rows]
    return [cells[: 6 if comparison.others else 3] for cells in (headings, *rows)]
