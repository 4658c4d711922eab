from contextlib import closing

import pytest

from simwire_bus.errors import Refusal, UsageError
from simwire_bus.stored.run import Settings
from simwire_bus.wire.messages import Reset
from simwire_node.attempts.schedule import FreePlay
from simwire_node.families.metaworld.goal_pool import goal_pool
from simwire_node.spec.resolve import MAX_SEED, resolve

MT50 = "metaworld-mt50-3.1.1/rgb480-corner2-rot180/control400/fast-v2"
LEROBOT = "metaworld-mt50-3.1.1/rgb480-corner4-rot180-state4/control500/lerobot-v1"


@pytest.mark.parametrize(
    ("settings", "protocol_id"),
    [
        ({}, MT50),
        ({"max_steps": 400, "max_policy_calls": 200, "construction": "literal", "evidence": "video"}, MT50),
        ({"image_orientation": "native"}, "metaworld-mt50-3.1.1/rgb480-corner2/control400/fast-v1"),
        (
            {"renderer": "raster", "oracle": True, "clip_actions": True, "max_steps": 9},
            MT50 + "+raster-v1+oracle+clip+steps9",
        ),
        (
            {"track": " StarVLA ", "clip_actions": True},
            "metaworld-mt50-3.1.1/rgb480-corner2-rot180/control400/starvla-v1",
        ),
        ({"track": "lerobot"}, LEROBOT),
        ({"track": "lerobot", "seed": 1000, "episodes": 1000}, LEROBOT),
        ({"track": "lerobot", "seed": 990}, LEROBOT + "+seed990"),
        ({"track": "lerobot", "seed": 2000, "oracle": True, "max_steps": 9}, LEROBOT + "+oracle+steps9+seed2000"),
        ({"seed": 7}, MT50),
    ],
)
def test_the_protocol_id_names_every_condition(settings, protocol_id):
    plan = resolve(Settings(**settings))
    assert plan.protocol_id == protocol_id
    assert resolve(plan.settings) == plan


def test_mt50_has_one_episode_a_task_in_the_declared_order():
    plan = resolve(Settings(tasks="push-v3,door-v3"))
    assert [(slot.task, slot.episode) for slot in plan.slots] == [("push-v3", 0), ("door-open-v3", 0)]
    assert (plan.seed, plan.budgets.max_steps, plan.budgets.replan_interval) == (4042, 400, 5)
    assert plan.budgets.max_policy_calls is None


@pytest.mark.parametrize("track", ["starvla", "lerobot"])
def test_the_long_tracks_have_500_episodes_and_run_whole_chunks(track):
    plan = resolve(Settings(track=track))
    assert (len(plan.slots), plan.budgets.replan_interval, plan.action_contract("reach-v3")["clip"]) == (
        500,
        None,
        "host",
    )


def test_only_lerobot_keeps_its_own_wording_for_push_back():
    said = {
        name: resolve(Settings(track=name)).task_spec("push-back-v3")["instruction"] for name in ("mt50", "lerobot")
    }
    assert said == {
        "mt50": "Push the puck back to a goal",
        "lerobot": "Push the puck back toward the robot to the goal",
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"episodes": 2}, "--track starvla"),
        ({"schedule": "full"}, "--track starvla"),
        ({"tasks": "full"}, "--track starvla"),
        ({"max_steps": 401}, "lowered but not raised"),
        ({"seed": -1}, "from 0 to"),
        ({"track": "plus", "seed": 3}, "fixes its own seeds"),
        ({"track": "lerobot", "seed": 991}, "episode 9 would have a goal of .* 2000 or more"),
        ({"track": "lerobot", "seed": 1999}, "episode 0 would have a goal of"),
        ({"track": "plus-privileged", "episodes": 5}, r"leave out --episodes\.$"),
        ({"track": "adapt", "episodes": 16}, "an instance of the adapt track has 15"),
        ({"track": "adapt", "instances": "3"}, "one or more of 0, 1, 2"),
        ({"track": "adapt", "instances": "1", "profile": "mine"}, "leave out --profile, or --instances"),
        ({"track": "adapt", "episodes": 2, "profile": "mine"}, "leave out --profile, or --episodes"),
        ({"track": "adapt", "episodes": 2, "dev": True}, "leave out --episodes"),
        ({"instances": "0"}, "leave out --instances"),
        ({"track": "plus", "schedule": "full"}, r"leave out --schedule\.$"),
        ({"track": "starvla", "image_orientation": "native"}, "only --image-orientation rot180"),
        ({"track": "mt10"}, "choose one of .*mt50"),
        ({"profile": "../up"}, "names a folder"),
        ({"profile": "p", "oracle": True}, "never scored"),
        ({"profile": "p", "dev": True}, "never scored"),
        ({"episode_seconds": 5}, "no such limit"),
    ],
)
def test_what_a_track_does_not_allow_is_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        resolve(Settings(**settings))


@pytest.mark.sweep
def test_a_development_node_takes_another_lerobot_seed_but_none_of_the_evaluations_goals():
    plan = resolve(Settings(track="lerobot", dev=True))
    schedule = FreePlay(plan.new_run(), plan)

    def goal(seed, index):
        claim = schedule.claim(Reset(task="reach-v3", seed=seed, index=index), None)
        with closing(plan.build(claim.slot, claim.seed)) as simulator:
            simulator.reset()
            return tuple(simulator.observation[-3:])

    assert goal(2000, 1) == goal(2001, 0)
    assert len({goal(None, 0), goal(2000, 0), goal(MAX_SEED, 0), goal(MAX_SEED, 1), goal(0, 0)}) == 5
    with pytest.raises(Refusal, match="2000 or more"):
        goal(7, 993)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:500], lambda data: data.replace(b"0.6", b"0.7", 1), lambda _: b""]
)
def test_a_damaged_goal_cache_is_rebuilt(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("SIMWIRE_HOME", str(tmp_path))
    pool = goal_pool("reach-v3", 42)
    (path,) = tmp_path.rglob("reach-v3-42.txt")
    sound = path.read_bytes()
    path.write_bytes(damage(sound))
    assert goal_pool("reach-v3", 42) == pool
    assert path.read_bytes() == sound


def test_an_excerpt_has_the_first_episodes_of_the_chosen_instances_and_says_so():
    whole = resolve(Settings(track="adapt"))
    plan = resolve(Settings(track="adapt", tasks=whole.tasks[0], instances=" 2, 0", episodes=2))
    assert plan.slots == tuple(whole.slots[n] for n in (0, 1, 30, 31))
    assert (plan.protocol_id, plan.settings.instances) == (whole.protocol_id + "+excerpt", "0,2")
    assert resolve(plan.settings) == plan
    assert resolve(Settings(track="adapt", instances="0,1,2", episodes=15)) == whole
