"""Any number of runs in one table: a row for each policy or condition, with its paired difference from a baseline."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from simwire_bus.errors import UsageError
from simwire_bus.stored.files import user_path
from simwire_bus.stored.lineup import Varied
from simwire_harness.results import labels as naming
from simwire_harness.results.comparison import Comparison, check_conditions, compare, has_pairs, paired_difference
from simwire_harness.results.sides import Side, policy_changes, what_varies
from simwire_harness.results.statistics import ALPHA, Difference, Spread, holm, mean_rate, split
from simwire_harness.results.summary import strata, trial_of


class Match(NamedTuple):
    """A run, and a run of the baseline under the same seed."""

    a: Side
    b: Side
    comparison: Comparison | None
    """None if no episode has an outcome in both."""


@dataclass(frozen=True)
class Entrant:
    """A row: one run, or several that pool. Its figures are in the measure's unit, as a summary's score is."""

    label: str
    runs: list[Side]
    x: float | None = None
    mean: float | None = None
    """Weighted as the headline is. None unless every episode has an outcome."""
    interval: tuple[float, float] | None = None
    difference: Difference | None = None
    """From the baseline. Its interval and its p-value are corrected for the number of comparisons."""
    uncorrected_p: float | None = None
    matches: Sequence[Match] = ()

    @property
    def seeds(self) -> list[int]:
        return sorted({side.summary.seed for side in self.runs})

    @property
    def score(self) -> float | None:
        return self.mean if all(side.summary.score is not None for side in self.runs) else None

    @property
    def in_hundredths(self) -> list[float]:
        """The difference and the ends of its interval, in points or in percentage points, if there is one."""
        change, scale = self.difference, 100 / self.runs[0].summary.full
        return [scale * value for value in (change.difference, change.low, change.high)] if change else []

    @property
    def verdict(self) -> str:
        """A gain or a loss, if the test shows one."""
        if self.difference is None or self.difference.p_value >= ALPHA:
            return "unclear"
        return "gain" if self.difference.difference > 0 else "loss"

    def mean_of(self, bucket: str) -> float | None:
        rows = [(row, s.summary.scoring) for s in self.runs for row in s.summary.counted if row.bucket == bucket]
        if any(row.success is None for row, _ in rows):
            return None
        return self.runs[0].summary.full * fmean(row.share(scoring) for row, scoring in rows)


@dataclass(frozen=True)
class Lineup:
    rows: list[Entrant]
    baseline: Entrant
    varies: Varied
    along: str | None

    @property
    def runs(self) -> list[Side]:
        return [side for row in self.rows for side in row.runs]

    @property
    def others(self) -> list[Entrant]:
        return [row for row in self.rows if row is not self.baseline]

    @property
    def complete(self) -> bool:
        return all(side.summary.complete for side in self.runs)

    @property
    def pair(self) -> Comparison | None:
        """If there are just the two runs A and B."""
        return self.others[0].matches[0].comparison if len(self.runs) == len(self.rows) == 2 else None


def line_up(
    sides: Sequence[Side], labels: Sequence[str] = (), baseline: str | None = None, along: str | None = None
) -> Lineup:
    """Runs with one label pool. With no labels, those of one policy under several seeds do, if there are over two."""
    varies = what_varies(sides)
    rows = _labelled(sides, naming.checked_labels(labels, len(sides))) if labels else _unlabelled(sides, varies)
    is_pair = len(sides) == len(rows) == 2
    if not is_pair:
        _check_rows(rows, varies)
    axis = naming.axis_of([row.runs for row in rows], along) if along is not None or not is_pair else None
    if axis:
        rows = sorted((replace(row, x=x) for row, x in zip(rows, axis[1], strict=True)), key=lambda row: row.x or 0)
    rows = [_measured(row, varies) for row in rows]
    base = _chosen(rows, baseline) if baseline is not None else _usual(rows, sides[0], varies, is_pair)
    others = [_against(base, row, varies, ALPHA / (len(rows) - 1), is_pair) for row in rows if row is not base]
    corrected = {row.label: row for row in _corrected(others)}
    rows = [base, *corrected.values()] if is_pair else [corrected.get(row.label, row) for row in rows]
    return Lineup(rows, base, varies, axis[0] if axis else None)


def _labelled(sides: Sequence[Side], labels: Sequence[str]) -> list[Entrant]:
    parts = split(zip(labels, sides, strict=True), lambda pair: pair[0])
    return [Entrant(label, [side for _, side in part]) for label, part in parts.items()]


def _unlabelled(sides: Sequence[Side], varies: Varied) -> list[Entrant]:
    pools: list[list[Side]] = []
    for side in sides:
        pool = next((pool for pool in pools if len(sides) > 2 and _is_another_seed(pool, side, varies)), None)
        if pool is None:
            pools.append(pool := [])
        pool.append(side)
    return [Entrant(label, pool) for label, pool in zip(naming.labels_of(pools, varies), pools, strict=True)]


def _is_another_seed(pool: Sequence[Side], side: Side, varies: Varied) -> bool:
    alike = (pool[0].imposed, pool[0].renderer) == (side.imposed, side.renderer)
    is_new = all(each.summary.seed != side.summary.seed for each in pool)
    return alike and is_new and not policy_changes(pool[0], side, trusting=varies != "policy")


def _check_rows(rows: Sequence[Entrant], varies: Varied) -> None:
    sides = [side for row in rows for side in row.runs]
    run_id, times = Counter(side.summary.run_id for side in sides).most_common(1)[0]
    if times > 1:
        roots = dict.fromkeys(str(side.root) for side in sides if side.summary.run_id == run_id)
        raise UsageError(f"one run is there {times} times, as {' and '.join(roots)}: name each run once")
    for row in rows:
        for side in row.runs:
            check_conditions(sides[0].summary, side.summary, varies, (str(sides[0].root), str(side.root)), seeds=False)
        if len({(side.imposed, side.renderer) for side in row.runs}) > 1:
            raise UsageError(f"the runs labelled {row.label} differ in {varies}, and do not pool: label them apart")
        if row.seeds != rows[0].seeds:
            seeds = " and ".join(f"{each.label} has {', '.join(map(str, each.seeds))}" for each in (rows[0], row))
            raise UsageError(
                f"these runs cannot be paired, since their seeds differ: {seeds}. Play each under the same seeds, "
                "or give one --label to the runs that are to pool."
            )
        if len(set(Counter(side.summary.seed for side in row.runs).values())) > 1:
            raise UsageError(f"{row.label} has more runs under one seed than under another: give it as many of each")


def _chosen(rows: Sequence[Entrant], asked: str) -> Entrant:
    """By its label, or by the folder of one of its runs."""
    name = " ".join(asked.split())
    folder = Path() if "\0" in asked else user_path(asked).resolve()
    found = [row for row in rows if row.label == name] or [r for r in rows if r.label.casefold() == name.casefold()]
    if found := found or [row for row in rows if folder in [side.root for side in row.runs]]:
        return found[0]
    known = "; ".join(row.label for row in rows)
    raise UsageError(f"--baseline {name[:200]} is neither the folder of one of these runs nor a label: {known}")


def _usual(rows: Sequence[Entrant], first: Side, varies: Varied, is_pair: bool) -> Entrant:
    """A of two runs. Of more, the first row; where conditions differ, the first with the fewest."""
    if is_pair:
        return next(row for row in rows if row.runs[0] is first)
    imposed = [row.runs[0].imposed for row in rows]
    counts = [len(each.perturbations) + bool(each.delay) + bool(each.cameras) for each in imposed]
    return rows[counts.index(min(counts)) if varies == "conditions" else 0]


def _policy_means(row: Entrant, varies: Varied) -> list[float]:
    """The mean of each policy in the row, in the order of their seeds. Runs of one policy are only more episodes."""
    policies: list[list[Side]] = []
    for side in sorted(row.runs, key=lambda side: side.summary.seed):
        same = next((p for p in policies if not policy_changes(p[0], side, trusting=varies != "policy")), None)
        if same is None:
            policies.append(same := [])
        same.append(side)
    return [fmean(side.summary.lower_bound for side in runs) for runs in policies]


def _measured(row: Entrant, varies: Varied) -> Entrant:
    summaries = [side.summary for side in row.runs]
    if not all(summary.complete for summary in summaries):
        return row
    scoring, full = summaries[0].scoring, summaries[0].full
    by_run = [
        [[trial_of(r, each, r.share(scoring)) for r in part] for part in strata(each.counted, scoring.headline)]
        for each in summaries
    ]
    rate = mean_rate([trials for parts in by_run for trials in parts])
    low, high = Spread.of_mean(_policy_means(row, varies)).widen(full * rate.low, full * rate.high)
    interval = (round(max(low, 0), 9), round(min(high, full), 9)) if rate.episodes > 1 else None
    return replace(row, mean=round(full * rate.rate, 9) if full > 1 else rate.rate, interval=interval)


def _against(base: Entrant, row: Entrant, varies: Varied, alpha: float, is_pair: bool) -> Entrant:
    by_seed = {side.summary.seed: side for side in reversed(base.runs)}
    matches = []
    for b in row.runs:
        a = by_seed.get(b.summary.seed, base.runs[0])
        names = ("A", "B") if is_pair else (str(a.root), str(b.root))
        can_pair = is_pair or has_pairs(a.summary, b.summary)
        matches.append(Match(a, b, compare(a.summary, b.summary, varies, names) if can_pair else None))
    difference = paired_difference([s.summary for s in base.runs], [s.summary for s in row.runs], alpha)
    if difference and base.mean is not None and row.mean is not None:
        means = _policy_means(base, varies), _policy_means(row, varies)
        one_a_seed = len(base.runs) == len(row.runs) == len(row.seeds) == len(means[0]) == len(means[1])
        spread = (Spread.of_paired if one_a_seed else Spread.of_unpaired)(*means)
        (low, high), full = spread.widen(difference.low, difference.high, alpha), row.runs[0].summary.full
        p_value = max(difference.p_value, spread.p_value)
        difference = replace(difference, low=round(max(low, -full), 9), high=round(min(high, full), 9), p_value=p_value)
    return replace(
        row, matches=matches, difference=difference, uncorrected_p=difference.p_value if difference else None
    )


def _corrected(rows: Sequence[Entrant]) -> list[Entrant]:
    adjusted = holm([row.difference.p_value if row.difference else 1.0 for row in rows])
    return [
        replace(row, difference=row.difference and replace(row.difference, p_value=p_value))
        for row, p_value in zip(rows, adjusted, strict=True)
    ]
