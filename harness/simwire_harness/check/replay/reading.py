"""Making by replay, for a reader in Python, what a run did not keep: states, geometry and pictures."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.wire.calling import DrawnPicture, Moment, ReadRequest
from simwire_evidence.images import encode_picture
from simwire_evidence.manifest import read_manifest, read_run
from simwire_harness.process.children import Children
from simwire_harness.process.family_python import ReplayProcess, start_replay_process
from simwire_harness.process.own_env import find_envs_to_replay
from simwire_node.replay.jobs import ConfirmEpisode, DrawnFrame, ReadEpisode, ReplayEnded, ReplaySetup
from simwire_node.replay.replayer import filmed
from simwire_node.spec.resolve import plan_of

_IDLE_SECONDS = 60


class EpisodeReader:
    """Answers ReadRequests. It keeps a replay process for the next episode of the same run, until it has been idle."""

    def __init__(self) -> None:
        self._cleanup = ExitStack()
        self._process: tuple[ReplaySetup, ReplayProcess] | None = None
        self._last_used = time.monotonic()

    def read(self, request: ReadRequest) -> Iterator[Moment | DrawnPicture]:
        """Raises at the end, if the replay does not confirm the episode."""
        job, camera = _job_for(request)
        try:
            for reply in self._process_for(job).do(ReadEpisode(job, request.controls)):
                if isinstance(reply, ReplayEnded):
                    if reply.problem:
                        raise SimwireError(f"{job.folder.name} does not repeat on this machine: {reply.problem}")
                elif isinstance(reply, DrawnFrame):
                    pictures = reply.frame.depth if request.depth else reply.frame.images
                    yield DrawnPicture(reply.frame.control, encode_picture(pictures[camera]))
                else:
                    yield reply
        except BaseException:
            self.close()
            raise
        self._last_used = time.monotonic()

    def close_if_idle(self) -> None:
        if time.monotonic() > self._last_used + _IDLE_SECONDS:
            self.close()

    def close(self) -> None:
        self._process = None
        self._cleanup.close()

    def _process_for(self, job: ConfirmEpisode) -> ReplayProcess:
        if self._process is None or self._process[0] != job.setup:
            self.close()
            find_envs_to_replay(read_run(RunDirectory.holding(job.folder)))
            children = self._cleanup.enter_context(Children())
            self._process = job.setup, start_replay_process(job.setup.settings.track, children)
        return self._process[1]


def _job_for(request: ReadRequest) -> tuple[ConfirmEpisode, str]:
    """The job, and the camera's own name. One that the policy was not shown is filmed, as `replay --camera` does."""
    folder = Path(request.evidence)
    manifest = read_manifest(directory := RunDirectory.holding(folder), folder)
    assert manifest.start is not None
    if request.geometry and not (family := plan_of(read_run(directory)).family).has_geometry:
        raise UsageError(f"the {family.name} family has no geometry: `states` has what its policy was shown")
    changes = {"geometry": request.geometry, **({"state_only_smoke": False} if request.camera else {})}
    plan = plan_of(read_run(directory), construction="cached", evidence="frames", **changes)
    setup, camera = ReplaySetup(plan.settings), request.camera or ""
    if camera:
        if notice := plan.change_notice(task := manifest.start.claim.slot.task):
            raise SimwireError(f"its frames cannot be drawn again. {notice}")
        if camera not in [each.name for each in plan.cameras_of(task)]:
            camera = filmed(plan, camera).cameras[0].name
        setup = ReplaySetup(plan.settings, "chosen", camera, request.renderer)
    return ConfirmEpisode(setup, folder, manifest.start, manifest.result), camera
