"""`evaluate` and `Evaluator`: the command's own life cycle, with a live model hosted in the calling thread."""

import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from simwire._comparison import ComparisonResult, load_comparison
from simwire._harness import HarnessProcess
from simwire._keywords import EvaluateArguments, Keywords, RobustnessArguments, function_taking, method_taking
from simwire._progress import Display
from simwire._result import RunResult, load
from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.options import Options, PathLike, read_folder, read_run_path
from simwire_bus.wire import calling
from simwire_client.live import LiveHost

_Run = PathLike | RunResult
_ONE_RUN = (str, os.PathLike, RunResult)


class IncompleteRun(SimwireError):
    """Some episode has no outcome or lacks evidence, so there is no score. `result` has what there is."""

    def __init__(self, result: RunResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        result = self.result
        causes = [f"{e.task} episode {e.episode}: {e.error}" for e in result.episodes if e.error] or result.warnings
        return f"the run in {result.path} is incomplete. {causes[0] if causes else 'Some episodes were not played.'}"


class Evaluator:
    """Evaluates again and again, with the simulator's processes kept warm in between. Use it in a `with` block.

    The keywords are `evaluate`'s, and hold for every run.
    """

    @method_taking(Keywords)
    def __init__(self, **options: object) -> None:
        self._options = _updated(Options(), options)
        self._display = Display()
        self._harness: HarnessProcess | None = None
        self._closing: Callable[[], object] = lambda: None
        self._running = threading.Lock()

    @method_taking(EvaluateArguments)
    def run(self, model: Any, **options: object) -> RunResult:
        """As `evaluate`. Keywords given here replace the Evaluator's, for this run."""
        return load(self._play(model, options))

    def close(self) -> None:
        """End the simulator's processes. Another `run` would start them again."""
        self._harness = None
        self._closing()

    def __enter__(self) -> "Evaluator":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _play(self, model: Any, options: Mapping[str, object], under: list[str] | None = None) -> Path:
        asked, host = _updated(self._options, options), None
        if not isinstance(model, str):
            host = LiveHost(model, bool(asked.batch), asked.seed_policy, asked.pdb)
        asked = asked.updated({"policy": f"live:{host.name}" if host else model})
        order = calling.RunRequest(asked, str(Path.cwd()), bool(host), under, host.weights if host else None)
        ended = self._carry_out(order, host)
        folder = _folder_of(ended, host.error if host else None)
        if not ended.complete:
            raise IncompleteRun(load(folder))
        return folder

    def _carry_out(self, order: calling.CallerRequest, host: LiveHost | None) -> calling.RunEnded:
        if not self._running.acquire(blocking=False):
            raise UsageError("this Evaluator is already running: give each thread one of its own")
        try:
            with host.turn() if host else nullcontext():
                return self._follow(order, host)
        except BaseException:
            self.close()
            raise
        finally:
            self._display.close()
            self._running.release()

    def _follow(self, order: calling.CallerRequest, host: LiveHost | None) -> calling.RunEnded:
        if not (self._harness and self._harness.alive):
            self.close()
            self._harness = HarnessProcess(self._display.show, order)
            self._closing = weakref.finalize(self, self._harness.close)
        harness, played = self._harness, threading.Event()
        harness.send(order)
        if host:
            harness.watch_for_debugger(until=played)
        try:
            while isinstance(turn := harness.next_turn(), calling.PlayRequest):
                assert host is not None
                host.play(turn.nodes, harness.has_spoken, fresh=turn.fresh)
                harness.send(calling.PlayEnded(failed=host.error is not None))
        finally:
            played.set()
        assert isinstance(turn, calling.RunEnded)
        return turn


@function_taking(EvaluateArguments)
def evaluate(model: Any, **options: object) -> RunResult:
    """Evaluate a policy, record the evidence in a run directory, and return the result.

    `model` is an object with `act(observation, info)` or `act_batch`, a function like `act`, or the text of any
    `--policy`. An object or a function is called in this process and thread. The keywords are the options of
    `simwire eval`, with underscores for hyphens.

    An exception in the model is raised here, after the evidence is stored. Bad usage raises UsageError before an
    episode starts, and a run that has no score for any other reason raises IncompleteRun.
    """
    with Evaluator() as evaluator:
        return load(evaluator._play(model, options))


@function_taking(RobustnessArguments)
def robustness(model: Any, under: str | Sequence[str] = (), **options: object) -> ComparisonResult:
    """Evaluate a policy in the clean run and under each condition, and return the paired loss under each.

    Each item of `under` is one run's conditions, such as "light:3" or "delay:2,noise". By default they are the kinds
    of perturbation, each at level 2. `cameras` applies to every run, the clean one too. The rest is as for
    `evaluate`, and the first run with no score raises.
    """
    conditions = [under] if isinstance(under, str) else list(map(str, under))
    with Evaluator() as evaluator:
        return load_comparison(evaluator._play(model, options, conditions))


def compare(
    *runs: _Run | Iterable[_Run],
    labels: Sequence[str] = (),
    baseline: _Run | None = None,
    along: str | None = None,
    output_dir: PathLike | None = None,
    copy_videos: bool = False,
) -> ComparisonResult:
    """Compare runs episode by episode as `simwire compare` does, write its page and tables, and return its table.

    A run is a folder or a result, and they may come in a list. `baseline` is a label, or one of the runs. Runs that
    cannot be paired raise UsageError. An incomplete one does not, and the result is then not `complete`.
    """

    def text(run: _Run) -> str:
        return os.fspath(run.path if isinstance(run, RunResult) else run)

    if isinstance(labels, str):
        raise UsageError("labels must be a list, with one label for each run")
    try:
        named = [run for part in runs for run in ([part] if isinstance(part, _ONE_RUN) else part)]
        order = calling.CompareRequest(
            runs=[str(read_run_path(text(run))) for run in named],
            labels=list(map(str, labels)),
            baseline=None if baseline is None else text(baseline),
            along=None if along is None else text(along),
            output_dir=None if output_dir is None else str(read_folder(text(output_dir))),
            copy_videos=bool(copy_videos),
            folder=str(Path.cwd()),
        )
    except TypeError as error:
        raise UsageError(f"a run is a folder or a RunResult, and an option is text or a path: {error}") from None
    except ValueError as error:
        raise UsageError(str(error)) from None
    with Evaluator() as evaluator:
        ended = evaluator._carry_out(order, None)
    return load_comparison(_folder_of(ended, None))


def _folder_of(ended: calling.RunEnded, models_error: Exception | None) -> Path:
    if models_error:
        if ended.path:
            print(f"simwire: the model failed. What it played is in {ended.path}", file=sys.stderr)
        raise models_error
    if ended.path is None:
        raise (UsageError if ended.bad_usage else SimwireError)(ended.error)
    return Path(ended.path)


def _updated(options: Options, keywords: Mapping[str, object]) -> Options:
    if "policy" in keywords:
        raise UsageError("unknown option 'policy': pass the policy as the first argument")
    return options.updated(keywords, "the call")
