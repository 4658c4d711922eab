"""Checking a whole run: each episode's evidence, and that the summary says what the evidence does."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from rich.progress import track

from simwire_bus._layout import RunDirectory, entries
from simwire_bus._records import Result, Run
from simwire_bus._stored import Unreadable
from simwire_evidence._manifest import episode_folders, read_run
from simwire_evidence._verify import Verdict, verify_episode
from simwire_harness._console import messages
from simwire_harness._hand_in import hand_in_file, hand_in_problem
from simwire_harness._rows import Row, result_row
from simwire_harness._summary import Summary, read_summary, summarise
from simwire_node._tracks import find_track

_THREADS = 4


@dataclass
class Findings:
    """`problems` fail the check. `notes` are gaps that the run itself admits, in attempts that have no outcome."""

    verdicts: list[Verdict]
    summary: Summary | None = None
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def verify_run(directory: RunDirectory, *, decode: bool = True) -> Findings:
    run, folders = read_run(directory), episode_folders(directory)
    with ThreadPoolExecutor(_THREADS) as pool:
        verdicts = pool.map(partial(verify_episode, directory, run, decode=decode), folders)
        shown = {"console": messages, "transient": True, "disable": not messages.is_terminal}
        findings = Findings(list(track(verdicts, "Verifying", len(folders), **shown)))  # type: ignore[arg-type]
    for verdict in findings.verdicts:
        findings.problems += (f"{verdict.folder.name}: {problem}" for problem in verdict.problems)
        admitted = verdict.manifest.problems if verdict.manifest else []
        gaps = findings.problems if verdict.manifest and verdict.manifest.has_outcome else findings.notes
        gaps += (f"{verdict.folder.name} is incomplete: {problem}" for problem in admitted)
    for journal in entries(directory.journals):
        findings.problems.append(f"{journal.name} is still in the journal: `simwire record DIR` stores it")
    if run.schedule or directory.summary_file.exists():
        try:
            findings.summary = read_summary(directory)
            findings.problems += _summary_problems(directory, run, findings.summary, findings.verdicts)
        except Unreadable as error:
            findings.problems.append(str(error))
    return findings


def _summary_problems(
    directory: RunDirectory, run: Run, summary: Summary, verdicts: Sequence[Verdict]
) -> Iterator[str]:
    slots = [(slot.name, slot.bucket, slot.group, slot.phase) for slot in run.schedule]
    if not slots or [(row.name, row.bucket, row.group, row.phase) for row in summary.episodes] != slots:
        yield "summary.json does not list the episodes that run.json schedules"
        return
    recomputed = summarise(run, summary.episodes, summary.warnings)
    if wrong := [name for name, value in vars(summary).items() if value != getattr(recomputed, name)]:
        yield f"summary.json's {', '.join(wrong)} do not follow from its episodes"
    unclaimed = {f"episodes/{verdict.folder.name}": verdict for verdict in verdicts}
    for slot, row in zip(run.schedule, summary.episodes, strict=True):
        verdict = unclaimed.pop(row.evidence or "", None)
        start = verdict.manifest.start if verdict and verdict.manifest else None
        result = _result_in(verdict) if verdict and start and start.claim.slot == slot else None
        if result and start and (_stated(result_row(slot, result)), start.claim.policy) != (_stated(row), row.policy):
            yield f"{row.name}: summary.json differs from the evidence"
        elif not result and row.success is not None:
            where = (
                "missing" if row.recorded_here else f"not in this directory: verify the run that holds {row.evidence}"
            )
            yield f"{row.name}: the evidence of its outcome is {where}"
        elif result and verdict and (problem := _attempt_problem(directory, run, row, verdict)):
            yield f"{row.name}: {problem}"
    for name, verdict in unclaimed.items():
        if (result := _result_in(verdict)) and result.end_reason != "infrastructure_error":
            yield f"{name} holds a result that summary.json leaves out"


def _attempt_problem(directory: RunDirectory, run: Run, row: Row, verdict: Verdict) -> str | None:
    assert verdict.manifest is not None
    assert verdict.manifest.start is not None
    videos = [None, *(f"{row.evidence}/{name}" for name in verdict.manifest.videos)]
    if find_track(run.track).hand_in and row.success is not None:
        if problem := hand_in_problem(row, directory):
            return f"its hand-in is not confirmed: {problem}"
        videos.append(str(hand_in_file(directory, row.task, "mp4").relative_to(directory.root)))
    if row.video not in videos or row.attempts != verdict.manifest.start.claim.attempt:
        return "summary.json states another video or number of attempts than the evidence"
    return None


def _stated(row: Row) -> list[object]:
    """The fields of a row that come from the episode's result."""
    about_the_attempt = ("policy", "attempts", "retained", "evidence", "evidence_problem", "video")
    return [value for name, value in vars(row).items() if name not in about_the_attempt]


def _result_in(verdict: Verdict) -> Result | None:
    return verdict.manifest.result if verdict.manifest else None
