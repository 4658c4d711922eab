"""The one harness that replays episodes for all of a program's readers."""

import os
import threading
from pathlib import Path
from typing import Any

from simwire._session import Listener, Session
from simwire_bus.errors import SimwireError
from simwire_bus.wire.calling import ReadRequest


class _Replays:
    def __init__(self) -> None:
        self.session, self.turn = Session(), threading.Lock()


_replays = _Replays()
os.register_at_fork(after_in_child=lambda: vars(_replays).update(vars(_Replays())))


def replay(evidence: Path, on_answer: Listener, **wanted: Any) -> None:
    """Replay the episode in that folder. `wanted` are a ReadRequest's fields. It raises unless the episode repeats."""
    with _replays.turn:
        request = ReadRequest(str(evidence), str(Path.cwd()), **wanted)
        if not _replays.session.carry_out(request, on_answer=on_answer)[1]:
            raise SimwireError(f"the replay of {evidence.name} was stopped by a signal")
