"""Direct control from one camera: our own fast schedule, and the conditions of StarVLA's and LeRobot's evaluators."""

from dataclasses import replace

from simwire_node._camera import Camera
from simwire_node._track import StateField, Track

_MT50 = Track(
    name="mt50",
    protocol_ids={
        "rot180": "metaworld-mt50-3.1.1/rgb480-corner2-rot180/control400/fast-v2",
        "native": "metaworld-mt50-3.1.1/rgb480-corner2/control400/fast-v1",
    },
    label="fast schedule of {tasks} with one episode each",
    longer_track="starvla",
    seed=4042,
    any_seed=True,
    builder="simwire_node._instances:from_goal_pool",
    setup_controls=1,
    cameras=(Camera("corner2", 480, 480),),
    replan_interval=5,
    horizon=400,
)

_STARVLA = replace(
    _MT50,
    name="starvla",
    protocol_ids={"rot180": "metaworld-mt50-3.1.1/rgb480-corner2-rot180/control400/starvla-v1"},
    label="StarVLA's matrix of {tasks} with {episodes} each",
    headline="buckets",
    episodes=10,
    max_episodes=1000,
    longer_track=None,
    retry_interrupted=True,
    clip="host",
    replan_interval=None,
)

_LEROBOT = Track(
    name="lerobot",
    protocol_ids={"rot180": "metaworld-mt50-3.1.1/rgb480-corner4-rot180-state4/control500/lerobot-v1"},
    label="LeRobot's conditions on {tasks} with {episodes} each",
    episodes=10,
    max_episodes=1000,
    seed=1000,
    any_seed=True,
    seed_by_episode=True,
    retry_interrupted=True,
    builder="simwire_node._instances:with_continuous_goals",
    cameras=(Camera("corner4", 480, 480),),
    state={"agent_pos": StateField((4,), lambda simulator: simulator.observation[:4])},
    instructions={"push-back-v3": "Push the puck back toward the robot to the goal"},
    clip="host",
    horizon=500,
)

TRACKS = (_MT50, _STARVLA, _LEROBOT)
