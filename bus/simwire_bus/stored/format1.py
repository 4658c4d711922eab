"""What format 1 left to the installed track. These are the facts of its six tracks, and are never changed."""

from typing import Any

_SCORING: dict[str, dict[str, Any]] = {
    "mt50": {"label": "fast schedule of {tasks} with one episode each", "whole": (50, 1)},
    "starvla": {"label": "StarVLA's matrix of {tasks} with {episodes} each", "whole": (50, 10), "headline": "buckets"},
    "lerobot": {"label": "LeRobot's conditions on {tasks} with {episodes} each", "whole": (50, 10)},
    "plus": {"label": "MetaWorld+ on the frozen instances of {tasks}", "whole": (50, 1), "grading": "final_state"},
    "plus-privileged": {
        "label": "MetaWorld+ with privileged state on the frozen instances of {tasks}",
        "whole": (50, 1),
        "grading": "final_state",
        "control_only": True,
        "hand_in": True,
    },
    "adapt": {
        "label": "adaptation on {tasks}: 3 instances each, of 10 practice episodes and 5 exams",
        "whole": (16, 45),
        "headline": "groups",
        "cluster": "group",
        "needs_whole": True,
        "uncounted_phases": ["practice"],
    },
}
_ACTIONS = {"columns": ["dx", "dy", "dz", "gripper"], "hz": 80, "hold": [0.0] * 4}


def completed(fields: dict[str, Any]) -> dict[str, Any]:
    """A run or a summary of an earlier format, with what today's would state."""
    if fields.get("format_version") in (1, 2) and fields.get("track") == "lerobot":
        fields = fields | {"shared_seeds": True}
    if fields.get("format_version") != 1 or (scoring := _SCORING.get(str(fields.get("track")))) is None:
        return fields
    scoring = scoring | {"buckets": ["easy", "medium", "hard", "very_hard"]}
    return fields | {"scoring": scoring, "actions": _ACTIONS, "task_actions": {}}
