"""Rotations whose results are the same on every machine, which a matrix library's are not."""

from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

Numbers = NDArray[np.float64]


def rotation(axes: str, degrees: Sequence[float]) -> Numbers:
    """About three axes in turn, such as `yxz`. Each axis goes along with the turns before it."""
    quaternion, matrix = np.empty(4), np.empty(9)
    mujoco.mju_euler2Quat(quaternion, np.radians(degrees), axes)
    mujoco.mju_quat2Mat(matrix, quaternion)
    return matrix.reshape(3, 3).round(6)


def product(left: ArrayLike, right: ArrayLike) -> Numbers:
    """`left @ right`, for rows of three and a matrix."""
    result: Numbers = (np.asarray(left, np.float64)[..., None] * np.asarray(right)).sum(axis=-2)
    return result
