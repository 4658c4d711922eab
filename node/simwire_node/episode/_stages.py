"""How far an episode has come: whether the hand has reached an object, moved it, and brought it near its goal."""

import math
from collections.abc import Sequence

from simwire_bus.stored.records import STAGES, Stage
from simwire_node.spec.simulator import Subgoal

_REACHED_M = 0.05
_MOVED_M, _MOVED_SHARE = 0.02, 1 / 4
_NEAR_M, _NEAR_SHARE = 0.12, 1 / 2
"""Each of these two is the less of a length, and of a share of the object's first distance from its goal."""
_DECIMALS = 4


class _SubgoalStage:
    """The furthest stage of one subgoal. Each stage takes the one before, so an object that falls is not moved."""

    def __init__(self, first: Subgoal) -> None:
        self.stage: Stage = "not_reached"
        self.is_met, self._reached_at = first.is_met, first.place
        self._moved_m = min(_MOVED_M, _MOVED_SHARE * (first.from_goal or math.inf))
        self._near_m = min(_NEAR_M, _NEAR_SHARE * (first.from_goal or math.inf))

    def follow(self, now: Subgoal) -> None:
        self.is_met = now.is_met
        if self.stage == "not_reached" and (now.from_hand <= _REACHED_M or now.is_touched()):
            self.stage, self._reached_at = "reached", now.place
        if self.stage == "reached" and math.dist(now.place, self._reached_at) >= self._moved_m:
            self.stage = "moved"
        if self.stage == "moved" and now.from_goal is not None and now.from_goal <= self._near_m:
            self.stage = "near_goal"


class StageTracker:
    """Follows a trajectory's subgoals from control to control."""

    def __init__(self) -> None:
        self._subgoals: list[_SubgoalStage] = []

    @property
    def stage(self) -> Stage | None:
        """The furthest of a subgoal that is not met. None before the first control, and on a task that has none."""
        stages = [each.stage for each in self._subgoals if not each.is_met]
        return max(stages, key=list(STAGES).index, default=None)

    def follow(self, subgoals: Sequence[Subgoal]) -> tuple[float, float | None] | None:
        """Take in the state after a control. Returns the distances of the open subgoal that is nearest the hand."""
        if not subgoals:
            return None
        self._subgoals = self._subgoals or list(map(_SubgoalStage, subgoals))
        for known, now in zip(self._subgoals, subgoals, strict=True):
            known.follow(now)
        nearest = min(subgoals, key=lambda each: (each.is_met, each.from_hand))
        from_goal = None if nearest.from_goal is None else round(nearest.from_goal, _DECIMALS)
        return round(nearest.from_hand, _DECIMALS), from_goal
