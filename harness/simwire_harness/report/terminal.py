"""A summary and a comparison as the terminal shows them."""

from collections.abc import Sequence

from rich import box
from rich.table import Column, Table

from simwire_harness.console import counted, milliseconds, printable, results, say, some_of
from simwire_harness.report import findings, standing
from simwire_harness.results.comparison import Comparison, finding
from simwire_harness.results.lineup import Lineup
from simwire_harness.results.players import players
from simwire_harness.results.rows import NOT_ATTEMPTED, Row
from simwire_harness.results.statistics import Rate
from simwire_harness.results.summary import Summary, Tally

_MOST_NAMED = 20
_WIDEST = 400


def show_summary(summary: Summary) -> None:
    table = _table(summary, narrow=False)
    _show_table(_table(summary, narrow=True) if results.is_terminal and _width(table) > results.width else table)
    for task, reasons in standing.failure_reasons(summary).items():
        say(f"Failures of {task}: {reasons}")
    _show_unfinished(summary.episodes)
    if unscored := [name for name, tally in summary.groups.items() if tally.rate is None]:
        say(
            f"Groups with no score: {some_of(unscored, _MOST_NAMED)}. The rest of a group is never played "
            "after an error, after its policy's process ends, or once its task has used up --task-seconds."
        )
    for line in standing.remarks(summary):
        say(line, "yellow")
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
        bound = f"{summary.shown(summary.lower_bound, unit=True)}, the {headline} {standing.bound_condition(summary)}"
        figure = f"INCOMPLETE, so there is no {name}" + f". Lower bound: {bound}" * (not summary.excerpt)
    elif summary.shard:
        figure = f"A shard has no {name}: `simwire merge` joins the shards into a run that has one"
    elif summary.score is None or summary.interval is None:
        figure = f"No {name}: only a run of the whole protocol, with images, has one"
    elif overall.scheduled == 1:
        figure = f"{name.capitalize()}: {summary.shown(summary.score, unit=True)}"
    else:
        score, interval = summary.shown(summary.score, unit=True), ", ".join(map(summary.shown, summary.interval))
        figure = f"{name.capitalize()}: {score} [{interval}], the {headline} with its 95% interval"
    lines = [f"{figure}. {overall.successes}/{overall.scheduled} episodes succeeded."]
    if summary.mixed:
        lines.append(f"MIXED: more than one policy played: {'; '.join(players(summary.episodes))}")
    lines.append(f"Protocol: {summary.protocol_id}")
    lines.append(f"Schedule: {summary.label}" + ("; a control, not a score" if summary.control_only else ""))
    if summary.oracle:
        lines.append("ORACLE run: the policy saw privileged state, so it is never scored.")
    elif summary.excerpt:
        lines.append("UNSCORED excerpt: a run with --instances or --episodes is never scored on this track.")
    elif not summary.scored:
        lines.append("UNSCORED development run: --profile NAME makes a scored one.")
    return lines


def _show_table(table: Table) -> None:
    """No cell is ever cut short."""
    table.width = _width(table)
    results.print(table, crop=False)


def _width(table: Table) -> int:
    return results.measure(table, options=results.options.update_width(_WIDEST)).maximum


def _table(summary: Summary, *, narrow: bool) -> Table:
    """A `narrow` one leaves out the tasks' buckets, and a column of errors that is empty."""
    headings = ["Task", "Bucket", "Solved", "Errors", "Points" if summary.by_points else "Rate", "95% interval"]
    headings += ["Points"] * (summary.has_points and not summary.by_points)
    rewarded = standing.has_rewards(summary)

    def cells(tally: Tally) -> list[str]:
        figures = _point_cells(tally) if summary.by_points else _cells(tally)
        return [*figures, *[""] * (len(headings) - 2 - len(figures)), *standing.rewards(tally) * rewarded]

    buckets = {row.task: row.bucket for row in summary.episodes}
    retained = {row.task for row in summary.episodes if row.retained}
    rows = [[task + " (retained)" * (task in retained), buckets[task], *cells(t)] for task, t in summary.tasks.items()]
    rows += [[], *(["bucket" + f" {name}" * narrow, name, *cells(tally)] for name, tally in summary.buckets.items())]
    if not summary.by_points:
        rows.append(["mean of buckets", "", "", "", *_rate_cells(summary.bucket_mean)])
    rows.append(["pooled", "", *cells(summary.overall)])
    left_out = ["Bucket", *["Errors"] * (not summary.overall.all_errors)] * narrow
    kept = {i: name for i, name in enumerate(headings + ["Return", "Top reward"] * rewarded) if name not in left_out}
    columns = (Column(name.replace("Top ", "Top\n"), justify="right" if i > 1 else "left") for i, name in kept.items())
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*(cell for index, cell in enumerate(row) if index in kept))
    table.caption = standing.repeats(summary)
    return table


def _cells(tally: Tally) -> list[str]:
    points = [] if tally.points is None else [f"{tally.points:.1f}"]
    return [f"{tally.successes}/{tally.scheduled}", str(tally.all_errors or ""), *_rate_cells(tally.rate), *points]


def _point_cells(tally: Tally) -> list[str]:
    counts = [f"{tally.successes}/{tally.scheduled}", str(tally.all_errors or "")]
    if tally.points is None or tally.points_interval is None:
        return [*counts, "-", "-"]
    return [*counts, f"{tally.points:.1f}", "{:.1f} to {:.1f}".format(*tally.points_interval) * (tally.scheduled > 1)]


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


def show_comparison(lineup: Lineup) -> None:
    if lineup.pair:
        for name, (summary, root, _) in zip("AB", lineup.runs, strict=True):
            say(f"{name}: {standing.figure(summary)}, {standing.policies(summary)}, in {root}")
    for line in filter(None, [findings.subject(lineup), f"Protocol: {findings.protocol(lineup)}"]):
        say(line)
    if lineup.pair and lineup.varies != "conditions":
        _show_changes(lineup.pair)
    else:
        _show_rows(lineup)
    for line in findings.machines(lineup):
        say(line, "yellow")
    for flag in findings.flags(lineup):
        say(f"{flag.name.upper()}. {flag.meaning}", "yellow")


def _show_rows(lineup: Lineup) -> None:
    say(f"Schedule: {findings.schedule(lineup)}")
    (first, *headings), *rows = findings.as_text(lineup)
    columns = (Column(heading, justify="right") for heading in headings)
    table = Table(first, *columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for cells in rows:
        table.add_row(*map(printable, cells))
    _show_table(table)
    say(findings.method(lineup))
    for row in lineup.others:
        if unpaired := [name for match in row.matches if match.comparison for name in match.comparison.unpaired]:
            say(f"{row.label}: left out for want of an outcome in both runs: {some_of(unpaired, 10)}", "red")
    if lineup.others:
        say(findings.conclusion(lineup), "bold")


def _show_changes(comparison: Comparison) -> None:
    numbers = (Column(heading, justify="right") for heading in ("A", "B", "Gained", "Lost"))
    table = Table("Task that changed", *numbers, box=box.SIMPLE_HEAD, pad_edge=False)
    for task, change in comparison.tasks.items():
        if change.gained or change.lost:
            solved = (f"{count}/{change.pairs}" for count in (change.a, change.b))
            earned = (f"{points:.1f}" for points in change.points) if change.points else solved
            table.add_row(printable(task), *earned, str(change.gained or ""), str(change.lost or ""))
    results.print(table if table.rows else "No task changed.")
    overall, unpaired = comparison.overall, comparison.unpaired
    if unpaired:
        say(f"Left out for want of an outcome in both runs: {some_of(unpaired, 10)}", "red")
    changed = f"{overall.gained} gained, {overall.lost} lost"
    say(f"Pairs: {overall.pairs}, in {counted(overall.clusters, 'independent sample')}; {changed}")
    difference, low, high = comparison.in_hundredths
    points, measure = f"{difference:+.1f} points", f"in the {comparison.headline}"
    if overall.pairs > 1:
        points += f" [{low:+.1f}, {high:+.1f}]"
        measure += ", with its 95% interval"
    say(f"B minus A: {points}, {measure}", "bold")
    say(f"Exact paired test: p = {overall.p_value:.2g}. {finding(comparison)}", "bold")
