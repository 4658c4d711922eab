"""Replaying one recorded episode: it is played in the family's Python, and its frames are judged or filmed here."""

from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, cast

from msgspec.structs import replace

from simwire_bus.stored.contracts import RendererReceipt
from simwire_bus.stored.events import EpisodeStart
from simwire_bus.stored.files import draft_of
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.run import RendererName
from simwire_evidence.manifest import read_manifest, read_run
from simwire_evidence.record.restore_pngs import PngRestorer
from simwire_harness.check.replay._pixels import PixelJudge, PixelTally
from simwire_harness.check.replay.film import Film
from simwire_harness.process.family_python import ReplayProcess, replay_in
from simwire_harness.report.replay_videos import cameras_to_draw, replay_video_path
from simwire_node.replay.jobs import ConfirmEpisode, DrawnFrame, ReplaySetup
from simwire_node.replay.replayer import filmed
from simwire_node.spec.resolve import plan_of

_FRAMES: dict[str, Literal["none", "recorded", "all"]] = {
    "physics": "none",
    "pixels": "recorded",
    "restore": "recorded",
    "film": "all",
    "videos": "all",
}


@dataclass(frozen=True)
class ReplayRequest:
    """What to do with each episode of the run in `root`, beside confirming it. `output` is a new directory."""

    root: str
    mode: Literal["physics", "pixels", "restore", "film", "videos"] = "physics"
    renderer: RendererName | None = None
    camera: str | None = None
    output: str | None = None


@dataclass
class Replayed:
    """The verdict on one replayed episode.

    `problem` is about the physics and the outcome, and `pixel_problem` about the pictures alone.
    """

    problem: str | None
    controls: int
    pixels: PixelTally | None = None
    pixel_problem: str | None = None


class EpisodeReplay:
    """Carries a request out on any of its run's episodes. Several threads may use it, each with a process."""

    def __init__(self, request: ReplayRequest) -> None:
        self._request = request
        self._directory = RunDirectory(Path(request.root))
        plan = plan_of(read_run(self._directory), construction="cached", geometry=False, evidence="frames")
        self.plan = filmed(plan, request.camera) if request.camera else plan
        self._setup = ReplaySetup(plan.settings, _FRAMES[request.mode], request.camera, request.renderer)

    def replay(self, process: ReplayProcess, name: str) -> Replayed:
        request, folder = self._request, self._directory.episodes / name
        manifest = read_manifest(self._directory, folder)
        start = cast(EpisodeStart, manifest.start)  # only episodes that have one are chosen
        if request.mode != "physics" and (notice := self.plan.change_notice(start.claim.slot.task)):
            return Replayed(f"its frames cannot be drawn again. {notice}", 0)
        if request.mode == "videos":
            return self._draw_videos(process, ConfirmEpisode(self._setup, folder, start, manifest.result))
        play = partial(replay_in, process, ConfirmEpisode(self._setup, folder, start, manifest.result))
        judge = PixelJudge(self._directory, folder, start) if request.mode in ("pixels", "restore") else None
        film, restoration = None, None

        def on_frame(drawn: DrawnFrame) -> None:
            if judge and drawn.recorded:
                judge.compare(drawn.recorded, drawn.frame)
            if restoration:
                restoration.add(drawn.frame)
            if film:
                film.add(drawn.frame)

        with ExitStack() as cleanup:
            if request.output and request.camera:
                stills = Path(request.output, name, request.camera)
                film = Film(stills.with_suffix(".mp4"), self.plan, start.claim.slot.task, stills)
                cleanup.callback(film.close)
            elif request.output:
                restoration = cleanup.enter_context(closing(PngRestorer(RunDirectory(Path(request.output)), name)))
            ended = play(on_frame)
            replayed = Replayed(ended.problem, ended.result.counters.controls)
            if judge and not ended.problem:
                replayed.pixels = judge.tally
                replayed.pixel_problem = self._pixel_problem(start, judge.tally, ended.renderer)
            if restoration and not (ended.problem or replayed.pixel_problem):
                restoration.commit()
        return replayed

    def _draw_videos(self, process: ReplayProcess, job: ConfirmEpisode) -> Replayed:
        """Those that `--evidence video` would have kept. They appear only if the replay confirms the episode."""
        start, plan, cameras = job.start, self.plan, cameras_to_draw(job.start)
        if not plan.cameras_of(start.claim.slot.task):
            plan, job.setup = filmed(plan, cameras[0]), replace(job.setup, camera=cameras[0])
        paths = [replay_video_path(Path(str(self._request.output)), start, camera) for camera in cameras]
        with ExitStack() as cleanup:
            films = [Film(draft_of(path), plan, start.claim.slot.task, camera=n) for n, path in enumerate(paths)]
            for film in films:
                cleanup.callback(film.close)

            def on_frame(drawn: DrawnFrame) -> None:
                for film in films:
                    film.add(drawn.frame)

            ended = replay_in(process, job, on_frame)
        for path in paths:
            if not ended.problem and films[0].frames:
                draft_of(path).replace(path)
            draft_of(path).unlink(missing_ok=True)
        problem = ended.problem
        if problem and job.setup.camera and not ended.result.error:
            problem += ". If `simwire replay` confirms the episode, the env's render() changes its state."
        return Replayed(problem, ended.result.counters.controls)

    def _pixel_problem(self, start: EpisodeStart, tally: PixelTally, renderer: RendererReceipt | None) -> str | None:
        if tally.first_difference is None:
            return tally.false_video and f"the video does not show {tally.false_video}"
        differ = f"{tally.pictures - tally.identical} pictures differ from the record, first {tally.first_difference}"
        recorded, ours = _driver(start.provenance["renderer"]), _driver(renderer)
        if recorded == ours:
            return f"{differ}, though the renderer is the same"
        if self._request.mode == "restore":
            return f"{differ}: restore them with the GL driver that drew them ({recorded:.200}), not {ours}"
        return None


def _driver(receipt: RendererReceipt | None) -> str:
    gl = (receipt or {}).get("gl")
    return ", ".join(str(gl.get(key)) for key in ("vendor", "renderer", "version")) if gl else str(receipt)
