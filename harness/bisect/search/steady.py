"""The search for a test that always gives the same answer on the same pins."""

from harness.bisect.search.boundary import Boundary
from harness.bisect.search.evidence import Evidence
from harness.bisect.search.oracle import Answer
from harness.bisect.search.pins import Pins, Sides
from harness.bisect.search.releases import Inseparable, find_boundary, with_commits

#: The fresh runs that confirm a boundary, half of them on each side. Whatever its rate of failure,
#: a test that ignores the pins gets them all right at most once in 4,096 times.
CONFIRMING_RUNS = 12


class Contradiction(Exception):
    """Two runs on the same pins gave different answers, so the test is not steady."""


class SteadySearch:
    """A `Judge` that believes each run, and raises `Contradiction` as soon as two disagree."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence

    def ask(self, pins: Pins | None) -> Answer:
        """Return the answer for some pins. They are good only if `repeat` runs all are."""
        if pins is None:
            return Answer.UNTESTABLE
        runs = self.evidence.runs(pins)
        runs.add_while_good(self.evidence.repeat)
        if runs.varies:
            raise Contradiction
        return runs.answers[0]

    def boundary(self, ends: Sides, sides: Sides) -> Boundary:
        """Return a confirmed boundary between `sides`, or raise `Inseparable`."""
        oracle, test = self.evidence.oracle, self.evidence.test
        try:
            boundary = find_boundary(self, sides, ends.names, [ends.bad, ends.good])
        except Inseparable as error:
            self._confirm(error.sides)
            raise
        oracle.suspect(test, boundary)
        boundary = with_commits(self, boundary)
        if inner := boundary.in_commits:
            oracle.suspect(test, boundary)
            self._confirm(inner.proof)
        # A confirmed commit vouches for the step that has it, but clears no other package.
        if not inner or boundary.parted:
            self._confirm(boundary.proof)
        return boundary

    def _confirm(self, sides: Sides) -> None:
        good, bad = self.evidence.runs(sides.good), self.evidence.runs(sides.bad)
        for _ in range(CONFIRMING_RUNS // 2):
            if good.add() is not Answer.GOOD or bad.add() is not Answer.BAD:
                raise Contradiction
