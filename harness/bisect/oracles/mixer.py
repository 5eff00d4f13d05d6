"""Turning a wanted mix of pins into a consistent environment, with uv as the judge."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from packaging.requirements import Requirement
from packaging.version import Version

from harness import uv
from harness.bisect.oracles.upstream import as_pin
from harness.bisect.search.oracle import Pins, PinsKey, changed, key_of
from harness.config import Project
from harness.envs.dependencies import Declared
from harness.locks import Lock, Unresolvable, make_lock, resolve, suite_requirements
from harness.locks.inputs import under_test
from harness.locks.pins import normalise, same_version
from harness.locks.requirements import Declaration, marker_values, satisfies
from harness.model import LockId

#: How often the pins that had to move are offered their release at the other end.
_ROUNDS = 3


def pins_of(lock: Lock) -> Pins:
    return {name: pin.url or str(Version(pin.version or "")) for name, pin in lock.pins.items()}


class Mixer:
    def __init__(
        self,
        project: Project,
        lock_id: LockId,
        ends: tuple[Lock, Lock],
        metadata: Callable[[Lock], Mapping[str, str]],
        given: Collection[str] = (),
    ) -> None:
        """`given` are packages that every trial has from elsewhere, and that stay as they are."""
        self._project, self._lock_id, self._given = project, lock_id, given
        self._locks, self._metadata = ends, metadata
        good, bad = ends
        self._ends = pins_of(good), pins_of(bad)
        self._known = {
            (name, pins_of_lock[name]): pin
            for lock, pins_of_lock in zip((good, bad), self._ends, strict=True)
            for name, pin in lock.pins.items()
        }
        self._asked = list(_shared_requirements(project, lock_id, good, bad))
        self._found: dict[tuple[PinsKey, frozenset[str]], Pins | None] = {}
        self._consistent = {key_of(end) for end in self._ends}

    @cached_property
    def _declared(self) -> Declared:
        known = {
            (name, pins[name]): declaration
            for lock, pins in zip(self._locks, self._ends, strict=True)
            for name, text in self._metadata(lock).items()
            if name in pins and (declaration := Declaration.read(text)).is_complete
        }
        suite = self._project.suite(self._lock_id.suite)
        own = under_test(self._project, self._lock_id.suite)
        return Declared(
            known,
            (Requirement(text) for _, text in self._asked),
            marker_values(self._lock_id.python, suite.platform),
            {*self._given, *([own.name] if own else [])},
        )

    @cached_property
    def _needs(self) -> dict[str, set[str]]:
        needs: dict[str, set[str]] = defaultdict(set)
        for name, need in (pair for end in self._ends for pair in self._declared.needs(end)):
            if name:
                needs[name].add(normalise(need.name))
        return dict(needs)

    def lock(self, pins: Pins) -> Lock:
        """A pin of either end keeps its hashes."""
        chosen = (self._known.get(item) or as_pin(*item) for item in pins.items())
        return make_lock(replace(pin, needs=()) for pin in chosen)

    def order(self, names: Collection[str]) -> list[str]:
        """Dependents go first: it is old code on a new dependency that breaks undeclared."""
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

    def nearest(self, wanted: Pins, insist: Collection[str]) -> Pins | None:
        if key_of(wanted) in self._consistent:
            return wanted
        key = key_of(wanted), frozenset(insist)
        if key not in self._found:
            self._found[key] = found = self._nearest(wanted, insist)
            if found is not None:
                self._consistent.add(key_of(found))
        return self._found[key]

    def _nearest(self, wanted: Pins, insist: Collection[str]) -> Pins | None:
        near = self._declared.toward(wanted, self._ends[1], insist)
        if near is not None and self._fit(near, self._declared.unknown(near)):
            return near
        return (
            None if wanted.keys() <= set(insist) and near is None else self._search(wanted, insist)
        )

    def _fit(self, pins: Pins, names: Collection[str]) -> bool:
        """Whether the others are what the named pins need. uv then looks at those needs alone."""
        extras = self._declared.extras(pins)
        roots = [f"{name}[{','.join(sorted(extras[name]))}]" for name in names]
        limits = [_exactly(name, release) for name, release in pins.items()]
        try:
            return not names or self._resolve(roots, limits, pins).items() <= pins.items()
        except Unresolvable:
            return False

    def _search(self, wanted: Pins, insist: Collection[str]) -> Pins | None:
        """Move nothing; else stay between the ends; else move whatever it takes."""
        firm = [_exactly(name, wanted.get(name)) for name in insist]
        loose = [name for name in wanted if name not in insist]
        lasting = [name for name in wanted if name in insist or all(name in e for e in self._ends)]
        attempts: list[tuple[Collection[str], list[str]]] = [
            (wanted, [_exactly(name, wanted[name]) for name in loose]),
            (wanted, [limit for name in loose if (limit := self._span(name, wanted[name]))]),
            (lasting, []),
        ]
        for roots, limits in attempts:
            try:
                found = self._settle(wanted, roots, [*firm, *limits])
            except Unresolvable as error:
                if error.package in insist and isinstance(error.refusal, uv.PackageFailed):
                    return None  # it does not build, and would not on a second try
                continue
            if all(found.get(name) == wanted.get(name) for name in insist):
                return found
        return None

    def _settle(self, wanted: Pins, roots: Collection[str], limits: list[str]) -> Pins:
        """uv takes the newest release for a pin that can't stay. That of an end is nearer."""
        good, bad = self._ends
        prefer = {**good, **bad, **wanted}
        offered: set[str] = set()
        for _ in range(_ROUNDS):
            found = self._resolve_all(wanted, roots, limits, prefer)
            strays = {
                name: other
                for name in (changed(found, wanted) & found.keys()) - offered
                if found[name] not in (good.get(name), bad.get(name))
                and (other := (good if prefer.get(name) == bad.get(name) else bad).get(name))
                and other != prefer[name]
                and _is_nearer(other, found[name], prefer[name])
            }
            if not strays:
                break
            offered |= strays.keys()
            prefer |= strays
        return found

    def _resolve_all(
        self, wanted: Pins, roots: Collection[str], limits: list[str], prefer: Pins
    ) -> Pins:
        urls = {name: pin for name in roots if (pin := as_pin(name, wanted[name])).url}
        asked = [text for name, text in self._asked if name in roots]
        limits = [*limits, *(pin.requirement for pin in urls.values())]
        try:
            return self._resolve([*asked, *roots], limits, prefer)
        except Unresolvable as error:
            if not isinstance(error.refusal, uv.ConflictingUrls):
                raise
            # Another package asks for its branch, which only a pin that is no root overrides.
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

    def _span(self, name: str, wanted: str) -> str:
        releases = [wanted, *(end[name] for end in self._ends if name in end)]
        if any(as_pin(name, release).url for release in releases):
            return ""
        low, high = min(map(Version, releases)), max(map(Version, releases))
        return _exactly(name, wanted) if low == high else f"{name}>={low.public},<={high.public}"


def _is_nearer(one: str, other: str, origin: str) -> bool:
    """Whether `one` lies on the way from `origin` to `other`."""
    if any(as_pin("", release).url for release in (one, other, origin)):
        return False
    return sorted(map(Version, (one, other, origin)))[1] == Version(one)


def _exactly(name: str, release: str | None) -> str:
    return as_pin(name, release).requirement if release else f"{name}<0"


def _shared_requirements(
    project: Project, lock_id: LockId, *locks: Lock
) -> Iterator[tuple[str, str]]:
    """What the suite asks for, as far as both ends grant it. A bump may have raised a bound."""
    for text in suite_requirements(project, lock_id):
        requirement = Requirement(text)
        name = normalise(requirement.name)
        pins = [lock.pins.get(name) for lock in locks]
        if not requirement.url and all(pin and satisfies(pin, requirement) for pin in pins):
            yield name, text
