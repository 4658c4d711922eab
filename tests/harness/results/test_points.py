"""The intervals and the test for points, by simulation and by counting."""

import itertools

import numpy as np
import pytest

from simwire_bus.stored.summary.intervals import Sample, mean_rate
from simwire_harness.results.statistics import mean_difference

SHAPES = {
    "all or nothing": lambda generator, mean, size: (generator.random(size) < mean).astype(float),
    "mostly at the ends": lambda generator, mean, size: generator.beta(0.3 * mean, 0.3 * (1 - mean), size),
    "spread": lambda generator, mean, size: generator.beta(3 * mean, 3 * (1 - mean), size),
}


def coverage(shape, groups, mean, draws):
    """Of a mean's interval and of a difference's. A group's exams all agree, which is the worst case."""
    generator, hits = np.random.default_rng(0), np.zeros(2)
    for _ in range(draws):
        a, b = (SHAPES[shape](generator, level, groups).tolist() for level in (mean, 0.5))
        one = mean_rate([[Sample(share, group) for group, share in enumerate(a)] * 2])
        low, high = interval_of_difference(a, b)
        hits += one.low <= mean <= one.high, low <= 0.5 - mean <= high
    return hits / draws


def interval_of_difference(a, b):
    """To whole points, at which the test that comes with it is quick."""
    found = mean_difference([[Sample(round(y - x, 2), n) for n, (x, y) in enumerate(zip(a, b, strict=True))]])
    return found.low, found.high


def test_the_intervals_cover_partial_credit():
    assert min(coverage("mostly at the ends", 48, 0.8, 400)) >= 0.94


@pytest.mark.sweep
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("groups", [3, 48])
def test_coverage_at_every_level(shape, groups):
    found = np.array([coverage(shape, groups, mean, 1000) for mean in np.arange(0.05, 1, 0.1)])
    print(f"{shape}, {groups} groups: mean {found.mean(axis=0).round(3)}, least {found.min(axis=0)}")
    assert found.mean(axis=0).min() >= 0.94 and found.min() >= 0.84


def test_the_p_value_is_the_share_of_signs_with_a_total_as_large():
    changes = np.array([0.31, -0.05, 0.125, 0.9, -0.4, 0.07, 0.66, 0.2001, 0.33])
    totals = np.array(list(itertools.product((-1, 1), repeat=len(changes)))) @ changes
    found = mean_difference([[Sample(change, n) for n, change in enumerate(changes)]])
    assert found.difference == pytest.approx(changes.mean())
    assert found.p_value == np.mean(abs(totals) >= changes.sum() - 1e-9)
