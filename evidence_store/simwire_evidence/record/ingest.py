"""From journal to evidence, in steps that may be killed and repeated at any moment.

Each segment becomes PNGs, a piece of each log and a piece of each video, and only then is deleted. When the node has
let go of the journal, the pieces are joined, the manifest is written, and the journal's folder goes.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import msgspec

from simwire_bus.errors import Refusal
from simwire_bus.stored.event_lines import read_events
from simwire_bus.stored.events import EpisodeStart, Event
from simwire_bus.stored.journal import JournalDamaged, holds_events, read_segment, ready_segments
from simwire_bus.stored.layout import EVENTS, GEOMETRY, MANIFEST, RunDirectory, entries
from simwire_bus.stored.pixels import pixel_hash
from simwire_bus.stored.presence import other_hosts, try_hold
from simwire_bus.stored.records import FORMAT_VERSION
from simwire_bus.stored.versioned import Unreadable, write_record
from simwire_bus.wire.codec import decode
from simwire_evidence.audit import audit_events
from simwire_evidence.images import ImageHashes, store_image
from simwire_evidence.manifest import Manifest, file_hash
from simwire_evidence.video import VideoWriter, join_videos

_PIECE = ".piece"
_DAMAGE = "damage"
_RECORDER_LOCK = "recorder.lock"
_encode = msgspec.json.Encoder(enc_hook=lambda array: array.tolist()).encode


def ingest(directory: RunDirectory, *, nodes_stopped: bool = False) -> bool:
    """Store whatever is ready in the run's journals and not being stored by another. True if there was any.

    With `nodes_stopped`, a journal that never got an event is known to be abandoned, and is removed.
    """
    worked = False
    for journal in filter(Path.is_dir, entries(directory.journals)):
        try:
            worked |= _ingest_episode(directory, journal, nodes_stopped)
        except (FileNotFoundError, NotADirectoryError):
            if _pieces(journal):  # otherwise another recorder has just finished it
                raise
    if nodes_stopped:
        with suppress(OSError):
            directory.journals.rmdir()
    return worked


def _ingest_episode(directory: RunDirectory, journal: Path, nodes_stopped: bool) -> bool:
    if ready_segments(journal) == ([], False) or (lock := try_hold(journal / _RECORDER_LOCK)) is None:
        return False
    with lock:
        if other_hosts(journal / _RECORDER_LOCK):
            return False
        segments, last = ready_segments(journal)
        folder = directory.episodes / journal.name
        for segment in segments:
            _store_segment(directory, segment)
            segment.unlink()
        if last and not (folder / MANIFEST).exists() and (pieces := _pieces(journal)):
            _assemble(pieces, folder, _how_to_store(journal)[1])
        if finished := last and (nodes_stopped or (folder / MANIFEST).exists()):
            _remove(path for path in entries(journal) if path.suffix != ".lock")
    if finished and not holds_events(journal):  # only now that our lock is closed
        with suppress(OSError):
            _remove(journal.iterdir())
            journal.rmdir()
    return bool(segments)


def _remove(paths: Iterable[Path]) -> None:
    """What cannot be removed now is left for the next look."""
    for path in paths:
        with suppress(OSError):
            path.unlink()


class _SegmentStore:
    def __init__(self, directory: RunDirectory, segment: Path, files: ExitStack) -> None:
        self._directory = directory
        self._segment = segment
        self._files = files
        self._keep_images, self._fps = _how_to_store(segment.parent)
        self._videos: dict[str, VideoWriter] = {}
        self.lines: defaultdict[str, list[bytes]] = defaultdict(list, {EVENTS: []})

    def add(self, event: dict[str, Any]) -> None:
        if event["kind"] == "episode_start":
            self._keep_images, self._fps = event["keep_images"], event["task_spec"]["action"]["control_hz"]
        elif event["kind"] == "geometry":
            self.lines[GEOMETRY].append(_encode({"control": event["control"], **event["geometry"]}) + b"\n")
            event["geometry"] = {}
        elif event["kind"] == "frame" and not any(isinstance(image, dict) for image in event["images"].values()):
            for camera, image in event["images"].items():  # unless the node has put hashes in their place
                self._video(camera, image.shape).add(image)
            for kind in ("images", "depth"):
                event[kind] = {camera: self._store(array) for camera, array in event[kind].items()}
        self.lines[EVENTS].append(_encode(event) + b"\n")

    def _store(self, array: Any) -> ImageHashes:
        if self._keep_images:
            return store_image(self._directory, array, self._segment.parent)
        return ImageHashes(pixel_hash(array), None)

    def _video(self, camera: str, shape: tuple[int, ...]) -> VideoWriter:
        if camera not in self._videos:
            writer = VideoWriter(_piece(self._segment, f"{camera}.mp4"), shape[1], shape[0], self._fps)
            self._videos[camera] = self._files.enter_context(closing(writer))
        return self._videos[camera]


def _store_segment(directory: RunDirectory, segment: Path) -> None:
    for leftover in segment.parent.glob(f"{segment.stem}.*{_PIECE}"):
        leftover.unlink()
    with ExitStack() as files:
        store = _SegmentStore(directory, segment, files)
        try:
            for parts in read_segment(segment):
                store.add(decode(parts))
        except (JournalDamaged, Refusal) as damage:
            store.lines[_DAMAGE].append(f"{damage}\n".encode())
    for name, lines in store.lines.items():
        _piece(segment, name).write_bytes(b"".join(lines))


def _assemble(pieces: dict[str, list[Path]], folder: Path, fps: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    damage = [piece.read_text().strip() for piece in pieces.pop(_DAMAGE, [])]
    videos = {}
    for name, paths in pieces.items():
        if name.endswith(".mp4"):
            videos[name] = join_videos(paths, folder / name, fps)
        else:
            with (folder / name).open("wb") as file:
                file.writelines(path.read_bytes() for path in paths)
    audit = audit_events(_sound_events(folder / EVENTS, damage))
    frames = audit.counters.frames
    short = [f"{name} has {count} frames, not {frames}" for name, count in videos.items() if count != frames]
    files = {name: file_hash(folder / name) for name in sorted(pieces)}
    problems = damage + audit.problems + short
    write_record(
        folder / MANIFEST, Manifest(FORMAT_VERSION, audit.start, audit.result, audit.counters, problems, files, videos)
    )


def _sound_events(path: Path, damage: list[str]) -> Iterator[tuple[int, Event]]:
    """Up to the first line that a loss of power tore, which is then added to `damage`."""
    try:
        yield from read_events(path)
    except Unreadable:
        damage.append(f"{path.name} is torn")


def _how_to_store(journal: Path) -> tuple[bool, int]:
    """Whether to keep PNGs, and the videos' rate. If the start event is lost, all is kept, at some rate."""
    first_piece = _piece(journal / "000000", EVENTS)
    first = next((event for _, event in _sound_events(first_piece, [])), None) if first_piece.exists() else None
    return (first.keep_images, first.hz) if isinstance(first, EpisodeStart) else (True, 30)


def _piece(segment: Path, name: str) -> Path:
    return segment.with_name(f"{segment.stem}.{name}{_PIECE}")


def _pieces(journal: Path) -> dict[str, list[Path]]:
    """The pieces of each file of the evidence, in order."""
    pieces = defaultdict(list)
    for path in sorted(journal.glob(f"*{_PIECE}")):
        pieces[path.stem.partition(".")[2]].append(path)
    return pieces
