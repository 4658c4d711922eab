"""The episode state machine. It ends exactly once: in an outcome, or in a policy or infrastructure error."""

import math
import sys
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from enum import Enum, auto
from operator import gt, lt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simwire_bus.errors import Code, Refusal, SimwireError, explain, shortened
from simwire_bus.stored.events import Decision, Delay, EpisodeEnd, EpisodeStart
from simwire_bus.stored.records import FULL_POINTS, REPLAY_DIFFERS, Claim, Counters, EndReason, Failure, Result
from simwire_bus.stored.run import Run
from simwire_bus.wire.actions import check_as_they_are, check_range, read_chunk
from simwire_bus.wire.limits import MAX_TEXT_LENGTH
from simwire_bus.wire.log import as_stored
from simwire_bus.wire.messages import VERB_OF, Abort, Call, Observation, Observe, Restart, Step, Stop
from simwire_node.episode._observer import Observer
from simwire_node.episode._stages import StageTracker
from simwire_node.episode.call_meter import CallMeter, PolicyTime
from simwire_node.episode.clock import EpisodeClock
from simwire_node.episode.delay import PendingActions
from simwire_node.episode.event_log import EventSink
from simwire_node.episode.runtime import Runtime
from simwire_node.spec.graphics import FrameRenderer
from simwire_node.spec.plan import Plan
from simwire_node.spec.simulator import Simulator

_MOST_PENDING = 64


class ReplayDiffers(SimwireError):
    """A continued episode does not repeat its record."""


class Phase(Enum):
    """Where an episode stands in its life."""

    ACTIVE = auto()
    ENDED = auto()


@dataclass(frozen=True)
class Context:
    """What all the episodes of a node share."""

    plan: Plan
    run: Run
    runtime: Runtime
    renderer: FrameRenderer | None
    log: EventSink
    candid: bool = False
    """Whether a refusal may give its cause. That could name a seed or a goal, so a policy never gets it."""
    drawn: Container[int] | None = None
    """For a reader that wants only some pictures: the controls after which a frame has them."""


class Turn(NamedTuple):
    """What one policy call came to. `reward` is the harness's alone."""

    observation: Observation | None = None
    executed: int = 0
    reward: float = 0.0


class Episode:
    """One claimed attempt. `on_end` must store the result durably, or raise."""

    def __init__(self, context: Context, claim: Claim, seconds: float, on_end: Callable[[Claim, Result], None]) -> None:
        self.claim = claim
        self.phase = Phase.ACTIVE
        self.result: Result | None = None
        self.counters = Counters()
        self.step = 0
        """Controls in the present trajectory."""
        self.next_seq = 1
        self._context, self._plan, self._log = context, context.plan, context.log
        self._track, self._actions = context.plan.track, context.plan.actions_of(claim.slot.task)
        self._limits, self._budgets = self._track.clock_of(claim.slot.task), self._plan.budgets_of(claim.slot.task)
        broke = claim.breaks[-1] if claim.breaks else None
        self.clock = EpisodeClock(seconds, charges_simulator=self._limits.charges_simulator, broke=broke)
        self._bounds = self._actions.accepted_bounds(self._track.actions.dtype)
        self._on_end = on_end
        self._has_record = False
        self._observer = Observer(context.plan, claim, context.renderer, context.log, self.counters, context.drawn)
        self.task_spec = self._observer.task_spec
        self._delay_spec = self._plan.conditions.delay
        self.delay = self._delay_spec.controls(self._actions.hz) if self._delay_spec else None
        """Controls by which the next decision will be late or, if that is measured, by which the last one was."""
        if self.delay and self._limits.waits_for_first_action:
            self.delay = 0
        self._meter = CallMeter()
        self.simulator: Simulator | None = None
        self._initial: dict[str, Any] = {}
        self._rewards: list[float] = []
        self._stages = StageTracker()
        self.succeeding = self._has_succeeded = False
        """Whether the simulator reported a success after the last control, and after any of this trajectory."""

    def begin(self) -> Observation:
        """Build, reset and set up the simulator, and return step 0. The clock waits for a recorded start."""
        with self._poisoned_by_errors():
            self._begin_record()
            observation = self._observer.observe(self._set_up())
            self._leave_nothing_to_measure()
        if not self.has_recorded_start:
            self.clock.start()
        return observation

    @property
    def has_recorded_start(self) -> bool:
        """Whether it begins with calls from a record: as a continued episode, or as a rerun."""
        return bool(self.claim.breaks or self._plan.settings.branch)

    def play(self, call: Call, wait: PolicyTime) -> Turn:
        """Run a policy call that is in sequence."""
        endless = self._plan.measures_delay and not self._budgets.max_steps
        self._meter.check(call, self.clock.limit if endless else math.inf)
        self.next_seq += 1
        self.counters.policy_calls += 1
        latency = self._meter.add(call, wait, self.clock.least_latency_s)
        decision = Decision(
            VERB_OF[type(call)], call.seq, latency.seconds, usage=call.usage, latency_known=latency.known
        )
        decision.log = as_stored(call.log) if call.log else None
        chunk = self._read_actions(call, decision) if isinstance(call, Step) else None
        with self._poisoned_by_errors():
            self._log.emit(decision)
        with self._poisoned_by_errors(), nullcontext() if isinstance(call, Abort) else self.clock.answered():
            self._observer.flush()
            turn, reason = self._run(call, chunk, latency.seconds)
            self._leave_nothing_to_measure()
        if isinstance(call, Abort):
            self.fail(Failure("policy", "aborted", shortened(call.reason, MAX_TEXT_LENGTH) or "no reason was given"))
        elif reason or self.counters.policy_calls == self._budgets.max_policy_calls:
            self._end(reason or "call_cap")
            if self.result and self.result.error:
                raise self._poisoned()
        return turn

    def actions_to_run(self, call: Step) -> list[list[float]]:
        """What the record would hold of this call's chunk. It changes nothing, and refuses an invalid one."""
        chunk, _ = self._in_range(read_chunk(call.actions, len(self._actions.columns)))
        actions: list[list[float]] = self._kept_part(chunk).tolist()
        return actions

    def catch_up(self) -> bool:
        """Between requests: record the frames that wait, and watch the clock. True if there was any to record."""
        if pending := self.phase is Phase.ACTIVE and self._observer.pending > 0:
            with self.clock.working():
                problem = _problem_in(self._observer.flush)
            if problem:
                self.fail(_infrastructure(problem))
        if self.phase is Phase.ACTIVE and self.clock.has_run_out:
            if self._limits.timeout_is_outcome:
                self._end("wall_clock")
            else:
                self.fail(
                    Failure("policy", "timeout", f"the policy's {self.clock.limit:.6g} s for the episode ran out")
                )
        return pending

    def stop(self) -> None:
        """End with an outcome and no policy call, as when a development client resets in mid-episode."""
        self._end("stop")

    def fail(self, failure: Failure) -> None:
        self._end("policy_error" if failure.source == "policy" else "infrastructure_error", failure)

    def _begin_record(self) -> None:
        """Begin the episode's record, once.

        An episode that fails while it waits for its group's earlier ones gets one too.
        """
        if not self._has_record:
            self._has_record = True
            self._log.begin(self.claim)
            self._log.emit(self._start_event())

    def _set_up(self) -> Simulator:
        controls = self.counters.controls
        with self._log.native("build", controls):
            simulator = self.simulator = self._plan.build(self.claim.slot, self.claim.seed)
        with self._log.native("reset", controls) as end:
            details = end.details = simulator.reset()
        for _ in range(self._limits.setup_controls):
            with self._log.native("setup", controls, np.array(simulator.hold_action(), float).tolist()) as end:
                end.reward, end.success, end.ticks, *_ = simulator.settle()
                self.counters.setup_controls += 1
        self.step, self._rewards, self._stages = 0, [], StageTracker()
        self.succeeding = self._has_succeeded = False
        self._initial = {"goal": details.get("goal"), "initial_state_sha256": simulator.state_sha256()}
        self._pending = PendingActions(self._actions, simulator.hold_action(), self._track.actions.dtype)
        self._observer.begin(simulator)
        return simulator

    def _leave_nothing_to_measure(self) -> None:
        """Frames are otherwise drawn while the policy thinks, which could slow it or hide when its call came."""
        if self._plan.measures_delay:
            self._observer.flush()

    def _read_actions(self, call: Step, decision: Decision) -> NDArray[Any]:
        """The chunk in the track's dtype. If any of it is invalid, none of it runs and the attempt is over."""
        try:
            chunk, clipped = self._in_range(read_chunk(call.actions, len(self._actions.columns)))
        except Refusal as refusal:
            _problem_in(lambda: self._log.emit(decision))
            self.fail(Failure("policy", refusal.code, refusal.message))
            raise
        decision.proposed = len(chunk)
        decision.clipped = min(call.clipped + clipped, len(chunk))
        self.counters.action_decisions += 1
        self.counters.clipped_actions += decision.clipped
        chunk = self._kept_part(chunk)
        decision.actions = chunk.tolist()
        return chunk

    def _kept_part(self, chunk: NDArray[np.float64]) -> NDArray[Any]:
        """The part of a chunk that may run. Under a delay, that includes the actions past the replan interval."""
        return chunk[: None if self._delay_spec else self._budgets.replan_interval].astype(self._track.actions.dtype)

    def _in_range(self, chunk: NDArray[np.float64]) -> tuple[NDArray[np.float64], int]:
        """The chunk within its bounds, and how many actions were clipped. Lists are quicker than NumPy for so few."""
        clip, (low, high) = self._track.actions.clip, self._bounds
        if clip == "never":
            check_as_they_are(chunk, self._actions, self._track.actions.dtype)
            return chunk, 0
        outside = sum(any(map(lt, action, low)) or any(map(gt, action, high)) for action in chunk.tolist())
        if outside and clip != "node":
            offered = clip == "none" and self._track.actions.may_clip and not self._plan.settings.clip_actions
            advice = ". Clip it in the policy" + (", or pass --clip-actions to have the host do so" if offered else "")
            check_range(chunk, low, high, advice)
        return (np.minimum(np.maximum(chunk, low), high) if outside else chunk), outside

    def _run(self, call: Call, chunk: NDArray[Any] | None, latency_s: float) -> tuple[Turn, EndReason | None]:
        simulator = self.simulator
        assert simulator is not None
        if isinstance(call, Restart):
            self._close_simulator()
            self.counters.restarts += 1
            return Turn(self._observer.observe(self._set_up())), None
        if isinstance(call, Abort):
            return Turn(), "stop"
        reward, reason = self._wait_for_decision(simulator, latency_s)
        arrival = self.step
        if chunk is not None and not reason:
            now = self._pending.arrive(chunk, self._budgets.replan_interval)
            reward, reason = self._run_actions(simulator, now, reward)
        if isinstance(call, Stop):
            return Turn(reward=reward), reason or "stop"
        observation = self._observer.observe(simulator, asked=isinstance(call, Observe))
        return Turn(observation, self.step - arrival, reward), reason

    def _wait_for_decision(self, simulator: Simulator, latency_s: float) -> tuple[float, EndReason | None]:
        if not self._delay_spec:
            return 0.0, None
        late = self.delay = self._delay_spec.controls(self._actions.hz, latency_s)
        if self._limits.waits_for_first_action and not self.step:
            late = 0
            self.delay = 0 if self._plan.measures_delay else self.delay
        self._log.emit(Delay(self.counters.controls, late, min(late, len(self._pending.rest))))
        if horizon := self._budgets.max_steps:
            late = min(late, horizon - self.step)
        return self._run_actions(simulator, self._drawing_as_they_go(self._pending.actions(late)), 0.0)

    def _drawing_as_they_go(self, actions: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
        """Yield the actions, and draw the waiting frames in between: a long delay would fill the memory with them."""
        for action in actions:
            if self._observer.pending >= _MOST_PENDING:
                self._observer.flush()
            yield action

    def _run_actions(
        self, simulator: Simulator, actions: Iterable[NDArray[Any]], reward: float
    ) -> tuple[float, EndReason | None]:
        """Until the episode ends. Their rewards are added to `reward`."""
        horizon = self._budgets.max_steps
        for action in actions:
            if self.step == horizon:
                return reward, "horizon"
            gained, reason = self._control(simulator, action)
            reward += gained
            if reason:
                return reward, reason
        return reward, "horizon" if self.step == horizon and not self._limits.waits_at_horizon else None

    def _control(self, simulator: Simulator, action: NDArray[Any]) -> tuple[float, EndReason | None]:
        with self._log.native("control", self.counters.controls + 1, action.tolist()) as end:
            reward, success, ticks, terminated, truncated = simulator.step(action)
            end.reward, end.success, end.ticks = reward, success, ticks
            end.distances = self._stages.follow(simulator.subgoals())
            self._rewards.append(reward)
            self.succeeding, self._has_succeeded = bool(success), self._has_succeeded or bool(success)
            self.step += 1
            self.counters.controls += 1
            self.counters.physics_ticks += ticks
        self._observer.after_transition(simulator)
        if success and self._track.scoring.grading == "first_success" and not self.claim.play_on:
            return reward, "success"
        return reward, "terminated" if terminated else "truncated" if truncated else None

    def _end(self, reason: EndReason, failure: Failure | None = None) -> None:
        """The one way out. An outcome is final only once its journal is synced and it is in the ledger."""
        self.phase = Phase.ENDED
        with self.clock.working():
            unrecorded = _problem_in(self._begin_record) or _problem_in(self._observer.flush)
            unrecorded = unrecorded or _problem_in(self._log.sync)
        result = self._measure(reason, failure)
        if not failure and (problem := unrecorded or self._misgraded(result)):
            result = _spoiled(result, problem)
        result = replace(result, cleanup_error=_problem_in(self._close_simulator))
        if problem := _problem_in(lambda: self._on_end(self.claim, result)):
            result = _spoiled(result, f"the ledger could not store the result: {problem}")
        self.result = result
        if problem := _problem_in(lambda: self._log.emit(EpisodeEnd(result))):
            print(f"Node: the evidence of {self.claim.folder} has no end: {problem}", file=sys.stderr)
            _problem_in(self._log.end)

    def _misgraded(self, result: Result) -> str | None:
        if self._track.scoring.measure == "return" and not math.isfinite(result.total_reward or 0):
            return f"the track is scored by its return, and the simulator's rewards add up to {result.total_reward}"
        if self._track.scoring.measure != "points" or (result.points is not None and 0 <= result.points <= FULL_POINTS):
            return None
        return f"the track is scored by points from 0 to {FULL_POINTS}, and the simulator gave {result.points}"

    def _measure(self, reason: EndReason, failure: Failure | None) -> Result:
        simulator, meter = self.simulator, self._meter
        success: bool | None = None
        if simulator and not failure:
            success = self._has_succeeded if self._track.scoring.grading == "first_success" else simulator.success
        return Result(
            success,
            reason,
            self.counters,
            error=failure,
            points=simulator.points if simulator and not failure else None,
            reason=simulator.reason if simulator and not failure else None,
            total_reward=None if failure else sum(self._rewards, 0.0),
            max_reward=None if failure else max(self._rewards, default=None),
            stage=self._stages.stage if success is False else None,
            **self._initial,
            final_state_sha256=simulator.state_sha256() if simulator else None,
            wall_s=self.clock.wall_s,
            charged_s=self.clock.charged_s,
            unanswered_s=self.clock.unanswered_s if failure else None,
            latency=meter.latency(),
            usage=meter.usage,
            provider=meter.provider,
        )

    def _close_simulator(self) -> None:
        simulator, self.simulator = self.simulator, None
        if simulator:
            with self._log.native("close", self.counters.controls):
                simulator.close()

    @contextmanager
    def _poisoned_by_errors(self) -> Iterator[None]:
        """After a failed or uncertain control, render or record, nothing about the episode can be trusted."""
        try:
            yield
        except Exception as error:
            self.fail(_infrastructure(explain(error), differs=isinstance(error, ReplayDiffers)))
            raise self._poisoned() from error

    def _poisoned(self) -> Refusal:
        cause = self.result.error.message if self._context.candid and self.result and self.result.error else None
        told = cause or "the episode ended in an infrastructure error; the harness has the cause"
        return Refusal(Code.SIMULATOR_FAILED, told)

    def _start_event(self) -> EpisodeStart:
        plan, run, settings = self._plan, self._context.run, self._plan.settings
        provenance = self._context.runtime.provenance()
        if drawn := self._observer.perturbations:
            provenance["perturbations"] = drawn
        stated = (self.claim, plan.protocol_id, self.task_spec, provenance)
        kept = (plan.frame_every_control(self.claim.slot.task), settings.evidence == "frames")
        composite = plan.has_composite_video(self.claim.slot.task)
        return EpisodeStart(*stated, *kept, run.scoring, settings, settings.overrides(run.settings), composite)


def _problem_in(work: Callable[[], object]) -> str | None:
    """Do one part of ending an episode. Whatever goes wrong is reported, and the other parts still happen."""
    try:
        work()
    except Exception as error:  # noqa: BLE001
        return explain(error)
    return None


def _infrastructure(problem: str, *, differs: bool = False) -> Failure:
    return Failure("infrastructure", REPLAY_DIFFERS if differs else Code.SIMULATOR_FAILED.value, problem)


def _spoiled(result: Result, problem: str) -> Result:
    ungraded = replace(result, success=None, points=None, reason=None, total_reward=None, max_reward=None, stage=None)
    return replace(ungraded, end_reason="infrastructure_error", error=_infrastructure(problem))
