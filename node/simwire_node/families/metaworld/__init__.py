"""Meta-World MT50: a Sawyer arm, and 50 tasks with one action space."""

from simwire_bus.errors import SimwireError, install_command
from simwire_bus.stored.contracts import PinReceipt
from simwire_node.families.metaworld.catalog import CATALOG, HAND_NAMES
from simwire_node.families.metaworld.tracks import adapt, direct, multi_task, plus
from simwire_node.mujoco.graphics import MujocoGraphics
from simwire_node.spec.camera import Camera, Orbit
from simwire_node.spec.family import NUMBA_REQUIREMENT, DatasetNames, Family
from simwire_pins.metaworld.catalog import PARAPHRASES
from simwire_pins.metaworld.package import INVENTORY_SHA256, VERSIONS, verify_pins

# LeRobot merges only datasets that agree in their names, so these are those of its own Meta-World simulator.
_LEROBOT_ACTIONS = {"dx": "eef.delta.x", "dy": "eef.delta.y", "dz": "eef.delta.z", "gripper": "gripper.command"}
_ONE_OF_EACH_BUCKET = "drawer-open-v3,basketball-v3,pick-place-v3,stick-push-v3"
_UPSIDE_DOWN = ("corner", "corner2", "corner3", "corner4")
_ORBITS = {**dict.fromkeys([*_UPSIDE_DOWN, "topview", "behindGripper", "gripperPOV"]), **plus.ORBITS}


def _check_pin() -> PinReceipt:
    try:
        return {"versions": VERSIONS, "inventory_sha256": INVENTORY_SHA256, "files": verify_pins()}
    except ValueError as error:
        problem, _, packages = str(error).partition("pip install ")
        raise SimwireError(problem + (packages and install_command(*packages.split()))) from None


FAMILY = Family(
    name="metaworld",
    catalog=CATALOG,
    tracks=(
        direct.MT50,
        direct.STARVLA,
        direct.LEROBOT,
        multi_task.MT50,
        multi_task.MT10,
        plus.STANDARD,
        plus.PRIVILEGED,
        adapt.ADAPT,
    ),
    check_pin=_check_pin,
    expert=f"{__name__}.expert:Expert",
    dataset=DatasetNames("sawyer", _LEROBOT_ACTIONS, HAND_NAMES),
    views={Camera(n, 480, 480, orbit=o): "rot180" if n in _UPSIDE_DOWN else "native" for n, o in _ORBITS.items()},
    outside=Camera("outside", 640, 480, orbit=Orbit((0.0, 0.5, 0.15), 1.7, 305.0, -25.0)),
    bridge_presets={
        "settings": {"starvla": {"crop": [80, 400, 80, 400]}},  # as in StarVLA's Meta-World evaluator
        "warm_up_instruction": CATALOG.tasks["reach-v3"].instruction,
        "track_with_state": direct.LEROBOT.name,
    },
    samples={"demo": _ONE_OF_EACH_BUCKET, "conformance": "button-press-topdown-v3,button-press-v3,coffee-button-v3"},
    graphics=MujocoGraphics(
        robot_bodies=("base", "mocap"),
        surfaces={"table": ("table_wood",), "floor": ("basic_floor",), "walls": ("wall_metal",)},
        raster_tested=True,
    ),
    has_geometry=True,
    paraphrases=PARAPHRASES,
    requirements=(*(f"{name}=={version}" for name, version in VERSIONS.items()), NUMBA_REQUIREMENT),
    pythons=("3.11", "3.10"),
    fork_safe=True,
)
