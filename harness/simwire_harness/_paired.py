"""The difference between two policies' success rates on the same episodes. docs/reports.md gives the method."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from simwire_harness._statistics import Z_95

_EDGE = 1 - 1e-12


class Pair(NamedTuple):
    """Two policies' outcomes from one initial state. Pairs of one `cluster` are not independent."""

    a: bool
    b: bool
    cluster: Hashable


@dataclass(frozen=True)
class Difference:
    """B's rate minus A's, with its 95% interval. `gained` pairs were solved by B alone, and `lost` ones by A alone."""

    difference: float
    low: float
    high: float
    p_value: float
    pairs: int
    gained: int
    lost: int
    clusters: int
    effective_n: float


def mean_difference(strata: Sequence[Sequence[Pair]]) -> Difference:
    """The mean of each stratum's difference. Weights are whole numbers, so that the test's sums tie exactly."""
    per_stratum = math.lcm(*map(len, strata))
    total = per_stratum * len(strata)
    weighted = [(pair, per_stratum // len(pairs)) for pairs in strata for pair in pairs]
    weights: defaultdict[Hashable, int] = defaultdict(int)
    changes: defaultdict[Hashable, int] = defaultdict(int)
    for pair, weight in weighted:
        weights[pair.cluster] += weight
        changes[pair.cluster] += weight * (pair.b - pair.a)
    gains = [weight for pair, weight in weighted if pair.b > pair.a]
    losses = [weight for pair, weight in weighted if pair.b < pair.a]
    n = total**2 / sum(weight**2 for weight in weights.values())
    low, high = _score_interval(sum(gains) / total, sum(losses) / total, n)
    return Difference(
        difference=(sum(gains) - sum(losses)) / total,
        low=round(low, 9),
        high=round(high, 9),
        p_value=_sign_flip_test([change for change in changes.values() if change]),
        pairs=len(weighted),
        gained=len(gains),
        lost=len(losses),
        clusters=len(weights),
        effective_n=round(n, 6),
    )


def _sign_flip_test(changes: Sequence[int]) -> float:
    """The chance of a total as far from 0 if each change had a random sign. With equal sizes, it is McNemar's test."""
    unit = math.gcd(*changes) or 1
    lesser = min(sum(change for change in changes if change > 0), -sum(change for change in changes if change < 0))
    chances = np.zeros(lesser // unit + 1)  # of each sum of the sizes that fall on one side, up to the observed one
    chances[0] = 1
    for size in (abs(change) // unit for change in changes):
        chances[size:] += chances[:-size].copy()
        chances /= 2
    return min(2 * float(chances.sum()), 1.0)


def _score_interval(gained: float, lost: float, n: float) -> tuple[float, float]:
    """Tango's interval (Statistics in Medicine 17, 1998) from the shares of `n` pairs that changed each way."""
    observed = gained - lost

    def excess(difference: float, side: int) -> float:
        linear = (2 - observed) * difference - gained - lost
        likeliest_lost = (math.sqrt(max(linear**2 + 8 * lost * difference * (1 - difference), 0)) - linear) / 4
        variance = (2 * likeliest_lost + difference * (1 - difference)) / n
        return side * (difference - observed) - Z_95 * math.sqrt(max(variance, 0))

    def bound(side: int) -> float:
        if side * observed >= _EDGE:
            return side
        return float(brentq(excess, observed + side * 1e-9, side * _EDGE, args=(side,)))

    return bound(-1), bound(1)
