"""Meta-World's own multi-task evaluation, `metaworld.evaluation.evaluation`, on its MT50 and MT10 benchmarks."""

from dataclasses import replace

from simwire_bus.stored.run import Scoring
from simwire_node.families.metaworld.catalog import TASKS
from simwire_node.spec.track import ActionRules, Clock, ObservationSpec, Schedule, StateField, Track
from simwire_pins.metaworld.catalog import MT10_TASKS


def _observation(tasks: int) -> ObservationSpec:
    state = {
        "native": StateField((39,), lambda simulator: simulator.observation),
        "task_index": StateField((1,), lambda simulator: [simulator.task_index], one_hot=tasks),
    }
    return ObservationSpec(cameras=(), state=state, privileged=True)


_SCHEDULE = Schedule(
    tasks=TASKS,
    episodes=50,
    max_episodes=1000,
    seed=42,
    any_seed=True,
    trains_on_own_goals=True,
    retry_interrupted=True,
)

MT10 = Track(
    name="metaworld-mt10",
    protocol_ids={"native": "metaworld-mt10-3.1.1/state39-index/control500/evaluation-v1"},
    builder="simwire_node.families.metaworld.instances:from_mt10_pool",
    schedule=replace(_SCHEDULE, tasks={name: TASKS[name] for name in MT10_TASKS}),
    observation=_observation(len(MT10_TASKS)),
    actions=ActionRules(clip="node"),
    clock=Clock(horizon=500),
    scoring=Scoring(label="Meta-World's MT10 evaluation on {tasks} with {episodes} each"),
)

MT50 = replace(
    MT10,
    name="metaworld",
    protocol_ids={"native": "metaworld-mt50-3.1.1/state39-index/control500/evaluation-v1"},
    builder="simwire_node.families.metaworld.instances:from_goal_pool",
    schedule=replace(_SCHEDULE, tracks_of_sets={"MT10": MT10.name}),
    observation=_observation(len(TASKS)),
    scoring=Scoring(label="Meta-World's MT50 evaluation on {tasks} with {episodes} each"),
)
