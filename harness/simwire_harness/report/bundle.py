"""A bundle: a page and the runs that it shows, less their PNGs, in one file to send and to check."""

import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.credentials import credentials_in
from simwire_bus.stored.layout import RunDirectory, entries
from simwire_bus.stored.versioned import MAX_RECORD_BYTES, write_record

RUNS = "runs"
"""In a comparison's bundle, the folder of its runs."""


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
    heading = f"Open {page} to see the results. To check them, beside the zip, or in this folder with . for its name:"
    (folder / "README.txt").write_text("\n".join([heading, "", *lines, ""]))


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
