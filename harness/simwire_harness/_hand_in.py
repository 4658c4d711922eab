"""On a track that hands in trajectories: saving each outcome's last one, and having it confirmed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from simwire_bus._errors import SimwireError, explain
from simwire_bus._layout import EVENTS, RunDirectory
from simwire_bus._stored import read_record, write_record
from simwire_evidence._manifest import inside, read_events
from simwire_evidence._video import decode_video
from simwire_harness._console import note
from simwire_harness._grading import Entry, Grade, grade_all
from simwire_harness._rows import Row
from simwire_node._replay import last_trajectory
from simwire_node._trajectory import read_trajectory, write_trajectory


def hand_in(rows: Sequence[Row], directory: RunDirectory) -> list[Row]:
    """The rows, each outcome with its demo video or else with the reason why its hand-in is not confirmed."""
    outcomes = [row for row in rows if row.success is not None and row.evidence and not row.evidence_problem]
    trouble = None
    if waiting := [row for row in outcomes if hand_in_problem(row, directory)]:
        note(f"Replaying twice, and filming, the trajectories that were handed in: {len(waiting)}")
        try:
            for grade in grade_all([_save(row, directory) for row in waiting]):
                write_record(hand_in_file(directory, grade.task, "json"), grade)
        except (SimwireError, OSError) as error:
            trouble = explain(error)
    return [_with_hand_in(row, directory, trouble) if row in outcomes else row for row in rows]


def _save(row: Row, directory: RunDirectory) -> Entry:
    """What is graded is read back from the file, as `simwire grade` would read it."""
    path = hand_in_file(directory, row.task, "npz")
    directory.hand_ins.mkdir(exist_ok=True)
    write_trajectory(path, row.task, _played(row, directory))
    return Entry(row.task, read_trajectory(path, row.task).tolist(), str(hand_in_file(directory, row.task, "mp4")))


def _played(row: Row, directory: RunDirectory) -> NDArray[np.float64]:
    return last_trajectory(event for _, event in read_events(directory.root / str(row.evidence) / EVENTS))


def _with_hand_in(row: Row, directory: RunDirectory, trouble: str | None) -> Row:
    if problem := hand_in_problem(row, directory):
        return replace(row, evidence_problem=f"its hand-in is not confirmed: {trouble or problem}")
    return replace(row, video=str(hand_in_file(directory, row.task, "mp4").relative_to(directory.root)))


def hand_in_problem(row: Row, directory: RunDirectory) -> str | None:
    with suppress(SimwireError, OSError):
        grade = read_record(hand_in_file(directory, row.task, "json"), Grade)
        if (grade.success, grade.final_state_sha256) != (row.success, row.final_state_sha256):
            return grade.problem or "the replays end in another state than the episode did"
        handed_in = read_trajectory(inside(directory, hand_in_file(directory, row.task, "npz")), row.task)
        if (grade.task, grade.actions) != (row.task, len(handed_in)) or not np.array_equal(
            handed_in, _played(row, directory)
        ):
            return "its trajectory is not the one that the episode ended with"
        if sum(1 for _ in decode_video(inside(directory, hand_in_file(directory, row.task, "mp4")))) > grade.actions:
            return None
    return "its trajectory, grade or video is missing or damaged"


def hand_in_file(directory: RunDirectory, task: str, kind: str) -> Path:
    return directory.hand_ins / f"{task}.{kind}"
