"""The PiPER-X arm, alone and in pairs, with tasks of our own after the designs of ReAct-Manip."""

import importlib.metadata
from functools import cache

from simwire_bus.errors import SimwireError, install_command
from simwire_bus.stored.contracts import PinReceipt
from simwire_node.families.piper.bank.record import bank_sha256, shipped_bank
from simwire_node.families.piper.set_ups import DUAL, OUTSIDE, SET_UPS, SINGLE
from simwire_node.families.piper.track import PIPER, TASKS
from simwire_node.mujoco.graphics import MujocoGraphics
from simwire_node.spec.family import NUMBA_REQUIREMENT, DatasetNames, Family
from simwire_node.spec.tasks import Catalog
from simwire_pins.piper import PARAPHRASES, VERSIONS

_DEMO = ("pitch_pot", "curling_push", "pan_flip", "ring_toss1")


@cache
def _check_pin() -> PinReceipt:
    """The scenes are our own code. Each is checked against the bank's digests as it is built."""
    for name, pinned in VERSIONS.items():
        if (found := importlib.metadata.version(name)) != pinned:
            advice = f"Run: {install_command(f'{name}=={pinned}')}"
            raise SimwireError(f"{name} is {found}, and scores are defined on {pinned}. {advice}")
    return {"versions": VERSIONS, "inventory_sha256": bank_sha256(), "files": len(shipped_bank())}


FAMILY = Family(
    name="piper",
    catalog=Catalog(TASKS, tuple(name for name in SET_UPS if any(task.bucket == name for task in TASKS.values()))),
    tracks=(PIPER,),
    check_pin=_check_pin,
    expert=f"{__name__}.experts.skills.policy:WitnessPolicy",
    dataset=DatasetNames("piper_x", own_state=SINGLE.names("joint_pos")),
    facing="x",
    views=dict.fromkeys((*DUAL.cameras, OUTSIDE), "native"),
    outside=OUTSIDE,
    samples={"demo": ",".join(name for name in _DEMO if name in TASKS)},
    graphics=MujocoGraphics(
        robot_bodies=("mount",),
        surfaces={"table": ("*table*",), "floor": ("floor",), "walls": ("wall",)},
        raster_tested=True,
    ),
    has_geometry=True,
    paraphrases=PARAPHRASES,
    requirements=(*(f"{name}=={version}" for name, version in VERSIONS.items()), NUMBA_REQUIREMENT),
    pythons=("3.11", "3.10"),
    fork_safe=True,
)
