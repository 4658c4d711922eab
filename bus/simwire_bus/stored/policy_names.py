"""What tells two policies apart, and what those of a run are called."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple, Protocol

from simwire_bus.stored.credentials import Redactor
from simwire_bus.stored.records import PolicyIdentity

WEIGHTS = (".pt", ".pth", ".ckpt", ".safetensors", ".bin", ".onnx", ".h5", ".keras", ".pb", ".tflite", ".gguf")
"""The suffixes of the files that hold a policy's weights."""
_HANDLING = {"timeout", "connect_timeout", "in_flight", "stateless", "save_inputs", "save_calls", "directory"}
"""Arguments of a bridge or a mailbox that change nothing of what it answers."""
_SOURCES = ("source_sha256", "imports_sha256")
_NOTHING = hashlib.sha256().hexdigest()


class ServedModel(NamedTuple):
    """What a provider says of itself. `server` is the address of a bridge's."""

    name: str
    server: str | None = None


class PlayedBy(Protocol):
    """What a row of a summary says of who played it."""

    policy: PolicyIdentity | None
    provider: str | None
    attempts: int


def changes(old: PolicyIdentity | None, new: PolicyIdentity | None) -> list[str]:
    """How two policies differ. What was not recorded of either is not held against them."""
    if old is None or new is None or old.spec != new.spec:
        return [] if old == new else ["it has another name"]
    both_have_files = old.files is not None and new.files is not None
    # The source of a command is all the files that it names, outputs too, so `files` says it better.
    sources = ("imports_sha256",) if old.spec.lower().startswith("exec:") and both_have_files else _SOURCES
    found = {
        "its arguments differ": _arguments(old) != _arguments(new),
        "its source has changed": any(_known_to_differ(getattr(old, name), getattr(new, name)) for name in sources),
        "its weights have changed": _known_to_differ(old.weights, new.weights),
        "it is a live model, whose weights may have changed (policy_args can say which they are)": old.call != new.call,
        "--seed-policy differs": old.seeded != new.seeded,
    }
    if both_have_files:
        found |= {f"{name} has changed": True for name, _ in sorted({*(old.files or ())} ^ {*(new.files or ())})}
    before, now = dict(old.named_files or ()), dict(new.named_files or ())
    found |= {f"{name} has changed": True for name in before if _known_to_differ(before[name], now.get(name))}
    return [change for change, happened in found.items() if happened]


def model_of(provider: str) -> ServedModel:
    """A bridge's provider is JSON, of which only the server's metadata speaks of the model."""
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        record = json.loads(Redactor().text(provider))  # as the node stores it now
        text = json.dumps(record["metadata"], sort_keys=True)
        digest = record.get("metadata_sha256") or hashlib.sha256(text.encode()).hexdigest()
        return ServedModel(f"metadata {digest[:8]} {text:.120}", str(record["server"]))
    return ServedModel(provider)


def policy_names(rows: Iterable[PlayedBy]) -> list[str]:
    """The name of each policy that played, with its model where the policy alone does not tell them apart."""
    policies: list[PolicyIdentity | None] = []
    models: list[dict[str, None]] = []
    played = dict.fromkeys((row.policy, row.provider) for row in rows if row.attempts)
    # An identity of format 1 says less, and so matches policies that differ from each other. It comes last.
    for policy, provider in sorted(played, key=lambda pair: bool(pair[0] and _is_of_format_1(pair[0]))):
        index = next((i for i, known in enumerate(policies) if not changes(known, policy)), len(policies))
        if index == len(policies):
            policies.append(policy)
            models.append({})
        if provider:
            models[index][model_of(provider).name] = None
    return [
        policy_name(policy) + (f" with {model:.200}" if len(names) > 1 else "")
        for policy, names in zip(policies, models, strict=True)
        for model in names or [""]
    ]


def arguments_of(policy: PolicyIdentity) -> dict[str, object]:
    with suppress(ValueError, TypeError, RecursionError):
        return dict(json.loads(policy.args))
    return {}


def policy_name(policy: PolicyIdentity | None) -> str:
    if policy is None:
        return "an unnamed policy"
    digests = [("source", policy.source_sha256), ("imports", policy.imports_sha256), ("call", policy.call)]
    digests += [("weights", policy.weights), *(policy.files or policy.named_files or ())[:3]]
    marks = [f"{name} {digest[:8]}" for name, digest in digests if digest and digest != _NOTHING]
    marks += ["seeded"] * policy.seeded
    name = policy.spec if policy.args == "{}" else f"{policy.spec} {policy.args}"
    return f"{name} ({', '.join(marks)})" if marks else name


def _is_of_format_1(policy: PolicyIdentity) -> bool:
    return policy.files is None and policy.named_files is None


def _known_to_differ(first: str | None, second: str | None) -> bool:
    return None not in (first, second) and first != second


def _arguments(policy: PolicyIdentity) -> object:
    ignored = _HANDLING if "://" in policy.spec or policy.spec == "mailbox" else {"save_inputs"}
    with suppress(ValueError, AttributeError, RecursionError):
        return {name: value for name, value in json.loads(policy.args).items() if name not in ignored}
    return policy.args
