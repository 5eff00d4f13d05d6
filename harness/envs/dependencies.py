"""Whether packages meet each other's requirements, judged from their metadata with no resolver.

`unmet_requirements` checks an environment that was installed from a lock. `DependencyGraph` answers
for sets of releases that are not installed yet, such as the mixes of two locks that a bisection
tries.
"""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from packaging.requirements import Requirement

from harness.base.errors import InputError
from harness.envs.packages import InstalledPackage
from harness.locks.requirements import Declaration, allows_version, applies, name_of

#: Each package's version or URL, by its name.
Pins = Mapping[str, str]


def unmet_requirements(
    installed: Mapping[str, InstalledPackage],
    markers: Mapping[str, str],
    projects: Mapping[str, Collection[str]],
    overridden: Collection[str] = (),
) -> Iterator[str]:
    """Yield a sentence for each requirement of an installed package that the others don't meet.

    A lock that was edited, or merged line by line, can pass every other check. `projects` has the
    extras that are asked of each project under test, and no others are followed. Any version of a
    project will do, since a shallow clone calls it 0.1, and so will any of an `overridden` package.
    """
    for name, package in installed.items():
        declaration, extras = Declaration.read(package.metadata()), ["", *projects.get(name, ())]
        for need in (one for extra in extras for one in _in_force(declaration, markers, extra)):
            other = name_of(need)
            sentence = f"{name} {package.version} needs {other}{need.specifier}"
            if other not in installed:
                yield f"{sentence}, which the lock lacks"
            elif other not in (*projects, *overridden) and not _is_met_by(
                need, installed[other].version
            ):
                yield f"{sentence}, and the lock has {installed[other].version}"


def extras_asked_of(
    projects: Collection[str], installed: Mapping[str, InstalledPackage], markers: Mapping[str, str]
) -> Iterator[tuple[str, str, str]]:
    """Yield each pin that asks for an extra of a project under test, that project, and the extra.

    The resolver never sees such a requirement, since the project is kept from it.
    """
    for name in (one for one in installed if one not in projects):
        for need in _in_force(Declaration.read(installed[name].metadata()), markers):
            if name_of(need) in projects:
                yield from ((name, name_of(need), extra) for extra in sorted(need.extras))


class DependencyGraph:
    """What some releases require of each other.

    For any set of pins, it collects the requirements of each pin, follows the extras that these ask
    for, and compares them all with the pins. A pin whose metadata it lacks is taken to require
    nothing, so the caller must have a resolver check those that `unknown` names.
    """

    def __init__(
        self,
        known: Mapping[tuple[str, str], Declaration],
        asked: Iterable[Requirement],
        markers: Mapping[str, str],
        given: Collection[str] = (),
        overridden: Collection[str] = (),
    ) -> None:
        """Take the metadata of releases, by name and release, and the suite's own requirements.

        A requirement on one of the `given` packages counts as met when the pins lack it, and
        one on an `overridden` package is met by any release.
        """
        self._known, self._asked, self._markers, self._given = known, list(asked), markers, given
        self._overridden = overridden

    def unknown(self, pins: Pins) -> list[str]:
        """Return the names of the pins whose metadata is not known."""
        return [name for name, release in pins.items() if (name, release) not in self._known]

    def needs(self, pins: Pins) -> list[tuple[str, Requirement]]:
        """Return each requirement in force, after the package that makes it or "" for the suite."""
        found = [("", need) for need in self._asked if name_of(need) in pins]
        waiting = [(name, "") for name in sorted(pins)]
        waiting += [(name_of(need), extra) for _, need in found for extra in need.extras]
        done = set()
        while waiting:
            name, extra = item = waiting.pop()
            if item in done or not (declaration := self._known.get((name, pins.get(name, "")))):
                continue
            done.add(item)
            for need in _in_force(declaration, self._markers, extra):
                found.append((name, need))
                waiting += [(name_of(need), more) for more in need.extras]
        return found

    def extras(self, pins: Pins) -> dict[str, set[str]]:
        """Return the extras that are asked of each package. Any other name gives an empty set."""
        asked: dict[str, set[str]] = defaultdict(set)
        for _, need in self.needs(pins):
            asked[name_of(need)] |= need.extras
        return asked

    def conflicts(self, pins: Pins) -> Iterator[tuple[str, Requirement]]:
        """Yield those of `needs` that the pins don't meet."""
        return ((name, need) for name, need in self.needs(pins) if not self._meets(pins, need))

    def toward(self, pins: Pins, goal: Pins, fixed: Collection[str]) -> Pins | None:
        """Return the pins with each conflict settled by moving a pin to where it is in `goal`.

        The required package moves if that meets the requirement, and otherwise the package that
        requires it. Those in `fixed` never move. Returns None if a conflict can't be settled so.
        """
        while conflict := next(self.conflicts(pins), None):
            requirer, need = conflict
            free = [name for name in (name_of(need), requirer) if name and name not in fixed]
            name = next((name for name in free if pins.get(name) != goal.get(name)), None)
            if name is not None and name != requirer and not self._meets(goal, need):
                name = requirer if requirer in free else None
            if name is None or pins.get(name) == goal.get(name):
                return None
            moved = {**pins, name: goal.get(name, "")}
            pins = {package: release for package, release in moved.items() if release}
        return pins

    def _meets(self, pins: Pins, need: Requirement) -> bool:
        name = name_of(need)
        if name not in pins:
            return name in self._given
        known = self._known.get((name, pins[name]))
        return name in self._overridden or _is_met_by(need, known.version if known else pins[name])


def _in_force(
    declaration: Declaration, markers: Mapping[str, str], extra: str = ""
) -> Iterator[Requirement]:
    """Yield a release's requirements whose markers hold when `extra` is asked of it."""
    values = {**markers, "extra": extra}
    for need in declaration.requires:
        with contextlib.suppress(InputError):  # an old release's marker, which only uv can read
            if applies(need, values):
                yield need


def _is_met_by(need: Requirement, release: str) -> bool:
    """Say whether a version meets a requirement. Where either is a URL, it counts as met."""
    return bool(need.url) or ":" in release or allows_version(need, release)
