"""The harness, as a child of the program that calls `evaluate`."""

import os
import queue
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress

from simwire.environments.pythons import harness_python
from simwire_bus.caller import CallerPython
from simwire_bus.processes import python_command
from simwire_bus.wire import calling
from simwire_bus.wire.limits import PYTHON_VARIABLE

_LOOK_SECONDS = 0.1
_DEBUGGERS = ("bdb", "pdb")
Turn = calling.PlayOrder | calling.RunEnded


class HarnessProcess:
    """It leads a session of its own, so that Ctrl-C reaches only the caller. It ends if the caller does.

    `on_news` is called from another thread, since the caller's may be busy with the model.
    """

    def __init__(self, on_news: Callable[[calling.Note | calling.Count], None]) -> None:
        self._on_news, self._owner = on_news, os.getpid()
        self._turns: queue.SimpleQueue[Turn] = queue.SimpleQueue()
        self._python = harness_python(None)
        ours, theirs = socket.socketpair()
        with theirs:
            command = python_command("simwire_harness.cli.for_python:main", str(theirs.fileno()), python=self._python)
            environment = {**CallerPython.environment(), PYTHON_VARIABLE: sys.executable}
            self._process = subprocess.Popen(
                command, env=environment, pass_fds=[theirs.fileno()], start_new_session=True
            )
        self._channel = calling.Channel(ours)
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    @property
    def alive(self) -> bool:
        """A process that was forked from the caller has no part in it."""
        return os.getpid() == self._owner and self._listener.is_alive() and self._process.poll() is None

    def send(self, message: calling.Order | calling.Played) -> None:
        self._channel.send(message)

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
                if isinstance(message, (calling.Note, calling.Count)):
                    with suppress(OSError, ValueError):  # the standard error is closed
                        self._on_news(message)
                elif isinstance(message, (calling.PlayOrder, calling.RunEnded)):
                    self._turns.put(message)
        finally:
            self._turns.put(calling.RunEnded(error=f"the harness, which ran in {self._python}, ended unexpectedly"))
