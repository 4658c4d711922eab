"""A second family, which shares nothing with Meta-World: a puck that is driven to a mark, for points.

`SIMWIRE_FAMILIES=tests.node.families.toy` lets simwire find it.
"""

import importlib.metadata
from dataclasses import replace
from pathlib import Path

from simwire_bus.stored.records import Slot
from simwire_bus.stored.run import ActionSpace, Scoring
from simwire_node.mujoco.graphics import MujocoGraphics
from simwire_node.spec.camera import Camera, Orbit
from simwire_node.spec.family import DatasetNames, Family
from simwire_node.spec.tasks import Catalog, Task
from simwire_node.spec.track import Clock, ObservationSpec, Schedule, StateField, Track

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
    observation=ObservationSpec(
        cameras=(ABOVE,), state={"puck": StateField((2,), lambda puck: puck.data.qpos[:2], "xy")}
    ),
    clock=Clock(horizon=12),
    scoring=Scoring(label="toys: {tasks} with {episodes} each", headline="buckets", cluster="episode"),
)

# A track whose two tasks differ in all that they can. It is played in groups, and scored by points.
_ARM = ("dx", "dy", "dz", "rx", "ry", "rz")
_TWO_ARMS = (*(f"{side}_{axis}" for side in ("right", "left") for axis in _ARM), "right_gripper", "left_gripper")
TOUR = Task("tour", "far", "Visit the marks.", ActionSpace(_TWO_ARMS, hz=50, hold=(0.0,) * 14, absolute=_TWO_ARMS[-2:]))
_TOLD = ("success", "points", "reason")


def _two_groups(tasks, _episodes):
    return [
        Slot(task.name, n, task.bucket, f"{task.name}/{n // 2}", "exam" if n % 2 else "practice")
        for task in tasks
        for n in range(4)
    ]


GAMES = Track(
    name="games",
    protocol_ids={"native": "toy-1/games/v1"},
    builder=f"{__name__}.simulator:Game",
    schedule=Schedule(tasks={"nudge": TASKS["nudge"], "tour": TOUR}, layout=_two_groups, episodes=4),
    observation=replace(TOY.observation, feedback=_TOLD),
    observations={
        "tour": ObservationSpec(
            cameras=(ABOVE, *(Camera(f"from{turn}", 96, 64, orbit=Orbit((0, 0, 0), 2, turn, -40)) for turn in (0, 90))),
            state={"puck": StateField((3,), lambda puck: puck.data.qpos)},
            feedback=_TOLD,
            composite_video=True,
        )
    },
    clock=Clock(horizon=4, episode_seconds=600.0, task_seconds=1200.0),
    clocks={"tour": Clock(horizon=6, episode_seconds=600.0, task_seconds=2400.0)},
    scoring=Scoring(
        label="games: {tasks}",
        grading="final_state",
        measure="points",
        headline="groups",
        cluster="group",
        uncounted_phases=("practice",),
        needs_whole=True,
    ),
)

RETURNS = replace(
    TOY,
    name="returns",
    protocol_ids={"native": "toy-1/returns/v1"},
    builder=f"{__name__}.simulator:Toll",
    schedule=replace(TOY.schedule, episodes=6),
    scoring=Scoring(label="returns: {tasks} with {episodes} each", measure="return"),
)

FAMILY = Family(
    name="toy",
    catalog=Catalog({**TASKS, "tour": TOUR}, buckets=("near", "far")),
    tracks=(TOY, GAMES, RETURNS),
    check_pin=lambda: {
        "versions": {"mujoco": importlib.metadata.version("mujoco")},
        "inventory_sha256": "",
        "files": 0,
    },
    expert=f"{__name__}.simulator:Homing",
    dataset=DatasetNames("puck", own_state=("x", "y", "z")),
    views={ABOVE: "native", Camera("aside", 64, 64, orbit=Orbit((0, 0, 0), 2, 45, -30)): "native"},
    outside=Camera("outside", 80, 48, orbit=Orbit((0, 0, 0), 1.5, 135, -30)),
    graphics=MujocoGraphics(surfaces={"floor": ("paint",)}),
    paraphrases=Path(__file__).with_name("paraphrases.tsv"),
)
