"""An env's observation as a tree, whose leaves are pictures, arrays of state, or neither."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from simwire_bus.errors import UsageError
from simwire_bus.stored.env import ObservationLeaf
from simwire_bus.wire.codec import PART_KEY, can_carry

KeyPath = tuple[str | int, ...]
MOST_STATE = 4096
"""Numbers in an array of state. Each frame's record holds the state as text."""
_LEAST_SIDE = 16
_SCALARS = (bool, int, float, str, type(None), np.bool_, np.integer, np.floating)


def map_leaves(tree: Any, change: Callable[[KeyPath, Any], Any], path: KeyPath = ()) -> Any:
    """The same dicts and tuples, with each leaf changed. A list of numbers is a leaf, and becomes an array."""
    if isinstance(tree, np.ndarray):
        if can_carry(tree.dtype):
            return change(path, tree)
    elif isinstance(tree, _SCALARS):
        return change(path, tree)
    elif isinstance(tree, Mapping):
        if odd := [key for key in tree if not isinstance(key, str) or key == PART_KEY]:
            raise UsageError(f"{spelled(path)} has the key {odd[0]!r}, and simwire carries only keys that are names")
        return {key: map_leaves(value, change, (*path, key)) for key, value in tree.items()}
    elif isinstance(tree, list) and all(isinstance(item, (int, float, np.number)) for item in tree):
        return map_leaves(np.array(tree), change, path)
    elif isinstance(tree, (tuple, list)):
        return tuple(map_leaves(item, change, (*path, index)) for index, item in enumerate(tree))
    kind = f"an array of {tree.dtype}" if isinstance(tree, np.ndarray) else f"a {_type_name(tree)}"
    raise UsageError(
        f"{spelled(path)} is {kind}. simwire carries NumPy arrays of real numbers, numbers and text, in dicts and "
        "tuples: register the env with a wrapper that converts it."
    )


def leaves_of(observation: Any) -> dict[KeyPath, Any]:
    found: dict[KeyPath, Any] = {}
    map_leaves(observation, found.__setitem__)
    return found


def describe_leaves(leaves: Mapping[KeyPath, Any]) -> tuple[tuple[ObservationLeaf, ...], tuple[ObservationLeaf, ...]]:
    """The pictures, and the arrays of state. Text, and a large array that is no RGB picture, are neither."""
    numbers = {path: np.asarray(leaf) for path, leaf in leaves.items() if not isinstance(leaf, (str, type(None)))}
    images = {path: array for path, array in numbers.items() if _is_picture(array)}
    state = {path: array for path, array in numbers.items() if path not in images and array.size <= MOST_STATE}
    return _named(images, "image"), _named(state, "observation")


def spelled(path: KeyPath) -> str:
    return "the env's observation" + "".join(f"[{key!r}]" for key in path)


def _type_name(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")


def _is_picture(array: np.ndarray[Any, Any]) -> bool:
    """RGB, with its channels last or first."""
    if array.dtype != np.uint8 or array.ndim != 3:
        return False
    first, middle, last = array.shape
    return middle >= _LEAST_SIDE and min(first, last) == 3 and max(first, last) >= _LEAST_SIDE


def _named(arrays: Mapping[KeyPath, np.ndarray[Any, Any]], whole: str) -> tuple[ObservationLeaf, ...]:
    """Each by its own key or, if that is an index or another's too, by its whole path. A name is fit for a file."""
    keys, taken, leaves = Counter(path[-1] for path in arrays if path), Counter[str](), []
    for path, array in arrays.items():
        if path and isinstance(path[-1], str) and keys[path[-1]] == 1:
            words: KeyPath = path[-1:]
        else:
            words = path if path and isinstance(path[0], str) else (whole, *path)
        name = re.sub(r"[^\w.-]+", "_", ".".join(map(str, words)), flags=re.ASCII).lstrip(".-")[:80] or whole
        taken[name] += 1
        leaves.append(ObservationLeaf(name if taken[name] == 1 else f"{name}-{taken[name]}", path, array.shape))
    return tuple(leaves)
