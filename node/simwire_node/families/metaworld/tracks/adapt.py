"""Adaptation: practice and then exams on one instance, under hidden physics. The protocol's design is ReAct-Manip's."""

from collections.abc import Sequence
from dataclasses import replace

from simwire_bus.stored.records import Slot
from simwire_bus.stored.run import Scoring
from simwire_node.families.metaworld.bank import record as bank
from simwire_node.families.metaworld.catalog import HAND, TASKS
from simwire_node.spec.camera import Camera
from simwire_node.spec.tasks import Task
from simwire_node.spec.track import Acting, Clock, Schedule, Sight, StateField, Track

_SEEN = "rgb224-corner4-wrist128-rot180-state18"
_ARM = [f"right_j{number}" for number in range(7)]  # by name: in some models an object's joint comes first


def _groups(tasks: Sequence[Task], _episodes: int) -> list[Slot]:
    slots = []
    for task in tasks:
        for number, (instance, episode) in enumerate(bank.shipped_bank().task(task.name).episodes):
            notes = {"instance": instance} | ({} if episode.stratum is None else {"stratum": episode.stratum})
            group = f"{task.name}/{instance}"
            slots.append(Slot(task.name, number, task.bucket, group, episode.phase, episode.index, notes))
    return slots


ADAPT = Track(
    name="adapt",
    protocol_ids={"rot180": f"metaworld-adapt-3.1.1/{_SEEN}/control300/bank-{bank.BANK_SHA256[:12]}-v1"},
    builder="simwire_node.families.metaworld.bank.env:from_bank",
    schedule=Schedule(
        tasks={name: replace(TASKS[name], varying=tuple(domains)) for name, domains in bank.DOMAINS.items()},
        layout=_groups,
        episodes=bank.INSTANCES * (bank.PRACTICES + bank.EXAMS),
        bank="simwire_node.families.metaworld.bank.recipe:rebuild",
    ),
    observation=Sight(
        cameras=(Camera("corner4", 224, 224), Camera("gripperPOV", 128, 128)),
        # Only what is measured: the hand's target, divided by the action, would be the hidden gain itself.
        state={
            **HAND,
            "joint_pos": StateField((7,), lambda simulator: [simulator.data.joint(j).qpos[0] for j in _ARM]),
            "joint_vel": StateField((7,), lambda simulator: [simulator.data.joint(j).qvel[0] for j in _ARM]),
        },
        feedback=("success", "controls"),
    ),
    actions=Acting(may_clip=False, replan_interval=1),
    clock=Clock(horizon=300, episode_seconds=1800.0, task_seconds=3600.0),
    scoring=Scoring(
        label=f"adaptation on {{tasks}}: {bank.INSTANCES} instances each, "
        f"of {bank.PRACTICES} practice episodes and {bank.EXAMS} exams",
        headline="groups",
        cluster="group",
        uncounted_phases=("practice",),
        needs_whole=True,
    ),
)
