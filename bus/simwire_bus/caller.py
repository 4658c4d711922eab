"""The Python that the user ran simwire from, as the processes in simwire's other Pythons know it."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

import msgspec

CALLER_VARIABLE = "SIMWIRE_CALLER"
FAMILIES_VARIABLE = "SIMWIRE_FAMILIES"


def family_modules() -> list[str]:
    return os.environ.get(FAMILIES_VARIABLE, "").replace(",", " ").split()


class CallerPython(msgspec.Struct):
    """As a finder on sys.meta_path, it lends another Python the packages in SIMWIRE_FAMILIES, and no others."""

    executable: str
    version: str
    path: list[str]
    uv: str
    family_folders: dict[str, str]
    """The folder from which each of those top-level packages is imported."""

    @staticmethod
    def find() -> "CallerPython":
        told = os.environ.get(CALLER_VARIABLE)
        return msgspec.json.decode(told, type=CallerPython) if told else _this_python()

    @staticmethod
    def environment() -> dict[str, str]:
        """Our variables, with this Python as the caller."""
        return {**os.environ, CALLER_VARIABLE: msgspec.json.encode(_this_python()).decode()}

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [self.family_folders[name]]) if name in self.family_folders else None


def _this_python() -> CallerPython:
    uv, folders = "uv", {}
    with suppress(ImportError, FileNotFoundError):
        from uv import find_uv_bin

        uv = find_uv_bin()
    for package in {module.partition(".")[0] for module in family_modules()}:
        if package and (spec := find_spec(package)):
            folders[package] = str(Path(next(iter(spec.submodule_search_locations or [spec.origin or ""]))).parent)
    path = [str(Path(folder).absolute()) for folder in sys.path]
    return CallerPython(sys.executable, f"{sys.version_info[0]}.{sys.version_info[1]}", path, uv, folders)
