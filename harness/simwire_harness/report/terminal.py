"""A summary and a comparison as the terminal shows them."""

from collections.abc import Sequence

from rich import box
from rich.table import Column, Table

from simwire_bus.errors import shortened
from simwire_bus.stored.comparison import PairedComparison
from simwire_bus.stored.policy_names import policy_names
from simwire_bus.stored.summary.schema import MEASURES, NOT_ATTEMPTED, Interval, Row, Summary, Tally
from simwire_harness.console import counted, milliseconds, printable, results, say, some_of
from simwire_harness.report import caveats, comparison_text
from simwire_harness.results.comparison import Comparison
from simwire_harness.results.paired import conclusion_of

_MOST_NAMED = 20
_WIDEST = 400
_LONGEST_CAUSE = {"policy": 500, "infrastructure": 3000}
"""A policy prints its own traceback, and an env's is in its error."""


def show_summary(summary: Summary) -> None:
    table = _table(summary, narrow=False)
    _show_table(_table(summary, narrow=True) if results.is_terminal and _width(table) > results.width else table)
    for task, reasons in caveats.failure_reasons(summary).items():
        say(f"Failures of {task}: {reasons}")
    if summary.overall.stages:
        say(f"Of the failures, {caveats.stage_counts(summary.overall.stages)}.")
    _show_unfinished(summary.episodes)
    if unscored := [name for name, tally in summary.groups.items() if tally.rate is None]:
        say(f"Groups with no score: {some_of(unscored, _MOST_NAMED)}. A group stops at its first error or timeout.")
    for line in caveats.remarks(summary):
        say(line, "yellow")
    totals, latency = summary.totals, summary.latency
    extras = {"clipped action": totals.clipped_actions, "retried attempt": summary.retried}
    counts = "".join(f", {counted(count, name)}" for name, count in extras.items() if count)
    timing = (
        "; inference time unknown: the policy sent no latency_s" if summary.complete and totals.policy_calls else ""
    )
    if latency:
        timing = f"; median inference {milliseconds(latency.median_s)}, longest {milliseconds(latency.max_s)}"
    say(f"Totals: {counted(totals.controls, 'control')}, {counted(totals.policy_calls, 'policy call')}{counts}{timing}")
    for line in score_lines(summary):
        say(line, "bold")


def score_lines(summary: Summary) -> list[str]:
    """The result in words, with all that must be said beside it."""
    name, headline = summary.figure_name, summary.headline
    if not summary.complete:
        figure = f"INCOMPLETE, so there is no {name}"
        if (bound := caveats.lower_bound(summary)) is not None:
            figure += (
                f". Lower bound: {summary.shown(bound, unit=True)}, the {headline} {caveats.bound_condition(summary)}"
            )
    elif summary.shard:
        figure = (
            f"A shard has no {caveats.absent_figure(summary)}: `simwire merge` joins the shards into a run that has one"
        )
    elif summary.branch:
        figure = f"A rerun has no {caveats.absent_figure(summary)}"
    elif summary.score is None:
        figure = f"No {caveats.absent_figure(summary)}: only a run of the whole protocol, with images, has one"
    elif summary.shown_interval is None:
        figure = f"{name.capitalize()}: {summary.shown(summary.score, unit=True)}"
    else:
        score, interval = summary.shown(summary.score, unit=True), ", ".join(map(summary.shown, summary.shown_interval))
        figure = f"{name.capitalize()}: {score} [{interval}], the {headline} with its 95% interval"
    lines = [f"{figure}. {caveats.successes(summary)}"]
    if summary.mixed:
        lines.append(f"MIXED: more than one policy played: {'; '.join(policy_names(summary.episodes))}")
    lines.append(f"Protocol: {summary.protocol_id}")
    lines.append(f"Schedule: {summary.label}" + ("; a control, not a score" if summary.control_only else ""))
    if summary.branch:
        lines += (f"RERUN, which is never scored. {f.meaning}" for f in caveats.flags(summary) if f.name == "rerun")
        lines += ["ORACLE run: the policy saw privileged state."] if summary.protocol.oracle else []
    elif summary.protocol.oracle:
        lines.append("ORACLE run: the policy saw privileged state, so it is never scored.")
    elif summary.protocol.fresh_instances:
        lines.append("UNSCORED fresh instances: only the bank's are scored on this track.")
    elif summary.protocol.excerpt:
        lines.append("UNSCORED excerpt: a run with --instances or --episodes is never scored on this track.")
    elif not summary.scored:
        lines.append("UNSCORED development run: --profile NAME makes a scored one.")
    return lines


def _show_table(table: Table) -> None:
    """Print the table with no cell cut short."""
    table.width = _width(table)
    results.print(table, crop=False)


def _width(table: Table) -> int:
    return results.measure(table, options=results.options.update_width(_WIDEST)).maximum


def _table(summary: Summary, *, narrow: bool) -> Table:
    """The table of tasks. A `narrow` one leaves out their buckets, and a column of errors that is empty."""
    measure, rewarded = summary.measure, summary.has_rewards
    headings = ["Task", "Bucket", "Solved", "Errors", measure.name.capitalize(), "95% interval"]
    others = {
        "Points": ("points", ".1f", summary.has_points and not summary.by_points),
        "Return": ("total_reward", ",.1f", rewarded and not summary.by_return),
        "Top reward": ("max_reward", ".2f", rewarded),
    }
    means = {heading: (name, style) for heading, (name, style, wanted) in others.items() if wanted}

    def measured(mean: float | None, interval: Interval | None) -> list[str]:
        return ["-", "-"] if mean is None else [measure.shown(mean), " to ".join(map(measure.shown, interval or ()))]

    def cells(tally: Tally) -> list[str]:
        counts = [f"{tally.successes}/{tally.scheduled}", str(tally.all_errors or "")]
        figures = (
            "-" if (mean := getattr(tally, name)) is None else format(mean, style) for name, style in means.values()
        )
        return [*counts, *measured(*tally.measured(summary.scoring.measure)), *figures]

    buckets = {row.task: row.bucket for row in summary.episodes}
    names = {task: summary.short_name(task) for task in buckets}
    names |= {row.task: f"{names[row.task]} (retained)" for row in summary.episodes if row.retained}
    rows = [[names[task], buckets[task], *cells(tally)] for task, tally in summary.tasks.items()]
    rows += [[], *([f"bucket {name}" if narrow else "bucket", name, *cells(t)] for name, t in summary.buckets.items())]
    if summary.by_success:
        rate = summary.bucket_mean
        interval = (rate.low, rate.high) if rate and rate.episodes > 1 else None
        rows.append(["mean of buckets", "", "", "", *measured(rate.rate if rate else None, interval)])
    rows.append(["pooled", "", *cells(summary.overall)])
    left_out = [] if not narrow else ["Bucket"] if summary.overall.all_errors else ["Bucket", "Errors"]
    left_out += [] if summary.has_success else ["Solved"]
    kept = {index: name for index, name in enumerate([*headings, *means]) if name not in left_out}
    columns = (Column(name.replace("Top ", "Top\n"), justify="right" if i > 1 else "left") for i, name in kept.items())
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*(cell for index, cell in enumerate(row) if index in kept))
    table.caption = caveats.sample_note(summary)
    return table


def _show_unfinished(rows: Sequence[Row]) -> None:
    unfinished = [row for row in rows if row.success is None and row.end_reason != NOT_ATTEMPTED]
    for row in unfinished[:_MOST_NAMED]:
        cause = f": {shortened(row.error.message, _LONGEST_CAUSE[row.error.source])}" if row.error else ""
        say(f"{row.task} episode {row.episode}: {row.end_reason.replace('_', ' ')}{cause}", "red")
    if len(unfinished) > _MOST_NAMED:
        say(f"... and {len(unfinished) - _MOST_NAMED} more, in summary.json", "red")
    if missing := [f"{row.task} episode {row.episode}" for row in rows if row.end_reason == NOT_ATTEMPTED]:
        say(f"Not attempted: {some_of(missing, _MOST_NAMED)}")


def show_comparison(comparison: Comparison) -> None:
    if comparison.reruns:
        _show_reruns(comparison)
        return
    if comparison.pair:
        for name, run in zip("AB", comparison.runs, strict=True):
            say(f"{name}: {caveats.figure(run.summary)}, {caveats.policies(run.summary)}, in {run.root}")
    for line in filter(
        None, [comparison_text.subject(comparison), f"Protocol: {comparison_text.protocol(comparison)}"]
    ):
        say(line)
    if comparison.pair and comparison.varies != "conditions":
        _show_changes(comparison.pair, comparison.runs[0].summary)
    else:
        _show_rows(comparison)
    for name, row in zip(comparison_text.names(comparison), comparison.rows, strict=True):
        if row.stages:
            say(f"Of the failures of {name}, {caveats.stage_counts(row.stages)}.")
    for line in comparison_text.machines(comparison):
        say(line, "yellow")
    for flag in comparison_text.flags(comparison):
        say(f"{flag.name.upper()}. {flag.meaning}", "yellow")


def _show_reruns(comparison: Comparison) -> None:
    """One episode allows no statistics."""
    say(f"Episode: {comparison.first.label}")
    for row in comparison.rows:
        for summary in (run.summary for run in row.runs):
            say(f"{row.label}: {comparison_text.ending(summary)}")
    say(comparison_text.conclusion(comparison), "bold")


def _show_rows(comparison: Comparison) -> None:
    say(f"Schedule: {comparison_text.schedule(comparison)}")
    (first, *headings), *rows = comparison_text.as_text(comparison)
    columns = (Column(heading, justify="right") for heading in headings)
    table = Table(first, *columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for cells in rows:
        table.add_row(*map(printable, cells))
    _show_table(table)
    say(comparison_text.method(comparison))
    for row in comparison.others:
        if unpaired := [name for match in row.matches if match.paired for name in match.paired.unpaired]:
            say(f"{row.label}: left out for want of an outcome in both runs: {some_of(unpaired, 10)}", "red")
    if comparison.others:
        say(comparison_text.conclusion(comparison), "bold")


def _show_changes(paired: PairedComparison, first: Summary) -> None:
    measure = MEASURES[paired.measure]
    unit = "points" if paired.measure == "success" else measure.change_unit
    numbers = (Column(heading, justify="right") for heading in ("A", "B", "Gained", "Lost"))
    table = Table("Task that changed", *numbers, box=box.SIMPLE_HEAD, pad_edge=False)
    for task, change in paired.tasks.items():
        if change.gained or change.lost:
            solved = (f"{count}/{change.pairs}" for count in (change.a, change.b))
            earned = map(measure.shown, change.means) if change.points or change.returns else solved
            name = printable(first.short_name(task))
            table.add_row(name, *earned, str(change.gained or ""), str(change.lost or ""))
    results.print(table if table.rows else "No task changed.")
    overall, unpaired = paired.overall, paired.unpaired
    if unpaired:
        say(f"Left out for want of an outcome in both runs: {some_of(unpaired, 10)}", "red")
    changed = f"{overall.gained} gained, {overall.lost} lost"
    say(f"Pairs: {overall.pairs}, in {counted(overall.clusters, 'independent sample')}; {changed}")
    figure, what = f"{measure.shown_change(overall.difference)} {unit}", f"in the {paired.headline}"
    if overall.interval:
        figure += f" [{', '.join(map(measure.shown_change, overall.interval))}]"
        what += ", with its 95% interval"
    say(f"B minus A: {figure}, {what}", "bold")
    say(f"Paired test: p = {overall.p_value:.2g}. {conclusion_of(paired)}", "bold")
