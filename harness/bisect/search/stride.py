"""Finding a good end: step back through history in strides that double."""

from collections.abc import Callable, Iterator

from harness.bisect.search.oracle import Answer

#: History is given up after this many strides in a row at which the test could not run.
MAX_UNTESTABLE = 3


def find_good(count: int, ask: Callable[[int], Answer]) -> int | None:
    """Return a good one among `count` points, of which 0 is the newest, or None if none is found.

    A stride may leap over all the good points, to a time when the test failed in another way or
    did not exist. So wherever the answer changes between two strides, the border is searched.
    """
    previous: tuple[int, Answer] | None = None
    untestable = 0
    for point in _strides(count):
        answer = ask(point)
        if answer is Answer.GOOD:
            return point
        has_changed = previous and previous[1] is not answer
        if previous and has_changed and (good := _on_the_border(*previous, point, ask)) is not None:
            return good
        previous = point, answer
        untestable = untestable + 1 if answer is Answer.UNTESTABLE else 0
        if untestable == MAX_UNTESTABLE:
            break
    return None


def _strides(count: int) -> Iterator[int]:
    """Yield 0, 1, 2, 4, 8 and so on, and then the last point."""
    point = 0
    while point < count - 1:
        yield point
        point = 2 * point or 1
    if count:
        yield count - 1


def _on_the_border(
    newer: int, known: Answer, older: int, ask: Callable[[int], Answer]
) -> int | None:
    """Return a good point where the answer stops being that of `newer`, which is `known`."""
    while older - newer > 1:
        point = (newer + older) // 2
        answer = ask(point)
        if answer is Answer.GOOD:
            return point
        newer, older = (point, older) if answer is known else (newer, point)
    return None
