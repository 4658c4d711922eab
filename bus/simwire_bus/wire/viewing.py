"""A viewer's requests to a node. Each is a subscription to its very topic, so it ends when the viewer does."""

PAUSE_TOPIC = b"viewer/pause"
"""While the node holds a policy's call, it publishes `seconds_left` here."""
OUTSIDE_TOPIC = b"viewer/outside"
"""The node publishes an `image` of each new state here, or the `problem` that keeps it from drawing one."""
MAX_PAUSE_SECONDS = 300.0
"""Half of the time that a client waits for a reply."""


def abort_topic(episode: str) -> bytes:
    """The topic that ends this episode in an infrastructure error."""
    return f"viewer/abort/{episode}".encode()
