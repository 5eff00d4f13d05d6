"""Sets of pins, as plain mappings, and the ways in which the search mixes them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

#: A whole environment: each package's version, or its URL such as `git+URL@COMMIT`.
Pins = Mapping[str, str]
PinsKey = frozenset[tuple[str, str]]


@dataclass(frozen=True)
class Sides:
    """A good and a bad environment. The search starts with the ends, and brings them closer."""

    good: Pins
    bad: Pins

    @property
    def names(self) -> set[str]:
        """The packages in which the two sides differ."""
        return changed(self.good, self.bad)


def key_of(pins: Pins) -> PinsKey:
    """Return the pins in a form that can be a dictionary's key."""
    return frozenset(pins.items())


def changed(one: Pins, other: Pins) -> set[str]:
    """Return the packages that differ, including those that only one of the two has."""
    return {name for name, _ in one.items() ^ other.items()}


def with_pin(pins: Pins, name: str, release: str | None) -> Pins:
    """Return the pins with one package at this release, or without it if the release is None."""
    rest = {other: pinned for other, pinned in pins.items() if other != name}
    return rest if release is None else {**rest, name: release}


def mix(base: Pins, source: Pins, names: Collection[str]) -> Pins:
    """Return `base` with the named packages as in `source`. Those that it lacks are removed."""
    kept = {name: release for name, release in base.items() if name not in names}
    return kept | {name: source[name] for name in names if name in source}
