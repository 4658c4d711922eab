"""What counts as a chunk of actions. The node and the policy host share this one rule."""

import math
from collections.abc import Sequence
from operator import gt, lt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simwire_bus.errors import Code, Refusal
from simwire_bus.stored.action_space import UNBOUNDED, ActionSpace
from simwire_bus.wire.limits import MAX_ARRAY_DIMENSIONS, MAX_CHUNK

_LARGEST = 1e300


def read_chunk(value: Any, size: int) -> NDArray[np.float64]:
    """Read one action, or a list of them, as a (k, size) array of finite numbers. The range is not checked."""
    return np.array(read_rows(value, size), dtype=np.float64)


def read_rows(value: Any, size: int) -> list[list[float]]:
    """Check a chunk as `read_chunk` does, but return lists, which are quicker than NumPy for so few numbers."""
    if type(value) is list and 0 < len(value) <= MAX_CHUNK and all(_is_action(row, size) for row in value):
        return value
    shape = _shape(value)
    if len(shape) > 2 or max(getattr(value, "shape", ()), default=0) > MAX_CHUNK:
        batch = ": send one chunk, not a batch of them" if len(shape) == 3 else ""
        raise _invalid(f"actions must have shape ({size},) or (k, {size}) with k up to {MAX_CHUNK}, not {shape}{batch}")
    rows = _plain(value)
    if size == 1 and type(rows) in (int, float):
        rows = [rows]
    if not isinstance(rows, (list, tuple)):
        raise _invalid(f"actions must be {size} numbers or a list of such actions, not {_kind(rows)}")
    if not rows or len(rows) > MAX_CHUNK:
        raise _invalid(f"a chunk must hold 1 to {MAX_CHUNK} actions, not {len(rows)}")
    if not isinstance(_plain(rows[0]), (list, tuple)):
        rows = [rows]
    return [row if _is_action(row, size) else _read_action(_plain(row), index, size) for index, row in enumerate(rows)]


def unbatched(value: Any) -> Any:
    """The chunk in a batch of one, as models return it. Anything else comes back as it is."""
    shape = _shape(value)
    return value[0] if len(shape) == 3 and shape[0] == 1 else value


def as_lists(value: Any, depth: int = 3) -> Any:
    """Arrays and tensors as Python's own lists and numbers, also inside the lists of a chunk or a batch."""
    if depth and isinstance(value, (list, tuple)):
        return [as_lists(item, depth - 1) for item in value]
    return _plain(value)


def count_outside(rows: list[list[float]], low: Sequence[float], high: Sequence[float]) -> int:
    """How many actions have a value outside its column's bounds."""
    return sum([any(map(lt, row, low)) or any(map(gt, row, high)) for row in rows])


def check_range(chunk: NDArray[np.float64], low: ArrayLike, high: ArrayLike, advice: str) -> None:
    """Refuse a chunk with any value outside its column's bounds; `advice` ends the message."""
    lows, highs = np.broadcast_to(low, chunk.shape[1]), np.broadcast_to(high, chunk.shape[1])
    for row, column in np.argwhere((chunk < lows) | (chunk > highs)):
        bounds = [float(f"{bound[column]:.7g}") for bound in (lows, highs)]
        raise _invalid(f"value {column} of action {row} is {float(chunk[row, column])}, outside {bounds}{advice}")


def check_as_they_are(chunk: NDArray[np.float64], space: ActionSpace, dtype: str) -> None:
    """Refuse, of actions that are never clipped, those that cannot be given to a simulator as they are."""
    if space.discrete:
        check_range(chunk, space.lows, space.highs, ", which are its first and last choices")
        for row, column in np.argwhere(chunk % 1):
            raise _invalid(f"value {column} of action {row} is {float(chunk[row, column])}, and must be a whole number")
    elif dtype == "float32" and any(max(map(abs, row)) > UNBOUNDED for row in chunk.tolist()):
        check_range(chunk, -UNBOUNDED, UNBOUNDED, ", the range of float32")


def _shape(value: Any) -> tuple[int, ...]:
    """An array's shape, or that of nested lists, judged by the first item of each."""
    lengths: list[int] = []
    while isinstance(value, (list, tuple)) and value and len(lengths) < MAX_ARRAY_DIMENSIONS:
        lengths.append(len(value))
        value = value[0]
    return (*lengths, *getattr(value, "shape", ()))


def _is_action(row: Any, size: int) -> bool:
    """Whether it is one as it stands. A NaN fails the comparison."""
    return type(row) is list and len(row) == size and set(map(type, row)) == {float} and sum(map(abs, row)) <= _LARGEST


def _read_action(row: Any, index: int, size: int) -> list[float]:
    if not isinstance(row, (list, tuple)):
        raise _invalid(f"action {index} must be {size} numbers, not {_kind(row)}")
    if len(row) != size:
        raise _invalid(f"action {index} has {len(row)} values, and must have {size}")
    values = [_plain(value) for value in row]
    for column, value in enumerate(values):
        if type(value) not in (int, float):
            raise _invalid(f"value {column} of action {index} must be a number, not {_kind(value)}")
        if not abs(value) < math.inf or abs(value) > _LARGEST:
            raise _invalid(f"value {column} of action {index} is not a finite number")
    return list(map(float, values))


def _plain(value: Any) -> Any:
    """NumPy's and other frameworks' arrays and scalars as Python's own."""
    return value.tolist() if hasattr(value, "tolist") else value


def _kind(value: object) -> str:
    return "nothing" if value is None else f"a {type(value).__name__}"


def _invalid(message: str) -> Refusal:
    return Refusal(Code.INVALID_ACTION, message)
