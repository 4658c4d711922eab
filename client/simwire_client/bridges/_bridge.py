"""The policy that stands for a model server.

No action is ever held back for later, so the rest of a chunk cannot reach another step or episode. The envs of a
batch share one session, and a failure ends all their episodes.
"""

import sys
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any, TypeVar

from simwire_bus.errors import UsageError
from simwire_bus.wire.limits import MAX_CHUNK
from simwire_bus.wire.messages import Array
from simwire_client.bridges._actions import ActionMapper
from simwire_client.bridges._adapter import Request, ServerAdapter
from simwire_client.bridges._address import STATELESS_ADVICE
from simwire_client.bridges._connections import ServerDisconnected, ServerError, ServerReportedError
from simwire_client.bridges._input_saver import InputSaver
from simwire_client.bridges._provider import request_outline
from simwire_client.bridges._session import ServerSession
from simwire_client.bridges._settings import BridgeSettings

_T = TypeVar("_T")


@dataclass
class _Episode:
    """The episode that one env is playing, with the number of requests made in it."""

    index: int
    saver: InputSaver | None
    calls: int = 0


class Bridge:
    """A policy whose actions come from a model server, through the adapter for its protocol."""

    def __init__(self, server: ServerAdapter[Any]) -> None:
        self._server = server
        self._connection = server.connection
        self._session = ServerSession(server)
        self._settings: BridgeSettings = server.settings
        self._to_actions = ActionMapper(server.settings, server.node["action"], server.connection.address)
        self._warnings_printed = 0
        self._saver: InputSaver | None = None
        self._episodes: dict[int, _Episode] = {}

    @property
    def provider(self) -> str:
        return self._session.provider

    def provider_after_handshake(self) -> str:
        """Return the provider text after a handshake, with no inference."""
        self._session.await_server()
        self.close()
        return self.provider

    def check(self) -> None:
        """Prove that the server answers and takes these settings, while a failure still costs no attempt."""
        if self._settings.save_inputs:
            self._saver = InputSaver(self._settings.save_inputs, self._settings.save_calls)
        self._session.await_server(self._first_contact)

    def set_batch_size(self, n: int) -> None:
        """Prove that the model takes a batch this large, while a failure still costs no attempt."""
        if n > 1 and not self._settings.stateless:
            raise UsageError(
                f"the model server at {self._connection.address} may remember earlier requests, and would mix up the "
                f"episodes of a batch. {STATELESS_ADVICE} Otherwise leave out --batch."
            )
        if self._settings.warm_up and n > 1:
            self._session.ask(lambda: self._warm_up(n))

    def before_claim(self) -> None:
        """Wait for the server. The host spends no attempt until this returns, and none at all if it raises."""
        self._session.await_server()

    def begin_episode(self, *, episode_index: int, env: int = 0, **_: Any) -> None:
        """Start an env's episode. The first `act` tells the server, so that one deadline covers the whole wait."""
        self._session.end({})  # of an episode that ended in an error
        self._server.clear_history(env)
        self._episodes[env] = _Episode(episode_index, copy(self._saver))

    def act(self, observation: dict[str, Any], info: dict[str, Any]) -> Array:
        request, episode = self._request_of(observation, info), self._episodes[0]

        def exchange() -> Array:
            self._session.begin(info["language_prompt"], episode.index)
            return self._server.infer(request)

        return self._actions_to_run(self._ask(exchange, episode.calls == 1), "delay" in info)

    def act_batch(self, observations: list[dict[str, Any]], infos: list[dict[str, Any]]) -> list[Array]:
        requests = [self._request_of(*asked) for asked in zip(observations, infos, strict=True)]
        chunks = self._ask(lambda: self._server.infer_batch(requests), False)
        return [self._actions_to_run(chunk, "delay" in info) for chunk, info in zip(chunks, infos, strict=True)]

    def end_episode(self, env: int = 0, **feedback: Any) -> None:
        self._session.end(feedback)

    def close(self) -> None:
        self._session.close()

    def _ask(self, exchange: Callable[[], _T], first: bool) -> _T:
        """Run one exchange with the server. If the connection is lost it is run again, unless its memory matters."""
        resend = self._settings.stateless or first
        try:
            return self._session.ask(exchange, resend=resend)
        except ServerDisconnected as away:
            if resend:
                raise
            raise ServerError(
                f"{away} What it remembered of the episode is lost, so the observation is not sent again. "
                + STATELESS_ADVICE
            ) from None

    def _request_of(self, observation: dict[str, Any], info: dict[str, Any]) -> Request:
        asked = (info["language_prompt"], info["step"], info.get("env", 0))
        inputs = self._server.preprocess(observation, *asked, delayed="delay" in info)
        request, episode = self._server.request(inputs), self._episodes[inputs.env]
        if episode.saver:
            if not episode.calls:
                episode.saver.begin(inputs.instruction, episode.index)
            episode.saver.save(request, inputs.step, self.provider)
        episode.calls += 1
        return request

    def _first_contact(self) -> None:
        self._print_new_warnings()
        if (seed := self._server.wanted_seed) is not None:
            print(f"The model server's own evaluator plays the episodes of --seed {seed}.", file=sys.stderr, flush=True)
        if self._settings.warm_up:
            self._warm_up()

    def _warm_up(self, count: int = 1) -> None:
        """Play one call on a blank observation, as an episode of its own, and throw the actions away."""
        preprocess, instruction = self._server.preprocess, self._server.node["bridge_presets"]["warm_up_instruction"]
        self._server.begin(instruction, 0)
        request = self._server.request(preprocess(preprocess.blank_observation(), instruction, 0))
        try:
            self._actions_to_run(
                self._server.infer_batch([request] * count)[0] if count > 1 else self._server.infer(request)
            )
        except ServerReportedError as refusal:
            if count > 1:
                advice = "Try a smaller --batch, or use --workers in its place."
                raise ServerError(f"{refusal}\nIt took one observation, and not {count} at once. {advice}") from None
            raise ServerError(
                f"{refusal}\nIt was sent {request_outline(request)}\n{self._server.settings_advice}"
            ) from None
        self._server.end({})

    def _actions_to_run(self, actions: Array, delayed: bool = False) -> Array:
        """The actions to run, of those in a reply."""
        return self._to_actions(actions[: self._rows_to_send(delayed)])

    def _rows_to_send(self, delayed: bool) -> int | None:
        """How many actions of a reply go to the node: all of them under a delay, if the node replans in time."""
        most, replan_interval = self._settings.actions_per_call, self._server.node["limits"]["replan_interval"]
        if delayed and replan_interval and replan_interval <= (most or replan_interval):
            return MAX_CHUNK
        if delayed:
            bound = f"of {most} or less" if most else "below their length"
            self._server.warn(
                "leaves the robot no actions to play during the delay, so it holds still between chunks. To have it "
                f"play the rest of each, pass a --replan-interval {bound}."
            )
            self._print_new_warnings()
        return most

    def _print_new_warnings(self) -> None:
        for warning in self._server.warnings[self._warnings_printed :]:
            print(f"Warning: {warning}", file=sys.stderr, flush=True)
        self._warnings_printed = len(self._server.warnings)
