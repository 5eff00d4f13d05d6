"""A binary search in which some points give no answer."""

from collections.abc import Callable
from itertools import pairwise

from harness.bisect.search.oracle import Answer

#: Once this many points of a gap have failed in another way, the rest of it is taken to do so too.
SAMPLE = 6


def binary_search(
    low: int, high: int, ask: Callable[[int], Answer], max_other: int | None = None
) -> tuple[int, int]:
    """Return the last good and the first bad point, given a good `low` and a bad `high`.

    Neither of the given points is asked. No point between the two that are returned gave an
    answer. The search stops early after `max_other` points have failed in another way.
    """
    unanswered: set[int] = set()
    failed_otherwise: list[int] = []
    while len(failed_otherwise) != max_other:
        tried = [low, *sorted(point for point in unanswered if low < point < high), high]
        stretches = list(pairwise(tried))
        if sum(low < point < high for point in failed_otherwise) >= SAMPLE:
            del stretches[1:-1]  # Only the two borders of the gap are still worth a trial.
        # Points without an answer come in runs, so the longest untried stretch is the best bet.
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
            unanswered.add(point)
            if answer is Answer.OTHER:
                failed_otherwise.append(point)
    return low, high


def steps_for(count: int) -> int:
    """Return ⌈log2 count⌉, the number of answers that it takes to pick one of `count`."""
    return max(count - 1, 0).bit_length()
