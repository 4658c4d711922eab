"""The rules of openpi's evaluator, which StarVLA's and vla-eval's share, and those of LeRobot's."""

from collections.abc import Mapping
from dataclasses import replace

from simwire_bus.stored.run import Scoring
from simwire_node.families.libero.catalog import STATE_NAMES, TASKS
from simwire_node.spec.camera import Camera
from simwire_node.spec.track import ActionRules, Clock, ObservationSpec, Schedule, StateField, Track

_WAITS = 10
_HORIZONS = {"libero_spatial": 220, "libero_object": 280, "libero_goal": 300, "libero_10": 520, "libero_90": 400}
_CLOCK = Clock(horizon=None, setup_controls=_WAITS)


def _clocks(horizons: Mapping[str, int]) -> dict[str, Clock]:
    return {name: replace(_CLOCK, horizon=horizons[task.bucket]) for name, task in TASKS.items()}


def _observation(size: int) -> ObservationSpec:
    cameras = (Camera("agentview", size, size), Camera("wrist", size, size, source="robot0_eye_in_hand"))
    state = StateField((len(STATE_NAMES),), lambda simulator: simulator.observation[: len(STATE_NAMES)], STATE_NAMES)
    return ObservationSpec(cameras=cameras, state={"agent_pos": state})


# The evaluators reverse both axes of a frame whose rows are bottom-up, which leaves it upright and mirrored.
LIBERO = Track(
    name="libero",
    protocol_ids={"hflip": "libero-0.1.6/rgb256-agentview-wrist-hflip-state8/wait10/openpi-v1"},
    builder="simwire_node.families.libero.episodes:as_openpi",
    schedule=Schedule(
        tasks=TASKS, episodes=50, max_episodes=1000, seed=7, any_seed=True, saved_goals=True, retry_interrupted=True
    ),
    observation=_observation(256),
    actions=ActionRules(dtype="float64", clip="node"),
    clock=_CLOCK,
    clocks=_clocks(_HORIZONS),
    scoring=Scoring(label="LIBERO on {tasks} with {episodes} each", headline="buckets"),
)

LEROBOT = replace(
    LIBERO,
    name="libero-lerobot",
    protocol_ids={"hflip": "libero-0.1.6/rgb360-agentview-wrist-hflip-state8/wait10/lerobot-v1"},
    builder="simwire_node.families.libero.episodes:as_lerobot",
    schedule=replace(LIBERO.schedule, seed=1000),
    observation=_observation(360),
    actions=ActionRules(dtype="float32", clip="node"),
    clocks=_clocks(_HORIZONS | {"libero_spatial": 280}),
    scoring=Scoring(label="LIBERO under LeRobot's rules on {tasks} with {episodes} each", headline="buckets"),
)
