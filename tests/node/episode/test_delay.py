"""What runs while a decision is on its way, in the real simulator."""

from contextlib import ExitStack, closing

import pytest

from simwire_bus.errors import Refusal
from simwire_bus.stored.events import Delay, Frame, NativeStart
from simwire_bus.stored.run import Settings
from simwire_bus.wire.messages import Abort, Observe, Restart, Step, Stop
from simwire_node.episode.offline import Player
from simwire_node.spec.resolve import resolve

STILL = [0, 0, 0, 0]
A, B = ([[sign * n / 8, 0.5, 0, sign * (n + 1) / 8] for n in range(7)] for sign in (1, -1))


class Played:
    def __init__(self, cleanup, **settings):
        plan = resolve(Settings(**{"tasks": "reach-v3", **settings}))
        self.player, self.events = cleanup.enter_context(closing(Player(plan, pixels=False))), []
        self.player.begin(on_event=self.events.append)

    def call(self, kind, **fields):
        return self.player.call(kind(episode="", seq=0, **fields))

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def actions(self):
        return [event.action for event in self.of(NativeStart) if event.call == "control"]

    @property
    def result(self):
        return self.events[-1].result


@pytest.fixture
def play():
    with ExitStack() as cleanup:
        yield lambda **settings: Played(cleanup, **settings)


def holding(action):
    return [0, 0, 0, action[3]]


@pytest.mark.parametrize("delay", ["3", "30ms"])
def test_the_robot_plays_the_rest_of_its_chunk_and_then_holds_with_its_gripper_as_it_was(play, delay):
    late = play(delay=delay)
    executed = [late.call(Step, actions=chunk).executed for chunk in (A, B[:2], A[:6] * 2)]
    late.call(Stop)
    first, second, third = [*[STILL] * 3, *A[:5]], [*A[5:], holding(A[6]), *B[:2]], [*[holding(B[1])] * 3, *A[:5]]
    assert late.actions == [*first, *second, *third, A[5], *A[:2]] and executed == [5, 2, 5]
    assert late.of(Delay) == [Delay(0, 3, 0), Delay(8, 3, 2), Delay(13, 3, 0), Delay(21, 3, 3)]
    clean = play(replan_interval=99)
    clean.call(Step, actions=late.actions)
    clean.call(Stop)
    assert clean.result.final_state_sha256 == late.result.final_state_sha256 and not clean.of(Delay)


def test_late_controls_count_toward_the_horizon(play):
    late = play(delay="3", max_steps=10)
    assert [late.call(Step, actions=A).executed for _ in range(2)] == [5, 0]
    assert (late.result.end_reason, late.result.counters.controls, len(late.of(Frame))) == ("horizon", 10, 11)


def test_a_late_control_can_succeed(play):
    late = play(tasks="drawer-close-v3", delay="300", replan_interval=1)
    simulator = late.player.simulator
    simulator.data.qpos[-1] = -0.03  # the drawer is all but shut, which only a control can notice
    simulator.data.qvel[-1] = 1
    assert late.call(Step, actions=A).executed == 0
    assert late.result.success and 0 < late.result.counters.controls < 300


def test_a_measured_delay_is_each_calls_own_and_its_frames_are_recorded_before_the_reply(play):
    late = play(delay="measured")
    for seconds in (0.02, 0.0, 0.9):
        late.call(Step, actions=A[0], latency_s=seconds)
        assert len(late.of(Frame)) == len(late.actions) + 1
    assert [event.controls for event in late.of(Delay)] == [2, 0, 72]
    assert " core" in late.events[0].provenance["machine"] and "machine" not in play().events[0].provenance


def test_looking_takes_time_and_a_restart_or_an_error_runs_nothing(play):
    late = play(track="plus-privileged", delay="2", replan_interval=1)
    late.call(Step, actions=A)
    late.call(Observe)
    late.call(Restart)
    late.call(Step, actions=B)
    late.call(Abort)
    assert late.actions == [STILL, STILL, *A[:3], STILL, STILL, B[0]]
    invalid = play(delay="2")
    with pytest.raises(Refusal):
        invalid.call(Step, actions=[2, 0, 0, 0])
    assert not invalid.actions and invalid.result.error.code == "invalid_action"
