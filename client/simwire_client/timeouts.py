"""Which limit to raise when the `timeout` of a bridge or a mailbox runs out."""

import math

from simwire_bus.wire.limits import SHARE_OF_POLICY_TIMEOUT

policy_timeout: float | None = None
"""The harness's --policy-timeout, which the host sets. None in any other process."""


def how_to_wait_longer(timeout: float) -> str:
    """A user's own `timeout` may happen to equal the default, so the advice for the default also holds for that."""
    if (outer := policy_timeout) is None:
        return 'raise the setting "timeout"'
    if math.isclose(timeout, outer * SHARE_OF_POLICY_TIMEOUT):
        return 'raise --policy-timeout, with no "timeout" in --policy-args'
    return f'raise "timeout" in --policy-args, keeping --policy-timeout (now {outer:g} s) above it'
