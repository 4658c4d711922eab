"""The pinned catalog as the node's records, and the layout of the simulator's whole observation."""

import re

from simwire_bus.stored.action_space import ActionSpace, Gripper
from simwire_node.spec.tasks import Catalog, Task
from simwire_pins.libero.catalog import ROWS

SUITES = ("libero_spatial", "libero_object", "libero_goal", "libero_10", "libero_90")
ACTIONS = ActionSpace(
    ("dx", "dy", "dz", "drx", "dry", "drz", "gripper"),
    hz=20,
    hold=(0.0,) * 6 + (-1.0,),
    absolute=("gripper",),
    grippers=(Gripper("gripper"),),
    description="Each unit of dx, dy and dz sets the hand's target 5 cm from the hand, which gets about a quarter of "
    "the way in one control: x is away from the robot's base, y is to its left, and z is up. drx, dry and drz are a "
    "rotation vector about those axes, in units of 0.5 rad. A positive gripper closes, and a negative one opens.",
)
STATE_NAMES = (
    *(f"eef.{axis}" for axis in "xyz"),
    *(f"eef.axis_angle.{axis}" for axis in "xyz"),
    "gripper.left.pos",
    "gripper.right.pos",
)
MOST_THINGS, MOST_JOINTS = 8, 4
POSES = slice(len(STATE_NAMES), len(STATE_NAMES) + 7 * MOST_THINGS)
JOINTS = slice(POSES.stop, POSES.stop + MOST_JOINTS)
"""The whole observation has the state, then a position and a (w, x, y, z) quaternion for each of the task's things,
and then the joints of its drawers, doors and knobs. What a task lacks is zero."""


def _instruction(name: str) -> str:
    """Evaluators take it from the file's name, and not from the other wording inside the file."""
    return re.sub(r"^\w*SCENE\d+_", "", name).replace("_", " ")


TASKS = {name: Task(name, row.suite, _instruction(name), ACTIONS) for name, row in ROWS.items()}
_NUMBERED = {
    f"{suite}/{number}": name
    for suite in SUITES
    for number, name in enumerate(name for name, row in ROWS.items() if row.suite == suite)
}
CATALOG = Catalog(TASKS, SUITES, _NUMBERED, short_names={v: k for k, v in _NUMBERED.items()}, optional=("libero_90",))
