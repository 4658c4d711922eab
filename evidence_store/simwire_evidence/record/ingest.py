"""From the bus and the journal to evidence, in steps that may be killed and repeated at any moment.

Each segment's events become PNGs, a piece of each log and a piece of each video, and the segment is deleted once those
are synced. That tells the node to let go of its frames. When the node has let go of the journal, the pieces are joined
and synced, the manifest is written, and the journal's folder goes. A scored run's pieces are sealed, and so are the
episodes of a group until it is over.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simwire_bus.errors import SimwireError
from simwire_bus.stored.events import EpisodeStart
from simwire_bus.stored.files import sync_within
from simwire_bus.stored.journal import Picture, Segment, holds_events, ready_segments
from simwire_bus.stored.layout import EVENTS, GEOMETRY, MANIFEST, RunDirectory, entries
from simwire_bus.stored.pixels import pixel_hash
from simwire_bus.stored.presence import other_hosts, try_hold
from simwire_bus.stored.sealing import sealed
from simwire_bus.wire.publishing import Gap
from simwire_evidence.audit import lost_frames
from simwire_evidence.composite import COMPOSITE, compose_frames
from simwire_evidence.images import ImageHashes, store_image
from simwire_evidence.record._gathering import GatheredSegment, Message, as_line, gather
from simwire_evidence.record._pieces import ANY_RATE, DAMAGE, assemble, piece, pieces_in, pieces_of, start_of
from simwire_evidence.record._redrawing import Replay, draw_again
from simwire_evidence.record._subscriber import Subscriber
from simwire_evidence.video import VideoWriter

_RECORDER_LOCK = "recorder.lock"


def ingest(
    directory: RunDirectory,
    key: bytes | None = None,
    *,
    subscriber: Subscriber | None = None,
    nodes_stopped: bool = False,
    replay: Replay | None = None,
) -> bool:
    """Store whatever is ready in the run's journals and not being stored by another. True if there was any.

    A segment waits for the frames that it lacks. With `nodes_stopped` none will come, so `replay` draws them again, and
    a journal that never got an event is removed. One journal's trouble is raised only after the others are stored.
    """
    job = _Ingestion(directory, key, subscriber, nodes_stopped, replay)
    worked, errors = False, []
    for journal in filter(Path.is_dir, entries(directory.journals)):
        try:
            worked |= job.store_episode(journal)
        except (FileNotFoundError, NotADirectoryError):
            if pieces_in(journal):  # otherwise another recorder has just finished it
                raise
        except SimwireError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    if nodes_stopped:
        with suppress(OSError):
            directory.journals.rmdir()
    return worked


@dataclass(frozen=True)
class _Ingestion:
    directory: RunDirectory
    key: bytes | None
    subscriber: Subscriber | None
    nodes_stopped: bool
    replay: Replay | None

    def store_episode(self, journal: Path) -> bool:
        segments, last = ready_segments(journal)
        due = (not self.subscriber or self.subscriber.is_due(segments[0])) if segments else last
        if not due or (lock := try_hold(journal / _RECORDER_LOCK)) is None:
            return False
        with lock:
            if other_hosts(journal / _RECORDER_LOCK):
                return False
            segments, last = ready_segments(journal)
            if (stored := self._store_segments(segments, last)) < len(segments):
                return stored > 0
            folder = self.directory.episodes / journal.name
            if last and not (folder / MANIFEST).exists() and pieces_in(journal):
                assemble(self.directory, journal, self.key)
            if finished := last and (self.nodes_stopped or (folder / MANIFEST).exists()):
                _remove(path for path in entries(journal) if path.suffix != ".lock")
        if finished and not holds_events(journal):  # only now that our lock is closed
            with suppress(OSError):
                _remove(journal.iterdir())
                journal.rmdir()
        return bool(segments)

    def _store_segments(self, segments: Sequence[Segment], last: bool) -> int:
        """Store segments in order, up to the first that lacks frames which may yet come. Returns how many."""
        drawn_again = False
        for count, segment in enumerate(segments):
            gathered = gather(segment, self.key, self.subscriber)
            start = gathered.start() or start_of(segment.path.parent, self.key)
            if gathered.missing and not (start and start.evidence == "actions") and not drawn_again:
                if not (self.nodes_stopped and last and self.replay):
                    self._await_frames(segments[count:], gathered)
                    return count
                if start:
                    draw_again(start, segments[count:], self.key, self.replay)
                gathered, drawn_again = gather(segment, self.key, None), True
            _store_segment(self.directory, segment, gathered, start, self.key)
            segment.path.unlink()
            _remove(segment.path.parent.glob(segment.pixels_file("*").name))
        return len(segments)

    def _await_frames(self, segments: Sequence[Segment], first: GatheredSegment) -> None:
        """Ask the node for them. A recorder that is stopping saves those that it has, since the node may be dead."""
        if self.subscriber and self.subscriber.is_closed:
            for segment in segments:
                for digest, pixels in gather(segment, self.key, self.subscriber).pixels.items():
                    segment.save_pixels(digest, pixels)
        elif self.subscriber:
            self.subscriber.ask_again(Gap(segments[0].episode, first.missing))


def _remove(paths: Iterable[Path]) -> None:
    """What cannot be removed now is left for the next look."""
    for path in paths:
        with suppress(OSError):
            path.unlink()


class _SegmentStore:
    def __init__(self, directory: RunDirectory, segment: Segment, start: EpisodeStart | None, files: ExitStack) -> None:
        self._directory = directory
        self._segment = segment
        self._files = files
        self._evidence, self._fps = (start.evidence, start.hz) if start else ("frames", ANY_RATE)
        self._has_composite = bool(start and start.composite_video)
        self._videos: dict[str, VideoWriter] = {}
        self.pngs: set[Path] = set()
        self.lost: list[int] = []
        """The frames that lack a picture."""
        self.lines: defaultdict[str, list[bytes]] = defaultdict(list, {EVENTS: []})

    def add(self, event: Message, pictures: Sequence[Picture], found: Container[str]) -> None:
        if event["kind"] == "geometry":
            self.lines[GEOMETRY].append(as_line({"control": event["control"], **event["geometry"]}))
            event["geometry"] = {}
        elif event["kind"] == "frame" and not any(isinstance(image, dict) for image in event["images"].values()):
            self._store_frame(event, pictures, found)  # unless a journal of format 1 has hashes there
        self.lines[EVENTS].append(as_line(event))

    def _store_frame(self, event: Message, pictures: Sequence[Picture], found: Container[str]) -> None:
        digests = iter([picture.digest for picture in pictures])
        if self._evidence != "actions":
            frames = [self._video(camera, image.shape).add(image) for camera, image in event["images"].items()]
            if self._has_composite:
                composite = compose_frames(frames)
                self._video(COMPOSITE, (composite.height, composite.width)).add_frame(composite)
            if not all(picture.digest in found for picture in pictures):
                self.lost.append(event["index"])
        for kind in ("images", "depth"):
            for camera, array in event[kind].items():
                digest = next(digests, None)
                if self._evidence == "frames" and (digest is None or digest in found):
                    event[kind][camera] = self._store_png(array)
                else:
                    event[kind][camera] = ImageHashes(digest or pixel_hash(array), None)

    def _store_png(self, array: Any) -> ImageHashes:
        hashes = store_image(self._directory, array, self._segment.path.parent)
        self.pngs.add(self._directory.image(str(hashes.png)))
        return hashes

    def _video(self, camera: str, shape: tuple[int, ...]) -> VideoWriter:
        if camera not in self._videos:
            writer = VideoWriter(piece(self._segment, f"{camera}.mp4"), shape[1], shape[0], self._fps)
            self._videos[camera] = self._files.enter_context(closing(writer))
        return self._videos[camera]


def _store_segment(
    directory: RunDirectory, segment: Segment, gathered: GatheredSegment, start: EpisodeStart | None, key: bytes | None
) -> None:
    for leftover in pieces_of(segment):
        leftover.unlink()
    with ExitStack() as files:
        store = _SegmentStore(directory, segment, start, files)
        for event, pictures in gathered.messages(segment):
            store.add(event, pictures, gathered.pixels)
    if store.lost:
        gathered.damage.append(lost_frames(store.lost))
    if gathered.damage:
        store.lines[DAMAGE].append("; ".join(gathered.damage).encode())
    for name, lines in store.lines.items():
        piece(segment, name).write_bytes(sealed(b"".join(lines), key))
    sync_within(directory.root, [*store.pngs, *pieces_of(segment)])
