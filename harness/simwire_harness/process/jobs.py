"""Children that do jobs in a family's Python, alone or as a pool."""

import os
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.wire.channel import Channel, JobEnded
from simwire_harness.process.children import Children, Process, Role, how_it_ended

Reply = TypeVar("Reply")
Item = TypeVar("Item")
Answer = TypeVar("Answer")
_DEFAULT_VARIABLES = {"OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}
"""A simulator that walks a set of names then does so in one order in every process."""


def family_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """These without the one that is meant for the user's own code: our kernels work only when they are compiled."""
    return {name: value for name, value in variables.items() if name != "NUMBA_DISABLE_JIT"}


class JobProcess(Generic[Reply]):
    """A child that does jobs, which errors call `title`. It is `process`, or one of those that `process` forked."""

    def __init__(self, channel: Channel[Reply | JobEnded], process: Process, python: str, title: str) -> None:
        self.channel, self.process, self.python = channel, process, python
        self._title, self._busy = title, False
        weakref.finalize(self, channel.close)

    @classmethod
    def start(
        cls,
        children: Children,
        title: str,
        python: str,
        main: str,
        reply: Any,
        variables: Mapping[str, str] = {},
        count: int = 1,
    ) -> "list[JobProcess[Reply]]":
        """`main` calls `answer_jobs`, or forks `count` that do its like. `reply` is the type of the replies."""
        environment = family_variables({**_DEFAULT_VARIABLES, **os.environ, **variables})
        start = partial(children.start, Role.NODE, environment=environment)
        channels, process = Channel[Reply | JobEnded].several_to_child(main, python, reply | JobEnded, start, count)
        return [cls(channel, process, python, title) for channel in channels]

    def is_ready(self) -> bool:
        """Wait for the end of the job in hand, and say whether it can take another."""
        if self.process.poll() is None:
            with suppress(SimwireError):
                list(self.replies())
                return not self.channel.ready(0)
        return False

    def begin(self, job: object) -> None:
        """Replies to the last job that nobody has read are dropped."""
        for _ in self.replies():
            pass
        self._busy = True
        self.channel.send(job)

    def replies(self) -> Iterator[Reply]:
        """Those to the job in hand, until it ends. Its error is raised."""
        while self._busy:
            message = self.channel.receive()
            if message is None:
                raise SimwireError(f"{self._title} {how_it_ended(self.process.wait())}")
            if isinstance(message, JobEnded):
                self._busy = False
                if message.exit_status is not None:
                    raise SimwireError(f"{self._title} {how_it_ended(message.exit_status)}")
                if message.error is not None:
                    raise (UsageError if message.bad_usage else SimwireError)(message.error)
            else:
                yield message

    def do(self, job: object) -> Iterator[Reply]:
        self.begin(job)
        return self.replies()


def in_pool(
    start: Callable[[Children], JobProcess[Reply]],
    work: Callable[[JobProcess[Reply], Item], Answer],
    items: Sequence[Item],
    processes: int,
) -> Iterator[Answer]:
    """What `work` makes of each item, in order. It runs in several threads, each time with a process to itself."""
    idle: SimpleQueue[JobProcess[Reply]] = SimpleQueue()

    def with_a_process(item: Item) -> Answer:
        process = idle.get()
        try:
            return work(process, item)
        finally:
            idle.put(process)

    with ThreadPoolExecutor(processes) as pool, Children() as children:  # the children go first, which frees the pool
        for _ in range(min(processes, len(items))):
            idle.put(start(children))
        yield from pool.map(with_a_process, items)
