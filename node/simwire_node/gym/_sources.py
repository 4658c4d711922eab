"""The files that make an env what it is, and their digest.

An installed package counts whole. A lab's own package may also hold policies, logs and checkpoints, so of that only the
files count that the env loaded, and the models and meshes, which compiled code opens unseen.
"""

import hashlib
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from simwire_bus.stored.env import EnvSources

_MODELS = (".xml", ".mjcf", ".urdf", ".xacro", ".sdf", ".bddl", ".usd", ".usda", ".usdc")
_ASSETS = (*_MODELS, ".stl", ".obj", ".msh", ".dae", ".ply", ".glb")
Stamp = tuple[str, int, int]
"""A file's path, size and time of change."""


class LoadedFiles:
    """Notes the modules that are imported, and the files that Python reads, from now until `sources` is called."""

    def __init__(self) -> None:
        self._modules_before = set(sys.modules)
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._listening = True
        sys.addaudithook(self._hear)

    def sources(self, packages: Collection[str], named: Iterable[str], search_path: Collection[str]) -> EnvSources:
        """`named` are the texts among the env's arguments. `search_path` is sys.path before any env was made."""
        self._listening = False
        new = {name: module for name, module in [*sys.modules.items()] if name not in self._modules_before}
        found = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in new.items()}
        own = {
            name: Path(str(file)) for name, file in found.items() if _is_own(file) and not name.startswith("simwire")
        }
        added = set(map(Path, set(sys.path) - set(search_path)))
        helpers = {name.partition(".")[0] for name in own}
        packages = sorted({*packages, *(name for name in helpers if set(_roots([name])) - added)})
        roots = [*_roots(packages), Path.cwd()]
        read = {Path(file) for file in self._read - self._written if _is_own(file)}
        arguments = {Path(os.path.abspath(text)) for text in named if "\0" not in text}  # noqa: PTH100 - no link is followed
        files = {*own.values(), *(file for file in read if _is_data(file, roots))}
        files |= {file for file in arguments if file in read or file.suffix.lower() in _ASSETS}
        names = tuple(sorted({_relative(file, roots) for file in files if os.path.isfile(file)}))  # noqa: PTH113 - never raises
        return EnvSources(tuple(packages), names, digest(files_of(packages, names)))

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and self._listening and isinstance(arguments[0], (str, os.PathLike)):
            writing = arguments[2] & (os.O_WRONLY | os.O_RDWR)
            (self._written if writing else self._read).add(os.path.abspath(arguments[0]))  # noqa: PTH100


def files_of(packages: Collection[str], names: Iterable[str]) -> dict[str, Path]:
    """Where this machine has the files of an env's sources, by names that hold on any machine."""
    roots, found = [*_roots(packages), Path.cwd()], {}
    for name in names:
        found[name] = next((root / name for root in roots if (root / name).is_file()), Path(name))
    for place in (place for package in packages for place in _places(package)):
        found |= {str(file.relative_to(place.parent)): file for file in _implied_by(place)}
    return found


def digest(files: dict[str, Path]) -> str:
    whole = hashlib.sha256()
    for name, file in sorted(files.items()):
        content = hashlib.sha256()
        with suppress(OSError), file.open("rb") as stream:
            while block := stream.read(2**20):
                content.update(block)
        whole.update(os.fsencode(name) + b"\0" + content.digest())
    return whole.hexdigest()


def stamps_of(files: Iterable[Path | str]) -> list[Stamp]:
    stamps = []
    for file in files:
        with suppress(OSError):
            status = Path(file).stat()
            stamps.append((str(file), status.st_size, status.st_mtime_ns))
    return stamps


def mentions(sources: EnvSources, key: str) -> bool:
    """Whether the env's code has this key in quotes, as it does if it gives the key only now and then."""
    code = (file for file in files_of(sources.packages, sources.files).values() if file.suffix == ".py")
    quoted = re.compile(b"[\"']" + re.escape(key.encode(errors="replace")) + b"[\"']")
    return any(quoted.search(file.read_bytes()) for file in code)


def is_installed(package: str) -> bool:
    return not any(_is_own(str(place)) for place in _places(package))


def _is_own(file: object) -> bool:
    """Whether it is the user's own, and not Python's or an installed package's."""
    if not isinstance(file, str) or not Path(file).is_absolute():
        return False
    pythons = (Path(prefix, "lib") for prefix in (sys.prefix, sys.base_prefix))
    path = Path(file)
    return not ({"site-packages", "dist-packages"} & set(path.parts) or any(map(path.is_relative_to, pythons)))


def _is_data(file: Path, roots: Collection[Path]) -> bool:
    """Whether it lies with the env, and is no cache. Whether a module's source is read depends on its bytecode."""
    name = Path(_relative(file, roots))
    hidden = any(part.startswith(".") or part.endswith((".dist-info", ".egg-info")) for part in name.parts)
    return not (name.is_absolute() or hidden or name.suffix in (".py", ".pyc") or "__pycache__" in name.parts)


def _places(package: str) -> list[Path]:
    """A package's folders, or a lone module's file."""
    with suppress(ImportError, ValueError):
        if spec := find_spec(package):
            return list(map(Path, spec.submodule_search_locations or [str(spec.origin)] * spec.has_location))
    return []


def _roots(packages: Iterable[str]) -> list[Path]:
    return [place.parent for package in packages for place in _places(package)]


def _relative(file: Path, roots: Iterable[Path]) -> str:
    inside = [file.relative_to(root) for root in roots if file.is_relative_to(root)]
    return str(min(inside, key=lambda name: len(name.parts), default=file))


def _implied_by(place: Path) -> Iterable[Path]:
    """All of an installed package, and the assets of the user's own. A lone module's are beside it, or in a folder
    there that its text names."""
    if not _is_own(str(place)):
        return _files_under(place) if place.is_dir() else [place]
    if place.is_dir():
        near = list(_files_under(place))
    else:
        text, beside = place.read_bytes(), list(place.parent.glob("[!.]*"))
        named = (each for each in beside if each.is_dir() and os.fsencode(each.name) in text)
        near = [*beside, *(file for folder in named for file in _files_under(folder))]
    return [file for file in near if file.suffix.lower() in _ASSETS and file.is_file()]


def _files_under(folder: Path) -> Iterator[Path]:
    """Without caches, virtual environments and simwire's runs."""
    for parent, folders, files in os.walk(folder):
        if {"pyvenv.cfg", "run.json"} & set(files):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        yield from (Path(parent, name) for name in files if not name.startswith("."))
