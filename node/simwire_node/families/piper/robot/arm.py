"""One PiPER-X, from primitives. Its kinematics, limits and masses are those of AgileX's URDF (agx_arm_urdf 1ee5659).

An arm named `right` has the bodies `right` (its base), `right_link1` to `right_link6`, `right_hand`, `right_finger1`
and `right_finger2`; the joints `right_joint1` to `right_joint6`; the site `right_grip`; and the camera `wrist_right`.
"""

import math
from typing import Any, NamedTuple

import mujoco
import numpy as np

from simwire_node.families.piper.scene.builder import ORIGIN, Point, SceneBuilder

START = (0.0, 1.2, -1.1, 1.2, 0.0, 0.0)
TORQUE_LIMIT, JOINT_SPEED, FINGER_FORCE = 100.0, 5.0, 10.0
REACH_OF_FINGERS, STROKE = 0.1358, 0.05
"""From the flange to the fingertips, and how far each finger slides."""
PAD = (0.011, 0.002, 0.02)
"""Half of a finger's rubber pad: its width, its thickness and its length, which ends at the fingertip."""

_SHELL, _MOTOR, _TRIM, _RUBBER = (0.8, 0.81, 0.83), (0.19, 0.19, 0.21), (0.5, 0.51, 0.54), (0.38, 0.38, 0.4)
_GRIP = {"priority": 2, "condim": 4, "friction": (1.2, 0.008, 0.0001), "solref": (0.004, 1)}
_STIFF = (0.99, 0.999, 0.001, 0.5, 2)
_STOPS = {"solref_limit": (0.004, 1), "solimp_limit": _STIFF}
_HALF = math.pi / 2


class _Link(NamedTuple):
    offset: Point
    roll_pitch_yaw: Point
    degrees: tuple[float, float]
    mass: float
    centre: Point
    inertia: Point  # in g m^2. Links 2 and 3 have theirs moved from the joint to the centre, and link 6 has a disc's.
    rotor: float  # the motor's inertia through its gears, in kg m^2, which is not published


LINKS = (
    _Link((0, 0, 0.123), (0, 0, math.pi), (-150, 150), 0.71, (0.0005, -0.0004, -0.0032), (0.5, 0.41, 0.46), 0.5),
    _Link(ORIGIN, (-_HALF, -3.005806, -math.pi), (0, 180), 1.16, (0.2186, -0.0086, 0.0023), (1.12, 12.2, 12.2), 0.5),
    _Link((0.28503, 0, 0), (0, 0, 2.8380798), (-170, 0), 0.67, (0.2014, -0.0042, -0.0014), (0.33, 6.4, 6.4), 0.5),
    _Link((0.27364, 0, 0), (0, 0, 0.0806342), (-90, 90), 0.39, (0.059, -0.0583, 0.002), (1.2, 2.09, 3.08), 0.15),
    _Link((0.07466, 0, 0), (-_HALF, _HALF, 0), (-90, 90), 0.35, (0, -0.0128, -0.0043), (0.23, 0.18, 0.19), 0.15),
    _Link((0, -0.035, 0), (_HALF, 0, 0), (-120, 120), 0.007, (0, 0, -0.0035), (0.0007, 0.0007, 0.0013), 0.1),
)


def add_arm(scene: SceneBuilder, parent: Any, name: str, pos: Point, finger_force: float = FINGER_FORCE) -> None:
    base = scene.body(name, pos, parent=parent, **_inertial(1.02, (-0.0047, 0, 0.0415), (2.67, 2.83, 0.9)))
    bodies = [base]
    for number, link in enumerate(LINKS, 1):
        frame = {"quat": _from_urdf(link.roll_pitch_yaw), **_inertial(link.mass, link.centre, link.inertia)}
        bodies.append(scene.body(f"{name}_link{number}", link.offset, parent=bodies[-1], **frame))
        joint, limits = f"{name}_joint{number}", np.radians(link.degrees)
        scene.hinge(bodies[-1], (0, 0, 1), name=joint, range=limits, armature=link.rotor, **_STOPS)
        torques = -TORQUE_LIMIT, TORQUE_LIMIT
        scene.spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT, ctrlrange=torques)
    _dress(scene, bodies)
    _add_hand(scene, bodies[-1], name, finger_force)
    for first, second in ((0, 1), (0, 2), (1, 3), (3, 5), (4, 6)):  # their shapes overlap at the joints
        scene.spec.add_exclude(bodyname1=bodies[first].name, bodyname2=bodies[second].name)
    scene.spec.add_exclude(bodyname1=bodies[4].name, bodyname2=f"{name}_hand")


def _dress(scene: SceneBuilder, bodies: list[Any]) -> None:
    """Motors look like drums, and collide as capsules, whose contacts are cheaper."""
    base, shoulder, upper, fore, wrist, knuckle, flange = bodies

    def drum(body: Any, radius: float, start: Point, end: Point, colour: Point = _MOTOR) -> None:
        scene.cylinder(body, radius, start, end, colour, solid=False)

    def motor(body: Any, x: float, radius: float, half: float) -> None:
        drum(body, radius, (x, 0, -half + 0.002), (x, 0, half - 0.002))
        drum(body, 0.7 * radius, (x, 0, -half), (x, 0, half), _TRIM)
        scene.capsule(body, radius, (x, 0, radius - half - 0.004), (x, 0, half - radius + 0.004), None)

    scene.box(base, (0.049, 0.04, 0.006), (-0.009, 0, 0.006), _MOTOR, solid=False)
    scene.box(base, (0.014, 0.024, 0.026), (-0.044, 0, 0.036), _MOTOR, solid=False)
    drum(base, 0.039, (0, 0, 0.012), (0, 0, 0.08), _SHELL)
    scene.capsule(base, 0.039, (0, 0, 0.04), (0, 0, 0.05), None)
    drum(shoulder, 0.036, (0, 0, -0.043), (0, 0, -0.008))
    motor(upper, 0, 0.032, 0.048)
    scene.capsule(upper, 0.025, (0.01, 0, 0), (0.225, -0.038, 0), _SHELL)
    scene.capsule(upper, 0.0255, (0.225, -0.038, 0), (0.28, -0.003, 0), _SHELL)
    motor(upper, 0.28503, 0.032, 0.048)
    scene.capsule(fore, 0.026, (0.005, 0, 0), (0.06, -0.009, 0), _SHELL)
    scene.capsule(fore, 0.021, (0.06, -0.009, 0), (0.26, 0, 0), _SHELL)
    motor(fore, 0.27364, 0.028, 0.041)
    scene.capsule(wrist, 0.019, (0, -0.005, 0), (0.03, -0.056, 0), _SHELL)
    scene.box(wrist, (0.028, 0.016, 0.02), (0.05, -0.058, 0), _SHELL, solid=False)
    drum(wrist, 0.031, (0.07466, -0.078, 0), (0.07466, -0.034, 0))
    drum(wrist, 0.022, (0.07466, -0.081, 0), (0.07466, -0.028, 0), _TRIM)
    scene.sphere(wrist, 0.031, (0.07466, -0.052, 0), None)
    drum(knuckle, 0.029, (0, 0.027, 0), (0, -0.024, 0), _SHELL)
    scene.sphere(knuckle, 0.029, ORIGIN, None)
    drum(flange, 0.019, (0, 0, -0.012), ORIGIN, _TRIM)


def _add_hand(scene: SceneBuilder, flange: Any, name: str, force: float) -> None:
    inertial = _inertial(0.45, (0, 0, 0.0321), (0.93, 0.71, 0.39))
    hand = scene.body(f"{name}_hand", parent=flange, quat=_from_urdf((0, 0, _HALF)), **inertial)
    scene.cylinder(hand, 0.031, ORIGIN, (0, 0, 0.046), _MOTOR, solid=False)
    scene.sphere(hand, 0.031, (0, 0, 0.025), None)
    scene.box(hand, (0.024, 0.075, 0.009), (0, 0, 0.054), _MOTOR)
    scene.box(hand, (0.008, 0.082, 0.004), (0, 0, 0.063), _TRIM, solid=False)
    hand.add_site(name=f"{name}_grip", pos=(0, 0, REACH_OF_FINGERS), group=4)
    eye, target = (-0.1, 0, REACH_OF_FINGERS - 0.08), (0, 0, REACH_OF_FINGERS + 0.06)
    scene.camera(hand, f"wrist_{name}", eye, target, 65, up=(-1, 0, 0))
    scene.box(hand, (0.036, 0.012, 0.002), (-0.064, 0, 0.028), _TRIM, solid=False)
    scene.box(hand, (0.012, 0.021, 0.01), (-0.105, 0, 0.044), _MOTOR, euler=(0, 0.62, 0), solid=False)
    fingers = [_add_finger(scene, hand, f"{name}_finger{n}", side, force) for n, side in ((1, -1), (2, 1))]
    scene.spec.add_exclude(bodyname1=fingers[0], bodyname2=fingers[1])
    rack = scene.spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=fingers[0], name2=fingers[1])
    rack.data[:5], rack.solref, rack.solimp = (0, 1, 0, 0, 0), (0.004, 1), _STIFF


def _add_finger(scene: SceneBuilder, hand: Any, name: str, side: int, force: float) -> str:
    """It has its full force 1 mm from its target, and slides at up to 0.2 m/s, whatever that force is."""
    inertial = _inertial(0.025, (0, side * 0.008, -0.045), (0.074, 0.008, 0.075))
    finger = scene.body(name, (0, 0, REACH_OF_FINGERS), parent=hand, **inertial)
    scene.slide(finger, (0, side, 0), range=(0, STROKE), damping=5 * force, armature=0.05 * force, **_STOPS)
    scene.servo(name, 1000 * force, forcerange=(-force, force))
    width, thickness, length = PAD
    scene.box(finger, (width, 2 * thickness, length), (0, side * 2 * thickness, -length), None, solimp=_STIFF, **_GRIP)
    scene.box(finger, PAD, (0, side * thickness, -length), _RUBBER, solid=False)
    scene.box(finger, (width, thickness, length), (0, side * 3 * thickness, -length), _MOTOR, solid=False)
    scene.box(finger, (0.014, 0.006, 0.014), (0, side * 0.009, -0.054), _MOTOR)
    scene.box(finger, (0.024, 0.011, 0.004), (0, side * 0.013, -0.066), _TRIM, solid=False)
    return name


def _inertial(mass: float, centre: Point, inertia: Point) -> dict[str, Any]:
    return {"explicitinertial": True, "mass": mass, "ipos": centre, "inertia": np.divide(inertia, 1000)}


def _from_urdf(roll_pitch_yaw: Point) -> Any:
    quat = np.empty(4)
    mujoco.mju_euler2Quat(quat, np.array(roll_pitch_yaw, np.float64), "XYZ")
    return quat
