"""Three of Meta-World's helpers, with the same arithmetic in fewer calls. As they are, they cost more than the physics.

No reward and no physics is computed here. `--construction literal` does without these, and gives the same bits.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_clip: Any = np.core.umath.clip  # type: ignore[attr-defined]
"""The ufunc that np.clip calls, after checks that take ten times as long."""
_HAND_ORIENTATION = np.array([1.0, 0.0, 1.0, 0.0])


def set_xyz_action(env: Any, action: NDArray[Any]) -> None:
    """Move the hand's target. The step is scaled in the action's own dtype."""
    data = env.data
    target = data.mocap_pos[0]
    _clip(target + _clip(action, -1, 1) * env.action_scale, env.mocap_low, env.mocap_high, out=target)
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


SHORTCUTS = {
    "set_xyz_action": set_xyz_action,
    "_get_curr_obs_combined_no_goal": present_observation,
    "touching_object": touching_object,
}
"""By the name of the method that each replaces."""
