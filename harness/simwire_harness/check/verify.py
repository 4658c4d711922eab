"""Checking a whole run: each episode's evidence, and that the summary says what the evidence does."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

from simwire_bus.stored.journal import holds_events
from simwire_bus.stored.layout import RunDirectory, entries
from simwire_bus.stored.records import Attempt, Claim, fields_of
from simwire_bus.stored.run import Run
from simwire_bus.stored.summary.schema import Row, Summary
from simwire_bus.stored.versioned import Unreadable, read_record
from simwire_evidence.check.agreement import part_differences, run_contradictions
from simwire_evidence.check.episode import EpisodeFindings, verify_episode
from simwire_evidence.manifest import Manifest, episode_folders, read_manifest, read_parts
from simwire_harness.check._published import published_problems
from simwire_harness.check.hand_in import hand_in_file, hand_in_problem
from simwire_harness.console import counted, say, with_progress
from simwire_harness.report.terminal import score_lines
from simwire_harness.results.rows import result_row
from simwire_harness.results.summary import read_summary, summarise

_THREADS = 4
_BATCH = 256


class _Manifests(Mapping[str, Manifest]):
    """The manifests of these episodes, by their folders' names. Each is read when it is asked for."""

    def __init__(self, directory: RunDirectory, names: Collection[str]) -> None:
        self._directory, self._names = directory, dict.fromkeys(names)

    def __getitem__(self, name: str) -> Manifest:
        if name not in self._names:
            raise KeyError(name)
        return read_manifest(self._directory, self._directory.episodes / name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@dataclass
class Findings:
    """What checking a run found.

    `problems` fail the check. `notes` are gaps that the run itself admits, in attempts that have no outcome.
    """

    episodes: list[EpisodeFindings] = field(default_factory=list)
    summary: Summary | None = None
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    readable: list[str] = field(default_factory=list)
    """The episodes whose manifests could be read."""
    made_by: set[str] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=lambda: Counter(episode=0, control=0, PNG=0, video=0))

    def add(self, found: EpisodeFindings) -> None:
        name, manifest = found.folder.name, found.manifest
        self.notes += (f"{name}: {note}" for note in found.notes)
        self.problems += (f"{name}: {problem}" for problem in found.problems)
        if manifest:
            gaps = self.problems if manifest.has_outcome else self.notes
            gaps += (f"{name} is incomplete: {problem}" for problem in manifest.problems)
            self.readable.append(name)
            self.made_by.update([manifest.made_by] if manifest.made_by else [])
            self.counts.update(
                episode=1, control=manifest.counters.controls, PNG=found.images, video=len(manifest.videos)
            )

    def show(self) -> None:
        for line in self.notes:
            say(f"Note: {line}", "yellow")
        for line in self.problems:
            say(f"FAILED: {line}", "red")


def verify(directory: RunDirectory) -> int:
    """Say what was found, and return the exit status."""
    findings = verify_run(directory, keep_episodes=False)
    findings.show()
    if findings.problems:
        return 1
    say("Verified: " + ", ".join(counted(count, name) for name, count in findings.counts.items()), "green")
    if directory.lacks_pngs:
        say("A bundle has no PNGs. `simwire replay --pixels` draws each frame again, and holds it against its hash.")
    if made_by := sorted(findings.made_by):
        say(f"Made by {'; '.join(made_by)}")
    for line in score_lines(findings.summary) if findings.summary else ():
        say(line)
    return 0


def verify_run(directory: RunDirectory, *, decode: bool = True, keep_episodes: bool = True) -> Findings:
    """Check a whole run. Without `keep_episodes`, no manifest stays in memory, and the findings list no episodes."""
    runs, folders, findings = read_parts(directory), episode_folders(directory), Findings()
    *parts, run = runs.values()
    findings.problems += run_contradictions(run)
    for part in parts:
        findings.problems += (f"part {part.run_id}: {problem}" for problem in run_contradictions(part))
        if different := part_differences(run, part):
            findings.problems.append(f"part {part.run_id} was played under other conditions: {different}")
    with ThreadPoolExecutor(_THREADS) as pool:
        check = partial(verify_episode, directory, runs, decode=decode)
        batches = (pool.map(check, folders[start : start + _BATCH]) for start in range(0, len(folders), _BATCH))
        for found in with_progress(chain.from_iterable(batches), "Verifying", len(folders)):
            findings.add(found)
            if keep_episodes:
                findings.episodes.append(found)
    manifests = _Manifests(directory, findings.readable)
    for journal in filter(holds_events, entries(directory.journals)):
        findings.problems.append(f"{journal.name} is still in the journal: `simwire record DIR` stores it")
    if run.schedule or directory.summary_file.exists():
        try:
            findings.summary = read_summary(directory)
            findings.problems += _summary_problems(directory, run, findings.summary, manifests)
            findings.problems += _ledger_problems(directory, run, findings.summary, manifests)
            if not findings.problems:
                findings.problems += published_problems(directory, findings.summary)
        except Unreadable as error:
            findings.problems.append(str(error))
    return findings


def _summary_problems(directory: RunDirectory, run: Run, summary: Summary, manifests: _Manifests) -> Iterator[str]:
    slots = [(slot.name, slot.bucket, slot.group, slot.phase) for slot in run.schedule]
    if not slots or [(row.name, row.bucket, row.group, row.phase) for row in summary.episodes] != slots:
        yield "summary.json does not list the episodes that run.json schedules"
        return
    if summary.format_version < run.format_version:
        yield "summary.json is of an older format than its run"
    recomputed = replace(summarise(run, summary.episodes, summary.warnings), format_version=summary.format_version)
    if wrong := [name for name, value in fields_of(summary).items() if value != getattr(recomputed, name)]:
        yield f"summary.json's {', '.join(wrong)} do not follow from its episodes"
    unclaimed = {f"episodes/{name}": name for name in manifests}
    for slot, row in zip(run.schedule, summary.episodes, strict=True):
        manifest = manifests.get(unclaimed.pop(row.evidence or "", ""))
        if manifest and manifest.start and manifest.start.claim.slot == slot and manifest.result:
            claim, stated = manifest.start.claim, _stated(result_row(manifest.start.claim.slot, manifest.result))
            if (stated, claim.policy, claim.breaks) != (_stated(row), row.policy, row.breaks):
                yield f"{row.name}: summary.json differs from the evidence"
            elif problem := _attempt_problem(directory, run, row, claim, manifest):
                yield f"{row.name}: {problem}"
        elif row.success is not None:
            elsewhere = f"not in this directory: verify the run that holds {row.evidence}"
            yield f"{row.name}: the evidence of its outcome is {'missing' if row.recorded_here else elsewhere}"
    for folder, name in unclaimed.items():
        if (result := manifests[name].result) and result.end_reason != "infrastructure_error":
            yield f"{folder} holds a result that summary.json leaves out"


def _ledger_problems(directory: RunDirectory, run: Run, summary: Summary, manifests: _Manifests) -> Iterator[str]:
    """An unscored run keeps its ledger with it. A copy that was sent without it is still whole."""
    attempts = [path for path in entries(directory.ledger) if path.suffix == ".json"]
    if attempts and run.profile is not None:
        yield "run.json has a profile, and the attempts folder is an unscored run's"
    rows, unclaimed = {row.name: row for row in summary.episodes}, set(manifests if attempts else ())
    for attempt in (read_record(path, Attempt) for path in attempts):
        claim, result = attempt.claim, attempt.result
        unclaimed.discard(claim.folder)
        manifest, row = manifests.get(claim.folder), rows.get(claim.slot.name)
        if row is None or run.slots.get(claim.slot.name) != claim.slot:
            yield f"the attempts folder has {claim.folder}, which run.json does not schedule"
        elif manifest and manifest.start and claim != manifest.start.claim:
            yield f"{claim.folder}: its claim in the attempts folder differs from the evidence"
        elif result and result != ((manifest and manifest.result) or result):
            yield f"{claim.folder}: its result in the attempts folder differs from the evidence"
        elif result and result.end_reason not in ("infrastructure_error", row.end_reason):
            yield f"{claim.folder}: its result in the attempts folder differs from summary.json"
    if begun := [name for name in unclaimed if manifests[name].start]:
        yield f"the attempts folder has no claim of {min(begun)}"


def _attempt_problem(directory: RunDirectory, run: Run, row: Row, claim: Claim, manifest: Manifest) -> str | None:
    videos = [None, *(f"{row.evidence}/{name}" for name in manifest.videos)]
    if run.scoring.hand_in and row.success is not None:
        if problem := hand_in_problem(row, directory, run):
            return f"its hand-in is not confirmed: {problem}"
        videos.append(str(hand_in_file(directory, row.task, "mp4").relative_to(directory.root)))
    if row.video not in videos or row.attempts != claim.attempt:
        return "summary.json states another video or number of attempts than the evidence"
    for number in range(1, row.attempts if run.profile is None else 0):
        if not (directory.ledger / f"{row.name}.{number}.json").exists() and entries(directory.ledger):
            return f"the attempts folder has no attempt {number}"
    return None


def _stated(row: Row) -> list[object]:
    """The fields of a row that come from the episode's result."""
    about_the_attempt = ("policy", "attempts", "breaks", "retained", "evidence", "evidence_problem", "video")
    return [value for name, value in fields_of(row).items() if name not in about_the_attempt]
