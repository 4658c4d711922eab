"""Running the real `simwire` command, and talking to the nodes that it starts."""

import json
import os
import secrets
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from simwire_client import Client
from simwire_harness.process.harness_client import HarnessClient

REPOSITORY = Path(__file__).parent.parent
SIMWIRE = [sys.executable, "-m", "simwire_harness"]
TOKEN = "a-token-for-tests"
QUICK = ["--tasks", "reach-v3", "--renderer", "raster", "--max-steps", "10"]


def environment(**variables):
    """A user's environment: no MUJOCO_GL, and nothing that this process's GL has set."""
    inherited = {k: v for k, v in os.environ.items() if k not in ("MUJOCO_GL", "PYOPENGL_PLATFORM")}
    return {**inherited, **{name: str(value) for name, value in variables.items()}}


def start(*arguments, cwd=None, env=None, **streams):
    """Start `simwire`. It and all that it starts carry a mark, by which `descendants` finds them."""
    mark = secrets.token_hex(8)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    command = [*SIMWIRE, *map(str, arguments)]
    process = subprocess.Popen(command, cwd=cwd, env=environment(TEST_MARK=mark, **env or {}), text=True, **streams)
    process.mark = mark
    return process


def descendants(process, containing=""):
    """The living processes that `process` started, also orphans, whose command line has `containing`."""
    found = []
    for candidate in psutil.process_iter():
        with suppress(psutil.Error):
            ours = candidate.pid != process.pid and candidate.environ().get("TEST_MARK") == process.mark
            if ours and containing in " ".join(candidate.cmdline()):
                found.append(candidate)
    return found


def finish(process, status=0):
    """Wait for a command, check its exit status and that it left no process, and return all that it printed."""
    out, err = process.communicate(timeout=3000)
    output = (out or "") + (err or "")
    assert process.returncode == status, output
    assert not descendants(process)
    return output


def simwire(*arguments, status=0, cwd=None, env=None):
    return finish(start(*arguments, cwd=cwd, env=env), status)


def summary_of(directory):
    return json.loads((Path(directory) / "summary.json").read_text())


def events_of(directory, folder="reach-v3-0", kind=None):
    lines = (Path(directory) / "episodes" / folder / "events.jsonl").read_text().splitlines()
    return [event for event in map(json.loads, lines) if kind in (None, event["kind"])]


def write_policy(folder, source, name="my_policy"):
    """Write a module into `folder`, and return the spec of its class `Policy`."""
    (Path(folder) / f"{name}.py").write_text(textwrap.dedent(source))
    return f"{name}:Policy"


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


@dataclass
class Served:
    process: subprocess.Popen
    endpoint: str
    events_endpoint: str
    key_file: Path
    token: str = TOKEN

    @property
    def key(self):
        return self.key_file.read_text().strip()

    def actor(self, **options):
        return Client(self.endpoint, self.key, **options)

    def evaluator(self):
        return HarnessClient(self.endpoint, self.token)

    def results(self):
        with self.evaluator() as evaluator:
            return [attempt.result for attempt in evaluator.attempts()]


@contextmanager
def serve(*arguments, cwd=None, env=None):
    """`simwire serve` with the token TOKEN, stopped by SIGTERM afterwards. Give --output-dir, or --dev."""
    process = start("serve", *arguments, cwd=cwd, env={"RSI_SIM_SERVER_TOKEN": TOKEN, **(env or {})}, stderr=None)
    try:
        printed = {}
        while "For a policy" not in printed:
            name, _, value = process.stdout.readline().rstrip("\n").partition(": ")
            assert name, "the node did not start"
            printed[name] = value
        yield Served(process, printed["Requests"], printed["Events"], Path(printed["Actor key file"]))
    finally:
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=120)


def spent_attempts(home):
    """The files in a home's ledgers, but for the key that a scored run makes before it starts."""
    return [path for path in home.glob("ledger/**/*") if path.is_file() and path.name != "key"]
