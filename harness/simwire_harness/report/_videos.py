"""The videos that there are of an episode: those that were recorded, those drawn afterwards, and a hand-in's demo."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from blake3 import blake3

from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.summary.schema import Row
from simwire_bus.stored.versioned import Unreadable
from simwire_evidence.composite import COMPOSITE
from simwire_evidence.manifest import Manifest, inside
from simwire_evidence.video import count_frames
from simwire_harness.report.replay_videos import cameras_to_draw, replay_video_path

DEMO = "demo"


class Video(NamedTuple):
    """A video file. `name` is the camera's, or DEMO. `holder` is the folder of a run, or of a page."""

    name: str
    path: Path
    data: bytes
    frames: int
    holder: RunDirectory


def recorded(directory: RunDirectory, folder: Path, manifest: Manifest) -> Iterator[Video]:
    """The videos of the cameras. A composite only repeats them."""
    has_composite = manifest.start and manifest.start.composite_video
    for name in dict.fromkeys([*(f"{camera}.mp4" for camera in _cameras(manifest)), *manifest.videos]):
        if name in manifest.videos and not (name == f"{COMPOSITE}.mp4" and has_composite):
            data = inside(directory, folder / name).read_bytes()
            if blake3(data).hexdigest() != manifest.files.get(name):
                raise Unreadable(f"{name} is not the video that was recorded")
            yield Video(Path(name).stem, folder / name, data, manifest.videos[name], directory)


def replayed(manifest: Manifest, roots: Sequence[Path]) -> Iterator[Video]:
    """The videos that `report --videos` drew, each from the first of `roots` that has it."""
    if not (start := manifest.start) or manifest.videos:
        return
    for camera in cameras_to_draw(start):
        if root := next((root for root in roots if replay_video_path(root, start, camera).exists()), None):
            yield _counted(camera, RunDirectory(root), replay_video_path(root, start, camera))


def demo(row: Row, summary_in: Path) -> Iterator[Video]:
    if row.video is not None and Path(row.video).parent != Path(row.evidence or ""):
        yield _counted(DEMO, RunDirectory(summary_in), summary_in / row.video)


def _counted(name: str, holder: RunDirectory, path: Path) -> Video:
    return Video(name, path, inside(holder, path).read_bytes(), count_frames(path), holder)


def _cameras(manifest: Manifest) -> list[str]:
    return list(manifest.start.task_spec["observation"]["cameras"]) if manifest.start else []
