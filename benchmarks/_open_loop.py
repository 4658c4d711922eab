"""Lists of actions for piper's tasks, chosen in an instance's practices and sent unchanged whatever happens."""

from itertools import cycle

import numpy as np

from simwire_node.families.piper.bank.recipe import draw_conditions
from simwire_node.families.piper.experts.skills.script import witness_of
from simwire_node.families.piper.tasks import box_insertion, car_drive2
from simwire_node.families.piper.workbench.play import begin, play
from simwire_node.spec.adaptation import STRATA

RECORDED = 3
"""The witness is recorded in this many practices of an instance."""
_LONG = "car_drive2", "conveyor_grasp"
"""Their lists are tried in the first five practices alone, which have every stratum."""
_STAGES, _STAGE_SECONDS, _STEP_SECONDS = 29, 6, 0.4
_SLIDER_RATE = 0.15
"""The change in a slider's demand that a hand makes in a second."""


def points_of(name, number, actions):
    """The last action is kept up for a while, in case this episode needs longer than the recorded one did."""
    task = begin(name, number)
    for action in actions + actions[-1:] * (len(actions) // 5):
        if task.reason is None:
            task.step(action)
    return task.points


def best_list(name, practices):
    """Of the witness's recordings and the task's own blind strategies, the list that earns most in the practices."""
    typical = _by_typicality(name, practices)
    lists = [list(play(begin(name, number))) for number in typical[:RECORDED]]
    if name == "box_insertion":
        middle = witness_of(begin(name, typical[0])).centre_of_friction()
        lists += [_pushes(typical[0], middle, *strokes) for strokes in ((0, 1), (0.08, 4), (0.14, 4))]
    if name == "car_drive2":
        lists.append(_drive(typical[0], _evolved_demands(practices)))
    trials = practices[:STRATA] if name in _LONG else practices
    return max(lists, key=lambda actions: sum(points_of(name, number, actions) for number in trials))


def _by_typicality(name, numbers):
    """First the episode whose drawn numbers are nearest to those of the others, each in units of its own spread."""

    def flat(value):
        if isinstance(value, dict):
            return flat(list(value.values()))
        return [part for item in value for part in flat(item)] if isinstance(value, list) else [value]

    draws = np.array([flat(draw_conditions(name, number).episode) for number in numbers], float)
    scaled = draws / np.maximum(draws.std(axis=0), 1e-9)
    return [numbers[index] for index in np.abs(scaled[:, None] - scaled).sum(axis=(1, 2)).argsort()]


def _ungraded_witness(name, number, **changes):
    """Its episode does not end on a win, so a script is recorded whole."""
    task = begin(name, number, **changes)
    task.grade = lambda: None
    return witness_of(task)


def _pushes(number, middle, offset, count):
    """Push the block home in `count` strokes, by turns to the right and the left of `middle`, which keeps it square."""
    witness = _ungraded_witness("box_insertion", number, bearing=0)
    hand, home = witness.right, box_insertion.START + box_insertion.TRAVEL - box_insertion.DEPTH / 2
    hand.integrating = False

    def script():
        yield from witness.get_behind(middle - offset)
        back, _, z = hand.pos
        ends = [*np.linspace(back + 0.02, home, count + 1)[1:], home, home, home]
        for x, y in zip(ends, cycle((middle - offset, middle + offset))):
            yield from hand.move_to((hand.pos[0], y, z))
            yield from hand.move_to((x, y, z), witness.facing(x), speed=0.15)
            yield from hand.move_to((back - 0.01, y, z))
            back = x - 0.01

    return list(witness.actions(script()))


def _drive(number, demands):
    witness = _ungraded_witness("car_drive2", number)

    def script():
        yield from witness.take_knobs()
        now, hz = np.zeros(2), witness.task.HZ
        for wanted in np.repeat(demands, _STAGE_SECONDS * hz, axis=0):
            now += np.clip(wanted - now, -_SLIDER_RATE / hz, _SLIDER_RATE / hz)
            witness.set_sliders(*now)
            yield

    return list(witness.actions(script()))


def _evolved_demands(practices, generations=100, kept=20, children=180):
    """The sliders' demands in each stage that take the car furthest, by mutation and selection."""
    task, draws = begin("car_drive2", practices[0]), np.random.default_rng(0)
    episodes = [draw_conditions("car_drive2", number).episode for number in practices]
    plans = np.clip(draws.normal(0.4, 0.5, (kept + children, _STAGES, 2)), -1, 1)
    for _ in range(generations):
        furthest = _furthest(task, episodes, plans)
        fitness = (np.minimum(furthest, car_drive2.FINISH) + 10 * (furthest >= car_drive2.FINISH)).mean(axis=1)
        best = plans[np.argsort(-fitness)[:kept]]
        parents = best[draws.integers(kept, size=children)]
        sizes = draws.choice([0.1, 0.3, 0.8], (children, 1, 1))
        changes = draws.normal(0, 1, parents.shape) * sizes * (draws.random(parents.shape) < 0.2)
        plans = np.concatenate([best, np.clip(parents + changes, -1, 1)])
    return plans[0]


def _furthest(task, episodes, plans):
    """The greatest y of each plan in each episode, on a coarse model of the car that leaves the arms out."""
    gain, askew = (np.array([episode[key] for episode in episodes]) for key in ("speed_gain", "askew"))
    x, now = np.zeros((len(plans), len(episodes))), np.zeros((len(plans), 2))
    furthest = y = x + car_drive2.START
    heading, most = x + np.pi / 2 + askew, _SLIDER_RATE * _STEP_SECONDS
    for wanted in np.repeat(plans, round(_STAGE_SECONDS / _STEP_SECONDS), axis=1).swapaxes(0, 1):
        now += np.clip(wanted - now, -most, most)
        step = gain * now.mean(axis=1, keepdims=True) * _STEP_SECONDS
        turn = task.drawn["turn_gain"] * (now[:, :1] - now[:, 1:]) * _STEP_SECONDS
        to_x, to_y = x + step * np.cos(heading + turn / 2), y + step * np.sin(heading + turn / 2)
        gap = np.minimum(task.drawn["half_width"] - np.abs(to_x), to_y)
        for west, east, middle in task.barriers():
            along = np.maximum(np.abs(to_y - middle) - car_drive2.BARRIER_THICKNESS / 2, 0)
            gap = np.minimum(gap, np.hypot(to_x - np.clip(to_x, west, east), along))
        free = gap >= car_drive2.CLEARANCE
        x, y, heading = np.where(free, to_x, x), np.where(free, to_y, y), heading + turn * free
        furthest = np.maximum(furthest, y)
    return furthest
