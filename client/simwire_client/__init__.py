"""The Python client of a simwire node. The names in `__all__` are public; importing them loads no simulator."""

from simwire_bus.errors import Refusal, SimwireError
from simwire_client.client import Client, NoReply
from simwire_client.points import pixel_to_world
from simwire_client.policy import OBSERVE, RESTART, Policy

__all__ = ["OBSERVE", "RESTART", "Client", "NoReply", "Policy", "Refusal", "SimwireError", "pixel_to_world"]
