"""Grading handed-in trajectories: two fresh processes replay each, and must agree on its last state."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.records import FORMAT_VERSION, Result
from simwire_bus.stored.run import Settings
from simwire_bus.stored.trajectory import TrajectoryFormat, read_trajectory
from simwire_harness.check.hand_in import Grade
from simwire_harness.check.replay.film import Film
from simwire_harness.process.family_python import ReplayProcess, replay_in, start_replay_process
from simwire_harness.process.jobs import in_pool
from simwire_node.replay.jobs import PlayActions, ReplaySetup
from simwire_node.replay.replayer import filmed
from simwire_node.spec.family import all_tracks, find_track
from simwire_node.spec.plan import Plan
from simwire_node.spec.resolve import resolve


@dataclass(frozen=True)
class TrajectoryToGrade:
    """A trajectory to grade, and where its demo video goes."""

    track: str
    task: str
    actions: list[list[float]]
    video: str | None = None


def form_of(track_name: str, task: str) -> TrajectoryFormat:
    family, track = find_track(track_name)
    task = family.catalog.canonical_name(task)
    assert track.hand_in is not None
    return TrajectoryFormat(task, track.schedule.tasks[task].actions, track.clock.horizon, track.hand_in.instances)


def grade_file(file: Path, task: str, video: Path | None) -> Grade:
    """Grade a trajectory file, on the track that takes hand-ins."""
    track = next(name for name, (_, track) in all_tracks().items() if track.hand_in)
    form = form_of(track, task)
    actions = read_trajectory(file, form)
    if video and video.exists():
        raise UsageError(f"{video} exists: name a new file with --video")
    (grade,) = grade_all([TrajectoryToGrade(track, form.task, actions.tolist(), str(video) if video else None)])
    if grade.problem:
        raise SimwireError(f"there is no grade, since {grade.problem}")
    return grade


def grade_all(entries: Sequence[TrajectoryToGrade]) -> list[Grade]:
    """The two processes take the entries in opposite orders, so that nothing left by an earlier one goes unseen."""
    first = [entry if index % 2 else replace(entry, video=None) for index, entry in enumerate(entries)]
    second = [replace(entry, video=None) if index % 2 else entry for index, entry in enumerate(entries)]
    with ThreadPoolExecutor(2) as pool:
        forwards, backwards = pool.map(_replay_all, [first, second[::-1]])
    return list(map(judge, entries, forwards, reversed(backwards)))


def judge(entry: TrajectoryToGrade, first: Result, second: Result) -> Grade:
    problem = None
    if error := first.error or second.error:
        problem = f"a replay failed: {error.message}"
    elif (first.success, first.final_state_sha256) != (second.success, second.final_state_sha256):
        problem = f"the two replays disagree: they end in {first.final_state_sha256} and {second.final_state_sha256}"
    success, state = (None, None) if problem else (first.success, first.final_state_sha256)
    protocol_id, instance = _plan(entry).protocol_id, form_of(entry.track, entry.task).instances[entry.task]
    return Grade(FORMAT_VERSION, protocol_id, entry.task, instance, len(entry.actions), success, state, problem)


def _replay_all(entries: Sequence[TrajectoryToGrade]) -> list[Result]:
    return list(in_pool(lambda children: start_replay_process(entries[0].track, children), _replay, entries, 1))


def _plan(entry: TrajectoryToGrade) -> Plan:
    return resolve(Settings(track=entry.track, tasks=entry.task))


def _replay(process: ReplayProcess, entry: TrajectoryToGrade) -> Result:
    """Demo videos are drawn by the rasteriser, which needs no GL."""
    plan = _plan(entry)
    if not (entry.video and plan.track.hand_in):
        return replay_in(process, PlayActions(ReplaySetup(plan.settings), entry.actions)).result
    camera = plan.track.hand_in.camera
    job = PlayActions(ReplaySetup(plan.settings, "all", camera, "raster"), entry.actions)
    with closing(Film(Path(entry.video), filmed(plan, camera), entry.task)) as film:
        return replay_in(process, job, lambda drawn: film.add(drawn.frame)).result
