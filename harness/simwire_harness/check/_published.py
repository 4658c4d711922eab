"""Checking a run's page and tables: against the hashes that they were written with, and against its summary."""

import csv
import html
from collections.abc import Iterator, Sequence
from pathlib import Path

from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.summary.schema import Summary
from simwire_bus.stored.versioned import MAX_RECORD_BYTES, Unreadable, read_record
from simwire_evidence.manifest import inside
from simwire_harness.report import caveats
from simwire_harness.report.hashes import HASHES_FILE, ReportHashes, results_hash, text_hash
from simwire_harness.report.run_tables import TITLES, Cells, tables_as_cells

_WORDED = ("policy", "provider", "error", "reason")
"""Columns whose text a later release may word otherwise."""


def published_problems(directory: RunDirectory, summary: Summary) -> Iterator[str]:
    """Name each file that is wrong. One that is not there states nothing, and an older one has no correction."""
    paths = (directory.root / name for name in ("report.html", *(f"report/{name}" for name in TITLES)))
    present = {path.relative_to(directory.root).as_posix(): path for path in paths if path.exists()}
    if (directory.root / HASHES_FILE).exists():
        wrong = list(_unlike_their_hashes(directory, summary, present))
    elif summary.format_version < 3:
        as_stored = read_record(directory.summary_file, Summary, redacted=False)
        versions = [(each, tables_as_cells(each)) for each in (summary, as_stored)]
        texts = {name: _text(_read(directory, path)) for name, path in present.items()}
        wrong = [name for name, text in texts.items() if not any(_shows(name, text, *each) for each in versions)]
    else:
        wrong = list(present)
    return (f"{name} does not show what summary.json states: `simwire report DIR` writes it anew" for name in wrong)


def _unlike_their_hashes(directory: RunDirectory, summary: Summary, present: dict[str, Path]) -> Iterator[str]:
    """The figures of a CSV file are also computed again, so that an edit fails even with a new hash."""
    hashes = read_record(inside(directory, directory.root / HASHES_FILE), ReportHashes)
    is_current, tables = hashes.results == results_hash(summary), tables_as_cells(summary)
    for name, path in present.items():
        data = _read(directory, path)
        agrees = is_current and hashes.files.get(name) == text_hash(data)
        if not agrees or (
            path.suffix == ".csv" and not _agree(_cells(name, _text(data)), tables.get(path.name, ()), _WORDED)
        ):
            yield name


def _shows(name: str, text: str, summary: Summary, tables: dict[str, Cells]) -> bool:
    """Whether a file with no hash holds what the two releases that wrote none put in it."""
    flags = [flag.name for flag in caveats.flags(summary)]
    if name == "report.html":
        facts = [f">{summary.protocol_id}<", f"> {summary.title}</h1>", *(f'class="flag {flag}"' for flag in flags)]
        if summary.score is not None:
            facts.append(f"<b>{summary.shown(summary.score)}</b>")
        if summary.shown_interval:
            facts.append(" to ".join(map(summary.shown, summary.shown_interval)))
        text = html.unescape(text)
        return all(fact in text for fact in facts)
    found, file = _cells(name, text), Path(name).name
    if file == "tasks.tex" and found and found[0][0] == "task":  # format 1's had the cells of its Markdown
        file = "tasks.md"
    facts = (
        []
        if name.endswith(".csv")
        else [f"seed {summary.seed}, protocol {summary.protocol_id}", *(f"{flag.upper()}." for flag in flags)]
    )
    return _agree(found, tables.get(file, ())) and all(fact in _without_markup(text) for fact in facts)


def _agree(found: Cells, wanted: Cells, ignored: Sequence[str] = ()) -> bool:
    """Whether two tables have the same cells under the headings that they share, of which the first must be one.

    Format 1 gave a row of one episode an interval.
    """
    if not found or len(found) != len(wanted) or found[0][0] != wanted[0][0]:
        return False
    for ours, theirs in zip(found[1:], wanted[1:], strict=True):
        cells, due = dict(zip(found[0], ours, strict=False)), dict(zip(wanted[0], theirs, strict=True))
        spare = ("low", "high") if due.get("rate", "-") not in "-" and due.get("low", "") in "-" else ()
        if any(cells.get(name) != due[name] for name in found[0] if name in due and name not in (*spare, *ignored)):
            return False
    return True


def _cells(name: str, text: str) -> Cells:
    """A table's rows, the first of which has the headings. A long LaTeX table repeats that one."""
    if name.endswith(".csv"):
        try:
            return list(filter(None, csv.reader(text.splitlines())))
        except csv.Error:
            return []
    mark = " | " if name.endswith(".md") else " & "
    lines = [line.strip("|\\ ") for line in text.splitlines() if mark in line and "---" not in line]
    rows = [[_without_markup(cell).strip() for cell in line.split(mark)] for line in lines]
    return [*rows[:1], *(row for row in rows if row != rows[0])]


def _without_markup(text: str) -> str:
    return text.replace(r"\allowbreak{}", "").replace("\\", "").replace("--", "\N{EN DASH}")


def _read(directory: RunDirectory, path: Path) -> bytes:
    if inside(directory, path).stat().st_size > MAX_RECORD_BYTES:
        raise Unreadable(f"{path} is larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB")
    return path.read_bytes()


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace")
