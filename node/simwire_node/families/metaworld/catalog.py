"""The pinned catalog as the node's records, and the state fields that several tracks show."""

from functools import partial

from simwire_bus.stored.action_space import ActionSpace, Gripper
from simwire_node.spec.tasks import Catalog, Task
from simwire_node.spec.track import StateField
from simwire_pins.metaworld.benchmarks import BENCHMARKS, tasks_of
from simwire_pins.metaworld.catalog import ALIASES, BUCKETS, ROWS

ACTIONS = ActionSpace(
    ("dx", "dy", "dz", "gripper"),
    hz=80,
    hold=(0.0,) * 4,
    absolute=("gripper",),
    grippers=(Gripper("gripper"),),
    description="Each unit of dx, dy and dz moves the hand's target by 1 cm: x is sideways, y is away from the robot's "
    "base, and z is up. A positive gripper closes, and a negative one opens.",
)
TASKS = {name: Task(name, bucket, instruction, ACTIONS) for name, bucket, instruction in ROWS}
CATALOG = Catalog(TASKS, BUCKETS, ALIASES, {name: partial(tasks_of, name) for name in BENCHMARKS})
HAND_NAMES = ("eef.x", "eef.y", "eef.z", "gripper.opening")
HAND = {
    "hand_pos": StateField((3,), lambda simulator: simulator.observation[:3]),
    "gripper_opening": StateField((1,), lambda simulator: simulator.observation[3:4]),
}
