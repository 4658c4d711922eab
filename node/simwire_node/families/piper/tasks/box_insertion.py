"""Box insertion: push a wide block, whose two parts differ in weight and grip, into a slot that it can jam in."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from simwire_node.families.piper.draws import Drawn, Draws
from simwire_node.families.piper.physics.handles import Vector
from simwire_node.families.piper.rules import DwellTimer
from simwire_node.families.piper.scene.builder import Point, SceneBuilder
from simwire_node.families.piper.scene.parts import add_table
from simwire_node.families.piper.scene.room import Room
from simwire_node.families.piper.set_ups import Gains
from simwire_node.families.piper.task import PiperTask
from simwire_node.spec.adaptation import DECIMALS, Domain

TABLE, DEPTH, HEIGHT = 0.72, 0.132, 0.044
START, TRAVEL, LEAST_TRAVEL = 0.31, 0.36, 0.355
"""The x of the block's centre, how far it can go before it meets the back of the slot, and how far it must.

Places are in the frame of the lane: the world's, turned about the arm's base by the episode's bearing.
"""
SLOT_DEPTH, CLEARANCE, WALL_HEIGHT, WALL = 0.30, 0.05, 0.05, 0.03
BACK = START + TRAVEL + DEPTH / 2
MOUTH = BACK - SLOT_DEPTH
SLACK, AT_REST = 0.0005, (0.025, 0.08)  # m; m/s and rad/s
FRICTIONS = 0.01, 0.6
MOST_BEARING = math.radians(25)
"""Of the lane, from +x. Along a known line, pushes to the left and the right by turns would win every episode."""
QUICK, SLOW = 10.0, 40.0
"""The seconds up to which a success earns the whole bonus, and from which it earns none."""


class BoxInsertion(PiperTask):
    INSTRUCTION = (
        "Push the wide block into the slot, until it rests squarely within 5 mm of the back wall. Its two parts differ "
        "in weight and friction, and it jams if it turns. Finish within 10 seconds for full points. Do not push it off "
        "the table."
    )
    SECONDS = 60
    GAINS = Gains(move=0.05, turn=0.3, stiffness=200, damping_ratio=1)
    HIDDEN: ClassVar[Mapping[str, Domain]] = {
        "right_friction": Domain(low=0.6, high=1.4, unit="ratio"),
        "left_friction": Domain(low=0.6, high=1.4, unit="ratio"),
        "mass": Domain(low=0.7, high=1.3, unit="ratio"),
    }
    ROOM = Room(lit=(0.45, 0, 0.75), shadow_reach=1.1, outside_from=(1.45, -1.0, 1.6), outside_at=(0.42, 0, 0.8))
    SETTLING_SECONDS = 0.1

    @staticmethod
    def draw_instance(draw: Draws) -> Drawn:
        """Lists have the right part first. `split` is its share of the width."""
        return {
            "width": draw.uniform(0.6, 1.0),
            "split": draw.uniform(0.2, 0.8),
            "frictions": [_exponential(draw, *FRICTIONS, scale=0.1) for _ in range(2)],
            "densities": draw.shuffled([draw.uniform(350, 550), draw.uniform(850, 1150)]),
            "wall_friction": draw.uniform(3.5, 5.0),
        }

    @staticmethod
    def draw_episode(draw: Draws, drawn: Drawn) -> Drawn:
        return {"bearing": draw.uniform(-MOST_BEARING, MOST_BEARING)}

    def build(self, scene: SceneBuilder) -> None:
        drawn, turn = self.drawn, (0, 0, self.drawn["bearing"])
        lane = scene.body("lane", euler=turn)
        add_table(scene, (0.48, 0, TABLE), (0.36, 0.66), parent=lane)
        self._add_slot(scene, lane)
        start = START * math.cos(turn[2]), START * math.sin(turn[2]), TABLE + HEIGHT / 2
        block = scene.body("block", start, free=True, euler=turn)
        edges = [drawn["width"] * (share - 0.5) for share in (0, drawn["split"], 1)]
        for part, hues in enumerate(((0.52, 0.62), (0.95, 1.03))):
            scene.box(
                block,
                (DEPTH / 2, (edges[part + 1] - edges[part]) / 2, HEIGHT / 2),
                (0, (edges[part + 1] + edges[part]) / 2, 0),
                scene.material(f"part{part}", scene.tint(0.6, 0.85, hues), "plaster"),
                density=drawn["densities"][part] * drawn["mass"],
                friction=self.frictions()[part],
                priority=1,  # or the table's greater friction would count
            )

    def start(self) -> None:
        self.lane, self.block, self.rests = self.body("lane"), self.body("block"), DwellTimer(self, 0.5)
        half = np.array([DEPTH, self.drawn["width"], HEIGHT]) / 2
        self.corners = half * list(itertools.product((1, -1), repeat=3))

    def grade(self) -> None:
        x, y, z = self.lane.to_local(self.block.pos).tolist()
        entered = MOUTH < x < BACK and abs(y) < self._half_slot and z < TABLE + WALL_HEIGHT
        self.points = 50 * min((x - MOUTH) / (START + LEAST_TRAVEL - MOUTH), 1) if entered else 0
        if z < TABLE - DEPTH:
            self.lose("the block fell off the table")
        elif self.rests.update(x - START >= LEAST_TRAVEL and self._inside() and self.block.slower_than(*AT_REST)):
            self.win("the block is in the slot", 50 + float(np.interp(self.seconds, (QUICK, SLOW), (50, 0))))

    def task_state(self) -> dict[str, Any]:
        corners, x = self._corners_in_lane(), float(self.lane.to_local(self.block.pos)[0])
        return {
            "frictions": self.frictions(),
            "clearance": self._half_slot - float(np.abs(corners[:, 1]).max()),
            "contact_force": float(self.touch("block", "slot").force),
            "depth": x - MOUTH,
            "travel": x - START,
            "inserted": self._inside(),
        }

    def landmarks(self) -> Mapping[str, Point]:
        return {"goal": self.lane.to_world((START + TRAVEL, 0, TABLE + HEIGHT / 2)).tolist()}

    def frictions(self) -> list[float]:
        """Of the right and the left part, in this episode."""
        factors = self.drawn["right_friction"], self.drawn["left_friction"]
        return [float(np.clip(own, *FRICTIONS)) for own in np.multiply(self.drawn["frictions"], factors)]

    @property
    def _half_slot(self) -> float:
        return float(self.drawn["width"] + CLEARANCE) / 2

    def _inside(self) -> bool:
        low, high = (MOUTH, -self._half_slot, TABLE), (BACK, self._half_slot, TABLE + WALL_HEIGHT)
        corners = self._corners_in_lane()
        return bool((corners + SLACK >= low).all() and (corners - SLACK <= high).all())

    def _corners_in_lane(self) -> Vector:
        return self.lane.to_local(self.block.to_world(self.corners))

    def _add_slot(self, scene: SceneBuilder, lane: Any) -> None:
        slot, half, up = scene.body("slot", (MOUTH, 0, TABLE), parent=lane), self._half_slot, WALL_HEIGHT / 2
        rubber = scene.material("rubber", (0.24, 0.25, 0.27), "speckle", 0.2)
        scene.box(slot, (WALL / 2, half + WALL, up), (SLOT_DEPTH + WALL / 2, 0, up), rubber)
        for side in (1, -1):
            place = SLOT_DEPTH / 2, side * (half + WALL / 2), up
            scene.box(
                slot, (SLOT_DEPTH / 2, WALL / 2, up), place, rubber, friction=self.drawn["wall_friction"], priority=2
            )
        scene.box(slot, (DEPTH / 2, half, 0.0004), (SLOT_DEPTH - DEPTH / 2, 0, 0), (0.45, 0.75, 0.45), solid=False)


def _exponential(draw: Draws, low: float, high: float, scale: float) -> float:
    """From the exponential distribution that starts at `low`, cut off at `high`."""
    share = draw.source.random() * (1 - math.exp((low - high) / scale))
    return round(low - scale * math.log(1 - share), DECIMALS)


TASK = BoxInsertion
