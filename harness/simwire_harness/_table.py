"""A summary as the terminal shows it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich import box
from rich.table import Table

from simwire_harness._console import counted, milliseconds, results, say, some_of
from simwire_harness._players import players, policy_name
from simwire_harness._rows import NOT_ATTEMPTED, Row
from simwire_harness._statistics import Rate
from simwire_harness._summary import Summary, Tally

_MOST_NAMED = 20


def show_summary(summary: Summary) -> None:
    results.print(_table(summary))
    _show_unfinished(summary.episodes)
    if unscored := [name for name, tally in summary.groups.items() if tally.rate is None]:
        say(
            f"Groups with no score: {some_of(unscored, _MOST_NAMED)}. The rest of a group is never played "
            "after an error, after its policy's process ends, or once its task has used up --task-seconds."
        )
    for line in retained_lines(summary):
        say(line)
    for warning in summary.warnings:
        say(f"Warning: {warning}", "yellow")
    totals, latency = summary.totals, summary.latency
    extras = {"clipped action": totals.clipped_actions, "retried attempt": summary.retried}
    counts = "".join(f", {counted(count, name)}" for name, count in extras.items() if count)
    timing = "; inference time unknown: the policy sent no latency_s" * (summary.complete and totals.policy_calls > 0)
    if latency:
        timing = f"; median inference {milliseconds(latency.median_s)}, longest {milliseconds(latency.max_s)}"
    say(f"Totals: {counted(totals.controls, 'control')}, {counted(totals.policy_calls, 'policy call')}{counts}{timing}")
    for line in score_lines(summary):
        say(line, "bold")


def score_lines(summary: Summary) -> list[str]:
    """The result in words, with all that must be said beside it."""
    overall = summary.overall
    name, headline = summary.figure_name, summary.headline
    if not summary.complete:
        bound = f"Lower bound: {summary.lower_bound:.1%}, the {headline} if no other episode succeeds"
        figure = f"INCOMPLETE, so there is no {name}. {bound}"
    elif summary.score is None or summary.interval is None:
        figure = f"No {name}: only a run of the whole protocol, with images, has one"
    elif overall.scheduled == 1:
        figure = f"{name.capitalize()}: {summary.score:.1%}"
    else:
        interval = f"[{summary.interval[0]:.1%}, {summary.interval[1]:.1%}]"
        figure = f"{name.capitalize()}: {summary.score:.1%} {interval}, the {headline} with its 95% interval"
    lines = [f"{figure}. {overall.successes}/{overall.scheduled} episodes succeeded."]
    if summary.mixed:
        lines.append(f"MIXED: more than one policy played: {'; '.join(players(summary.episodes))}")
    lines.append(f"Protocol: {summary.protocol_id}")
    lines.append(f"Schedule: {summary.label}" + ("; a control, not a score" if summary.control_only else ""))
    if summary.oracle:
        lines.append("ORACLE run: the policy saw privileged state, so it is never scored.")
    elif not summary.scored:
        lines.append("UNSCORED development run: --profile NAME makes a scored one.")
    return lines


def retained_lines(summary: Summary) -> Iterator[str]:
    for policy, count in Counter(row.policy for row in summary.episodes if row.retained).items():
        yield f"Retained from an earlier command, and not played again: {count}, by {policy_name(policy)}"


def _table(summary: Summary) -> Table:
    table = Table("Task", "Bucket", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in ("Solved", "Errors", "Rate", "95% interval"):
        table.add_column(heading, justify="right")
    buckets = {row.task: row.bucket for row in summary.episodes}
    retained = {row.task for row in summary.episodes if row.retained}
    for task, tally in summary.tasks.items():
        table.add_row(task + " (retained)" * (task in retained), buckets[task], *_cells(tally))
    table.add_row()
    for bucket, tally in summary.buckets.items():
        table.add_row("bucket", bucket, *_cells(tally))
    table.add_row("mean of buckets", "", "", "", *_rate_cells(summary.bucket_mean))
    table.add_row("pooled", "", *_cells(summary.overall))
    distinct = {
        tally.rate.clusters for tally in summary.tasks.values() if tally.rate and tally.rate.clusters < tally.scheduled
    }
    if distinct and summary.episodes[0].group is None:
        table.caption = f"Goals repeat: a task has {' or '.join(map(str, sorted(distinct)))} distinct goals."
    return table


def _cells(tally: Tally) -> list[str]:
    return [f"{tally.successes}/{tally.scheduled}", str(tally.all_errors or ""), *_rate_cells(tally.rate)]


def _rate_cells(rate: Rate | None) -> list[str]:
    if rate is None:
        return ["-", "-"]
    return [f"{rate.rate:.1%}", f"{rate.low:.1%} to {rate.high:.1%}" if rate.episodes > 1 else ""]


def _show_unfinished(rows: Sequence[Row]) -> None:
    unfinished = [row for row in rows if row.success is None and row.end_reason != NOT_ATTEMPTED]
    for row in unfinished[:_MOST_NAMED]:
        cause = f": {row.error.message[:500]}" if row.error else ""
        say(f"{row.task} episode {row.episode}: {row.end_reason.replace('_', ' ')}{cause}", "red")
    if len(unfinished) > _MOST_NAMED:
        say(f"... and {len(unfinished) - _MOST_NAMED} more, in summary.json", "red")
    if missing := [f"{row.task} episode {row.episode}" for row in rows if row.end_reason == NOT_ATTEMPTED]:
        say(f"Not attempted: {some_of(missing, _MOST_NAMED)}")
