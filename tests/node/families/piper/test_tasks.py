"""What holds for every task in the bank. A task's own rules are tested in tasks/."""

import json
import pkgutil
import re
from collections import Counter

import msgspec
import numpy as np
import pytest

from simwire_bus.errors import SimwireError
from simwire_bus.stored.conditions import LEVELS
from simwire_bus.stored.run import Settings
from simwire_node.families.piper import experts, tasks
from simwire_node.families.piper.bank.recipe import draw_conditions, draw_task
from simwire_node.families.piper.bank.record import shipped_bank
from simwire_node.families.piper.tasks import pitch_pot
from simwire_node.families.piper.workbench.play import begin, play
from simwire_node.spec.adaptation import DECIMALS, EPISODES, EXAMS, GROUP, PRACTICES, STRATA
from simwire_node.spec.resolve import resolve
from simwire_node.spec.wording import read_paraphrases
from simwire_pins.piper import PARAPHRASES

BANK = shipped_bank()
each_task = pytest.mark.parametrize("name", BANK)
REPLAYED_SECONDS = 2
"""Of simulated time, in CI. The sweep replays whole episodes."""


def from_bank(name, number):
    plan = resolve(Settings(track="piper", tasks=name))
    task = plan.build(plan.slots[number], plan.seed)
    task.reset()
    return task


def true_state(task):
    return json.loads(json.dumps(task.geometry()))["task_state"]


def test_every_task_has_a_witness_and_a_file_in_the_bank():
    for package in (tasks, experts):
        assert {module.name for module in pkgutil.iter_modules(package.__path__) if not module.ispkg} == set(BANK)


@each_task
def test_the_bank_holds_what_the_seeds_draw_and_each_block_has_every_stratum(name):
    saved = BANK[name]
    for number in range(EPISODES):
        instance, stratum, episode = draw_conditions(name, number)
        assert (saved.drawn(number), saved.episodes[number].stratum) == (instance | episode, stratum)
    for first in range(0, EPISODES, STRATA):
        strata = Counter(episode.stratum for episode in saved.episodes[first : first + STRATA])
        assert strata == (Counter(range(STRATA)) if saved.declared.hidden else {None: STRATA})


@pytest.mark.parametrize("name", [name for name, saved in BANK.items() if len(saved.declared.hidden) > 1])
def test_each_hidden_value_has_its_own_shuffle_of_the_strata(name):
    orders = []
    for key, domain in BANK[name].declared.hidden.items():
        blocks = np.reshape([episode.drawn[key] for episode in BANK[name].episodes], (-1, STRATA))
        edges = np.round([domain.at(edge / STRATA) for edge in range(STRATA + 1)], DECIMALS)
        assert (edges[:-1] <= np.sort(blocks)).all() and (np.sort(blocks) <= edges[1:]).all()
        orders.append(blocks.argsort().argsort().ravel())
    assert np.abs(np.corrcoef(orders) - np.eye(len(orders))).max() < 0.5


@each_task
def test_a_paraphrase_gives_the_numbers_that_its_instruction_does(name):
    numbers = re.compile(r"\d+(?:\.\d+)?")
    texts = [text for level in LEVELS for text in read_paraphrases(PARAPHRASES)[name, level]]
    for text in texts:
        assert set(numbers.findall(text)) == set(numbers.findall(BANK[name].declared.instruction)), text


@pytest.mark.parametrize(
    ("method", "fault", "complaint"),
    [
        ("restore", lambda self, moment: self.engine.restore(moment.physics), "is not restored exactly"),
        ("grade", lambda self: self.win("a gift"), "is over after one zero action"),
    ],
)
def test_rebuilding_the_bank_restores_each_state_and_runs_a_zero_action(monkeypatch, method, fault, complaint):
    monkeypatch.setattr(pitch_pot.TASK, method, fault)
    with pytest.raises(SimwireError, match=complaint):
        draw_task("pitch_pot")


@each_task
def test_the_witness_solves_an_exam_and_its_actions_replay(name):
    task, actions, hashes = from_bank(name, PRACTICES), [], []
    at_first = true_state(task)
    assert at_first.items() > {"task": name, "success": False, "score": 0, "raw_score": 0}.items()
    for action in play(task):
        actions.append(action)
        if len(actions) <= REPLAYED_SECONDS * task.HZ:
            hashes.append(task.state_sha256())
    assert task.points >= 80 and task.success, task.reason
    assert task.feedback.items() >= {"score": task.points, "raw_score": task.points}.items()
    assert task.feedback.keys() <= {"score", "raw_score", "degrees_too_low"}
    assert any(true_state(task)[key] != at_first[key] for key in task.task_state())
    assert np.abs(actions).max() <= 1
    again = from_bank(name, PRACTICES)
    for action, expected in zip(actions, hashes, strict=False):
        again.step(action)
        assert again.state_sha256() == expected


@pytest.mark.parametrize("name", ["box_insertion", "car_drive2"])
def test_the_actions_that_win_one_exam_lose_the_next(name):
    won, other = from_bank(name, PRACTICES), from_bank(name, PRACTICES + 1)
    for action in play(won):
        if other.reason is None:
            other.step(action)
    assert won.points == 100 and other.points < 50


@pytest.mark.parametrize(
    ("change", "part"),
    [
        (lambda patch: patch.setattr(pitch_pot, "POT_RADIUS", 0.0901), "model"),
        (lambda patch: patch.setattr(pitch_pot.TASK, "JOINT_SPEED", 9), "model"),
        (lambda patch: patch.setattr(pitch_pot.TASK, "arrange", lambda self: None), "initial state"),
        (lambda patch: patch.setattr(pitch_pot.TASK, "SECONDS", 61), "declaration"),
        (lambda patch: patch.setattr(pitch_pot.TASK, "RULES", 2), "declaration"),
    ],
)
def test_a_task_that_was_changed_since_it_was_frozen_is_refused(monkeypatch, change, part):
    change(monkeypatch)
    with pytest.raises(SimwireError, match=f"the {part} of pitch_pot-0 is not the one in the bank"):
        from_bank("pitch_pot", 0)


@pytest.mark.sweep
@each_task
def test_the_bank_is_rebuilt_to_the_byte(name):
    assert msgspec.json.encode(draw_task(name)) == msgspec.json.encode(BANK[name])


@pytest.mark.sweep
@pytest.mark.timeout(3600)
@each_task
def test_the_witness_solves_every_instance_and_replays(name):
    grades = {}
    for number in range(EPISODES):
        if number % GROUP and BANK[name].drawn(number) == BANK[name].drawn(number - 1):
            grades[number] = grades[number - 1]
            continue
        task, again = from_bank(name, number), from_bank(name, number)
        for action in play(task):
            again.step(action)
        assert again.state_sha256() == task.state_sha256()
        grades[number] = task.points, task.success
    exams = np.array(list(grades.values())).reshape(-1, GROUP, 2)[:, PRACTICES:]
    assert exams[..., 0].mean() >= 80 and exams[..., 1].any(axis=1).all(), grades


@pytest.mark.sweep
@pytest.mark.parametrize("policy", ["zero", "random"])
@each_task
def test_a_blind_policy_gets_at_most_ten_points(name, policy):
    """On each instance's first exam. The wheel is a gamble, where one lucky spin outweighs three, so it plays all."""
    exams = EXAMS if name == "turntable_gamble1" else 1
    played = [begin(name, first + exam) for first in range(PRACTICES, EPISODES, GROUP) for exam in range(exams)]
    for task in played:
        assert list(play(task, policy))
    assert np.mean([task.points for task in played]) <= 10
