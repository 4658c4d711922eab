"""A live model: an object in the process that called `simwire.evaluate`, which hosts it."""

import json
import secrets
from dataclasses import replace

from simwire_bus.stored.records import PolicyIdentity
from simwire_harness.policy.files import PolicyFiles, paths_in
from simwire_harness.policy.spec import DEFAULT_TIMEOUT, LiveModel, PolicySpec, policy_arguments


def live_policy(name: str, arguments: str | None, model: LiveModel, *, seeded: bool, batch: int | None) -> PolicySpec:
    """Nobody can see whether its weights have changed. So each call's is another policy, unless arguments name it."""
    stated = policy_arguments(arguments)
    files = PolicyFiles(name, named=paths_in(stated))
    identity = files.identify(PolicyIdentity(name, json.dumps(stated, sort_keys=True), seeded=seeded))
    identity = replace(identity, imports_sha256=None, call=None if stated else secrets.token_hex(4))
    return PolicySpec(identity, (), DEFAULT_TIMEOUT, files, batch=batch, live=model)
