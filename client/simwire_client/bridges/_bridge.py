"""The policy that stands for a model server.

No action is ever held back for later, so the rest of a chunk cannot reach another step or episode. The envs of a
batch share one session, and a failure ends all their episodes.
"""

import sys
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from simwire_bus.errors import UsageError
from simwire_bus.wire.limits import MAX_CHUNK
from simwire_bus.wire.messages import Array
from simwire_client.bridges._dialect import Dialect, Request
from simwire_client.bridges._links import ServerAway, ServerError, ServerRefusal
from simwire_client.bridges._records import InputSaver, outline
from simwire_client.bridges._session import ServerSession
from simwire_client.bridges._settings import BridgeSettings

_WARM_UP_INSTRUCTION = "Reach a goal position"  # one of the benchmark's, since a model may look instructions up
_T = TypeVar("_T")


@dataclass
class _Episode:
    index: int
    saver: InputSaver | None
    calls: int = 0


class Bridge:
    def __init__(self, server: Dialect[Any]) -> None:
        self._server = server
        self._link = server.link
        self._session = ServerSession(server)
        self._settings: BridgeSettings = server.settings
        self._action_size = server.node["action"]["size"]
        self._watch_columns = server.assumes_columns
        self._warned_of_holding = False
        self._saver: InputSaver | None = None
        self._episodes: dict[int, _Episode] = {}
        columns = self._settings.action_columns
        if columns is not None and len(columns) != self._action_size:
            raise UsageError(f"action_columns must name {self._action_size} columns, not {len(columns)}")

    @property
    def provider(self) -> str:
        return self._session.provider

    def introduce(self) -> str:
        """The provider text, for which the server is greeted and asked nothing."""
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
        if self._settings.warm_up and n > 1:
            self._session.ask(lambda: self._warm_up(n))

    def before_claim(self) -> None:
        """The host spends no attempt until this returns, and none at all if it raises."""
        self._session.await_server()

    def begin_episode(self, *, episode_index: int, env: int = 0, **_: Any) -> None:
        """The first `act` tells the server, so that one deadline covers all that the node is waiting for."""
        self._session.end({})  # of an episode that ended in an error
        self._server.forget(env)
        self._episodes[env] = _Episode(episode_index, copy(self._saver))

    def act(self, observation: dict[str, Any], info: dict[str, Any]) -> Array:
        request, episode = self._request_of(observation, info), self._episodes[0]

        def exchange() -> Array:
            self._session.begin(info["language_prompt"], episode.index)
            return self._server.infer(request)

        return self._select(self._ask(exchange, episode.calls == 1), "delay" in info)

    def act_batch(self, observations: list[dict[str, Any]], infos: list[dict[str, Any]]) -> list[Array]:
        requests = [self._request_of(*asked) for asked in zip(observations, infos, strict=True)]
        chunks = self._ask(lambda: self._server.infer_batch(requests), False)
        return [self._select(chunk, "delay" in info) for chunk, info in zip(chunks, infos, strict=True)]

    def end_episode(self, env: int = 0, **feedback: Any) -> None:
        self._session.end(feedback)

    def close(self) -> None:
        self._session.close()

    def _ask(self, exchange: Callable[[], _T], first: bool) -> _T:
        """Nothing moves until there is a reply, so a request may be sent again, unless the server's memory matters."""
        resend = self._settings.stateless or first
        try:
            return self._session.ask(exchange, resend=resend)
        except ServerAway as away:
            if resend:
                raise
            raise ServerError(
                f"{away} What it remembered of the episode is lost, so the observation is not sent again. "
                'If it remembers nothing from one request to the next, put "stateless": true in --policy-args.'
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
        if self._server.warning:
            self._warn(self._server.warning)
        if self._settings.warm_up:
            self._warm_up()

    def _warm_up(self, count: int = 1) -> None:
        """Play one call on a blank observation, as an episode of its own, and throw the actions away."""
        preprocess = self._server.preprocess
        self._server.begin(_WARM_UP_INSTRUCTION, 0)
        request = self._server.request(preprocess(preprocess.blank_observation(), _WARM_UP_INSTRUCTION, 0))
        try:
            self._select(self._server.infer_batch([request] * count)[0] if count > 1 else self._server.infer(request))
        except ServerRefusal as refusal:
            if count > 1:
                advice = "Try a smaller --batch, or use --workers in its place."
                raise ServerError(f"{refusal}\nIt took one observation, and not {count} at once. {advice}") from None
            raise ServerError(f"{refusal}\nIt was sent {outline(request)}\n{self._server.advice}") from None
        self._server.end({})

    def _select(self, actions: Array, delayed: bool = False) -> Array:
        """Columns are never guessed: the first four of another robot's action are not this one's."""
        columns, width = self._settings.action_columns, actions.shape[1]
        if max(columns) >= width if columns else width != self._action_size:
            raise UsageError(
                f"the model server at {self._link.address} sends actions of {width} values, and the track takes "
                f"{self._action_size}: set action_columns to the columns that hold dx, dy, dz and the gripper, "
                f"counted from 0 (it is {list(columns) if columns else 'null'})"
            )
        rows, kept = actions[: self._rows_to_send(delayed)], list(columns or range(width))
        if self._watch_columns and (dropped := [i for i in np.flatnonzero(rows.any(0)).tolist() if i not in kept]):
            self._watch_columns = False
            self._warn(
                f"sends actions of {width} values. Only columns {kept} are run, though {dropped} are not zero. "
                "Set action_columns to those that hold dx, dy, dz and the gripper: "
                f'"action_columns": {[*kept[:-1], width - 1]} if the gripper is last, or {kept} to confirm these.'
            )
        return rows[:, kept]

    def _rows_to_send(self, delayed: bool) -> int | None:
        """Under a delay the robot plays the rest of a chunk, which is sent if the node itself replans in time."""
        most, replan_interval = self._settings.actions_per_call, self._server.node["limits"]["replan_interval"]
        if delayed and replan_interval and replan_interval <= (most or replan_interval):
            return MAX_CHUNK
        if delayed and not self._warned_of_holding:
            self._warned_of_holding, bound = True, f"of {most} or less" if most else "below their length"
            self._warn(
                "leaves the robot no actions to play during the delay, so it holds still between chunks. To have it "
                f"play the rest of each, pass a --replan-interval {bound}."
            )
        return most

    def _warn(self, what: str) -> None:
        print(f"Warning: the model server at {self._link.address} {what}", file=sys.stderr, flush=True)
