"""The end of a run: the last of its evidence, its summary and report, and its exit status."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from simwire_bus._errors import SimwireError, explain
from simwire_bus._layout import RunDirectory
from simwire_bus._records import Attempt, Run
from simwire_bus._stored import write_record
from simwire_evidence._ingest import ingest
from simwire_harness._console import say, warn
from simwire_harness._hand_in import hand_in
from simwire_harness._players import players
from simwire_harness._report._run import write_report
from simwire_harness._rows import Row, build_rows
from simwire_harness._summary import Summary, summarise
from simwire_harness._table import show_summary
from simwire_node._tracks import find_track


def store_journals(directory: RunDirectory) -> None:
    """Store what no recorder got to. For when this run's nodes have stopped."""
    try:
        ingest(directory, nodes_stopped=True)
    except (SimwireError, OSError) as error:
        warn(f"the journal is kept, but could not be stored ({explain(error)}). Later: simwire record {directory.root}")


def conclude(
    run: Run,
    attempts: Sequence[Attempt],
    retained: Collection[str],
    warnings: Sequence[str],
    recorded_in: Path,
    summary_in: Path,
) -> int:
    """Write the summary and the report. The status is 0 if the run is complete and no outcome lacks evidence."""
    rows = build_rows(run, attempts, retained, recorded_in, summary_in)
    if find_track(run.track).hand_in:
        rows = hand_in(rows, RunDirectory(summary_in))
    summary = summarise(run, rows, [*warnings, *_warnings(rows)])
    show_summary(summary)
    write_record(RunDirectory(summary_in).summary_file, summary)
    say(f"Results: {summary_in}")
    _report(summary, summary_in)
    ours = {attempt.claim.slot.name for attempt in attempts if attempt.claim.run_id == run.run_id}
    lost = recorded_in.exists() and any(_lacks_evidence(row) for row in rows if row.name in ours)
    return 0 if summary.complete and not lost else 1


def _report(summary: Summary, summary_in: Path) -> None:
    try:
        page = write_report(summary, summary_in)
    except Exception as error:  # noqa: BLE001 - the run's last act, which must not change how the run ended
        again = f"simwire report {shlex.quote(str(summary_in))}"
        warn(f"the summary is written, but the report is not ({explain(error)}). Later: {again}")
    else:
        say(f"Report: {page}")


def _lacks_evidence(row: Row) -> bool:
    return row.success is not None and row.evidence_problem is not None


def _warnings(rows: Sequence[Row]) -> Iterator[str]:
    if len(names := players(rows)) > 1:
        yield f"these results mix several policies: {'; '.join(names)}"
    if lacking := [row for row in rows if _lacks_evidence(row)]:
        first = lacking[0]
        yield f"outcomes that lack evidence: {len(lacking)}. The first is {first.evidence}: {first.evidence_problem}"
    for row in rows:
        if row.cleanup_error:
            yield f"{row.task} episode {row.episode} was not closed cleanly: {row.cleanup_error}"
