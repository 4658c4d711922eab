"""A policy that asks through files, for coding agents and other slow actors. It needs Pillow and msgspec."""

import atexit
import io
import math
import secrets
import signal
import sys
import time
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from importlib.resources import files
from typing import Any

import numpy as np
from PIL import Image

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.contracts import TaskSpec
from simwire_bus.stored.files import user_path
from simwire_bus.wire.messages import Array
from simwire_client.client import Client
from simwire_client.mailbox._answer import Answer, InvalidAnswer, read_answer
from simwire_client.mailbox._folder import MailboxFolder
from simwire_client.policy import OBSERVE, RESTART
from simwire_client.timeouts import how_to_wait_longer

_POLL_SECONDS = 0.02
_EXAMPLE = """--policy-args '{"directory": "mailbox"}'"""


class Mailbox:
    """Posts each observation in `directory`, and waits up to `timeout` seconds for the answer.

    It posts only what the track shows to any policy, and leaves out the policy's seed and the oracle.
    """

    def __init__(self, directory: object = None, timeout: object = 270.0, **unknown: object) -> None:
        if unknown or not isinstance(directory, str) or not directory.strip():
            raise UsageError(f"the mailbox takes a directory and, if you like, a timeout in seconds: give {_EXAMPLE}")
        if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not 0 < timeout <= 1e9:
            raise UsageError("the mailbox's timeout must be a number of seconds above 0")
        with Client() as client:
            node = client.describe()
        self.last_usage: dict[str, float] | None = None
        self.provider: str | None = None
        self._timeout = timeout
        self._limits = node["limits"]
        self._allowed = ["actions", *(verb for verb in ("stop", OBSERVE, RESTART) if verb in node["verbs"])]
        self._session = secrets.token_hex(3)
        self._episodes = self._decisions = 0
        self._previous: dict[str, Any] = {}
        self._folder = MailboxFolder(user_path(directory).resolve())
        self._folder.write("README.md", files(__package__).joinpath("readme.md").read_bytes())
        self._folder.clear("working")
        atexit.register(self._close)
        signal.signal(signal.SIGTERM, self._terminate)
        print(f"Mailbox: point the actor at {self._folder.path / 'README.md'}", file=sys.stderr, flush=True)

    def begin_episode(self, *, phase: str, episode_index: int, seed: int, task_spec: TaskSpec) -> None:
        self._episodes += 1
        self._episode: dict[str, Any] = {"episode": self._episodes, "phase": phase, **self._previous}
        self._limits = task_spec.get("limits", self._limits)
        self._rules: dict[str, Any] = {
            "action": task_spec["action"],
            "limits": self._limits,
            "varying": task_spec["varying"],
        }
        if "full_action" in task_spec:
            self._rules["full_action"] = task_spec["full_action"]
        self._previous = {}

    def end_episode(self, **feedback: Any) -> None:
        """Keep the feedback for the next episode's observations, on a track that gives any."""
        self._previous = {"previous_episode": feedback} if feedback else {}

    def act(self, observation: dict[str, Any], info: dict[str, Any]) -> Any:
        self._decisions += 1
        name, now = f"{self._session}-{self._decisions}", time.monotonic()
        seconds = min(self._timeout, self._seconds_left())
        request: dict[str, Any] = {
            "id": name,
            "deadline": (datetime.now(timezone.utc) + timedelta(seconds=seconds)).isoformat(timespec="seconds"),
            **self._episode,
            **{key: info[key] for key in ("step", "delay", "feedback") if key in info},
            "instruction": info["language_prompt"],
            **self._write_frames(name, observation),
            **{key: observation[key] for key in ("round", "calibration", "state") if key in observation},
            "answers": self._allowed,
            **self._rules,
        }
        try:
            answer = self._wait(request, now + seconds, out_of_clock=seconds < self._timeout)
        finally:
            self._folder.clear("working")
        self.last_usage, self.provider = answer.usage, answer.provider or self.provider
        info["log"] = answer.log
        return {"actions": answer.actions, "stop": None, OBSERVE: OBSERVE, RESTART: RESTART}[answer.choices[0]]

    def _wait(self, request: dict[str, Any], deadline: float, *, out_of_clock: bool) -> Answer:
        """Post the request and wait for its answer. A rejected file is read again, since it may be half written."""
        self._folder.write_observation("waiting", **request)
        problem = None
        while time.monotonic() < deadline:
            try:
                if answer := read_answer(self._folder.answer, request["id"], self._allowed):
                    return answer
            except InvalidAnswer as rejected:
                if str(rejected) != problem:
                    problem = str(rejected)
                    self._folder.write_observation("waiting", rejected=problem, **request)
            time.sleep(_POLL_SECONDS)
        if out_of_clock:
            self._wait_for_the_node()
            return Answer(request["id"], stop=True)
        cause = f"; the last one was rejected: {problem}" if problem else ""
        raise SimwireError(
            f"no valid answer came to {self._folder.answer} in {self._timeout:g} s{cause}. "
            f"To wait longer, {how_to_wait_longer(self._timeout)}."
        )

    def _seconds_left(self) -> float:
        """What is left on the episode's clock, which only the node knows: it may stand still while the node draws."""
        with Client() as client:
            node = client.describe()
        return node.get("seconds_left", math.inf) if node["active"] else 0.0

    def _wait_for_the_node(self) -> None:
        """Wait until the node ends an episode whose wall clock has run out, since it decides what that counts as."""
        with Client() as client:
            while client.describe()["active"]:
                time.sleep(_POLL_SECONDS)

    def _write_frames(self, name: str, observation: dict[str, Any]) -> dict[str, dict[str, str]]:
        return {
            key: {
                camera: self._folder.write(f"frames/{name}-{camera}.{suffix}", encode(array))
                for camera, array in observation[key].items()
            }
            for key, suffix, encode in (("images", "png", _png), ("depth", "npy", _npy))
            if key in observation
        }

    def _close(self) -> None:
        with suppress(OSError):  # the actor may have removed the folder
            self._folder.clear("closed")

    def _terminate(self, number: int, _frame: object) -> None:
        """Close the mailbox and die of the signal. An exception here would be taken for the policy's own error."""
        self._close()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)


def _png(image: Array) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def _npy(depth: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, depth, allow_pickle=False)
    return buffer.getvalue()
