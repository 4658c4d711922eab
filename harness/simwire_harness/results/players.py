"""Moved to simwire_bus.stored.policy_names."""

from simwire_bus.stored.policy_names import changes

__all__ = ["changes"]
