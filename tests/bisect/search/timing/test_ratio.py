"""The interval of a ratio, against counting by hand and against its promise."""

import math
import random
from itertools import combinations, product

import pytest

from harness.bisect.search.timing import ratio
from harness.bisect.search.timing.ratio import estimate, fewest_turns


def cumulative(values, top):
    return [sum(value <= limit for value in values) / len(values) for limit in range(top + 1)]


@pytest.mark.parametrize("size", [1, 2, 5])
def test_the_chances_are_those_of_counting_every_case(size):
    least = sum(range(size))
    rank_sums = [sum(ranks) - least for ranks in combinations(range(2 * size), size)]
    subsets = [sum(ranks) for ranks in product(*((0, rank) for rank in range(1, size + 1)))]
    assert ratio._rank_sum_chances(size) == pytest.approx(cumulative(rank_sums, size * size))
    assert ratio._signed_rank_chances(size) == pytest.approx(cumulative(subsets, max(subsets)))


def test_too_few_turns_give_no_bounds():
    assert fewest_turns(0.001) == 7
    few, enough = (estimate([(1.0, 2.0)] * turns, 0.001) for turns in (6, 7))
    assert (few.low, few.value, few.high) == (0, 2, math.inf)
    assert (enough.low, enough.value, enough.high, enough.before) == (2, 2, 2, 1)


@pytest.mark.parametrize(
    "draw",
    [
        lambda chance: chance.lognormvariate(0, 0.2),
        lambda chance: chance.choice([0.78, 1.34]) * chance.uniform(1, 1.001),
        lambda chance: chance.paretovariate(1),
    ],
    ids=["bell", "two speeds", "long tail"],
)
def test_a_bound_is_wrong_no_more_often_than_its_risk_whatever_the_noise(draw):
    chance = random.Random(0)
    found = [
        estimate([(draw(chance), 1.5 * draw(chance)) for _ in range(9)], 0.05) for _ in range(999)
    ]
    assert 5 < sum(one.low > 1.5 for one in found) <= 50
    assert 5 < sum(one.high < 1.5 for one in found) <= 50


def test_neither_a_drifting_machine_nor_an_outlier_widens_the_interval():
    turns = [(1.2**turn, 1.05 * 1.2**turn) for turn in range(20)]
    turns[3] = (1.0, 30.0)
    found = estimate(turns, 0.001)
    assert (found.low, found.value, found.high) == pytest.approx((1.05, 1.05, 1.05))
