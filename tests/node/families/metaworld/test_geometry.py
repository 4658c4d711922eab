"""Geometry truth, against what MuJoCo and Meta-World say themselves."""

import copy
import json
from contextlib import closing

import mujoco
import numpy as np
import pytest
from metaworld.policies import ENV_POLICY_MAP

from simwire_bus.stored.run import Settings
from simwire_node.families.metaworld._geometry import read_geometry
from simwire_node.families.metaworld.catalog import TASKS
from simwire_node.spec.resolve import resolve

pytestmark = pytest.mark.filterwarnings("ignore:Constant")


def solve(task, look):
    """The expert's episode on a track with no setup control: what `look` made of each state, and all that moved."""
    plan, expert = resolve(Settings(track="plus", tasks=task)), ENV_POLICY_MAP[task]()
    with closing(plan.build(plan.slots[0], plan.seed)) as simulator:
        simulator.reset()
        seen, moves = [look(simulator)], []
        while not (moves and moves[-1][0].success):
            transition = simulator.step(np.clip(expert.get_action(simulator.observation.copy()), -1, 1))
            moves.append((transition, simulator.state_sha256()))
            seen.append(look(simulator))
    return seen, moves


def entities(geometry):
    return {entity["id"]: entity for entity in geometry["entities"]}


def relations(geometry, kind):
    return [relation for relation in geometry["relations"] if relation["type"] == kind]


def checked_geometry(simulator):
    geometry = read_geometry(simulator)
    assert list(geometry) == ["schema_version", "entities", "relations", "task_state", "validity_mask"]
    assert json.loads(json.dumps(geometry, allow_nan=False)) == geometry
    known, mask = entities(geometry), geometry["validity_mask"]
    assert len(known) == len(geometry["entities"])
    assert {name for relation in geometry["relations"] for name in relation["entities"]} <= set(known)
    for name, entity in known.items():
        assert mask["entities"][name] == {key: entity[key] is not None for key in ("position", "quaternion", "bounds")}
    assert mask["task_state"]["success"] == (geometry["task_state"]["success"] is not None)
    return geometry


SAMPLE = ["bin-picking-v3", "coffee-pull-v3", "stick-push-v3"]


@pytest.mark.parametrize(
    "task", [task if task in SAMPLE else pytest.param(task, marks=pytest.mark.sweep) for task in TASKS]
)
def test_reading_geometry_changes_no_state_and_no_reward(task):
    seen, moves = solve(task, checked_geometry)
    assert moves == solve(task, lambda simulator: None)[1]
    assert [geometry["task_state"]["success"] for geometry in seen] == [None, *(move.success for move, _ in moves)]


def test_poses_are_of_the_present_state_in_world_metres_and_wxyz():
    def look(simulator):
        fresh = copy.copy(simulator.data)
        mujoco.mj_kinematics(simulator.model, fresh)
        puck, hand = fresh.joint("objjoint").qpos.copy(), fresh.body("hand").xmat.copy()
        return read_geometry(simulator), puck, hand, simulator.observation.copy()

    seen, _ = solve("pick-place-v3", look)
    for geometry, puck, hand, native in seen:
        known, rotation = entities(geometry), np.empty(9)
        assert known["obj"]["position"] + known["obj"]["quaternion"] == pytest.approx(puck)
        mujoco.mju_quat2Mat(rotation, np.array(known["hand"]["quaternion"]))
        assert rotation == pytest.approx(hand)
        assert known["point:goal"]["position"] == native[-3:].tolist()
        assert known["point:object0"]["position"] == native[4:7].tolist()
        assert known["point:object1"]["position"] is None
    first, last = seen[0][0], seen[-1][0]
    assert [entities(first)[name]["kind"] for name in ("hand", "obj", "tablelink")] == ["robot", "object", "fixture"]
    assert np.ptp(entities(first)["obj"]["bounds"], axis=0) == pytest.approx([0.04, 0.04, 0.04], abs=0.002)
    assert ["tablelink", "obj"] in [contact["entities"] for contact in relations(seen[5][0], "contact")]
    assert relations(first, "pinch") == []
    assert relations(last, "pinch") == [{"type": "pinch", "entities": ["leftpad", "rightpad", "obj"]}]


def test_a_joint_says_how_far_the_drawer_has_moved():
    seen, _ = solve("drawer-open-v3", read_geometry)
    (slide,) = (joint for joint in relations(seen[-1], "slide") if joint["entities"][1] == "drawer_link")
    before, after = (np.array(entities(geometry)["drawer_link"]["position"]) for geometry in (seen[0], seen[-1]))
    assert abs(slide["value"]) > 0.1
    assert after - before == pytest.approx(slide["value"] * np.array(slide["axis"]), abs=1e-4)
    # This reset moves the drawer after Meta-World last looked, so its own point is out of date.
    assert [entities(geometry)["point:object0"]["position"] is None for geometry in seen[:2]] == [True, False]
