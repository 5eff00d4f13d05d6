"""Parting pins that move in lockstep, by trials that ignore their declared bounds.

A release of one package, the *leader*, may force other pins along. No consistent environment can
then say which of them broke the test, but a *forced* mix often can. A forced mix that passes is
believed. One that fails may fail only because its packages don't fit, so it is believed only if
the failure is the bad side's own, and the opposite mix does not have it too.
"""

from collections.abc import Iterator
from itertools import chain, islice

from harness.bisect.search.evidence import Judge
from harness.bisect.search.oracle import Answer, Oracle
from harness.bisect.search.packages import subsets
from harness.bisect.search.pins import Pins, Sides, mix

#: After this many splits in a row have given no answer, the pins count as inseparable.
MAX_SPLITS = 8


def part(judge: Judge, sides: Sides, leader: str) -> Sides:
    """Return the closest sides that forced mixes give. They may still differ in several pins."""
    while True:
        splits = islice(_splits(judge.evidence.oracle, sides, leader), MAX_SPLITS)
        closer = next(filter(None, (_try_split(judge, sides, names) for names in splits)), None)
        if not closer:
            return sides
        sides = closer


def _splits(oracle: Oracle, sides: Sides, leader: str) -> Iterator[set[str]]:
    """Yield sets of pins to move to the bad side, first those that suit a guilty leader.

    The order of moves that is likeliest to work has the leader's dependencies and the added
    packages first, then the leader, and last its dependents and the removed packages.
    """
    names = sides.names
    removed, added = names - sides.bad.keys(), names - sides.good.keys()
    ordered = oracle.order({*names, leader})
    before = set(ordered[ordered.index(leader) + 1 :]) - removed | added
    likeliest = [before, {*before, leader}, {*added, leader}, names - removed, added]
    seen = [set(), names]
    for chosen in chain(likeliest, subsets(oracle.order(names))):
        if (split := names.intersection(chosen)) not in seen:
            seen.append(split)
            yield split


def _try_split(judge: Judge, sides: Sides, names: set[str]) -> Sides | None:
    """Return the sides with one of them replaced, by the mix that moves `names` or its opposite."""
    pins = mix(sides.good, sides.bad, names)
    answer = judge.ask(pins)
    if answer is not Answer.BAD:
        return Sides(pins, sides.bad) if answer is Answer.GOOD else None
    if judge.evidence.oracle.nearest(pins, pins) == pins:
        return Sides(sides.good, pins)
    # The opposite mix keeps the added packages, since the bad side's releases may need them.
    opposite = mix(sides.bad, sides.good, names.intersection(sides.good))
    if judge.ask(opposite) is Answer.GOOD:
        return Sides(opposite, sides.bad)
    if _fails_like(judge, pins, sides.bad) and not _fails_like(judge, opposite, sides.bad):
        return Sides(sides.good, pins)
    return None


def _fails_like(judge: Judge, pins: Pins, bad: Pins) -> bool:
    """Say whether some pins are bad, and with a message that the bad side has given too."""
    runs = judge.evidence.runs
    return judge.ask(pins) is Answer.BAD and bool(runs(pins).messages & runs(bad).messages)
