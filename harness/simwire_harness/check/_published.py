"""Holding a run's page and tables against its summary. Only figures and flags are read, so wording may change."""

import csv
import html
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.versioned import MAX_RECORD_BYTES, Unreadable, read_record
from simwire_evidence.manifest import inside
from simwire_harness.report import standing
from simwire_harness.report.run_tables import format_1_tables, published_tables, without_markup
from simwire_harness.results.summary import Summary, Tally

_FLAGS = ("incomplete", "mixed", "control", "oracle", "unscored", "partial")


def published_problems(directory: RunDirectory, summary: Summary) -> Iterator[str]:
    """A file that is not there states nothing. Format 1's tables knew of no practice error and of no mix."""
    stored = read_record(directory.summary_file, Summary)
    versions = [summary, stored, _as_format_1(stored)] if summary.format_version == 1 else [summary, stored]
    tables = [*map(published_tables, versions), *map(format_1_tables, versions if summary.format_version == 1 else ())]
    for name in ("report.html", *(f"report/{name}" for name in tables[0])):
        if not (path := directory.root / name).exists():
            continue
        text = _read(directory, path)
        if path.suffix == ".html":
            agrees = any(_page_agrees(text, version) for version in versions)
        else:
            agrees = any(_table_agrees(text, each[path.name], path.suffix) for each in tables if path.name in each)
        if not agrees:
            yield f"{name} does not show what summary.json states: `simwire report DIR` writes it anew"


def _as_format_1(summary: Summary) -> Summary:
    def cleared(tallies: dict[str, Tally]) -> dict[str, Tally]:
        return {name: replace(tally, practice_errors=0) for name, tally in tallies.items()}

    overall = replace(summary.overall, practice_errors=0)
    return replace(
        summary, mixed=False, overall=overall, tasks=cleared(summary.tasks), buckets=cleared(summary.buckets)
    )


def _read(directory: RunDirectory, path: Path) -> str:
    if inside(directory, path).stat().st_size > MAX_RECORD_BYTES:
        raise Unreadable(f"{path} is larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB")
    return path.read_text("utf-8-sig", errors="replace")


def _page_agrees(page: str, summary: Summary) -> bool:
    try:
        chips = [json.loads(html.unescape(text))[0] for text in re.findall(r'data-episodes="([^"]*)"', page)]
        verdicts = {chip["name"]: chip["verdict"] for chip in chips}
    except (ValueError, LookupError, TypeError, RecursionError):
        return False
    figure = re.search(r'<p class="figure[^>]*><b>([^<]*)</b>(?: <span>95% interval<br>([^<]*))?', page)
    interval = " to ".join(map(summary.shown, summary.interval or ()))
    shown = figure and figure[1] == summary.shown(summary.score or 0) and figure[2] in (None, interval)
    tallies = (*summary.buckets.values(), *summary.tasks.values())
    solved = re.findall(r">(?:≥ )?(\d+/\d+)</(?:span|td)>", page)
    means = ["-" if tally.points is None else f"{tally.points:.1f}" for tally in tallies] * summary.by_points
    rewarded = [*[summary.overall] * (summary.overall.total_reward is not None), *summary.tasks.values()]
    rewards = [text for tally in rewarded if standing.has_rewards(summary) for text in standing.rewards(tally)]
    title = re.search(r"simwire</span> (.*?)</h1>", page, re.DOTALL)
    return (
        verdicts == {row.name: row.verdict for row in summary.episodes}
        and f'id="protocol">{html.escape(summary.protocol_id)}<' in page
        and re.findall(r'<p class="flag (\w+)"', page) == [flag.name for flag in standing.flags(summary)]
        and bool(summary.score is None or shown)
        and solved == [f"{tally.successes}/{tally.scheduled}" for tally in tallies]
        and re.findall(r'mean">([^<]*)</(?:b|td)>', page) == means
        and re.findall(r'reward">([^<]*)</(?:span|td)>', page) == rewards
        and bool(title and html.unescape(title[1]) == summary.title)
    )


def _table_agrees(found: str, wanted: str, suffix: str) -> bool:
    try:
        rows, wanted_rows = _rows(found, suffix), _rows(wanted, suffix)
    except csv.Error:
        return False
    same_rows = len(rows) == len(wanted_rows) and all(map(_row_agrees, rows, wanted_rows))
    return same_rows and (suffix == ".csv" or _caption_facts(found) == _caption_facts(wanted))


def _rows(text: str, suffix: str) -> list[dict[str, str]]:
    """Each row's cells by their headings."""
    lines = text.splitlines()
    if suffix == ".csv":
        cells: Sequence[Sequence[str]] = list(filter(None, csv.reader(lines)))
    else:
        mark = " | " if suffix == ".md" else " & "
        parts = [line.strip("|\\ ").split(mark) for line in lines if mark in line and "---" not in line]
        cells = [list(map(without_markup, row)) for row in parts]
    return [dict(zip(cells[0], row, strict=False)) for row in cells[1:]]


def _row_agrees(found: dict[str, str], wanted: dict[str, str]) -> bool:
    """Format 1 gave a row of one episode an interval."""
    spare = ("low", "high") if wanted.get("rate", "-") not in "-" and wanted.get("low", "") in "-" else ()
    return all(found.get(name) == cell for name, cell in wanted.items() if name not in spare)


def _caption_facts(text: str) -> list[str]:
    facts = rf"\b(?:{'|'.join(_FLAGS).upper()})\.|seed \d+, protocol \S+|lower bound is \S+|of the row '[\w ]+'"
    return re.findall(facts, without_markup(text))
