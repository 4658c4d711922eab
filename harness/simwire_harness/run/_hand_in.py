"""On a track that hands in trajectories: saving each outcome's last one, and having it confirmed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simwire_bus.errors import SimwireError, explain
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.run import Run
from simwire_bus.stored.summary.schema import Row
from simwire_bus.stored.trajectory import read_trajectory, write_trajectory
from simwire_bus.stored.versioned import write_record
from simwire_harness.check.grade import TrajectoryToGrade, form_of, grade_all
from simwire_harness.check.hand_in import hand_in_file, hand_in_problem, last_trajectory
from simwire_harness.console import note


def hand_in(rows: Sequence[Row], directory: RunDirectory, run: Run) -> list[Row]:
    """The rows, each outcome with its demo video or else with the reason why its hand-in is not confirmed."""
    outcomes = [row for row in rows if row.success is not None and row.evidence and not row.evidence_problem]
    trouble = None
    if waiting := [row for row in outcomes if hand_in_problem(row, directory, run)]:
        note(f"Replaying twice, and filming, the trajectories that were handed in: {len(waiting)}")
        try:
            for grade in grade_all([_save(row, directory, run.track) for row in waiting]):
                write_record(hand_in_file(directory, grade.task, "json"), grade)
        except (SimwireError, OSError) as error:
            trouble = explain(error)
    return [_with_hand_in(row, directory, run, trouble) if row in outcomes else row for row in rows]


def _save(row: Row, directory: RunDirectory, track: str) -> TrajectoryToGrade:
    """What is graded is read back from the file, as `simwire grade` would read it."""
    path, form = hand_in_file(directory, row.task, "npz"), form_of(track, row.task)
    actions = np.array(last_trajectory(row, directory), np.float64).reshape(-1, len(form.actions.columns))
    write_trajectory(path, actions, form.instances[row.task])
    return TrajectoryToGrade(
        track, row.task, read_trajectory(path, form).tolist(), str(hand_in_file(directory, row.task, "mp4"))
    )


def _with_hand_in(row: Row, directory: RunDirectory, run: Run, trouble: str | None) -> Row:
    if problem := hand_in_problem(row, directory, run):
        return replace(row, evidence_problem=f"its hand-in is not confirmed: {trouble or problem}")
    return replace(row, video=str(hand_in_file(directory, row.task, "mp4").relative_to(directory.root)))
