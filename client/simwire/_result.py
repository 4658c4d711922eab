"""A run's result as Python sees it. It is read from summary.json, so it needs no simulator."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from simwire._tables import as_html, as_text
from simwire_bus.errors import UsageError
from simwire_bus.options import PathLike
from simwire_bus.stored.files import user_path
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.summary.file import load_summary, without_lost_outcomes
from simwire_bus.stored.summary.schema import MEASURES, Row, Summary, Tally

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


@dataclass(frozen=True)
class EpisodeResult:
    """One episode's result. `success` is None if it ended in an error or was not played."""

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
            return "no headline, which takes the whole protocol" if self.complete else "incomplete"
        shown = MEASURES[self.measure].shown
        text = {"success": "{}", "points": "{} points", "return": "return {}"}[self.measure].format(shown(self.score))
        if self.interval and self.overall.episodes > 1:
            text += f" [{', '.join(map(shown, self.interval))}]"
        return text if self.scored else f"{text}, unscored"

    def _remarks(self) -> Iterator[str]:
        yield f"{self.track}: {self._headline()}"
        yield from (f"Warning: {warning}" for warning in self.warnings)
        yield f"Results: {self.path}"


def _figures(tally: Tally, summary: Summary) -> Figures:
    known = tally.rate if summary.has_success else None
    rate, interval = (known.rate, (known.low, known.high)) if known else (None, None)
    means = (tally.points, tally.total_reward, tally.max_reward)
    return Figures(tally.scheduled, tally.successes, tally.all_errors, rate, interval, *means, tally.return_interval)


def _episode(row: Row, root: Path) -> EpisodeResult:
    error, video = (
        row.error.message if row.error else None,
        Path(os.path.normpath(root / row.video)) if row.video else None,
    )
    ending = (row.success, row.end_reason, error or None, row.controls)
    return EpisodeResult(row.task, row.episode, row.phase, *ending, row.points, row.total_reward, row.max_reward, video)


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
