"""What formats 1 and 2 of a run left to the installed track, or to the protocol ID. These facts are never changed."""

import re
from collections.abc import Callable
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
_PROTOCOL_ID = re.compile(
    r"(?s)(?P<base>[^+]*)(?:\+(?P<rasteriser>raster-v1))?(?P<oracle>\+oracle)?(?P<clip_actions>\+clip)?"
    r"(?:\+steps(?P<max_steps>\d{1,18}))?(?:\+wall(?P<episode_seconds>\d+(?:\.\d+)?(?:e[+-]\d+)?))?"
    r"(?P<state_only>\+state-only)?(?:\+seed(?P<seed>\d{1,18}))?(?P<excerpt>\+excerpt)?(?P<conditions>.*)"
)
_KINDS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("oracle", "clip_actions", "state_only", "excerpt"), bool),
    "max_steps": int,
    "episode_seconds": float,
    "seed": int,
}


def completed(fields: dict[str, Any]) -> dict[str, Any]:
    """A run or a summary of an earlier format, with what today's would state. Any other record is left as it is."""
    if fields.get("format_version") not in (1, 2) or "track" not in fields:
        return fields
    fields = fields | {
        "protocol": _protocol(str(fields.get("protocol_id"))),
        "shared_seeds": fields["track"] == "lerobot",
    }
    if fields["format_version"] == 2 or (scoring := _SCORING.get(str(fields["track"]))) is None:
        return fields
    scoring = scoring | {"buckets": ["easy", "medium", "hard", "very_hard"]}
    return fields | {"scoring": scoring, "actions": _ACTIONS, "task_actions": {}}


def _protocol(protocol_id: str) -> dict[str, object]:
    """The fields that an earlier format stated only in its protocol ID."""
    found = _PROTOCOL_ID.fullmatch(protocol_id)
    assert found, "its last group takes whatever is left"
    fields = {name: _KINDS.get(name, str)(text) for name, text in found.groupdict().items() if text is not None}
    return fields | {"measured_delay": found["conditions"].startswith("+delay-measured")}
