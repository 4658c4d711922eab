"""Forking a batch's nodes from one process, so that they share what it has loaded."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

import numpy as np

from simwire_bus.wire.channel import Channel, JobEnded


def fork_for_each(channels: Sequence[Channel[Any]]) -> int:
    """Fork a child for each channel, and return in each child with the index of its own.

    The parent never returns. It passes signals on, tells each child's channel how that ended, and exits after the last.
    All stay in its process group, so whoever ends that group ends them.
    """
    gc.freeze()  # a collection would write to every shared page
    sys.stdout.flush()
    sys.stderr.flush()
    living: dict[int, Channel[Any]] = {}
    for index, channel in enumerate(channels):
        if (pid := os.fork()) == 0:
            for other in (*channels[:index], *channels[index + 1 :]):
                other.close()
            np.random.seed()  # or all would make the same unseeded draws
            return index
        living[pid] = channel

    def pass_on(number: int, _frame: object) -> None:
        for pid in list(living):
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, pass_on)
    failed = False
    while living:
        pid, status = os.wait()
        if pid in living:
            with closing(living.pop(pid)) as channel:
                channel.send(JobEnded(exit_status=os.waitstatus_to_exitcode(status)))
            failed |= status != 0
    sys.exit(int(failed))
