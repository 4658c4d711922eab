"""A live model: an object in the process that called `simwire.evaluate`, which hosts it."""

import json
import secrets

from simwire_bus.stored.records import PolicyIdentity
from simwire_harness.policy.files import PolicyFiles, paths_in
from simwire_harness.policy.spec import DEFAULT_TIMEOUT, LiveModel, PolicySpec, policy_arguments


def live_policy(name: str, arguments: str | None, model: LiveModel, *, seeded: bool, batch: int | None) -> PolicySpec:
    """Make the spec and identity of a live model.

    With neither arguments nor a digest of its weights, only a token of this call tells it from another model.
    """
    stated = policy_arguments(arguments)
    files, call = PolicyFiles(named=paths_in(stated)), None if stated or model.weights else secrets.token_hex(4)
    identity = PolicyIdentity(name, json.dumps(stated, sort_keys=True), seeded=seeded, call=call, weights=model.weights)
    return PolicySpec.of(identity, files, DEFAULT_TIMEOUT, batch=batch, live=model)
