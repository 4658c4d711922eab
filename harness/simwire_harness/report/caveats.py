"""What must be said beside a run's numbers, wherever they are shown."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from simwire_bus.stored.env import ENV_TRACK
from simwire_bus.stored.policy_names import arguments_of, policy_name, policy_names
from simwire_bus.stored.records import STAGES, PolicyIdentity, Stage
from simwire_bus.stored.summary.intervals import split
from simwire_bus.stored.summary.schema import Summary
from simwire_harness.console import counted, some_of
from simwire_harness.results.compared_runs import ComparedRun

NO_SUCCESS = "The env reports no success."
_MOST_CAUSES = 10


class Flag(NamedTuple):
    """A reason why a result is not a score of the whole protocol."""

    name: str
    meaning: str


def flags(summary: Summary) -> Iterator[Flag]:
    """The run's flags, the gravest first."""
    if not summary.complete:
        lacking = sum(row.success is None for row in summary.episodes)
        count = f"{lacking} of {len(summary.episodes)} episodes"
        yield Flag("incomplete", f"No outcome for {count}, so there is no {summary.figure_name}.")
    if summary.mixed:
        yield Flag("mixed", "More than one policy played these episodes, so the result is that of none of them.")
    if summary.control_only:
        yield Flag("control", "This track is a control. Report it apart from scores.")
    if summary.protocol.oracle:
        yield Flag("oracle", "The policy saw privileged state, so the run is never scored.")
    elif not summary.scored:
        yield Flag("unscored", "A development run, which may have been repeated at will.")
    if summary.protocol.fresh_instances:
        yield Flag("fresh", "The seed drew instances outside the bank, so the result is no score of the track.")
    if branch := summary.branch:
        source = f"{summary.short_name(branch.task)} episode {branch.episode} of run {branch.run_id}"
        taken = f"Its first {counted(branch.control, 'control')} came from {branch.policy}."
        yield Flag("rerun", f"It branches from {source}. {taken if branch.control else 'It starts as that did.'}")
    elif summary.protocol.excerpt:
        yield Flag("partial", "An excerpt for development: only some instances, or their first episodes.")
    elif summary.partial:
        yield Flag("partial", "The schedule is less than the track's own.")


def flag_names(summary: Summary) -> str:
    return " ".join(flag.name for flag in flags(summary)) or "scored"


def marks(found: Iterable[Flag]) -> str:
    """What a caption begins with, so that a table keeps its meaning when it is copied elsewhere."""
    names = ", ".join(dict.fromkeys(flag.name.upper() for flag in found))
    return f"{names}: " if names else ""


def measured(summary: Summary) -> str:
    """What a table's figures are, at the start of a sentence."""
    return {"success": "Success rate", "points": "Mean points", "return": "Mean return"}[summary.scoring.measure]


def caption(summary: Summary) -> str:
    """One sentence, which names the policy with its arguments."""
    played = dict.fromkeys(row.policy for row in summary.episodes if row.policy)
    policies = " and ".join(map(_with_arguments, played)) or "an unnamed policy"
    who = f"{summary.profile} ({policies})" if summary.profile else policies
    return f"{marks(flags(summary))}{measured(summary)} of {who} on {benchmark(summary)}."


def benchmark(summary: Summary) -> str:
    """What was played, as a caption names it: a track, or the user's envs."""
    return some_of(list(summary.tasks), 3) if summary.track == ENV_TRACK else f"the {summary.track} track"


def conditions_note(summary: Summary) -> str:
    return f"Protocol {summary.protocol_id}. Schedule: {summary.label}, seed {summary.seed}."


def _with_arguments(policy: PolicyIdentity) -> str:
    """Its name and its arguments. A live model that has none is told from another by its weights."""
    stated = [
        f"{name}={value if isinstance(value, str) else json.dumps(value)}"
        for name, value in arguments_of(policy).items()
    ]
    stated = stated or ([f"weights {policy.weights[:8]}"] if policy.weights else [])
    return f"{policy.spec} with {', '.join(stated)}" if stated else policy.spec


def figure(summary: Summary) -> str:
    name, score = summary.figure_name, summary.score
    return f"no {absent_figure(summary)}" if score is None else f"{name} {summary.shown(score, unit=True)}"


def absent_figure(summary: Summary) -> str:
    """What a run with no headline lacks. A part of a protocol still has its rates, which are shown beside this."""
    is_a_part = summary.complete or summary.protocol.excerpt
    return "headline" if is_a_part and summary.figure_name != "score" else summary.figure_name


def counted_noun(summary: Summary) -> str:
    """What the counts of successes are of."""
    return "episode" if summary.overall.scheduled == len(summary.episodes) else "exam"


def successes(summary: Summary) -> str:
    """A sentence that counts as solved or unsolved only what has an outcome."""
    overall, noun = summary.overall, counted_noun(summary)
    if not (played := overall.successes + overall.failures):
        return f"No {noun} has an outcome."
    if not summary.has_success:
        return NO_SUCCESS
    lacking = f", and {overall.scheduled - played} more had no outcome" if played < overall.scheduled else ""
    return f"{overall.successes}/{played} {noun}s succeeded{lacking}."


def measured_on(run: ComparedRun) -> Iterator[str]:
    if machines := run.machines:
        yield f"The delays are the policy's own inference times, measured on {'; '.join(machines)}."


def policies(summary: Summary) -> str:
    return "; ".join(policy_names(summary.episodes)) or "none"


def remarks(summary: Summary) -> Iterator[str]:
    yield from (f"Warning: {warning}" for warning in summary.warnings)
    if summary.continued:
        causes = Counter(
            f"{b.error.source} error ({b.error.message:.200})" for row in summary.episodes for b in row.breaks
        )
        named = some_of([f"{count} x {cause}" for cause, count in causes.most_common()], _MOST_CAUSES)
        yield f"Continued after an error, with no action undone: {counted(summary.continued, 'episode')}, after {named}"
    for policy, count in Counter(row.policy for row in summary.episodes if row.retained).items():
        yield f"Retained from an earlier command, and not played again: {count}, by {policy_name(policy)}"


def lower_bound(summary: Summary) -> float | None:
    """The lower bound that is shown in place of a headline. An excerpt would have none even if it were complete."""
    return None if summary.complete or summary.protocol.excerpt else summary.lower_bound


def bound_condition(summary: Summary) -> str:
    return f"if no other episode {'earns a point' if summary.by_points else 'succeeds'}"


def failure_reasons(summary: Summary) -> dict[str, str]:
    """The commonest reasons for the failures that count, for each task that gave any."""
    failed = split((row for row in summary.counted if row.success is False and row.reason), lambda row: row.task)
    counts = {task: Counter(row.reason for row in rows).most_common(3) for task, rows in failed.items()}
    return {task: "; ".join(f"{reason} ({count})" for reason, count in found) for task, found in counts.items()}


def stage_counts(stages: Mapping[Stage, int]) -> str:
    return ", ".join(f"{count:,} {STAGES[stage]}" for stage, count in stages.items())


def sample_note(summary: Summary) -> str | None:
    """A sentence on why the interval rests on fewer samples than there are episodes, if it does."""
    rate = summary.overall.rate
    if rate and summary.shared_seeds and len(summary.tasks) > 1:
        seeds = len({row.episode for row in summary.counted})
        return f"The tasks share the random draws of their episodes ({seeds} each), and the interval allows for it."
    if rate is None or rate.clusters == rate.episodes:
        return None
    if summary.scoring.cluster == "group":
        return f"Episodes of one group share a memory, so the interval counts {rate.clusters} groups as its samples."
    distinct = sorted({tally.rate.clusters for tally in summary.tasks.values() if tally.rate})
    return f"Goals repeat: a task has {' or '.join(map(str, distinct))} distinct goals, and the interval allows for it."
