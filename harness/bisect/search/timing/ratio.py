"""How many times as slow one side is as another, with an interval that assumes no distribution."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, combinations_with_replacement, count
from statistics import median

#: The timings of one turn in seconds: on the old side, and on the new one.
Turn = tuple[float, float]


@dataclass(frozen=True)
class Ratio:
    """An estimate of new time over old time. With too few turns, the interval is 0 to infinity."""

    value: float
    low: float
    high: float
    turns: int
    #: The median timing of the old side.
    before: float


def estimate(turns: Sequence[Turn], risk: float) -> Ratio:
    """Return the ratio of some turns. Each bound is wrong with a chance of at most `risk`.

    Two intervals are made, each at half of the risk, and the ratio lies in both. Mann and Whitney's
    sets each timing against all those of the other side, and needs the fewest turns. Wilcoxon's
    takes the difference within each turn, and so is not widened by a machine whose speed drifts.
    The estimate is the median of those differences.
    """
    old, new = ([math.log(seconds) for seconds in side] for side in zip(*turns, strict=True))
    within = [after - before for before, after in zip(old, new, strict=True)]
    across = sorted(after - before for before in old for after in new)
    averages = sorted((one + other) / 2 for one, other in combinations_with_replacement(within, 2))
    lows, highs = zip(
        _trimmed(across, _rank_sum_chances(len(turns)), risk / 2),
        _trimmed(averages, _signed_rank_chances(len(turns)), risk / 2),
        strict=True,
    )
    low, high = sorted([max(lows), min(highs)])
    value = min(max(median(within), low), high)
    return Ratio(math.exp(value), math.exp(low), math.exp(high), len(turns), math.exp(median(old)))


def fewest_turns(risk: float) -> int:
    """Return the number of turns from which `estimate` gives bounds at this risk."""
    return next(turns for turns in count(1) if 1 / math.comb(2 * turns, turns) <= risk / 2)


def _trimmed(values: Sequence[float], chances: Sequence[float], risk: float) -> tuple[float, float]:
    """Return the range of sorted values, without as many at each end as the risk allows.

    `chances[k]` is the chance that at most k of the values lie below the truth.
    """
    spare = min(bisect_right(chances, risk) - 1, (len(values) - 1) // 2)
    return (values[spare], values[-1 - spare]) if spare >= 0 else (-math.inf, math.inf)


@cache
def _rank_sum_chances(size: int) -> list[float]:
    """Return the cumulative distribution of Mann and Whitney's U, for two samples of a size.

    Its counts are the coefficients of the product of (1 - x^(size + i)) / (1 - x^i).
    """
    counts = [1] + [0] * (size * size)
    for step in range(1, size + 1):
        for at in reversed(range(size + step, len(counts))):
            counts[at] -= counts[at - size - step]
        for at in range(step, len(counts)):
            counts[at] += counts[at - step]
    return _cumulative(counts)


@cache
def _signed_rank_chances(size: int) -> list[float]:
    """Return the cumulative distribution of the sum of a random subset of 1 to `size`."""
    counts = [1] + [0] * (size * (size + 1) // 2)
    for rank in range(1, size + 1):
        for at in reversed(range(rank, len(counts))):
            counts[at] += counts[at - rank]
    return _cumulative(counts)


def _cumulative(counts: Sequence[int]) -> list[float]:
    total = sum(counts)
    return [part / total for part in accumulate(counts)]
