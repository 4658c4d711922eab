"""A run's result as Python sees it. It is read from summary.json, so it needs no simulator."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from simwire._comparison import ComparisonResult, load_comparison
from simwire._evidence import EvidenceLink, Geometry
from simwire._frames import Frames
from simwire._session import Session, with_keywords
from simwire._tables import as_html, as_text
from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.options import Options, PathLike, read_controls
from simwire_bus.stored.files import user_path
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.records import STAGES, Stage
from simwire_bus.stored.summary.file import load_summary, without_lost_outcomes
from simwire_bus.stored.summary.schema import MEASURES, Row, Summary, Tally
from simwire_bus.wire.calling import Rerun

_MEANS = ("success_rate", "points", "total_reward", "max_reward")


@dataclass(frozen=True)
class Figures:
    """The episodes of a task, a bucket or a whole run, without practice. A mean is None unless every one has it."""

    episodes: int
    successes: int
    errors: int
    success_rate: float | None
    """None also for an env that reports no success."""
    interval: tuple[float, float] | None
    """The 95% interval of the success rate."""
    points: float | None
    total_reward: float | None
    """The mean return."""
    max_reward: float | None
    """The mean of the episodes' highest rewards."""
    return_interval: tuple[float, float] | None = None
    """The 95% interval of the mean return, on a track that is scored by it."""
    stages: dict[Stage, int] = field(default_factory=dict)
    """The failures by how far they came: "not_reached", "reached", "moved" and "near_goal". Or else empty."""


@dataclass(frozen=True)
class EpisodeResult:
    """One episode's result. `success` is None if it ended in an error or was not played.

    Its arrays are read when they are asked for, and what the run did not keep is made by replay. Of T controls, the
    actions and the rewards have T rows. All that is seen has T + 1: row k is the state in which action k was taken.
    """

    task: str
    episode: int
    phase: str
    success: bool | None
    end_reason: str
    error: str | None
    controls: int
    points: float | None
    total_reward: float | None
    max_reward: float | None
    video: Path | None
    stage: Stage | None
    """Of a failure, how far it came."""
    _evidence: EvidenceLink = field(repr=False, compare=False)

    @property
    def actions(self) -> NDArray[Any]:
        """The actions that ran, as the simulator got them."""
        return self._evidence.open().actions

    @property
    def rewards(self) -> NDArray[np.float64]:
        return self._evidence.open().rewards

    @property
    def states(self) -> Mapping[str, NDArray[Any]]:
        """Each field of the `state` that the policy was shown."""
        return self._evidence.open().states

    @property
    def geometry(self) -> Geometry:
        """Where everything really was."""
        return self._evidence.open().geometry

    @property
    def decisions(self) -> NDArray[np.int64]:
        """For each of the policy's calls, the number of controls that had run."""
        return self._evidence.open().decisions

    @property
    def log(self) -> Mapping[str, Any]:
        """What the policy logged, with an item for each of its `decisions`.

        Numbers come as an array, with NaN where there is none. Texts and images come as a list, with None.
        """
        return self._evidence.open().log

    def frames(self, camera: str | None = None, *, renderer: str | None = None) -> Frames:
        """The images of a camera, by default the first that the policy was shown.

        With a `renderer` they are drawn anew, and are not held against the record.
        """
        return self._evidence.open().frames(camera, renderer, depth=False)

    def depth(self, camera: str | None = None, *, renderer: str | None = None) -> Frames:
        """As `frames`, for the depth maps of a camera that has them."""
        return self._evidence.open().frames(camera, renderer, depth=True)

    @overload
    def rerun(self, model: Any, from_control: int = 0, **options: Any) -> "RunResult": ...
    @overload
    def rerun(self, model: Any, from_control: Iterable[int], **options: Any) -> ComparisonResult: ...
    def rerun(self, model: Any, from_control: Any = 0, **options: Any) -> "RunResult | ComparisonResult":
        """Repeat this episode's actions up to a control, and hand it to a policy, as `simwire rerun` does.

        `model` and the keywords are `evaluate`'s. A list of controls gives a run for each, and their comparison.
        """
        several = np.iterable(from_control) and not isinstance(from_control, str)
        try:
            controls = read_controls(",".join(map(str, from_control if several else [from_control])))
        except ValueError as error:
            raise UsageError(f"invalid value for from_control: {error}") from None
        root, row = self._evidence
        request = Rerun(str(root), row.name, controls, compared=several or len(controls) > 1)
        with closing(Session()) as session:
            folder = if_complete(*session.play(model, with_keywords(Options(), options), rerun=request))
        return load_comparison(folder) if request.compared else load(folder)


@dataclass(frozen=True, repr=False)
class RunResult:
    """A run's result. `score` is the track's headline, in its `measure`: "success", "points" or "return".

    An incomplete run has none. It may be published only if the run is `scored`, which takes a profile.
    """

    path: Path
    track: str
    protocol_id: str
    scored: bool
    complete: bool
    score: float | None
    interval: tuple[float, float] | None
    overall: Figures
    buckets: dict[str, Figures]
    tasks: dict[str, Figures]
    episodes: list[EpisodeResult]
    warnings: list[str]
    measure: str = "success"
    short_names: dict[str, str] = field(default_factory=dict)
    """What the table calls the tasks whose names are too long for it."""

    def metrics(self, prefix: str = "") -> dict[str, float]:
        """A flat dict of numbers, for an experiment tracker. What is unknown is left out."""
        low, high = self.interval or (None, None)
        numbers = {"score": self.score, "score_low": low, "score_high": high, "errors": self.overall.errors}
        parts = {"": self.overall} | {f"{name}/": figures for name, figures in (self.buckets | self.tasks).items()}
        numbers |= {part + name: getattr(figures, name) for part, figures in parts.items() for name in _MEANS}
        for part, figures in parts.items():
            numbers |= {f"{part}failures/{stage}": count for stage, count in figures.stages.items()}
        return {prefix + name: float(number) for name, number in numbers.items() if number is not None}

    def __repr__(self) -> str:
        return f"<RunResult: {self._headline()}, in {self.path}>"

    def __str__(self) -> str:
        return as_text(self._table(), self._remarks())

    def _repr_html_(self) -> str:
        return as_html(self._table(), self._remarks())

    def _table(self) -> list[list[str]]:
        named = [*self.tasks.items(), *([("pooled", self.overall)] if len(self.tasks) > 1 else [])]
        styles = {"Rate": ".1%", "Points": ".1f", "Return": ",.1f", "Top reward": ".2f"}
        columns = [["Task", *(self.short_names.get(name, name) for name, _ in named)]]
        if counts := self.measure != "return" or self.overall.successes > 0:
            columns.append(["Solved", *(f"{f.successes}/{f.episodes}" for _, f in named)])
        for (heading, style), name in zip([("Errors", "d"), *styles.items()], ("errors", *_MEANS), strict=True):
            values = [getattr(figures, name) for _, figures in named]
            if any(values) or name == ("success_rate" if counts else "total_reward"):
                columns.append([heading, *("-" if value is None else format(value, style) for value in values)])
        return [list(row) for row in zip(*columns, strict=True)]

    def _headline(self) -> str:
        if self.score is None:
            return "no headline, which takes a run of the whole protocol" if self.complete else "incomplete"
        shown = MEASURES[self.measure].shown
        text = {"success": "{}", "points": "{} points", "return": "return {}"}[self.measure].format(shown(self.score))
        if self.interval and self.overall.episodes > 1:
            text += f" [{', '.join(map(shown, self.interval))}]"
        return text if self.scored else f"{text}, unscored"

    def _remarks(self) -> Iterator[str]:
        yield f"{self.track}: {self._headline()}"
        yield from (f"Warning: {warning}" for warning in self.warnings)
        yield f"Results: {self.path}"


class IncompleteRun(SimwireError):
    """Some episode has no outcome or lacks evidence, so there is no score. `result` has what there is."""

    def __init__(self, result: RunResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        result = self.result
        causes = [f"{e.task} episode {e.episode}: {e.error}" for e in result.episodes if e.error] or result.warnings
        return f"the run in {result.path} is incomplete. {causes[0] if causes else 'Some episodes were not played.'}"


def if_complete(folder: Path, complete: bool) -> Path:
    if not complete:
        raise IncompleteRun(load(folder))
    return folder


def _figures(tally: Tally, summary: Summary) -> Figures:
    known = tally.rate if summary.has_success else None
    rate, interval = (known.rate, (known.low, known.high)) if known else (None, None)
    means = (tally.points, tally.total_reward, tally.max_reward)
    counts = tally.scheduled, tally.successes, tally.all_errors
    none_failed = summary.has_success and not summary.overall.failures
    stages = tally.stages or dict.fromkeys(STAGES if none_failed else summary.overall.stages, 0)
    return Figures(*counts, rate, interval, *means, tally.return_interval, stages)


def _episode(row: Row, root: Path) -> EpisodeResult:
    error, video = (
        row.error.message if row.error else None,
        Path(os.path.normpath(root / row.video)) if row.video else None,
    )
    ending = (row.success, row.end_reason, error or None, row.controls)
    earned = (row.points, row.total_reward, row.max_reward)
    return EpisodeResult(row.task, row.episode, row.phase, *ending, *earned, video, row.stage, EvidenceLink(root, row))


def load(path: PathLike) -> RunResult:
    """The result of any run, given its directory or its summary.json. `simwire verify` is what checks it."""
    root = user_path(os.fspath(path)).resolve()
    directory = RunDirectory(root.parent if root.is_file() and root.suffix == ".json" else root)
    if not directory.summary_file.is_file():
        cut_short = "the run was cut short: --continue goes on with it"
        raise UsageError(f"{root} has no summary.json: {cut_short if directory.run_file.exists() else 'it is no run'}")
    stored = without_lost_outcomes(load_summary(directory.summary_file), directory)
    return RunResult(
        path=directory.root,
        track=stored.track,
        protocol_id=stored.protocol_id,
        scored=stored.scored,
        complete=stored.complete,
        score=stored.score,
        interval=stored.interval,
        overall=_figures(stored.overall, stored),
        buckets={name: _figures(tally, stored) for name, tally in stored.buckets.items()},
        tasks={name: _figures(tally, stored) for name, tally in stored.tasks.items()},
        episodes=[_episode(row, directory.root) for row in stored.episodes],
        warnings=stored.warnings,
        measure=stored.scoring.measure,
        short_names=stored.short_names,
    )
