"""The check that the installed simulator is, byte for byte, the one that scores are defined on.

The pin is of content. It names no git commit, and says nothing of graphics drivers.
"""

import base64
import hashlib
import importlib.metadata
import importlib.util
import json
import os
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

VERSIONS = {"metaworld": "3.1.1", "mujoco": "3.3.0", "gymnasium": "1.3.0", "numpy": "1.24.4", "packaging": "26.2"}
INVENTORY_SHA256 = "768366070ab463f23539105601f530461ffb0523946f889749295a0a2c367454"
_REINSTALL = "Restore it with: pip install --force-reinstall --no-deps metaworld==3.1.1"


class _Content(NamedTuple):
    sha256: str
    size_bytes: int


def verify_pins() -> int:
    """Check versions, the wheel's RECORD, every file's bytes, and where `import metaworld` leads, without importing it.

    Returns the number of files, or raises ValueError. A repeated check hashes only the files that were touched since.
    """
    root = _installed_root()
    spec = importlib.util.find_spec("metaworld")
    origin = spec.origin if spec else None
    if origin is None or Path(origin).resolve() != (root / "metaworld" / "__init__.py").resolve():
        raise ValueError(
            f"`import metaworld` leads to {origin}, not to the pinned package in {root}. "
            "Take that copy off PYTHONPATH, or rename it."
        )
    _compare(_files_under(root), "the installed Meta-World differs from its pin")
    return len(_pinned())


@cache
def _installed_root() -> Path:
    for name, pinned in VERSIONS.items():
        try:
            found = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            found = "not installed"
        if found != pinned:
            raise ValueError(
                f"{name} is {found}, and scores are defined on {pinned}. Run: pip install {name}=={pinned}"
            )
    distribution = importlib.metadata.distribution("metaworld")
    recorded = {
        file.as_posix(): _Content(base64.urlsafe_b64decode(file.hash.value + "==").hex(), file.size or 0)
        for file in distribution.files or ()
        if file.parts[0] == "metaworld" and "__pycache__" not in file.parts and file.hash
    }
    _compare(recorded, "the RECORD of the installed Meta-World wheel differs from its pin")
    return Path(str(distribution.locate_file("")))


@cache
def _pinned() -> dict[str, _Content]:
    lines = files(__package__).joinpath("metaworld-files.tsv").read_text("utf-8").splitlines()
    pinned = {path: _Content(sha256, int(size)) for path, sha256, size in (line.split("\t") for line in lines)}
    inventory = [{"path": path, **content._asdict()} for path, content in sorted(pinned.items())]
    digest = hashlib.sha256(json.dumps(inventory, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
    if digest != INVENTORY_SHA256:
        raise ValueError("simwire's own list of Meta-World's files is damaged: reinstall simwire")
    return pinned


def _files_under(root: Path) -> dict[str, _Content]:
    """List the package's files. This runs before each attempt, so it stays with plain strings."""
    found, folders = {}, ["metaworld"]
    while folders:
        folder = folders.pop()
        for entry in os.scandir(f"{root}/{folder}"):
            if not entry.is_dir():
                stat = entry.stat()
                found[f"{folder}/{entry.name}"] = _content(entry.path, (stat.st_ino, stat.st_size, stat.st_ctime_ns))
            elif entry.name != "__pycache__":
                folders.append(f"{folder}/{entry.name}")
    return found


@cache
def _content(path: str, _stamp: tuple[int, int, int]) -> _Content:
    data = Path(path).read_bytes()
    return _Content(hashlib.sha256(data).hexdigest(), len(data))


def _compare(found: dict[str, _Content], headline: str) -> None:
    pinned = _pinned()
    differences = [
        f"{path} is {'missing' if path not in found else 'extra' if path not in pinned else 'changed'}"
        for path in sorted(pinned.keys() | found.keys())
        if found.get(path) != pinned.get(path)
    ]
    if differences:
        more = f" and {len(differences) - 5} more" if len(differences) > 5 else ""
        extra = " Delete extra files." if found.keys() - pinned.keys() else ""
        raise ValueError(f"{headline}: {', '.join(differences[:5])}{more}.{extra} {_REINSTALL}")
