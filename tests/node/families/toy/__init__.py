"""A second family, which shares nothing with Meta-World: a puck that is driven to a mark, for points.

`SIMWIRE_FAMILIES=tests.node.families.toy` lets simwire find it.
"""

import importlib.metadata

from simwire_bus.stored.run import ActionSpace, Scoring
from simwire_node.spec.camera import Camera
from simwire_node.spec.family import DatasetNames, Family
from simwire_node.spec.tasks import Catalog, Task
from simwire_node.spec.track import Clock, Schedule, Sight, StateField, Track

FLAT = ActionSpace(("east", "north"), hz=20, hold=(0.0, 0.0), low=-2.0, high=2.0)
FLYING = ActionSpace(("east", "north", "up"), hz=10, hold=(0.0, 0.0, 0.0))
TASKS = {
    task.name: task
    for task in (
        Task("nudge", "near", "Drive the puck to the mark", FLAT),
        Task("cross", "far", "Drive the puck across the floor", FLAT),
        Task("hover", "far", "Fly the puck to the mark", FLYING),
    )
}
ABOVE = Camera("above", 96, 64)

TOY = Track(
    name="toy",
    protocol_ids={"native": "toy-1/rgb96x64/control12/v1"},
    builder=f"{__name__}.simulator:Puck",
    schedule=Schedule(tasks=TASKS, episodes=2, any_seed=True),
    observation=Sight(cameras=(ABOVE,), state={"puck": StateField((2,), lambda puck: puck.data.qpos[:2], "xy")}),
    clock=Clock(horizon=12),
    scoring=Scoring(label="toys: {tasks} with {episodes} each", headline="buckets", cluster="episode"),
)

FAMILY = Family(
    name="toy",
    catalog=Catalog(TASKS, buckets=("near", "far")),
    tracks=(TOY,),
    check_pin=lambda: {
        "versions": {"mujoco": importlib.metadata.version("mujoco")},
        "inventory_sha256": "",
        "files": 0,
    },
    expert=f"{__name__}.simulator:Homing",
    dataset=DatasetNames("puck", own_state=("x", "y", "z")),
    views={ABOVE: "native"},
)
