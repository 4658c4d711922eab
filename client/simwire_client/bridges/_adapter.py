"""The base class of the adapters, each of which speaks the protocol of one kind of model server."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic

import numpy as np

from simwire_bus.wire.messages import Array, Description
from simwire_client.bridges._connections import Connection
from simwire_client.bridges._inputs import Inputs, Preprocessor
from simwire_client.bridges._settings import S

Request = dict[str, Any]


class ServerAdapter(ABC, Generic[S]):
    """One server's protocol. Building an adapter checks the settings against the track, and contacts nothing."""

    settings_advice = ""
    """The settings to look at when the server refuses a request."""

    def __init__(self, connection: Connection, settings: S, state: Sequence[str] | None, node: Description) -> None:
        self.connection = connection
        self.settings = settings
        self.node = node
        self.preprocess = Preprocessor(settings, state, node)
        self.warnings: list[str] = []
        """What may spoil the score, though the run can go on. The provider text carries them to the summary."""
        self.wanted_seed: int | None = None
        """The simulator's seed that the server asks for. Only the harness knows whether the run has it."""

    def warn(self, what: str) -> None:
        if (warning := f"the model server at {self.connection.address} {what}") not in self.warnings:
            self.warnings.append(warning)

    @abstractmethod
    def handshake(self) -> dict[str, Any]:
        """Return the metadata of the server on a new connection, having checked the settings against it."""

    def probe(self) -> None:
        """Return when the server has answered on the present connection, without troubling its model."""
        self.connection.probe()

    def clear_history(self, env: int) -> None:
        """Drop what the bridge itself keeps of this env's last episode."""

    def begin(self, instruction: str, episode_index: int) -> None:
        """Tell the server that an episode starts, if its protocol can. It is told again on a new connection."""

    @abstractmethod
    def request(self, inputs: Inputs) -> Request:
        """All that the model is to be sent for these inputs."""

    @abstractmethod
    def infer(self, request: Request) -> Array:
        """The model's actions, one to a row."""

    def infer_batch(self, requests: Sequence[Request]) -> list[Array]:
        """Each request's actions, from one call of the model. Only for a scheme that `batches`."""
        raise NotImplementedError

    def end(self, feedback: dict[str, Any]) -> None:
        """Tell the server that the episode is over, if its protocol can."""

    def _field(self, message: Any, *path: str) -> Any:
        """The value at a path of keys in a reply, or an error that names the key that is missing."""
        for key in path:
            if not isinstance(message, dict) or key not in message:
                found = f"only {list(message)[:20]}" if isinstance(message, dict) else f"a {type(message).__name__}"
                raise self.connection.error(
                    f"sent {found} where {key!r} was expected. "
                    f"Check that it is the kind of server that {self.connection.address.scheme}:// names."
                )
            message = message[key]
        return message

    def _rows(self, actions: Any) -> Array:
        """Actions of shape (D,), (T, D) or (1, T, D), as (T, D)."""
        array = self._numbers_in(actions)
        if not array.size or not array.ndim or array.shape[:-2] not in ((), (1,)):
            raise self.connection.error(f"sent actions of shape {array.shape}, not (D,), (T, D) or (1, T, D)")
        return array.reshape(-1, array.shape[-1])

    def _chunks(self, actions: Any, count: int) -> list[Array]:
        """The rows for each of `count` observations."""
        if count == 1:
            return [self._rows(actions)]
        array = self._numbers_in(actions)
        if not array.size or array.shape[:-2] != (count,):
            raise self.connection.error(
                f"sent actions of shape {array.shape} for {count} observations, not ({count}, T, D). "
                "If its model takes no batch, use --workers in place of --batch."
            )
        return list(array)

    def _numbers_in(self, actions: Any) -> Array:
        try:
            array = np.asarray(actions)
        except ValueError:
            raise self.connection.error("sent actions of unequal lengths") from None
        if array.dtype.kind not in "iuf":
            raise self.connection.error("sent actions that are not numbers")
        return array
