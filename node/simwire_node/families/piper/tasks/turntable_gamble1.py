"""Turntable gamble: push a wheel by its handle, let it coast, and earn the sector that stops at the pointer."""

import math
from collections.abc import Mapping
from typing import Any

from simwire_node.families.piper.draws import Drawn, Draws
from simwire_node.families.piper.rules import DwellTimer
from simwire_node.families.piper.scene.builder import ORIGIN, Colour, Point, SceneBuilder
from simwire_node.families.piper.scene.labels import add_label
from simwire_node.families.piper.scene.parts import CHARCOAL, STEEL, add_post
from simwire_node.families.piper.scene.room import Room
from simwire_node.families.piper.set_ups import Gains
from simwire_node.families.piper.task import PiperTask

WORTH = (0, 8, 12, 20, 32, 48, 80, 100, 80, 48, 32, 20, 12, 8, 8, 4)
"""Of the sectors, in the order in which they pass the pointer when the wheel turns anticlockwise."""
SECTOR = math.tau / len(WORTH)
AXLE, HANDLE_FROM_AXLE, HANDLE_RADIUS, HANDLE_HEIGHT = (0.68, 0.0, 0.70), 0.38, 0.014, 0.08
POINTER = -math.pi / 2
"""Its bearing from the axle. The handle starts at pi, nearest to the robot."""
LEAST_COAST, LEAST_COAST_SECONDS = math.radians(60), 1.0
STARTED, STOPPED, STOP_SECONDS = math.radians(5), 0.005, 0.25
"""Once the wheel has turned `STARTED` rad, it stops by staying under `STOPPED` rad/s for this long."""


class TurntableGamble(PiperTask):
    INSTRUCTION = (
        "Spin the wheel by pushing its green handle, in either direction, and let go. You earn the number that is at "
        "the red pointer when the wheel first stops, so aim for 100. Your last touch must be on the handle alone, and "
        "the wheel must then coast for at least 60 degrees and 1 second before it stops, or you earn nothing."
    )
    SECONDS = 200
    GAINS = Gains(move=0.06, turn=0.08, stiffness=150, damping_ratio=1)
    ROOM = Room(lit=(0.6, 0, 0.7), shadow_reach=1.1, outside_from=(1.4, -1.15, 1.65), outside_at=(0.5, 0, 0.75))

    @staticmethod
    def draw_instance(draw: Draws) -> Drawn:
        """`start` is where the pointer is at first, in sectors."""
        poor = [sector for sector, worth in enumerate(WORTH) if worth <= 12]
        return {
            "inertia": draw.uniform(0.08, 0.15),
            "dry_friction": draw.uniform(0.002, 0.004, 6),
            "damping": draw.uniform(0.002, 0.004, 6),
            "radius": draw.uniform(0.42, 0.45),
            "start": draw.choice(poor) + draw.uniform(0.1, 0.9),
        }

    def build(self, scene: SceneBuilder) -> None:
        drawn, radius = self.drawn, self.drawn["radius"]
        inertia = drawn["inertia"] / 2, drawn["inertia"] / 2 + 1e-6, drawn["inertia"]
        disc = {"explicitinertial": True, "mass": 2 * drawn["inertia"] / radius**2, "ipos": ORIGIN, "inertia": inertia}
        wheel = scene.body("wheel", AXLE, **disc)
        bearing = {"frictionloss": drawn["dry_friction"], "solref_friction": (0.004, 1), "damping": drawn["damping"]}
        scene.hinge(wheel, (0, 0, 1), **bearing)
        scene.cylinder(wheel, radius, (0, 0, -0.025), ORIGIN, CHARCOAL)
        scene.cylinder(wheel, 0.05, ORIGIN, (0, 0, 0.012), STEEL, solid=False)
        for sector in range(len(WORTH)):
            self._paint(scene, wheel, sector)
        handle = scene.body("handle", (-HANDLE_FROM_AXLE, 0, 0), parent=wheel)
        scene.capsule(handle, HANDLE_RADIUS, ORIGIN, (0, 0, HANDLE_HEIGHT), (0.1, 0.5, 0.2), mass=0)
        frame = scene.body("frame", AXLE)
        add_post(scene, frame, AXLE[2] - 0.03, (0, 0, -0.03), 0.04)
        scene.cylinder(frame, 0.02, (0, 0, -0.06), (0, 0, -0.02), STEEL, solid=False)
        add_post(scene, frame, AXLE[2] + 0.01, (0, -radius - 0.07, 0.01), 0.012)
        outline = (0, 0.025 - radius), (0.045, -radius - 0.1), (-0.045, -radius - 0.1)
        scene.hull(frame, [(x, y, z) for x, y in outline for z in (0.008, 0.018)], (0.9, 0.08, 0.08))

    def start(self) -> None:
        self.wheel, self.stopped = self.joint("wheel"), DwellTimer(self, STOP_SECONDS)
        self.by_handle = self.started = False
        self.let_go_at = self.wheel.value, self.seconds

    def grade(self) -> None:
        angle = self.wheel.value
        if self.touch("wheel", "robot").ever:
            self.by_handle = not self.touch("robot", "wheel", but="handle").ever
            self.let_go_at = angle, self.seconds
        self.started |= abs(angle) > STARTED
        if self.stopped.update(self.started and abs(self.wheel.rate) < STOPPED):
            self._grade_stop(abs(angle - self.let_go_at[0]), self.seconds - STOP_SECONDS - self.let_go_at[1])

    def task_state(self) -> dict[str, Any]:
        return {
            "attempted": self.started,
            "by_handle": self.by_handle,
            "coasted": abs(self.wheel.value - self.let_go_at[0]),
            "at_pointer": self._worth(),
        }

    def landmarks(self) -> Mapping[str, Point]:
        """`goal` is the middle of the best sector's rim, which should stop at `pointer`."""
        radius, best = self.drawn["radius"], self._bearing(WORTH.index(100) + 0.5)
        goal = self.body("wheel").to_world(_at(radius, best))
        return {"goal": goal.tolist(), "pointer": (AXLE[0], AXLE[1] - radius, AXLE[2])}

    def _worth(self) -> int:
        """Of the sector that is at the pointer."""
        return WORTH[math.floor(float(self.drawn["start"]) + self.wheel.value / SECTOR) % len(WORTH)]

    def _grade_stop(self, coast: float, seconds: float) -> None:
        worth = self._worth()
        if coast < LEAST_COAST or seconds < LEAST_COAST_SECONDS:
            self.lose("the wheel did not coast far enough after the last touch")
        elif not self.by_handle:
            self.lose("the last push was not on the handle")
        else:
            self.points, self.success = worth, worth == 100
            self.end(f"the wheel stopped at {worth}")

    def _bearing(self, sectors: float) -> float:
        """In the wheel's own frame."""
        return float(POINTER + (self.drawn["start"] - sectors) * SECTOR)

    def _paint(self, scene: SceneBuilder, wheel: Any, sector: int) -> None:
        radius, middle, colour = self.drawn["radius"], self._bearing(sector + 0.5), _colour(WORTH[sector])
        rim = [_at(radius - 0.012, self._bearing(sector + share)) for share in (0.015, 0.5, 0.985)]
        wedge = [(x, y, z) for x, y, _ in (_at(0.015, middle), *rim) for z in (-0.002, 0.001)]
        scene.hull(wheel, wedge, scene.material(f"sector{sector}", colour, specular=0), solid=False)
        axes = *_at(1, middle), *_at(1, middle + math.pi / 2)
        add_label(scene, wheel, str(WORTH[sector]), _at(0.285, middle, 0.0007), 0.07, axes, paper=colour)


def _at(radius: float, bearing: float, z: float = 0.0) -> tuple[float, float, float]:
    return round(radius * math.cos(bearing), 6), round(radius * math.sin(bearing), 6), z


def _colour(worth: int) -> Colour:
    """From pale blue to gold."""
    share = worth / 100
    return 0.5 + 0.5 * share, 0.72 + 0.08 * share, 0.95 - 0.85 * share


TASK = TurntableGamble
