"""What the pins of the two ends require of each other. Most mixes need no resolver, then."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from packaging.requirements import Requirement

from harness.base.errors import InputError
from harness.envs.packages import Installed
from harness.locks import Pin, normalise
from harness.locks.requirements import Declaration, applies, satisfies

#: Each package's release, or its URL.
Pins = Mapping[str, str]


class Declared:
    def __init__(
        self,
        known: Mapping[tuple[str, str], Declaration],
        asked: Iterable[Requirement],
        markers: Mapping[str, str],
        given: Collection[str] = (),
    ) -> None:
        """`known` is by name and release. Requirements on `given` packages count as met."""
        self._known, self._asked, self._markers, self._given = known, list(asked), markers, given

    def unknown(self, pins: Pins) -> list[str]:
        return [name for name, release in pins.items() if (name, release) not in self._known]

    def needs(self, pins: Pins) -> list[tuple[str, Requirement]]:
        """Each requirement in force, with the package that makes it: none for the suite's own."""
        found = [("", need) for need in self._asked if normalise(need.name) in pins]
        waiting = [(name, "") for name in sorted(pins)]
        waiting += [(normalise(need.name), extra) for _, need in found for extra in need.extras]
        done = set()
        while waiting:
            name, extra = item = waiting.pop()
            if item in done or not (own := self._known.get((name, pins.get(name, "")))):
                continue
            done.add(item)
            for need in own.requires:
                if not need.marker or need.marker.evaluate({**self._markers, "extra": extra}):
                    found.append((name, need))
                    waiting += [(normalise(need.name), more) for more in need.extras]
        return found

    def extras(self, pins: Pins) -> dict[str, set[str]]:
        asked: dict[str, set[str]] = defaultdict(set)
        for _, need in self.needs(pins):
            asked[normalise(need.name)] |= need.extras
        return asked

    def conflicts(self, pins: Pins) -> Iterator[tuple[str, Requirement]]:
        return (pair for pair in self.needs(pins) if not self._meets(pins, pair[1]))

    def toward(self, pins: Pins, goal: Pins, fixed: Collection[str]) -> Pins | None:
        """Settle each conflict by moving a pin to where it is in `goal`. None if that won't do."""
        while conflict := next(self.conflicts(pins), None):
            requirer, need = conflict
            free = [n for n in (normalise(need.name), requirer) if n and n not in fixed]
            name = next((n for n in free if pins.get(n) != goal.get(n)), None)
            if name is not None and name != requirer and not self._meets(goal, need):
                name = requirer if requirer in free else None
            if name is None or pins.get(name) == goal.get(name):
                return None
            pins = {n: r for n, r in {**pins, name: goal.get(name, "")}.items() if r}
        return pins

    def _meets(self, pins: Pins, need: Requirement) -> bool:
        name = normalise(need.name)
        if name not in pins:
            return name in self._given
        known = self._known.get((name, pins[name]))
        version = known.version if known else pins[name]
        return (
            bool(need.url) or ":" in version or need.specifier.contains(version, prereleases=True)
        )


def unmet(
    installed: Mapping[str, Installed], markers: dict[str, str], project: str = ""
) -> Iterator[str]:
    """A lock that was edited, or merged line by line, can pass every other check.

    Any version of the project under test will do, since a shallow clone calls it 0.1.
    """
    for name, package in installed.items():
        for need in _needs(package, markers):
            other = normalise(need.name)
            found = installed.get(other)
            wanted = f"{name} {package.version} needs {other}{need.specifier}"
            if not found:
                yield f"{wanted}, which the lock lacks"
            elif (
                other != project and not need.url and not satisfies(Pin(other, found.version), need)
            ):
                yield f"{wanted}, and the lock has {found.version}"


def _needs(package: Installed, markers: dict[str, str]) -> Iterator[Requirement]:
    for need in Declaration.read(package.metadata()).requires:
        with contextlib.suppress(InputError):  # an old release's marker, which only uv can read
            if applies(need, markers):
                yield need
