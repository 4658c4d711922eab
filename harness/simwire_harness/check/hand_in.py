"""Whether an episode's hand-in is confirmed: its last trajectory, with the grade of two replays and a video."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from simwire_bus.errors import SimwireError
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.run import Run
from simwire_bus.stored.summary.schema import Row
from simwire_bus.stored.trajectory import TrajectoryFormat, read_trajectory
from simwire_bus.stored.versioned import read_record
from simwire_evidence.manifest import inside
from simwire_evidence.trace import read_trace
from simwire_evidence.video import decode_video


@dataclass(frozen=True)
class Grade:
    """The verdict on a handed-in trajectory. If there is a `problem`, there is no grade: `success` is None."""

    format_version: int
    protocol_id: str
    task: str
    instance_sha256: str
    actions: int
    success: bool | None
    final_state_sha256: str | None
    problem: str | None


def last_trajectory(row: Row, directory: RunDirectory) -> list[list[float]]:
    folder = directory.root / str(row.evidence)
    trace = read_trace(RunDirectory.holding(folder), folder)
    return trace.actions[trace.last_start :]


def hand_in_problem(row: Row, directory: RunDirectory, run: Run) -> str | None:
    with suppress(SimwireError, OSError):
        grade = read_record(hand_in_file(directory, row.task, "json"), Grade)
        if (grade.success, grade.final_state_sha256) != (row.success, row.final_state_sha256):
            return grade.problem or "the replays end in another state than the episode did"
        form = TrajectoryFormat(row.task, run.actions_of(row.task), None, {row.task: grade.instance_sha256})
        handed_in = read_trajectory(inside(directory, hand_in_file(directory, row.task, "npz")), form).tolist()
        if (grade.task, grade.actions, handed_in) != (row.task, len(handed_in), last_trajectory(row, directory)):
            return "its trajectory is not the episode's last trajectory"
        video = inside(directory, hand_in_file(directory, row.task, "mp4"))
        if sum(1 for _ in decode_video(video, form.actions.hz)) > grade.actions:
            return None
    return "its trajectory, grade or video is missing or damaged"


def hand_in_file(directory: RunDirectory, task: str, kind: str) -> Path:
    return directory.hand_ins / f"{task}.{kind}"
