"""Finding a good end: step back through history in strides that double."""

from collections.abc import Callable, Iterator

from harness.bisect.search.oracle import Answer

#: History is given up after this many strides in a row have given no answer.
MAX_UNANSWERED = 3


def find_good(count: int, ask: Callable[[int], Answer]) -> int | None:
    """Return a good one among `count` points, of which 0 is the newest, or None if none is found.

    A stride may leap over all the good points, to a time when the test did not exist. So wherever
    a bad point is followed by one that gives no answer, the border between the two is searched.
    """
    last_bad, unanswered = None, 0
    for point in _strides(count):
        answer = ask(point)
        if answer is Answer.GOOD:
            return point
        if answer is Answer.BAD:
            last_bad, unanswered = point, 0
            continue
        if last_bad is not None and (good := _on_the_border(last_bad, point, ask)) is not None:
            return good
        last_bad, unanswered = None, unanswered + 1
        if unanswered == MAX_UNANSWERED:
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


def _on_the_border(bad: int, unanswered: int, ask: Callable[[int], Answer]) -> int | None:
    while unanswered - bad > 1:
        point = (bad + unanswered) // 2
        answer = ask(point)
        if answer is Answer.GOOD:
            return point
        bad, unanswered = (point, unanswered) if answer is Answer.BAD else (bad, point)
    return None
