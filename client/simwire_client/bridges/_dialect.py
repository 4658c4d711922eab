"""What a bridge needs of each kind of model server."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic

import numpy as np

from simwire_bus.wire.messages import Array, Description
from simwire_client.bridges._inputs import Inputs, Preprocessor
from simwire_client.bridges._links import Link
from simwire_client.bridges._settings import S

Request = dict[str, Any]


class Dialect(ABC, Generic[S]):
    """One server's dialect. Building it checks the settings against the track, and contacts nothing."""

    advice = ""
    """The settings to look at when the server refuses a request."""
    warning = ""
    """What the greeting showed that may spoil the score, though a run can go on."""
    assumes_columns = False
    """Whether `action_columns` is the scheme's default, and not the user's choice."""

    def __init__(self, link: Link, settings: S, state: Sequence[str] | None, node: Description) -> None:
        self.link = link
        self.settings = settings
        self.node = node
        self.preprocess = Preprocessor(settings, state, node)

    @abstractmethod
    def greet(self) -> dict[str, Any]:
        """Return the metadata of the server on a new connection, having checked the settings against it."""

    def probe(self) -> None:
        """Return when the server has answered on the present connection, without troubling its model."""
        self.link.probe()

    def forget(self, env: int) -> None:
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
        for key in path:
            if not isinstance(message, dict) or key not in message:
                found = f"only {list(message)[:20]}" if isinstance(message, dict) else f"a {type(message).__name__}"
                raise self.link.fault(
                    f"sent {found} where {key!r} was expected. "
                    f"Check that it is the kind of server that {self.link.address.scheme}:// names."
                )
            message = message[key]
        return message

    def _rows(self, actions: Any) -> Array:
        """Actions of shape (D,), (T, D) or (1, T, D), as (T, D)."""
        array = self._numbers_in(actions)
        if not array.size or not array.ndim or array.shape[:-2] not in ((), (1,)):
            raise self.link.fault(f"sent actions of shape {array.shape}, not (D,), (T, D) or (1, T, D)")
        return array.reshape(-1, array.shape[-1])

    def _chunks(self, actions: Any, count: int) -> list[Array]:
        """The rows for each of `count` observations."""
        if count == 1:
            return [self._rows(actions)]
        array = self._numbers_in(actions)
        if not array.size or array.shape[:-2] != (count,):
            raise self.link.fault(
                f"sent actions of shape {array.shape} for {count} observations, not ({count}, T, D). "
                "If its model takes no batch, use --workers in place of --batch."
            )
        return list(array)

    def _numbers_in(self, actions: Any) -> Array:
        try:
            array = np.asarray(actions)
        except ValueError:
            raise self.link.fault("sent actions of unequal lengths") from None
        if array.dtype.kind not in "iuf":
            raise self.link.fault("sent actions that are not numbers")
        return array
