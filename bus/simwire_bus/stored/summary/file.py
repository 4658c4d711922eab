"""Writing summary.json, and reading it in any format, with the figures that earlier formats got wrong corrected."""

import mmap
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from simwire_bus.stored.files import write_whole
from simwire_bus.stored.layout import EVENTS, MANIFEST, RunDirectory
from simwire_bus.stored.policy_names import policy_names
from simwire_bus.stored.records import fields_of
from simwire_bus.stored.summary.schema import EVIDENCE_LOST, NOT_ATTEMPTED, Row, Summary, Tally
from simwire_bus.stored.summary.tallies import tallies_of
from simwire_bus.stored.versioned import Unreadable, read_record

MOST_BLANK_ROWS = 1000
"""If more episodes than this were not attempted, their rows leave out each field that has its default."""
_BLANK = fields_of(Row(task="", episode=-1, bucket=""))


def write_summary(directory: RunDirectory, summary: Summary) -> None:
    """Write summary.json, with each row on one line."""
    shorten = sum(row.end_reason == NOT_ATTEMPTED for row in summary.episodes) > MOST_BLANK_ROWS

    def line(row: Row) -> bytes:
        fields = fields_of(row)
        if shorten and row.end_reason == NOT_ATTEMPTED:
            fields = {name: value for name, value in fields.items() if value != _BLANK[name] or name == "bucket"}
        return msgspec.json.format(msgspec.json.encode(fields), indent=0)

    head = msgspec.json.format(msgspec.json.encode(replace(summary, episodes=[]))).removesuffix(b"]\n}")
    rows = b",\n    ".join(map(line, summary.episodes))
    write_whole(directory.summary_file, b"%b\n    %b\n  ]\n}\n" % (head, rows))


def load_summary(path: Path) -> Summary:
    """A figure that does not follow by the rules of its format is not corrected, so that `verify` finds it."""
    summary = read_record(path, Summary)
    if not summary.counted or {row.task for row in summary.counted} != set(summary.tasks):
        raise Unreadable(f"{path} is damaged: it does not list the episodes of its tasks")
    if summary.format_version == 1:
        summary = _from_format_1(summary)
    return _from_format_2(summary) if summary.format_version < 3 else summary


def without_lost_outcomes(stored: Summary, directory: RunDirectory) -> Summary:
    """The summary without the outcomes whose event logs have since been lost. One that was sent alone stays whole."""
    if not any(any(directory.episodes.glob(f"*/{name}")) for name in (MANIFEST, EVENTS)):
        return stored
    vouched = (row for row in stored.episodes if row.success is not None and not row.evidence_problem)
    here = (row for row in vouched if row.recorded_here)
    if not (lost := [row for row in here if not _has_its_end(directory.root / str(row.evidence) / EVENTS)]):
        return stored
    for row in lost:
        row.success, row.end_reason, row.evidence_problem = None, EVIDENCE_LOST, f"{EVENTS} is lost or cut short"
    tallies = tallies_of(stored, stored.episodes, has_headline=False)
    warning = f"outcomes whose {EVENTS} is lost or cut short: {len(lost)}. The first is {lost[0].evidence}"
    return replace(stored, complete=False, warnings=[*stored.warnings, warning], **tallies)


def _has_its_end(log: Path) -> bool:
    """Whether the last line of an event log is its end event. No other line is read."""
    try:
        with log.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            line = data[data.rfind(b"\n", 0, len(data) - 1) + 1 :]
        return msgspec.json.decode(line, type=dict[str, object]).get("kind") == "episode_end"
    except (OSError, ValueError, msgspec.DecodeError):
        return False


def _from_format_1(stored: Summary) -> Summary:
    """Format 1 pooled its lower bound, and did not tell of practice errors or of a mix of policies."""
    now = tallies_of(stored, stored.episodes, has_headline=False)
    was_pooled = stored.lower_bound == stored.overall.successes / (stored.overall.scheduled or 1)

    def recounted(old: dict[str, Tally], new: dict[str, Tally]) -> dict[str, Tally]:
        return {name: replace(t, practice_errors=new.get(name, t).practice_errors) for name, t in old.items()}

    return replace(
        stored,
        mixed=len(policy_names(stored.episodes)) > 1,
        lower_bound=now["lower_bound"] if was_pooled else stored.lower_bound,
        overall=replace(stored.overall, practice_errors=now["overall"].practice_errors),
        buckets=recounted(stored.buckets, now["buckets"]),
        tasks=recounted(stored.tasks, now["tasks"]),
        groups=recounted(stored.groups, now["groups"]),
    )


def _from_format_2(stored: Summary) -> Summary:
    """Format 2 took no notice of shared seeds, and took all of a task's episodes with no goal for one sample."""
    rows = [row if row.goal else replace(row, goal=[0.0]) for row in stored.episodes]
    then = dict(tallies_of(replace(stored, shared_seeds=False), rows, has_headline=stored.score is not None))
    now = tallies_of(stored, stored.episodes, has_headline=stored.score is not None)
    corrected: dict[str, Any] = {name: value for name, value in now.items() if getattr(stored, name) == then[name]}
    return replace(stored, **corrected)
