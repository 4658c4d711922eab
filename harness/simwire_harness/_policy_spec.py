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
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simwire_bus._errors import UsageError
from simwire_bus._files import user_path
from simwire_bus._limits import MAX_TEXT_LENGTH, TOKEN_VARIABLE
from simwire_bus._records import PolicyIdentity
from simwire_bus._spawn import python_command

BUILT_IN = {
    "expert": "simwire_harness._builtin:Expert",
    "random": "simwire_harness._builtin:Random",
    "zero": "simwire_harness._builtin:Zero",
    "mailbox": "simwire_client._mailbox:Mailbox",
}
DEFAULT_TIMEOUT = 300.0
_BRIDGE = "simwire_client._bridges:connect"
_BRIDGE_SHARE_OF_TIMEOUT = 0.9
"""A bridge or a mailbox gives up before the harness does, so that the error names its server or its file."""
_MAX_HASHED_BYTES = 64 * 2**20


@dataclass(frozen=True)
class PolicySpec:
    identity: PolicyIdentity
    commands: tuple[list[str], ...]
    """Workers take these in turn. There are several only for several model servers."""
    hosted: bool
    timeout: float

    @property
    def needs_oracle(self) -> bool:
        return self.identity.spec == "expert"


def parse_policy(
    spec: str, arguments_json: str | None = None, python: str | None = None, timeout: float = DEFAULT_TIMEOUT
) -> PolicySpec:
    spec, arguments = spec.strip(), _arguments(arguments_json)
    if spec.lower().startswith("exec:"):
        if arguments or python:
            raise UsageError("--policy-args and --policy-python are for Python policies: put them in the command")
        command = _exec_command(spec[len("exec:") :])
        return PolicySpec(PolicyIdentity(spec, "{}", _hash_of(map(Path, command))), (command,), False, timeout)
    source = None
    if spec.lower() in BUILT_IN:
        if python:
            raise UsageError("a built-in policy runs in simwire's own Python: leave out --policy-python")
        spec = spec.lower()
        defaults = {"timeout": timeout * _BRIDGE_SHARE_OF_TIMEOUT} if spec == "mailbox" else {}
        calls = [(BUILT_IN[spec], defaults | arguments)]
    elif "://" in spec:
        calls = [(_BRIDGE, {"timeout": timeout * _BRIDGE_SHARE_OF_TIMEOUT, **arguments, "url": u}) for u in _urls(spec)]
    else:
        spec = re.sub(r"\s*:\s*", ":", spec)
        calls, source = [(spec, arguments)], _hash_of(_module_files(spec))
    host_python = _checked_python(python) if python else sys.executable
    commands = tuple(
        python_command("simwire_client._host:main", factory, json.dumps(keywords), python=host_python)
        for factory, keywords in calls
    )
    return PolicySpec(PolicyIdentity(spec, json.dumps(arguments, sort_keys=True), source), commands, True, timeout)


def policy_environment() -> dict[str, str]:
    """The environment of any process that runs a policy's code: ours, without the token."""
    return {name: value for name, value in os.environ.items() if name != TOKEN_VARIABLE}


def _arguments(text: str | None) -> dict[str, Any]:
    example = """such as '{"checkpoint": "run/last.pt"}'"""
    if len(text or "") > MAX_TEXT_LENGTH:
        raise UsageError(f"--policy-args is longer than {MAX_TEXT_LENGTH} characters: pass the path of a file in it")
    try:
        arguments = json.loads(text or "{}")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--policy-args is not valid JSON ({error}): give an object, {example}") from None
    if not isinstance(arguments, dict):
        raise UsageError(f"--policy-args must be a JSON object, {example}")
    return arguments


def _exec_command(text: str) -> list[str]:
    try:
        command = shlex.split(text)
    except ValueError as error:
        raise UsageError(f"cannot read the command after exec: ({error})") from None
    if not command or shutil.which(command[0]) is None:
        raise UsageError(f"exec: needs a program that exists and may be run, and {''.join(command[:1])!r} is none")
    return command


def _urls(spec: str) -> list[str]:
    from simwire_client._bridges import check_url

    urls = [url.strip() for url in spec.split(",") if url.strip()]
    for url in urls:
        check_url(url)
    return urls


def _module_files(spec: str) -> list[Path]:
    """Where the module would be, if it is in the working directory. Nothing of it is imported here."""
    module, _, factory = spec.partition(":")
    if module.endswith(".py") or "/" in module:
        name = module.removesuffix(".py").replace("/", ".").strip(".") or "my_policy"
        raise UsageError(f"--policy takes a module, not a file: write {name}:{factory or 'Policy'}")
    if not all(name.isidentifier() for name in (*module.split("."), *factory.split("."))):
        nearest = difflib.get_close_matches(spec.lower(), BUILT_IN, n=1)
        raise UsageError(
            f"unknown policy {spec!r}. {f'Did you mean {nearest[0]}? ' if nearest else ''}Give module:factory, "
            f"exec:COMMAND, a model server's URL, or one of {', '.join(BUILT_IN)}."
        )
    stem = Path(*module.split("."))
    return [stem.with_suffix(".py"), stem / "__init__.py"]


def _hash_of(paths: Iterable[Path]) -> str | None:
    contents = []
    for path in paths:
        try:
            if path.is_file() and path.stat().st_size <= _MAX_HASHED_BYTES:
                contents.append(path.read_bytes())
        except OSError:
            continue  # a word of a command need not be a possible path
    return hashlib.sha256(b"".join(contents)).hexdigest() if contents else None


def _checked_python(python: str) -> str:
    path = user_path(python)
    found = shutil.which(str(path / "bin" / "python" if path.is_dir() else path))
    if found is None:
        raise UsageError(f"--policy-python must name a Python program or its environment, and {python} is neither")
    command = [found, "-c", "import simwire_client"]
    probe = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, env=policy_environment())
    if probe.returncode:
        cause = (probe.stderr.decode(errors="replace").strip().splitlines() or ["it failed"])[-1]
        raise UsageError(
            f"{found} cannot import simwire's client ({cause}). In simwire's checkout, run: {found} -m pip install ."
        )
    return str(Path(found).absolute())
