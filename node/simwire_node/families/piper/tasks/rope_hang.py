"""Rope hang: catch an uneven rope as it slides off a slippery bar, and leave it hanging in balance."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import mujoco
import numpy as np

from simwire_node.families.piper.physics.handles import Vector
from simwire_node.families.piper.rules import SteadyTimer
from simwire_node.families.piper.scene.builder import ORIGIN, Point, SceneBuilder
from simwire_node.families.piper.scene.parts import STEEL, add_post
from simwire_node.families.piper.scene.room import Room
from simwire_node.families.piper.set_ups import SINGLE, Gains, HeadCamera
from simwire_node.families.piper.task import PiperTask

BAR, BAR_RADIUS, BAR_LENGTH = (0.72, 0.0, 1.0), 0.02, 0.6
LINKS, LINK_LENGTH, ROPE_RADIUS = 40, 0.025, 0.012
MASSES = tuple(0.097 if link in (35, 36) else (0.012, 0.024, 0.036, 0.018, 0.03)[link % 5] for link in range(LINKS))
"""From the end that starts nearer the robot. The links lie more snugly on the bar at one place in every link's length,
and these masses balance at such a place. With masses that balance between two, the rope never comes to rest."""
ENDS_BELOW, OPEN_BY, CLEAR_BY, MOST_SLIP, MOST_CREEP = 0.06, 0.08, 0.12, 0.01, 0.002  # m, and the last m/s

_FRICTION, _BENDING_DAMPING = 0.005, 0.004
_MIDDLE, _WHITE = LINKS // 2, (0.95, 0.92, 0.82)


class RopeHang(PiperTask):
    INSTRUCTION = (
        "The rope is heavier at one end, and is sliding off the slippery bar. Catch it, pull it until it balances, "
        "then open the gripper to 8 cm and draw it back 12 cm from the rope. The rope must hang still on the bar alone "
        "for 5 seconds, with an end on each side and at least 6 cm below it. It must not touch the floor."
    )
    SET_UP = replace(SINGLE, head=HeadCamera((0.25, -0.75, 0.3), 20.0, fovy=55.0, yaw=64.0))
    """From the usual place, one strand hides the other."""
    HZ, SECONDS = 50, 180
    GAINS = Gains(move=0.1, turn=0.2, stiffness=300, damping_ratio=1)
    ROOM = Room(
        x=(-3.5, 4), lit=(0.6, 0, 0.6), shadow_reach=2.0, outside_from=(1.45, -1.05, 1.3), outside_at=(0.5, 0, 0.8)
    )

    def build(self, scene: SceneBuilder) -> None:
        ends = (0, -BAR_LENGTH / 2, 0), (0, BAR_LENGTH / 2, 0)
        chrome = scene.material("bar", STEEL, specular=0.6)
        scene.capsule(scene.body("bar", BAR), BAR_RADIUS, *ends, chrome, friction=_FRICTION)
        posts, paint = scene.body("posts", BAR), scene.tint(0.5, 0.45)
        for end in ends:
            add_post(scene, posts, BAR[2], end, 0.014)
            scene.box(posts, (0.03, 0.025, 0.03), end, paint)
        _add_rope(scene)
        # It is implicit in the joints' damping too, and several times quicker on a long chain.
        scene.spec.option.integrator = mujoco.mjtIntegrator.mjINT_EULER

    def arrange(self) -> None:
        self.right.place((0, 1.9, -0.65, -1.1, 0, 0))  # facing the rope, which does not wait
        self.drape(_MIDDLE * LINK_LENGTH)

    def start(self) -> None:
        self._knot_sites = np.array([self.model.site(f"knot{knot}").id for knot in range(LINKS + 1)])
        self.hangs, self.on_top = SteadyTimer(self, 5, drift=MOST_SLIP), self._length_to_top(self.knots())

    def grade(self) -> None:
        if self.touch("rope", "floor").ever:
            self.lose("the rope touched the floor")
            return
        knots = self.knots()
        before, self.on_top = self.on_top, self._length_to_top(knots)
        still = abs(self.on_top - before) * self.HZ <= MOST_CREEP
        if self.hangs.update(still and self._hangs_alone(knots) and self._hand_is_clear(knots), self.on_top):
            self.win("the rope hangs in balance")

    def task_state(self) -> dict[str, Any]:
        knots = self.knots()
        return {
            "length_to_top": self.on_top,
            "hangs_alone": self._hangs_alone(knots),
            "hand_is_clear": self._hand_is_clear(knots),
        }

    def landmarks(self) -> Mapping[str, Point]:
        knots = self.knots()
        return {"goal": BAR, "light_end": knots[0].tolist(), "heavy_end": knots[-1].tolist()}

    def knots(self) -> Vector:
        """Where the rope's ends and the joints between its links are, in order from the light end."""
        knots: Vector = self.data.site_xpos[self._knot_sites]
        return knots

    def drape(self, near: float) -> None:
        """Lay the rope over the bar, with this length of it on the robot's side: at the start, and in tests."""
        reach = BAR_RADIUS + ROPE_RADIUS
        bend = 2 * math.atan(LINK_LENGTH / 2 / reach)
        slopes = np.clip((np.arange(LINKS) + 0.5 - near / LINK_LENGTH) * bend, -math.pi / 2, math.pi / 2)
        for link in range(LINKS):
            if link != _MIDDLE:
                self.data.joint(f"link{link}_y").qpos = slopes[link] - slopes[link + (1 if link < _MIDDLE else -1)]
        along, out = (np.stack([np.cos(turn), 0 * turn, -np.sin(turn)], 1) for turn in (slopes, slopes - math.pi / 2))
        top = int(np.abs(slopes).argmin())
        knots = LINK_LENGTH * np.cumsum([ORIGIN, *along], axis=0)
        knots += BAR + reach * out[top] - (knots[top] + knots[top + 1]) / 2
        self.body("rope").place(knots[_MIDDLE], (math.cos(slopes[_MIDDLE] / 2), 0, math.sin(slopes[_MIDDLE] / 2), 0))

    @staticmethod
    def _length_to_top(knots: Vector) -> float:
        """Along the rope, from its light end to where it first passes over the bar. 0 if it does not."""
        x, above = knots[:, 0] - BAR[0], knots[:, 2] > BAR[2]
        for link in np.flatnonzero(((x[:-1] < 0) != (x[1:] < 0)) & above[:-1] & above[1:]):
            return float(LINK_LENGTH * (link + x[link] / (x[link] - x[link + 1])))
        return 0.0

    def _hangs_alone(self, knots: Vector) -> bool:
        (x, _, z), (other_x, _, other_z) = (knots[[0, -1]] - BAR).tolist()
        alone = self.touch("rope", "bar").ever and not self.touch("rope", but=("rope", "bar")).ever
        return bool(alone and x * other_x < 0 and max(z, other_z) <= -ENDS_BELOW)

    def _hand_is_clear(self, knots: Vector) -> bool:
        gap = math.sqrt(np.square(knots - self.right.pos).sum(axis=1).min()) - ROPE_RADIUS
        return self.right.opening >= OPEN_BY and gap >= CLEAR_BY


def _add_rope(scene: SceneBuilder) -> None:
    """Two chains of links from the free body `rope`, a middle link. Its stripes show nothing of the masses."""
    hue = scene.looks.uniform(0, 1)
    stripes = [scene.tint(0.8, 0.75, (hue + quarter / 4,) * 2) for quarter in range(4)]

    def dress(body: Any, link: int, side: int) -> None:
        end, colour = (side * LINK_LENGTH, 0, 0), _WHITE if link // 2 % 2 else stripes[4 * link // LINKS]
        scene.capsule(body, ROPE_RADIUS, ORIGIN, end, colour, mass=MASSES[link], friction=_FRICTION)
        body.add_site(name=f"knot{link + (side > 0)}", pos=end, group=4)

    rope = scene.body("rope", BAR, free=True)
    rope.add_site(name=f"knot{_MIDDLE}", group=4)
    dress(rope, _MIDDLE, 1)
    for side, links in ((-1, range(_MIDDLE - 1, -1, -1)), (1, range(_MIDDLE + 1, LINKS))):
        body = rope
        for link in links:
            body = scene.body(f"link{link}", (0 if link == _MIDDLE - 1 else side * LINK_LENGTH, 0, 0), parent=body)
            for name, axis in (("y", (0, 1, 0)), ("z", (0, 0, 1))):
                scene.hinge(body, axis, name=f"link{link}_{name}", damping=_BENDING_DAMPING)
            dress(body, link, side)


TASK = RopeHang
