"""Adaptation: practice and then exams on one instance, under hidden physics."""

from collections.abc import Sequence
from dataclasses import replace

from simwire_bus.stored.records import Slot
from simwire_node.families.metaworld.bank import record as bank
from simwire_node.families.metaworld.catalog import HAND, TASKS
from simwire_node.spec import adaptation
from simwire_node.spec.camera import Camera
from simwire_node.spec.tasks import Task
from simwire_node.spec.track import Clock, FreshInstances, ObservationSpec, Schedule, StateField, Track

_SEEN = "rgb224-corner4-wrist128-rot180-state18"
_ARM = [f"right_j{number}" for number in range(7)]  # by name: in some models an object's joint comes first


def _groups(tasks: Sequence[Task], _episodes: int) -> list[Slot]:
    slots: list[Slot] = []
    for task in tasks:
        episodes = bank.shipped_bank().task(task.name).episodes
        slots += adaptation.group_slots(task, (episode.stratum for _, episode in episodes))
    return slots


def _fresh_groups(tasks: Sequence[Task], seed: int) -> list[Slot]:
    slots: list[Slot] = []
    for task in tasks:
        strata = [each for n in range(adaptation.INSTANCES) for each in bank.begin_draws(task.name, n, seed)[2]]
        slots += adaptation.group_slots(task, strata if task.varying else [None] * len(strata))
    return slots


ADAPT = Track(
    name="adapt",
    protocol_ids={"rot180": f"metaworld-adapt-3.1.1/{_SEEN}/control300/bank-{bank.BANK_SHA256[:12]}-v1"},
    builder="simwire_node.families.metaworld.bank.env:from_bank",
    schedule=Schedule(
        tasks={name: replace(TASKS[name], varying=tuple(domains)) for name, domains in bank.DOMAINS.items()},
        layout=_groups,
        episodes=adaptation.EPISODES,
        bank="simwire_node.families.metaworld.bank.recipe:rebuild",
        any_seed=True,
        fresh=FreshInstances(_fresh_groups, "simwire_node.families.metaworld.bank.recipe:from_seed"),
    ),
    observation=ObservationSpec(
        cameras=(Camera("corner4", 224, 224), Camera("gripperPOV", 128, 128)),
        # Only what is measured: the hand's target, divided by the action, would be the hidden gain itself.
        state={
            **HAND,
            "joint_pos": StateField((7,), lambda simulator: [simulator.data.joint(j).qpos[0] for j in _ARM]),
            "joint_vel": StateField((7,), lambda simulator: [simulator.data.joint(j).qvel[0] for j in _ARM]),
        },
        feedback=("success", "controls"),
    ),
    actions=adaptation.ACTION_RULES,
    clock=Clock(horizon=300, episode_seconds=adaptation.EPISODE_SECONDS, task_seconds=adaptation.TASK_SECONDS),
    scoring=adaptation.SCORING,
)
