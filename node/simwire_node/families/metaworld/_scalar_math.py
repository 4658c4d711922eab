"""Stand-ins for the array functions that Meta-World's step and rewards call on a few numbers, with the same bits."""

from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from metaworld.utils import reward_utils

clip: Any = np.core.umath.clip  # type: ignore[attr-defined]
"""The ufunc that np.clip calls, after checks that take ten times as long."""
_DOUBLE = np.dtype(np.float64)
_NUMBER = (float, int)


def with_scalar_math(function: Any, **names: Any) -> FunctionType:
    """The function's own code, which finds the stand-ins, and `names`, in place of its module's."""
    scope = {**function.__globals__, "np": _NUMPY, "reward_utils": _REWARD_UTILS, **names}
    return FunctionType(function.__code__, scope, None, function.__defaults__, function.__closure__)


def _clip(a: Any, a_min: Any, a_max: Any, **options: Any) -> Any:
    between_arrays = type(a_min) is type(a_max) is np.ndarray and a_min.ndim and a_max.ndim
    return (clip if between_arrays else np.clip)(a, a_min, a_max, **options)


def _norm(x: Any, ord: Any = None, **options: Any) -> Any:
    if type(x) is np.ndarray and x.ndim == 1 and x.dtype is _DOUBLE and ord in (None, 2) and not options:
        x = x.ravel("K")  # a BLAS may add up a strided vector in another order
        return np.sqrt(x.dot(x))
    return np.linalg.norm(x, ord, **options)


def _tolerance(
    x: Any,
    bounds: tuple[Any, Any] = (0.0, 0.0),
    margin: Any = 0.0,
    sigmoid: Any = "gaussian",
    value_at_margin: float = reward_utils._DEFAULT_VALUE_AT_MARGIN,
) -> Any:
    lower, upper = bounds
    doubles = isinstance(x, float) and isinstance(margin, _NUMBER)
    if not (doubles and isinstance(lower, _NUMBER) and isinstance(upper, _NUMBER) and lower <= upper and margin > 0):
        return reward_utils.tolerance(x, bounds, margin, sigmoid, value_at_margin)
    if lower <= x <= upper:
        return 1.0
    distance = np.float64(lower - x if x < lower else x - upper) / margin
    return float(reward_utils._sigmoids(distance, value_at_margin, sigmoid))


def _copy_of(module: ModuleType, **replaced: Any) -> ModuleType:
    copy = ModuleType(module.__name__)
    vars(copy).update(vars(module), **replaced)
    return copy


_NUMPY = _copy_of(np, clip=_clip, linalg=_copy_of(np.linalg, norm=_norm))
_REWARD_UTILS = _copy_of(reward_utils, tolerance=_tolerance)
