"""Turning SIGTERM and SIGINT into a flag, so that a process stops between two steps of its work."""

import signal
import threading


def stop_flag() -> threading.Event:
    flag = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup means it
            signal.signal(number, lambda *_: flag.set())
    return flag
