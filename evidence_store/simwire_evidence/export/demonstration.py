"""A recorded episode as training data: each action, with what was seen before it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from simwire_bus.errors import SimwireError
from simwire_bus.stored.events import EpisodeStart, Frame
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.records import Result
from simwire_bus.stored.versioned import Unreadable
from simwire_evidence.check.episode import changed_files
from simwire_evidence.frames import stored_frames
from simwire_evidence.images import has_png, load_image
from simwire_evidence.manifest import FileName, read_manifest
from simwire_evidence.trace import Trace, read_trace
from simwire_evidence.video import decode_video


class NotADemonstration(SimwireError):
    """The evidence is sound, but it is not a demonstration. The message completes "because ..."."""


@dataclass(frozen=True)
class Demonstration:
    """The trajectory after the last restart. `frames[t]` was seen before `actions[t]`, and the last frame is unused."""

    folder: Path
    start: EpisodeStart
    result: Result
    trace: Trace
    controls: slice
    """Which of the trace's controls these are."""
    frames: list[Frame]

    @property
    def task(self) -> str:
        return self.start.claim.slot.task

    @property
    def actions(self) -> NDArray[np.float32]:
        return np.array(self.trace.actions[self.controls], np.float32)

    @property
    def cameras(self) -> list[str]:
        return list(self.frames[0].images)

    def state(self, name: str) -> NDArray[np.float32]:
        """One of the track's state fields, with a row for each action."""
        return np.array([frame.state[name] for frame in self.frames], np.float32).reshape(len(self.frames), -1)

    def images(self, camera: str) -> Iterator[NDArray[Any]]:
        """The exact pixels where the run has its PNGs, and otherwise those of its video."""
        hashes = [frame.images[camera] for frame in self.frames]
        if all(has_png(_run_of(self.folder), each) for each in hashes):
            yield from (load_image(_run_of(self.folder), each) for each in hashes)
            return
        wanted = {frame.index for frame in self.frames}
        for index, picture in enumerate(decode_video(self.folder / f"{camera}.mp4", self.start.hz)):
            if index in wanted:
                wanted.remove(index)
                yield picture.to_ndarray(format="rgb24")
        if wanted:
            raise Unreadable(f"{self.folder / camera}.mp4 lacks frame {min(wanted)}")


def read_demonstration(folder: Path) -> Demonstration:
    directory = _run_of(folder)
    manifest = read_manifest(directory, folder)
    if manifest.start is None or manifest.result is None or manifest.result.success is None:
        raise NotADemonstration("they have no outcome")
    if problem := next(changed_files(directory, folder, manifest), None) or "; ".join(manifest.problems):
        raise Unreadable(f"the evidence in {folder} is not whole: {problem}")
    if manifest.start.evidence == "actions":
        raise NotADemonstration("they were recorded with --evidence actions, which keeps no pictures")
    trace = read_trace(directory, folder)
    first, end = trace.last_start, len(trace.actions)
    try:
        latest = {f.control: f for f in stored_frames(folder) if f.counters.restarts == len(trace.restarts)}
        cameras = msgspec.convert(list({name for frame in latest.values() for name in frame.images}), list[FileName])
    except msgspec.ValidationError as error:
        raise Unreadable(f"the frames in {folder} are damaged: {error}") from None
    if first == end:
        raise NotADemonstration("they have no action")
    if not cameras:
        raise NotADemonstration("they have no images")
    if any(control not in latest for control in range(first, end)):
        raise NotADemonstration("the track recorded no frame before some of their actions, as inside a chunk")
    frames = [latest[control] for control in range(first, end)]
    return Demonstration(folder, manifest.start, manifest.result, trace, slice(first, end), frames)


def _run_of(folder: Path) -> RunDirectory:
    return RunDirectory.holding(folder)
