"""A run's progress bar and the harness's notes, on the caller's standard error or in its notebook."""

import sys
import threading
from typing import Any

from tqdm.auto import tqdm

from simwire_bus.wire.calling import ShowMessage, ShowProgress


class _Bar(tqdm):  # type: ignore[misc]
    """A tqdm bar that leaves nothing behind.

    By default tqdm starts a thread that stays, and takes a lock that fixes multiprocessing's start method.
    """

    monitor_interval = 0
    _lock = threading.RLock()


class Display:
    """Shows the harness's messages and progress in the caller's terminal or notebook."""

    def __init__(self) -> None:
        self._bar: Any = None
        self.held: list[str] | None = None
        """If it is a list, messages go there and are not shown."""

    def show(self, news: ShowMessage | ShowProgress) -> None:
        if isinstance(news, ShowMessage):
            if self.held is None:
                _Bar.write(news.text, file=sys.stderr)
            else:
                self.held.append(news.text)
            return
        if self._bar is None and (sys.stderr.isatty() or "ipykernel" in sys.modules):
            self._bar = _Bar(total=news.scheduled, initial=news.ended, desc="simwire", unit="episode", leave=None)
        if self._bar is not None and news.ended != self._bar.n:  # so that it leaves a debugger's prompt alone
            self._bar.set_postfix({"solved": news.successes} if news.successes else {}, refresh=False)
            self._bar.update(news.ended - self._bar.n)

    def close(self) -> None:
        bar, self._bar = self._bar, None
        if bar is not None:
            bar.close()
