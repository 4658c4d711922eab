"""The tasks of Meta-World's own benchmarks, read from the package's source: importing it would load MuJoCo."""

import ast
from functools import cache
from importlib.metadata import distribution

_LISTS = {
    "MT10": ("MT10_V3", 0),
    "MT50": ("ALL_V3_ENVIRONMENTS", 0),
    "ML10-train": ("ML10_V3", 0),
    "ML10-test": ("ML10_V3", 1),
    "ML45-train": ("ML45_V3", 0),
    "ML45-test": ("ML45_V3", 1),
}
"""The variable of env_dict.py that holds each, and which of the lists in its definition it is."""
BENCHMARKS = tuple(_LISTS)


def tasks_of(benchmark: str) -> list[str]:
    """A benchmark's tasks in the package's order, which gives each task its index."""
    variable, position = _LISTS[benchmark]
    lists = [node for node in ast.walk(_definitions()[variable]) if isinstance(node, ast.List)]
    return list(ast.literal_eval(lists[position]))


@cache
def _definitions() -> dict[str, ast.expr]:
    source = distribution("metaworld").locate_file("metaworld/env_dict.py").read_text()
    assignments = (line for line in ast.parse(source).body if isinstance(line, ast.Assign))
    return {ast.unparse(line.targets[0]): line.value for line in assignments}
