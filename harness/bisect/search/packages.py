"""Finding the package: bring a good and a bad environment as close together as they will come."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice

from harness.bisect.search.binary import steps_for
from harness.bisect.search.evidence import Judge
from harness.bisect.search.oracle import Answer, Oracle
from harness.bisect.search.pins import Pins, Sides, changed, mix, with_pin

#: After this many mixes in a row have failed in other ways, the pins count as inseparable.
MAX_OTHER_FAILURES = 24
#: This many further splits are resolved, in the hope of an even one, before an uneven one is tried.
_SPLITS_TO_RESOLVE = 6
#: The first of `subsets` that are halves, or nearly so.
_HALVES = 4


def narrow(judge: Judge, sides: Sides, suspects: Collection[str]) -> Sides:
    """Move whole pins between the sides, until they differ in one or no trial parts the rest.

    Only `suspects` are worth a trial. Any other pin differs only because some release needs it to.
    """
    while True:
        other_failures = 0
        for pins in _mixes(judge.evidence.oracle, sides, suspects):
            answer = judge.ask(pins)
            if answer.is_known:
                sides = _replace_side(sides, pins, answer)
                break
            if answer is Answer.OTHER:
                other_failures += 1
            if other_failures == MAX_OTHER_FAILURES:
                return sides
        else:
            return sides


def _replace_side(sides: Sides, pins: Pins, answer: Answer) -> Sides:
    """Put `pins` in the place of the side that has the same answer, if either has."""
    if answer is Answer.GOOD:
        return Sides(pins, sides.bad)
    return Sides(sides.good, pins) if answer is Answer.BAD else sides


def _mixes(oracle: Oracle, sides: Sides, suspects: Collection[str]) -> Iterator[Pins]:
    """Yield consistent environments strictly between the sides, the most even splits first."""
    names = oracle.order(sides.names.intersection(suspects))
    # A mix that leaves at most this many suspects, whatever its answer, costs no extra step.
    even = 2 ** steps_for(len(names)) // 2
    uneven: list[Pins] = []
    seen: list[Pins] = []
    slices = subsets(names)
    splits = chain(islice(slices, _HALVES), _gathered(oracle, sides, names, even), slices)
    for count, subset in enumerate(splits):
        pins = oracle.nearest(mix(sides.good, sides.bad, subset), subset)
        if pins is not None and pins not in seen:
            seen.append(pins)
            left = max(
                len(changed(pins, side).intersection(suspects)) for side in (sides.good, sides.bad)
            )
            if left <= even:
                yield pins
            elif left < len(names):
                uneven.append(pins)
        # The resolver may have forced pins along. Asking it again is cheaper than a wasted trial.
        if count >= _SPLITS_TO_RESOLVE and uneven:
            yield from uneven
            uneven.clear()
    yield from uneven


def _gathered(
    oracle: Oracle, sides: Sides, names: Sequence[str], even: int
) -> Iterator[Sequence[str]]:
    """Yield an even split, if gathering pins one at a time with all that they force finds one.

    No slice of `names` is even if one package, such as pytest, forces pins from all over it along.
    """
    moved: list[str] = []
    for name in reversed(names):
        wanted = [*moved, name]
        if name in moved or not (
            pins := oracle.nearest(mix(sides.good, sides.bad, wanted), wanted)
        ):
            continue
        if len(more := changed(pins, sides.good).intersection(names)) <= even:
            moved = sorted(more)
        if len(moved) >= len(names) - even:
            yield moved
            return


def subsets(names: Sequence[str]) -> Iterator[Sequence[str]]:
    """Yield each half, then nearly each half, then ever smaller slices and their complements."""
    if len(names) < 2:
        return
    size = (len(names) + 1) // 2
    yield names[:size]
    yield names[size:]
    if size > 1:
        yield names[: size - 1]
        yield names[size + 1 :] or names[-1:]
    while size > 1:
        size = (size + 1) // 2
        for start in range(0, len(names), size):
            yield names[start : start + size]
            yield [*names[:start], *names[start + size :]]


def narrow_dependencies(judge: Judge, sides: Sides, suspects: Collection[str]) -> Sides:
    """Among pins that move together, move each dependency alone as far as the others allow.

    For example, each boto3 allows a range of botocore. If the answer changes within that range,
    botocore is the culprit and boto3 is not.
    """
    oracle = judge.evidence.oracle
    for name in oracle.order(sides.names.intersection(suspects))[1:]:
        releases = oracle.between(name, sides.good.get(name), sides.bad.get(name))
        for side, route in ((sides.bad, releases[::-1]), (sides.good, releases)):
            if pins := _farthest(oracle, side, name, route):
                sides = _replace_side(sides, pins, judge.ask(pins))
                if sides.names == {name}:
                    return sides
                if name not in sides.names:  # The sides agree on it, so `releases` is out of date.
                    break
    return sides


def _farthest(oracle: Oracle, side: Pins, name: str, route: Sequence[str]) -> Pins | None:
    """Return `side` with one package as far along `route` as it goes while no other pin moves."""
    found, low, high = None, -1, len(route)
    while high - low > 1:
        # Most such dependencies are pinned exactly, which the very first release shows.
        point = 0 if low < 0 else (low + high) // 2
        pins = with_pin(side, name, route[point])
        if oracle.nearest(pins, pins) == pins:
            found, low = pins, point
        else:
            high = point
    return found
