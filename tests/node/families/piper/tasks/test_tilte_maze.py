"""The tilt maze's joystick and grader: a near miss for each rule, and the cheat of pushing the ball by hand."""

import math
from itertools import pairwise

import numpy as np
import pytest

from simwire_node.families.piper.robot.kinematics import pointing
from simwire_node.families.piper.tasks.tilte_maze import BALL_RADIUS, PITCH, PLAN, ROUTE, WALL, ZONES, centre
from simwire_node.families.piper.workbench.play import begin
from tests.node.families.piper.support import Puppet, idle, verdict


@pytest.fixture
def task():
    return begin("tilte_maze")


def put(task, cell, aside=(0, 0), velocity=(0, 0, 0)):
    task.ball.place(task.maze.to_world((*np.add(centre(cell), aside), BALL_RADIUS)), velocity=velocity)
    return verdict(idle(task, 0.05))


def test_the_route_is_open_all_the_way_and_the_maze_has_no_loop_to_shorten_it():
    assert all(math.dist(a, b) == 2 and PLAN[(a[0] + b[0]) // 2][(a[1] + b[1]) // 2] == "." for a, b in pairwise(ROUTE))
    assert sum(mark != "#" for line in PLAN for mark in line) == 36 + 35
    assert pytest.approx(0.34) == 6 * PITCH + WALL


def test_the_furthest_share_of_the_route_is_kept_when_the_ball_rolls_back(task):
    assert put(task, ROUTE[11]) == put(task, ROUTE[3]) == (50, False, None)


def test_a_dead_end_near_the_goal_earns_nothing(task):
    assert put(task, (1, 7)) == (0, False, None)


def test_the_goal_is_reached_when_the_ball_has_its_centre_in_the_cell(task):
    assert put(task, ROUTE[-1], (0, PITCH / 2 + 0.001)) == (pytest.approx(100 * 21 / 22), False, None)
    assert put(task, ROUTE[-1], (0, PITCH / 2 - 0.001)) == (100, True, "the ball reached the goal")


def test_each_of_the_first_four_entries_costs_twenty_and_the_points_stay_above_zero(task):
    points = []
    for _ in range(5):
        put(task, ROUTE[11])
        points.append(put(task, ZONES[-1])[0])
    assert points == [30, 10, 0, 0, 0]
    assert put(task, ROUTE[-1]) == (20, True, "the ball reached the goal")


def test_stopping_short_of_a_zone_is_free_and_wavering_on_its_edge_is_one_entry(task):
    put(task, ROUTE[11])
    beyond_edge = (0.001, -0.001, 0.001, -0.001, BALL_RADIUS + 0.001, -0.001)
    assert [put(task, ZONES[-1], (0, PITCH / 2 + by))[0] for by in beyond_edge] == [50, 30, 30, 30, 30, 10]


@pytest.mark.parametrize(("gain", "tilt"), [(0.1, 2.0), (0.25, 5.0), (0.4, 6.0)])
def test_the_maze_follows_the_stick_by_its_gain_up_to_six_degrees(gain, tilt):
    task = begin("tilte_maze", gain=gain)
    task.model.joint("stick_y").stiffness = task.model.opt.gravity = 0
    task.joint("stick_y").place(math.radians(20))
    assert math.degrees(idle(task, 0.3).joint("maze_y").value) == pytest.approx(tilt, abs=0.01)


@pytest.mark.parametrize("bounce", [0.65, 0.88])
def test_a_wall_returns_the_drawn_share_of_a_speed(bounce):
    task = begin("tilte_maze", bounce=bounce, floor_friction=0.0001)
    put(task, ROUTE[0], velocity=(0, 0.1, 0))
    assert -idle(task, 0.15).ball.velocity[1] / 0.1 == pytest.approx(bounce, abs=0.03)


def test_reaching_into_the_maze_loses_all_that_was_earned(task):
    put(task, ROUTE[11])
    puppet = Puppet(task)
    puppet.run(puppet.right.move_to((0.35, 0, 1.2), pointing(0.6)))
    puppet.run(puppet.right.move_to(np.add(task.ball.pos, (0, 0, 0.1)), pointing(0.6, -0.7)))
    assert task.points == 50
    puppet.run(puppet.right.move_to(task.ball.pos))
    assert verdict(task) == (0, False, "the robot touched the maze or the ball")
