"""The names by which a harness of any release starts a bridge."""

from simwire_client.bridges import connect, introduce

__all__ = ["connect", "introduce"]
