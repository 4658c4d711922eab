"""A run's result as Python sees it. It is read from summary.json, so it needs no simulator."""

import mmap
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

import msgspec

from simwire._tables import as_html, as_text
from simwire_bus.errors import UsageError
from simwire_bus.options import PathLike
from simwire_bus.stored.files import user_path
from simwire_bus.stored.layout import EVENTS, MANIFEST, RunDirectory
from simwire_bus.stored.records import Failure
from simwire_bus.stored.run import Run, Scoring
from simwire_bus.stored.versioned import read_record

_MEANS = ("success_rate", "points", "total_reward", "max_reward")


@dataclass(frozen=True)
class Figures:
    """The episodes of a task, a bucket or a whole run, without practice. A mean is None unless every one has it."""

    episodes: int
    successes: int
    errors: int
    success_rate: float | None
    interval: tuple[float, float] | None
    """The 95% interval of the success rate."""
    points: float | None
    total_reward: float | None
    """The mean return."""
    max_reward: float | None
    """The mean of the episodes' highest rewards."""


@dataclass(frozen=True)
class EpisodeResult:
    """`success` is None for an episode that ended in an error or was not played."""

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


@dataclass(frozen=True, repr=False)
class RunResult:
    """`score` is the track's headline: a rate from 0 to 1, or points from 0 to 100. An incomplete run has none.

    It may be published only if the run is `scored`, which takes a profile.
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
    _in_points: bool = False

    def metrics(self, prefix: str = "") -> dict[str, float]:
        """A flat dict of numbers, for an experiment tracker. What is unknown is left out."""
        low, high = self.interval or (None, None)
        numbers = {"score": self.score, "score_low": low, "score_high": high, "errors": self.overall.errors}
        parts = {"": self.overall} | {f"{name}/": figures for name, figures in (self.buckets | self.tasks).items()}
        numbers |= {part + name: getattr(figures, name) for part, figures in parts.items() for name in _MEANS}
        return {prefix + name: float(number) for name, number in numbers.items() if number is not None}

    def __repr__(self) -> str:
        return f"<RunResult: {self._headline()}, in {self.path}>"

    def __str__(self) -> str:
        return as_text(self._table(), self._remarks())

    def _repr_html_(self) -> str:
        return as_html(self._table(), self._remarks())

    def _table(self) -> list[list[str]]:
        named = [*self.tasks.items(), *[("pooled", self.overall)] * (len(self.tasks) > 1)]
        styles = {"Rate": ".1%", "Points": ".1f", "Return": ",.1f", "Top reward": ".2f"}
        columns = [
            ["Task", *(name for name, _ in named)],
            ["Solved", *(f"{f.successes}/{f.episodes}" for _, f in named)],
        ]
        for (heading, style), name in zip([("Errors", "d"), *styles.items()], ("errors", *_MEANS), strict=True):
            values = [getattr(figures, name) for _, figures in named]
            if any(values) or name == "success_rate":
                columns.append([heading, *("-" if value is None else format(value, style) for value in values)])
        return [list(row) for row in zip(*columns, strict=True)]

    def _headline(self) -> str:
        if self.score is None or self.interval is None:
            return "no headline, which takes the whole protocol" if self.complete else "incomplete"
        style = ".1f" if self._in_points else ".1%"
        interval = f" [{self.interval[0]:{style}}, {self.interval[1]:{style}}]" * (self.overall.episodes > 1)
        return f"{self.score:{style}}{' points' * self._in_points}{interval}{', unscored' * (not self.scored)}"

    def _remarks(self) -> Iterator[str]:
        yield f"{self.track}: {self._headline()}"
        yield from (f"Warning: {warning}" for warning in self.warnings)
        yield f"Results: {self.path}"


@dataclass
class _Rate:
    rate: float
    low: float
    high: float


@dataclass
class _Tally:
    scheduled: int
    successes: int
    errors: int
    rate: _Rate | None
    practice_errors: int = 0
    points: float | None = None
    total_reward: float | None = None
    max_reward: float | None = None

    def figures(self) -> Figures:
        rate, interval = (self.rate.rate, (self.rate.low, self.rate.high)) if self.rate else (None, None)
        counts = (self.scheduled, self.successes, self.errors + self.practice_errors)
        return Figures(*counts, rate, interval, self.points, self.total_reward, self.max_reward)


@dataclass
class _Row:
    task: str
    episode: int
    phase: str
    success: bool | None
    end_reason: str
    controls: int
    error: Failure | None = None
    points: float | None = None
    total_reward: float | None = None
    max_reward: float | None = None
    video: str | None = None
    bucket: str = ""
    evidence: str | None = None
    evidence_problem: str | None = None

    def result(self, root: Path) -> EpisodeResult:
        error, video = (
            self.error and self.error.message,
            Path(os.path.normpath(root / self.video)) if self.video else None,
        )
        means = (self.points, self.total_reward, self.max_reward)
        return EpisodeResult(
            self.task,
            self.episode,
            self.phase,
            self.success,
            self.end_reason,
            error or None,
            self.controls,
            *means,
            video,
        )


@dataclass
class _Summary:
    """The part of summary.json that a result shows, in any format."""

    FORMAT: ClassVar[int] = Run.FORMAT
    track: str
    protocol_id: str
    scoring: Scoring
    scored: bool
    complete: bool
    score: float | None
    interval: tuple[float, float] | None
    overall: _Tally
    buckets: dict[str, _Tally]
    tasks: dict[str, _Tally]
    episodes: list[_Row]
    warnings: list[str] = field(default_factory=list)


def load(path: PathLike) -> RunResult:
    """The result of any run, given its directory or its summary.json. `simwire verify` is what checks it."""
    root = user_path(os.fspath(path)).resolve()
    directory = RunDirectory(root.parent if root.is_file() and root.suffix == ".json" else root)
    if not directory.summary_file.is_file():
        cut_short = "the run was cut short: --continue goes on with it"
        raise UsageError(f"{root} has no summary.json: {cut_short if directory.run_file.exists() else 'it is no run'}")
    stored = _without_lost(read_record(directory.summary_file, _Summary), directory)
    return RunResult(
        path=directory.root,
        track=stored.track,
        protocol_id=stored.protocol_id,
        scored=stored.scored,
        complete=stored.complete,
        score=stored.score,
        interval=stored.interval,
        overall=stored.overall.figures(),
        buckets={name: tally.figures() for name, tally in stored.buckets.items()},
        tasks={name: tally.figures() for name, tally in stored.tasks.items()},
        episodes=[row.result(directory.root) for row in stored.episodes],
        warnings=stored.warnings,
        _in_points=stored.scoring.measure == "points",
    )


def _without_lost(stored: _Summary, directory: RunDirectory) -> _Summary:
    """The summary without the outcomes whose event logs have since been lost. One that was sent alone stays whole."""
    if not any(any(directory.episodes.glob(f"*/{name}")) for name in (MANIFEST, EVENTS)):
        return stored
    vouched = (row for row in stored.episodes if row.success is not None and not row.evidence_problem)
    here = (row for row in vouched if row.evidence and Path(row.evidence).parent == Path(directory.episodes.name))
    if not (lost := [row for row in here if not _has_its_end(directory.root / str(row.evidence) / EVENTS)]):
        return stored
    for row in lost:
        for tally in filter(None, (stored.overall, stored.buckets.get(row.bucket), stored.tasks.get(row.task))):
            tally.rate = tally.points = tally.total_reward = tally.max_reward = None
            if row.success and row.phase not in stored.scoring.uncounted_phases:
                tally.successes -= 1
        row.success, row.end_reason = None, "evidence_lost"
    warning = f"outcomes whose {EVENTS} is lost or cut short: {len(lost)}. The first is {lost[0].evidence}"
    return replace(stored, complete=False, score=None, interval=None, warnings=[*stored.warnings, warning])


def _has_its_end(log: Path) -> bool:
    """Whether the last line of an event log is its end event. No other line is read."""
    try:
        with log.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            line = data[data.rfind(b"\n", 0, len(data) - 1) + 1 :]
        return msgspec.json.decode(line, type=dict[str, object]).get("kind") == "episode_end"
    except (OSError, ValueError, msgspec.DecodeError):
        return False
