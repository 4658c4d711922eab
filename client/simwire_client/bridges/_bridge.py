"""The policy that stands for a model server.

Each episode has a connection of its own, a failure drops it, and no action is ever held back for later. So neither
a late reply nor the rest of a chunk can reach another step or episode. The envs of a batch share one
connection, and a failure, which drops it, ends all their episodes.
"""

import sys
import threading
from contextlib import suppress
from copy import copy
from typing import Any

import numpy as np

from simwire_bus.errors import UsageError
from simwire_bus.wire.messages import Array
from simwire_client.bridges._dialect import Dialect, Request
from simwire_client.bridges._links import ServerError, ServerRefusal
from simwire_client.bridges._records import InputSaver, outline, provider_text
from simwire_client.bridges._settings import BridgeSettings

_WARM_UP_INSTRUCTION = "Reach a goal position"  # one of the benchmark's, since a model may look instructions up
_SAY_WAITING_AFTER_S = 15.0


class Bridge:
    def __init__(self, server: Dialect[Any]) -> None:
        self.provider = ""
        self._server = server
        self._link = server.link
        self._settings: BridgeSettings = server.settings
        self._action_size = server.node["action"]["size"]
        self._episode_index = 0
        self._connected = False
        self._watch_columns = server.assumes_columns
        self._saver: InputSaver | None = None
        self._episodes: dict[int, tuple[int, InputSaver | None]] = {}
        """In a batch, each env's episode index and its own saver."""
        columns = self._settings.action_columns
        if columns is not None and len(columns) != self._action_size:
            raise UsageError(f"action_columns must name {self._action_size} columns, not {len(columns)}")

    def introduce(self) -> str:
        """The provider text, for which the server is greeted and asked nothing."""
        self._link.start_clock()
        try:
            self._connect()
        finally:
            self._disconnect()
        return self.provider

    def check(self) -> None:
        """Prove that the server answers and takes these settings, while a failure still costs no attempt."""
        if self._settings.save_inputs:
            self._saver = InputSaver(self._settings.save_inputs, self._settings.save_calls)
        note = f"Waiting up to {self._settings.timeout:g} s for the model server at {self._link.address}"
        waiting = threading.Timer(_SAY_WAITING_AFTER_S, print, [note], {"file": sys.stderr})
        waiting.start()
        self._link.start_clock()
        try:
            self._connect()
            if self._server.warning:
                self._warn(self._server.warning)
            if self._settings.warm_up:
                self._warm_up()
        finally:
            waiting.cancel()
            self._disconnect()

    def set_batch_size(self, n: int) -> None:
        """Prove that the model takes a batch this large, while a failure still costs no attempt."""
        if self._settings.warm_up and n > 1:
            self._link.start_clock()
            try:
                self._connect()
                self._warm_up(n)
            finally:
                self._disconnect()

    def begin_episode(self, *, episode_index: int, env: int | None = None, **_: Any) -> None:
        """The first `act` connects, so that one deadline covers all that the node is waiting for."""
        if env is None:
            self._disconnect()
            self._episode_index = episode_index
        else:
            self._episodes[env] = (episode_index, copy(self._saver))

    def act(self, observation: dict[str, Any], info: dict[str, Any]) -> Array:
        self._link.start_clock()
        inputs = self._server.preprocess(observation, info["language_prompt"], info["step"])
        try:
            if not self._connected:
                self._connect()
                self._server.begin(inputs.instruction, self._episode_index)
                if self._saver:
                    self._saver.begin(inputs.instruction, self._episode_index)
            request = self._server.request(inputs)
            if self._saver:
                self._saver.save(request, inputs.step, self.provider)
            return self._select(self._server.infer(request))
        except BaseException:
            self._disconnect()
            raise

    def act_batch(self, observations: list[dict[str, Any]], infos: list[dict[str, Any]]) -> list[Array]:
        self._link.start_clock()
        try:
            if not self._connected:
                self._connect()
            requests = [self._request_of(*asked) for asked in zip(observations, infos, strict=True)]
            return [self._select(actions) for actions in self._server.infer_batch(requests)]
        except BaseException:
            self._disconnect()
            raise

    def end_episode(self, env: int | None = None, **feedback: Any) -> None:
        """The episode has its outcome, whether or not the server is still there to hear of it."""
        if env is not None:
            return
        if self._connected:
            self._link.start_clock()
            with suppress(ServerError):
                self._server.end(feedback)
        self._disconnect()

    def _request_of(self, observation: dict[str, Any], info: dict[str, Any]) -> Request:
        """One env's part of a batch."""
        inputs = self._server.preprocess(observation, info["language_prompt"], info["step"], info["env"])
        request = self._server.request(inputs)
        episode_index, saver = self._episodes[inputs.env]
        if saver:
            if inputs.step == 0:
                saver.begin(inputs.instruction, episode_index)
            saver.save(request, inputs.step, self.provider)
        return request

    def _connect(self) -> None:
        self._link.open()
        self.provider = provider_text(self._server, self._server.greet())
        self._connected = True

    def _disconnect(self) -> None:
        self._connected = False
        self._link.close()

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

    def _select(self, actions: Array) -> Array:
        """Columns are never guessed: the first four of another robot's action are not this one's."""
        columns, width = self._settings.action_columns, actions.shape[1]
        if max(columns) >= width if columns else width != self._action_size:
            raise UsageError(
                f"the model server at {self._link.address} sends actions of {width} values, and the track takes "
                f"{self._action_size}: set action_columns to the columns that hold dx, dy, dz and the gripper, "
                f"counted from 0 (it is {list(columns) if columns else 'null'})"
            )
        rows, kept = actions[: self._settings.actions_per_call], list(columns or range(width))
        if self._watch_columns and (dropped := [i for i in np.flatnonzero(rows.any(0)).tolist() if i not in kept]):
            self._watch_columns = False
            self._warn(
                f"sends actions of {width} values. Only columns {kept} are run, though {dropped} are not zero. "
                "Set action_columns to those that hold dx, dy, dz and the gripper: "
                f'"action_columns": {[*kept[:-1], width - 1]} if the gripper is last, or {kept} to confirm these.'
            )
        return rows[:, kept]

    def _warn(self, what: str) -> None:
        print(f"Warning: the model server at {self._link.address} {what}", file=sys.stderr, flush=True)
