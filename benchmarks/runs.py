"""Whole runs of `simwire eval --renderer raster` against plain Meta-World, which is timed on a sample.

An argument names a folder in which to keep the 500-episode run, for benchmarks.replay.
"""

import sys
from contextlib import closing
from pathlib import Path

from benchmarks._driving import literal_reset, native_control_seconds, peak, scratch, timed, watched_eval
from benchmarks.reporting import Scorecard, duration
from tests import reference
from tests.support import simwire, summary_of, write_policy

SAMPLE = ["drawer-open-v3", "basketball-v3", "pick-place-v3", "stick-push-v3"]
RASTER = ["--renderer", "raster"]
WAITING = """
    import time
    class Policy:
        def act(self, observation, info):
            time.sleep(0.05)
            return [0.1, 0, 0, 0]
    """


def measure_fifty(card, folder, reset_seconds, control_seconds):
    seconds, _ = watched_eval("--policy", "expert", *RASTER, "--output-dir", folder)
    summary = summary_of(folder)
    literal = 50 * reset_seconds + summary["totals"]["controls"] * control_seconds
    card.speedup(f"Expert on mt50 ({summary['overall']['successes']}/50), full evidence", seconds, literal, 25)


def measure_five_hundred(card, folder, reset_seconds, control_seconds):
    seconds, samples = watched_eval("--policy", "expert", "--track", "starvla", *RASTER, "--output-dir", folder)
    summary = summary_of(folder)
    name = f"Expert on starvla ({summary['overall']['successes']}/500, {summary['totals']['controls']:,} controls)"
    card.speedup(name, seconds, reset_seconds + summary["totals"]["frames"] * control_seconds, 10)
    for part in ("node", "evidence", "harness"):
        early, late = peak(samples, part, 0, 50), peak(samples, part, 50, 499)
        figures = f"peak {early:.0f} MB to episode 50, {late:.0f} MB after"
        card.row(f"Memory, {part.replace('evidence', 'recorder')}", figures, "flat", late < 1.15 * early)


def measure_workers(card, folder):
    policy = ["--policy", write_policy(folder, WAITING), "--track", "starvla", "--tasks", "reach-v3,push-v3"]
    seconds = {
        count: watched_eval(
            *policy, "--episodes", 4, *RASTER, "--workers", count, "--output-dir", folder / str(count), cwd=folder
        )[0]
        for count in (1, 4)
    }
    card.speedup("4 workers against 1: 8 episodes of 400 actions at 50 ms", seconds[4], seconds[1], 3)


def main():
    with scratch() as folder, Scorecard("Whole runs") as card:
        reset_seconds, vector = timed(literal_reset, "reach-v3")
        with closing(vector):
            reference.free_renderer(reference.env_of(vector, "reach-v3"))
            control_seconds = native_control_seconds(vector, SAMPLE)
        card.note("Plain Meta-World", f"{duration(reset_seconds)} a reset, {duration(control_seconds)} a control")
        simwire(
            "eval", "--policy", "zero", "--tasks", "reach-v3", "--max-steps", 1, *RASTER, cwd=folder
        )  # fills caches
        measure_fifty(card, folder / "fifty", reset_seconds, control_seconds)
        measure_workers(card, folder)
        kept = Path(sys.argv[1]).resolve() if sys.argv[1:] else folder / "five-hundred"
        measure_five_hundred(card, kept, reset_seconds, control_seconds)


if __name__ == "__main__":
    main()
