"""The harness, as a child of the program that calls `evaluate`."""

import os
import queue
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from simwire.environments.pythons import harness_python
from simwire_bus.caller import CallerPython
from simwire_bus.errors import UsageError
from simwire_bus.wire import calling
from simwire_bus.wire.calling import Turn
from simwire_bus.wire.channel import Channel
from simwire_bus.wire.limits import PYTHON_VARIABLE

_MAIN = "simwire_harness.cli.for_python:main"
_LOOK_SECONDS = 0.1
_DEBUGGERS = ("bdb", "pdb")


class HarnessProcess:
    """The harness as a child of the caller.

    It leads a session of its own, so that Ctrl-C reaches only the caller. It ends if the caller does.

    `on_news` is called from another thread, since the caller's may be busy with the model. `first` is the request
    that it is started for.
    """

    def __init__(
        self, on_news: Callable[[calling.ShowMessage | calling.ShowProgress], None], first: calling.CallerRequest
    ) -> None:
        self._on_news, self._owner = on_news, os.getpid()
        self._turns: queue.SimpleQueue[Turn] = queue.SimpleQueue()
        self._python = harness_python(_track_of(first))
        environment = {**CallerPython.environment(), PYTHON_VARIABLE: sys.executable}
        start: Callable[..., Any] = partial(subprocess.Popen, env=environment, start_new_session=True)
        self._channel, self._process = Channel[calling.Message].to_child(_MAIN, self._python, calling.Message, start)
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    @property
    def alive(self) -> bool:
        """A process that was forked from the caller has no part in it."""
        return os.getpid() == self._owner and self._listener.is_alive() and self._process.poll() is None

    def send(self, message: calling.CallerRequest | calling.PlayEnded) -> None:
        try:
            self._channel.send(message)
        except OverflowError:
            raise UsageError("an option holds a whole number that is too large") from None

    def next_turn(self) -> Turn:
        return self._turns.get()

    def has_spoken(self) -> bool:
        """While the model plays, this means that the run is over."""
        return not self._turns.empty()

    def watch_for_debugger(self, until: threading.Event) -> None:
        """Tell the harness if the calling thread comes to a debugger's prompt."""
        player = threading.get_ident()

        def watch() -> None:
            while not until.wait(_LOOK_SECONDS):
                stack = traceback.walk_stack(sys._current_frames().get(player))
                if any(frame.f_globals.get("__name__") in _DEBUGGERS for frame, _ in stack):
                    return self._channel.send(calling.Debugging())
            return None

        threading.Thread(target=watch, daemon=True).start()

    def close(self) -> None:
        """A run that is being played is stopped, and its evidence is stored. Ctrl-C cuts that short."""
        if os.getpid() != self._owner:
            return
        self._channel.say_no_more()
        try:
            self._process.wait()
        finally:
            self._process.kill()
            self._process.wait()
            self._listener.join()
            self._channel.close()

    def _listen(self) -> None:
        try:
            for message in self._channel:
                if isinstance(message, (calling.ShowMessage, calling.ShowProgress)):
                    with suppress(OSError, ValueError):  # the standard error is closed
                        self._on_news(message)
                elif isinstance(message, Turn):
                    self._turns.put(message)
        finally:
            self._turns.put(calling.RunEnded(error=f"the harness, which ran in {self._python}, ended unexpectedly"))


def _track_of(request: calling.CallerRequest) -> str | None:
    """None unless the request says by itself which simulator is needed."""
    if isinstance(request, calling.TrainRequest):
        return request.settings.track
    if (
        not isinstance(request, calling.RunRequest)
        or request.options.connect
        or request.options.manifest
        or request.rerun
    ):
        return None
    return None if request.options.env else request.options.track
