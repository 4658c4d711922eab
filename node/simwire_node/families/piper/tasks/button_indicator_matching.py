"""Buttons and lamps: find out which button lights which lamp, and light the five that are asked for."""

import string
from collections.abc import Mapping
from typing import Any

from simwire_node.families.piper.draws import Drawn, Draws
from simwire_node.families.piper.rules import DwellTimer
from simwire_node.families.piper.scene.builder import ORIGIN, Point, SceneBuilder
from simwire_node.families.piper.scene.labels import FLAT, UPRIGHT, WHITE, add_label
from simwire_node.families.piper.scene.parts import CHARCOAL, STEEL, add_table
from simwire_node.families.piper.scene.room import Room
from simwire_node.families.piper.set_ups import DUAL, Gains
from simwire_node.families.piper.task import PiperTask

ROUNDS, ROUND_SECONDS, HOLD_SECONDS, WORTH = 5, 24, 0.5, 20
PRESSED, LET_UP, TRAVEL = 0.003, 0.001, 0.006
TABLE, BUTTON_TOP, BUTTON_RADIUS, SPACING = 0.68, 0.712, 0.027, 0.095
LAMPS = (0.72, 0.0, 1.02)
DARK, LIT = (0.16, 0.15, 0.13, 1), (1.0, 0.96, 0.62, 1)
COLOURS = {
    "red": (0.88, 0.1, 0.1),
    "green": (0.1, 0.65, 0.2),
    "blue": (0.12, 0.3, 0.92),
    "yellow": (0.98, 0.88, 0.1),
    "purple": (0.58, 0.18, 0.75),
    "white": WHITE,
}
MARKS = {"digit": "123456", "letter": string.ascii_uppercase[:6], "colour": tuple(COLOURS)}


class ButtonIndicatorMatching(PiperTask):
    INSTRUCTION = (
        "Each button lights one lamp while it is pressed by over 3 mm, and the marks do not tell you which. In each of "
        "five rounds you have 24 seconds to light the lamp that is named, with a new press that you hold for half a "
        "second. That earns 20 points. Pressing another button, or running out of time, costs 20 and also ends the "
        "round."
    )
    RULES, SET_UP, SECONDS = 2, DUAL, ROUNDS * ROUND_SECONDS
    GAINS = Gains(move=0.08, turn=0.4, stiffness=300, damping_ratio=1)
    ROOM = Room(shadow_reach=1.0, outside_from=(-0.35, -1.15, 1.5), outside_at=(0.42, 0, 0.8))

    @staticmethod
    def draw_instance(draw: Draws) -> Drawn:
        """`wiring` has the lamp of each button. Both are counted from the robot's left."""
        count = draw.integer(3, 6)
        return {
            "wiring": draw.shuffled(range(count)),
            "button_marks": draw.shuffled(MARKS[draw.choice(list(MARKS))][:count]),
            "lamp_marks": draw.shuffled(MARKS[draw.choice(list(MARKS))][:count]),
            "layout": draw.choice(("row", "arc", "zigzag")),
            "shape": draw.choice(("round", "square")),
            "distance": draw.uniform(0.38, 0.44),
        }

    @staticmethod
    def draw_episode(draw: Draws, drawn: Drawn) -> Drawn:
        return {"asked": [draw.integer(0, len(drawn["wiring"]) - 1) for _ in range(ROUNDS)]}

    def build(self, scene: SceneBuilder) -> None:
        add_table(scene, (0.55, 0, TABLE), (0.35, 0.55))
        count, paint = len(self.drawn["wiring"]), scene.material("console", scene.tint(0.2, 0.5))
        console, half_width = scene.body("console"), count * SPACING / 2 + 0.02
        scene.box(console, (0.14, half_width, 0.008), (self.drawn["distance"], 0, TABLE + 0.008), paint)
        height = (LAMPS[2] + 0.06 - TABLE) / 2
        scene.box(console, (0.015, half_width, height), (LAMPS[0] + 0.015, 0, TABLE + height), paint)
        scene.material("bulb", WHITE, emission=0.6)
        for index in range(count):
            y = ((count - 1) / 2 - index) * SPACING
            further = {"row": 0.0, "arc": 0.04 - 1.5 * y * y, "zigzag": 0.045 * (-1) ** index}[self.drawn["layout"]]
            self._add_button(scene, console, index, (self.drawn["distance"] + further, y, BUTTON_TOP))
            lamp = scene.body(f"lamp{index}", (LAMPS[0], y, LAMPS[2]))
            scene.cylinder(lamp, 0.036, (-0.004, 0, 0), ORIGIN, STEEL, solid=False)
            scene.sphere(lamp, 0.03, (0.002, 0, 0), "bulb", name=lamp.name, rgba=DARK)
            _add_mark(scene, lamp, self.drawn["lamp_marks"][index], (0, 0, -0.085), 0.075, UPRIGHT)

    def start(self) -> None:
        self.buttons = [self.joint(f"button{index}") for index in range(len(self.drawn["wiring"]))]
        self.down: set[int] = set()
        """Buttons that were pressed and have not come up since."""
        self.results: list[bool] = []
        self._begin_round()

    def grade(self) -> None:
        depths, wiring = [button.value for button in self.buttons], self.drawn["wiring"]
        pressed = {index for index, depth in enumerate(depths) if depth > PRESSED}
        fresh = pressed - self.down
        self.down = pressed | {index for index in self.down if depths[index] > LET_UP}
        for index, lamp in enumerate(wiring):
            self.model.geom(f"lamp{lamp}").rgba = LIT if index in pressed else DARK
        right = wiring.index(self.drawn["asked"][len(self.results)])
        self.pressed_anew |= right in fresh
        if fresh - {right}:
            self._end_round(False)
        elif self.held.update(self.pressed_anew and right in pressed):
            self._end_round(True)
        elif self.controls >= self.last_control:
            self._end_round(False)

    def task_state(self) -> dict[str, Any]:
        lamp = self.drawn["asked"][len(self.results)] if len(self.results) < ROUNDS else None
        return {
            "wiring": list(self.drawn["wiring"]),
            "target_lamp": lamp,
            "target_button": None if lamp is None else self.drawn["wiring"].index(lamp),
            "results": list(self.results),
        }

    def landmarks(self) -> Mapping[str, Point]:
        """The goal is the lamp: its button is for the policy to find."""
        lamp = self.drawn["asked"][min(len(self.results), ROUNDS - 1)]
        return {"goal": self.body(f"lamp{lamp}").pos.tolist()}

    @property
    def raw_score(self) -> float:
        return sum(WORTH if right else -WORTH for right in self.results)

    def _begin_round(self) -> None:
        index = len(self.results)
        mark = self.drawn["lamp_marks"][self.drawn["asked"][index]]
        self.ask(f"Round {index + 1} of {ROUNDS}: light the lamp that is marked {mark}.", index)
        self.pressed_anew, self.held = False, DwellTimer(self, HOLD_SECONDS)
        self.last_control = self.controls + ROUND_SECONDS * self.HZ

    def _end_round(self, right: bool) -> None:
        """Rounds that are still to come count as lapses, so stopping early avoids no loss."""
        self.results.append(right)
        won = sum(self.results)
        self.points, self.success = max(WORTH * won - WORTH * (ROUNDS - won), 0), won == ROUNDS
        if len(self.results) < ROUNDS:
            self._begin_round()
        else:
            self.end(f"{won} of the {ROUNDS} rounds were right")

    def _add_button(self, scene: SceneBuilder, console: Any, index: int, top: Point) -> None:
        """A spring holds it up with 1 N, and a press takes 2.5 N."""
        button, mark = scene.body(f"button{index}", top), self.drawn["button_marks"][index]
        stops = {"range": (0, TRAVEL), "solref_limit": (0.004, 1), "solimp_limit": (0.99, 0.999, 0.001, 0.5, 2)}
        scene.slide(button, (0, 0, -1), stiffness=500, springref=-0.0024, damping=15, armature=0.2, **stops)
        scene.spec.add_exclude(bodyname1=console.name, bodyname2=button.name)
        colour, rim = COLOURS.get(mark, WHITE), BUTTON_RADIUS + 0.007
        x, y, z = top
        if self.drawn["shape"] == "round":
            scene.cylinder(button, BUTTON_RADIUS, (0, 0, -0.014), ORIGIN, colour, mass=0.02)
            scene.cylinder(console, rim, (x, y, z - 0.016), (x, y, z - 0.012), CHARCOAL, solid=False)
        else:
            scene.box(button, (BUTTON_RADIUS, BUTTON_RADIUS, 0.007), (0, 0, -0.007), colour, mass=0.02)
            scene.box(console, (rim, rim, 0.002), (x, y, z - 0.014), CHARCOAL, solid=False)
        if mark not in COLOURS:
            _add_mark(scene, button, mark, ORIGIN, 0.038, FLAT)
            _add_mark(scene, console, mark, (x - 0.062, y, z - 0.016), 0.05, FLAT)


def _add_mark(scene: SceneBuilder, body: Any, mark: str, pos: Point, height: float, axes: Point) -> None:
    add_label(scene, body, " " if mark in COLOURS else mark, pos, height, axes, paper=COLOURS.get(mark, WHITE))


TASK = ButtonIndicatorMatching
