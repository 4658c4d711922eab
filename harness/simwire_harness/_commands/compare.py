from pathlib import Path
from typing import TYPE_CHECKING

import click

from simwire_harness._options import FOLDER, RUN

if TYPE_CHECKING:
    from simwire_harness._comparison import Comparison


@click.command("compare", epilog="Example: simwire compare simwire-runs/BEFORE simwire-runs/AFTER")
@click.argument("first", type=RUN, metavar="A")
@click.argument("second", type=RUN, metavar="B")
@click.option("--output-dir", type=FOLDER, metavar="DIR", help="Where the page goes.  [default: under simwire-runs]")
def command(first: Path, second: Path, output_dir: Path | None) -> None:
    """Compare two runs episode by episode: B minus A, an exact paired test, and videos side by side.

    Both must have the same protocol, seed, budgets and episodes. Exits with 1 if either is incomplete.
    """
    from blake3 import blake3

    from simwire_harness._comparison import compare
    from simwire_harness._console import say
    from simwire_harness._report import _standing
    from simwire_harness._report._pairs import Side, write_comparison
    from simwire_harness._report._run import load_summary

    a, b = Side(load_summary(first), first), Side(load_summary(second), second)
    comparison = compare(a.summary, b.summary)
    for name, (summary, root) in (("A", a), ("B", b)):
        rate = f"no {summary.figure_name}" if summary.score is None else f"{summary.figure_name} {summary.score:.1%}"
        say(f"{name}: {rate}, {_standing.policies(summary)}, in {root}")
    say(f"Protocol: {comparison.protocol_id}")
    _show(comparison)
    for flag in _standing.joint_flags(a.summary, b.summary):
        say(f"{flag.name.upper()}. {flag.meaning}", "yellow")
    default = Path("simwire-runs", f"compare-{blake3(' '.join(comparison.run_ids).encode()).hexdigest(4)}")
    say(f"Comparison: {write_comparison(comparison, a, b, output_dir or default)}")
    raise SystemExit(0 if comparison.complete else 1)


def _show(comparison: "Comparison") -> None:
    from rich import box
    from rich.table import Column, Table

    from simwire_harness._comparison import finding
    from simwire_harness._console import printable, results, say, some_of

    numbers = (Column(heading, justify="right") for heading in ("A", "B", "Gained", "Lost"))
    table = Table("Task that changed", *numbers, box=box.SIMPLE_HEAD, pad_edge=False)
    for task, change in comparison.tasks.items():
        if change.gained or change.lost:
            solved = (f"{count}/{change.pairs}" for count in (change.a, change.b))
            table.add_row(printable(task), *solved, str(change.gained or ""), str(change.lost or ""))
    results.print(table if table.rows else "No task changed.")
    overall, unpaired = comparison.overall, comparison.unpaired
    if unpaired:
        say(f"Left out for want of an outcome in both runs: {some_of(unpaired, 10)}", "red")
    changed = f"{overall.gained} gained, {overall.lost} lost"
    say(f"Pairs: {overall.pairs}, in {overall.clusters} independent samples; {changed}")
    points, measure = f"{100 * overall.difference:+.1f} points", f"in the {comparison.headline}"
    if overall.pairs > 1:
        points += f" [{100 * overall.low:+.1f}, {100 * overall.high:+.1f}]"
        measure += ", with its 95% interval"
    say(f"B minus A: {points}, {measure}", "bold")
    say(f"Exact paired test: p = {overall.p_value:.2g}. {finding(comparison)}", "bold")
