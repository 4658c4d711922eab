"""The pieces of evidence that are made of each segment of a journal, and joining them into a stored episode."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from blake3 import blake3

from simwire_bus.stored.event_lines import read_events
from simwire_bus.stored.events import EpisodeStart, Event
from simwire_bus.stored.files import sync_within
from simwire_bus.stored.journal import Segment
from simwire_bus.stored.layout import EVENTS, MANIFEST, RunDirectory
from simwire_bus.stored.records import FORMAT_VERSION
from simwire_bus.stored.sealing import Sealed, read_plain, sealed_chunks
from simwire_bus.stored.versioned import Unreadable, write_record
from simwire_evidence.audit import audit_events
from simwire_evidence.manifest import Manifest, file_hash
from simwire_evidence.record.sealed import unseal_if_over
from simwire_evidence.video import join_videos

DAMAGE = "damage"
"""The name of a piece that says what its segment lacked."""
ANY_RATE = 30.0
"""Of the videos of an episode whose start event is lost."""
_PIECE = ".piece"


def assemble(directory: RunDirectory, journal: Path, key: bytes | None) -> None:
    """Join a finished journal's pieces, and write the manifest."""
    pieces, start, folder = pieces_in(journal), start_of(journal, key), directory.episodes / journal.name
    folder.mkdir(parents=True, exist_ok=True)
    damage = [read_plain(path, key).decode(errors="replace").strip() for path in pieces.pop(DAMAGE, [])]
    seal_with = key if start and start.claim.slot.group else None
    videos, files = {}, {}
    for name, paths in sorted(pieces.items()):
        if name.endswith(".mp4"):
            videos[name] = join_videos(paths, folder / name, start.hz if start else ANY_RATE)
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


def start_of(journal: Path, key: bytes | None) -> EpisodeStart | None:
    """The start event, once the first segment is stored."""
    first_piece = piece(Segment(journal / "000000"), EVENTS)
    first = next((event for _, event in _sound_events(first_piece, key, [])), None) if first_piece.exists() else None
    return first if isinstance(first, EpisodeStart) else None


def piece(segment: Segment, name: str) -> Path:
    return segment.beside(f"{name}{_PIECE}")


def pieces_of(segment: Segment) -> list[Path]:
    return list(segment.path.parent.glob(piece(segment, "*").name))


def pieces_in(journal: Path) -> dict[str, list[Path]]:
    """The pieces of each file of the evidence, in order."""
    pieces = defaultdict(list)
    for path in sorted(journal.glob(f"*{_PIECE}")):
        pieces[path.stem.partition(".")[2]].append(path)
    return pieces
