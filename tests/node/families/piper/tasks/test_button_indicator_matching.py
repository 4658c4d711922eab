"""The buttons' grader: a near miss for each rule, and the cheats of pressing all, holding on, and stopping early."""

import pytest

from simwire_node.families.piper.tasks.button_indicator_matching import LIT
from simwire_node.families.piper.workbench.play import begin
from tests.node.families.piper.support import idle, verdict

NAME, WIRING, MARKS = "button_indicator_matching", [1, 2, 0], ["B", "red", "3"]
RIGHT, WRONG = 2, 0  # for lamp 0


def panel(asked=(0,) * 5, wiring=WIRING):
    return begin(NAME, wiring=wiring, lamp_marks=MARKS, asked=list(asked))


def hold(task, seconds, *buttons, depth=0.005):
    """Push these buttons, and no others, with the force that keeps them this deep."""
    for index, button in enumerate(task.buttons):
        button.place(depth * (index in buttons))
        task.data.joint(button.name).qfrc_applied = (500 * (depth + 0.0024) - 0.196) * (index in buttons)
    return idle(task, seconds)


def lit(task):
    return [lamp for lamp in range(3) if task.model.geom(f"lamp{lamp}").rgba.tolist() == pytest.approx(LIT)]


def test_a_button_lights_its_lamp_while_it_is_over_three_millimetres_down():
    task = panel()
    assert (lit(hold(task, 1, RIGHT, WRONG, depth=0.0029)), task.results) == ([], [])
    assert lit(hold(task, 0.05, RIGHT, depth=0.0031)) == [0]
    assert (lit(hold(task, 0.05, WRONG, depth=0.0031)), task.results) == ([1], [False])
    assert lit(hold(task, 0.05)) == []


def test_the_right_button_must_be_held_for_half_a_second_without_a_break():
    task = panel()
    assert hold(hold(hold(task, 0.45, RIGHT), 0.05), 0.45, RIGHT).results == []
    assert hold(task, 0.05, RIGHT).results == [True]


def test_a_press_that_is_held_on_or_that_wavers_counts_once():
    task = hold(panel(), 2, RIGHT)
    assert hold(hold(task, 0.1, RIGHT, depth=0.002), 1, RIGHT).results == [True]
    assert hold(hold(hold(task, 1, WRONG), 0.1, WRONG, depth=0.002), 1, WRONG).results == [True, False]


def test_pressing_every_button_is_wrong():
    assert hold(panel(), 1, 0, 1, 2).results == [False]


def test_a_round_lapses_after_its_own_24_seconds():
    task = hold(panel(), 0.5, RIGHT)
    assert hold(hold(task, 23.55), 0.4, RIGHT).results == [True]
    assert hold(task, 1, RIGHT).results == [True, False]


@pytest.mark.parametrize(("wrong", "points"), [(0, 100), (1, 60), (2, 20), (3, 0)])
def test_the_sum_is_clamped_only_at_the_end(wrong, points):
    task = panel()
    for button in [WRONG] * wrong + [RIGHT] * (5 - wrong):
        hold(hold(task, 0.5, button), 0.05)
    assert verdict(task) == (points, not wrong, f"{5 - wrong} of the 5 rounds were right")


def test_the_rewards_are_signed_and_their_sum_is_not_clamped():
    task, rewards, sums = panel(), [], []
    for button in (WRONG, WRONG, RIGHT):
        hold(task, 0, button)
        rewards += [task.step([0] * 12 + [-1, -1]).reward for _ in range(10)]
        sums.append(hold(task, 0.05).feedback)
    assert [reward for reward in rewards if reward] == [-0.2, -0.2, 0.2]
    assert sums == [{"score": 0, "raw_score": raw} for raw in (-20, -40, -20)]


def test_stopping_early_avoids_no_lapse():
    task = panel()
    for _ in range(4):
        hold(hold(task, 0.5, RIGHT), 0.05)
    assert verdict(task) == (60, False, None)


def test_each_round_names_its_lamp_and_nothing_shows_the_wiring():
    task, rewired = panel((1, 2, 0, 0, 0)), panel((1, 2, 0, 0, 0), wiring=[0, 1, 2])
    assert task.instruction == f"{task.INSTRUCTION} Round 1 of 5: light the lamp that is marked red."
    assert (task.model_sha256(), task.feedback) == (rewired.model_sha256(), rewired.feedback)
    assert task.geometry()["task_state"].items() >= {"wiring": WIRING, "target_lamp": 1, "target_button": 0}.items()
    assert hold(task, 0.05, RIGHT).round[1:] == ("Round 2 of 5: light the lamp that is marked 3.", 1)
