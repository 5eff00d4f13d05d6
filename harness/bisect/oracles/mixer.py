"""Turning a mix of two locks' pins into the nearest consistent environment."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from packaging.requirements import Requirement
from packaging.version import Version

from harness import uv
from harness.bisect.oracles.upstream import as_pin
from harness.bisect.search.pins import Pins, PinsKey, changed, key_of
from harness.config import Project
from harness.envs.dependencies import DependencyGraph
from harness.locks import Lock, Unresolvable, make_lock, suite_requirements
from harness.locks.inputs import local_names, overridden
from harness.locks.pins import same_version
from harness.locks.requirements import Declaration, marker_values, name_of, satisfies
from harness.locks.resolution.resolver import resolve
from harness.machine.pythons import patch_release
from harness.model import LockId

#: The most resolutions in which pins that had to move are offered their release at the other end.
_ROUNDS = 3


def pins_of(lock: Lock) -> Pins:
    """Return a lock as the search sees it: each package's URL or normalised version."""
    return {name: pin.url or str(Version(pin.version or "")) for name, pin in lock.pins.items()}


class Mixer:
    """Makes consistent environments from the pins of two ends.

    A mix is often inconsistent, as when a new release needs a newer dependency. The mixer first
    tries to mend that from the two ends' own metadata, by moving further pins to their release at
    the bad end, which needs no index. For a release that neither end has, uv checks only what that
    release needs. If that fails, uv resolves the whole mix, under ever looser limits. Every answer
    is remembered.
    """

    def __init__(
        self,
        project: Project,
        lock_id: LockId,
        ends: tuple[Lock, Lock],
        metadata: Callable[[Lock], Mapping[str, str]],
        given: Collection[str] = (),
    ) -> None:
        """`ends` are the good and the bad lock, and `metadata` gives a lock's METADATA files.

        `given` are packages that every trial has from elsewhere, and that stay as they are.
        """
        self._project, self._lock_id, self._given = project, lock_id, given
        self._locks, self._metadata = ends, metadata
        good, bad = ends
        self._ends = pins_of(good), pins_of(bad)
        #: The ends' own pins, which have hashes, by name and release.
        self._known = {
            (name, pins_of_lock[name]): pin
            for lock, pins_of_lock in zip((good, bad), self._ends, strict=True)
            for name, pin in lock.pins.items()
        }
        self._asked = list(_shared_requirements(project, lock_id, good, bad))
        self._found: dict[tuple[PinsKey, frozenset[str]], Pins | None] = {}
        self._consistent = {key_of(end) for end in self._ends}

    @cached_property
    def _graph(self) -> DependencyGraph:
        """What the releases at the two ends require. Reading it installs both ends."""
        known = {
            (name, pins[name]): declaration
            for lock, pins in zip(self._locks, self._ends, strict=True)
            for name, text in self._metadata(lock).items()
            if name in pins and (declaration := Declaration.read(text)).is_complete
        }
        project, lock_id = self._project, self._lock_id
        return DependencyGraph(
            known,
            (Requirement(text) for _, text in self._asked),
            marker_values(lock_id.python, project.platform(lock_id), patch_release(lock_id.python)),
            {*self._given, *local_names(project, lock_id.suite)},
            overridden(project, lock_id),
        )

    @cached_property
    def _needs(self) -> dict[str, set[str]]:
        """The packages that each one depends on, at either end."""
        needs: dict[str, set[str]] = defaultdict(set)
        for end in self._ends:
            for name, need in self._graph.needs(end):
                if name:  # The suite's own requirements have none.
                    needs[name].add(name_of(need))
        return dict(needs)

    def lock(self, pins: Pins) -> Lock:
        """Return the lock of some pins. A pin of either end keeps its hashes."""
        chosen = (self._known.get(item) or as_pin(*item) for item in pins.items())
        return make_lock(replace(pin, needs=()) for pin in chosen)

    def order(self, names: Collection[str]) -> list[str]:
        """Return the names, each before the packages that it depends on.

        The search moves the first names first. That avoids old code on a new dependency, which is
        the mix that breaks without any metadata saying so.
        """
        done: dict[str, None] = {}
        entered: set[str] = set()

        def visit(name: str) -> None:
            if name not in entered:
                entered.add(name)
                for need in sorted(self._needs.get(name, ())):
                    visit(need)
                done[name] = None

        for name in sorted({*self._needs, *names}, reverse=True):
            visit(name)
        return [name for name in reversed(done) if name in names]

    def nearest(self, pins: Pins, fixed: Collection[str]) -> Pins | None:
        """Return the consistent environment nearest to `pins`, or None if there is none.

        The packages in `fixed` stay as they are in `pins`.
        """
        if key_of(pins) in self._consistent:
            return pins
        key = key_of(pins), frozenset(fixed)
        if key not in self._found:
            self._found[key] = found = self._nearest(pins, fixed)
            if found is not None:
                self._consistent.add(key_of(found))
        return self._found[key]

    def _nearest(self, mixed: Pins, fixed: Collection[str]) -> Pins | None:
        near = self._graph.toward(mixed, self._ends[1], fixed)
        if near is not None and self._meets_needs_of(near, self._graph.unknown(near)):
            return near
        if near is None and mixed.keys() <= set(fixed):  # They conflict, and none may move.
            return None
        return self._ask_resolver(mixed, fixed)

    def _meets_needs_of(self, pins: Pins, names: Collection[str]) -> bool:
        """Ask uv whether the pins meet all that the named ones among them require."""
        extras = self._graph.extras(pins)
        roots = [f"{name}[{','.join(sorted(extras[name]))}]" for name in names]
        limits = [_exactly(name, release) for name, release in pins.items()]
        try:
            return not names or self._resolve(roots, limits, pins).items() <= pins.items()
        except Unresolvable:
            return False

    def _ask_resolver(self, mixed: Pins, fixed: Collection[str]) -> Pins | None:
        """Resolve a mix, with ever more freedom for the pins that are not `fixed`.

        First none may move. Then each may move between its releases at the two ends. Last, they may
        move anywhere, and those that only one end has may go.
        """
        exact = [_exactly(name, mixed.get(name)) for name in fixed]
        movable = [name for name in mixed if name not in fixed]
        good, bad = self._ends
        essential = [name for name in mixed if name in fixed or (name in good and name in bad)]
        ranges = [self._range_of_ends(name, mixed[name]) for name in movable]
        attempts: list[tuple[Collection[str], list[str]]] = [
            (mixed, [_exactly(name, mixed[name]) for name in movable]),
            (mixed, [limit for limit in ranges if limit]),
            (essential, []),
        ]
        for roots, limits in attempts:
            try:
                found = self._resolve_near(mixed, roots, [*exact, *limits])
            except Unresolvable as error:
                if error.package in fixed and isinstance(error.refusal, uv.PackageFailed):
                    return None  # It does not build, and would not on a second try.
                continue
            if all(found.get(name) == mixed.get(name) for name in fixed):
                return found
        return None

    def _resolve_near(self, mixed: Pins, roots: Collection[str], limits: list[str]) -> Pins:
        """Resolve a mix, and keep the pins that must move as near as they can stay.

        For such a pin uv takes the newest release. If the other end's release is nearer, this
        resolves again with that one preferred.
        """
        good, bad = self._ends
        prefer = {**good, **bad, **mixed}
        offered: set[str] = set()
        for _ in range(_ROUNDS):
            found = self._resolve_with_suite(mixed, roots, limits, prefer)
            overshot = {
                name: other
                for name in (changed(found, mixed) & found.keys()) - offered
                if found[name] not in (good.get(name), bad.get(name))
                and (other := (good if prefer.get(name) == bad.get(name) else bad).get(name))
                and other != prefer[name]
                and _is_nearer(other, found[name], prefer[name])
            }
            if not overshot:
                break
            offered |= overshot.keys()
            prefer |= overshot
        return found

    def _resolve_with_suite(
        self, mixed: Pins, roots: Collection[str], limits: list[str], prefer: Pins
    ) -> Pins:
        """Resolve `roots` with the suite's requirements on them, and with their URLs kept."""
        urls = {name: pin for name in roots if (pin := as_pin(name, mixed[name])).url}
        asked = [text for name, text in self._asked if name in roots]
        limits = [*limits, *(pin.requirement for pin in urls.values())]
        try:
            return self._resolve([*asked, *roots], limits, prefer)
        except Unresolvable as error:
            if not isinstance(error.refusal, uv.ConflictingUrls):
                raise
            # Another package asks for a branch of a git pin. A constraint overrides that only if
            # the pin is not a root as well.
            return self._resolve([*asked, *(n for n in roots if n not in urls)], limits, prefer)

    def _resolve(self, roots: list[str], limits: list[str], prefer: Pins) -> Pins:
        lock = resolve(
            self._project,
            self._lock_id,
            roots,
            prefer={name: as_pin(name, release) for name, release in prefer.items()},
            constraints=limits,
            hashes=False,
            without=self._given,
        )
        # 6.0 and 6.0.0 are one release, and must be one trial.
        return {
            name: prefer[name] if same_version(prefer.get(name, ""), release) else release
            for name, release in pins_of(lock).items()
        }

    def _range_of_ends(self, name: str, mixed: str) -> str:
        """Return the constraint that spans a release and those of the ends. A URL gives none."""
        releases = [mixed, *(end[name] for end in self._ends if name in end)]
        if any(as_pin(name, release).url for release in releases):
            return ""
        low, high = min(map(Version, releases)), max(map(Version, releases))
        return _exactly(name, mixed) if low == high else f"{name}>={low.public},<={high.public}"


def _is_nearer(one: str, other: str, origin: str) -> bool:
    """Say whether `one` lies on the way from `origin` to `other`."""
    if any(as_pin("", release).url for release in (one, other, origin)):
        return False
    return sorted(map(Version, (one, other, origin)))[1] == Version(one)


def _exactly(name: str, release: str | None) -> str:
    """Return the constraint that allows only this release, or for None no release at all."""
    return as_pin(name, release).requirement if release else f"{name}<0"


def _shared_requirements(
    project: Project, lock_id: LockId, *locks: Lock
) -> Iterator[tuple[str, str]]:
    """Yield the name and text of each of the suite's requirements that every lock meets.

    The others can't be asked of a mix. An upgrade may have raised a bound, for example.
    """
    for text in suite_requirements(project, lock_id):
        requirement = Requirement(text)
        name = name_of(requirement)
        pins = [lock.pins.get(name) for lock in locks]
        if not requirement.url and all(pin and satisfies(pin, requirement) for pin in pins):
            yield name, text
