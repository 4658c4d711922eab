"""Take a knob in each hand, and keep steering for a point a little way along a route that clears the barriers.

It is a closed loop on where the car is. It rehearses nothing, and does not read the hidden speed gain.
"""

import math

import numpy as np

from simwire_node.families.piper.experts.skills.hand import HandController, Script
from simwire_node.families.piper.experts.skills.script import Witness, together
from simwire_node.families.piper.physics.handles import Joint
from simwire_node.families.piper.scene.car import KNOB_HEIGHT
from simwire_node.families.piper.tasks.car_drive2 import DEAD_BAND, START, TRAVEL, CarDrive2

_BERTH, _ALONGSIDE, _LOOK_AHEAD = 1.5, 0.6, 1.8
"""How far the route is from a barrier's end, how far it runs straight on each side of it, and how far on to look."""
_CRUISE, _TURN_RATE = 0.5, 0.3  # of full speed, and rad/s for each radian off course. The hands are too slow for more.


class CarDrive2Witness(Witness[CarDrive2]):
    def script(self) -> Script:
        yield from self.take_knobs()
        route = self._route()
        while True:
            self.set_sliders(*self._steer(*route))
            yield

    def take_knobs(self) -> Script:
        yield from together(*(self._take(hand) for hand in self.hands))

    def set_sliders(self, right: float, left: float) -> None:
        """In this control, move them towards these demands, from -1 to 1."""
        for hand, slider, demand in zip(self.hands, self.task.sliders, (right, left), strict=True):
            self._slide(hand, slider, math.copysign(TRAVEL * (DEAD_BAND + (1 - DEAD_BAND) * abs(demand)), demand))

    def _take(self, hand: HandController) -> Script:
        hand.integrating = False
        knob = self.task.mount.to_local(self.task.body(f"slider_{hand.arm.name}").to_world((0, 0, KNOB_HEIGHT)))
        yield from hand.move_to(np.add(knob, (0.003, 0, -0.009)))
        yield from hand.grip()

    def _slide(self, hand: HandController, slider: Joint, position: float) -> None:
        most = self.task.GAINS.move
        hand.aim((hand.pose[0][0] + min(max(position - slider.value, -most), most), *hand.pos[1:]))

    def _route(self) -> tuple[list[float], list[float]]:
        """The y and the x of its corners."""
        ys, xs = [START], [0.0]
        for west, east, y in self.task.barriers():
            ys += [y - _ALONGSIDE, y + _ALONGSIDE]
            xs += [east + _BERTH if east < -west else west - _BERTH] * 2
        return ys, xs

    def _steer(self, ys: list[float], xs: list[float]) -> tuple[float, float]:
        x, y, heading = self.task.car
        off_course = math.atan2(_LOOK_AHEAD, np.interp(y + _LOOK_AHEAD, ys, xs) - x) - heading
        turn = min(max(_TURN_RATE * off_course / (2 * self.task.drawn["turn_gain"]), -1), 1)
        ahead = min(_CRUISE, 1 - abs(turn))
        return ahead + turn, ahead - turn


WITNESS = CarDrive2Witness
