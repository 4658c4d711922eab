"""The training seed draws none of the goals that any track scores."""

import pytest

from simwire_node.attempts.schedule import MAX_DEV_INDEX
from simwire_node.families.metaworld import FAMILY
from simwire_node.families.metaworld.bank.record import DOMAINS, shipped_bank
from simwire_node.families.metaworld.goal_pool import goal_pool
from simwire_pins.metaworld.frozen import FROZEN

SCHEDULES = {track.name: track.schedule for track in FAMILY.tracks}


def test_only_meta_worlds_own_protocol_trains_on_its_goals():
    assert {name: schedule.training_seed for name, schedule in SCHEDULES.items()} == {
        **dict.fromkeys(["mt50", "starvla", "lerobot", "adapt"], 2000),
        **dict.fromkeys(["metaworld", "metaworld-mt10"], 42),
        **dict.fromkeys(["plus", "plus-privileged"]),
    }


def test_no_scored_episode_seeds_its_env_as_a_lerobot_training_episode_does():
    first = SCHEDULES["lerobot"].training_seed
    scored = {*SCHEDULES["lerobot"].own_seeds, *(seed for seed, _ in FROZEN.values())}
    scored |= {instance.seed for task in DOMAINS for instance in shipped_bank().task(task).instances}
    assert scored.isdisjoint(range(first, first + MAX_DEV_INDEX))


@pytest.mark.sweep
@pytest.mark.parametrize(("benchmark", "track"), [("MT50", "mt50"), ("MT50", "metaworld"), ("MT10", "metaworld-mt10")])
def test_the_training_pool_shares_no_goal_with_a_scored_one(benchmark, track):
    training = goal_pool("MT50", SCHEDULES["mt50"].training_seed)
    for task, goals in goal_pool(benchmark, SCHEDULES[track].seed).items():
        assert not [goal for goal in goals if goal in training[task]], task
