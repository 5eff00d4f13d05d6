"""Verdicts on simulated machines."""

import random

import pytest

from harness.bisect.search.timing.comparison import Speed, compare, verdict
from harness.bisect.search.timing.ratio import Ratio
from tests.support.timings import Machine


def speeds(found):
    return {test: one.speed.value for test, one in found.items()}


@pytest.mark.parametrize("seed", range(5))
def test_each_benchmark_gets_its_verdict_and_an_interval_that_holds_the_truth(seed):
    truth = {"slower": 1.3, "faster": 0.7, "same": 1.03}
    found = Machine(random.Random(seed), 0.02).compare(truth, budget=1000)
    assert speeds(found) == {name: name for name in truth}
    assert all(found[name].ratio.low < truth[name] < found[name].ratio.high for name in truth)


def test_unchanged_benchmarks_raise_no_alarm_even_with_no_threshold():
    for seed in range(8):
        found = Machine(random.Random(seed), 0.1).compare(
            dict.fromkeys(range(50), 1.0), threshold=1, budget=20
        )
        assert set(speeds(found).values()) == {"unsure"}


def test_only_the_undecided_get_more_turns_and_the_budget_ends_those():
    machine = Machine(random.Random(0), 0.03)
    found = machine.compare({"plain": 5.0, "borderline": 1.08}, budget=10)
    assert speeds(found) == {"plain": "slower", "borderline": "unsure"}
    assert (found["plain"].ratio.turns, found["borderline"].ratio.turns) == (8, 13)


def test_more_benchmarks_need_more_turns_which_no_budget_cuts_short():
    for count, turns in [(1, 7), (10, 9), (50, 10)]:
        found = Machine(random.Random(0), 0).compare(dict.fromkeys(range(count), 1.0), budget=0)
        assert {(one.speed, one.ratio.turns) for one in found.values()} == {(Speed.SAME, turns)}


def test_a_benchmark_that_fails_in_a_late_turn_gets_no_verdict():
    def take_turn(tests, number):
        return {test: (1.0, 1.0) for test in tests if (test, number) != ("flaky", 6)}

    found = compare(["steady", "flaky"], take_turn, Machine(random.Random(0), 0).limits())
    assert speeds(found) == {"steady": "same"}


@pytest.mark.parametrize(
    ("interval", "at_once", "in_the_end"),
    [
        ((1.11, 1.2, 1.3), "slower", "slower"),
        ((1.06, 1.12, 1.2), "unsure", "slower"),
        ((1.03, 1.12, 1.2), "unsure", "unsure"),
        ((1.06, 1.09, 1.2), "unsure", "unsure"),
        ((1.06, 1.08, 1.1), "same", "same"),
        ((0.9, 1.0, 1.05), "unsure", "unsure"),
        ((0.8, 0.89, 0.94), "unsure", "faster"),
        ((0.7, 0.8, 0.9), "faster", "faster"),
    ],
)
def test_the_verdict_goes_by_the_whole_interval(interval, at_once, in_the_end):
    low, value, high = interval
    ratio = Ratio(value, low, high, 9, 1.0)
    assert (verdict(ratio, 1.1, False), verdict(ratio, 1.1, True)) == (at_once, in_the_end)
