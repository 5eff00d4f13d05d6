"""Which release: the step of one package at which a test turns bad."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from harness.bisect.search.binary import find_edge
from harness.bisect.search.evidence import Witness
from harness.bisect.search.oracle import Answer, Pins, PinsKey, key_of, with_pin
from harness.bisect.search.packages import Sides, loosen, narrow

#: Releases that may fail in another way before they are tried among other pins.
PATIENCE = 2


@dataclass(frozen=True)
class Edge:
    name: str
    sides: Sides
    #: The releases between the two sides, none of which gave an answer.
    untestable: tuple[str, ...] = ()
    #: How many releases were searched, the bad one included.
    releases: int = 1
    #: A trial of one of the untestable releases in which the test failed in another way.
    detour: Pins | None = None

    @property
    def last_good(self) -> str | None:
        return self.sides.good.get(self.name)

    @property
    def first_bad(self) -> str | None:
        return self.sides.bad.get(self.name)


class Inseparable(Exception):
    """The failure comes with these pins, and no trial tells them apart."""

    def __init__(self, names: Collection[str]) -> None:
        super().__init__()
        self.names = sorted(names)


def locate(witness: Witness, ends: Sides, sides: Sides) -> Edge:
    """One edge between `sides`. Releases are tried among the pins of the bad end, if they can."""
    suspects = ends.names
    contexts = [ends.bad, ends.good]
    found: dict[str, Edge] = {}
    while True:
        sides = narrow(witness, sides, suspects)
        if found:  # the leader's releases come first, since they mostly settle the matter
            sides = loosen(witness, sides, suspects)
        names = witness.lab.order(sides.names & suspects)
        if not names:
            raise Inseparable(sides.names)
        if known := next((name for name in names if name in found), None):
            return replace(found[known], sides=sides)
        edge = _best_edge(witness, names, sides, contexts)
        found[edge.name] = edge
        sides, contexts = edge.sides, []


def _best_edge(
    witness: Witness, names: Sequence[str], sides: Sides, contexts: Sequence[Pins]
) -> Edge:
    """An edge with no gap that other pins could close, or else the one with the least gap."""
    for name in names:
        good, bad = sides.good.get(name), sides.bad.get(name)
        line = _Line(witness, name, [good, *witness.lab.between(name, good, bad), bad])
        if edge := line.search(contexts, [sides.bad, sides.good]):
            return edge
    raise Inseparable(names)


class _Line:
    """The releases of one package, from good to bad."""

    def __init__(self, witness: Witness, name: str, points: Sequence[str | None]) -> None:
        self.witness, self.name, self.points = witness, name, points
        self._tried: dict[tuple[PinsKey, int], Pins | None] = {}

    def search(self, preferred: Sequence[Pins], proven: Sequence[Pins]) -> Edge | None:
        """`proven` are the pins among which one of the line's ends has been seen."""
        last = len(self.points) - 1
        low, high = 0, last
        for context in preferred:
            low, high = self._find(context, low, high, PATIENCE)
            if self._is_settled(context, low, high) and (edge := self.edge(context, low, high)):
                return edge
            if high - low == 1:
                break
        return min(self._thorough([*preferred, *proven], len(preferred)), default=None, key=_gap)

    def _thorough(self, contexts: Sequence[Pins], at_least: int) -> Iterator[Edge]:
        low, high, found = 0, len(self.points) - 1, False
        for count, context in enumerate(contexts, 1):
            edges = self._find(context, low, high, PATIENCE if found else None)
            if not (found and edges == (low, high)) and (edge := self.edge(context, *edges)):
                (low, high), found = edges, True
                yield edge
            if found and (count >= at_least or self._is_settled(context, low, high)):
                return

    def edge(self, context: Pins, low: int, high: int) -> Edge | None:
        """None unless both sides really come out as the search took them to."""
        good, bad = self._pins(context, low), self._pins(context, high)
        ask = self.witness.ask
        if (
            good is None
            or bad is None
            or ask(good) is not Answer.GOOD
            or ask(bad) is not Answer.BAD
        ):
            return None
        gap = tuple(point for point in self.points[low + 1 : high] if point)
        tried = (self._tried.get((key_of(context), point)) for point in range(low + 1, high))
        detour = next((pins for pins in tried if pins and ask(pins) is Answer.OTHER), None)
        return Edge(self.name, Sides(good, bad), gap, len(self.points) - 1, detour)

    def _find(self, context: Pins, low: int, high: int, patience: int | None) -> tuple[int, int]:
        return find_edge(low, high, lambda point: self._ask(context, point), patience)

    def _is_settled(self, context: Pins, low: int, high: int) -> bool:
        """Whether all that lies between is beyond testing, whatever the other pins."""
        keys = [(key_of(context), point) for point in range(low + 1, high)]
        return all(
            key in self._tried and self.witness.ask(self._tried[key]) is Answer.UNTESTABLE
            for key in keys
        )

    def _ask(self, context: Pins, point: int) -> Answer:
        pins = self._tried[key_of(context), point] = self._pins(context, point)
        return self.witness.ask(pins)

    def _pins(self, context: Pins, point: int) -> Pins | None:
        wanted = with_pin(context, self.name, self.points[point])
        return self.witness.lab.nearest(wanted, [self.name])


def _gap(edge: Edge) -> int:
    return len(edge.untestable)


def descend(witness: Witness, edge: Edge, commits: Sequence[str]) -> Edge | None:
    """The edge among commits that lie within an edge, tried among the pins of its bad side."""
    points = [edge.last_good, *commits, edge.first_bad]
    return _Line(witness, edge.name, points).search([], [edge.sides.bad, edge.sides.good])
