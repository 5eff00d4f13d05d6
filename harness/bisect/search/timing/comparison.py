"""Comparing two sides: take turns until each benchmark has a verdict, or the budget is spent."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from harness.bisect.search.timing.ratio import Ratio, Turn, estimate, fewest_turns

#: The chance that any interval of one comparison misses its true ratio.
RISK = 0.01
#: Each look at the data is another chance to be misled, so the risk is shared among this many.
LOOKS = 8
#: Each look has this many times the turns of the one before.
GROWTH = 1.4

#: Takes the turn of this number for some benchmarks. It leaves out any that a side did not time.
TakeTurn = Callable[[Sequence[str], int], Mapping[str, Turn]]


class Speed(StrEnum):
    """The verdict on a benchmark."""

    SLOWER = "slower"
    FASTER = "faster"
    SAME = "same"
    UNSURE = "unsure"


@dataclass(frozen=True)
class Limits:
    """What counts as a change, and how long it may take to be sure."""

    #: A ratio like 1.1. A benchmark is the same if it is neither this much slower nor faster.
    threshold: float
    #: The seconds that a comparison may spend after the fewest turns that can give a verdict.
    budget: float
    clock: Callable[[], float]


@dataclass(frozen=True)
class Compared:
    """The verdict on one benchmark, and the ratio behind it."""

    speed: Speed
    ratio: Ratio


def compare(
    tests: Sequence[str], take_turn: TakeTurn, limits: Limits, among: int = 0
) -> dict[str, Compared]:
    """Return the verdict on each benchmark, except those that a side failed to time in some turn.

    The risk is shared among the tests, or `among` so many if other comparisons share it too.
    """
    risk = RISK / (2 * LOOKS * max(among, len(tests), 1))
    waiting: dict[str, list[Turn]] = {test: [] for test in tests}
    found, taken, wanted, deadline = {}, 0, fewest_turns(risk), math.inf
    for look in range(1, LOOKS + 1):
        while waiting and taken < wanted and limits.clock() < deadline:
            timings = take_turn(list(waiting), taken)
            waiting = {test: [*waiting[test], timings[test]] for test in waiting if test in timings}
            taken += 1
        if look == 1:
            deadline = limits.clock() + limits.budget
        is_last = look == LOOKS or limits.clock() >= deadline
        for test, turns in list(waiting.items()):
            ratio = estimate(turns, risk)
            speed = verdict(ratio, limits.threshold, is_last)
            if is_last or speed is not Speed.UNSURE:
                found[test] = Compared(speed, ratio)
                del waiting[test]
        wanted = math.ceil(wanted * GROWTH)
    return found


def verdict(ratio: Ratio, threshold: float, is_last: bool) -> Speed:
    """Return the side of the threshold that a whole interval lies on, or else `UNSURE`.

    No number of turns settles a ratio that is right at the threshold. So when no more are to come,
    it is enough that the estimate is beyond the threshold, and the interval beyond half of it.
    """
    bound = math.sqrt(threshold) if is_last else threshold
    if ratio.value > threshold and ratio.low > bound:
        return Speed.SLOWER
    if ratio.value < 1 / threshold and ratio.high < 1 / bound:
        return Speed.FASTER
    return Speed.SAME if 1 / threshold <= ratio.low and ratio.high <= threshold else Speed.UNSURE
