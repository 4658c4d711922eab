"""The episode state machine. It ends exactly once: in an outcome, or in a policy or infrastructure error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simwire_bus._actions import check_range, read_chunk
from simwire_bus._errors import Code, Refusal, explain
from simwire_bus._events import Decision, EpisodeEnd, EpisodeStart
from simwire_bus._limits import MAX_TEXT_LENGTH
from simwire_bus._messages import VERB_OF, Abort, Call, Observation, Observe, Restart, Step
from simwire_bus._records import Claim, Counters, EndReason, Failure, Result
from simwire_node._event_log import EventLog
from simwire_node._observer import Observer
from simwire_node._plan import Plan
from simwire_node._runtime import Runtime
from simwire_node._simulator import TICKS_PER_CONTROL, Placement, Simulator
from simwire_node._studio import Studio
from simwire_node._tally import Tally, Wait
from simwire_node._track import ACTION_HIGH, ACTION_LOW, ACTION_SIZE

_TRANSFORMS = {"rot180": "image[::-1, ::-1]", "native": "none"}


class Phase(Enum):
    ACTIVE = auto()
    ENDED = auto()


@dataclass(frozen=True)
class Stage:
    """What all the episodes of a node share."""

    plan: Plan
    runtime: Runtime
    studio: Studio
    log: EventLog
    overrides: tuple[str, ...] = ()
    """The plan's settings that are not run.json's."""


class Turn(NamedTuple):
    """What one policy call came to. `reward` is the evaluator's alone."""

    observation: Observation | None = None
    executed: int = 0
    reward: float = 0.0


class Episode:
    """One claimed attempt. `on_end` must store the result durably, or raise."""

    def __init__(self, stage: Stage, claim: Claim, seconds: float, on_end: Callable[[Claim, Result], None]) -> None:
        self.claim = claim
        self.phase = Phase.ACTIVE
        self.result: Result | None = None
        self.counters = Counters()
        self.step = 0
        """Controls in the present trajectory."""
        self.next_seq = 1
        self._stage, self._plan, self._log = stage, stage.plan, stage.log
        self._seconds = seconds
        self._on_end = on_end
        self._began = time.monotonic()
        self._observer = Observer(stage.plan, stage.studio, stage.log, self.counters)
        self._tally = Tally()
        self._simulator: Simulator | None = None
        self._initial: dict[str, Any] = {}

    def begin(self) -> Observation:
        """Build, reset and set up the simulator, and return step 0. The wall clock starts when that is ready."""
        with self._poisoned_by_errors():
            self._log.begin(self.claim)
            self._log.emit(self._start_event())
            observation = self._observer.observe(self._set_up())
            self._began = time.monotonic()
            return observation

    def play(self, call: Call, wait: Wait) -> Turn:
        """Run a policy call that is in sequence."""
        self._tally.check(call)
        self.next_seq += 1
        self.counters.policy_calls += 1
        latency = self._tally.add(call, wait)
        decision = Decision(
            VERB_OF[type(call)], call.seq, latency.seconds, usage=call.usage, latency_known=latency.known
        )
        chunk = self._read_actions(call, decision) if isinstance(call, Step) else None
        with self._poisoned_by_errors():
            self._log.emit(decision)
            self._observer.flush()
            turn, reason = self._run(call, chunk)
        if isinstance(call, Abort):
            self.fail(Failure("policy", "aborted", call.reason[:MAX_TEXT_LENGTH] or "no reason was given"))
        elif reason or self.counters.policy_calls == self._plan.budgets.max_policy_calls:
            self._end(reason or "call_cap")
            if self.result and self.result.error:
                raise _poisoned()
        return turn

    def catch_up(self) -> bool:
        """Between requests: record the frames that wait, and watch the wall clock. True if there was any to record."""
        pending = self.phase is Phase.ACTIVE and self._observer.pending
        if pending and (problem := _problem_in(self._observer.flush)):
            self.fail(_infrastructure(problem))
        if self.phase is Phase.ACTIVE and time.monotonic() - self._began > self._seconds:
            if self._plan.track.grading == "final_state":
                self._end("wall_clock")
            else:
                self.fail(Failure("policy", "timeout", f"the episode's {self._seconds:.6g} s of wall clock ran out"))
        return pending

    def stop(self) -> None:
        """End with an outcome and no policy call, as when a development client resets in mid-episode."""
        self._end("stop")

    def fail(self, failure: Failure) -> None:
        self._end("policy_error" if failure.source == "policy" else "infrastructure_error", failure)

    def _set_up(self) -> Simulator:
        placement = Placement(self.claim.slot, self.claim.seed, self._plan.settings.construction == "literal")
        controls = self.counters.controls
        with self._log.native("build", controls):
            simulator = self._simulator = Simulator(self._plan.track, placement)
        with self._log.native("reset", controls) as end:
            end.details = simulator.reset()
        for _ in range(self._plan.track.setup_controls):
            with self._log.native("setup", controls, [0.0] * ACTION_SIZE) as end:
                end.reward, end.success, *_ = simulator.settle()
                end.ticks = TICKS_PER_CONTROL
                self.counters.setup_controls += 1
        self.step = 0
        self._initial = {"goal": simulator.goal, "initial_state_sha256": simulator.state_sha256()}
        self._observer.after_transition(simulator)
        return simulator

    def _read_actions(self, call: Step, decision: Decision) -> NDArray[Any]:
        """The chunk in the track's dtype. If any of it is invalid, none of it runs and the attempt is over."""
        clip = self._plan.action_contract["clip"]
        try:
            proposed = read_chunk(call.actions, ACTION_SIZE)
            chunk = np.clip(proposed, ACTION_LOW, ACTION_HIGH) if clip == "node" else proposed
            offered = clip == "none" and self._plan.track.may_clip
            advice = ". Clip it in the policy" + (", or pass --clip-actions to have the host do so" if offered else "")
            check_range(chunk, ACTION_LOW, ACTION_HIGH, advice)
        except Refusal as refusal:
            _problem_in(lambda: self._log.emit(decision))
            self.fail(Failure("policy", refusal.code, refusal.message))
            raise
        decision.proposed = len(chunk)
        decision.clipped = min(call.clipped + int((chunk != proposed).any(axis=1).sum()), len(chunk))
        self.counters.action_decisions += 1
        self.counters.clipped_actions += decision.clipped
        return chunk[: self._plan.budgets.replan_interval].astype(self._plan.track.action_dtype)

    def _run(self, call: Call, chunk: NDArray[Any] | None) -> tuple[Turn, EndReason | None]:
        assert self._simulator is not None
        if chunk is not None:
            return self._run_chunk(self._simulator, chunk)
        if isinstance(call, Observe):
            return Turn(self._observer.observe(self._simulator, asked=True)), None
        if isinstance(call, Restart):
            self._close_simulator()
            self.counters.restarts += 1
            return Turn(self._observer.observe(self._set_up())), None
        return Turn(), "stop"

    def _run_chunk(self, simulator: Simulator, chunk: NDArray[Any]) -> tuple[Turn, EndReason | None]:
        horizon, first_step, reward = self._plan.budgets.max_steps, self.step, 0.0
        reason: EndReason | None = None
        for action in chunk:
            if self.step == horizon:
                reason = "horizon"
                break
            gained, reason = self._control(simulator, action)
            reward += gained
            if reason:
                break
        # Where a policy may start again, the horizon ends the episode only when a step tries to pass it.
        if not reason and self.step == horizon and "restart" not in self._plan.track.verbs:
            reason = "horizon"
        return Turn(self._observer.observe(simulator), self.step - first_step, reward), reason

    def _control(self, simulator: Simulator, action: NDArray[Any]) -> tuple[float, EndReason | None]:
        with self._log.native("control", self.counters.controls + 1, action.tolist()) as end:
            reward, success, terminated, truncated = simulator.step(action)
            end.reward, end.success, end.ticks = reward, success, TICKS_PER_CONTROL
            self.step += 1
            self.counters.controls += 1
            self.counters.physics_ticks += TICKS_PER_CONTROL
        self._observer.after_transition(simulator)
        if success and self._plan.track.grading == "first_success":
            return reward, "success"
        return reward, "terminated" if terminated else "truncated" if truncated else None

    def _end(self, reason: EndReason, failure: Failure | None = None) -> None:
        """The one way out. An outcome is final only once its frames are in the journal and it is in the ledger."""
        self.phase = Phase.ENDED
        unrecorded = _problem_in(self._observer.flush)
        result = self._measure(reason, failure)
        if unrecorded and not failure:
            result = _spoiled(result, unrecorded)
        result = replace(result, cleanup_error=_problem_in(self._close_simulator))
        if problem := _problem_in(lambda: self._on_end(self.claim, result)):
            result = _spoiled(result, f"the ledger could not store the result: {problem}")
        self.result = result
        if problem := _problem_in(lambda: self._log.emit(EpisodeEnd(result))):
            print(f"Node: the evidence of {self.claim.folder} has no end: {problem}", file=sys.stderr)
            _problem_in(self._log.end)

    def _measure(self, reason: EndReason, failure: Failure | None) -> Result:
        simulator, tally = self._simulator, self._tally
        success: bool | None = None
        if simulator and not failure:
            success = simulator.success if self._plan.track.grading == "final_state" else reason == "success"
        return Result(
            success,
            reason,
            self.counters,
            failure,
            **self._initial,
            final_state_sha256=simulator.state_sha256() if simulator else None,
            wall_s=time.monotonic() - self._began,
            latency=tally.latency(),
            usage=tally.usage,
            provider=tally.provider,
        )

    def _close_simulator(self) -> None:
        simulator, self._simulator = self._simulator, None
        if simulator:
            with self._log.native("close", self.counters.controls):
                simulator.close()

    @contextmanager
    def _poisoned_by_errors(self) -> Iterator[None]:
        """After a failed or uncertain control, render or record, nothing about the episode can be trusted."""
        try:
            yield
        except Exception as error:
            self.fail(_infrastructure(explain(error)))
            raise _poisoned() from error

    def _start_event(self) -> EpisodeStart:
        plan = self._plan
        provenance = {
            **self._stage.runtime.receipts(),
            "construction": plan.settings.construction,
            "orientation": {"name": plan.orientation, "transform": _TRANSFORMS[plan.orientation]},
        }
        task_spec = dict(plan.task_spec(self.claim.slot.task))
        keep_images = plan.settings.evidence == "frames"
        conditions = (plan.frame_every_control, keep_images, vars(plan.settings), list(self._stage.overrides))
        return EpisodeStart(self.claim, plan.protocol_id, task_spec, provenance, *conditions)


def _problem_in(work: Callable[[], object]) -> str | None:
    """Do one part of ending an episode. Whatever goes wrong is reported, and the other parts still happen."""
    try:
        work()
    except Exception as error:  # noqa: BLE001
        return explain(error)
    return None


def _infrastructure(problem: str) -> Failure:
    return Failure("infrastructure", Code.SIMULATOR_FAILED.value, problem)


def _poisoned() -> Refusal:
    """The cause could name a seed or a goal, so only the evaluator gets it."""
    return Refusal(Code.SIMULATOR_FAILED, "the episode ended in an infrastructure error; the evaluator has the cause")


def _spoiled(result: Result, problem: str) -> Result:
    return replace(result, success=None, end_reason="infrastructure_error", error=_infrastructure(problem))
