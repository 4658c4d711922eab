"""The viewer and the keyboard, in real windows on a virtual display."""

import os
import re
import signal
import subprocess
from contextlib import closing

import numpy as np
import pygame
import pytest
from PIL import ImageGrab

from simwire_harness.windows.window import Scene, Window
from tests.node.families.toy.test_toy import TOYS
from tests.support import (
    TOKEN,
    descendants,
    events_of,
    finish,
    serve,
    simwire,
    start,
    summary_of,
    wait_until,
    write_policy,
)

# This track draws no goal pool, so a node starts soonest.
REACH = ["--track", "lerobot", "--tasks", "reach-v3", "--renderer", "raster", "--evidence", "video"]
NO_DISPLAY = {"DISPLAY": "", "WAYLAND_DISPLAY": "none", "SDL_VIDEODRIVER": ""}
WAITING = """
import os, time

class Policy:
    def act(self, observation, info):
        while not os.path.exists("go"):
            time.sleep(0.02)
        return [0, 0, 0, 0]
"""


class Display:
    def __init__(self, name):
        self.name = name
        self.env = {"DISPLAY": name, "SDL_VIDEODRIVER": "x11"}

    def xdotool(self, *words):
        command = ["xdotool", *words]
        return subprocess.run(command, env=os.environ | self.env, capture_output=True, text=True, timeout=300).stdout

    def wait_for(self, caption):
        """There is no window manager, so the window is given the keyboard here."""
        find = ["search", "--sync", "--onlyvisible", "--class", "simwire"]
        wait_until(lambda: re.search(caption, self.xdotool(*find, "getwindowname")))
        self.xdotool(*find, "windowfocus")

    def shows(self, image):
        """Whether the screen holds these very pixels."""
        screen = np.asarray(ImageGrab.grab(xdisplay=self.name))
        height, width, _ = image.shape
        row, column = divmod(screen.tobytes().find(image[height // 2].tobytes()) // 3, screen.shape[1])
        return np.array_equal(screen[row - height // 2 :, column:][:height, :width], image)


@pytest.fixture(scope="module")
def display():
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "800x720x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield Display(f":{server.stdout.readline().strip()}")
        finally:
            server.terminate()


@pytest.mark.sweep
def test_viewer_shows_the_policys_image_and_no_node_waits_for_it(display, tmp_path):
    with serve(*REACH, "--episodes", "1", "--output-dir", tmp_path) as node, node.actor() as actor:
        viewer = start("view", "--connect", node.endpoint, env={"RSI_SIM_SERVER_TOKEN": TOKEN, **display.env})
        try:
            display.wait_for("simwire view")
            actor.reset()
            image = actor.step([[-1, 0, 0, 0]] * 3)["observation"]["images"]["corner4"]
            wait_until(lambda: display.shows(image))
            viewer.send_signal(signal.SIGSTOP)
            image = actor.step([[0, 0, -1, 0]] * 150)["observation"]["images"]["corner4"]  # more than all queues hold
            assert not display.shows(image)
            actor.step([0, 0, 1, 0])
            viewer.send_signal(signal.SIGCONT)

            def caught_up():
                latest = actor.step([0, 0, 1, 0])["observation"]["images"]["corner4"]
                return any(display.shows(latest) for _ in range(20))

            wait_until(caught_up)
            display.xdotool("key", "q")
            finish(viewer)
        finally:
            viewer.kill()
        steps = actor.stop()["step"]
    assert summary_of(tmp_path)["episodes"][0]["frames"] == len(events_of(tmp_path, kind="frame")) == steps + 1


def test_keys_become_recorded_actions_and_escape_ends_the_run(display, tmp_path):
    teleop = start("teleop", *REACH, "--episodes", "3", "--output-dir", tmp_path, env=display.env)
    try:
        display.wait_for("episode 1, control 0")
        taps = [["key", "Right"], ["key", "shift+Up"], ["keydown", "f", "key", "s", "keyup", "f"], ["key", "d"]]
        display.xdotool(*(word for tap in taps for word in tap), "key", "space")
        display.wait_for("episode 1, control 19")
        display.xdotool("keydown", "Left")
        display.wait_for("episode 1, control (2[2-9]|[3-9][0-9]|[0-9]{3})")
        display.xdotool("keyup", "Left", "key", "Return")
        display.wait_for("episode 2, control 0")
        display.xdotool("key", "Escape")
        assert "UNSCORED" in finish(teleop, status=1)
    finally:
        teleop.terminate()
    actions = [event["action"] for event in events_of(tmp_path, kind="native_start") if event["call"] == "control"]
    tapped = [[0.4, 0, 0, -1], [0, 1, 0, -1], [0, 0, -0.1, -1], [0, 0, 0, -1], *[[0, 0, 0, 1]] * 15]
    assert np.allclose(actions, tapped + [[-0.4, 0, 0, 1]] * max(len(actions) - len(tapped), 3))
    ends = [row["end_reason"] for row in summary_of(tmp_path)["episodes"]]
    assert ends == ["stop", "infrastructure_error", "not_attempted"]


def test_eval_opens_a_viewer_and_outlives_it(display, tmp_path):
    gate = tmp_path / "go"
    options = ["--episodes", "1", "--max-steps", "5", "--state-only-smoke", "--view", "--output-dir", "run"]
    run = start("eval", "--policy", write_policy(tmp_path, WAITING), *REACH, *options, cwd=tmp_path, env=display.env)
    try:
        display.wait_for("simwire view")
        assert descendants(run, "viewer:main")
        display.xdotool("key", "Escape", "q")
        wait_until(lambda: not descendants(run, "viewer:main"))
    finally:
        gate.touch()
    finish(run)
    assert summary_of(tmp_path / "run")["episodes"][0]["controls"] == 5


def test_space_pauses_a_run_and_escape_twice_ends_it_with_no_outcome(display, tmp_path):
    policy = write_policy(tmp_path, WAITING.replace("[0, 0, 0, 0]", "[0, 0]"))
    options = ["--track", "toy", "--tasks", "nudge", "--renderer", "raster", "--view", "--output-dir", "run"]
    run = start("eval", "--policy", policy, *options, cwd=tmp_path, env=display.env | TOYS)
    try:
        display.wait_for("simwire view")
        display.xdotool("key", "space", "Tab")
        display.wait_for("outside")
        (tmp_path / "go").touch()
        display.wait_for("paused")
        display.xdotool("key", "Escape", "Escape")
        assert "--continue" in finish(run, status=1)
    finally:
        run.terminate()
    row = summary_of(tmp_path / "run")["episodes"][0]
    assert (row["end_reason"], row["controls"]) == ("infrastructure_error", 0)


def test_with_dev_keys_choose_the_episode_the_instance_and_the_task_and_reset(display, tmp_path):
    options = ["--track", "games", "--dev", "--renderer", "raster", "--output-dir", tmp_path]
    teleop = start("teleop", *options, env=display.env | TOYS)
    try:
        display.wait_for("nudge, instance 0, episode 0, control 0")
        for key, place in (
            ("n", "nudge, instance 0, episode 1, control 0"),
            ("o", "nudge, instance 1, episode 1, control 0"),
            ("Right", "nudge, instance 1, episode 1, control 1"),
            ("BackSpace", "nudge, instance 1, episode 1, control 0"),
            ("p", "nudge, instance 1, episode 0, control 0"),
            ("Next", "tour, instance 1, episode 0, control 0"),
            ("i", "tour, instance 0, episode 0, control 0"),
        ):
            display.xdotool("key", key)
            display.wait_for(place)
        display.xdotool("key", "Escape")
        finish(teleop)
    finally:
        teleop.terminate()
    assert "Verified: 7 episodes" in simwire("verify", tmp_path, env=TOYS)
    (action,) = filter(None, (event["action"] for event in events_of(tmp_path, "nudge-3", "native_start")))
    assert np.allclose(action, [0.8, 0])


def test_a_digit_shows_one_camera_and_a_long_instruction_scrolls(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    images = {name: np.full((48, 64, 3), level, np.uint8) for name, level in (("head", 100), ("wrist", 200))}
    scene = Scene("title", " ".join(map(str, range(500))), images)

    def screen(*scancodes):
        for scancode in scancodes:
            pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=0, scancode=scancode))
        list(window.happenings())
        window.draw(scene)
        return pygame.surfarray.array3d(pygame.display.get_surface())

    def shown(pixels):
        return [
            name for name, image in images.items() if (abs(pixels - image[0, 0].astype(int)) < 4).all(2).sum() > 5000
        ]

    with closing(Window("test")) as window:
        assert [shown(screen(*keys)) for keys in ([], [pygame.KSCAN_2], [pygame.KSCAN_KP_1], [pygame.KSCAN_0])] == [
            ["head", "wrist"],
            ["wrist"],
            ["head"],
            ["head", "wrist"],
        ]
        views = [screen()]
        for lines in (100, 1, -100):
            window.scroll(lines)
            views.append(screen())
    top, end, past_the_end, back = views
    assert (top != end).any() and (end == past_the_end).all() and (top == back).all()


def test_teleop_is_never_scored_and_needs_a_display(tmp_path):
    assert "never scored" in simwire("teleop", "--profile", "me", status=2, cwd=tmp_path)
    assert "DISPLAY" in simwire("teleop", status=1, cwd=tmp_path, env=NO_DISPLAY)
    assert not list(tmp_path.iterdir())


def test_two_arms_turn_take_turns_and_keep_their_grips(display, tmp_path):
    options = ["--track", "games", "--tasks", "tour", "--renderer", "raster", "--output-dir", tmp_path]
    teleop = start("teleop", *options, env=display.env | TOYS)
    try:
        display.wait_for("episode 1, control 0")
        display.xdotool("key", "j", "shift+e", "Tab", "z", "w", "space")
        display.wait_for("episode 2, control 0")
        display.xdotool("key", "Escape")
        finish(teleop, status=1)
    finally:
        teleop.terminate()
    wanted = np.zeros((6, 14))
    wanted[:, 12:], wanted[0, 5], wanted[1, 4], wanted[2, 8], wanted[3:, 13] = -1, 0.4, 1, 0.2, 1
    events = events_of(tmp_path, "tour-0", "native_start")
    assert np.allclose([event["action"] for event in events if event["call"] == "control"], wanted)
