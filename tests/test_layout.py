"""Rules of the source that the import contracts cannot state."""

import ast
from collections import Counter

from tests.support import REPOSITORY

SOURCES = {path: ast.parse(path.read_text()) for path in REPOSITORY.glob("*/simwire*/**/*.py")}


def test_a_module_with_an_underscore_is_imported_only_from_its_own_folder():
    for path, tree in SOURCES.items():
        folder = ".".join(path.parent.relative_to(REPOSITORY).parts[1:])
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("simwire"):
                for name in (f"{node.module}.{alias.name}" for alias in node.names):
                    assert "._" not in name or name.partition("._")[0] == folder, f"{path} imports {name}"


def test_no_two_classes_that_a_module_offers_have_one_name():
    names = Counter(node.name for tree in SOURCES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []
