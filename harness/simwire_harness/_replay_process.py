"""The fresh process that replays recorded episodes, one after another."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from simwire_bus._events import EpisodeStart, Event, Frame
from simwire_bus._layout import EVENTS, RunDirectory
from simwire_bus._records import Result
from simwire_evidence._manifest import read_events, read_manifest, read_run
from simwire_harness._conditions import plan_of
from simwire_harness._film import Film, filmed, find_camera
from simwire_harness._fresh import answer_jobs
from simwire_harness._pixels import PixelJudge, PixelTally
from simwire_harness._restoring import Restoration
from simwire_node._comparison import Comparison
from simwire_node._plan import Plan
from simwire_node._replay import Move, recorded_calls, with_moves
from simwire_node._runtime import Runtime

if TYPE_CHECKING:
    from simwire_node._player import Player


@dataclass(frozen=True)
class Order:
    """What to do with each episode of the run in `root`, beside confirming it. `output` is a new directory."""

    root: str
    mode: Literal["physics", "pixels", "restore", "film"] = "physics"
    renderer: Literal["native", "raster"] | None = None
    camera: str | None = None
    output: str | None = None


@dataclass
class Replayed:
    """`problem` is about the physics and the outcome, and `pixel_problem` about the pictures alone."""

    problem: str | None
    controls: int
    pixels: PixelTally | None = None
    pixel_problem: str | None = None


class _Replayer:
    def __init__(self, order: Order) -> None:
        self._order = order
        self._directory = RunDirectory(Path(order.root))
        run = read_run(self._directory)
        self._recorded_with = plan_of(run).settings.renderer
        self._renderer = order.renderer or self._recorded_with
        plan = plan_of(run, construction="cached", geometry=False)
        self._plan = filmed(plan, find_camera(order.camera)) if order.camera else plan
        self._runtime = Runtime(self._renderer)
        self._player = new_player(self._plan, self._runtime, pixels=order.mode != "physics")

    def replay(self, name: str) -> Replayed:
        order, folder = self._order, self._directory.episodes / name
        manifest = read_manifest(self._directory, folder)
        assert manifest.start is not None
        judge = PixelJudge(self._directory, folder) if order.mode in ("pixels", "restore") else None
        with ExitStack() as cleanup:
            film = restoration = None
            if order.output and order.camera:
                stills = Path(order.output, name, order.camera)
                film = cleanup.enter_context(closing(Film(stills.with_suffix(".mp4"), stills)))
            elif order.output:
                restoration = cleanup.enter_context(closing(Restoration(RunDirectory(Path(order.output)), name)))
            replayed = self._play(folder, manifest.start, manifest.result, judge, restoration, film)
            if judge and not replayed.problem:
                replayed.pixels = judge.tally
                replayed.pixel_problem = self._pixel_problem(manifest.start, judge.tally)
            if restoration and not (replayed.problem or replayed.pixel_problem):
                restoration.commit()
        return replayed

    def _play(
        self,
        folder: Path,
        start: EpisodeStart,
        result: Result | None,
        judge: PixelJudge | None,
        restoration: Restoration | None,
        film: Film | None,
    ) -> Replayed:
        def on_frames(recorded: Frame, drawn: Frame) -> None:
            if judge:
                judge.compare(recorded, drawn)
            if restoration:
                restoration.add(drawn)

        def on_event(event: Event) -> None:
            comparison.on_event(event)
            if film:
                film.on_event(event)

        # Frames get a reader of their own. They can be far apart, and `tee` would hold all that lies between.
        for_calls, for_moves = tee(with_moves(event for event in _events(folder) if not isinstance(event, Frame)))
        moves = (record for record in for_moves if isinstance(record, Move))
        frames = None if film else (event for event in _events(folder) if isinstance(event, Frame))
        comparison = Comparison(result, moves, frames, on_frames)
        calls = recorded_calls(for_calls, whole=result is not None and result.success is not None)
        outcome = self._player.play(start.claim, calls, on_event)
        return Replayed(comparison.conclude(outcome), outcome.counters.controls)

    def _pixel_problem(self, start: EpisodeStart, tally: PixelTally) -> str | None:
        if tally.first_difference is None:
            return tally.false_video and f"the video does not show {tally.false_video}"
        differ = f"{tally.pictures - tally.identical} pictures differ from the record, first {tally.first_difference}"
        recorded, ours = _driver(start.provenance.get("renderer")), _driver(self._runtime.prepare_renderer())
        if self._renderer == self._recorded_with and (self._renderer == "raster" or recorded == ours):
            return f"{differ}, though the renderer is the same"
        if self._order.mode == "restore":
            return f"{differ}: restore them with the GL driver that drew them ({recorded:.200}), not {ours}"
        return None


def new_player(plan: Plan, runtime: Runtime, *, pixels: bool) -> "Player":
    from simwire_node._player import Player  # it imports the simulator, which the runtime had to check first

    if pixels and plan.cameras:
        runtime.prepare_renderer()
    return Player(plan, runtime, pixels=pixels)


def _events(folder: Path) -> Iterator[Event]:
    return (event for _, event in read_events(folder / EVENTS))


def _driver(receipt: Any) -> str:
    gl = receipt.get("gl") if isinstance(receipt, dict) else None
    return (
        ", ".join(str(gl.get(key)) for key in ("vendor", "renderer", "version")) if isinstance(gl, dict) else "unknown"
    )


def main() -> int:
    replayer = cache(_Replayer)
    return answer_jobs(tuple[Order, str], lambda job: replayer(job[0]).replay(job[1]))
