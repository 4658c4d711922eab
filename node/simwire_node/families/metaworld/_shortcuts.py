"""Some of Meta-World's helpers, with the same arithmetic in fewer calls. As they are, they cost more than the physics.

Physics and rewards are still its own code. `--construction literal` does without these, and gives the same bits.
"""

import inspect
import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from simwire_node.families.metaworld._scalar_math import clip, with_scalar_math

_HAND_ORIENTATION = np.array([1.0, 0.0, 1.0, 0.0])


def set_xyz_action(env: Any, action: NDArray[Any]) -> None:
    """Move the hand's target. The step is scaled in the action's own dtype."""
    data = env.data
    target = data.mocap_pos[0]
    clip(target + clip(action, -1, 1) * env.action_scale, env.mocap_low, env.mocap_high, out=target)
    data.mocap_quat[0] = _HAND_ORIENTATION


def present_observation(env: Any) -> NDArray[np.float64]:
    """The hand's position, the gripper's opening, and the position and quaternion of each of up to two objects."""
    values, body = np.zeros(18), env.data.body
    values[:3] = env.get_endeff_pos()
    gap = body("rightclaw").xpos - body("leftclaw").xpos
    values[3] = min(np.sqrt(gap.dot(gap)) / 0.1, 1.0)
    positions, quaternions = env._get_pos_objects(), env._get_quat_objects()
    values[4:7], values[7:11] = positions[:3], quaternions[:4]
    if len(positions) > 3:
        values[11:14], values[14:] = positions[3:], quaternions[4:]
    return values


def touching_object(env: Any, geom: int) -> bool:
    """Whether both of the gripper's pads press on the geom."""
    data = env.data
    contacts = zip(data.contact.geom.tolist(), data.contact.efc_address.tolist(), strict=True)
    on_object = [(pair, address) for pair, address in contacts if geom in pair]
    pads = (data.geom(name).id for name in ("leftpad_geom", "rightpad_geom"))
    return all(sum(data.efc_force[address] for pair, address in on_object if pad in pair) > 0 for pad in pads)


def stacked_observation(env: Any) -> NDArray[np.float64]:
    """The present observation, the one before it, and the goal unless that is hidden."""
    goal = env._get_pos_goal()
    previous, env._prev_obs = env._prev_obs, env._get_curr_obs_combined_no_goal()
    return np.concatenate((env._prev_obs, previous, np.zeros_like(goal) if env._partially_observable else goal))


class _Rotation:
    """SciPy's `Rotation.from_matrix(m).as_quat()`, by Markley's method, without its slow check that m is a rotation."""

    def __init__(self, matrix: NDArray[np.float64]) -> None:
        self._rows = matrix.tolist()

    @classmethod
    def from_matrix(cls, matrix: NDArray[np.float64]) -> "_Rotation | Rotation":
        """A matrix of MuJoCo's is a rotation, unless it is not yet computed or the physics has blown up."""
        rotation = cls(matrix)
        return rotation if abs(math.hypot(*rotation._rows[0]) - 1) < 1e-13 else Rotation.from_matrix(matrix)

    def as_quat(self) -> NDArray[np.float64]:
        m = self._rows
        trace = m[0][0] + m[1][1] + m[2][2]
        diagonal = [m[0][0], m[1][1], m[2][2], trace]
        if (i := diagonal.index(max(diagonal))) == 3:
            q = [m[2][1] - m[1][2], m[0][2] - m[2][0], m[1][0] - m[0][1], 1 + trace]
        else:
            j, k, q = (i + 1) % 3, (i + 2) % 3, [0.0] * 4
            q[i], q[j], q[k], q[3] = 1 - trace + 2 * m[i][i], m[j][i] + m[i][j], m[k][i] + m[i][k], m[k][j] - m[j][k]
        norm = math.sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3])
        return np.array([q[0] / norm, q[1] / norm, q[2] / norm, q[3] / norm])


@cache
def _rounds_as_scipy() -> bool:
    """SciPy is not pinned, and another release or another processor may round otherwise."""
    matrices = Rotation.from_quat(np.random.default_rng(0).normal(size=(500, 4))).as_matrix()
    ours = np.array([_Rotation(matrix).as_quat() for matrix in matrices])
    return bool(ours.tobytes() == Rotation.from_matrix(matrices).as_quat().tobytes())


def shortcuts_for(native: Any) -> dict[str, Any]:
    """The faster methods for a task's class, by the name of the method that each replaces."""
    rewards = (native.compute_reward, native._gripper_caging_reward)
    shortcuts: dict[str, Any] = {each.__name__: with_scalar_math(each) for each in rewards}
    step = inspect.getclosurevars(native.step).nonlocals["func"]
    shortcuts["step"] = native._Decorators.assert_task_is_set(with_scalar_math(step))
    if native._get_quat_objects.__globals__.get("Rotation") is Rotation and _rounds_as_scipy():
        shortcuts["_get_quat_objects"] = with_scalar_math(native._get_quat_objects, Rotation=_Rotation)
    return shortcuts | _SHORTCUTS


_SHORTCUTS = {
    "_get_obs": stacked_observation,
    "set_xyz_action": set_xyz_action,
    "_get_curr_obs_combined_no_goal": present_observation,
    "touching_object": touching_object,
}
