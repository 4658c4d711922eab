"""A scripted policy for the tasks in SCRIPTS, from the oracle's state. It needs only NumPy."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simwire_node.families.libero.catalog import POSES
from simwire_pins.libero.catalog import ROWS

Vector = NDArray[np.float64]
Actions = Iterator[Vector]
_OPEN, _CLOSED = -1.0, 1.0
_METRES, _RADIANS = 0.05, 0.5
"""What a unit of an action asks for."""
_GAIN = 1.2
_GRIP_CONTROLS = 10
_HELD_M, _OPEN_FINGERS_M = 0.03, 0.075
_MOST_CONTROLS = 50
"""Of one move. After these the script goes on from wherever the hand is."""


class Grasp(NamedTuple):
    """Where the hand holds a thing, from that thing's origin, and how high that origin is when it stands."""

    offset: tuple[float, float, float]
    standing: float
    yaw: float = 0.0


class Target(NamedTuple):
    """The spot on which a load is set down, from a thing's origin, and the height above it that clears the way."""

    thing: str
    offset: tuple[float, float, float]
    clearance: float


_CAN, _FLAT = Grasp((0, -0.003, 0.012), 0.038), Grasp((0, 0, 0.002), 0.009)
_BOTTLE, _CARTON = Grasp((0, 0, 0.04), 0.073), Grasp((0, 0, 0.03), 0.07)
_GROCERIES = {
    "alphabet_soup": _CAN,
    "cream_cheese": _FLAT,
    "salad_dressing": _BOTTLE,
    "bbq_sauce": Grasp((0, 0, 0.02), 0.055),
    "ketchup": _BOTTLE,
    "tomato_sauce": _CAN,
    "butter": _FLAT,
    "milk": _CARTON,
    "chocolate_pudding": Grasp((0, 0, 0.002), 0.013),
    "orange_juice": _CARTON,
}
_LEFT_RIM = Grasp((0, 0.046, 0.032), 0.0)
_RIM_ACROSS_DRAWER = Grasp((-0.042, 0.02, 0.032), 0.0, yaw=1.13)
_BASKET = Target("basket_1", (0, 0, 0.05), 0.13)
_PLATE = Target("plate_1", (0, 0, 0.008), 0.1)
_BURNER = Target("flat_stove_1", (0.15, 0, 0.025), 0.1)
_CABINET_TOP = Target("wooden_cabinet_1", (0, 0.02, 0.225), 0.05)
_KNOB, _KNOB_TURN = (-0.008, 0.002, 0.03), 1.2


class Arm:
    """Moves of the hand, each of which yields actions until it is done. `native` is the newest observation."""

    native: Vector

    def __init__(self, task: str) -> None:
        self._things = ROWS[task].things
        self._grip, self._yaw = _OPEN, 0.0

    def carry(self, thing: str, grasp: Grasp, target: Target) -> Actions:
        self._yaw = grasp.yaw
        yield from self._take(thing, grasp.offset)
        spot = self._place_of(target.thing) + target.offset + (0, 0, grasp.standing)
        start = self._place_of(thing)
        height = max(start[2] + 0.08, spot[2] + target.clearance)
        yield from self._move([*start[:2], height], 0.04, thing)
        yield from self._move([*spot[:2], height], 0.012, thing)
        yield from self._move(spot, 0.008, thing)
        yield from self._set_grip(_OPEN)
        yield from self._move(self.native[:3] + np.array([0, 0, 0.1]), 0.02)

    def turn_knob(self) -> Actions:
        yield from self._take("flat_stove_1", _KNOB)
        knob = self.native[:3].copy()
        for self._yaw in np.linspace(0, _KNOB_TURN, 30):
            yield self._action(knob - self.native[:3])

    def _take(self, thing: str, offset: tuple[float, float, float]) -> Actions:
        if self._holds(self._place_of(thing) + offset):  # as where an episode is handed over in mid-air
            self._grip = _CLOSED
            return
        yield from self._move(self._place_of(thing) + offset + (0, 0, 0.09), 0.01)
        yield from self._move(self._place_of(thing) + offset, 0.005)
        yield from self._set_grip(_CLOSED)

    def _holds(self, spot: Vector) -> bool:
        return bool(math.dist(spot, self.native[:3]) < _HELD_M and self.native[6] - self.native[7] < _OPEN_FINGERS_M)

    def _move(self, goal: Any, tolerance: float, load: str | None = None) -> Actions:
        """Bring the hand, or the load that it holds, to within a distance of a point."""
        for _ in range(_MOST_CONTROLS):
            error = goal - (self._place_of(load) if load else self.native[:3])
            if math.hypot(*error) < tolerance:
                return
            yield self._action(error)

    def _set_grip(self, grip: float) -> Actions:
        self._grip = grip
        for _ in range(_GRIP_CONTROLS):
            yield self._action(np.zeros(3))

    def _action(self, error: Vector) -> Vector:
        """Move in a straight line, and keep the hand pointing down at the wanted yaw."""
        move = _GAIN * error / _METRES
        cos, sin = math.cos(self._yaw), math.sin(self._yaw)
        wanted = np.array([[cos, sin, 0], [sin, -cos, 0], [0, 0, -1]])
        turn = 0.5 * np.cross(_axes(self.native[3:6]), wanted).sum(axis=0) / _RADIANS
        return np.array([*move / max(1.0, *abs(move)), *np.clip(turn, -1, 1), self._grip])

    def _place_of(self, thing: str) -> Vector:
        place: Vector = self.native[POSES].reshape(-1, 7)[self._things.index(thing), :3]
        return place


def _axes(rotation: Vector) -> Vector:
    """The x, y and z axes, in rows, after a rotation vector."""
    angle = math.hypot(*rotation)
    axis, cos = rotation / angle, math.cos(angle)
    axes: Vector = cos * np.eye(3) + math.sin(angle) * np.cross(axis, np.eye(3)) + (1 - cos) * np.outer(axis, axis)
    return axes


def _carrying(thing: str, grasp: Grasp, target: Target) -> Callable[[Arm], Actions]:
    return lambda arm: arm.carry(thing, grasp, target)


SCRIPTS: dict[str, Callable[[Arm], Actions]] = {
    **{
        name: _carrying("akita_black_bowl_1", _RIM_ACROSS_DRAWER if "drawer" in name else _LEFT_RIM, _PLATE)
        for name, row in ROWS.items()
        if row.suite == "libero_spatial"
    },
    **{
        f"pick_up_the_{name}_and_place_it_in_the_basket": _carrying(f"{name}_1", grasp, _BASKET)
        for name, grasp in _GROCERIES.items()
    },
    "put_the_bowl_on_the_stove": _carrying("akita_black_bowl_1", _LEFT_RIM, _BURNER),
    "put_the_bowl_on_top_of_the_cabinet": _carrying("akita_black_bowl_1", _LEFT_RIM, _CABINET_TOP),
    "turn_on_the_stove": Arm.turn_knob,
    "put_the_bowl_on_the_plate": _carrying("akita_black_bowl_1", _LEFT_RIM, _PLATE),
}


class Expert:
    """Plays a task's script once, and then stops."""

    def reset(self) -> None:
        self._arm: Arm | None = None

    def act(self, observation: dict[str, Any]) -> Vector | None:
        oracle = observation["oracle"]
        if self._arm is None:
            self._arm = Arm(oracle["task"])
            self._actions = SCRIPTS[oracle["task"]](self._arm)
        self._arm.native = oracle["native"]
        return next(self._actions, None)
