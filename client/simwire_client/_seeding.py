"""Seeding the global random generators, for a policy that samples from them."""

import os
import random
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

LOADING_SEED = 0

_turns = threading.Condition()
_playing: list[tuple[int, int, bool]] = []
"""For each live model that is being evaluated: its process, its thread, and whether it is seeded."""


def seed_generators(seed: int) -> None:
    """Seed `random`, NumPy and, if the policy has imported it, torch on every device."""
    random.seed(seed)
    np.random.seed(seed)
    if seed_torch := getattr(sys.modules.get("torch"), "manual_seed", None):
        seed_torch(seed)


@contextmanager
def turn_at_generators(*, seeded: bool) -> Iterator[None]:
    """Threads share the generators, so a seeded live model plays alone. Those that are not may play together."""
    process, thread = os.getpid(), threading.get_ident()

    def is_free() -> bool:
        return not any(pid == process and other != thread and (seeded or alone) for pid, other, alone in _playing)

    with _turns:
        _turns.wait_for(is_free)
        _playing.append((process, thread, seeded))
    try:
        yield
    finally:
        with _turns:
            _playing.remove((process, thread, seeded))
            _turns.notify_all()


@contextmanager
def generators_put_back() -> Iterator[None]:
    """For a live model, which shares them with the program that trains it."""
    with ExitStack() as states:
        states.callback(random.setstate, random.getstate())
        states.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            states.enter_context(torch.random.fork_rng(range(torch.cuda.device_count() * torch.cuda.is_initialized())))
        yield
