"""`harness lock`: working out every lock, and then writing them all or none."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from harness.base.errors import InputError, choose_from
from harness.base.files import write_all
from harness.config import Project
from harness.locks import inputs
from harness.locks.alignment import agree, versions
from harness.locks.check import stored_lock
from harness.locks.errors import Unresolvable
from harness.locks.pins import Lock, Pin, normalise
from harness.locks.requirements import name_of
from harness.locks.resolver import AsOf, resolve
from harness.model import LockId

Constraints = Callable[[LockId], Sequence[str]]


def plan_locks(
    project: Project,
    *,
    only: Iterable[LockId] | None = None,
    upgrade: bool | Collection[str] = False,
    as_of: AsOf = None,
    constraints: Constraints | None = None,
    seed: Callable[[LockId], Mapping[str, Pin]] = lambda lock: {},
) -> dict[LockId, Lock]:
    """The locks as they should be. Nothing is written.

    No pin moves that need not, but those of `upgrade`; `as_of` alone moves all. `constraints`
    default to the holds. `seed` gives pins to start from, where a lock has none of its own.
    """
    from concurrent.futures import ThreadPoolExecutor

    from harness.locks import holds

    chosen = project.lock_ids() if only is None else list(only)
    limits = constraints or (lambda lock_id: holds.constraints(project, lock_id))
    everything = upgrade is True or (as_of is not None and not upgrade)
    old = {t: lock for t in project.lock_ids() if (lock := stored_lock(project, t))}
    named = frozenset(() if isinstance(upgrade, bool) else map(normalise, upgrade))
    planner = _Planner(project, old, everything, named, as_of, limits, seed)
    groups = [[t for t in chosen if t.python == python] for python in project.config.pythons]
    with ThreadPoolExecutor(4) as pool:
        planned = {t: lock for locks in pool.map(planner.plan, groups) for t, lock in locks.items()}
    known = {name for lock in [*old.values(), *planned.values()] for name in lock.pins}
    for name in sorted(named - known):
        raise InputError(f"no lock has a package '{name}'", choose_from(name, sorted(known)))
    return planned


def write_locks(project: Project, locks: Mapping[LockId, Lock]) -> None:
    """All or none. A lock that would not change is not touched."""
    stored = {lock_id: stored_lock(project, lock_id) for lock_id in locks}
    changed = [t for t, old in stored.items() if not old or old.text != locks[t].text]
    write_all({project.root / lock_id.path: locks[lock_id].text for lock_id in changed})


@dataclass(frozen=True)
class _Planner:
    project: Project
    old: Mapping[LockId, Lock]
    everything: bool
    named: frozenset[str]
    as_of: AsOf
    limits: Constraints
    seed: Callable[[LockId], Mapping[str, Pin]]

    def plan(self, group: list[LockId]) -> dict[LockId, Lock]:
        """The locks of one Python."""
        first = {lock_id: self._resolve(lock_id, self._preferred(lock_id)) for lock_id in group}
        before = [self.old[lock_id] for lock_id in group if lock_id in self.old]
        reworded = {name for lock_id in group for name in self._reworded(lock_id)}

        def may_move(name: str, found: set[str]) -> bool:
            # Versions that differed before may do so on purpose: a bump moves what it could test.
            asked = self.everything or name in self.named or name in reworded
            return asked or not found <= versions(before, name)

        def retry(lock_id: LockId, prefer: Mapping[str, Pin], more: Sequence[str]) -> Lock | None:
            try:
                return self._resolve(
                    lock_id, prefer, [*more, *self._floors(lock_id, first[lock_id])]
                )
            except Unresolvable:
                return None

        return agree(first, may_move, retry)

    def _resolve(
        self, lock_id: LockId, prefer: Mapping[str, Pin], more: Sequence[str] = ()
    ) -> Lock:
        asked = inputs.suite_requirements(self.project, lock_id)
        limits = [*self.limits(lock_id), *more]
        return resolve(
            self.project, lock_id, asked, prefer=prefer, constraints=limits, as_of=self.as_of
        )

    def _preferred(self, lock_id: LockId) -> dict[str, Pin]:
        """Its own pins; for a package that is new to it, that of another suite."""
        if self.everything:
            return {}
        asked = set(inputs.suite_requirements(self.project, lock_id))
        pins = dict(self.seed(lock_id))
        for other in sorted(self.old, key=lambda other: other == lock_id):
            if other.python == lock_id.python:
                lock = self.old[other]
                changed = _names(set(lock.inputs.requires) - asked) if lock.inputs else set()
                pins |= {n: pin for n, pin in lock.pins.items() if pin.version or n not in changed}
        return {name: pin for name, pin in pins.items() if name not in self.named}

    def _reworded(self, lock_id: LockId) -> set[str]:
        """Packages on which the suite has dropped or changed a requirement."""
        then = self.old[lock_id].inputs if lock_id in self.old else None
        now = set(inputs.suite_requirements(self.project, lock_id))
        return _names(set(then.requires) - now) if then else set()

    def _floors(self, lock_id: LockId, lock: Lock) -> list[str]:
        """An old release of the GPU library may fit anything, having no caps. That is no gain."""
        names = _names(self.project.suite(lock_id.suite).cuda.get(lock_id.cuda or 0, ()))
        pins = [lock.pins[name] for name in sorted(names & lock.pins.keys())]
        return [f"{pin.name}>={pin.version.partition('+')[0]}" for pin in pins if pin.version]


def _names(requirements: Iterable[str]) -> set[str]:
    return {name_of(text) for text in requirements}
