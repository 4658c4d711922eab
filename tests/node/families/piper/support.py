"""For the tests of the piper family."""

import numpy as np

from simwire_bus.stored.records import Slot
from simwire_node.families.piper.bank.builder import declaration_of
from simwire_node.families.piper.experts.skills.script import Witness
from simwire_node.families.piper.set_ups import OPEN
from simwire_node.families.piper.task import PiperTask
from simwire_node.spec.simulator import EpisodeSpec


class Puppet(Witness):
    """Hands with no script of their own: `puppet.run(puppet.right.move_to(...))`."""

    def script(self):
        yield


def idle(task, seconds):
    """Let time pass with the arms still and the grippers open, or until the episode ends."""
    space = task.spec.task.actions
    for _ in range(round(seconds * task.HZ)):
        if task.reason is None:
            task.step(np.array([OPEN if name in space.absolute else 0.0 for name in space.columns]))
    return task


def verdict(task):
    return task.points, task.success, task.reason


def sandbox(build=lambda scene: None, **members):
    """A started task with no grader. `members` are its constants and methods."""
    usual = {"INSTRUCTION": "Play", "SECONDS": 600, "start": lambda self: None, "grade": lambda self: None}
    kind = type("Sandbox", (PiperTask,), {**usual, "build": lambda self, scene: build(scene), **members})
    declared = declaration_of(kind).as_task("sandbox")
    task = kind(EpisodeSpec(declared, Slot("sandbox", 0, declared.bucket), 0, "float32", False), {"looks": 0})
    task.reset()
    return task
