"""What the simulator's environment must hold, read from the simwire that is running."""

import importlib.metadata
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

PACKAGES = (
    "simwire",
    "simwire_bus",
    "simwire_client",
    "simwire_evidence",
    "simwire_harness",
    "simwire_node",
    "simwire_pins",
)
_REQUIREMENT = re.compile(r"""(?P<name>[\w.-]+)(?P<versions>[^;]*)(?:; extra == ['"](?P<extra>[\w-]+)['"])?""")


@cache
def _declared() -> list[re.Match[str]]:
    """The build backend has spelled out the extras that name other extras, so none of these is simwire itself."""
    return [match for line in importlib.metadata.requires("simwire") or () if (match := _REQUIREMENT.fullmatch(line))]


def requirements(*extras: str) -> list[str]:
    """What the base install and these extras need, but for uv, which only builds."""
    wanted = (each for each in _declared() if each["extra"] in (None, *extras) and each["name"] != "uv")
    return sorted({each["name"] + each["versions"] for each in wanted})


def node_packages() -> dict[str, str]:
    """Each package of the [node] extra, with its version if that is pinned."""
    return {each["name"]: each["versions"].partition("==")[2] for each in _declared() if each["extra"] == "node"}


def constraints() -> str:
    """The versions that simwire is tested with. In a checkout, the file is a link to pins/constraints.txt."""
    return Path(__file__).with_name("constraints.txt").read_text()


def own_files() -> dict[str, bytes]:
    """All of simwire, by its paths in site-packages. It is read from wherever `import` finds it."""
    distribution = importlib.metadata.distribution("simwire")
    files = {f"simwire-{distribution.version}.dist-info/METADATA": (distribution.read_text("METADATA") or "").encode()}
    for package in PACKAGES:
        spec = find_spec(package)
        assert spec and spec.origin, f"{package} is missing: reinstall simwire"
        folder = Path(spec.origin).parent
        for path in folder.rglob("[!.]*"):
            if path.parent.name != "__pycache__" and path.is_file():
                files[f"{package}/{path.relative_to(folder)}"] = path.read_bytes()
    return files
