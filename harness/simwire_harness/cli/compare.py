"""The command `simwire compare`."""

from pathlib import Path

import click

from simwire_harness.cli._bundle import bundle_option, page_folder
from simwire_harness.cli._options import FOLDER, RUN

_EXAMPLES = """\b
Examples:
  simwire compare simwire-runs/BEFORE simwire-runs/AFTER
  simwire compare checkpoints/* --along step
  simwire compare old-1 old-2 new-1 new-2 --label old --label old --label new --label new
"""


@click.command("compare", epilog=_EXAMPLES)
@click.argument("runs", type=RUN, metavar="A B [C...]", nargs=-1, required=True)
@click.option("--label", "labels", multiple=True, metavar="TEXT", help="One for each run. Runs with one label pool.")
@click.option("--baseline", metavar="LABEL|DIR", help="What the others are held against.  [default: the first row]")
@click.option("--along", metavar="ARGUMENT", help="Order the runs by this policy argument, and plot along it.")
@click.option("--output-dir", type=FOLDER, metavar="DIR", help="Where the page goes.  [default: under simwire-runs]")
@bundle_option
@click.option("--copy-videos", is_flag=True, help="Give the page copies of the videos, and not hard links to them.")
def compare_command(
    runs: tuple[Path, ...],
    labels: tuple[str, ...],
    baseline: str | None,
    along: str | None,
    output_dir: Path | None,
    bundle: Path | None,
    copy_videos: bool,
) -> None:
    """Compare runs episode by episode: each one's difference from a baseline, a paired test, and videos side by side.

    The runs may differ in the policy, or in the conditions, or in the renderer, and must share the rest of the
    protocol, the seeds, the budgets and the episodes. Exits with 1 if any is incomplete.
    """
    from simwire_harness.console import say
    from simwire_harness.operations.comparing import compare_runs

    with page_folder(output_dir, bundle) as folder:
        status, page = compare_runs(runs, folder, labels, baseline, along, copy_videos, bundle)
    say(f"Bundle: {bundle}" if bundle else f"Comparison: {page}")
    raise SystemExit(status)
