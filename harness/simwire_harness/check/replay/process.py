"""The fresh process that replays recorded episodes, one after another."""

from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, cast

from simwire_bus.stored.contracts import RendererReceipt
from simwire_bus.stored.event_lines import events_in
from simwire_bus.stored.events import EpisodeStart, Event, Frame
from simwire_bus.stored.files import draft_of
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.records import Result
from simwire_evidence.manifest import read_manifest, read_run
from simwire_evidence.record.restore import Restoration
from simwire_harness.check.replay._pixels import PixelJudge, PixelTally
from simwire_harness.check.replay.film import Film
from simwire_harness.process.job_pool import answer_jobs
from simwire_harness.report.drawn import drawn_video
from simwire_node.replay.replayer import Replayer, filmed
from simwire_node.spec.resolve import plan_of


@dataclass(frozen=True)
class Order:
    """What to do with each episode of the run in `root`, beside confirming it. `output` is a new directory."""

    root: str
    mode: Literal["physics", "pixels", "restore", "film", "videos"] = "physics"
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


class _Job:
    def __init__(self, order: Order) -> None:
        self._order = order
        self._directory = RunDirectory(Path(order.root))
        plan = plan_of(read_run(self._directory), construction="cached", geometry=False, evidence="frames")
        self._plan = filmed(plan, order.camera) if order.camera else plan
        self._replayer = Replayer(self._plan, pixels=order.mode != "physics", renderer=order.renderer)

    def replay(self, name: str) -> Replayed:
        order, folder = self._order, self._directory.episodes / name
        manifest = read_manifest(self._directory, folder)
        start = cast(EpisodeStart, manifest.start)  # only episodes that have one are chosen
        judge = PixelJudge(self._directory, folder, start) if order.mode in ("pixels", "restore") else None
        restoration = None
        if order.mode == "videos":
            return self._draw_videos(folder, start, manifest.result)
        film = None

        def on_frames(recorded: Frame, drawn: Frame) -> None:
            if judge:
                judge.compare(recorded, drawn)
            if restoration:
                restoration.add(drawn)

        with ExitStack() as cleanup:
            if order.output and order.camera:
                stills = Path(order.output, name, order.camera)
                film = Film(stills.with_suffix(".mp4"), self._plan, start.claim.slot.task, stills)
                cleanup.callback(film.close)
            elif order.output:
                restoration = cleanup.enter_context(closing(Restoration(RunDirectory(Path(order.output)), name)))
            listener: Any = {"on_event": film.on_event} if film else {"on_frames": on_frames}
            problem, result = self._replayer.confirm(start, manifest.result, partial(events_in, folder), **listener)
            replayed = Replayed(problem, result.counters.controls)
            if judge and not problem:
                replayed.pixels, replayed.pixel_problem = judge.tally, self._pixel_problem(start, judge.tally)
            if restoration and not (problem or replayed.pixel_problem):
                restoration.commit()
        return replayed

    def _draw_videos(self, folder: Path, start: EpisodeStart, result: Result | None) -> Replayed:
        """Those that `--evidence video` would have kept. They appear only if the replay confirms the episode."""
        cameras = self._plan.cameras_of(start.claim.slot.task)
        paths = [drawn_video(Path(str(self._order.output)), start, camera.name) for camera in cameras]
        with ExitStack() as cleanup:
            films = [Film(draft_of(path), self._plan, start.claim.slot.task, camera=n) for n, path in enumerate(paths)]
            for film in films:
                cleanup.callback(film.close)

            def on_event(event: Event) -> None:
                for film in films:
                    film.on_event(event)

            problem, replayed = self._replayer.confirm(start, result, partial(events_in, folder), on_event=on_event)
        for path in paths:
            if not problem and films[0].frames:
                draft_of(path).replace(path)
            draft_of(path).unlink(missing_ok=True)
        return Replayed(problem, replayed.counters.controls)

    def _pixel_problem(self, start: EpisodeStart, tally: PixelTally) -> str | None:
        if tally.first_difference is None:
            return tally.false_video and f"the video does not show {tally.false_video}"
        differ = f"{tally.pictures - tally.identical} pictures differ from the record, first {tally.first_difference}"
        recorded, ours = _driver(start.provenance["renderer"]), _driver(self._replayer.runtime.drawing)
        if recorded == ours:
            return f"{differ}, though the renderer is the same"
        if self._order.mode == "restore":
            return f"{differ}: restore them with the GL driver that drew them ({recorded:.200}), not {ours}"
        return None


def _driver(receipt: RendererReceipt | None) -> str:
    gl = (receipt or {}).get("gl")
    return ", ".join(str(gl.get(key)) for key in ("vendor", "renderer", "version")) if gl else str(receipt)


def main() -> int:
    job_of = cache(_Job)
    return answer_jobs(tuple[Order, str], lambda job: job_of(job[0]).replay(job[1]))
