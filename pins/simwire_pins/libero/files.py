"""The check that LIBERO's code, task files, initial states and assets are, byte for byte, the pinned ones.

The pin is of content, so it does not matter where a file came from. It covers the files that the 130 tasks use.
"""

import hashlib
import importlib.metadata
import importlib.util
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from blake3 import blake3

VERSIONS = {"mujoco": "3.3.0", "numpy": "1.24.4", "scipy": "1.15.3"}
"""Those that do the arithmetic. The controller's linear algebra is SciPy's."""
BARE_VERSIONS = {"hf-libero": "0.1.6", "robosuite": "1.4.0", "bddl": "1.0.1"}
"""Those whose own requirements are for training, and include torch."""
INVENTORY_SHA256 = "aa06b2d9f4d72f67134540ea5a6d0f1d00fc5dc79f448cc1fa0c7bee8a466adc"
PACKAGES = {"libero": "hf-libero", "robosuite": "robosuite", "bddl": "bddl"}
"""The distribution of each package whose files are pinned."""
_MOST_NAMED = 5


class Content(NamedTuple):
    blake3: str
    size_bytes: int

    @staticmethod
    def of(data: bytes) -> "Content":
        return Content(blake3(data).hexdigest(), len(data))


@cache
def pinned(root: str) -> Mapping[str, Content]:
    """The files of one of PACKAGES, or of `assets`, by their paths within it."""
    listing = Path(__file__).with_name("files.tsv").read_bytes()
    if hashlib.sha256(listing).hexdigest() != INVENTORY_SHA256:
        raise ValueError("simwire's own list of LIBERO's files is damaged: reinstall simwire")
    rows = (line.split("\t") for line in listing.decode().splitlines() if line.startswith(f"{root}/"))
    return {path.removeprefix(f"{root}/"): Content(digest, int(size)) for path, digest, size in rows}


@cache
def installed_version(name: str) -> str:
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"


def package_folder(package: str) -> Path:
    """Where `import` finds a package, which is not imported."""
    spec = importlib.util.find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise ValueError(f"there is no package named {package}")
    return Path(spec.submodule_search_locations[0])


def differences(folder: Path, files: Mapping[str, Content]) -> str:
    """The first few files that are not as pinned, in words. A repeated check hashes only those touched since."""
    found = {path: _content(f"{folder}/{path}") for path in files}
    wrong = [f"{path} is {'changed' if it else 'missing'}" for path, it in found.items() if it != files[path]]
    more = f" and {len(wrong) - _MOST_NAMED} more" if len(wrong) > _MOST_NAMED else ""
    return ", ".join(wrong[:_MOST_NAMED]) + more


def _content(path: str) -> Content | None:
    try:
        stat = os.stat(path)  # noqa: PTH116 - this runs for every file before each attempt
        return _hashed(path, (stat.st_ino, stat.st_size, stat.st_ctime_ns))
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


@cache
def _hashed(path: str, _stamp: tuple[int, int, int]) -> Content:
    return Content.of(Path(path).read_bytes())
