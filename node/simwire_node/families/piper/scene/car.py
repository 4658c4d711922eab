"""A car that carries the robot, its controls, and the furniture of its course, which runs along y."""

from typing import Any

import numpy as np

from simwire_node.families.piper.scene.builder import ORIGIN, SceneBuilder
from simwire_node.families.piper.scene.parts import CHARCOAL, STEEL

DASHBOARD = (0.36, 0.0, 0.7)
"""The middle of its top, in the car's frame."""
KNOB_HEIGHT = 0.1
_WHITE, _RED = (0.95, 0.95, 0.93), (0.85, 0.13, 0.1)


def add_car(scene: SceneBuilder) -> Any:
    """The robot's mount becomes a mocap body, for the task to drive. The camera `outside` rides along behind it."""
    mount, paint = scene.spec.body("mount"), scene.material("car", scene.tint(0.7, 0.7), specular=0.4)
    mount.mocap = True
    car = scene.body("car", parent=mount)
    scene.box(car, (0.68, 0.45, 0.12), (0.04, 0, 0.2), paint)
    scene.box(car, (0.2, 0.4, 0.17), (DASHBOARD[0] + 0.04, 0, 0.49), paint)
    scene.box(car, (0.26, 0.42, 0.02), (DASHBOARD[0] + 0.02, 0, DASHBOARD[2] - 0.02), paint)
    scene.box(car, (0.25, 0.02, 0.001), (DASHBOARD[0] + 0.02, 0, DASHBOARD[2]), _WHITE, solid=False)
    for x, side in ((0.45, 1), (0.45, -1), (-0.4, 1), (-0.4, -1)):
        scene.cylinder(car, 0.17, (x, side * 0.45, 0.17), (x, side * 0.56, 0.17), CHARCOAL, solid=False)
        scene.cylinder(car, 0.09, (x, side * 0.46, 0.17), (x, side * 0.565, 0.17), STEEL, solid=False)
    scene.spec.camera("outside").delete()
    scene.camera(mount, "outside", (-0.7, -0.6, 1.9), (0.75, 0.05, 0.8), 70)
    return car


def add_slider(scene: SceneBuilder, car: Any, name: str, y: float, travel: float, **more: Any) -> None:
    """A knob on the dashboard that slides fore and aft, with marks at its middle and ends. `more` goes to its joint."""
    x, _, z = DASHBOARD
    scene.box(car, (travel + 0.03, 0.045, 0.001), (x, y, z), CHARCOAL, solid=False)
    for along, colour in ((-travel, _RED), (0, _WHITE), (travel, (0.2, 0.8, 0.3))):
        scene.box(car, (0.004, 0.043, 0.002), (x + along, y, z), colour, solid=False)
    scene.box(car, (travel + 0.025, 0.006, 0.004), (x, y, z), STEEL, solid=False)
    slider = scene.body(name, (x, y, z), parent=car)
    scene.slide(slider, (1, 0, 0), range=(-travel, travel), **more)
    scene.box(slider, (0.02, 0.016, 0.008), (0, 0, 0.009), STEEL, solid=False)
    scene.capsule(slider, 0.008, (0, 0, 0.02), (0, 0, KNOB_HEIGHT), STEEL, mass=0.1)
    scene.sphere(slider, 0.02, (0, 0, KNOB_HEIGHT), (1, 0.75, 0.1), mass=0.1)


def add_barrier(scene: SceneBuilder, name: str, west: float, east: float, y: float, thickness: float) -> None:
    """A low wall of red and white blocks, from one x to another."""
    barrier, count = scene.body(name, ((west + east) / 2, y, 0.3)), 7
    half = (east - west) / 2
    scene.box(barrier, (half, thickness / 2, 0.3), ORIGIN, None)
    for index in range(count):
        x, colour = (2 * index + 1 - count) * half / count, _WHITE if index % 2 else _RED
        scene.box(barrier, (half / count, thickness / 2, 0.3), (x, 0, 0), colour, solid=False)


def add_finish_line(scene: SceneBuilder, y: float, half_width: float) -> None:
    """A chequered band on the floor that begins at `y`, and a banner over it."""
    squares = (np.indices((3, 40)).sum(axis=0) % 2 * 220 + 25).astype(np.uint8)
    chequers = scene.picture("chequers", np.dstack([np.kron(squares, np.ones((8, 8), np.uint8))] * 3))
    appearance = scene.body("finish", (0, y, 0))
    scene.box(appearance, (half_width, 0.3, 0.004), (0, 0.3, 0), chequers, solid=False)
    scene.box(appearance, (half_width, 0.25, 0.01), (0, 0.3, 2.25), chequers, xyaxes=(1, 0, 0, 0, 0, 1), solid=False)
