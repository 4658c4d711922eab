"""The harness as `simwire.evaluate` starts it: it plays each run that the caller asks for, and keeps nodes warm.

Its argument is a socket to the caller. When the caller shuts that, the run in hand is stopped and concluded.
"""

import io
import itertools
import os
import queue
import threading
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.processes import stop_flag
from simwire_bus.wire import calling
from simwire_bus.wire.channel import Channel
from simwire_harness import console
from simwire_harness.check.replay.reading import EpisodeReader
from simwire_harness.cli._again import call_again
from simwire_harness.operations.comparing import compare_runs
from simwire_harness.operations.evaluating import evaluate_as_asked
from simwire_harness.operations.rerunning import rerun_as_asked
from simwire_harness.operations.robustness import robustness_as_asked
from simwire_harness.policy.spec import LiveModel
from simwire_harness.process.node_process import WarmNodes
from simwire_harness.run.life_cycle import Caller
from simwire_harness.run.merge import merge
from simwire_harness.run.training import serve_training_nodes

_PARENT_SECONDS = 0.5


@dataclass
class _Session:
    returncode: int | None = None
    debugging: bool = False

    def poll(self) -> int | None:
        return self.returncode


class _Notes(io.StringIO):
    """What the command would print on its standard error. A notebook shows only what its own process prints."""

    def __init__(self, channel: Channel[calling.Message]) -> None:
        super().__init__()
        self._channel = channel

    def write(self, text: str) -> int:
        if text.strip():
            self._channel.send(calling.ShowMessage(text.rstrip()))
        return len(text)


class _OrderServer:
    """Carries out the caller's requests, one at a time."""

    def __init__(self, channel: Channel[calling.Message], warm: WarmNodes, reader: EpisodeReader) -> None:
        self._channel, self._reader, self._stopping = channel, reader, stop_flag()
        self._caller = Caller(
            call_again, self._stopping, lambda *counts: channel.send(calling.ShowProgress(*counts)), warm
        )
        self._requests: queue.SimpleQueue[calling.CallerRequest] = queue.SimpleQueue()
        self._session = _Session()

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        threading.Thread(target=self._outlive_nobody, args=[os.getppid()], daemon=True).start()
        while not self._stopping.is_set():
            try:
                request = self._requests.get(timeout=0.05)
            except queue.Empty:
                self._reader.close_if_idle()
                continue
            self._channel.send(self._run(request))

    def _listen(self) -> None:
        for message in self._channel:
            if isinstance(message, calling.CallerRequest):
                self._requests.put(message)
            elif isinstance(message, calling.PlayEnded):
                self._session.returncode = int(message.failed)
            elif isinstance(message, calling.Debugging):
                self._session.debugging = True
        self._stopping.set()

    def _outlive_nobody(self, parent: int) -> None:
        """The socket stays open after the caller is killed, if a process that it forked lives on."""
        while os.getppid() == parent and not self._stopping.wait(_PARENT_SECONDS):
            pass
        self._stopping.set()

    def _run(self, request: calling.CallerRequest) -> calling.RunEnded:
        try:
            os.chdir(request.folder)
            if isinstance(request, calling.TrainRequest):
                serve_training_nodes(request, self._stopping, self._channel.send)
                return calling.RunEnded(error="the env was closed, or its nodes were stopped by a signal")
            status, path = self._carry_out(request)
        except (SimwireError, OSError) as error:
            return calling.RunEnded(error=str(error), bad_usage=isinstance(error, UsageError))
        return calling.RunEnded(str(path), complete=status == 0)

    def _carry_out(
        self, request: calling.RunRequest | calling.CompareRequest | calling.MergeRequest | calling.ReadRequest
    ) -> tuple[int, Path]:
        if isinstance(request, calling.ReadRequest):
            for answer in itertools.takewhile(lambda _: not self._stopping.is_set(), self._reader.read(request)):
                self._channel.send(answer)
            return int(self._stopping.is_set()), Path(request.evidence)
        if isinstance(request, calling.MergeRequest):
            return merge(list(map(Path, request.shards)), Path(request.output_dir)), Path(request.output_dir)
        return self._evaluate(request) if isinstance(request, calling.RunRequest) else _compare(request)

    def _evaluate(self, request: calling.RunRequest) -> tuple[int, Path]:
        options = request.options
        live = LiveModel(self._play, request.weights) if request.live else None
        if rerun := request.rerun:
            branches = Path(rerun.root), rerun.episode, rerun.controls
            return rerun_as_asked(*branches, options, self._caller, live, compared=rerun.compared)
        if request.under is None:
            return evaluate_as_asked(options, self._caller, live)
        return robustness_as_asked(options, request.under, self._caller, live)

    def _play(self, nodes: list[tuple[str, str]], fresh: bool) -> _Session:
        self._session = _Session()
        self._channel.send(calling.PlayRequest(nodes, fresh))
        return self._session


def _compare(request: calling.CompareRequest) -> tuple[int, Path]:
    runs, folder = list(map(Path, request.runs)), Path(request.output_dir) if request.output_dir else None
    status, page = compare_runs(runs, folder, request.labels, request.baseline, request.along, request.copy_videos)
    return status, page.parent


def main() -> int:
    channel = Channel[calling.Message].to_parent(calling.Message)
    console.results.quiet, console.messages.file = True, _Notes(channel)
    with closing(WarmNodes()) as warm, closing(EpisodeReader()) as reader:
        _OrderServer(channel, warm, reader).serve()
    return 0
