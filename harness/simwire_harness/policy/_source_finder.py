"""Prints, as JSON, the file of a module, and the files of the user's own modules that it imports, by name.

Runs as a script in the policy's Python, with only the standard library. It reads the modules, and imports none.
Its arguments are the module, and the folder in which that Python would look first.
"""

import ast
import json
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_OURS = {f"simwire_{part}" for part in ("bus", "pins", "client", "node", "evidence", "harness")}


def sources(module: str) -> dict[str, str]:
    """An installed library is followed only if the module is part of it, and simwire never."""
    found: dict[str, str] = {}
    waiting, seen = [module], set()
    while waiting:
        name = waiting.pop()
        if not name or name in seen or name.partition(".")[0] in _OURS:
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        spec = _find(name)
        if not (spec and spec.origin and spec.has_location):
            continue
        file, ours = Path(spec.origin), name.split(".")[0] == module.split(".")[0]
        if ours or not any(map(file.is_relative_to, _LIBRARIES)):
            found[name] = str(file)
            waiting += _imported_by(file, name if spec.submodule_search_locations else name.rpartition(".")[0])
    return found


@cache
def _find(name: str) -> ModuleSpec | None:
    parent, _, last = name.rpartition(".")
    with suppress(ImportError, ValueError):
        if not parent:
            return find_spec(name)
        if (package := _find(parent)) and package.submodule_search_locations:
            return PathFinder.find_spec(last, list(package.submodule_search_locations))
    return None


def _imported_by(file: Path, package: str) -> Iterator[str]:
    with suppress(SyntaxError, ValueError, OSError, RecursionError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    base = resolve_name("." * node.level + (node.module or ""), package)
                    yield from (f"{base}.{alias.name}" for alias in node.names)


if __name__ == "__main__":
    sys.path[:] = [sys.argv[2], *(entry for entry in sys.path if entry != str(Path(__file__).resolve().parent))]
    print(json.dumps(sources(sys.argv[1])))
