"""`harness lock`: working out every lock, and then writing them all or none."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from harness.base.errors import InputError, choose_from
from harness.base.files import write_all
from harness.config import Project
from harness.locks.check import stored_lock
from harness.locks.errors import Unresolvable
from harness.locks.inputs import suite_requirements
from harness.locks.pins import Lock, Pin, normalise
from harness.locks.requirements import name_of
from harness.locks.resolution.alignment import align_versions, versions
from harness.locks.resolution.resolver import AsOf, resolve
from harness.model import LockId

#: Returns the constraints for a lock.
Constraints = Callable[[LockId], Sequence[str]]


def plan_locks(
    project: Project,
    *,
    only: Iterable[LockId] | None = None,
    upgrade: bool | Collection[str] = False,
    as_of: AsOf = None,
    constraints: Constraints | None = None,
    seed: Callable[[LockId], Mapping[str, Pin]] = lambda lock_id: {},
) -> dict[LockId, Lock]:
    """Return the locks as they should be, without writing any.

    Pins move only if they must, except for the packages in `upgrade`. All pins move to the newest
    if `upgrade` is True, or if `as_of` is given and `upgrade` is not. `only` limits the plan to
    some locks. `constraints` default to the holds. `seed` gives pins to start from, for packages
    that no lock has yet.
    """
    import sysconfig
    from concurrent.futures import ThreadPoolExecutor

    from harness.locks import holds

    chosen = project.lock_files() if only is None else list(only)
    constraints = constraints or (lambda lock_id: holds.constraints(project, lock_id))
    upgrade_all = upgrade is True or (as_of is not None and not upgrade)
    old = {
        lock_id: lock for lock_id in project.lock_files() if (lock := stored_lock(project, lock_id))
    }
    upgraded = frozenset(() if isinstance(upgrade, bool) else map(normalise, upgrade))
    planner = _Planner(project, old, upgrade_all, upgraded, as_of, constraints, seed)
    pythons = project.pythons()
    groups = [[lock_id for lock_id in chosen if lock_id.python == python] for python in pythons]
    planned: dict[LockId, Lock] = {}
    sysconfig.get_config_vars()  # Finding uv reads these, and the first reading is not thread-safe.
    with ThreadPoolExecutor(4) as pool:
        for locks in pool.map(planner.plan, groups):
            planned |= locks
    known = {name for lock in [*old.values(), *planned.values()] for name in lock.pins}
    if unknown := upgraded - known:
        name = min(unknown)
        raise InputError(f"no lock has a package '{name}'", choose_from(name, sorted(known)))
    return planned


def write_locks(project: Project, locks: Mapping[LockId, Lock]) -> None:
    """Write all of the locks or none. A file whose text would not change is not touched."""
    stored = {lock_id: stored_lock(project, lock_id) for lock_id in locks}
    changed = [
        lock_id for lock_id, old in stored.items() if not old or old.text != locks[lock_id].text
    ]
    write_all({project.root / lock_id.path: locks[lock_id].text for lock_id in changed})


@dataclass(frozen=True)
class _Planner:
    """The arguments of `plan_locks`, and the steps that plan the locks of one Python."""

    project: Project
    #: The locks as they are on disk.
    old: Mapping[LockId, Lock]
    upgrade_all: bool
    #: The packages that were named to be upgraded.
    upgraded: frozenset[str]
    as_of: AsOf
    constraints: Constraints
    seed: Callable[[LockId], Mapping[str, Pin]]

    def plan(self, group: list[LockId]) -> dict[LockId, Lock]:
        """Resolve each lock of one Python alone, and then align their versions."""
        first = {lock_id: self._resolve(lock_id, self._preferred(lock_id)) for lock_id in group}
        before = [self.old[lock_id] for lock_id in group if lock_id in self.old]
        changed = {name for lock_id in group for name in self._changed_requirements(lock_id)}

        def may_move(name: str, found: set[str]) -> bool:
            # Versions that differed before may do so on purpose: a bump moves what it could test.
            asked = self.upgrade_all or name in self.upgraded or name in changed
            return asked or not found <= versions(before, name)

        def resolve_again(
            lock_id: LockId, prefer: Mapping[str, Pin], more: Sequence[str]
        ) -> Lock | None:
            try:
                return self._resolve(
                    lock_id, prefer, [*more, *self._gpu_library_floors(lock_id, first[lock_id])]
                )
            except Unresolvable:
                return None

        return align_versions(first, may_move, resolve_again)

    def _resolve(
        self, lock_id: LockId, prefer: Mapping[str, Pin], more: Sequence[str] = ()
    ) -> Lock:
        asked = suite_requirements(self.project, lock_id)
        constraints = [*self.constraints(lock_id), *more]
        return resolve(
            self.project, lock_id, asked, prefer=prefer, constraints=constraints, as_of=self.as_of
        )

    def _preferred(self, lock_id: LockId) -> dict[str, Pin]:
        """Return the pins for a lock to keep: its own, or for a new package another suite's.

        A URL pin is not kept if this suite lacks the requirement that it was resolved from.
        """
        if self.upgrade_all:
            return {}
        asked = set(suite_requirements(self.project, lock_id))
        pins = dict(self.seed(lock_id))
        own_last = sorted(self.old, key=lambda other: other == lock_id)
        for other in own_last:
            if other.python == lock_id.python:
                lock = self.old[other]
                changed = _names(set(lock.inputs.requires) - asked) if lock.inputs else set()
                pins |= {n: pin for n, pin in lock.pins.items() if pin.version or n not in changed}
        return {name: pin for name, pin in pins.items() if name not in self.upgraded}

    def _changed_requirements(self, lock_id: LockId) -> set[str]:
        """Return the packages on which the suite has dropped or changed a requirement."""
        then = self.old[lock_id].inputs if lock_id in self.old else None
        now = set(suite_requirements(self.project, lock_id))
        return _names(set(then.requires) - now) if then else set()

    def _gpu_library_floors(self, lock_id: LockId, lock: Lock) -> list[str]:
        """Return constraints that keep alignment from downgrading the GPU library.

        An old release of it may fit anything because it has no caps, and that is no gain.
        """
        names = _names(self.project.suite(lock_id.suite).cuda.get(lock_id.cuda or 0, ()))
        pins = [lock.pins[name] for name in sorted(names & lock.pins.keys())]
        return [f"{pin.name}>={pin.version.partition('+')[0]}" for pin in pins if pin.version]


def _names(requirements: Iterable[str]) -> set[str]:
    return {name_of(text) for text in requirements}
