"""Binary search along a line on which some points give no answer."""

from collections.abc import Callable
from itertools import pairwise

from harness.bisect.search.oracle import Answer

#: So many points of a gap that fail in another way are taken to speak for the rest of it.
SAMPLE = 6


def find_edge(
    low: int, high: int, ask: Callable[[int], Answer], patience: int | None = None
) -> tuple[int, int]:
    """Close in from a good `low` and a bad `high`, neither of which is asked.

    No point between the two that are returned gave an answer. The search gives up after
    `patience` points that failed in another way.
    """
    silent: set[int] = set()
    wasted: list[int] = []
    while len(wasted) != patience:
        walls = [low, *sorted(point for point in silent if low < point < high), high]
        stretches = list(pairwise(walls))
        if sum(low < point < high for point in wasted) >= SAMPLE:
            del stretches[1:-1]
        # Silent points come in runs, so the longest untried stretch is the best bet.
        start, end = max(stretches, key=lambda pair: pair[1] - pair[0])
        if end - start < 2:
            break
        point = (start + end + 1) // 2
        answer = ask(point)
        if answer is Answer.GOOD:
            low = point
        elif answer is Answer.BAD:
            high = point
        else:
            silent.add(point)
            wasted += [point] * (answer is Answer.OTHER)
    return low, high


def steps_for(count: int) -> int:
    """⌈log2 count⌉: the answers that it takes to pick one of `count`."""
    return max(count - 1, 0).bit_length()
