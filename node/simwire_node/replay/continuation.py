"""Going on after a break, with the simulator and the policy both as they were.

The state machine runs the recorded calls again, and before each the policy is asked for it, with the observations and
the feedback that it had the first time. A policy that gives the same actions has its memory and its generators back.
In a group, the episodes that had ended are gone through first. They are not recorded again.

A rerun begins in the same way, with the calls of another run's episode. Its policy is not asked for those.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from simwire_bus.errors import Code, Refusal, SimwireError, explain
from simwire_bus.stored.event_lines import events_in
from simwire_bus.stored.events import Event
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.records import POLICY_DIFFERS, REPLAY_DIFFERS, Attempt, Claim, Failure, Result, Resumption
from simwire_bus.wire.messages import Call, Observation, Restart, Step
from simwire_node.episode.call_meter import PolicyTime
from simwire_node.episode.event_log import EventSink
from simwire_node.episode.machine import Context, Episode, Phase, ReplayDiffers, Turn
from simwire_node.replay._calls import Happening, calls_to_continue, with_moves
from simwire_node.replay._record_check import RecordCheck

_DIFFERS = "its record does not repeat on this machine"


class RecordPlayback:
    """One episode, played from its record a call at a time, and held against that record, `until` a control."""

    def __init__(
        self, episode: Episode, context: Context, folder: Path | None, key: bytes | None, until: int | None = None
    ) -> None:
        self.episode, self._log = episode, context.log
        self._until, self._has_delay = until, context.plan.conditions.delay is not None
        record: Callable[[], Iterator[Event]] = partial(events_in, folder, key) if folder else partial(iter, ())
        task = episode.claim.slot.task
        hold, most = list(context.plan.actions_of(task).hold), context.plan.budgets_of(task).replan_interval
        self._check = RecordCheck(
            None, (move for move in with_moves(record()) if isinstance(move, Happening)), (), None
        )
        self._calls = calls_to_continue(with_moves(record()), hold, most)
        self._next: tuple[Call, PolicyTime] | None = None

    @property
    def has_calls_left(self) -> bool:
        return self._next is not None and self.episode.phase is Phase.ACTIVE

    def is_before(self, control: int) -> bool:
        """Whether calls are left that lead up to the state in which that control's action was taken."""
        return self._next is not None and self.has_calls_left and self._leads_to(self._next[0], control)

    def begin(self) -> Turn:
        with self._log.overheard(self._compare):
            observation = self.episode.begin()
        self._next = self._take_call()
        return Turn(observation)

    def is_next(self, call: Call) -> bool:
        """Whether this call would do just what the next recorded one did."""
        assert self._next is not None
        recorded = self._next[0]
        if isinstance(call, Step) and isinstance(recorded, Step):
            with suppress(Refusal):
                return self.episode.actions_to_run(call) == self.episode.actions_to_run(recorded)
            return False
        return type(call) is type(recorded)

    def advance(self, provider: str | None) -> Turn:
        """Run the next recorded call, with the latency and the usage that it had."""
        assert self._next is not None
        (call, wait), self._next = self._next, None
        with self._log.overheard(self._compare):
            turn = self.episode.play(replace(call, seq=self.episode.next_seq, provider=provider), wait)
        self._next = self._take_call()
        return turn

    def _take_call(self) -> tuple[Call, PolicyTime] | None:
        """A chunk is cut at `until`. Under a delay that is a control at which the policy was asked."""
        recorded = next(self._calls, None)
        if recorded is None or self._until is None:
            return recorded
        (call, wait), left = recorded, self._until - self.episode.counters.controls
        if isinstance(call, Step) and not self._has_delay:
            call = replace(call, actions=call.actions[:left])
        return (call, wait) if self._leads_to(call, self._until) else None

    def _leads_to(self, call: Call, control: int) -> bool:
        return self.episode.counters.controls < control + isinstance(call, Restart)

    def _compare(self, event: Event) -> None:
        if not self._check.difference:
            self._check.on_event(event)
            if self._check.difference:  # raised within the control, so that it can lead to no outcome
                raise ReplayDiffers(f"{_DIFFERS}: {self._check.difference}")


class Continuation:
    """Brings a claimed `episode`, and its policy, to where they stopped. `shown` is the one that the policy is in.

    If the policy of a single episode gives another action than the record has, the rest of the record runs without
    it, and the policy begins anew at the break. `waiting` is then the observation there. A group ends in an error.
    """

    def __init__(self, episode: Episode, context: Context, resumption: Resumption, directory: RunDirectory) -> None:
        self.episode = self.shown = episode
        self.waiting: Observation | None = None
        self._context, self._directory = context, directory
        self._earlier, self._broken = deque(resumption.earlier), resumption.broken
        self._provider = self._broken.provider if self._broken else None
        self._branch = context.plan.settings.branch
        self._playback: RecordPlayback | None = None

    @property
    def is_over(self) -> bool:
        """Whether the policy's calls are its own again, or the episode has ended."""
        caught_up = self._playback and self._playback.episode is self.episode and not self._playback.has_calls_left
        return self.episode.phase is Phase.ENDED or bool(caught_up and self.waiting is None)

    @property
    def _is_before_branch(self) -> bool:
        return bool(self._playback and self._branch and self._playback.is_before(self._branch.control))

    def begin(self, *, ask_again: bool) -> Observation | None:
        """Begin the next episode that the policy is shown. None if the claimed one has ended instead."""
        if self.waiting is None:
            with suppress(Refusal):  # it has ended the episode, and the result has its cause
                turn = self._checked(self._begin_next)
                while self._is_before_branch:
                    turn = self._checked(self._advance)
                if ask_again or self.episode.claim.slot.group:
                    return turn.observation if self.episode.phase is Phase.ACTIVE else None
                self._run_the_rest(turn)
        observation, self.waiting = self.waiting, None
        self.episode.clock.start()
        return observation

    def answer(self, call: Call) -> Turn:
        """Take the policy's call in place of the next recorded one."""
        assert self._playback is not None
        self._provider = call.provider or self._provider
        if self._playback.is_next(call):
            return self._checked(self._advance)
        if self.episode.claim.slot.group:
            slot = self.shown.claim.slot
            where = f"at step {self.shown.step} of {slot.task} episode {slot.episode}"
            message = f"asked again, the policy gave another action {where}, so it lacks what it had learned"
            self.shown.fail(Failure("policy", POLICY_DIFFERS, message))
            raise Refusal(Code.EPISODE_OVER, f"this group cannot be continued: {message}")
        self._run_the_rest(Turn())
        return Turn()

    def _begin_next(self) -> Turn:
        context, folder, until = self._context, None, None
        if self._earlier:
            attempt = self._earlier.popleft()
            plan = replace(context.plan, settings=replace(context.plan.settings, evidence="actions"))
            context = replace(context, plan=plan, log=EventSink(lambda _: None))
            self.shown = Episode(context, attempt.claim, math.inf, partial(self._on_earlier_end, attempt))
            folder = self._directory.episodes / attempt.claim.folder
        else:
            self.shown = self.episode
            if self._branch and not (self._broken and self._broken.latest.controls > self._branch.control):
                folder, until = self._directory.original, self._branch.control
            elif self._broken and self._broken.record:
                folder = self._directory.broken_part(self._broken.claim.folder, self._broken.record)
        self._playback = RecordPlayback(self.shown, context, folder, self._context.log.key, until)
        return self._playback.begin()

    def _advance(self) -> Turn:
        assert self._playback is not None
        return self._playback.advance(self._provider)

    def _run_the_rest(self, turn: Turn) -> None:
        while self._playback and self._playback.has_calls_left:
            turn = self._checked(self._advance, start_clock=False)
        self.waiting = turn.observation if self.episode.phase is Phase.ACTIVE else None

    def _checked(self, step: Callable[[], Turn], *, start_clock: bool = True) -> Turn:
        """Take a step through the record. At its end, the state must be the one that was recorded there."""
        try:
            turn = step()
        except Refusal:
            raise
        except (SimwireError, OSError) as error:
            raise self._spoil("interrupted", f"its record cannot be read: {explain(error)}") from None
        if self.shown.phase is Phase.ACTIVE and self._playback and not self._playback.has_calls_left:
            if self.shown is not self.episode:
                self.shown.stop()  # its clock ran out here
            elif turn.observation is None or self._is_in_another_state():
                raise self._spoil(REPLAY_DIFFERS, f"{_DIFFERS}: it leads to another state")
            elif start_clock:
                self.episode.clock.start()
        return turn

    def _is_in_another_state(self) -> bool:
        broken, simulator = self._broken, self.episode.simulator
        if not (broken and broken.state_sha256 and simulator):
            return False
        at_the_break = self.episode.counters.controls == broken.latest.controls
        return at_the_break and simulator.state_sha256() != broken.state_sha256

    def _spoil(self, code: str, message: str) -> Refusal:
        if self.shown.phase is Phase.ACTIVE:
            self.shown.fail(Failure("infrastructure", code, message))
        return Refusal(Code.SIMULATOR_FAILED, "the episode ended in an infrastructure error; the harness has the cause")

    def _on_earlier_end(self, stored: Attempt, _claim: Claim, result: Result) -> None:
        """Whatever goes wrong in an earlier episode is the claimed one's error."""
        failure = result.error
        if not failure and stored.result and result.final_state_sha256 != stored.result.final_state_sha256:
            message = f"{_DIFFERS}: {stored.claim.slot.name} leads to another state"
            failure = Failure("infrastructure", REPLAY_DIFFERS, message)
        if failure:
            self.episode.fail(failure)
