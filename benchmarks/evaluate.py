"""From the call of `Evaluator.run` to the model's first frame, when the Evaluator has run before.

Each run plays three tasks, so it begins on another task than the one that the run before it ended on. The baseline is
the first run of a new Evaluator, which is what `simwire.evaluate` costs at every call, with the caches on disk filled.
"""

import statistics
import sys
import time
from contextlib import chdir

import simwire
from benchmarks._driving import scratch
from benchmarks.reporting import Scorecard, duration

TARGET_SECONDS = 0.5
BRIEF = {"tasks": ["reach-v3", "drawer-close-v3", "button-press-topdown-v3"], "episodes": 3, "max_steps": 2}
CASES = {
    "starvla, raster": {"track": "starvla", "renderer": "raster"},
    "starvla, raster, batch=8": {"track": "starvla", "renderer": "raster", "batch": 8},
    "metaworld": {"track": "metaworld"},
}


class Stopwatch:
    first_frame = None

    def act(self):
        self.first_frame = self.first_frame or time.perf_counter()
        return [0.0] * 4

    def act_batch(self, observations):
        return [self.act() for _ in observations]


def seconds_to_first_frame(evaluator):
    model, began = Stopwatch(), time.perf_counter()
    evaluator.run(model)
    return model.first_frame - began


def main(runs=5):
    with Scorecard("A warm Evaluator's first frame") as card, scratch() as folder, chdir(folder):
        for name, options in CASES.items():
            simwire.evaluate(Stopwatch(), **BRIEF, **options)
            with simwire.Evaluator(**BRIEF, **options) as evaluator:
                first, *later = (seconds_to_first_frame(evaluator) for _ in range(1 + runs))
            figures = f"{duration(later[0])} in the second run, against {duration(first)} in the first"
            card.row(name, figures, f"at most {TARGET_SECONDS:g} s", later[0] <= TARGET_SECONDS)
            card.note(
                f"Over {runs} warm runs", f"median {duration(statistics.median(later))}, most {duration(max(later))}"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
