"""What an environment must hold, read from the simwire that is running, and whether a Python has that already."""

import importlib.metadata
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from packaging.requirements import Requirement

from simwire_bus.commit import COMMIT_FILE, own_commit

PACKAGES = (
    "simwire",
    "simwire_bus",
    "simwire_client",
    "simwire_evidence",
    "simwire_harness",
    "simwire_node",
    "simwire_pins",
)


def requirements(extra: str = "") -> set[str]:
    """What the base install and this extra need, but for uv, which is taken from the caller's install."""
    declared = map(Requirement, importlib.metadata.requires("simwire") or ())
    wanted = (each for each in declared if not each.marker or each.marker.evaluate({"extra": extra}))
    return {f"{each.name}{each.specifier}" for each in wanted if each.name != "uv"}


def installed(wanted: Iterable[str], path: list[str]) -> bool:
    """Whether the Python with this sys.path has them all. One with extras or a URL counts as missing."""
    for each in map(Requirement, wanted):
        if each.marker and not each.marker.evaluate():
            continue
        found = next(iter(importlib.metadata.distributions(name=each.name, path=path)), None)
        if each.extras or each.url or not found or not each.specifier.contains(found.version, prereleases=True):
            return False
    return True


def tested_versions() -> str:
    """The versions that simwire is tested with. In a checkout, the file is a link to pins/constraints.txt."""
    return Path(__file__).parent.with_name("constraints.txt").read_text()


def own_files() -> dict[str, bytes]:
    """All of simwire, by its paths in site-packages. It is read from wherever `import` finds it."""
    distribution = importlib.metadata.distribution("simwire")
    files = {f"simwire-{distribution.version}.dist-info/METADATA": (distribution.read_text("METADATA") or "").encode()}
    for package in PACKAGES:
        spec = find_spec(package)
        assert spec and spec.origin, f"{package} is missing: reinstall simwire"
        folder = Path(spec.origin).parent
        for path in folder.rglob("[!.]*"):
            if "__pycache__" not in path.parts and path.is_file():
                files[f"{package}/{path.relative_to(folder)}"] = path.read_bytes()
    if commit := own_commit():
        files[f"simwire_bus/{COMMIT_FILE}"] = commit.encode()
    return files
