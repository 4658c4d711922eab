"""Rules of the source that the import contracts cannot state."""

import ast

from tests.support import REPOSITORY

SOURCES = {path: ast.parse(path.read_text()) for path in REPOSITORY.glob("*/simwire*/**/*.py")}


def test_a_module_with_an_underscore_is_imported_only_from_its_own_folder():
    for path, tree in SOURCES.items():
        folder = ".".join(path.parent.relative_to(REPOSITORY).parts[1:])
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("simwire"):
                for name in (f"{node.module}.{alias.name}" for alias in node.names):
                    assert "._" not in name or name.partition("._")[0] == folder, f"{path} imports {name}"
