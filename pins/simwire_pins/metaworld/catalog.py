"""The 50 tasks of MT50 in native order, with StarVLA's buckets and the instructions that checkpoints are trained on.

The instructions in catalog.tsv are benchmark data from Meta-World, LeRobot and StarVLA. They must not be reworded.
"""

from importlib.resources import files
from pathlib import Path

BUCKETS = ("easy", "medium", "hard", "very_hard")
ALIASES = {
    "nut-assembly-v3": "assembly-v3",
    "nut-disassemble-v3": "disassemble-v3",
    "door-v3": "door-open-v3",
    "peg-insertion-side-v3": "peg-insert-side-v3",
    "sweep-into-goal-v3": "sweep-into-v3",
}

MT10_TASKS = (
    "reach-v3",
    "push-v3",
    "pick-place-v3",
    "door-open-v3",
    "drawer-open-v3",
    "drawer-close-v3",
    "button-press-topdown-v3",
    "peg-insert-side-v3",
    "window-open-v3",
    "window-close-v3",
)
"""In MT10's own order. A track declares them, and declaring one reads nothing of the simulator."""

ROWS = [line.split("\t") for line in files(__package__).joinpath("catalog.tsv").read_text("utf-8").splitlines()]
"""Each task's name, bucket and instruction."""
PARAPHRASES = Path(__file__).with_name("paraphrases.tsv")
