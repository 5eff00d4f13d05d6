"""Finding the release: the step of one package at which a test turns bad."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from harness.bisect.search.binary import binary_search
from harness.bisect.search.boundary import Boundary
from harness.bisect.search.evidence import Judge
from harness.bisect.search.lockstep import part
from harness.bisect.search.oracle import Answer
from harness.bisect.search.packages import narrow, narrow_dependencies
from harness.bisect.search.pins import Pins, PinsKey, Sides, key_of, with_pin

#: After this many releases have failed in another way, the search tries them among other pins.
MAX_OTHER_RELEASES = 2


class Inseparable(Exception):
    """The failure comes with these pins, and no trial tells them apart."""

    def __init__(self, names: Collection[str], sides: Sides) -> None:
        super().__init__()
        self.names, self.sides = sorted(names), sides


def find_boundary(
    judge: Judge, sides: Sides, suspects: Collection[str], contexts: Sequence[Pins] = ()
) -> Boundary:
    """Return one boundary between `sides`, or raise `Inseparable`.

    This narrows the pins, and searches the releases of the first package that is left, among the
    pins of `contexts` if it can. The two releases that it finds may force other pins apart, and
    forced mixes then part those. If they give no answer, it narrows again by consistent mixes,
    until what is left includes a package that it has searched.
    """
    oracle = judge.evidence.oracle
    found: dict[str, Boundary] = {}
    while True:
        sides = narrow(judge, sides, suspects)
        if found:  # The dependent's releases come first, since they mostly settle the matter.
            sides = narrow_dependencies(judge, sides, suspects)
        names = oracle.order(sides.names.intersection(suspects))
        if known := next((name for name in names if name in found), None):
            return _parted(judge, replace(found[known], sides=sides))
        boundary = _first_boundary(judge, names, sides, contexts)
        if not (parted := _parted(judge, boundary)).inseparable:
            return parted
        found[boundary.name] = boundary
        sides, contexts = boundary.sides, []


def with_commits(judge: Judge, boundary: Boundary) -> Boundary:
    """Follow a boundary into its commits, and on into merged branches for as long as there are any.

    The commits are tried among the pins of its sides. A boundary with rivals is left as it is.
    """
    if boundary.inseparable:
        return boundary
    inner, name = boundary, boundary.name
    while commits := judge.evidence.oracle.within(name, inner.last_good, inner.first_bad):
        releases = _Releases(judge, name, [inner.last_good, *commits, inner.first_bad])
        finer = releases.search([], [inner.sides.bad, inner.sides.good])
        if not finer or (finer.last_good, finer.first_bad) == (inner.last_good, inner.first_bad):
            break
        inner = finer
    return boundary if inner is boundary else replace(boundary, in_commits=inner)


def _first_boundary(
    judge: Judge, names: Sequence[str], sides: Sides, contexts: Sequence[Pins]
) -> Boundary:
    """Search the releases of each package in turn, until one of them has a boundary."""
    for name in names:
        releases = _Releases(judge, name, _route(judge, name, sides))
        if boundary := releases.search(contexts, [sides.bad, sides.good]):
            return boundary
    raise Inseparable(names or sides.names, sides)


def _parted(judge: Judge, boundary: Boundary) -> Boundary:
    """Return the boundary of whichever package is guilty, of those that differ between the sides.

    If a follower is guilty and has releases between the sides, those are searched by forced mixes.
    """
    sides = boundary.sides
    if len(sides.names) == 1:
        return boundary
    parted = part(judge, sides, boundary.name)
    if boundary.name not in parted.names:
        name = judge.evidence.oracle.order(parted.names)[0]
        boundary = Boundary(name, sides)
        releases = _Releases(judge, name, _route(judge, name, parted), forced=True)
        if len(parted.names) == 1 and (own := releases.search([], [parted.bad])):
            is_whole_step = (own.last_good, own.first_bad) == (
                boundary.last_good,
                boundary.first_bad,
            )
            boundary = replace(own, sides=sides) if is_whole_step else replace(own, step=sides)
            parted = own.sides
    rivals = tuple(sorted(parted.names - {boundary.name}))
    return replace(boundary, parted=parted, inseparable=rivals)


def _route(judge: Judge, name: str, sides: Sides) -> list[str | None]:
    """Return a package's releases from the good side to the bad side, both included."""
    good, bad = sides.good.get(name), sides.bad.get(name)
    return [good, *judge.evidence.oracle.between(name, good, bad), bad]


class _Releases:
    """The releases of one package, from good to bad, and the search along them.

    A release is tried in a *context*, which gives the pins of all other packages. A release may
    fail in another way in one context and give an answer in the next. So the search first makes a
    quick pass in each preferred context, which usually settles it. If that leaves a gap, it
    searches each context at length, and takes the boundary that has the fewest untestable releases.
    A *point* is the index of a release.
    """

    def __init__(
        self, judge: Judge, name: str, releases: Sequence[str | None], *, forced: bool = False
    ) -> None:
        """If `forced`, no other pin moves for a release, whatever their declared bounds say."""
        self._judge, self._name, self._releases, self._forced = judge, name, releases, forced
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
        ask = self._judge.ask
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
            key in self._tried and self._judge.ask(self._tried[key]) is Answer.UNTESTABLE
            for key in keys
        )

    def _bisect(self, context: Pins, low: int, high: int, max_other: int | None) -> tuple[int, int]:
        return binary_search(low, high, lambda point: self._ask(context, point), max_other)

    def _ask(self, context: Pins, point: int) -> Answer:
        pins = self._tried[key_of(context), point] = self._pins(context, point)
        return self._judge.ask(pins)

    def _pins(self, context: Pins, point: int) -> Pins | None:
        pins = with_pin(context, self._name, self._releases[point])
        return pins if self._forced else self._judge.evidence.oracle.nearest(pins, [self._name])
