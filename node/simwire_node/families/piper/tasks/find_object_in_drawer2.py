"""Search six drawers for five objects, which are named in turn, and put each in a box."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from simwire_node.families.piper.draws import Drawn, Draws
from simwire_node.families.piper.robot.arm import START
from simwire_node.families.piper.rules import DwellTimer
from simwire_node.families.piper.scene.builder import Point, SceneBuilder
from simwire_node.families.piper.scene.drawer import WALL, add_drawer
from simwire_node.families.piper.scene.everyday import COLOURS, add_everyday, half_extents
from simwire_node.families.piper.scene.parts import CHARCOAL, add_post, add_tray
from simwire_node.families.piper.scene.room import Room
from simwire_node.families.piper.set_ups import DUAL, Gains
from simwire_node.families.piper.task import PiperTask

KINDS, ROUNDS, WORTH = ("ball", "book", "bottle", "brick", "car", "gift"), 5, 20
FRONT, INSIDE, TRAVEL = 0.70, (0.38, 0.33, 0.06), 0.35
DRAWERS = [(y, z) for y in (-0.2, 0.2) for z in (0.56, 0.645, 0.73)]
"""The y of each one's middle, and the z of its floor."""
PLACES = list(product((0.055, 0.15), (-0.105, 0.0, 0.105)))
"""Of the objects in a drawer, from the middle of its front."""
BOX, BOX_INSIDE, SLACK = (0.18, 0.0, 0.6), (0.19, 0.27, 0.085), 0.001
AT_REST = 0.02, 0.3  # m/s and rad/s


class FindObjectInDrawer(PiperTask):
    INSTRUCTION = (
        "The six drawers hold six objects each. Five of the objects are named, one after another. Find the one that is "
        "named, put it on the floor of the white box, and let go. Each earns 20 points. The episode ends if the named "
        "object falls to the ground, or if one of the five is put in the box before it is named."
    )
    RULES = 2
    SET_UP, SECONDS, TASK_SECONDS, SETTLING_SECONDS = DUAL, 600, 14400, 0.2
    GAINS = Gains(move=0.1, turn=0.5, stiffness=300, damping_ratio=1)
    ROOM = Room(shadow_reach=1.2, outside_from=(-0.3, -1.15, 1.55), outside_at=(0.45, 0, 0.65))

    @staticmethod
    def draw_instance(draw: Draws) -> Drawn:
        """`objects` fill the drawers in order."""
        objects = [
            {"kind": kind, "colour": colour, "yaw": draw.uniform(-0.25, 0.25)}
            for kind, colour in draw.shuffled(product(KINDS, COLOURS))
        ]
        return {"objects": objects, "wanted": sorted(draw.shuffled(range(len(objects)))[:ROUNDS])}

    @staticmethod
    def draw_episode(draw: Draws, drawn: Drawn) -> Drawn:
        return {"asked": draw.shuffled(drawn["wanted"])}

    def build(self, scene: SceneBuilder) -> None:
        scene.spec.option.timestep = 0.005  # 2 ms would make 36 loose objects too dear
        self._add_cabinet(scene)
        box = scene.body("box", BOX)
        add_tray(scene, box, BOX_INSIDE, 0.006, (0.93, 0.93, 0.9))
        add_post(scene, scene.body("post", BOX), BOX[2] - 0.006, (0, 0, -0.006), 0.012)
        for index, one in enumerate(self.drawn["objects"]):
            (y, z), (back, aside) = DRAWERS[index // len(PLACES)], PLACES[index % len(PLACES)]
            on = FRONT + back, y + aside, z
            add_everyday(scene, f"object{index}", one["kind"], one["colour"], on, yaw=one["yaw"])

    def arrange(self) -> None:
        for arm, outwards in ((self.right, -0.7), (self.left, 0.7)):  # or they would hide the drawers
            arm.place((outwards, *START[1:]))

    def start(self) -> None:
        self.found = 0
        self.boxed = {number: DwellTimer(self, 0.5) for number in self.drawn["asked"]}
        self._begin_round()

    def grade(self) -> None:
        placed = [n for n in self.drawn["asked"][self.found :] if self.boxed[n].update(self._lies_in_box(n))]
        if self.touch(self.sought.name, "floor").ever:
            self.end("the object that was named fell on the floor")
        elif any(number != self.number for number in placed):
            self.end("an object was put in the box before it was named")
        elif placed:
            self.found += 1
            self.points = WORTH * self.found
            if self.found == ROUNDS:
                self.win("all five objects were put in the box")
            else:
                self._begin_round()

    def task_state(self) -> dict[str, Any]:
        """An object's `drawer` is the one that it started in."""
        return {
            "objects": {
                f"object{index}": {
                    "kind": one["kind"],
                    "colour": one["colour"],
                    "drawer": f"drawer{index // len(PLACES)}",
                }
                for index, one in enumerate(self.drawn["objects"])
            },
            "order": [f"object{number}" for number in self.drawn["asked"]],
            "found": self.found,
        }

    def landmarks(self) -> Mapping[str, Point]:
        return {"goal": BOX, "sought": self.sought.pos.tolist()}

    def _begin_round(self) -> None:
        self.number: int = self.drawn["asked"][self.found]
        self.sought = self.body(f"object{self.number}")
        name = "{colour} {kind}".format(**self.drawn["objects"][self.number])
        self.ask(f"Object {self.found + 1} of {ROUNDS}: the {name}.", self.found)

    def _lies_in_box(self, number: int) -> bool:
        """Wholly, on its floor, let go and at rest."""
        name = f"object{number}"
        if not self.touch(name, "box").now or self.touch(name, "robot").ever:
            return False
        if not (thing := self.body(name)).slower_than(*AT_REST):
            return False
        half, room = half_extents(self.drawn["objects"][number]["kind"], thing.mat), np.divide(BOX_INSIDE, 2)
        within = np.abs(thing.pos - BOX - (0, 0, room[2])) + half <= room + SLACK
        return bool(within.all() and thing.pos[2] - half[2] <= BOX[2] + SLACK)

    def _add_cabinet(self, scene: SceneBuilder) -> None:
        cabinet, (depth, width, height) = scene.body("cabinet", (FRONT, 0, 0)), INSIDE
        paint = scene.material("cabinet", scene.tint(scene.looks.uniform(0.3, 0.5), 0.6, (0.05, 0.1)), "wood", 0.6)
        face, lining = scene.material("face", scene.tint(0.3, 0.7)), scene.material("lining", (0.9, 0.84, 0.72))
        x, y = depth / 2 + 1.5 * WALL, DRAWERS[-1][0] + width / 2 + 3 * WALL
        bottom, top = DRAWERS[0][1] - 1.5 * WALL, DRAWERS[-1][1] + height + WALL / 2
        scene.box(cabinet, (x, y, bottom / 2), (x, 0, bottom / 2), paint)
        scene.box(cabinet, (x, y, WALL), (x, 0, top + WALL), paint)
        z, half = (top + bottom) / 2, (top - bottom) / 2
        scene.box(cabinet, (WALL / 2, y, half), (2 * x - WALL / 2, 0, z), paint)
        for middle, thickness in ((0, 4 * WALL), (y - WALL / 2, WALL), (WALL / 2 - y, WALL)):
            scene.box(cabinet, (x, thickness / 2, half), (x, middle, z), paint)
        for index, (aside, floor) in enumerate(DRAWERS):
            add_drawer(scene, f"drawer{index}", cabinet, (0, aside, floor), INSIDE, TRAVEL, face, lining)
            scene.box(
                cabinet,
                (0.002, width / 2 + 2 * WALL, 0.008),
                (0.002, aside, floor + height + 0.0075),
                CHARCOAL,
                solid=False,
            )


TASK = FindObjectInDrawer
