"""Grading handed-in trajectories: two fresh processes replay each, and must agree on its last state."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from simwire_bus._messages import Step
from simwire_bus._records import FORMAT_VERSION, Claim, Result, now
from simwire_harness._film import Film, filmed, find_camera
from simwire_harness._fresh import answer_jobs, in_fresh_processes
from simwire_harness._replay_process import new_player
from simwire_node._plan import Plan, Settings, resolve
from simwire_node._runtime import Runtime
from simwire_node._tracks.plus import PRIVILEGED
from simwire_pins._frozen import FROZEN

_DEMO_CAMERA = "corner2"


@dataclass(frozen=True)
class Entry:
    """A trajectory to grade, and where its demo video goes."""

    task: str
    actions: list[list[float]]
    video: str | None = None


@dataclass(frozen=True)
class Grade:
    """If there is a `problem`, there is no grade: `success` is None."""

    format_version: int
    protocol_id: str
    task: str
    instance_sha256: str
    actions: int
    success: bool | None
    final_state_sha256: str | None
    problem: str | None


def grade_all(entries: Sequence[Entry]) -> list[Grade]:
    """The two processes take the entries in opposite orders, so that nothing left by an earlier one goes unseen."""
    first = [entry if index % 2 else replace(entry, video=None) for index, entry in enumerate(entries)]
    second = [replace(entry, video=None) if index % 2 else entry for index, entry in enumerate(entries)]
    with ThreadPoolExecutor(2) as pool:
        forwards, backwards = pool.map(_replay_all, [first, second[::-1]])
    return list(map(judge, entries, forwards, reversed(backwards)))


def judge(entry: Entry, first: Result, second: Result) -> Grade:
    problem = None
    if error := first.error or second.error:
        problem = f"a replay failed: {error.message}"
    elif (first.success, first.final_state_sha256) != (second.success, second.final_state_sha256):
        problem = f"the two replays disagree: they end in {first.final_state_sha256} and {second.final_state_sha256}"
    success, state = (None, None) if problem else (first.success, first.final_state_sha256)
    protocol_id, instance = _plan(entry.task).protocol_id, FROZEN[entry.task].sha256
    return Grade(FORMAT_VERSION, protocol_id, entry.task, instance, len(entry.actions), success, state, problem)


def _replay_all(entries: Sequence[Entry]) -> list[Result]:
    return list(in_fresh_processes(f"{__name__}:main", entries, Result, 1))


def _plan(task: str) -> Plan:
    return resolve(Settings(track=PRIVILEGED.name, tasks=task))


def _replay(entry: Entry, runtime: Runtime) -> Result:
    plan = filmed(_plan(entry.task), find_camera(_DEMO_CAMERA)) if entry.video else _plan(entry.task)
    claim = Claim(plan.slots[0], 1, plan.seed, plan.budgets, "", "", now(), None)
    calls = (Step(episode="", seq=0, actions=action) for action in entry.actions)
    with ExitStack() as cleanup:
        player = cleanup.enter_context(closing(new_player(plan, runtime, pixels=entry.video is not None)))
        film = cleanup.enter_context(closing(Film(Path(entry.video)))) if entry.video else None
        return player.play(claim, calls, film.on_event if film else lambda _: None)


def main() -> int:
    """The process that replays. Demo videos are drawn by the rasteriser, which needs no GL."""
    runtime = cache(Runtime)
    return answer_jobs(Entry, lambda entry: _replay(entry, runtime("raster")))
