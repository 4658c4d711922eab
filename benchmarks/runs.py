"""Whole runs of `simwire eval --renderer raster` against plain Meta-World, which is timed on a sample.

An argument names a folder in which to keep the 500-episode run, for benchmarks.replay.
"""

import json
import sys
from contextlib import closing
from pathlib import Path

from benchmarks._driving import literal_reset, native_control_seconds, peak, scratch, timed, watched_eval
from benchmarks.reporting import Scorecard, duration
from tests import reference
from tests.support import events_of, simwire, summary_of, write_policy

SAMPLE = ["drawer-open-v3", "basketball-v3", "pick-place-v3", "stick-push-v3"]
RASTER = ["--renderer", "raster"]
WAITING = """
    import time
    class Policy:
        def act(self, observation, info):
            time.sleep(0.05)
            return [0.1, 0, 0, 0]
    """
REPEATING = """
    import json
    class Policy:
        actions = json.load(open("actions.json"))
        def begin_episode(self, episode_index):
            self.index = episode_index
        def act(self, observation, info):
            return self.actions[f"{observation['oracle']['task']} {self.index}"][info["step"] :][:8]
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
    card.speedup(name, seconds, reset_seconds + summary["totals"]["frames"] * control_seconds, 18)
    for part in ("node", "evidence", "harness"):
        early, late = peak(samples, part, 0, 50), peak(samples, part, 50, 499)
        figures = f"peak {early:.0f} MB to episode 50, {late:.0f} MB after"
        card.row(f"Memory, {part.replace('evidence', 'recorder')}", figures, "flat", late < 1.15 * early)


def measure_chunks(card, recorded, folder, reset_seconds, control_seconds):
    """The expert's actions again, by a policy that looks them up by the task and the episode."""
    summary = summary_of(recorded)
    actions = {
        f"{row['task']} {row['episode']}": [
            e["action"]
            for e in events_of(recorded, Path(row["evidence"]).name, "native_start")
            if e["call"] == "control"
        ]
        for row in summary["episodes"]
    }
    (folder / "actions.json").write_text(json.dumps(actions))
    policy = ["--policy", write_policy(folder, REPEATING, "repeating"), "--oracle", "--track", "starvla"]
    options = [*RASTER, "--evidence", "actions", "--workers", 2, "--output-dir", folder / "chunks"]
    seconds, _ = watched_eval(*policy, *options, cwd=folder)
    ends = [[row["final_state_sha256"] for row in summary_of(run)["episodes"]] for run in (recorded, folder / "chunks")]
    assert ends[0] == ends[1]
    plain = reset_seconds + summary["totals"]["frames"] * control_seconds
    card.speedup("The same actions in chunks of 8, --evidence actions, 2 workers", seconds, plain, 80)
    largest = max(sum(f.stat().st_size for f in each.iterdir()) for each in (folder / "chunks/episodes").iterdir())
    card.row("Its largest episode", f"{largest / 1e6:.2f} MB", "under 1 MB", largest < 1e6)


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
        measure_chunks(card, kept, folder, reset_seconds, control_seconds)


if __name__ == "__main__":
    main()
