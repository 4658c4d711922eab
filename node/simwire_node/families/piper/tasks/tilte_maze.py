"""Tilt maze: work a joystick that tilts a maze, and roll a ball to the far corner without entering a yellow zone."""

import math
import re
from collections.abc import Mapping
from typing import Any

from simwire_node.families.piper.draws import Drawn, Draws
from simwire_node.families.piper.scene.builder import ORIGIN, Point, SceneBuilder
from simwire_node.families.piper.scene.parts import CHARCOAL, STEEL, add_post
from simwire_node.families.piper.scene.room import Room
from simwire_node.families.piper.set_ups import Gains
from simwire_node.families.piper.task import PiperTask

PLAN = (
    "#############",
    "#Y#     #..G#",
    "# ### ###.###",
    "#.......#.#Y#",
    "#.# ###.#.# #",
    "#.# #Y#.#...#",
    "#.### #.###.#",
    "#.....#.# #.#",
    "# ###.#.# #.#",
    "#   #.#.....#",
    "#####.### ###",
    "#S.... Y#   #",
    "#############",
)
"""As the robot sees it. Cells have odd rows and columns. Dots mark the one route from S to G, and Y a yellow zone."""
Cell = tuple[int, int]

MAZE, PITCH, WALL, WALL_HEIGHT, BALL_RADIUS = (0.22, -0.34, 1.08), 0.055, 0.01, 0.018, 0.0122
STICK, STICK_LENGTH, KNOB_RADIUS = (0.40, 0.10, 0.74), 0.12, 0.018
MOST_STICK, MOST_TILT = math.radians(25), math.radians(6)
PENALTY, MOST_PENALTIES = 20, 4
_MIDDLE, _AXES = len(PLAN) // 2, {"x": (1, 0, 0), "y": (0, 1, 0)}
_BOUNCE_RATE = 150.0  # rad/s: of the spring between the ball and a wall


def cells(marks: str) -> list[Cell]:
    return [(row, column) for row, line in enumerate(PLAN) for column, mark in enumerate(line) if mark in marks]


def centre(cell: tuple[float, float]) -> tuple[float, float]:
    """In the maze's own frame."""
    return (_MIDDLE - cell[0]) * PITCH / 2, (_MIDDLE - cell[1]) * PITCH / 2


def _trace_route() -> list[Cell]:
    route, rest = cells("S"), cells(".G")
    while rest:
        rest.remove(step := min(rest, key=lambda cell: math.dist(cell, route[-1])))
        route.append(step)
    return route[::2]


ROUTE, ZONES = _trace_route(), cells("Y")


class TiltMaze(PiperTask):
    INSTRUCTION = (
        "Use the joystick to tilt the maze, which slopes down the way that the stick leans. Roll the ball to the green "
        "cell in the far corner. You earn the share of the route that the ball has covered, less 20 points each time "
        "that it enters a yellow zone, up to four times. Do not touch the maze or the ball."
    )
    SECONDS = 600
    GAINS = Gains(move=0.03, turn=0.25, stiffness=200, damping_ratio=1)
    ROOM = Room(lit=(0.3, -0.1, 0.95), shadow_reach=0.9, outside_from=(1.0, -0.65, 1.7), outside_at=(0.24, -0.12, 0.98))

    @staticmethod
    def draw_instance(draw: Draws) -> Drawn:
        """`gain` is the maze's tilt for each unit of the stick's."""
        return {
            "gain": draw.uniform(0.1, 0.4),
            "ball_mass": draw.uniform(0.009, 0.013, 6),
            "floor_friction": draw.uniform(0.025, 0.07),
            "wall_friction": draw.uniform(0.015, 0.055),
            "bounce": draw.uniform(0.65, 0.88),
        }

    def build(self, scene: SceneBuilder) -> None:
        self._add_joystick(scene)
        self._add_maze(scene)
        x, y = centre(ROUTE[0])
        ball = scene.body("ball", (MAZE[0] + x, MAZE[1] + y, MAZE[2] + BALL_RADIUS), free=True)
        scene.sphere(ball, BALL_RADIUS, ORIGIN, (0.9, 0.1, 0.08), mass=self.drawn["ball_mass"])

    def start(self) -> None:
        self.ball, self.maze = self.body("ball"), self.body("maze")
        self.furthest = self.entries = 0
        self.zone: Cell | None = None

    def grade(self) -> None:
        x, y, _ = self.maze.to_local(self.ball.pos).tolist()
        cell = _MIDDLE - 1 - 2 * math.floor(x / PITCH), _MIDDLE - 1 - 2 * math.floor(y / PITCH)
        if cell in ROUTE:
            self.furthest = max(self.furthest, ROUTE.index(cell))
        if cell in ZONES and cell != self.zone:
            self.zone, self.entries = cell, self.entries + 1
        elif self.zone and math.dist((x, y), centre(self.zone)) > PITCH / 2 + BALL_RADIUS:
            self.zone = None  # only once the whole ball is out, so that wavering on the edge is one entry
        self.points = max(100 * self.furthest / (len(ROUTE) - 1) - PENALTY * min(self.entries, MOST_PENALTIES), 0)
        if self.touch(("maze", "ball"), "robot").ever:
            self.lose("the robot touched the maze or the ball")
        elif cell == ROUTE[-1]:
            self.win("the ball reached the goal", self.points)

    def task_state(self) -> dict[str, Any]:
        hidden = {name: self.drawn[name] for name in ("gain", "floor_friction", "wall_friction", "bounce")}
        return {**hidden, "route_share": self.furthest / (len(ROUTE) - 1), "zone_entries": self.entries}

    def landmarks(self) -> Mapping[str, Point]:
        places = {"goal": ROUTE[-1], **{f"yellow_zone{index}": zone for index, zone in enumerate(ZONES)}}
        return {name: self.maze.to_world((*centre(cell), 0)).tolist() for name, cell in places.items()}

    def _add_joystick(self, scene: SceneBuilder) -> None:
        """Springs bring it upright."""
        console = scene.body("console", STICK)
        scene.box(console, (0.06, 0.06, 0.02), (0, 0, -0.03), scene.material("console", scene.tint(0.35, 0.6)))
        scene.sphere(console, 0.025, (0, 0, -0.004), CHARCOAL, solid=False)
        add_post(scene, console, STICK[2] - 0.05, (0, 0, -0.05))
        stick = scene.body("stick", STICK)
        for name, axis in _AXES.items():
            spring = {"stiffness": 0.15, "damping": 0.02, "armature": 0.0005, "solref_limit": (0.004, 1)}
            scene.hinge(stick, axis, name=f"stick_{name}", range=(-MOST_STICK, MOST_STICK), **spring)
        scene.capsule(stick, 0.006, (0, 0, 0.01), (0, 0, STICK_LENGTH), STEEL, mass=0.02)
        scene.sphere(stick, KNOB_RADIUS, (0, 0, STICK_LENGTH), (0.1, 0.3, 0.85), mass=0.02)

    def _add_maze(self, scene: SceneBuilder) -> None:
        """A servo turns it about each of its axes, by `gain` times the stick's angle and up to `MOST_TILT`."""
        pedestal = scene.body("pedestal", MAZE)
        add_post(scene, pedestal, MAZE[2] - 0.05, (0, 0, -0.05))
        scene.sphere(pedestal, 0.032, (0, 0, -0.04), CHARCOAL, solid=False)
        maze, half = scene.body("maze", MAZE, gravcomp=1), (_MIDDLE * PITCH + WALL) / 2
        for name, axis in _AXES.items():
            scene.hinge(maze, axis, name=f"maze_{name}", damping=8, armature=0.05)
            scene.servo(f"maze_{name}", 300, ctrlrange=(-MOST_TILT, MOST_TILT))
            scene.follow(f"maze_{name}", f"stick_{name}", self.drawn["gain"])
        board = scene.material("board", (0.95, 0.93, 0.88), "plaster", specular=0)
        scene.box(maze, (half, half, 0.006), (0, 0, -0.006), board, friction=self.drawn["floor_friction"], priority=1)
        for cell in cells("YG"):
            colour = (1, 0.85, 0) if cell in ZONES else (0.1, 0.75, 0.25)
            scene.box(maze, (PITCH / 2, PITCH / 2, 0.0004), (*centre(cell), 0), colour, solid=False)
        self._add_walls(scene, maze)

    def _add_walls(self, scene: SceneBuilder, maze: Any) -> None:
        """One box for each straight run. Its damping ratio is that of a spring which returns `bounce` of a speed."""
        loss = -math.log(self.drawn["bounce"])
        damping = 2 * _BOUNCE_RATE * loss / math.hypot(math.pi, loss)
        contact = {"solref": (-(_BOUNCE_RATE**2), -damping), "friction": self.drawn["wall_friction"], "priority": 1}
        wood = scene.material("maze_wall", scene.tint(0.55, 0.5, (0.05, 0.1)), "wood", 0.3)
        for order, lines in ((1, PLAN), (-1, ["".join(column) for column in zip(*PLAN, strict=True)])):
            for index, line in enumerate(lines):
                for run in re.finditer("#{3,}", line):
                    middle = (run.start() + run.end() - 1) / 2
                    x, y = centre((index, middle) if order == 1 else (middle, index))
                    half = (WALL / 2, (len(run[0]) - 1) * PITCH / 4 + WALL / 2)[::order]
                    scene.box(maze, (*half, WALL_HEIGHT / 2), (x, y, WALL_HEIGHT / 2), wood, **contact)


TASK = TiltMaze
