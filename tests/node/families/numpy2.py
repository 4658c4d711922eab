"""The plotter family, with assets, and with a requirement that Meta-World's environment cannot meet: NumPy 2."""

import importlib.metadata
import importlib.util
from dataclasses import replace

from simwire_bus.errors import SimwireError
from simwire_node.spec.family import Assets
from tests.node.families import plotter

NUMPY = "2.1.3"
ASSETS = Assets("numpy2-1", lambda folder: (folder / "fetched-with").write_text(importlib.metadata.version("numpy")))


def check_pin():
    versions = {importlib.metadata.version("numpy"), (ASSETS.folder / "fetched-with").read_text()}
    if versions != {NUMPY} or any(map(importlib.util.find_spec, ["av", "click", "mujoco"])):
        raise SimwireError("this is not the family's own Python")
    return {"versions": {"numpy": NUMPY}, "inventory_sha256": "", "files": 1}


def expert():
    from tests.node.families.plotter.simulator import Looker

    check_pin()
    return Looker()


FAMILY = replace(
    plotter.FAMILY,
    name="numpy2",
    requirements=(f"numpy=={NUMPY}",),
    pythons=("3.11", "3.12"),
    assets=ASSETS,
    check_pin=check_pin,
    expert=f"{__name__}:expert",
)
