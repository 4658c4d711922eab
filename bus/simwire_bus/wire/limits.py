"""The wire's version and limits, and the environment variables that lead to a node."""

WIRE_VERSION = 1

MAX_REQUEST_BYTES = 256 * 1024
"""All parts of a request together. The node answers a larger one with `too_large`."""
MAX_PART_BYTES = 1024 * 1024
"""ZeroMQ drops the connection, with no reply, for a request part past this. A frame sent by mistake is within it."""
MAX_REQUEST_PARTS = 8
MAX_LIST_LENGTH = 2048
MAX_MAP_LENGTH = 64
MAX_ARRAY_DIMENSIONS = 8
MAX_CHUNK = 1000
"""Actions in one step."""
MAX_TEXT_LENGTH = 16 * 1024
"""Characters of free text (an abort's reason, a provider) that are kept."""
MAX_LOG_NAMES = 32
"""In the logs of one episode's calls together."""
MAX_LOG_IMAGES, MAX_LOG_BYTES = 4, 64 * 1024
"""In the log of one call. The bytes are those of its texts and its images."""
MAX_NAME_LENGTH = 100
MAX_SAFE_INTEGER = 2**53 - 1

ENDPOINT_VARIABLE = "SIMWIRE_ENDPOINT"
ACTOR_KEY_VARIABLE = "SIMWIRE_ACTOR_KEY"
TOKEN_VARIABLE = "RSI_SIM_SERVER_TOKEN"

WARM_VARIABLE = "SIMWIRE_WARM"
"""Tells a node's process that it may serve the same schedule again."""
PYTHON_VARIABLE = "SIMWIRE_POLICY_PYTHON"
"""The user's own Python, for the user's own modules, where the harness runs in simwire's own environment."""
EXIT_CANNOT_LOAD = 2
SHARE_OF_POLICY_TIMEOUT = 0.9
"""A bridge or a mailbox gives up before the harness does, so that the error names its server or its file."""
