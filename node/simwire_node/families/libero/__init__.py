"""LIBERO: a Panda arm in robosuite, and 130 tasks in five suites."""

from simwire_node.families.libero.assets import ASSETS
from simwire_node.families.libero.catalog import CATALOG, STATE_NAMES
from simwire_node.families.libero.expert import SCRIPTS
from simwire_node.families.libero.pin import check_pin
from simwire_node.families.libero.presets import PRESETS
from simwire_node.families.libero.tracks import LEROBOT, LIBERO
from simwire_node.mujoco.graphics import MujocoGraphics
from simwire_node.spec.camera import Camera
from simwire_node.spec.family import NUMBA_REQUIREMENT, DatasetNames, Family
from simwire_pins.libero.catalog import PARAPHRASES
from simwire_pins.libero.files import BARE_VERSIONS, VERSIONS

# LeRobot merges only datasets that agree in their names, so these are those of its own LIBERO simulator.
_LEROBOT_ACTIONS = {
    **{f"d{axis}": f"eef.delta.{axis}" for axis in "xyz"},
    **{f"dr{axis}": f"eef.delta.axis_angle.{axis}" for axis in "xyz"},
    "gripper": "gripper.command",
}
_IMPORTED = ("cloudpickle", "easydict", "future", "gymnasium", "matplotlib", "pillow", "pyyaml", "termcolor")
"""With OpenCV, what LIBERO's envs import. None of them has a part in the physics."""
_VIEWS = (
    *(Camera(name, 256, 256) for name in ("frontview", "sideview", "birdview", "galleryview")),
    Camera("robotview", 256, 256, source="robot0_robotview"),
)


FAMILY = Family(
    name="libero",
    catalog=CATALOG,
    tracks=(LIBERO, LEROBOT),
    check_pin=check_pin,
    expert=f"{__name__}.expert:Expert",
    expert_tasks=SCRIPTS,
    samples={"demo": "libero_spatial/0,libero_object/0,libero_goal/7"},
    dataset=DatasetNames("panda", _LEROBOT_ACTIONS, STATE_NAMES),
    views=dict.fromkeys(_VIEWS, "native"),
    bridge_presets={"settings": PRESETS},
    facing="x",
    graphics=MujocoGraphics(
        geom_groups=(1, 2),
        robot_bodies=("robot0_base",),
        surfaces={
            "table": ("table_texture", "living_room_table", "desk"),
            "floor": ("floorplane",),
            "walls": ("walls_mat",),
        },
        raster_tested=True,
    ),
    has_geometry=True,
    paraphrases=PARAPHRASES,
    requirements=(
        *(f"{name}=={version}" for name, version in VERSIONS.items()),
        NUMBA_REQUIREMENT,
        "opencv-python-headless<4.12",
        *_IMPORTED,
    ),
    bare_requirements=tuple(f"{name}=={version}" for name, version in BARE_VERSIONS.items()),
    pythons=("3.11", "3.10"),
    fork_safe=True,
    assets=ASSETS,
)
