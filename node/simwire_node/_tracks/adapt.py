"""Adaptation: practice and then exams on one instance, under hidden physics. The protocol's design is ReAct-Manip's."""

from collections.abc import Sequence

from simwire_bus._records import Slot
from simwire_node._bank import BANK_SHA256, Domain, Property, shipped_bank
from simwire_node._camera import Camera
from simwire_node._track import StateField, Track
from simwire_pins._catalog import TASKS

INSTANCES, PRACTICES, EXAMS, STRATA = 3, 10, 5, 5
_ARM = [f"right_j{number}" for number in range(7)]  # by name: in some models an object's joint comes first

DOMAINS: dict[str, dict[Property, Domain]] = {
    "button-press-v3": {},
    "drawer-open-v3": {"action_gain": Domain(low=0.5, high=2.0, scale="log", unit="ratio")},
    "faucet-open-v3": {"joint_damping": Domain(low=25.0, high=275.0, scale="log", unit="N m s/rad")},
    "handle-press-v3": {},
    "plate-slide-v3": {},
    "reach-v3": {},
    "coffee-push-v3": {},
    "hammer-v3": {},
    "peg-insert-side-v3": {},
    "sweep-into-v3": {},
    "assembly-v3": {},
    "hand-insert-v3": {},
    "pick-place-v3": {"action_gain": Domain(low=0.5, high=2.0, scale="log", unit="ratio")},
    "push-v3": {"action_heading": Domain(low=-35.0, high=35.0, scale="linear", unit="degrees")},
    "shelf-place-v3": {},
    "stick-push-v3": {},
}
"""The bank's tasks, with what varies in each."""


def _groups(tasks: Sequence[str], _episodes: int) -> list[Slot]:
    slots = []
    for task in tasks:
        for number, (instance, episode) in enumerate(shipped_bank().task(task).episodes):
            notes = {"instance": instance} | ({} if episode.stratum is None else {"stratum": episode.stratum})
            group = f"{task}/{instance}"
            slots.append(Slot(task, number, TASKS[task].bucket, group, episode.phase, episode.index, notes))
    return slots


_ADAPT = Track(
    name="adapt",
    protocol_ids={
        "rot180": f"metaworld-adapt-3.1.1/rgb224-corner4-wrist128-rot180-state18/control300/bank-{BANK_SHA256[:12]}-v1"
    },
    label=f"adaptation on {{tasks}}: {INSTANCES} instances each, of {PRACTICES} practice episodes and {EXAMS} exams",
    headline="groups",
    tasks=tuple(DOMAINS),
    layout=_groups,
    episodes=INSTANCES * (PRACTICES + EXAMS),
    seed=0,
    builder="simwire_node._bank_env:from_bank",
    cameras=(Camera("corner4", 224, 224), Camera("gripperPOV", 128, 128)),
    # Only what is measured: the hand's target, divided by the action, would be the hidden gain itself.
    state={
        "hand_pos": StateField((3,), lambda simulator: simulator.observation[:3]),
        "gripper_opening": StateField((1,), lambda simulator: simulator.observation[3:4]),
        "joint_pos": StateField((7,), lambda simulator: [simulator.data.joint(j).qpos[0] for j in _ARM]),
        "joint_vel": StateField((7,), lambda simulator: [simulator.data.joint(j).qvel[0] for j in _ARM]),
    },
    varying={task: tuple(domains) for task, domains in DOMAINS.items() if domains},
    feedback=("success", "controls"),
    may_clip=False,
    replan_interval=1,
    horizon=300,
    episode_seconds=1800.0,
    task_seconds=3600.0,
)

TRACKS = (_ADAPT,)
