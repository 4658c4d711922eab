"""Calling into a user's env, which may raise or hang. Either becomes an error with the env's traceback."""

import faulthandler
import signal
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from simwire_bus.errors import SimwireError

_Result = TypeVar("_Result")
_GRACE_SECONDS = 5.0
_MOST_FRAMES = 8
_OUR_FOLDER = str(Path(__file__).parent)


class EnvFailed(SimwireError):
    """The env raised or hung. The cause is its own exception."""


class _Overdue(BaseException):
    """Raised within a call that takes too long. An env's `except Exception` does not catch it."""


class Watchdog:
    """Gives each call `seconds`, at no cost in system calls. It is made and used in the main thread.

    A call that is overdue is interrupted by a signal. Compiled code does not heed that, so a little later the
    interpreter prints the traceback and ends the process.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds, self._tick = seconds, min(seconds / 4, 1.0)
        self._calls, self._running, self._overdue = 0, 0, -1
        """A call is known by its number, from 1. `_running` is 0 between calls."""
        self._closed = threading.Event()
        signal.signal(signal.SIGUSR2, self._interrupt)
        self._end_process_after(seconds)
        self._thread = threading.Thread(target=self._watch, args=[threading.get_ident()], daemon=True)
        self._thread.start()

    def call(self, what: str, function: Callable[..., _Result], /, *arguments: Any, **keywords: Any) -> _Result:
        """`what` is the subject of an error's first sentence."""
        try:
            try:
                self._running = self._calls = self._calls + 1
                return function(*arguments, **keywords)
            finally:
                self._running = 0
        except _Overdue as error:
            raise EnvFailed(f"{what} did not return in {self._seconds:g} s (--env-timeout).{_where(error)}") from None
        except SimwireError:
            raise
        except (Exception, SystemExit) as error:
            raise EnvFailed(f"{what} raised {type(error).__name__}: {error}{_where(error)}") from error

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        faulthandler.cancel_dump_traceback_later()

    def _watch(self, main_thread: int) -> None:
        """It counts its own ticks, so that time in which the whole process was suspended is not the env's."""
        watched, spent = 0, 0.0
        while not self._closed.wait(self._tick):
            running = self._running
            watched, spent = running, spent + self._tick if running and running == watched else 0.0
            if spent < self._seconds:
                self._end_process_after(self._seconds - spent)
            elif self._overdue != watched:
                self._overdue = watched
                signal.pthread_kill(main_thread, signal.SIGUSR2)

    def _interrupt(self, _number: int, _frame: object) -> None:
        if self._running == self._overdue:
            raise _Overdue

    def _end_process_after(self, seconds: float) -> None:
        faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True, file=2)


def _where(error: BaseException) -> str:
    """The innermost frames of the traceback, without ours."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith((_OUR_FOLDER, "<frozen "))][-_MOST_FRAMES:]
    lines = traceback.format_list(theirs)
    return f"\nTraceback (most recent call last):\n{''.join(lines).rstrip()}" if lines else ""
