from pathlib import Path

import click

from simwire_harness._options import RUN


@click.command("verify", epilog="Example: simwire verify simwire-runs/RUN")
@click.argument("directory", type=RUN, metavar="DIR")
def command(directory: Path) -> None:
    """Check a run's hashes, videos, events and summary.

    This shows that the files are whole and agree with each other. `simwire replay` shows that they are true.
    """
    from simwire_bus._layout import RunDirectory
    from simwire_harness._console import counted, say
    from simwire_harness._table import score_lines
    from simwire_harness._verification import verify_run

    findings = verify_run(RunDirectory(directory))
    for line in findings.notes:
        say(f"Note: {line}", "yellow")
    for line in findings.problems:
        say(f"FAILED: {line}", "red")
    if findings.problems:
        raise SystemExit(1)
    manifests = [verdict.manifest for verdict in findings.verdicts if verdict.manifest]
    counts = {
        "episode": len(manifests),
        "control": sum(manifest.counters.controls for manifest in manifests),
        "PNG": sum(verdict.images for verdict in findings.verdicts),
        "video": sum(len(manifest.videos) for manifest in manifests),
    }
    say("Verified: " + ", ".join(counted(count, name) for name, count in counts.items()), "green")
    for line in score_lines(findings.summary) if findings.summary else ():
        say(line)
