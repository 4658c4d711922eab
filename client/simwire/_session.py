"""A program's turns with the harness: it sends a request, plays a live model if asked, and waits for the end."""

import sys
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from simwire._harness import HarnessProcess
from simwire._progress import Display
from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.options import Options
from simwire_bus.wire import calling
from simwire_client.live import LiveHost

Listener = Callable[[calling.Turn], None]


class Session:
    """Has one harness carry out request after request. That is started when it is needed, and ends with `close`."""

    def __init__(self) -> None:
        self._display = Display()
        self._harness: HarnessProcess | None = None
        self._closing: Callable[[], object] = lambda: None
        self._running = threading.Lock()

    def play(
        self, model: Any, options: Options, under: list[str] | None = None, rerun: calling.Rerun | None = None
    ) -> tuple[Path, bool]:
        """Play a policy. Returns the folder, and whether what is in it is complete."""
        host = None
        if not isinstance(model, str):
            host = LiveHost(model, bool(options.batch), options.seed_policy, options.pdb)
        asked = options.updated({"policy": f"live:{host.name}" if host else model})
        weights = host.weights if host else None
        return self.carry_out(calling.RunRequest(asked, str(Path.cwd()), bool(host), under, weights, rerun), host)

    def carry_out(
        self, request: calling.CallerRequest, host: LiveHost | None = None, on_answer: Listener = lambda _: None
    ) -> tuple[Path, bool]:
        """Returns as `play` does. `on_answer` gets each of the harness's answers before the last."""
        if not self._running.acquire(blocking=False):
            raise UsageError("this Evaluator is already running: give each thread one of its own")
        try:
            self._display.held = None
            with host.turn() if host else nullcontext():
                ended = self._follow(request, host, on_answer)
        except BaseException:
            self.close()
            raise
        finally:
            self._display.close()
            self._running.release()
        if host and host.error:
            where = [f"What the model played is in {ended.path}"] if ended.path else []
            raise _with_notes(host.error, [*where, *(self._display.held or ())])
        if ended.path is None:
            raise (UsageError if ended.bad_usage else SimwireError)(ended.error)
        return Path(ended.path), ended.complete

    def close(self) -> None:
        self._harness = None
        self._closing()

    def _follow(self, request: calling.CallerRequest, host: LiveHost | None, on_answer: Listener) -> calling.RunEnded:
        if not (self._harness and self._harness.alive):
            self.close()
            self._harness = HarnessProcess(self._display.show, request)
            self._closing = weakref.finalize(self, self._harness.close)
        harness, played = self._harness, threading.Event()
        harness.send(request)
        if host:
            harness.watch_for_debugger(until=played)
        try:
            while not isinstance(turn := harness.next_turn(), calling.RunEnded):
                if host and isinstance(turn, calling.PlayRequest):
                    host.play(turn.nodes, harness.has_spoken, fresh=turn.fresh)
                    if host.error:
                        self._display.held = []  # its exception is to come first
                    harness.send(calling.PlayEnded(failed=host.error is not None))
                else:
                    on_answer(turn)
        finally:
            played.set()
        return turn


def with_keywords(options: Options, keywords: Mapping[str, object]) -> Options:
    if "policy" in keywords:
        raise UsageError("unknown option 'policy': pass the policy as the first argument")
    return options.updated(keywords, "the call")


def _with_notes(error: Exception, lines: Sequence[str]) -> Exception:
    """A traceback shows these lines after the exception. Python 3.10 has no notes, so it prints the first alone."""
    if sys.version_info >= (3, 11):
        for line in lines:
            error.add_note(f"simwire: {line}")
    elif lines:
        print(f"simwire: {lines[0]}", file=sys.stderr)
    return error
