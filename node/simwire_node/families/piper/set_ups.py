"""The three robots as a policy meets them: their actions, cameras and measurements. Nothing here loads a simulator."""

from dataclasses import dataclass
from typing import NamedTuple

from simwire_bus.stored.action_space import ActionSpace, Gripper
from simwire_node.spec.camera import Camera

WIDTH, HEIGHT = 640, 480
OUTSIDE = Camera("outside", WIDTH, HEIGHT)
"""A view of the whole scene, for films. A policy sees it only through --cameras."""
OPEN, SHUT = -1.0, 1.0
_DESCRIPTION = (
    "Of an arm's six numbers, three move the hand and three turn it about the world's axes: x is away from the base, "
    "y is to its left, and z is up. A positive gripper closes, and a negative one opens."
)

_MOTION = ("dx", "dy", "dz", "rx", "ry", "rz")
_JOINTS = tuple(f"joint{number}" for number in range(1, 7))
MEASUREMENTS = {
    "joint_pos": tuple(f"{joint}.pos" for joint in _JOINTS),
    "joint_vel": tuple(f"{joint}.vel" for joint in _JOINTS),
    "hand_pos": ("hand.x", "hand.y", "hand.z"),
    "hand_quat": ("hand.qw", "hand.qx", "hand.qy", "hand.qz"),
    "gripper_opening": ("gripper.opening",),
}
"""What each arm measures, with a name for each number."""


class Gains(NamedTuple):
    """How the controller takes an action: a full one asks for `move` metres and `turn` radians along an axis.

    Stiffness is in 1/s^2. `turning_stiffness` is that of the orientation, where it differs.
    """

    move: float = 0.015
    turn: float = 0.08
    stiffness: float = 60.0
    damping_ratio: float = 1.5
    turning_stiffness: float | None = None


class HeadCamera(NamedTuple):
    """The head camera: where it is from the point midway between the bases, and its angles in degrees."""

    pos: tuple[float, float, float]
    pitch: float
    """How far it looks down."""
    fovy: float = 80.0
    yaw: float = 0.0
    """How far it looks to the left of +x."""


@dataclass(frozen=True)
class SetUp:
    """Lengths are in metres. The robot faces +x, and stands over the origin."""

    name: str
    arms: tuple[str, ...]
    height: float
    """Of the arms' bases above the floor."""
    head: HeadCamera

    @property
    def cameras(self) -> tuple[Camera, ...]:
        return tuple(Camera(name, WIDTH, HEIGHT) for name in ("head", *(f"wrist_{arm}" for arm in self.arms)))

    @property
    def grippers(self) -> tuple[str, ...]:
        return self._for_each_arm(("gripper",))

    def actions(self, hz: int) -> ActionSpace:
        """Each arm's move and turn, and then each gripper. A gripper is sent 0 until its first command."""
        motions, grippers = self._for_each_arm(_MOTION), self.grippers
        return ActionSpace(
            motions + grippers,
            hz,
            hold=(0.0,) * len(motions + grippers),
            absolute=grippers,
            grippers=tuple(Gripper(column, OPEN, SHUT) for column in grippers),
            description=_DESCRIPTION,
        )

    def names(self, measurement: str) -> tuple[str, ...]:
        return self._for_each_arm(MEASUREMENTS[measurement])

    def _for_each_arm(self, names: tuple[str, ...]) -> tuple[str, ...]:
        return names if len(self.arms) == 1 else tuple(f"{arm}.{name}" for arm in self.arms for name in names)


SINGLE = SetUp("single", ("right",), 0.80, HeadCamera((-0.12, -0.20, 0.80), 60.0))
DUAL = SetUp("dual", ("right", "left"), 0.65, HeadCamera((-0.15, 0.0, 0.80), 46.0, fovy=60.0))
MOBILE = SetUp("mobile", DUAL.arms, DUAL.height, DUAL.head)
SET_UPS = {set_up.name: set_up for set_up in (SINGLE, DUAL, MOBILE)}
