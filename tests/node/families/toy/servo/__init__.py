"""A variant of the toy family whose puck is sent to positions, 33 1/3 times a second, within bounds for each column.

`SIMWIRE_FAMILIES=tests.node.families.toy.servo` lets simwire find it.
"""

from dataclasses import replace

from simwire_bus.stored.action_space import ActionSpace, Gripper
from simwire_node.spec.tasks import Catalog, Task
from tests.node.families import toy

ACTIONS = ActionSpace(
    ("x", "y", "climb", "gripper"),
    hz=1 / 0.03,
    hold=(0.0, 0.4, 0.0, 0.25),
    low=(-0.7, 0.1, -2.0, 0.0),
    high=(0.7, 0.9, 1.0, 0.3),
    absolute=("x", "y", "gripper"),
    grippers=(Gripper("gripper", open=0.25, closed=0.0),),
    description="x and y place the puck, and climb is its upward speed.",
)
TASKS = {"PlacePuck-v0": Task("PlacePuck-v0", "near", "Place the puck on the mark", ACTIONS)}
STRICT = replace(
    toy.TOY,
    name="Servo_Strict",
    protocol_ids={"native": "toy-1/servo/v1"},
    builder=f"{__name__}.simulator:Servo",
    schedule=replace(toy.TOY.schedule, tasks=TASKS, episodes=1, max_episodes=3),
    clock=replace(toy.TOY.clock, setup_controls=1),
)
CLIPPED = replace(
    STRICT,
    name="servo",
    protocol_ids={"native": "toy-1/servo/clipped-v1"},
    actions=replace(STRICT.actions, clip="host"),
)
FAMILY = replace(toy.FAMILY, name="servo", catalog=Catalog(TASKS, ("near",)), tracks=(STRICT, CLIPPED))
