"""Success rates with 95% intervals. docs/results.md gives the method."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

Z_95 = NormalDist().inv_cdf(0.975)


class Trial(NamedTuple):
    """Trials of one `cluster` are not independent: they share a goal, or a policy's memory."""

    success: bool
    cluster: Hashable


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

    A cluster counts as one sample with the weight of all its trials, as if they always agreed.
    """
    weights: defaultdict[Hashable, float] = defaultdict(float)
    for trials in strata:
        for trial in trials:
            weights[trial.cluster] += 1 / (len(strata) * len(trials))
    successes = [sum(trial.success for trial in trials) for trials in strata]
    rate = math.fsum(count / len(trials) for count, trials in zip(successes, strata, strict=True)) / len(strata)
    n = 1 / math.fsum(weight**2 for weight in weights.values())
    centre = (rate + Z_95**2 / (2 * n)) / (1 + Z_95**2 / n)
    radius = Z_95 * math.sqrt(rate * (1 - rate) / n + Z_95**2 / (4 * n**2)) / (1 + Z_95**2 / n)
    low, high = round(max(centre - radius, 0), 9), round(min(centre + radius, 1), 9)
    return Rate(rate, low, high, sum(successes), sum(map(len, strata)), len(weights), round(n, 6))
