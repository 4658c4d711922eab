"""Put a laptop away in the drawer under a desk. The drawer opens only about as far as the laptop is deep."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any, ClassVar

import numpy as np

from simwire_node.families.piper.draws import Drawn, Draws
from simwire_node.families.piper.rules import DwellTimer
from simwire_node.families.piper.scene.builder import ORIGIN, Point, SceneBuilder
from simwire_node.families.piper.scene.drawer import WALL, add_drawer, knob_of
from simwire_node.families.piper.scene.parts import CHARCOAL, add_table
from simwire_node.families.piper.scene.room import Room
from simwire_node.families.piper.set_ups import MOBILE, Gains
from simwire_node.families.piper.task import PiperTask

DESK_TOP, DESK_THICKNESS, DESK_HALF, FRICTION = 0.80, 0.02, (0.33, 0.6), 0.35
CLEARANCE = 0.14
"""From the arms' bases to the drawer when it is fully open."""
SHUT_WITHIN, SLACK, AT_REST, NOT_TURNING = 0.005, 0.002, 0.01, 0.1  # m, m, m/s, rad/s
_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


class LaptopIntoDrawer(PiperTask):
    INSTRUCTION = (
        "Open the drawer under the desk top, put the laptop in it, shut the drawer to within 5 mm, and let go. The "
        "drawer does not come out all the way. Do not drop the laptop on the floor."
    )
    SET_UP, SECONDS = MOBILE, 120
    GAINS = Gains(move=0.08, turn=0.4, stiffness=300, damping_ratio=1)
    PER_INSTANCE: ClassVar = {"opens": (0.94, 0.98, 1.04)}  # times the laptop's depth
    ROOM = Room(shadow_reach=1.2, outside_from=(-0.25, -1.35, 1.55), outside_at=(0.42, 0, 0.72))

    @staticmethod
    def draw_instance(draw: Draws) -> Drawn:
        """Sizes are depth, width and height."""
        drawer = [draw.uniform(0.315, 0.415), draw.uniform(0.375, 0.475), draw.uniform(0.09, 0.13)]
        laptop = [*(draw.uniform(side - 0.07, side - 0.05) for side in drawer[:2]), draw.uniform(0.026, 0.034)]
        return {"drawer": drawer, "laptop": laptop, "mass": draw.uniform(0.35, 0.65)}

    @staticmethod
    def draw_episode(draw: Draws, drawn: Drawn) -> Drawn:
        """`x` is from the desk's front edge."""
        return {"x": draw.uniform(0.24, 0.29), "y": draw.uniform(-0.13, 0.13), "yaw": draw.uniform(-math.pi, math.pi)}

    @property
    def travel(self) -> float:
        return float(self.drawn["opens"] * self.drawn["laptop"][0])

    @property
    def edge(self) -> float:
        """The x of the desk's front edge, and of the inner front of the shut drawer."""
        return CLEARANCE + self.travel

    def build(self, scene: SceneBuilder) -> None:
        top = self.edge + DESK_HALF[0], 0, DESK_TOP
        desk = add_table(scene, top, DESK_HALF, "desk", thickness=DESK_THICKNESS, friction=FRICTION)
        paint = scene.material("case", scene.tint(0.3, 0.55))
        depth, width, height = inside = self.drawn["drawer"]
        floor = -DESK_THICKNESS - 0.003 - height
        x, y, z = depth / 2 + WALL, width / 2 + 1.6 * WALL, (-DESK_THICKNESS - floor + WALL) / 2
        middle_x, middle_z = x - DESK_HALF[0], -DESK_THICKNESS - z
        for side in (1, -1):
            scene.box(desk, (x, 0.004, z), (middle_x, side * y, middle_z), paint)
        scene.box(desk, (0.004, y + 0.004, z), (middle_x + x + 0.004, 0, middle_z), paint)
        lining = scene.material("lining", (0.93, 0.86, 0.72), "wood")
        add_drawer(
            scene, "drawer", desk, (-DESK_HALF[0], 0, floor), inside, self.travel, paint, lining, friction=FRICTION
        )
        self._add_laptop(scene)

    def start(self) -> None:
        self.laptop, self.drawer, self.slide = self.body("laptop"), self.body("drawer"), self.joint("drawer")
        self.put_away = DwellTimer(self, 0.5)

    def grade(self) -> None:
        if self.touch("laptop", "floor").ever:
            self.lose("the laptop fell on the floor")
        elif self.put_away.update(self.slide.value < SHUT_WITHIN and self.inside() and self._left_at_rest()):
            self.win("the laptop is in the shut drawer")

    def task_state(self) -> dict[str, Any]:
        return {"opening": self.slide.value, "travel": self.travel, "inside": self.inside()}

    def landmarks(self) -> Mapping[str, Point]:
        inside = self.drawn["drawer"]
        goal, knob = self.drawer.to_world([(inside[0] / 2, 0, 0), knob_of(inside)]).tolist()
        return {"goal": goal, "knob": knob}

    def inside(self) -> bool:
        """Whether all the laptop's corners are in the drawer."""
        depth, _, height = size = np.array(self.drawn["drawer"])
        corners = self.drawer.to_local(self.laptop.to_world(_CORNERS * self.drawn["laptop"]))
        return bool((np.abs(corners - (depth / 2, 0, height / 2)) < size / 2 + SLACK).all())

    def _left_at_rest(self) -> bool:
        still = self.laptop.slower_than(AT_REST, NOT_TURNING) and abs(self.slide.rate) < AT_REST
        return still and not self.touch("robot", ("laptop", "drawer")).ever

    def _add_laptop(self, scene: SceneBuilder) -> None:
        """It is shut, and collides as one box."""
        drawn = self.drawn
        x, y, z = (side / 2 for side in drawn["laptop"])
        pos = self.edge + drawn["x"], drawn["y"], DESK_TOP + z
        laptop = scene.body("laptop", pos, free=True, euler=(0, 0, drawn["yaw"]))
        scene.box(laptop, (x, y, z), ORIGIN, None, mass=drawn["mass"], friction=FRICTION)
        shell = scene.material("laptop", scene.tint(0.12, scene.looks.uniform(0.4, 0.62), (0.55, 0.7)), specular=0.3)
        scene.box(laptop, (x, y, 0.55 * z), (0, 0, -0.45 * z), shell, solid=False)
        scene.box(laptop, (x - 0.002, y - 0.002, 0.2 * z), (0, 0, 0.2 * z), CHARCOAL, solid=False)
        scene.box(laptop, (x, y, 0.35 * z), (0, 0, 0.65 * z), shell, solid=False)
        scene.box(laptop, (0.007, 0.75 * y, 0.75 * z), (x - 0.0065, 0, 0.27 * z), CHARCOAL, solid=False)
        scene.cylinder(laptop, 0.022, (0, 0, z - 0.001), (0, 0, z + 0.0004), (0.92, 0.93, 0.95), solid=False)
        for along in (0.35, 0.5, 0.65):
            scene.box(laptop, (0.006, y + 0.0004, 0.0025), (along * x, 0, -0.45 * z), CHARCOAL, solid=False)


TASK = LaptopIntoDrawer
