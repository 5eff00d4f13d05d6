"""Finding the release: the step of one package at which a test turns bad."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from harness.bisect.search.binary import binary_search
from harness.bisect.search.evidence import Evidence
from harness.bisect.search.oracle import Answer
from harness.bisect.search.packages import narrow, narrow_dependencies
from harness.bisect.search.pins import Pins, PinsKey, Sides, key_of, with_pin

#: After this many releases have failed in another way, the search tries them among other pins.
MAX_OTHER_RELEASES = 2


@dataclass(frozen=True)
class Boundary:
    """The last good and the first bad release of a package, with the trials that showed them."""

    name: str
    sides: Sides
    #: The releases between the two sides, none of which gave an answer.
    untestable: tuple[str, ...] = ()
    #: How many releases were searched, the bad one included.
    releases: int = 1
    #: The pins of a trial in which one of the untestable releases failed in another way.
    other_failure: Pins | None = None
    #: The same boundary among the commits of the release or of a merge, if it was followed there.
    in_commits: "Boundary | None" = None
    #: The other packages that differ between the two sides, and that no trial could clear.
    inseparable: tuple[str, ...] = ()

    @property
    def last_good(self) -> str | None:
        """The release on the good side, or None if the package is absent there."""
        return self.sides.good.get(self.name)

    @property
    def first_bad(self) -> str | None:
        """The release on the bad side, or None if the package is absent there."""
        return self.sides.bad.get(self.name)


class Inseparable(Exception):
    """The failure comes with these pins, and no trial tells them apart."""

    def __init__(self, names: Collection[str]) -> None:
        super().__init__()
        self.names = sorted(names)


def find_boundary(evidence: Evidence, ends: Sides, sides: Sides) -> Boundary:
    """Return one boundary between `sides`, or raise `Inseparable`.

    This narrows the pins, and searches the releases of the first package that is left. The two
    releases that it finds may force other pins apart, so it narrows again, until what is left
    includes a package that it has searched.
    """
    suspects = ends.names
    contexts = [ends.bad, ends.good]
    found: dict[str, Boundary] = {}
    while True:
        sides = narrow(evidence, sides, suspects)
        if found:  # The dependent's releases come first, since they mostly settle the matter.
            sides = narrow_dependencies(evidence, sides, suspects)
        names = evidence.oracle.order(sides.names & suspects)
        if not names:
            raise Inseparable(sides.names)
        if known := next((name for name in names if name in found), None):
            return replace(found[known], sides=sides)
        boundary = _first_boundary(evidence, names, sides, contexts)
        found[boundary.name] = boundary
        sides, contexts = boundary.sides, []


def find_commit(evidence: Evidence, outer: Boundary, commits: Sequence[str]) -> Boundary | None:
    """Return the boundary among the commits within another, tried among the pins of its sides."""
    releases = _Releases(evidence, outer.name, [outer.last_good, *commits, outer.first_bad])
    return releases.search([], [outer.sides.bad, outer.sides.good])


def _first_boundary(
    evidence: Evidence, names: Sequence[str], sides: Sides, contexts: Sequence[Pins]
) -> Boundary:
    """Search the releases of each package in turn, until one of them has a boundary."""
    for name in names:
        good, bad = sides.good.get(name), sides.bad.get(name)
        releases = _Releases(evidence, name, [good, *evidence.oracle.between(name, good, bad), bad])
        if boundary := releases.search(contexts, [sides.bad, sides.good]):
            return boundary
    raise Inseparable(names)


class _Releases:
    """The releases of one package, from good to bad, and the search along them.

    A release is tried in a *context*, which gives the pins of all other packages. A release may
    fail in another way in one context and give an answer in the next. So the search first makes a
    quick pass in each preferred context, which usually settles it. If that leaves a gap, it
    searches each context at length, and takes the boundary that has the fewest untestable releases.
    A *point* is the index of a release.
    """

    def __init__(self, evidence: Evidence, name: str, releases: Sequence[str | None]) -> None:
        self._evidence, self._name, self._releases = evidence, name, releases
        self._last = len(releases) - 1
        #: The pins that were tried for each context and point, or None if there were none.
        self._tried: dict[tuple[PinsKey, int], Pins | None] = {}

    def search(self, preferred: Sequence[Pins], proven: Sequence[Pins]) -> Boundary | None:
        """Return the best boundary, or None if no context has one.

        `proven` are the contexts in which the first or the last release has given its answer.
        """
        low, high = 0, self._last
        for context in preferred:
            low, high = self._bisect(context, low, high, MAX_OTHER_RELEASES)
            if self._is_settled(context, low, high) and (found := self._check(context, low, high)):
                return found
            if high - low == 1:
                break
        boundaries = self._search_at_length([*preferred, *proven], len(preferred))
        return min(boundaries, default=None, key=lambda boundary: len(boundary.untestable))

    def _search_at_length(self, contexts: Sequence[Pins], at_least: int) -> Iterator[Boundary]:
        """Yield ever narrower boundaries.

        Once it has one, it stops if that is settled or `at_least` contexts have been searched.
        """
        low, high, found = 0, self._last, False
        for count, context in enumerate(contexts, 1):
            points = self._bisect(context, low, high, MAX_OTHER_RELEASES if found else None)
            is_new = not found or points != (low, high)
            if is_new and (boundary := self._check(context, *points)):
                (low, high), found = points, True
                yield boundary
            if found and (count >= at_least or self._is_settled(context, low, high)):
                return

    def _check(self, context: Pins, low: int, high: int) -> Boundary | None:
        """Return the boundary at two points, if they really are good and bad in this context."""
        good, bad = self._pins(context, low), self._pins(context, high)
        ask = self._evidence.ask
        if good is None or bad is None:
            return None
        if ask(good) is not Answer.GOOD or ask(bad) is not Answer.BAD:
            return None
        untestable = tuple(release for release in self._releases[low + 1 : high] if release)
        tried = (self._tried.get((key_of(context), point)) for point in range(low + 1, high))
        other_failure = next((pins for pins in tried if pins and ask(pins) is Answer.OTHER), None)
        return Boundary(self._name, Sides(good, bad), untestable, self._last, other_failure)

    def _is_settled(self, context: Pins, low: int, high: int) -> bool:
        """Say whether each release between two points is untestable, which no context can mend."""
        keys = [(key_of(context), point) for point in range(low + 1, high)]
        return all(
            key in self._tried and self._evidence.ask(self._tried[key]) is Answer.UNTESTABLE
            for key in keys
        )

    def _bisect(self, context: Pins, low: int, high: int, max_other: int | None) -> tuple[int, int]:
        return binary_search(low, high, lambda point: self._ask(context, point), max_other)

    def _ask(self, context: Pins, point: int) -> Answer:
        pins = self._tried[key_of(context), point] = self._pins(context, point)
        return self._evidence.ask(pins)

    def _pins(self, context: Pins, point: int) -> Pins | None:
        pins = with_pin(context, self._name, self._releases[point])
        return self._evidence.oracle.nearest(pins, [self._name])
