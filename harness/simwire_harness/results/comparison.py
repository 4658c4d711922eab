"""Any number of runs in one table: a row for each policy or condition, with its paired difference from a baseline."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from simwire_bus.errors import UsageError
from simwire_bus.stored.comparison import PairedComparison, PairedDifference, Varied
from simwire_bus.stored.files import user_path
from simwire_bus.stored.records import Stage
from simwire_bus.stored.run import Branch
from simwire_bus.stored.summary.intervals import ALPHA, Estimate, split
from simwire_bus.stored.summary.schema import Interval, Measure, Summary
from simwire_bus.stored.summary.tallies import count_stages, measured_mean, samples_of, strata
from simwire_harness.results import labels as naming
from simwire_harness.results.compared_runs import ComparedRun, beside_reruns, is_one_policy, what_varies
from simwire_harness.results.paired import check_conditions, compare, has_pairs, paired_difference
from simwire_harness.results.statistics import difference_of, holm, mean_of, t_test


class Match(NamedTuple):
    """A run, and a run of the baseline under the same seed."""

    a: ComparedRun
    b: ComparedRun
    paired: PairedComparison | None
    """None if no episode has an outcome in both."""


@dataclass(frozen=True)
class RunGroup:
    """A row of a comparison: one run, or several that pool. Its figures are in the measure's unit."""

    label: str
    runs: list[ComparedRun]
    x: float | None = None
    mean: float | None = None
    """Weighted as the headline is. None unless every episode has an outcome."""
    interval: Interval | None = None
    difference: PairedDifference | None = None
    """From the baseline. Its interval and its p-value are corrected for the number of comparisons."""
    uncorrected_p: float | None = None
    matches: Sequence[Match] = ()

    @property
    def seeds(self) -> list[int]:
        return sorted({run.summary.seed for run in self.runs})

    @property
    def complete(self) -> bool:
        return all(run.summary.complete for run in self.runs)

    @property
    def score(self) -> float | None:
        return self.mean if all(run.summary.score is not None for run in self.runs) else None

    @property
    def stages(self) -> dict[Stage, int]:
        return count_stages(row for run in self.runs for row in run.summary.counted)

    @property
    def verdict(self) -> str:
        """A gain or a loss, if the test shows one."""
        if self.difference is None or self.difference.p_value >= ALPHA:
            return "unclear"
        return "gain" if self.difference.difference > 0 else "loss"

    def policies(self, varies: Varied) -> list[list[ComparedRun]]:
        """The runs of each policy in the row, such as of each training seed, in the order of their seeds."""
        found: list[list[ComparedRun]] = []
        for run in sorted(self.runs, key=lambda run: run.summary.seed):
            same = next((runs for runs in found if is_one_policy(runs[0], run, varies)), None)
            if same is None:
                found.append(same := [])
            same.append(run)
        return found

    def mean_of(self, bucket: str) -> float | None:
        rows = [(row, s.summary.scoring) for s in self.runs for row in s.summary.counted if row.bucket == bucket]
        if any(row.success is None for row, _ in rows):
            return None
        return fmean(row.earned(scoring) for row, scoring in rows)


@dataclass(frozen=True)
class Comparison:
    """The rows in their order, one of which is the baseline. `along` names the number that orders them."""

    rows: list[RunGroup]
    baseline: RunGroup
    varies: Varied
    along: str | None

    @property
    def runs(self) -> list[ComparedRun]:
        return [run for row in self.rows for run in row.runs]

    @property
    def first(self) -> Summary:
        """One run's summary, for all that the runs have in common."""
        return self.rows[0].runs[0].summary

    @property
    def measure(self) -> Measure:
        return self.first.measure

    @property
    def others(self) -> list[RunGroup]:
        return [row for row in self.rows if row is not self.baseline]

    @property
    def complete(self) -> bool:
        return all(run.summary.complete for run in self.runs)

    @property
    def reruns(self) -> list[tuple[Branch, ComparedRun]]:
        """The runs that branch from an episode, by their controls."""
        found = [(run.summary.branch, run) for run in self.runs if run.summary.branch]
        return sorted(found, key=lambda each: each[0].control)

    @property
    def pair(self) -> PairedComparison | None:
        """The paired comparison, if there are just the two runs A and B."""
        return self.others[0].matches[0].paired if len(self.runs) == len(self.rows) == 2 else None


def build_comparison(
    runs: Sequence[ComparedRun], labels: Sequence[str] = (), baseline: str | None = None, along: str | None = None
) -> Comparison:
    """Compare the runs. Those with one label pool, and with no labels those of one policy, among over two runs."""
    runs = beside_reruns(runs)
    varies, has_reruns = what_varies(runs), any(run.summary.branch for run in runs)
    if has_reruns and not labels:
        runs = sorted(runs, key=lambda run: run.summary.branch.control if run.summary.branch else -1)
        labels = naming.labels_of_reruns(runs)
    rows = _labelled(runs, naming.checked_labels(labels, len(runs))) if labels else _unlabelled(runs, varies, along)
    is_pair = len(runs) == len(rows) == 2 and (not has_reruns or all(run.summary.complete for run in runs))
    if not is_pair:
        _check_rows(rows, varies)
    axis = (
        naming.axis_of([row.runs for row in rows], along) if along is not None or not (is_pair or has_reruns) else None
    )
    if axis:
        rows = sorted((replace(row, x=x) for row, x in zip(rows, axis[1], strict=True)), key=lambda row: row.x or 0)
    rows = [_measured(row, varies) for row in rows]
    base = _chosen(rows, baseline) if baseline is not None else _usual(rows, runs[0], varies, is_pair)
    others = [_against(base, row, varies, ALPHA / (len(rows) - 1), is_pair) for row in rows if row is not base]
    corrected = {row.label: row for row in _corrected(others)}
    rows = [base, *corrected.values()] if is_pair else [corrected.get(row.label, row) for row in rows]
    return Comparison(rows, base, varies, axis[0] if axis else None)


def _labelled(runs: Sequence[ComparedRun], labels: Sequence[str]) -> list[RunGroup]:
    parts = split(zip(labels, runs, strict=True), lambda pair: pair[0])
    return [RunGroup(label, [run for _, run in part]) for label, part in parts.items()]


def _unlabelled(runs: Sequence[ComparedRun], varies: Varied, along: str | None) -> list[RunGroup]:
    pools: list[list[ComparedRun]] = []
    for run in runs:
        pool = next((pool for pool in pools if len(runs) > 2 and _is_another_seed(pool, run, varies)), None)
        if pool is None:
            pools.append(pool := [])
        pool.append(run)
    return [RunGroup(label, pool) for label, pool in zip(naming.labels_of(pools, varies, along), pools, strict=True)]


def _is_another_seed(pool: Sequence[ComparedRun], run: ComparedRun, varies: Varied) -> bool:
    alike = (pool[0].conditions, pool[0].renderer) == (run.conditions, run.renderer)
    is_new = all(each.summary.seed != run.summary.seed for each in pool)
    return alike and is_new and is_one_policy(pool[0], run, varies)


def _check_rows(rows: Sequence[RunGroup], varies: Varied) -> None:
    runs = [run for row in rows for run in row.runs]
    run_id, times = Counter(run.summary.run_id for run in runs).most_common(1)[0]
    if times > 1:
        roots = dict.fromkeys(str(run.root) for run in runs if run.summary.run_id == run_id)
        raise UsageError(f"one run is there {times} times, as {' and '.join(roots)}: name each run once")
    for row in rows:
        for run in row.runs:
            check_conditions(runs[0].summary, run.summary, varies, (str(runs[0].root), str(run.root)), seeds=False)
        if len({(run.conditions, run.renderer) for run in row.runs}) > 1:
            raise UsageError(f"the runs labelled {row.label} differ in {varies}, and do not pool: label them apart")
        if row.seeds != rows[0].seeds:
            seeds = " and ".join(f"{each.label} has {', '.join(map(str, each.seeds))}" for each in (rows[0], row))
            raise UsageError(
                f"these runs cannot be paired, since their seeds differ: {seeds}. Play each under the same seeds, "
                "or give one --label to the runs that are to pool."
            )
        if len(set(Counter(run.summary.seed for run in row.runs).values())) > 1:
            raise UsageError(f"{row.label} has more runs under one seed than under another: give it as many of each")


def _chosen(rows: Sequence[RunGroup], asked: str) -> RunGroup:
    """The row that was asked for by its label, by the folder of one of its runs, or by `argument=value`."""
    name = " ".join(asked.split())
    folder = Path() if "\0" in asked else user_path(asked).resolve()
    found = [row for row in rows if row.label == name] or [r for r in rows if r.label.casefold() == name.casefold()]
    if found := found or [row for row in rows if folder in [run.root for run in row.runs]]:
        return found[0]
    if len(found := [row for row in rows if all(naming.has_argument(run, name) for run in row.runs)]) == 1:
        return found[0]
    known = "; ".join(row.label for row in rows)
    raise UsageError(f"--baseline {name[:200]} is neither the folder of one of these runs nor a label: {known}")


def _usual(rows: Sequence[RunGroup], first: ComparedRun, varies: Varied, is_pair: bool) -> RunGroup:
    """The default baseline: the first row, or where the conditions of over two runs differ, that with the fewest."""
    if is_pair:
        return next(row for row in rows if row.runs[0] is first)
    conditions = [row.runs[0].conditions for row in rows]
    counts = [len(each.perturbations) + bool(each.delay) + bool(each.cameras) for each in conditions]
    return rows[counts.index(min(counts)) if varies == "conditions" else 0]


def _policy_means(row: RunGroup, varies: Varied) -> list[float]:
    return [fmean(run.summary.lower_bound or 0 for run in runs) for runs in row.policies(varies)]


def _measured(row: RunGroup, varies: Varied) -> RunGroup:
    """The row with its mean and interval, if it is complete."""
    summaries = [run.summary for run in row.runs]
    if not all(summary.complete for summary in summaries):
        return row
    scoring = summaries[0].scoring
    samples = [part for each in summaries for part in samples_of(each, strata(each.counted, scoring.headline))]
    mean, interval = measured_mean(samples, scoring.measure)
    if interval is None or sum(map(len, samples)) == 1:
        return replace(row, mean=mean)
    highest, policies = summaries[0].measure.highest, mean_of(_policy_means(row, varies))
    return replace(row, mean=mean, interval=_widened(interval, policies, ALPHA, (0, highest) if highest else None))


def _widened(interval: Interval, policies: Estimate, alpha: float, bounds: Interval | None) -> Interval:
    """The least interval within `bounds` that holds both this one and Student's over the policies."""
    ends, (least, most) = (*interval, *(policies.interval(alpha) or ())), bounds or (-math.inf, math.inf)
    return max(min(ends), least), min(max(ends), most)


def _matched(base: RunGroup, row: RunGroup) -> Iterator[tuple[ComparedRun, ComparedRun]]:
    """Runs of the two rows under one seed, so that each of a row's runs comes as often as its others."""
    of_base = split(base.runs, lambda run: run.summary.seed)
    for seed, ours in split(row.runs, lambda run: run.summary.seed).items():
        theirs = of_base[seed]
        yield from islice(zip(cycle(theirs), cycle(ours)), math.lcm(len(theirs), len(ours)))


def _against(base: RunGroup, row: RunGroup, varies: Varied, alpha: float, is_pair: bool) -> RunGroup:
    matches = []
    for a, b in [(base.runs[0], row.runs[0])] if is_pair else _matched(base, row):
        names = ("A", "B") if is_pair else (str(a.root), str(b.root))
        can_pair = is_pair or has_pairs(a.summary, b.summary)
        matches.append(Match(a, b, compare(a.summary, b.summary, varies, names) if can_pair else None))
    difference = paired_difference([s.summary for s in base.runs], [s.summary for s in row.runs], alpha)
    if difference and base.mean is not None and row.mean is not None:
        means = _policy_means(base, varies), _policy_means(row, varies)
        one_a_seed = len(base.runs) == len(row.runs) == len(row.seeds) == len(means[0]) == len(means[1])
        policies, highest = difference_of(*means, paired=one_a_seed), row.runs[0].summary.measure.highest
        difference = replace(difference, p_value=max(difference.p_value, t_test(policies)))
        if difference.interval:
            low, high = _widened(difference.interval, policies, alpha, (-highest, highest) if highest else None)
            difference = replace(difference, low=low, high=high)
    return replace(
        row, matches=matches, difference=difference, uncorrected_p=difference.p_value if difference else None
    )


def _corrected(rows: Sequence[RunGroup]) -> list[RunGroup]:
    adjusted = holm([row.difference.p_value if row.difference else 1.0 for row in rows])
    return [
        replace(row, difference=row.difference and replace(row.difference, p_value=p_value))
        for row, p_value in zip(rows, adjusted, strict=True)
    ]
