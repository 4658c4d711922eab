"""hashes.json: the hashes of a page and its tables as they were written, and of the results that they show."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import msgspec
from blake3 import blake3

from simwire_bus.stored.layout import entries
from simwire_bus.stored.summary.schema import Summary
from simwire_bus.stored.versioned import write_record

HASHES_FILE, COMPARISON_HASHES = "report/hashes.json", "compare/hashes.json"


@dataclass(frozen=True, kw_only=True)
class ReportHashes:
    FORMAT: ClassVar[int] = 1
    format_version: int = FORMAT
    results: str
    files: dict[str, str]
    """By their paths from the page's folder."""


def write_hashes(root: Path, summary: Summary, names: Iterable[str]) -> None:
    files = {name: text_hash((root / name).read_bytes()) for name in names}
    write_record(root / HASHES_FILE, ReportHashes(results=results_hash(summary), files=files))


def comparison_hashes(root: Path, summaries: Iterable[Summary]) -> ReportHashes:
    """Of the comparison whose page is in `root`."""
    paths = [root / "compare.html", *entries(root / "compare")]
    names = [path.relative_to(root).as_posix() for path in paths if path.is_file() and path != root / COMPARISON_HASHES]
    files = {name: text_hash((root / name).read_bytes()) for name in names}
    return ReportHashes(
        results=blake3(" ".join(sorted(map(results_hash, summaries))).encode()).hexdigest(), files=files
    )


def results_hash(summary: Summary) -> str:
    """The hash of a run and its outcomes. It leaves out what follows from them, which a later release may correct."""
    outcomes = [(row.name, row.verdict, row.points, row.total_reward) for row in summary.episodes]
    return blake3(msgspec.json.encode([summary.run_id, summary.protocol_id, summary.profile, outcomes])).hexdigest()


def text_hash(data: bytes) -> str:
    """The hash of a text file, whichever line endings git or an editor gave it."""
    return blake3(data.replace(b"\r\n", b"\n")).hexdigest()
