"""Paired differences with their tests, and the spread between policies. The manual gives the methods."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean, variance

import numpy as np

from simwire_bus.stored.comparison import PairedDifference
from simwire_bus.stored.summary.intervals import (
    ALPHA,
    Estimate,
    Strata,
    effective_size,
    normal_quantile,
    over_shared_seeds,
    unbounded_mean,
    weighted,
)

_EDGE = 1 - 1e-12
_GRAIN = 10**6
"""The largest possible change is counted in this many whole parts, so that the test's sums tie exactly."""
_MOST_SUMS = 2**20


def mean_difference(changes: Strata, highest: float | None = 1, alpha: float = ALPHA) -> PairedDifference:
    """From each pair's change, B minus A, in a measure that runs from 0 to `highest`, or has no bounds."""
    samples, per_stratum = weighted(changes), math.lcm(*map(len, changes))
    largest, total = highest or max(abs(each.value) for each, _ in samples) or 1, _GRAIN * per_stratum * len(changes)
    parts = [(each, per_stratum // len(s) * round(_GRAIN * each.value / largest)) for s in changes for each in s]
    gains, losses = [size for _, size in parts if size > 0], [-size for _, size in parts if size < 0]
    by_cluster: defaultdict[Hashable, int] = defaultdict(int)
    for each, size in parts:
        by_cluster[each.cluster] += size
    p_value = _sign_flip_test([size for size in by_cluster.values() if size])
    if seeds := over_shared_seeds(samples):
        p_value = max(p_value, t_test(seeds) if seeds.freedom else 1.0)
    gained, lost = sum(gains) / total, sum(losses) / total
    n = effective_size(samples, largest**2 * (gained + lost - (gained - lost) ** 2), alpha)
    if highest is None:
        estimate = unbounded_mean(changes)
        difference, (low, high) = estimate.mean, estimate.interval(alpha) or (None, None)
    else:
        difference = (sum(gains) - sum(losses)) / total if highest == 1 else round(highest * (gained - lost), 9)
        low, high = (round(highest * end, 9) for end in _score_interval(gained, lost, n, normal_quantile(alpha)))
    return PairedDifference(
        difference, low, high, p_value, len(samples), len(gains), len(losses), len(by_cluster), round(n, 6)
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction, after which any of them falls below a level by chance no more often than that level."""
    corrected, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        corrected[index] = highest = min(max(highest, (len(p_values) - rank) * p_values[index]), 1.0)
    return corrected


def mean_of(values: Sequence[float]) -> Estimate:
    return Estimate(fmean(values), variance(values) / len(values) if len(values) > 1 else 0.0, len(values) - 1)


def difference_of(a: Sequence[float], b: Sequence[float], *, paired: bool) -> Estimate:
    """B's mean minus A's. If they are not `paired`, it is by Welch's method."""
    if paired:
        return mean_of([second - first for first, second in zip(a, b, strict=True)])
    return Estimate.of_sum([mean_of([-value for value in a]), mean_of(b)])


def t_test(estimate: Estimate) -> float:
    """The p-value of a true mean of 0. Values that do not differ raise no doubt."""
    from scipy.special import stdtr  # SciPy takes longer to import than all else that a run needs

    if not (estimate.freedom and estimate.variance):
        return 0.0
    return 2 * float(stdtr(estimate.freedom, -abs(estimate.mean) / math.sqrt(estimate.variance)))


def _sign_flip_test(changes: Sequence[int]) -> float:
    """The chance of a total as far from 0 if each change had a random sign. With equal sizes, it is McNemar's test.

    Sizes too fine to count out are rounded. That takes no notice of their signs, so the test stays exact.
    """
    unit = max(math.gcd(*changes), sum(map(abs, changes)) // _MOST_SUMS, 1)
    changes = [rounded for change in changes if (rounded := round(change / unit))]
    lesser = min(sum(change for change in changes if change > 0), -sum(change for change in changes if change < 0))
    chances = np.zeros(lesser + 1)  # of each sum of the sizes that fall on one side, up to the observed one
    chances[0] = 1
    for size in map(abs, changes):
        chances[size:] += chances[:-size].copy()
        chances /= 2
    return min(2 * float(chances.sum()), 1.0)


def _score_interval(gained: float, lost: float, n: float, z: float) -> tuple[float, float]:
    """Tango's interval (Statistics in Medicine 17, 1998) from the shares of `n` pairs that changed each way.

    A pair that changed by a part counts as that part of a pair, which can only overstate the variance.
    """
    from scipy.optimize import brentq

    observed = gained - lost

    def excess(difference: float, side: int) -> float:
        linear = (2 - observed) * difference - gained - lost
        likeliest_lost = (math.sqrt(max(linear**2 + 8 * lost * difference * (1 - difference), 0)) - linear) / 4
        of_mean = (2 * likeliest_lost + difference * (1 - difference)) / n
        return side * (difference - observed) - z * math.sqrt(max(of_mean, 0))

    def bound(side: int) -> float:
        if side * observed >= _EDGE:
            return side
        return float(brentq(excess, observed + side * 1e-9, side * _EDGE, args=(side,)))

    return bound(-1), bound(1)
