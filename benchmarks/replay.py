"""How long `simwire replay` takes without pixels, against the time that the run's episodes took to play.

Run as `python -m benchmarks.replay [DIR]`. Without DIR, it first records the expert on the starvla track.
Exits with 1 if the target is missed. A run of other than 500 episodes is scaled to that.
"""

import os
import tempfile
import time
from pathlib import Path

import click

from benchmarks.reporting import Scorecard, duration
from tests.support import simwire, summary_of

EPISODES, TARGET_SECONDS = 500, 180


@click.command(help=__doc__)
@click.argument("directory", required=False, type=click.Path(exists=True, path_type=Path), metavar="[DIR]")
@click.option("--tasks", default="all", help="The tasks to record, if there is no DIR.")
def main(directory, tasks):
    with tempfile.TemporaryDirectory() as folder:
        if directory is None:
            directory = Path(folder)
            options = ["--renderer", "raster", "--evidence", "video", "--tasks", tasks, "--output-dir", directory]
            simwire("eval", "--track", "starvla", "--policy", "expert", *options)
        rows = summary_of(directory)["episodes"]
        start, cpu_before = time.perf_counter(), sum(os.times()[2:4])
        simwire("replay", directory)
        seconds, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - cpu_before
    played, scaled = sum(row["wall_s"] or 0 for row in rows), seconds * EPISODES / len(rows)
    with Scorecard(f"Replay of {len(rows)} episodes and {sum(row['controls'] for row in rows):,} controls") as card:
        card.note("against playing them", f"{duration(seconds)} against {duration(played)}: {seconds / played:.2f}x")
        card.note("CPU time", duration(cpu))
        name = f"{EPISODES} episodes" + " (scaled)" * (len(rows) != EPISODES)
        card.row(name, duration(scaled), f"under {TARGET_SECONDS} s", scaled < TARGET_SECONDS)


if __name__ == "__main__":
    main()
