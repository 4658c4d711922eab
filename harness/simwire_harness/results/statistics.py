"""Success rates, mean points, and paired differences between them, with 95% intervals. The manual gives the methods."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, variance
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtr, stdtrit

_EDGE = 1 - 1e-12
_GRAIN = 10**6
"""A share is counted in this many whole parts."""
_MOST_SUMS = 2**20
T = TypeVar("T")
ALPHA = 0.05
Z_95 = NormalDist().inv_cdf(1 - ALPHA / 2)


def split(items: Iterable[T], key: Callable[[T], str]) -> defaultdict[str, list[T]]:
    parts = defaultdict(list)
    for item in items:
        parts[key(item)].append(item)
    return parts


class Trial(NamedTuple):
    """Trials of one `cluster` are not independent: they share a goal, or a policy's memory."""

    share: float
    """From 0 to 1: whether it succeeded, or its share of the full points."""
    cluster: Hashable
    seed: int | None = None
    """That of its reset, where several tasks are reset under it. Trials that share one may be correlated."""


@dataclass(frozen=True)
class Rate:
    rate: float
    low: float
    high: float
    successes: int
    episodes: int
    clusters: int
    effective_n: float


def mean_rate(strata: Sequence[Sequence[Trial]]) -> Rate:
    """The mean of each stratum's rate, with Wilson's interval at Kish's effective sample size.

    A cluster counts as one sample with the weight of all its trials, as if they always agreed. The interval holds for
    shares between 0 and 1 too, since none varies more about its mean than one that is always 0 or 1.
    """
    weights: defaultdict[Hashable, float] = defaultdict(float)
    for trials in strata:
        for trial in trials:
            weights[trial.cluster] += 1 / (len(strata) * len(trials))
    successes = sum(trial.share == 1 for trials in strata for trial in trials)
    rate = math.fsum(math.fsum(trial.share for trial in trials) / len(trials) for trials in strata) / len(strata)
    n = 1 / math.fsum(weight**2 for weight in weights.values())
    weighted = [(trial.seed, 1 / (len(strata) * len(trials)), trial.share) for trials in strata for trial in trials]
    if by_seed := _by_shared_seed(weighted):
        n = min(n, by_seed.sample_size(rate * (1 - rate), ALPHA))
    centre = (rate + Z_95**2 / (2 * n)) / (1 + Z_95**2 / n)
    radius = Z_95 * math.sqrt(rate * (1 - rate) / n + Z_95**2 / (4 * n**2)) / (1 + Z_95**2 / n)
    low, high = round(max(centre - radius, 0), 9), round(min(centre + radius, 1), 9)
    return Rate(rate, low, high, successes, sum(map(len, strata)), len(weights), round(n, 6))


class Pair(NamedTuple):
    """Two policies' shares from one initial state. Pairs of one `cluster` are not independent."""

    a: float
    b: float
    cluster: Hashable
    seed: int | None = None


@dataclass(frozen=True)
class Difference:
    """B's mean minus A's, with its 95% interval. B did better in `gained` pairs, and worse in `lost` ones."""

    difference: float
    low: float
    high: float
    p_value: float
    pairs: int
    gained: int
    lost: int
    clusters: int
    effective_n: float


def mean_difference(strata: Sequence[Sequence[Pair]], alpha: float = ALPHA) -> Difference:
    """The mean of each stratum's difference. Weights are whole numbers, so that the test's sums tie exactly."""
    per_stratum = math.lcm(*map(len, strata))
    total = per_stratum * len(strata)
    weighted = [(pair, per_stratum // len(pairs)) for pairs in strata for pair in pairs]
    weights: defaultdict[Hashable, int] = defaultdict(int)
    changes: defaultdict[Hashable, int] = defaultdict(int)
    gains: list[int] = []
    losses: list[int] = []
    for pair, weight in weighted:
        weights[pair.cluster] += weight
        change = weight * round(_GRAIN * (pair.b - pair.a))
        changes[pair.cluster] += change
        if change:
            (gains if change > 0 else losses).append(abs(change))
    n = total**2 / sum(weight**2 for weight in weights.values())
    z = NormalDist().inv_cdf(1 - alpha / 2)
    gained, lost = sum(gains) / (_GRAIN * total), sum(losses) / (_GRAIN * total)
    p_value = _sign_flip_test([change for change in changes.values() if change])
    if by_seed := _by_shared_seed([(pair.seed, weight / total, pair.b - pair.a) for pair, weight in weighted]):
        n = min(n, by_seed.sample_size(gained + lost - (gained - lost) ** 2, alpha))
        p_value = max(p_value, by_seed.spread.p_value if by_seed.spread.freedom else 1.0)
    low, high = _score_interval(gained, lost, n, z)
    return Difference(
        difference=(sum(gains) - sum(losses)) / (_GRAIN * total),
        low=round(low, 9),
        high=round(high, 9),
        p_value=p_value,
        pairs=len(weighted),
        gained=len(gains),
        lost=len(losses),
        clusters=len(weights),
        effective_n=round(n, 6),
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected so that any of them falls below a level by chance no more often than that level."""
    corrected, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        corrected[index] = highest = min(max(highest, (len(p_values) - rank) * p_values[index]), 1.0)
    return corrected


class Spread(NamedTuple):
    """A mean over seeds, as Student's t sees it. One seed has no degree of `freedom`, and says nothing."""

    mean: float
    variance: float
    """Of that mean."""
    freedom: float

    @classmethod
    def of_mean(cls, values: Sequence[float]) -> "Spread":
        return cls(fmean(values), variance(values) / len(values) if len(values) > 1 else 0.0, len(values) - 1)

    @classmethod
    def of_paired(cls, a: Sequence[float], b: Sequence[float]) -> "Spread":
        return cls.of_mean([second - first for first, second in zip(a, b, strict=True)])

    @classmethod
    def of_unpaired(cls, a: Sequence[float], b: Sequence[float]) -> "Spread":
        """By Welch's method."""
        first, second = cls.of_mean(a), cls.of_mean(b)
        shares = sum(each.variance**2 / each.freedom for each in (first, second) if each.freedom)
        total = first.variance + second.variance
        return cls(second.mean - first.mean, total, total**2 / shares if shares else 0)

    def widen(self, low: float, high: float, alpha: float = ALPHA) -> tuple[float, float]:
        """The least interval that holds both this one and Student's."""
        if not self.freedom:
            return low, high
        radius = float(stdtrit(self.freedom, 1 - alpha / 2)) * math.sqrt(self.variance)
        return min(low, self.mean - radius), max(high, self.mean + radius)

    @property
    def p_value(self) -> float:
        """Of a true mean of 0. Seeds that do not differ raise no doubt."""
        if not (self.freedom and self.variance):
            return 0.0
        return 2 * float(stdtr(self.freedom, -abs(self.mean) / math.sqrt(self.variance)))


class _BySeed(NamedTuple):
    """A weighted mean, seen as one over shared seeds. `least_n` counts all the episodes of a seed as one sample."""

    spread: Spread
    least_n: float

    def sample_size(self, unit_variance: float, alpha: float) -> float:
        """As many independent episodes as would give the interval that Student's t gives over the seeds."""
        if not self.spread.freedom:
            return self.least_n
        if self.spread.variance < 1e-18:
            return math.inf
        ratio = NormalDist().inv_cdf(1 - alpha / 2) / float(stdtrit(self.spread.freedom, 1 - alpha / 2))
        return max(unit_variance / self.spread.variance * ratio**2, self.least_n)


def _by_shared_seed(weighted: Sequence[tuple[int | None, float, float]]) -> _BySeed | None:
    """From each episode's seed, weight and value. None if no two episodes share a seed."""
    parts = defaultdict(list)
    for seed, weight, value in weighted:
        parts[seed].append((weight, value))
    if None in parts or len(parts) == len(weighted):
        return None
    mean, count = math.fsum(weight * value for _, weight, value in weighted), len(parts)
    squares = math.fsum(math.fsum(weight * (value - mean) for weight, value in part) ** 2 for part in parts.values())
    least_n = 1 / math.fsum(math.fsum(weight for weight, _ in part) ** 2 for part in parts.values())
    return _BySeed(Spread(mean, squares * count / max(count - 1, 1), count - 1), least_n)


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
