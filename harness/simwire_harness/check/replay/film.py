"""Filming a replay. A film is an illustration, and never evidence."""

from pathlib import Path

from simwire_bus.stored.events import Frame
from simwire_evidence.images import encode_png
from simwire_evidence.video import VideoWriter
from simwire_node.spec.plan import Plan


class Film:
    """Writes the frames of one of a plan's cameras to a video and, if `stills` is a folder, as numbered PNGs."""

    def __init__(self, video: Path, plan: Plan, task: str, stills: Path | None = None, camera: int = 0) -> None:
        self._camera = plan.cameras_of(task)[camera]
        self.frames = 0
        self._stills, self._once = stills, plan.frame_every_control(task)
        self._moment: tuple[int, int] | None = None
        (stills or video.parent).mkdir(parents=True, exist_ok=True)
        self._video, self._hz = video, plan.actions_of(task).hz
        self._writer: VideoWriter | None = None

    def add(self, frame: Frame) -> None:
        if self._once and self._moment == (frame.control, frame.counters.restarts):
            return  # `observe` gives a second frame of the same moment
        self._moment = (frame.control, frame.counters.restarts)
        image = frame.images[self._camera.name]
        self._writer = self._writer or VideoWriter(self._video, image.shape[1], image.shape[0], self._hz)
        self._writer.add(image)
        if self._stills:
            (self._stills / f"{self.frames:05}.png").write_bytes(encode_png(image))
        self.frames += 1

    def close(self) -> None:
        if self._writer:
            self._writer.close()
