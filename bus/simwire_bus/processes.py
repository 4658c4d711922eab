"""Starting a Python process, and stopping one between two steps of its work."""

import signal
import sys
import threading
import time
from pathlib import Path

from simwire_bus.errors import OWN_ENVIRONMENT_FILE

_INSISTING_SECONDS = 1.0


def stop_flag() -> threading.Event:
    """SIGTERM and SIGINT set the flag. Ctrl-C, pressed again a little later, ends the process at once."""
    flag, first_asked = threading.Event(), 0.0

    def ask_to_stop(number: int, _frame: object) -> None:
        nonlocal first_asked
        if not first_asked:
            first_asked = time.monotonic()
            flag.set()
        elif number == signal.SIGINT and time.monotonic() > first_asked + _INSISTING_SECONDS:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup means it
            signal.signal(number, ask_to_stop)
    return flag


# Unlike `python -m`, this keeps the working directory off the path, where a user's files could shadow any module.
# What is imported lives as long as the process, so the collector is kept from walking it, also at the exit.
_BOOTSTRAP = (
    "import gc, sys; gc.disable(); sys.path[:] = filter(None, sys.path); "
    "import pkgutil; main = pkgutil.resolve_name(sys.argv.pop(1)); gc.freeze(); gc.enable(); sys.exit(main())"
)


def python_command(function: str, *arguments: str, python: str = sys.executable) -> list[str]:
    """Call `module:function`, which finds `arguments` in sys.argv and returns the exit status.

    A Python that simwire built ignores PYTHONHOME and its like, which are for the user's own, and passes them on.
    """
    flags = ["-E"] if (Path(python).parent.parent / OWN_ENVIRONMENT_FILE).exists() else []
    return [python, *flags, "-c", _BOOTSTRAP, function, *arguments]
