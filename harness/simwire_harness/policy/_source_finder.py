"""Prints the file of a module as JSON, or null. It imports nothing of the module.

Runs as a script in the policy's Python, with only the standard library. Its arguments are the module, and the folder in
which that Python would look first.
"""

import json
import sys
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

_OURS = {f"simwire_{part}" for part in ("bus", "pins", "client", "node", "evidence", "harness")}


def source_of(module: str) -> str | None:
    """None for simwire's own modules, since an upgrade makes no other policy of them."""
    spec = None if module.partition(".")[0] in _OURS else _find(module)
    return spec.origin if spec and spec.has_location else None


def _find(name: str) -> ModuleSpec | None:
    parent, _, last = name.rpartition(".")
    with suppress(ImportError, ValueError):
        if not parent:
            return find_spec(name)
        if (package := _find(parent)) and package.submodule_search_locations:
            return PathFinder.find_spec(last, list(package.submodule_search_locations))
    return None


if __name__ == "__main__":
    sys.path[:] = [sys.argv[2], *(entry for entry in sys.path if entry != str(Path(__file__).resolve().parent))]
    print(json.dumps(source_of(sys.argv[1])))
