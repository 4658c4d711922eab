"""Levelling board: prop the free end of a hinged board on shims, so that it lies level."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from simwire_node.families.piper.draws import Drawn, Draws
from simwire_node.families.piper.rules import DwellTimer, SteadyTimer
from simwire_node.families.piper.scene.builder import Point, SceneBuilder
from simwire_node.families.piper.scene.parts import CHARCOAL, STEEL, add_table
from simwire_node.families.piper.scene.room import Room
from simwire_node.families.piper.set_ups import DUAL, Gains, HeadCamera
from simwire_node.families.piper.task import PiperTask
from simwire_node.spec.adaptation import DECIMALS, Domain

TABLE, GAP = 0.45, 0.19
"""The height of the table, and that of the level board's underside above it."""
LENGTH, WIDTH, THICKNESS = 0.9, 0.12, 0.02
HINGE = (0.55, 0.8, TABLE + GAP)
SHIMS = tuple(f"shim{index}" for index in range(6))
SLOTS = tuple((x, y) for x in (0.225, 0.4) for y in (-0.23, -0.41, -0.59))
LEAST_SIDE, MOST_SIDE, THIN_SIDES = 0.06, 0.14, (0.03, 0.04, 0.05)
LEVEL = 0.5  # degrees
_FROM_BELOW = 0.5
"""A shim bears the board if this share of its push is up through it: within 60 degrees."""
_COLOURS = (0.85, 0.2, 0.18), (0.95, 0.7, 0.1), (0.2, 0.65, 0.3), (0.2, 0.45, 0.85), (0.6, 0.3, 0.75), (0.15, 0.7, 0.75)


class LevelingBoard(PiperTask):
    INSTRUCTION = (
        "Prop up the hinged board with the coloured shims so that it lies level, within 0.5 degrees. Then let go, and "
        "leave it steady for 5 seconds. The sizes and places of the shims change between episodes."
    )
    SET_UP = replace(DUAL, head=HeadCamera((-0.15, 0.0, 0.80), 60.0, fovy=66.0))  # the table is low and wide
    RULES, SECONDS = 2, 180
    GAINS = Gains(move=0.08, turn=0.4, stiffness=200, damping_ratio=1)
    HIDDEN: ClassVar[Mapping[str, Domain]] = {"shim_sides": Domain(low=LEAST_SIDE, high=MOST_SIDE, unit="m")}
    ROOM = Room(lit=(0.4, 0.05, 0.55), shadow_reach=1.2, outside_from=(1.6, -0.85, 1.25), outside_at=(0.35, 0.02, 0.6))
    SETTLING_SECONDS = 0.1

    @staticmethod
    def draw_instance(draw: Draws) -> Drawn:
        """Each side is `shim_sides` plus its offset, wrapped round into the range, which it so covers evenly."""
        return {
            "offsets": [[draw.uniform(0, MOST_SIDE - LEAST_SIDE) for _ in range(3)] for _ in SHIMS],
            "masses": [draw.uniform(0.09, 0.27) for _ in SHIMS],
        }

    @staticmethod
    def draw_episode(draw: Draws, drawn: Drawn) -> Drawn:
        return {"thin_axes": [draw.integer(0, 2) for _ in THIN_SIDES], "slots": draw.shuffled(range(len(SLOTS)))}

    def sides(self, shim: int) -> list[float]:
        """Along its own axes, which are the world's at the start."""
        shift, span = self.drawn["shim_sides"] - LEAST_SIDE, MOST_SIDE - LEAST_SIDE
        sides = [round(LEAST_SIDE + (shift + offset) % span, DECIMALS) for offset in self.drawn["offsets"][shim]]
        if shim < len(THIN_SIDES):
            sides[self.drawn["thin_axes"][shim]] = THIN_SIDES[shim]
        return sides

    def build(self, scene: SceneBuilder) -> None:
        add_table(scene, (0.42, 0.1, TABLE), (0.32, 0.84))
        block = scene.body("block", HINGE)
        scene.box(block, (0.085, 0.04, (GAP + THICKNESS) / 2), (0, 0.052, (THICKNESS - GAP) / 2), CHARCOAL)
        scene.cylinder(block, 0.013, (-0.07, 0, 0), (0.07, 0, 0), STEEL, solid=False)
        board, paint = scene.body("board", HINGE), scene.material("board", (0.97, 0.96, 0.92), "plaster")
        scene.hinge(board, (1, 0, 0), range=(-0.1, 0.22), damping=0.005)
        scene.box(board, (WIDTH / 2, LENGTH / 2, THICKNESS / 2), (0, -LENGTH / 2, THICKNESS / 2), paint, mass=0.08)
        for index, name in enumerate(SHIMS):
            half = [side / 2 for side in self.sides(index)]
            shim = scene.body(name, (*SLOTS[self.drawn["slots"][index]], TABLE + half[2]), free=True)
            appearance = scene.material(name, _COLOURS[index], "plaster", 0.2)
            scene.box(shim, half, (0, 0, 0), appearance, mass=self.drawn["masses"][index])

    def arrange(self) -> None:
        self.joint("board").place(math.asin(GAP / LENGTH))

    def start(self) -> None:
        self.board, self.shims = self.joint("board"), tuple(self.body(name) for name in SHIMS)
        self.board_rests, self.shims_rest = SteadyTimer(self, 5, band=0.1), SteadyTimer(self, 5, drift=0.005)
        self.level = DwellTimer(self, 5)
        self._tell_angle()

    def grade(self) -> None:
        degrees, propped = math.degrees(self.board.value), self._propped()
        self.board_rests.update(propped and abs(self.board.rate) < 0.01, degrees)
        still = propped and all(shim.slower_than(0.005) for shim in self.shims)
        self.shims_rest.update(still, [shim.pos for shim in self.shims])
        steady = self.board_rests.met and self.shims_rest.met
        self.points = propped * max(100 - 10 * max(abs(degrees) - LEVEL, 0), 0) * (1 if steady else 0.6)
        self._tell_angle()
        if self.level.update(propped and abs(degrees) <= LEVEL) and steady:
            self.win("the board is level")

    def task_state(self) -> dict[str, Any]:
        sides = {name: self.sides(index) for index, name in enumerate(SHIMS)}
        return {"sides": sides, "propped": self._propped(), "steady": self.board_rests.met and self.shims_rest.met}

    def landmarks(self) -> Mapping[str, Point]:
        """`goal` is where the underside of the board's free end should be."""
        return {"hinge": HINGE, "goal": (HINGE[0], HINGE[1] - LENGTH, HINGE[2])}

    @property
    def feedback(self) -> dict[str, float]:
        return super().feedback | {"degrees_too_low": math.degrees(self.board.value)}

    def _propped(self) -> bool:
        """The board is off the table, on shims that stand on it, and the robot touches neither it nor their pile."""
        if self.touch("board", "table").ever or not self.touch("board", SHIMS).ever:
            return False
        contacts = self.body("board").contacts()
        bearing = [other for other, _, push in contacts if other in SHIMS and push[2] > _FROM_BELOW]
        stands = any(self.touch(name, "table").ever for name in self._pile(bearing))
        return stands and not any(self.touch(name, "robot").ever for name in self._pile(["board"]))

    def _pile(self, names: list[str]) -> list[str]:
        """These, and the shims that touch them, directly or through other shims."""
        pile = list(dict.fromkeys(names))
        for name in pile:
            pile += [other for other in self.touchers(name) if other in SHIMS and other not in pile]
        return pile

    def _tell_angle(self) -> None:
        degrees = math.degrees(self.board.value)
        self.ask(f"The board's free end is {abs(degrees):.1f} degrees too {'low' if degrees > 0 else 'high'}.", 0)


TASK = LevelingBoard
