"""A family with no MuJoCo, no pin and no expert: a pen that is moved to a dot, on paper that NumPy draws.

`SIMWIRE_FAMILIES=tests.node.families.plotter` lets simwire find it.
"""

from simwire_bus.stored.action_space import ActionSpace
from simwire_bus.stored.run import Scoring
from simwire_node.spec.camera import Camera
from simwire_node.spec.family import Family
from simwire_node.spec.tasks import Catalog, Task
from simwire_node.spec.track import Clock, ObservationSpec, Schedule, StateField, Track

ACTIONS = ActionSpace(("dx", "dy"), hz=12.5, hold=(0.0, 0.0), low=(-4.0, -2.0), high=(4.0, 3.0))
TASKS = {"reach-dot": Task("reach-dot", "easy", "Move the pen to the green dot", ACTIONS)}
PAPER, CORNER = Camera("paper", 48, 32), Camera("corner", 16, 16)

PLOTTER = Track(
    name="plotter",
    protocol_ids={"vflip": "plotter-1/rgb48x32-vflip/v1", "native": "plotter-1/rgb48x32/v1"},
    builder=f"{__name__}.simulator:Plotter",
    schedule=Schedule(tasks=TASKS, episodes=2, max_episodes=10, any_seed=True),
    observation=ObservationSpec(cameras=(PAPER,), state={"pen": StateField((2,), lambda plotter: plotter.pen, "xy")}),
    clock=Clock(horizon=10),
    scoring=Scoring(label="dots: {tasks} with {episodes} each"),
)

FAMILY = Family(
    name="plotter",
    catalog=Catalog(TASKS, buckets=("easy",)),
    tracks=(PLOTTER,),
    views={PAPER: "vflip", CORNER: "vflip"},
)
