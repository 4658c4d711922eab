"""Car drive: ride a car that two sprung sliders steer, as a tank's levers do, past three barriers to a finish line."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from simwire_node.families.piper.draws import Drawn, Draws
from simwire_node.families.piper.scene.builder import Point, SceneBuilder
from simwire_node.families.piper.scene.car import add_barrier, add_car, add_finish_line, add_slider
from simwire_node.families.piper.scene.room import Room
from simwire_node.families.piper.set_ups import DUAL, HeadCamera
from simwire_node.families.piper.task import PiperTask
from simwire_node.spec.adaptation import Domain

START, FINISH, END = 1.5, 16.8, 18.5
BARRIERS, BARRIER_THICKNESS = (4.5, 10.0, 15.0), 0.2
"""Along y. The first and the last come from the wall on the left, at -x."""
CLEARANCE = 0.95
MOST_ASKEW = math.pi / 4
"""Of the car at the start. From one heading, a single list of actions would finish at every gain."""
TRAVEL, DEAD_BAND, STIFFNESS = 0.18, 0.1, 3.0


class CarDrive2(PiperTask):
    INSTRUCTION = (
        "Drive the car that you are riding past the three barriers and over the chequered finish line. Work it with "
        "the two sliders, which spring back to the middle: push both forward to go ahead, pull both back to reverse, "
        "and set them apart to turn away from the one that is further forward. The car stops with its centre 0.95 m "
        "short of any obstacle."
    )
    SET_UP = replace(DUAL, head=HeadCamera((-0.15, 0.0, 0.60), 30.0))  # a driver has to see far ahead
    SECONDS = 180
    HIDDEN: ClassVar[Mapping[str, Domain]] = {"speed_gain": Domain(low=0.9, high=1.15, unit="m/s")}

    @staticmethod
    def draw_instance(draw: Draws) -> Drawn:
        return {
            "half_width": draw.uniform(3.8, 4.2),
            "turn_gain": draw.uniform(0.06, 0.10),
            "damping": draw.uniform(6, 10),
            "beyond_centre": [draw.uniform(0.25, 0.40) for _ in BARRIERS],
        }

    @staticmethod
    def draw_episode(draw: Draws, drawn: Drawn) -> Drawn:
        return {"askew": draw.uniform(-MOST_ASKEW, MOST_ASKEW)}

    def room(self) -> Room:
        half_width = self.drawn["half_width"]
        return Room(x=(-half_width, half_width), y=(0, END))

    def build(self, scene: SceneBuilder) -> None:
        scene.spec.lights[0].castshadow = False  # over so long a course, shadows would be jagged
        car = add_car(scene)
        for side, y in (("right", -0.3), ("left", 0.3)):
            add_slider(scene, car, f"slider_{side}", y, TRAVEL, stiffness=STIFFNESS, damping=self.drawn["damping"])
        for number, (west, east, y) in enumerate(self.barriers(), 1):
            add_barrier(scene, f"barrier{number}", west, east, y, BARRIER_THICKNESS)
        add_finish_line(scene, FINISH, self.drawn["half_width"])

    def arrange(self) -> None:
        self.park(0.0, START, math.pi / 2 + self.drawn["askew"])

    def start(self) -> None:
        self.sliders = self.joint("slider_right"), self.joint("slider_left")

    def drive(self) -> None:
        right, left = (demand(slider.value) for slider in self.sliders)
        step = self.drawn["speed_gain"] * (right + left) / 2 / self.HZ
        turn = self.drawn["turn_gain"] * (right - left) / self.HZ
        x, y, heading = self.car
        x, y = x + step * math.cos(heading + turn / 2), y + step * math.sin(heading + turn / 2)
        if (step or turn) and self.gap(x, y) >= CLEARANCE:
            self.park(x, y, heading + turn)

    def grade(self) -> None:
        if self.car[1] >= FINISH:
            self.win("the car is over the finish line")

    def task_state(self) -> dict[str, Any]:
        x, y, heading = self.car
        demands = [demand(slider.value) for slider in self.sliders]
        return {"car": [x, y], "heading": heading, "clearance": self.gap(x, y), "demands": demands}

    def landmarks(self) -> Mapping[str, Point]:
        return {"goal": (0, FINISH, 0)}

    def park(self, x: float, y: float, heading: float) -> None:
        """Put the car's centre here. The heading is anticlockwise from +x."""
        self.car = x, y, heading
        self.mount.place((x, y, 0), (math.cos(heading / 2), 0, 0, math.sin(heading / 2)))

    def barriers(self) -> list[tuple[float, float, float]]:
        """The least and the greatest x of each, and the y of its middle."""
        wall, (first, second, third) = self.drawn["half_width"], self.drawn["beyond_centre"]
        return [(-wall, first, BARRIERS[0]), (-second, wall, BARRIERS[1]), (-wall, third, BARRIERS[2])]

    def gap(self, x: float, y: float) -> float:
        """From a point to the nearest wall or barrier."""
        to_barriers = (
            math.hypot(max(west - x, x - east, 0), max(abs(y - middle) - BARRIER_THICKNESS / 2, 0))
            for west, east, middle in self.barriers()
        )
        return float(min(self.drawn["half_width"] - abs(x), y, END - y, *to_barriers))


def demand(position: float) -> float:
    """What a slider asks for: 0 within the dead band, and from there evenly to 1 at the end of its travel."""
    share = (min(abs(position) / TRAVEL, 1) - DEAD_BAND) / (1 - DEAD_BAND)
    return math.copysign(max(share, 0), position)


TASK = CarDrive2
