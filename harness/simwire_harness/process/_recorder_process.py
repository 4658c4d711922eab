"""A recorder's process, started and kept running."""

import sys
import time
import weakref
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from pathlib import Path

from simwire_bus.errors import SimwireError
from simwire_bus.wire.channel import Channel
from simwire_bus.wire.publishing import Sources
from simwire_harness.console import warn
from simwire_harness.process._stop_notices import StopNotices
from simwire_harness.process.children import Children, Role, how_it_ended

_MAIN = "simwire_evidence.record.recorder:main"
_PAUSE_SECONDS = 1.0
_MOST_FAILURES = 5


class RecorderProcess:
    """A recorder as a child process. It is started beside the nodes, and told where they are once they have started."""

    def __init__(self, children: Children, environment: Mapping[str, str]) -> None:
        self._children, self._environment = children, environment
        self._failures, self._stops = 0, StopNotices()
        self._start()

    def listen(self, output_dir: Path, sources: Sources) -> None:
        self._order = (output_dir, sources)
        with closing(self._channel):
            self._channel.send(self._order)

    def watch(self) -> None:
        """One that died is started again, and asks for what it missed."""
        if (status := self._process.poll()) is None:
            self._stops.look_at("the recorder", self._process.pid)
        elif time.monotonic() > self._may_restart:
            self._failures += status > 0
            if self._failures == _MOST_FAILURES:
                raise SimwireError("the recorder keeps failing, as it says above; its journal is kept")
            warn(f"the recorder {how_it_ended(status)}; starting another")
            self._children.stop(self._process)
            self._start()
            self.listen(*self._order)

    def _start(self) -> None:
        self._may_restart = time.monotonic() + _PAUSE_SECONDS
        start = partial(self._children.start, Role.RECORDER, environment=self._environment)
        self._channel, self._process = Channel[None].to_child(_MAIN, sys.executable, None, start)
        weakref.finalize(self, self._channel.close)
