"""A bundle: a page and the runs that it shows, less their PNGs, in one file to send and to check."""

import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.credentials import credentials_in
from simwire_bus.stored.layout import RunDirectory, entries
from simwire_bus.stored.versioned import MAX_RECORD_BYTES, read_record, write_record

RUNS = "runs"
"""In a comparison's bundle, the folder of its runs."""
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)
_MOST_FILES = 2_000_000


@dataclass(frozen=True)
class BundleMark:
    """The contents of bundle.json."""

    FORMAT: ClassVar[int] = 1
    format_version: int = FORMAT
    left_out: str = "frames"


@contextmanager
def bundled(file: Path) -> Iterator[Path]:
    """Gives an empty folder to be filled, and then packs it. The file appears whole or not at all."""
    if file.suffix.lower() != ".zip":
        raise UsageError(f"--bundle writes a zip file: name it {file.stem}.zip")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".", dir=file.parent)
    except OSError as error:
        raise SimwireError(f"cannot write {file} ({error.strerror}): choose another --bundle") from None
    with scratch:
        folder, draft = Path(scratch.name, "page"), Path(scratch.name, "draft")
        yield folder
        with zipfile.ZipFile(draft, "w", strict_timestamps=False) as archive:
            for path in sorted(filter(Path.is_file, folder.rglob("*"))):
                packing = zipfile.ZIP_STORED if path.suffix == ".mp4" else zipfile.ZIP_DEFLATED
                archive.write(path, file.stem / path.relative_to(folder), packing)
        draft.replace(file)


def copy_evidence(run: RunDirectory, copy: RunDirectory) -> None:
    """Copy all that `verify` and `replay` need of a run, and the videos that were drawn for its page."""
    if not run.run_file.exists():
        raise UsageError(f"{run.root} has only a summary: bundle the folder in which `simwire serve` recorded the run")
    folders = (run.episodes, run.broken, run.parts, run.ledger, run.hand_ins, run.original, run.root / "report/videos")
    for path in (run.run_file, run.summary_file, *_plain_files(folders)):
        if path.suffix == ".json":
            _refuse_credentials(run, path)
        target = copy.root / path.relative_to(run.root)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(path, target)
        except OSError:  # another file system, or one with no links
            shutil.copyfile(path, target)
    write_record(copy.bundle_file, BundleMark())


def write_instructions(folder: Path, page: str, lines: Sequence[str]) -> None:
    (folder / "README.txt").write_text("\n".join([f"Open {page} to see the results. To check them:", "", *lines, ""]))


@contextmanager
def runs_in(path: Path) -> Iterator[dict[str, RunDirectory]]:
    """The run in a folder or in a bundle, under the name "", or else each run of a comparison's bundle by its name."""
    with _unpacked(path) as root:
        marks = sorted((root / RUNS).rglob(RunDirectory(root).bundle_file.name))
        runs = {str(mark.parent.relative_to(root)): RunDirectory(mark.parent) for mark in marks}
        found = runs if runs and not RunDirectory(root).run_file.exists() else {"": RunDirectory(root)}
        if path.is_file() and root != path and not all(run.run_file.exists() for run in found.values()):
            raise UsageError(f"{path} holds no run: ask its sender for a new one, from `simwire report DIR --bundle`")
        for run in found.values():
            if run.lacks_pngs:
                read_record(run.bundle_file, BundleMark)
        yield found


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    """A zip's content in a temporary folder, without the one folder that it may all lie in. Any other path as it is."""
    if not (path.is_file() and path.suffix.lower() == ".zip"):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="simwire-") as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                _check_room(path, archive.infolist(), folder)
                archive.extractall(folder)
        except _DAMAGE as error:
            raise SimwireError(f"{path} is damaged or cut short ({error}): download it again") from None
        top = [each for each in entries(Path(folder)) if each.name != "__MACOSX"]
        yield top[0] if len(top) == 1 and top[0].is_dir() else Path(folder)


def _check_room(path: Path, members: Sequence[zipfile.ZipInfo], folder: str) -> None:
    size, free = sum(member.file_size for member in members), shutil.disk_usage(folder).free
    if size > free / 2 or len(members) > _MOST_FILES:
        raise SimwireError(
            f"{path} unpacks to {size / 1e6:,.0f} MB in {len(members):,} files, and {Path(folder).parent} has "
            f"{free / 1e6:,.0f} MB free: unzip it where there is room, and name that folder"
        )


def _plain_files(folders: Iterable[Path]) -> Iterator[Path]:
    """No link is followed, since it could lead to a file that was never meant to be sent."""
    for path in (path for folder in folders if not folder.is_symlink() for path in entries(folder)):
        if path.is_dir():
            yield from _plain_files([path])
        elif path.is_file() and not path.is_symlink() and path.suffix != ".lock":
            yield path


def _refuse_credentials(run: RunDirectory, record: Path) -> None:
    if record.stat().st_size <= MAX_RECORD_BYTES and credentials_in(record.read_bytes()):
        raise UsageError(
            f"an earlier release stored a credential of the policy's in the records of {run.root}, so they are not "
            "bundled. --output-dir writes the page alone, which does not have it."
        )
