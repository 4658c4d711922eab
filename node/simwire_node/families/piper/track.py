"""The piper track: the adaptation protocol, for points, on every task of the bank."""

from collections.abc import Sequence
from dataclasses import replace
from operator import methodcaller

from simwire_bus.stored.records import Slot
from simwire_node.families.piper.bank.record import bank_sha256, shipped_bank
from simwire_node.families.piper.bank.released import earlier_versions
from simwire_node.families.piper.draws import strata_of
from simwire_node.families.piper.set_ups import MEASUREMENTS, SET_UPS, SINGLE, SetUp
from simwire_node.spec import adaptation
from simwire_node.spec.tasks import Task
from simwire_node.spec.track import Clock, FreshInstances, ObservationSpec, Schedule, StateField, Track

TASKS = {name: saved.declared.as_task(name) for name, saved in shipped_bank().items()}
_REACT_MANIP_CAMERAS = {
    "robot0_head_camera": "head",
    "robot0_wrist_right": "wrist_right",
    "robot0_wrist_left": "wrist_left",
}


def _groups(tasks: Sequence[Task], _episodes: int) -> list[Slot]:
    slots: list[Slot] = []
    for task in tasks:
        slots += adaptation.group_slots(task, (episode.stratum for episode in shipped_bank()[task.name].episodes))
    return slots


def _fresh_groups(tasks: Sequence[Task], seed: int) -> list[Slot]:
    slots: list[Slot] = []
    for task in tasks:
        strata: list[int | None] = []
        for instance in range(adaptation.INSTANCES):
            shuffles = strata_of(task.name, task.varying, instance, seed)
            strata += shuffles[task.varying[0]] if shuffles else [None] * adaptation.GROUP
        slots += adaptation.group_slots(task, strata)
    return slots


def _sight(set_up: SetUp) -> ObservationSpec:
    names = {measurement: set_up.names(measurement) for measurement in MEASUREMENTS}
    state = {key: StateField((len(names[key]),), methodcaller("measure", key), names[key]) for key in names}
    return ObservationSpec(
        cameras=set_up.cameras,
        state=state,
        feedback=("success", "controls", "points", "reason"),
        running_feedback=("score", "raw_score"),
        camera_aliases=_REACT_MANIP_CAMERAS,
        structured_prompt=True,
        composite_video=True,
    )


_SIGHTS = {name: _sight(set_up) for name, set_up in SET_UPS.items()}
_CLOCK = Clock(horizon=None, episode_seconds=adaptation.EPISODE_SECONDS, task_seconds=adaptation.TASK_SECONDS)

_PRESENT = Track(
    name="piper",
    protocol_ids={"native": f"piper-x-mujoco-3.3.0/rgb640x480-head-wrist-state/bank-{bank_sha256()[:12]}-v1"},
    builder="simwire_node.families.piper.bank.builder:from_bank",
    full_action="simwire_node.families.piper.bank.builder:full_action",
    schedule=Schedule(
        tasks=TASKS,
        layout=_groups,
        episodes=adaptation.EPISODES,
        bank="simwire_node.families.piper.bank.recipe:rebuild",
        any_seed=True,
        fresh=FreshInstances(_fresh_groups, "simwire_node.families.piper.bank.recipe:from_seed"),
    ),
    observation=_SIGHTS[SINGLE.name],
    observations={name: _SIGHTS[task.bucket] for name, task in TASKS.items() if task.bucket != SINGLE.name},
    actions=adaptation.ACTION_RULES,
    clock=_CLOCK,
    clocks={
        name: replace(_CLOCK, horizon=saved.declared.horizon, task_seconds=saved.declared.task_seconds)
        for name, saved in shipped_bank().items()
    },
    scoring=replace(
        adaptation.SCORING, label=f"PiPER-X {adaptation.SCORING.label}", grading="final_state", measure="points"
    ),
)
PIPER = replace(_PRESENT, earlier=earlier_versions(_PRESENT))
