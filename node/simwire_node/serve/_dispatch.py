"""The node: one reply for each request, and at most one execution of each."""

import hashlib
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from simwire_bus.errors import Code, Refusal, SimwireError, explain, shortened
from simwire_bus.stored.credentials import Redactor
from simwire_bus.stored.records import Claim, Failure, Result, Slot
from simwire_bus.wire import messages
from simwire_bus.wire.codec import Encoder, Part, decode_request, encode
from simwire_bus.wire.limits import MAX_TEXT_LENGTH, WIRE_VERSION
from simwire_bus.wire.log import checked_log
from simwire_node.attempts.schedule import Attempts
from simwire_node.episode.call_meter import PolicyTime
from simwire_node.episode.event_log import EventLog
from simwire_node.episode.machine import Context, Episode, Phase, Turn
from simwire_node.replay.continuation import Continuation
from simwire_node.serve._gate import AdmittedRequest, Gate
from simwire_node.serve._lease import Lease
from simwire_node.serve._viewers import Viewers

_LATENCY_RESOLUTION_S = 0.005


class Node:
    """Answers each request, and runs one episode after another."""

    def __init__(
        self,
        context: Context,
        log: EventLog,
        schedule: Attempts,
        gate: Gate,
        view: messages.HarnessView,
        viewers: Viewers,
    ) -> None:
        self.closed = False
        self._context, self._plan, self._log = context, context.plan, log
        self._schedule = schedule
        self._gate, self._encode = gate, Encoder().encode
        self._view, self._viewers = view, viewers
        self._episode: Episode | None = None
        """The one that the policy was last shown."""
        self._continuation: Continuation | None = None
        self._last: tuple[list[bytes], list[Part]] | None = None
        """The latest request that moved anything, and its reply."""
        self._clean = True
        self._problem: str | None = None
        """Why a request was last answered with `unavailable`."""
        self._replied = self._asked = time.monotonic()
        self.catch_up_unheard = 0.0
        """Seconds spent on waiting frames, in which the policy's next call may have come unnoticed."""
        self._begin_session(messages.Open())

    def answer(self, parts: Sequence[Part]) -> list[Part]:
        self._asked = time.monotonic()
        try:
            admitted = self._gate.admit(decode_request(parts))
        except Refusal as refusal:
            return _error_reply(refusal)
        self._lease.renew()
        payload = [bytes(part) for part in parts]
        if self._last and self._last[0] == payload:
            return self._last[1]
        self.catch_up()
        position = self._position(), self._awaits_reset
        try:
            reply = self._encode({"v": WIRE_VERSION, "ok": True, **self._dispatch(admitted)}, inline=admitted.inline)
        except Refusal as refusal:
            reply = _error_reply(refusal)
        except (SimwireError, OSError) as error:
            self._problem = explain(error)
            cause = self._problem if admitted.has_token else "the harness has the cause"
            reply = _error_reply(Refusal(Code.UNAVAILABLE, f"the node cannot do that now: {cause}"))
        if (self._position(), self._awaits_reset) != position:
            self._last = (payload, reply)
            self._idle_since = self._replied = time.monotonic()
            self.catch_up_unheard = 0.0
        return reply

    def catch_up(self) -> None:
        """The work that waits for no request. Physics never moves here."""
        if self._lease.has_lapsed() and (episode := self._unfinished):
            episode.fail(Failure("infrastructure", "interrupted", "the harness went silent"))
        began = time.monotonic()
        if self._episode and any([self._episode.catch_up(), self._viewers.tend(self._episode)]):
            self._idle_since = time.monotonic()
            self.catch_up_unheard += self._idle_since - began

    def heard_silence(self) -> None:
        """Note that no request is waiting, so that the moment of the next is known."""
        self.catch_up_unheard = 0.0

    def close(self, why: str) -> bool:
        """End what is running and free the renderer. True if every clean-up of this launch went well."""
        self.closed = True
        if episode := self._unfinished:
            episode.fail(Failure("infrastructure", "interrupted", why))
        try:
            if self._context.renderer:
                self._context.renderer.close()
        except Exception:  # noqa: BLE001 - the edge of the process
            self._clean = False
        return self._clean

    @property
    def _active(self) -> Episode | None:
        """The episode that the policy is in."""
        episode = self._episode
        return episode if episode and episode.phase is Phase.ACTIVE and not self._awaits_reset else None

    @property
    def _continuing(self) -> Continuation | None:
        return self._continuation if self._continuation and not self._continuation.is_over else None

    @property
    def _awaits_reset(self) -> bool:
        """Whether a continued episode stands at its break, for a policy that did not repeat its actions."""
        return self._continuing is not None and self._continuing.waiting is not None

    @property
    def _unfinished(self) -> Episode | None:
        """The episode to end if the policy or the node goes. A continued one is claimed before the policy is in it."""
        return self._active or (self._continuing.episode if self._continuing else None)

    def _position(self) -> tuple[str | None, int]:
        return (self._episode.claim.episode_id, self._episode.next_seq) if self._episode else (None, 0)

    def _dispatch(self, admitted: AdmittedRequest) -> Mapping[str, Any]:
        match admitted.request:
            case messages.Call() as call:
                return self._call(self._redacted(call), admitted.has_token)
            case messages.Reset() as request:
                return self._reset(request)
            case messages.Describe() as request:
                return self._describe(request, admitted.has_token)
            case messages.Open() as request:
                return self._open(request)
            case messages.GetStatus() as request:
                return self._status(request)
            case messages.Close():
                return messages.Closed(clean=self.close("the harness closed the node"))
        raise AssertionError("every verb has a handler")

    def _redacted(self, call: messages.Call) -> messages.Call:
        """A call with its log checked, and with no credential in its free text: that is stored."""
        if call.log is not None:
            log, redact = checked_log(call.log) or {}, self._redactor.text
            call = replace(call, log={k: redact(v) if isinstance(v, str) else v for k, v in log.items()})
        if isinstance(call, messages.Abort):
            call = replace(call, reason=self._redactor.text(call.reason))
        return replace(call, provider=self._redactor.text(call.provider)) if call.provider else call

    def _describe(self, request: messages.Describe, has_token: bool) -> messages.Description:
        plan, settings = self._plan, self._plan.settings
        episode, next_seq = self._position()
        latest = self._episode.claim.slot.task if self._episode else plan.tasks[0]
        task, episodes = (latest, None) if request.task is None else self._schedule.look_up(request.task)
        truths = ["task", "native", "success"] + ["seed"] * bool(plan.track.schedule.fresh)
        truths += ["geometry"] * settings.geometry
        description: messages.Description = {
            "track": plan.track.name,
            "protocol_id": plan.protocol_id,
            "dev": settings.dev,
            "scored": settings.profile is not None,
            "oracle": truths if settings.oracle else [],
            "verbs": self._gate.verbs(has_token),
            "observation": plan.observation_of(task),
            "action": plan.action_contract(task),
            "limits": plan.limits_of(task),
            "bridge_presets": plan.bridge_presets,
            "feedback": list(plan.track.observation_of(task).feedback),
            "episode": episode,
            "active": self._active is not None,
            "next_seq": next_seq,
        }
        if (active := self._active) and math.isfinite(active.clock.limit):
            description["seconds_left"] = max(active.clock.limit - active.clock.charged_s, 0.0)
        if one_hot := {
            name: each.one_hot for name, each in plan.track.observation_of(task).state.items() if each.one_hot
        }:
            description["one_hot"] = one_hot
        if episodes:
            description["episodes"] = episodes
            description["training_seed"] = plan.training_seed
        if has_token:
            description["evaluator"] = self._view
        return description

    def _open(self, request: messages.Open) -> messages.Session:
        if self._unfinished and not (self._plan.settings.dev or self._awaits_reset):
            raise Refusal(Code.EPISODE_ACTIVE, "another policy is in mid-episode: let it finish, or abort its episode")
        if request.lease_s is not None and not request.lease_s > 0:
            raise Refusal(Code.BAD_REQUEST, "lease_s must be a number of seconds above 0")
        self._begin_session(request)
        return {"actor_key": self._gate.new_actor_key()}

    def _begin_session(self, session: messages.Open) -> None:
        self._redactor = Redactor(session.credentials)
        self._session = replace(session, policy=session.policy and self._redactor.identity(session.policy))
        self._lease = Lease(session.lease_s)
        self._started = self._outcomes = self._errors_in_a_row = 0
        self._problem = None
        self._idle_since = time.monotonic()
        self._schedule.begin_session()

    def _reset(self, request: messages.Reset) -> messages.Started:
        if request.after != self._position()[0]:
            raise Refusal(Code.OUT_OF_SEQUENCE, "after must name the node's latest episode, as describe gives it")
        if self._active and not self._plan.settings.dev:
            raise Refusal(
                Code.EPISODE_ACTIVE, "an episode is running: end it with stop, or with abort if another client began it"
            )
        episode, observation = self._begin(request)
        while observation is None:  # a continued episode may end within its record
            episode, observation = self._begin(request)
        claim = episode.claim
        started: messages.Started = {
            "episode": claim.episode_id,
            "next_seq": episode.next_seq,
            "seed": _policy_seed(claim.slot, episode.step),
            "phase": claim.slot.phase,
            "episode_index": claim.slot.phase_index if claim.slot.group else claim.slot.episode,
            "task_spec": episode.task_spec,
            "observation": observation,
        }
        if episode.has_recorded_start:
            started["step"] = episode.step
        if episode.delay is not None:
            started["delay"] = episode.delay
        return started

    def _begin(self, request: messages.Reset) -> tuple[Episode, messages.Observation | None]:
        continuation = self._continuing
        if continuation is None:
            claim = self._claim(request)
            if active := self._active:
                active.stop()
            self._started += 1
            episode = self._episode = Episode(
                self._context, claim, self._schedule.seconds_for(claim.slot), self._on_end
            )
            if not (resumed := self._schedule.resumption_of(claim)):
                return episode, episode.begin()
            continuation = self._continuation = Continuation(episode, self._context, *resumed)
        self._started = self._started or 1  # the session that claimed it may have ended when it diverged
        observation = continuation.begin(ask_again=self._session.ask_again)
        self._episode = continuation.shown
        return continuation.shown, observation

    def _claim(self, request: messages.Reset) -> Claim:
        """Spend an attempt only if nothing is known that would spoil it."""
        if self._errors_in_a_row == self._session.halt_after_errors and self._schedule.remaining():
            raise SimwireError(f"stopped after {self._errors_in_a_row} errors in a row, to spend no more attempts")
        self._plan.family.check_pin()
        self._log.check_room()
        return self._schedule.claim(request, self._session.policy, self._asked - self._replied)

    def _call(self, call: messages.Call, has_token: bool) -> messages.Progress:
        episode, continuing = self._episode, self._continuing
        if continuing and call.episode == continuing.episode.claim.episode_id and not self._active:
            return self._abort_waiting(continuing.episode, call, has_token)
        if episode is None or call.episode != episode.claim.episode_id:
            raise Refusal(Code.OUT_OF_SEQUENCE, "episode must name the node's latest episode, as reset gave it")
        if call.seq == episode.next_seq and not isinstance(call, messages.Abort):
            self._viewers.hold(episode)
        if episode.phase is Phase.ENDED:
            raise Refusal(Code.EPISODE_OVER, "the episode has ended: reset starts the next")
        if call.seq != episode.next_seq:
            raise Refusal(Code.OUT_OF_SEQUENCE, f"seq must be {episode.next_seq}, unless the last request is resent")
        if isinstance(call, messages.Abort) and call.source == "infrastructure":
            if not has_token:
                raise Refusal(Code.FORBIDDEN, "only the harness may blame the infrastructure")
            episode.next_seq += 1
            episode.fail(Failure("infrastructure", "interrupted", shortened(call.reason, MAX_TEXT_LENGTH)))
            return self._progress(episode, Turn(), has_token)
        if continuing and not isinstance(call, messages.Abort):
            progress = self._progress(episode, continuing.answer(call), has_token)
            return {**progress, "done": True, "diverged": True} if self._awaits_reset else progress
        wait = PolicyTime(self._asked - self._replied, known=self.catch_up_unheard < _LATENCY_RESOLUTION_S)
        return self._progress(episode, episode.play(call, wait), has_token)

    def _abort_waiting(self, episode: Episode, call: messages.Call, has_token: bool) -> messages.Progress:
        """A call for a continued episode that the policy is not in. Only the harness may end it."""
        if not (has_token and isinstance(call, messages.Abort)):
            raise Refusal(Code.EPISODE_OVER, "the episode has ended: reset starts the next")
        code = "aborted" if call.source == "policy" else "interrupted"
        episode.fail(Failure(call.source, code, shortened(call.reason, MAX_TEXT_LENGTH)))
        return self._progress(episode, Turn(), has_token)

    def _progress(self, episode: Episode, turn: Turn, has_token: bool) -> messages.Progress:
        result = episode.result
        feedback: dict[str, Any] = {}
        if result and not result.error:
            known = {**vars(result), "controls": result.counters.controls}
            feedback = {name: known[name] for name in self._plan.track.observation_of(episode.claim.slot.task).feedback}
        if has_token and self._plan.settings.dev:
            end_reason = result.end_reason if result else None
            feedback |= {"reward": turn.reward, "success": bool(result and result.success), "end_reason": end_reason}
            feedback["succeeding"] = episode.succeeding
        progress: messages.Progress = {
            "episode": episode.claim.episode_id,
            "next_seq": episode.next_seq,
            "done": result is not None,
            "executed": turn.executed,
            "step": episode.step,
            "feedback": feedback,
        }
        if turn.observation is not None:
            progress["observation"] = turn.observation
        if episode.delay is not None:
            progress["delay"] = episode.delay
        return progress

    def _on_end(self, claim: Claim, result: Result) -> None:
        self._clean &= result.cleanup_error is None
        self._outcomes += result.error is None
        self._errors_in_a_row = self._errors_in_a_row + 1 if result.error else 0
        timed_out = result.end_reason == "wall_clock" or (result.error and result.error.code == "timeout")
        if not timed_out:  # if it did, the node is still waiting for the same decision
            self._idle_since = time.monotonic()
        self._schedule.finish(claim, result)

    def _status(self, request: messages.GetStatus) -> messages.Status:
        if request.untimed and self._plan.settings.profile is None:
            self._schedule.untimed = True
            for episode in filter(None, (self._episode, self._unfinished)):
                episode.clock.limit = math.inf
        status: messages.Status = {
            "playing": None,
            "idle_s": time.monotonic() - self._idle_since,
            "started": self._started,
            "outcomes": self._outcomes,
            "remaining": self._awaits_reset or self._schedule.remaining(),
            "problem": self._problem,
        }
        if (playing := self._unfinished) and not self._awaits_reset:
            status["playing"] = {
                "episode": playing.claim.episode_id,
                "next_seq": playing.next_seq,
                "task": playing.claim.slot.task,
                "index": playing.claim.slot.episode,
                "controls": playing.counters.controls,
            }
        if request.attempts:
            status["attempts"] = self._schedule.attempts()
        return status


def _error_reply(refusal: Refusal) -> list[Part]:
    error = messages.ErrorBody(code=refusal.code, message=refusal.message, moved=refusal.moved, ended=refusal.ended)
    return encode({"v": WIRE_VERSION, "ok": False, "error": error})


def _policy_seed(slot: Slot, step: int) -> int:
    """Repeatable whatever the order of play. The simulator's seed is left out, since it could be found by search.

    A policy that begins anew in mid-episode gets another, so that it does not repeat the draws that it has made.
    """
    name = f"simwire policy {slot.name} from {step}" if step else f"simwire policy {slot.name}"
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:4], "big") >> 1
