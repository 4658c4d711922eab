"""The keys of teleoperation follow the way that a family's robot faces."""

import pytest

from simwire_bus.stored.run import Settings
from simwire_harness.windows._keymap import arms_of
from simwire_node.spec.resolve import resolve


@pytest.mark.parametrize(
    ("track", "task", "ahead", "right"),
    [("mt50", "reach-v3", [0, 1, 0], [1, 0, 0]), ("piper", "pitch_pot", [1, 0, 0], [0, -1, 0])],
)
def test_up_moves_the_hand_away_from_the_base_and_right_to_its_right(track, task, ahead, right):
    plan = resolve(Settings(track=track, tasks=task))
    columns = plan.actions_of(task).columns
    (arm,) = arms_of(columns, plan.family.facing)
    assert [arm.direction([key], len(columns))[:3].tolist() for key in ("up", "right")] == [ahead, right]
