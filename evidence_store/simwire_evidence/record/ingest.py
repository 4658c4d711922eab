"""From journal to evidence, in steps that may be killed and repeated at any moment.

Each segment becomes PNGs, a piece of each log and a piece of each video, and is deleted once those are synced. When
the node has let go of the journal, the pieces are joined and synced, the manifest is written, and the journal's folder
goes. A scored run's pieces are sealed, and so are the episodes of a group until it is over.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import msgspec
from blake3 import blake3

from simwire_bus.errors import Refusal
from simwire_bus.stored.event_lines import read_events
from simwire_bus.stored.events import EpisodeStart, Event
from simwire_bus.stored.files import sync_within
from simwire_bus.stored.journal import JournalDamaged, holds_events, read_segment, ready_segments
from simwire_bus.stored.layout import EVENTS, GEOMETRY, MANIFEST, RunDirectory, entries
from simwire_bus.stored.pixels import pixel_hash
from simwire_bus.stored.presence import other_hosts, try_hold
from simwire_bus.stored.records import FORMAT_VERSION
from simwire_bus.stored.sealing import Sealed, read_plain, sealed, sealed_chunks
from simwire_bus.stored.versioned import Unreadable, write_record
from simwire_bus.wire.codec import decode
from simwire_evidence.audit import audit_events
from simwire_evidence.images import ImageHashes, store_image
from simwire_evidence.manifest import Manifest, file_hash
from simwire_evidence.record.sealed import unseal_if_over
from simwire_evidence.video import VideoWriter, join_videos

_PIECE = ".piece"
_DAMAGE = "damage"
_ANY_RATE = 30
"""Of the videos of an episode whose start event is lost."""
_RECORDER_LOCK = "recorder.lock"
_encode = msgspec.json.Encoder(enc_hook=lambda array: array.tolist()).encode


def ingest(directory: RunDirectory, key: bytes | None = None, *, nodes_stopped: bool = False) -> bool:
    """Store whatever is ready in the run's journals and not being stored by another. True if there was any.

    With `nodes_stopped`, a journal that never got an event is known to be abandoned, and is removed.
    """
    worked = False
    for journal in filter(Path.is_dir, entries(directory.journals)):
        try:
            worked |= _ingest_episode(directory, journal, key, nodes_stopped)
        except (FileNotFoundError, NotADirectoryError):
            if _pieces(journal):  # otherwise another recorder has just finished it
                raise
    if nodes_stopped:
        with suppress(OSError):
            directory.journals.rmdir()
    return worked


def _ingest_episode(directory: RunDirectory, journal: Path, key: bytes | None, nodes_stopped: bool) -> bool:
    if ready_segments(journal) == ([], False) or (lock := try_hold(journal / _RECORDER_LOCK)) is None:
        return False
    with lock:
        if other_hosts(journal / _RECORDER_LOCK):
            return False
        segments, last = ready_segments(journal)
        folder = directory.episodes / journal.name
        for segment in segments:
            _store_segment(directory, segment, key)
            segment.unlink()
        if last and not (folder / MANIFEST).exists() and (pieces := _pieces(journal)):
            _assemble(directory, pieces, folder, _start_of(journal, key), key)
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
    def __init__(self, directory: RunDirectory, segment: Path, start: EpisodeStart | None, files: ExitStack) -> None:
        self._directory = directory
        self._segment = segment
        self._files = files
        self._keep_images = start.keep_images if start else True
        self._fps: float = start.hz if start else _ANY_RATE
        self.pngs: set[Path] = set()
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
        if not self._keep_images:
            return ImageHashes(pixel_hash(array), None)
        hashes = store_image(self._directory, array, self._segment.parent)
        self.pngs.add(self._directory.image(str(hashes.png)))
        return hashes

    def _video(self, camera: str, shape: tuple[int, ...]) -> VideoWriter:
        if camera not in self._videos:
            writer = VideoWriter(_piece(self._segment, f"{camera}.mp4"), shape[1], shape[0], self._fps)
            self._videos[camera] = self._files.enter_context(closing(writer))
        return self._videos[camera]


def _store_segment(directory: RunDirectory, segment: Path, key: bytes | None) -> None:
    for leftover in segment.parent.glob(f"{segment.stem}.*{_PIECE}"):
        leftover.unlink()
    with ExitStack() as files:
        store = _SegmentStore(directory, segment, _start_of(segment.parent, key), files)
        try:
            for parts in read_segment(segment, key):
                store.add(decode(parts))
        except (JournalDamaged, Refusal) as damage:
            store.lines[_DAMAGE].append(f"{damage}\n".encode())
    for name, lines in store.lines.items():
        _piece(segment, name).write_bytes(sealed(b"".join(lines), key))
    sync_within(directory.root, [*store.pngs, *segment.parent.glob(f"{segment.stem}.*{_PIECE}")])


def _assemble(
    directory: RunDirectory, pieces: dict[str, list[Path]], folder: Path, start: EpisodeStart | None, key: bytes | None
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    damage = [read_plain(piece, key).decode(errors="replace").strip() for piece in pieces.pop(_DAMAGE, [])]
    seal_with = key if start and start.claim.slot.group else None
    videos, files = {}, {}
    for name, paths in sorted(pieces.items()):
        if name.endswith(".mp4"):
            videos[name] = join_videos(paths, folder / name, start.hz if start else _ANY_RATE)
            files[name] = file_hash(folder / name)
        else:
            files[name] = _write_log(folder / name, (read_plain(path, key) for path in paths), seal_with)
    sync_within(directory.root, (folder / name for name in files))
    audit = audit_events(_sound_events(folder / EVENTS, key, damage))
    frames = audit.counters.frames
    short = [f"{name} has {count} frames, not {frames}" for name, count in videos.items() if count != frames]
    problems = damage + audit.problems + short
    manifest = Manifest(FORMAT_VERSION, audit.start, audit.result, audit.counters, problems, files, videos)
    write_record(folder / MANIFEST, manifest, key=seal_with)
    if start and key:
        unseal_if_over(directory, start.claim, key)


def _write_log(path: Path, chunks: Iterable[bytes], key: bytes | None) -> str:
    """Returns the hash of the plain file."""
    hasher = blake3()

    def hashed(chunk: bytes) -> bytes:
        hasher.update(chunk)
        return chunk

    with path.open("wb") as file:
        file.writelines(sealed_chunks(map(hashed, chunks), key))
    return hasher.hexdigest()


def _sound_events(path: Path, key: bytes | None, damage: list[str]) -> Iterator[tuple[int, Event]]:
    """Up to the first line that a loss of power tore, which is then added to `damage`."""
    try:
        yield from read_events(path, key)
    except Sealed:
        raise
    except Unreadable:
        damage.append(f"{path.name} is torn")


def _start_of(journal: Path, key: bytes | None) -> EpisodeStart | None:
    """The start event, once the first segment is stored."""
    first_piece = _piece(journal / "000000", EVENTS)
    first = next((event for _, event in _sound_events(first_piece, key, [])), None) if first_piece.exists() else None
    return first if isinstance(first, EpisodeStart) else None


def _piece(segment: Path, name: str) -> Path:
    return segment.with_name(f"{segment.stem}.{name}{_PIECE}")


def _pieces(journal: Path) -> dict[str, list[Path]]:
    """The pieces of each file of the evidence, in order."""
    pieces = defaultdict(list)
    for path in sorted(journal.glob(f"*{_PIECE}")):
        pieces[path.stem.partition(".")[2]].append(path)
    return pieces
