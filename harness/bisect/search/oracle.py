"""All that the searches know of the world."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Protocol

#: A whole environment: each package's release, or its `git+URL@COMMIT`.
Pins = Mapping[str, str]
PinsKey = frozenset[tuple[str, str]]


class Answer(Enum):
    GOOD = "good"
    #: The very failure of the bad end.
    BAD = "bad"
    #: The test ran into something else, which says nothing about that failure.
    OTHER = "other"
    #: No such environment can be made, so no test was run.
    UNTESTABLE = "untestable"

    @property
    def is_known(self) -> bool:
        return self in (Answer.GOOD, Answer.BAD)


@dataclass(frozen=True)
class Sight:
    """What one trial showed of one test."""

    answer: Answer
    #: The failure's message, less what differs from process to process.
    message: str = ""


class Lab(Protocol):
    def nearest(self, wanted: Pins, insist: Collection[str]) -> Pins | None:
        """The consistent environment nearest to `wanted` that agrees with it on `insist`."""

    def between(self, name: str, good: str | None, bad: str | None) -> Sequence[str]:
        """The releases, or a git pin's commits, strictly between two, from good to bad."""

    def within(self, name: str, good: str | None, bad: str | None) -> Sequence[str]:
        """The commits that one step is made of: those of a release, or of a merged branch."""

    def order(self, names: Collection[str]) -> list[str]:
        """The names, each before the packages that it depends on."""

    def see(self, test: str, pins: Pins, attempt: int) -> Sight:
        """The test in the given run of these pins. One run serves every test, and is kept."""

    def by_chance(self, test: str) -> bool:
        """Whether there is reason to think that the test's result can vary."""


def key_of(pins: Pins) -> PinsKey:
    return frozenset(pins.items())


def changed(one: Pins, other: Pins) -> set[str]:
    return {name for name, _ in one.items() ^ other.items()}


def with_pin(pins: Pins, name: str, release: str | None) -> Pins:
    rest = {other: pinned for other, pinned in pins.items() if other != name}
    return rest if release is None else {**rest, name: release}


def mix(base: Pins, source: Pins, names: Collection[str]) -> Pins:
    """`base`, with the named packages as they are in `source`: absent ones too."""
    kept = {name: release for name, release in base.items() if name not in names}
    return kept | {name: source[name] for name in names if name in source}
