"""Phone leaning: stand a phone on its end against one of four objects, some of which are too light or too slick."""

import math
from typing import Any

from simwire_node.families.piper.draws import Drawn, Draws
from simwire_node.families.piper.robot.arm import START
from simwire_node.families.piper.rules import SteadyTimer
from simwire_node.families.piper.scene.builder import ORIGIN, SceneBuilder
from simwire_node.families.piper.scene.parts import add_table
from simwire_node.families.piper.scene.room import Room
from simwire_node.families.piper.scene.supports import LARGE, SMALL, SUPPORTS, add_support
from simwire_node.families.piper.set_ups import DUAL, Gains
from simwire_node.families.piper.task import PiperTask

TABLE_TOP = 0.68
PHONE, PHONE_MASS = (0.08, 0.038, 0.005), 0.32
"""Half of its length, width and thickness. Its own x points away from the home button, and its z out of the screen."""
LEAN = 45, 75  # degrees from the table
AT_REST, DRIFT = (0.005, 0.05), 0.005
_SLOTS = (-0.45, -0.15, 0.15, 0.45)
_SQUARE_ON = 0.5
"""A contact is on the back or the screen if this share of its push is through them: within 60 degrees."""


class PhoneLean(PiperTask):
    INSTRUCTION = (
        "Lean the phone against any one of the objects on the table, which you may move. The end with the home button "
        "must be on the table and the back against the object, at 45 to 75 degrees from the table, with nothing "
        "pressing on the screen. Then let go of everything. The phone must stay still, within 5 mm, for 10 seconds. Do "
        "not drop it on the floor."
    )
    SET_UP, SECONDS = DUAL, 180
    GAINS = Gains(move=0.05, turn=0.5, stiffness=180, damping_ratio=1, turning_stiffness=60)
    ROOM = Room(lit=(0.5, 0, 0.7), shadow_reach=1.2, outside_from=(0.75, -1.15, 1.3), outside_at=(0.42, 0, 0.76))

    @staticmethod
    def draw_instance(draw: Draws) -> Drawn:
        def one(kind: str) -> Drawn:
            masses, frictions, *_ = SUPPORTS[kind]
            scale = draw.uniform(0.85, 1.15)
            return {"scale": scale, "mass": draw.uniform(*masses), "friction": draw.uniform(*frictions)}

        kinds = draw.shuffled(LARGE)[:2] + draw.shuffled(SMALL)[:2]
        return {"gravity": draw.uniform(9.8, 11), "supports": {kind: one(kind) for kind in kinds}}

    @staticmethod
    def draw_episode(draw: Draws, drawn: Drawn) -> Drawn:
        """An x, y and yaw for each thing. Either arm can reach the phone, and the supports stand in a row beyond it."""
        places = {
            kind: [draw.uniform(0.6, 0.72), draw.uniform(y - 0.04, y + 0.04), draw.uniform(-math.pi, math.pi)]
            for kind, y in zip(drawn["supports"], draw.shuffled(_SLOTS), strict=True)
        }
        phone = [draw.uniform(0.25, 0.35), draw.uniform(-0.08, 0.08), draw.uniform(-math.pi / 4, math.pi / 4)]
        return {"places": places | {"phone": phone}}

    def build(self, scene: SceneBuilder) -> None:
        """A contact has the greater of its two frictions, so the phone's holds wherever it touches."""
        scene.spec.option.gravity = 0, 0, -self.drawn["gravity"]
        add_table(scene, (0.8, 0, TABLE_TOP), (0.7, 0.8), friction=0.2)
        scene.spec.material("table").rgba = (*scene.tint(0.15, 0.95, (0.06, 0.14)), 1)  # paler than any floor
        for kind, own in self.drawn["supports"].items():
            x, y, yaw = self.drawn["places"][kind]
            add_support(scene, kind, (x, y, TABLE_TOP), yaw, **own)
        _add_phone(scene, *self.drawn["places"]["phone"])

    def arrange(self) -> None:
        for arm, outwards in ((self.right, -0.7), (self.left, 0.7)):  # or they would hide the outer supports
            arm.place((outwards, *START[1:]))

    def start(self) -> None:
        self.phone, self.supports = self.body("phone"), tuple(self.drawn["supports"])
        self.steady = SteadyTimer(self, 10, drift=DRIFT)

    def grade(self) -> None:
        if self.touch("phone", "floor").ever:
            self.lose("the phone fell to the floor")
        elif self.steady.update(self.leans() and self.phone.slower_than(*AT_REST), self.phone.pos):
            self.win("the phone leans by itself")

    def task_state(self) -> dict[str, Any]:
        supports = {kind: dict(own) for kind, own in self.drawn["supports"].items()}
        return {
            "supports": supports,
            "gravity": self.drawn["gravity"],
            "degrees": self.degrees(),
            "leans": self.leans(),
        }

    def degrees(self) -> float:
        """From lying face up."""
        return math.degrees(math.acos(min(max(self.phone.mat[2, 2], -1), 1)))

    def leans(self) -> bool:
        if not LEAN[0] <= self.degrees() <= LEAN[1] or self.touch("robot", ("phone", *self.supports)).ever:
            return False
        contacts = [(other, pos[0], push[2]) for other, pos, push in self.phone.contacts()]
        feet = [along for other, along, _ in contacts if other == "table"]
        on_its_end = bool(feet) and max(feet) < -0.9 * PHONE[0]
        on_its_back = any(other in self.supports and push > _SQUARE_ON for other, _, push in contacts)
        return on_its_end and on_its_back and all(push > -_SQUARE_ON for _, _, push in contacts)


def _add_phone(scene: SceneBuilder, x: float, y: float, yaw: float) -> None:
    (_, width, thickness), black = PHONE, (0.02, 0.02, 0.03)
    phone = scene.body("phone", (x, y, TABLE_TOP + thickness), free=True, euler=(0, 0, yaw))
    scene.box(phone, PHONE, ORIGIN, (0.55, 0.78, 0.95), mass=PHONE_MASS, friction=0.8)
    scene.box(phone, (0.066, width - 0.003, 0.0002), (0.01, 0, thickness), black, solid=False)
    for radius, height, colour in ((0.009, 0.0003, black), (0.007, 0.0006, (0.95, 0.95, 0.95))):
        scene.cylinder(phone, radius, (-0.068, 0, 0), (-0.068, 0, thickness + height), colour, solid=False)
    scene.cylinder(phone, 0.007, (0.064, 0.022, 0), (0.064, 0.022, -thickness - 0.0003), black, solid=False)


TASK = PhoneLean
