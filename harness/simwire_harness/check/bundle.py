"""Opening a bundle to check it: its runs, and for a comparison whether its page shows what they hold."""

import math
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.comparison import COMPARISON_FILE, StoredComparison
from simwire_bus.stored.layout import RunDirectory, entries
from simwire_bus.stored.versioned import Unreadable, read_record
from simwire_evidence.manifest import inside
from simwire_harness.report.bundle import RUNS, BundleMark
from simwire_harness.report.hashes import COMPARISON_HASHES, ReportHashes, comparison_hashes
from simwire_harness.results.compared_runs import ComparedRun
from simwire_harness.results.comparison import build_comparison

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)
_MOST_FILES = 2_000_000


def runs_in(root: Path, named: Path) -> dict[str, RunDirectory]:
    """The run in a folder, under the name "", or else each run of a comparison's bundle by its place there."""
    own = RunDirectory(root)
    if is_comparison(root):
        found = {place: RunDirectory(root / place) for row in _stored_comparison(root).rows for place in row.runs}
    elif root != named and not own.run_file.exists():
        raise UsageError(f"{named} holds no run: ask its sender for a new one, from `simwire report DIR --bundle`")
    else:
        found = {"": own}
    for run in found.values():
        if run.lacks_pngs:
            read_record(run.bundle_file, BundleMark)
    return found


def is_comparison(root: Path) -> bool:
    return (root / RUNS).is_dir() and (root / COMPARISON_FILE).exists() and not RunDirectory(root).run_file.exists()


def comparison_problems(root: Path) -> Iterator[str]:
    """The means and differences are computed again, so that an edit to those fails even with a new hash."""
    stored = _stored_comparison(root)
    runs = [ComparedRun.read(root / place) for row in stored.rows for place in row.runs]
    comparison = build_comparison(runs, [row.label for row in stored.rows for _ in row.runs], stored.baseline)
    due = {row.label: (row.mean, row.difference.difference if row.difference else None) for row in comparison.rows}
    written = read_record(inside(RunDirectory(root), root / COMPARISON_HASHES), ReportHashes)
    found = comparison_hashes(root, [run.summary for run in comparison.runs])
    wrong = [name for name, digest in found.files.items() if written.files.get(name) != digest]
    if written.results != found.results or not all(
        all(map(_is_close, (row.mean, row.difference), due[row.label])) for row in stored.rows
    ):
        wrong = list(found.files)
    return (f"{name} does not show what the runs hold: `simwire compare` on them writes it anew" for name in wrong)


def _is_close(stated: float | None, due: float | None) -> bool:
    return stated is due if stated is None or due is None else math.isclose(stated, due, abs_tol=1e-9)


def _stored_comparison(root: Path) -> StoredComparison:
    stored = read_record(inside(RunDirectory(root), root / COMPARISON_FILE), StoredComparison)
    for place in (place for row in stored.rows for place in row.runs):
        inside(RunDirectory(root), RunDirectory(root / place).run_file)
    if len(stored.rows) < 2 or not all(row.runs for row in stored.rows):
        raise Unreadable(f"{root / COMPARISON_FILE} does not name the runs that it compares")
    return stored


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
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
