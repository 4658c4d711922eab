"""From `--policy` to the command that plays it, and to the identity that its results carry."""

import difflib
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import simwire_bus
import simwire_client
from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.credentials import Redactor
from simwire_bus.stored.files import user_path
from simwire_bus.stored.records import PolicyIdentity
from simwire_bus.wire import limits
from simwire_bus.wire.hosting import HostConfig
from simwire_harness.policy import _lerobot, _source_finder
from simwire_harness.policy.files import PolicyFiles, paths_in
from simwire_node.spec.plan import Plan

BUILT_IN = {
    "expert": "simwire_harness.policy.builtin:expert",
    "random": "simwire_harness.policy.builtin:Random",
    "zero": "simwire_harness.policy.builtin:Zero",
    "mailbox": "simwire_client.mailbox.policy:Mailbox",
}
KEYBOARD = "simwire_harness.windows.teleop:Keyboard"
DEFAULT_TIMEOUT = 300.0
_CLOCK_MARGIN_SECONDS = 10.0
_BRIDGE = "simwire_client.bridges:connect"
_WHERE_THE_HOST_IS = (
    "import sys; sys.path[:] = filter(None, sys.path); import json, simwire_bus, simwire_client; "
    "print(json.dumps([simwire_bus.__file__, simwire_client.__file__]))"
)
_COPIES = "simwire_client._copies:PolicyCopies"


class LiveSession(Protocol):
    """A live model at play, seen as a policy's process is."""

    returncode: int | None
    debugging: bool
    """Whether a person has been at a debugger's prompt in it."""

    def poll(self) -> int | None: ...


@dataclass(frozen=True)
class LiveModel:
    """A model in the process that called `simwire.evaluate`."""

    play: Callable[[list[tuple[str, str]], bool], LiveSession]
    """Has that process play on the nodes with these endpoints and actor keys; if true, with a fresh copy."""
    weights: str | None
    """A digest of them, if it has a state_dict."""


@dataclass(frozen=True)
class PolicySpec:
    """A policy as `--policy` names it: how to start it, and its identity."""

    identity: PolicyIdentity
    files: PolicyFiles
    timeout: float
    credentials: tuple[str, ...]
    """Those in its name and its arguments, which `identity` lacks."""
    command: tuple[str, ...] = ()
    """Starts it, if it is a program of its own."""
    calls: tuple[tuple[str, str], ...] = ()
    """For the host, a factory and its keywords as JSON. Workers take these in turn: there is one for each server."""
    python: str | None = None
    """The Python that hosts it, unless it is a program of its own."""
    servers: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The URL of each model server, with its bridge's settings."""
    batch: int | None = None
    """The most envs that one process of it plays, through `act_batch`. None for one env and `act`."""
    pdb: bool = False
    live: LiveModel | None = None

    @classmethod
    def of(cls, as_typed: PolicyIdentity, files: PolicyFiles, timeout: float, **rest: Any) -> "PolicySpec":
        redactor = Redactor()
        identity = files.identify(redactor.identity(as_typed))
        return cls(identity, files, timeout, tuple(sorted(redactor.found)), **rest)

    @property
    def attended(self) -> bool:
        """Whether a person or a program is right there. Then no answer is late, and the first error stops the run."""
        return self.pdb or self.live is not None

    @property
    def can_be_asked_again(self) -> bool:
        """Whether it may be shown a continued episode from its start. A person or an agent would only be misled."""
        return self.identity.spec not in ("mailbox", KEYBOARD)

    def host_config(self, worker: int, nodes: list[tuple[str, str]]) -> HostConfig:
        factory, arguments = self.calls[worker % len(self.calls)]
        batch = nodes if self.batch else []
        return HostConfig(factory, arguments, self.identity.seeded, self.pdb, self.timeout, batch, nodes[0][0])


def needs_oracle(spec: str) -> bool:
    return spec.strip().lower() == "expert"


def default_timeout(plan: Plan) -> float:
    """The seconds for one decision. A track's own clock ends an episode before this does, or a bridge or a mailbox."""
    clock = max(plan.budgets_of(task).episode_seconds or 0.0 for task in plan.tasks)
    return max(DEFAULT_TIMEOUT, (clock + _CLOCK_MARGIN_SECONDS) // limits.SHARE_OF_POLICY_TIMEOUT)


def parse_policy(
    spec: str,
    arguments_json: str | None = None,
    python: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    *,
    seeded: bool = False,
    batch: int | None = None,
) -> PolicySpec:
    spec, arguments = spec.strip(), policy_arguments(arguments_json)
    if seeded and ("://" in spec or spec.lower().startswith("exec:")):
        raise UsageError("--seed-policy reaches only a Python policy: seed a program or a server yourself")
    if batch and (spec.lower() == "mailbox" or spec.lower().startswith("exec:")):
        raise UsageError("an exec: program or a mailbox plays one env at a time: use --workers in place of --batch")
    if spec.lower().startswith("exec:"):
        if arguments or python:
            raise UsageError("--policy-args and --policy-python are for Python policies: put them in the command")
        command = _exec_command(spec[len("exec:") :])
        files = PolicyFiles(named=paths_in(command), program=command[0] if "/" in command[0] else None)
        return PolicySpec.of(PolicyIdentity(spec), files, timeout, command=tuple(command))
    if python and spec.lower() in BUILT_IN:
        raise UsageError("a built-in policy runs in simwire's own Python: leave out --policy-python")
    if not python and spec.lower() not in BUILT_IN and "://" not in spec:
        python = os.environ.get(limits.PYTHON_VARIABLE, "").strip()
    python = checked_python(python, "--policy-python") if python else sys.executable
    files, servers, patience = PolicyFiles(), {}, {"timeout": timeout * limits.SHARE_OF_POLICY_TIMEOUT}
    if spec.lower() in BUILT_IN:
        spec = spec.lower()
        calls = [(BUILT_IN[spec], patience | arguments if spec == "mailbox" else arguments)]
        if batch:
            calls = [(_COPIES, {"factory": BUILT_IN[spec], "arguments": arguments})]
    elif spec.lower().startswith(_lerobot.PREFIX):
        spec = _lerobot.PREFIX + (named := spec[len(_lerobot.PREFIX) :].strip())
        keywords = _lerobot_keywords(named, arguments, python)
        calls, files = [(_lerobot.FACTORY, keywords)], PolicyFiles(named=paths_in(keywords))
    elif "://" in spec:
        servers = dict.fromkeys(urls := _urls(spec, bool(batch)), patience | arguments)
        calls = [(_BRIDGE, {**servers[url], "url": url}) for url in urls]
    else:
        spec = re.sub(r"\s*:\s*", ":", spec)
        calls, files = [(spec, arguments)], PolicyFiles(_source_of(_module_of(spec), python), paths_in(arguments))
    return PolicySpec.of(
        PolicyIdentity(spec, json.dumps(arguments, sort_keys=True), seeded=seeded),
        files,
        timeout,
        calls=tuple((factory, json.dumps(keywords)) for factory, keywords in calls),
        python=python,
        servers=servers,
        batch=batch,
    )


def policy_environment() -> dict[str, str]:
    """The environment of any process that runs a policy's code: ours, without the token."""
    return {name: value for name, value in os.environ.items() if name != limits.TOKEN_VARIABLE}


def policy_arguments(text: str | None) -> dict[str, Any]:
    example = """such as '{"checkpoint": "run/last.pt"}'"""
    if len(text or "") > limits.MAX_TEXT_LENGTH:
        raise UsageError(
            f"--policy-args is longer than {limits.MAX_TEXT_LENGTH} characters: pass the path of a file in it"
        )
    try:
        arguments = json.loads(text or "{}")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--policy-args is not valid JSON ({error}): give an object, {example}") from None
    if not isinstance(arguments, dict):
        raise UsageError(f"--policy-args must be a JSON object, {example}")
    return arguments


def _exec_command(text: str) -> list[str]:
    try:
        command = [str(user_path(word)) if word.startswith("~/") else word for word in shlex.split(text)]
    except ValueError as error:
        raise UsageError(f"cannot read the command after exec: ({error})") from None
    if not command or shutil.which(command[0]) is None:
        raise UsageError(f"exec: needs a program that exists and may be run, and {''.join(command[:1])!r} is none")
    return command


def _lerobot_keywords(named: str, arguments: dict[str, Any], python: str) -> dict[str, Any]:
    if "checkpoint" in arguments:
        raise UsageError(f"the checkpoint is named after {_lerobot.PREFIX}: leave it out of --policy-args")
    checkpoint = _lerobot.find_checkpoint(named)
    if _source_of("lerobot.policies", python) is None:
        raise UsageError(
            f"{python} has no LeRobot. Install LeRobot and simwire's base install in an environment of their own, and "
            "name that with --policy-python, as docs/guides/lerobot.md shows."
        )
    return {**arguments, "checkpoint": checkpoint}


def _urls(spec: str, batched: bool) -> list[str]:
    from simwire_client.bridges import check_url

    urls = [url.strip() for url in spec.split(",") if url.strip()]
    for url in urls:
        check_url(url, batched=batched)
    return urls


def _module_of(spec: str) -> str:
    module, _, factory = spec.partition(":")
    if module.endswith(".py") or "/" in module:
        name = module.removesuffix(".py").replace("/", ".").strip(".") or "my_policy"
        raise UsageError(f"--policy takes a module, not a file: write {name}:{factory or 'Policy'}")
    if not all(name.isidentifier() for name in (*module.split("."), *factory.split("."))):
        nearest = difflib.get_close_matches(spec.lower(), BUILT_IN, n=1)
        raise UsageError(
            f"unknown policy {spec!r}. {f'Did you mean {nearest[0]}? ' if nearest else ''}Give module:factory, "
            f"lerobot:CHECKPOINT, exec:COMMAND, a model server's URL, or one of {', '.join(BUILT_IN)}."
        )
    return module


def _source_of(module: str, python: str) -> Path | None:
    """The module's file, as that Python would find it. It is not run."""
    command = [python, _source_finder.__file__, module, str(Path.cwd())]
    finder = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, env=policy_environment())
    if finder.returncode:
        raise SimwireError(f"cannot look for the source of {module}: {_last_line(finder.stderr)}")
    found = json.loads(_last_line(finder.stdout))
    return Path(found) if found else None


def _last_line(printed: bytes) -> str:
    return (printed.decode(errors="replace").strip().splitlines() or ["it failed"])[-1]


def checked_python(python: str, flag: str) -> str:
    """The path of a Python that has the very simwire that this harness has. `flag` is the option that named it."""
    if python == sys.executable:
        return python
    path = user_path(python)
    found = shutil.which(str(path / "bin" / "python" if path.is_dir() else path))
    if found is None:
        raise UsageError(f"{flag} must name a Python program or its environment, and {python} is neither")
    command = [found, "-c", _WHERE_THE_HOST_IS]
    probe = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, env=policy_environment())
    if probe.returncode:
        problem = f"cannot import simwire's client ({_last_line(probe.stderr)})"
    elif _code_in(json.loads(_last_line(probe.stdout))) != _code_in([simwire_bus.__file__, simwire_client.__file__]):
        problem = "has another version of simwire than this command"
    else:
        return str(Path(found).absolute())
    raise UsageError(
        f"{found} {problem}. In simwire's checkout, run: {found} -m pip install . "
        f"(or, if it has no pip: uv pip install --reinstall-package simwire --python {found} .)"
    )


def _code_in(packages: list[str]) -> str:
    """A digest of the packages with these `__init__.py` files. The version's number is the same for many commits."""
    files = (path for package in packages for path in sorted(Path(package).parent.rglob("[!.]*.py")))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in files)).hexdigest()
