"""Finding the few items of many that it takes to show an effect, such as a test's polluters."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

T = TypeVar("T")


def smallest_subset(items: Sequence[T], shows: Callable[[tuple[T, ...]], bool]) -> tuple[T, ...]:
    """Return items, in their order, that show the effect and of which none is likely to be spare.

    All the items must show it, and the empty set must not. Neither of the two is asked.

    One item is usually enough, so the search first halves the list and tries only one half each
    time. That takes ⌈log2 n⌉ questions and one to check. If the check fails, the items that are
    needed together are found one by one, each as the end of the shortest list that still shows it.
    """
    whole = tuple(items)
    ask = cache(lambda some: some == whole or shows(some))
    left = whole
    while len(left) > 1:
        first, second = left[: len(left) // 2], left[len(left) // 2 :]
        left = second if ask(second) else first
    if ask(left):
        return left
    needed: tuple[T, ...] = ()
    left = whole
    while not (needed and ask(needed)):
        low, high = 0, len(left)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if ask(left[:middle] + needed) else (middle, high)
        needed, left = left[low:high] + needed, left[:low]
    return needed
