"""Gymnasium envs over the bus. Importing this module registers `simwire/Node-v0`."""

import gymnasium

from simwire_client.gym._env import NodeEnv
from simwire_client.gym._vector import NodeVectorEnv, read_autoreset_mode

__all__ = ["NodeEnv", "NodeVectorEnv", "read_autoreset_mode"]

gymnasium.register(
    "simwire/Node-v0", entry_point="simwire_client.gym:NodeEnv", vector_entry_point="simwire_client.gym:NodeVectorEnv"
)
