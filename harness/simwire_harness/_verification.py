"""Checking a whole run: each episode's evidence, and that the summary says what the evidence does."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

from rich.progress import track

from simwire_bus._layout import RunDirectory, entries
from simwire_bus._records import Attempt, Result, Run
from simwire_bus._stored import Unreadable, read_record
from simwire_evidence._agreement import run_contradictions
from simwire_evidence._manifest import episode_folders, read_run
from simwire_evidence._verify import Verdict, verify_episode
from simwire_harness._console import messages
from simwire_harness._hand_in import hand_in_file, hand_in_problem
from simwire_harness._published import published_problems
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
    findings.problems += run_contradictions(run)
    for verdict in findings.verdicts:
        findings.notes += (f"{verdict.folder.name}: {note}" for note in verdict.notes)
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
            findings.problems += _ledger_problems(directory, run, findings.summary, findings.verdicts)
            if not findings.problems:
                findings.problems += published_problems(directory, findings.summary)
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
    if summary.format_version < run.format_version:
        yield "summary.json is of an older format than its run"
    recomputed = replace(summarise(run, summary.episodes, summary.warnings), format_version=summary.format_version)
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


def _ledger_problems(directory: RunDirectory, run: Run, summary: Summary, verdicts: Sequence[Verdict]) -> Iterator[str]:
    """An unscored run keeps its ledger with it. A copy that was sent without it is still whole."""
    attempts = [read_record(path, Attempt) for path in entries(directory.ledger) if path.suffix == ".json"]
    if attempts and run.profile is not None:
        yield "run.json has a profile, and the attempts folder is an unscored run's"
    manifests = {v.folder.name: v.manifest for v in verdicts if v.manifest and v.manifest.start}
    rows = {row.name: row for row in summary.episodes}
    for attempt in attempts:
        claim, result = attempt.claim, attempt.result
        manifest, row = manifests.get(claim.folder), rows.get(claim.slot.name)
        if row is None or claim.slot not in run.schedule:
            yield f"the attempts folder has {claim.folder}, which run.json does not schedule"
        elif manifest and manifest.start and claim != manifest.start.claim:
            yield f"{claim.folder}: its claim in the attempts folder differs from the evidence"
        elif result and result != ((manifest and manifest.result) or result):
            yield f"{claim.folder}: its result in the attempts folder differs from the evidence"
        elif result and result.end_reason not in ("infrastructure_error", row.end_reason):
            yield f"{claim.folder}: its result in the attempts folder differs from summary.json"
    if attempts and (unclaimed := manifests.keys() - {attempt.claim.folder for attempt in attempts}):
        yield f"the attempts folder has no claim of {min(unclaimed)}"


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
    for number in range(1, row.attempts if run.profile is None and entries(directory.ledger) else 0):
        if not (directory.ledger / f"{row.name}.{number}.json").exists():
            return f"the attempts folder has no attempt {number}"
    return None


def _stated(row: Row) -> list[object]:
    """The fields of a row that come from the episode's result."""
    about_the_attempt = ("policy", "attempts", "retained", "evidence", "evidence_problem", "video")
    return [value for name, value in vars(row).items() if name not in about_the_attempt]


def _result_in(verdict: Verdict) -> Result | None:
    return verdict.manifest.result if verdict.manifest else None
