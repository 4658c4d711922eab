"""Means over episodes with their 95% intervals, in NumPy alone, so that a base install can read any summary."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from statistics import NormalDist
from typing import NamedTuple, TypeVar

import numpy as np

from simwire_bus.stored.summary.schema import Interval, Rate

ALPHA = 0.05
T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


def split(items: Iterable[T], key: Callable[[T], K]) -> defaultdict[K, list[T]]:
    """Group the items by their key, in the order in which they come."""
    parts = defaultdict(list)
    for item in items:
        parts[key(item)].append(item)
    return parts


class Sample(NamedTuple):
    """One episode's value, or its change between two runs, with what it shares with other episodes."""

    value: float
    cluster: Hashable
    """Samples of one cluster are not independent: they share a goal, or a policy's memory."""
    seed: int | None = None
    """That of its reset, where several tasks are reset under it. Samples that share one may be correlated."""
    task: str = ""


Strata = Sequence[Sequence[Sample]]
"""The parts of whose means a figure is the mean."""
Weighted = Sequence[tuple[Sample, float]]


class Estimate(NamedTuple):
    """A mean with the variance of that mean, for Student's t. With no degree of `freedom`, the variance is unknown."""

    mean: float
    variance: float
    freedom: float

    @classmethod
    def of_sum(cls, parts: Sequence["Estimate"]) -> "Estimate":
        """Of independent parts, with Welch's degrees of freedom."""
        variance = math.fsum(part.variance for part in parts)
        shares = math.fsum(part.variance**2 / part.freedom for part in parts if part.freedom)
        freedom = variance**2 / shares if shares else sum(part.freedom for part in parts)
        return cls(math.fsum(part.mean for part in parts), variance, freedom)

    def interval(self, alpha: float = ALPHA) -> Interval | None:
        if not self.freedom:
            return None
        radius = student_quantile(self.freedom, alpha) * math.sqrt(self.variance)
        return round(self.mean - radius, 9), round(self.mean + radius, 9)


def mean_rate(strata: Strata) -> Rate:
    """The mean of values from 0 to 1, with Wilson's interval at the effective sample size.

    The interval holds for values between 0 and 1 too, since none varies more about its mean than one that is 0 or 1.
    """
    samples, rate, z = weighted(strata), _mean(strata), normal_quantile(ALPHA)
    n = effective_size(samples, rate * (1 - rate), ALPHA)
    centre = (rate + z**2 / (2 * n)) / (1 + z**2 / n)
    radius = z * math.sqrt(rate * (1 - rate) / n + z**2 / (4 * n**2)) / (1 + z**2 / n)
    low, high = round(max(centre - radius, 0), 9), round(min(centre + radius, 1), 9)
    successes, clusters = sum(each.value == 1 for each, _ in samples), len({each.cluster for each, _ in samples})
    return Rate(rate, low, high, successes, len(samples), clusters, round(n, 6))


def unbounded_mean(strata: Strata) -> Estimate:
    """The mean of values such as returns. The tasks are fixed, so it varies only as their own episodes do.

    Where a task has one cluster, or shares one, the spread between the tasks has to stand in.
    """
    samples = weighted(strata)
    tasks = [_clustered(part, "cluster") for part in split(samples, lambda pair: pair[0].task).values()]
    pooled = _clustered(samples, "cluster")
    apart = all(task.freedom for task in tasks) and sum(task.freedom + 1 for task in tasks) == pooled.freedom + 1
    estimate = over_shared_seeds(samples) or (Estimate.of_sum(tasks) if apart else pooled)
    return estimate._replace(mean=round(_mean(strata), 9))


def weighted(strata: Strata) -> Weighted:
    """Pair each sample with the share of the mean that it makes up."""
    return [(sample, 1 / (len(strata) * len(samples))) for samples in strata for sample in samples]


def effective_size(samples: Weighted, unit_variance: float, alpha: float) -> float:
    """How many independent episodes of that variance the samples are worth.

    It is Kish's, in which a cluster counts as one sample. Shared seeds lower it until the interval is as wide as
    Student's over the seeds, but never below one sample for each seed.
    """
    n, seeds = _kish(samples, "cluster"), over_shared_seeds(samples)
    if seeds is None or (seeds.freedom and seeds.variance < 1e-18):
        return n
    worth = 0.0
    if seeds.freedom:
        worth = unit_variance / seeds.variance * (normal_quantile(alpha) / student_quantile(seeds.freedom, alpha)) ** 2
    return min(n, max(worth, _kish(samples, "seed")))


def over_shared_seeds(samples: Weighted) -> Estimate | None:
    """The mean with each seed as one sample. None if no two episodes share a seed."""
    seeds = {sample.seed for sample, _ in samples}
    return None if None in seeds or len(seeds) == len(samples) else _clustered(samples, "seed")


def normal_quantile(alpha: float) -> float:
    return NormalDist().inv_cdf(1 - alpha / 2)


@cache
def student_quantile(freedom: float, alpha: float) -> float:
    """The t beyond which both tails hold `alpha`, by Newton's method on the angle arctan(t / sqrt(freedom))."""
    nodes, weights = np.polynomial.legendre.leggauss(64)  # type: ignore[no-untyped-call]
    scale = 2 * math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2)) / math.sqrt(math.pi)
    angle = 0.0
    for _ in range(40):
        inside = scale * angle / 2 * float(weights @ np.cos(angle * (nodes + 1) / 2) ** (freedom - 1))
        angle += (1 - alpha - inside) / (scale * math.cos(angle) ** (freedom - 1))
    return round(math.sqrt(freedom) * math.tan(angle), 6)  # so that every machine gets the same


def _mean(strata: Strata) -> float:
    return math.fsum(math.fsum(sample.value for sample in samples) / len(samples) for samples in strata) / len(strata)


def _kish(samples: Weighted, by: str) -> float:
    weights: defaultdict[Hashable, float] = defaultdict(float)
    for sample, weight in samples:
        weights[getattr(sample, by)] += weight
    return 1 / math.fsum(weight**2 for weight in weights.values())


def _clustered(samples: Weighted, by: str) -> Estimate:
    """The weighted sum of the samples, with its cluster-robust variance."""
    total = math.fsum(weight * sample.value for sample, weight in samples)
    mean = total / math.fsum(weight for _, weight in samples)
    parts = split(samples, lambda pair: getattr(pair[0], by)).values()
    squares = math.fsum(math.fsum(weight * (each.value - mean) for each, weight in part) ** 2 for part in parts)
    return Estimate(total, squares * len(parts) / max(len(parts) - 1, 1), len(parts) - 1)
