"""Ring toss: take a ring from the table, and throw it over one of nine pegs. The further rows are worth more."""

import math
from collections.abc import Mapping
from typing import Any

from simwire_node.families.piper.draws import Drawn, Draws
from simwire_node.families.piper.rules import DwellTimer
from simwire_node.families.piper.scene.builder import ORIGIN, Point, SceneBuilder
from simwire_node.families.piper.scene.labels import add_label
from simwire_node.families.piper.scene.parts import add_ring, add_table
from simwire_node.families.piper.scene.room import Room
from simwire_node.families.piper.set_ups import Gains
from simwire_node.families.piper.task import PiperTask

TABLE, RING_X, LIFTED = 0.68, 0.42, 0.79
FIRST_ROW, PEG_HEIGHT = 0.97, 0.16  # the arm cannot hold the ring over a peg that is this far away
ROWS = {60: (0.2, 0.65, 0.3), 80: (0.15, 0.4, 0.85), 100: (0.85, 0.15, 0.15)}
"""The points and the colour of each row, from the nearest."""
LEAST_FLIGHT, LEAST_UPRIGHT = 0.1, 0.8
AT_REST = 0.025, 0.2  # m/s and rad/s
_LINKS = 16


class RingToss(PiperTask):
    INSTRUCTION = (
        "Pick up the ring, lift its centre 11 cm above the table, and toss it so that it flies for at least 0.1 "
        "seconds and comes to rest round a peg. A green peg is worth 60 points, a blue one 80 and a red one 100. Only "
        "the first peg that you ring counts."
    )
    SECONDS = 180
    GAINS = Gains(move=1.0, turn=1.0, stiffness=300, damping_ratio=1)
    ROOM = Room(lit=(0.9, 0, 0.7), shadow_reach=1.4, outside_from=(1.7, -1.9, 1.8), outside_at=(0.8, 0, 0.95))

    @staticmethod
    def draw_instance(draw: Draws) -> Drawn:
        return {
            "ring_radius": draw.uniform(0.081, 0.094),
            "tube": draw.uniform(0.007, 0.009),
            "mass": draw.uniform(0.025, 0.04),
            "peg_radius": draw.uniform(0.023, 0.03),
            "columns": draw.uniform(0.26, 0.32),
            "rows": draw.uniform(0.34, 0.4),
        }

    def build(self, scene: SceneBuilder) -> None:
        add_table(scene, (1.12, 0, TABLE), (0.88, 0.6))
        pegs, radius = scene.body("pegs"), self.drawn["peg_radius"]
        for (worth, _), (x, y) in self.pegs().items():
            peg = scene.body(f"peg{len(pegs.bodies)}", (x, y, TABLE), parent=pegs)
            scene.capsule(peg, radius, ORIGIN, (0, 0, PEG_HEIGHT - radius), ROWS[worth])
            if y:
                place = x, math.copysign(abs(y) + 0.17, y), TABLE
                add_label(scene, pegs, str(worth), place, 0.09, ink=ROWS[worth])
        tube = self.drawn["tube"]
        ring = scene.body("ring", (RING_X, 0, TABLE + tube), free=True, euler=(0, 0, math.pi / _LINKS))
        paint = scene.tint(0.85, 0.85, (0.76, 0.88))
        add_ring(scene, ring, self.drawn["ring_radius"], tube, paint, _LINKS, mass=self.drawn["mass"] / _LINKS)

    def start(self) -> None:
        self.ring, self.rests = self.body("ring"), DwellTimer(self, 0.5)
        self.lifted = self.flown = False
        self.free_ticks = 0

    def grade(self) -> None:
        if self.success:
            return
        self._watch_throw()
        worth = self._ringed() if self.flown and self.ring.slower_than(*AT_REST) else 0
        if self.rests.update(worth > 0):
            self.points, self.success = worth, True

    def task_state(self) -> dict[str, Any]:
        return {"lifted": bool(self.lifted), "attempted": self.flown, "hit": self._ringed()}

    def landmarks(self) -> Mapping[str, Point]:
        return {f"peg_{worth}_{side}": (x, y, TABLE + PEG_HEIGHT) for (worth, side), (x, y) in self.pegs().items()}

    def pegs(self) -> dict[tuple[int, str], tuple[float, float]]:
        """Where each stands, by its worth and its side."""
        return {
            (worth, side): (FIRST_ROW + row * self.drawn["rows"], column * self.drawn["columns"])
            for row, worth in enumerate(ROWS)
            for column, side in enumerate(("right", "middle", "left"), -1)
        }

    def _watch_throw(self) -> None:
        """A throw is a lift in the hand, and then a flight. Once the robot touches the ring again, it needs another."""
        touch = self.touch("ring")
        flight = (self.free_ticks + touch.ticks_before) * self.model.opt.timestep
        self.free_ticks = touch.ticks_since + (0 if touch.ever else self.free_ticks)
        if self.lifted and flight > LEAST_FLIGHT - 1e-9:
            self.lifted, self.flown = False, True
        if self.touch("ring", "robot").ever:
            self.flown = False
            self.lifted |= bool(self.ring.pos[2] > LIFTED) and self.right.pinches("ring")
        if self.touch("ring", "table").ever:
            self.lifted = False

    def _ringed(self) -> int:
        """The worth of the peg that the ring lies round, or 0."""
        (x, y, z), tube = self.ring.pos.tolist(), self.drawn["tube"]
        if abs(self.ring.mat[2, 2]) < LEAST_UPRIGHT or not TABLE < z < TABLE + PEG_HEIGHT - 2 * tube:
            return 0
        hole = self.drawn["ring_radius"] - tube
        return next((worth for (worth, _), peg in self.pegs().items() if math.dist(peg, (x, y)) < hole), 0)


TASK = RingToss
