"""Whether today's policy is the one that played a run's earlier attempts."""

import json
import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import replace
from subprocess import DEVNULL, PIPE
from typing import NamedTuple

from simwire_bus.errors import SimwireError
from simwire_bus.processes import python_command
from simwire_bus.stored.credentials import Redactor
from simwire_bus.stored.policy_names import changes, model_of
from simwire_bus.stored.records import Attempt, PolicyIdentity
from simwire_harness.console import warn
from simwire_harness.policy.spec import PolicySpec, policy_environment
from simwire_node.spec.plan import Plan

_GLANCE_SECONDS = 2.0
"""How long a server is waited for when the run has no use for it."""


class PolicyHistory(NamedTuple):
    """Today's policy, as its attempts will name it, and how it and its servers differ from before."""

    policy: PolicySpec
    policy_changes: list[str]
    model_changes: list[str]


def compare_with_earlier(
    policy: PolicySpec, attempts: Sequence[Attempt], plan: Plan, *, finished: bool
) -> PolicyHistory:
    """Compare today's policy with that of the earlier attempts. `finished` says that there is nothing left to play."""
    today = policy.identity
    for attempt in attempts:
        if attempt.claim.policy:
            today = _vouched_for(today, attempt.claim.policy)
    models = list(dict.fromkeys(_server_changes(policy, attempts, plan, finished)))
    return PolicyHistory(replace(policy, identity=today), known_changes(attempts, today), models)


def known_changes(attempts: Sequence[Attempt], today: PolicyIdentity) -> list[str]:
    """How today's policy is known to differ from that of these attempts."""
    earlier = [identity for identity in dict.fromkeys(a.claim.policy for a in attempts) if identity]
    return list(dict.fromkeys(change for old in earlier for change in changes(old, _vouched_for(today, old))))


def _vouched_for(today: PolicyIdentity, old: PolicyIdentity) -> PolicyIdentity:
    """`today` under the old name. Neither another call of a live model nor a server's new address is a known change."""
    schemes = [re.match(r"[\w-]+://", each.spec.lower()) for each in (today, old)]
    moved = schemes[0] and schemes[1] and schemes[0][0] == schemes[1][0]
    return replace(today, call=old.call, spec=old.spec if moved else today.spec)


def _server_changes(policy: PolicySpec, attempts: Sequence[Attempt], plan: Plan, finished: bool) -> Iterator[str]:
    models = dict.fromkeys(model_of(a.result.provider) for a in attempts if a.result and a.result.provider)
    if not any(model.server for model in models):
        return
    node = {
        "track": plan.track.name,
        "observation": plan.observation_contract,
        "action": plan.action_contract(plan.tasks[0]),
        "bridge_presets": plan.bridge_presets,
    }
    unanswered = 0
    for url, settings in policy.servers.items():
        asked = settings | {"connect_timeout": _GLANCE_SECONDS} if finished else settings
        arguments = (url, json.dumps(asked), json.dumps({**node, "limits": vars(plan.budgets)}))
        command = python_command("simwire_client.bridges:print_provider", *arguments, python=str(policy.python))
        said = DEVNULL if finished else None  # that it is waiting, and why it gave up
        reply = subprocess.run(command, stdin=DEVNULL, stdout=PIPE, stderr=said, env=policy_environment())
        if reply.returncode:
            if (unanswered := unanswered + 1) == len(policy.servers) and not finished:
                raise SimwireError(f"the run cannot go on without {url}. No attempt was spent.")
            warn(f"could not ask {url} whether it serves the model that played this run's earlier episodes")
            continue
        today = model_of(Redactor(policy.credentials).text(reply.stdout.decode().splitlines()[-1]))
        servers = [model for model in models if model.server]
        if all(model.server != today.server for model in servers) and today.name in (model.name for model in servers):
            continue
        for model in [model for model in servers if model.server == today.server] or servers:
            if model.name != today.name:
                yield f"{model.server} gave the {model.name}, and {today.server} now gives the {today.name}"
