"""`evaluate`, `Evaluator`, `robustness`, `compare` and `merge`: the commands as calls, also for a live model."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from simwire._comparison import ComparisonResult, load_comparison
from simwire._keywords import EvaluateArguments, Keywords, RobustnessArguments, function_taking, method_taking
from simwire._result import RunResult, if_complete, load
from simwire._session import Session, with_keywords
from simwire_bus.errors import UsageError
from simwire_bus.options import Options, PathLike, read_folder, read_run_path
from simwire_bus.wire import calling

_Run = PathLike | RunResult
_ONE_RUN = (str, os.PathLike, RunResult)


class Evaluator:
    """Evaluates again and again, with the simulator's processes kept warm in between. Use it in a `with` block.

    The keywords are `evaluate`'s, and hold for every run.
    """

    @method_taking(Keywords)
    def __init__(self, **options: object) -> None:
        self._options, self._session = with_keywords(Options(), options), Session()

    @method_taking(EvaluateArguments)
    def run(self, model: Any, **options: object) -> RunResult:
        """As `evaluate`. Keywords given here replace the Evaluator's, for this run."""
        return load(if_complete(*self._session.play(model, with_keywords(self._options, options))))

    def close(self) -> None:
        """End the simulator's processes. Another `run` would start them again."""
        self._session.close()

    def __enter__(self) -> "Evaluator":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@function_taking(EvaluateArguments)
def evaluate(model: Any, **options: object) -> RunResult:
    """Evaluate a policy, record the evidence in a run directory, and return the result.

    `model` is an object with `act(observation, info)` or `act_batch`, a function like `act`, or the text of any
    `--policy`. An object or a function is called in this process and thread. The keywords are the options of
    `simwire eval`, with underscores for hyphens.

    An exception in the model is raised here, after the evidence is stored. Bad usage raises UsageError before an
    episode starts, and a run that has no score for any other reason raises IncompleteRun.
    """
    with closing(Session()) as session:
        return load(if_complete(*session.play(model, with_keywords(Options(), options))))


@function_taking(RobustnessArguments)
def robustness(model: Any, under: str | Sequence[str] = (), **options: object) -> ComparisonResult:
    """Evaluate a policy in the clean run and under each condition, and return the paired loss under each.

    Each item of `under` is one run's conditions, such as "light:3" or "delay:2,noise". By default they are the kinds
    of perturbation, each at level 2. `cameras` applies to every run, the clean one too. The rest is as for
    `evaluate`, and the first run with no score raises.
    """
    conditions = [under] if isinstance(under, str) else list(map(str, under))
    with closing(Session()) as session:
        return load_comparison(if_complete(*session.play(model, with_keywords(Options(), options), conditions)))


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
    if isinstance(labels, str):
        raise UsageError("labels must be a list, with one label for each run")
    with _as_usage_errors():
        request = calling.CompareRequest(
            runs=[str(read_run_path(_text(run))) for run in _each(runs)],
            labels=list(map(str, labels)),
            baseline=None if baseline is None else _text(baseline),
            along=None if along is None else _text(along),
            output_dir=None if output_dir is None else str(read_folder(_text(output_dir))),
            copy_videos=bool(copy_videos),
            folder=str(Path.cwd()),
        )
    with closing(Session()) as session:
        return load_comparison(session.carry_out(request)[0])


def merge(*shards: _Run | Iterable[_Run], output_dir: PathLike) -> RunResult:
    """Join the shards of a run into one that stands alone, as `simwire merge` does, and return its result.

    A shard is a folder or a result, and they may come in a list. Shards that do not belong together raise UsageError,
    and a whole that lacks an outcome raises IncompleteRun.
    """
    with _as_usage_errors():
        folders = [str(read_run_path(_text(run))) for run in _each(shards)]
        request = calling.MergeRequest(folders, str(read_folder(_text(output_dir))), str(Path.cwd()))
    if not folders:
        raise UsageError("there is nothing to merge: give the folder or the result of each shard")
    with closing(Session()) as session:
        return load(if_complete(*session.carry_out(request)))


def _text(run: _Run) -> str:
    return os.fspath(run.path if isinstance(run, RunResult) else run)


def _each(runs: Iterable[_Run | Iterable[_Run]]) -> list[_Run]:
    return [run for part in runs for run in ([part] if isinstance(part, _ONE_RUN) else part)]


@contextmanager
def _as_usage_errors() -> Iterator[None]:
    try:
        yield
    except TypeError as error:
        raise UsageError(f"a run is a folder or a RunResult, and an option is text or a path: {error}") from None
    except ValueError as error:
        raise UsageError(str(error)) from None
