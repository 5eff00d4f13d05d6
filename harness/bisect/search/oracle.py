"""The questions that the search can ask, and the answers that it can get."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Protocol

from harness.bisect.search.boundary import Boundary
from harness.bisect.search.pins import Pins


class Answer(Enum):
    """What a trial says about one test."""

    GOOD = "good"
    #: The test failed in the same way as at the bad end.
    BAD = "bad"
    #: The test failed in another way or did not run, which says nothing about that failure.
    OTHER = "other"
    #: No such environment can be made, so no test was run.
    UNTESTABLE = "untestable"

    @property
    def is_known(self) -> bool:
        """Whether this answer moves the search on."""
        return self in (Answer.GOOD, Answer.BAD)


@dataclass(frozen=True)
class Observation:
    """What one trial showed of one test."""

    answer: Answer
    #: The failure's message, without the parts that differ from process to process.
    message: str = ""


class Oracle(Protocol):
    """All that the search knows about packages and tests.

    Where a method takes a release, None means that the package is absent on that side.
    """

    def nearest(self, pins: Pins, fixed: Collection[str]) -> Pins | None:
        """Return the consistent environment nearest to `pins`, or None if there is none.

        The packages in `fixed` must stay as they are in `pins`. Any other may have to move.
        """

    def between(self, name: str, good: str | None, bad: str | None) -> Sequence[str]:
        """Return the releases, or a git pin's commits, strictly between two, from good to bad."""

    def within(self, name: str, good: str | None, bad: str | None) -> Sequence[str]:
        """Return the commits that make up one step: those of a release, or of a merged branch."""

    def order(self, names: Collection[str]) -> list[str]:
        """Return the names, each before the packages that it depends on."""

    def observe(self, test: str, pins: Pins, attempt: int) -> Observation:
        """Return what a test did in one run on these pins. `attempt` counts those runs from 0.

        One run serves every test, and asking about it again must not repeat it.
        """

    def suspect(self, test: str, boundary: Boundary) -> None:
        """Take note of a boundary that is about to be confirmed. A later one may replace it."""
