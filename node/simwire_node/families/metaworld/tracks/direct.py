"""Direct control from one camera: our own fast schedule, and the conditions of StarVLA's and LeRobot's evaluators."""

from dataclasses import replace

from simwire_bus.stored.run import Scoring
from simwire_node.families.metaworld.catalog import HAND_NAMES, TASKS
from simwire_node.spec.camera import Camera
from simwire_node.spec.track import ActionRules, Clock, ObservationSpec, Schedule, StateField, Track

MT50 = Track(
    name="mt50",
    protocol_ids={
        "rot180": "metaworld-mt50-3.1.1/rgb480-corner2-rot180/control400/fast-v2",
        "native": "metaworld-mt50-3.1.1/rgb480-corner2/control400/fast-v1",
    },
    builder="simwire_node.families.metaworld.instances:from_goal_pool",
    schedule=Schedule(tasks=TASKS, longer_track="starvla", seed=4042, any_seed=True),
    observation=ObservationSpec(cameras=(Camera("corner2", 480, 480),)),
    actions=ActionRules(replan_interval=5),
    clock=Clock(horizon=400, setup_controls=1),
    scoring=Scoring(label="fast schedule of {tasks} with one episode each"),
)

STARVLA = replace(
    MT50,
    name="starvla",
    protocol_ids={"rot180": "metaworld-mt50-3.1.1/rgb480-corner2-rot180/control400/starvla-v1"},
    schedule=Schedule(tasks=TASKS, episodes=10, max_episodes=1000, seed=4042, any_seed=True, retry_interrupted=True),
    actions=ActionRules(clip="host"),
    scoring=Scoring(label="StarVLA's matrix of {tasks} with {episodes} each", headline="buckets"),
)

_REWORDED = replace(TASKS["push-back-v3"], instruction="Push the puck back toward the robot to the goal")
_AGENT_POS = StateField((4,), lambda simulator: simulator.observation[:4], HAND_NAMES)

LEROBOT = Track(
    name="lerobot",
    protocol_ids={"rot180": "metaworld-mt50-3.1.1/rgb480-corner4-rot180-state4/control500/lerobot-v1"},
    builder="simwire_node.families.metaworld.instances:with_continuous_goals",
    schedule=replace(STARVLA.schedule, tasks=TASKS | {_REWORDED.name: _REWORDED}, seed=1000, seed_by_episode=True),
    observation=ObservationSpec(cameras=(Camera("corner4", 480, 480),), state={"agent_pos": _AGENT_POS}),
    actions=ActionRules(clip="host"),
    clock=Clock(horizon=500),
    scoring=Scoring(label="LeRobot's conditions on {tasks} with {episodes} each"),
)
