"""The settings under which each bridge sends what that server's own LIBERO client does, and LeRobot's names."""

from typing import Any

_OPEN_AT_ONE = [1, 0]
_RENDERED = {"camera": "agentview", "size": 256, "resize": "pillow-bilinear-pad"}
"""Those clients render at this size, so only LeRobot's larger frames are resized."""
_GROOT_STATE = {f"state.{name}": [n, n + 1] for n, name in enumerate(("x", "y", "z", "roll", "pitch", "yaw"))}

PRESETS: dict[str, dict[str, Any]] = {
    "openpi": {"camera": "agentview", "more_images": {"observation/wrist_image": "wrist"}, "state_dtype": "float64"},
    "starvla": {
        "camera": "agentview",
        "more_images": {"wrist": "wrist"},
        "resize": "pillow-bilinear-pad",
        "gripper": _OPEN_AT_ONE,
        "binary_gripper": True,
    },
    # GR00T's clients send the gripper's sign, which holds still at the midpoint. LIBERO itself reads only the sign.
    "groot": {
        **_RENDERED,
        "more_images": {"video.wrist_image": "wrist"},
        "state_slices": {**_GROOT_STATE, "state.gripper": [6, 8]},
        "gripper": _OPEN_AT_ONE,
        "actions_per_call": 8,
        "flat_keys": True,
    },
    "groot-n1.5": {"actions_per_call": 1},
    "groot-starvla": {"actions_per_call": None, "flat_keys": False, "state_slices": {}},
    "vla-eval": {
        **_RENDERED,
        "more_images": {"wrist": "wrist"},
        "state_key": "states",
        "state_dtype": "float64",
        "axis_angle": 3,
        "on_request": True,
        "binary_gripper": True,
    },
    "lerobot": {
        "cameras": {"agentview": "observation.images.image", "wrist": "observation.images.image2"},
        "refused_types": ["xvla", "cosmos3_nano", "cosmos3_edge"],
    },
}
