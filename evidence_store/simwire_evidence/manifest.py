"""An episode's manifest, which is written last, and reading a run directory that anyone may have made."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
from blake3 import blake3

from simwire_bus.errors import UsageError
from simwire_bus.stored.events import EpisodeStart
from simwire_bus.stored.layout import MANIFEST, RunDirectory, entries
from simwire_bus.stored.records import Claim, Counters, Result
from simwire_bus.stored.run import Run
from simwire_bus.stored.sealing import is_sealed, read_plain
from simwire_bus.stored.summary.schema import FOLDER_REUSED, Row
from simwire_bus.stored.versioned import Unreadable, read_record

Digest = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]
FileName = Annotated[str, msgspec.Meta(pattern=r"\A\w[\w.-]{0,99}\Z")]


@dataclass(frozen=True)
class Manifest:
    """The contents of an episode's manifest: its result, and the hashes of its files.

    The evidence is complete if there are no `problems`. `counters` are counted from the events themselves.
    """

    format_version: int
    start: EpisodeStart | None
    result: Result | None
    counters: Counters
    problems: list[str]
    files: dict[FileName, Digest]
    """The BLAKE3 hash of each file beside the manifest."""
    videos: dict[FileName, int]
    """The number of frames in each video."""

    @property
    def has_outcome(self) -> bool:
        return self.result is not None and self.result.success is not None

    @property
    def made_by(self) -> str | None:
        """The version and the commit of the simwire that played it."""
        if self.start is None:
            return None
        runtime = self.start.provenance["runtime"]
        return f"simwire {runtime['simwire']:.40}, commit {runtime.get('commit') or 'not recorded':.40}"


def read_run(directory: RunDirectory) -> Run:
    if not directory.run_file.exists():
        hint = "name the folder that `simwire eval` printed"
        if directory.root.is_file():
            beside = RunDirectory(directory.root.parent)
            hint = f"name its folder, {beside.root}" if beside.run_file.exists() else "unzip it first"
        raise UsageError(f"{directory.root} is not a simwire run: it has no run.json; {hint}")
    return read_record(directory.run_file, Run)


def episode_folders(directory: RunDirectory) -> list[Path]:
    return [path for path in entries(directory.episodes) if path.is_dir()]


def read_manifest(directory: RunDirectory, folder: Path, key: bytes | None = None) -> Manifest:
    return read_record(inside(directory, folder / MANIFEST), Manifest, key)


def claim_in(directory: RunDirectory, folder: Path, key: bytes | None = None) -> Claim | None:
    """None if the folder holds no episode that says which it is."""
    with suppress(Unreadable):
        start = read_manifest(directory, folder, key).start
        return start.claim if start else None
    return None


def holds(directory: RunDirectory, claim: Claim, key: bytes | None = None) -> bool:
    """Whether the evidence of this very episode is stored there."""
    stored = claim_in(directory, directory.episodes / claim.folder, key)
    return stored is not None and stored.episode_id == claim.episode_id


def evidence_of(row: Row, summary_in: Path) -> tuple[RunDirectory, Path, Manifest]:
    """The run that recorded a row's episode, its folder there, and its manifest."""
    folder = summary_in / (row.evidence or "")
    directory = RunDirectory.holding(folder)
    manifest = read_manifest(directory, folder)
    if not _is_of(row, manifest):
        raise Unreadable(f"{row.evidence} holds another episode")
    return directory, folder, manifest


def _is_of(row: Row, manifest: Manifest) -> bool:
    """Whether the manifest is the row's. A retained row names a folder that may since have been used again."""
    result = manifest.result
    if row.evidence_problem == FOLDER_REUSED:
        return False
    if result is None or not row.wall_s:
        return True
    return (result.final_state_sha256, result.wall_s) == (row.final_state_sha256, row.wall_s)


def read_parts(directory: RunDirectory) -> dict[str, Run]:
    """The runs whose episodes were brought into this one, and last the run itself, by their IDs."""
    runs = [read_record(inside(directory, path), Run) for path in entries(directory.parts)]
    own = read_run(directory)
    return {run.run_id: run for run in runs if run.run_id != own.run_id} | {own.run_id: own}


def inside(directory: RunDirectory, path: Path) -> Path:
    """Return `path` if it is a plain file within the run. Neither a stored name nor a link may lead outside."""
    if not path.resolve().is_relative_to(directory.root.resolve()):
        raise Unreadable(f"{path} leads outside the run")
    if not path.is_file():
        raise Unreadable(f"{path} is missing")
    return path


def file_hash(path: Path, key: bytes | None = None) -> str:
    """Given its key, a sealed file has the hash of its plain content."""
    if key and is_sealed(path):
        return blake3(read_plain(path, key)).hexdigest()
    return blake3().update_mmap(path).hexdigest()
