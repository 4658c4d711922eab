"""What `simwire eval --policy module:factory` expects of a policy."""

from typing import Any, Final, Protocol

OBSERVE: Final = "observe"
"""Return this from `act` to look without acting, on a track that allows it."""
RESTART: Final = "restart"
"""Return this from `act` to go back to the initial state, on a track that allows it."""


class Policy(Protocol):
    """A policy needs only `act`, or `act_batch` for --batch.

    docs/guides/policies.md lists the optional hooks and attributes.
    """

    def act(self, observation: dict[str, Any], info: dict[str, Any]) -> Any:
        """Return an action of shape (n,), a chunk of shape (k, n) or (1, k, n), or None to stop the episode."""
