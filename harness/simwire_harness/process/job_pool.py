"""Jobs done in fresh Python processes, which take one JSON line at a time and answer with another."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

import msgspec

from simwire_bus.errors import SimwireError, explain
from simwire_bus.processes import python_command
from simwire_harness.process.children import Children, Process, Role, how_it_ended

Job = TypeVar("Job")
Answer = TypeVar("Answer")


class _Reply(msgspec.Struct):
    answer: Any = None
    error: str | None = None


def in_fresh_processes(main: str, jobs: Sequence[object], kind: type[Answer], processes: int) -> Iterator[Answer]:
    """The jobs' answers, in order. `main` is the `module:function` of a process that calls `answer_jobs`."""
    environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    idle: SimpleQueue[Process] = SimpleQueue()

    def ask(job: object) -> Answer:
        process = idle.get()
        try:
            return msgspec.convert(_exchange(process, job), kind)
        finally:
            idle.put(process)

    with ThreadPoolExecutor(processes) as pool, Children() as children:  # the children go first, which frees the pool
        for _ in range(min(processes, len(jobs))):
            idle.put(children.start(Role.NODE, python_command(main), environment, **pipes))
        yield from pool.map(ask, jobs)


def answer_jobs(kind: type[Job], work: Callable[[Job], object]) -> int:
    """The loop of such a process. Whatever else it prints goes to the standard error."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    for line in sys.stdin.buffer:
        try:
            reply = _Reply(work(msgspec.json.decode(line, type=kind)))
        except (SimwireError, OSError) as error:
            reply = _Reply(error=explain(error))
        replies.write(msgspec.json.encode(reply) + b"\n")
    return 0


def _exchange(process: Process, job: object) -> Any:
    assert process.stdin is not None and process.stdout is not None
    with suppress(BrokenPipeError):
        process.stdin.write(msgspec.json.encode(job) + b"\n")
        process.stdin.flush()
    line = process.stdout.readline()
    if not line.endswith(b"\n"):
        process.wait()
        raise SimwireError(f"a replay process {how_it_ended(process.returncode)}")
    reply = msgspec.json.decode(line, type=_Reply)
    if reply.error is not None:
        raise SimwireError(reply.error)
    return reply.answer
