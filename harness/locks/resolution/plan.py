"""`harness lock`: working out every lock, and then writing them all or none."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from harness.base.errors import InputError, choose_from
from harness.base.files import write_all
from harness.config import Project
from harness.locks.check import stored_lock
from harness.locks.declared import forget_declared
from harness.locks.inputs import current_inputs
from harness.locks.pins import Inputs, Lock, Pin, moves, normalise
from harness.locks.requirements import name_of
from harness.locks.resolution.dates import AsOf
from harness.locks.resolution.gpu_caps import apply_gpu_caps
from harness.locks.resolution.substitution import refuse_substitutes
from harness.locks.resolution.suite import resolve_suite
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
    forget_declared(project, chosen)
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
        """Resolve each lock of one Python alone, and then apply the caps of GPU libraries."""
        first = {lock_id: self._resolve(lock_id, self._preferred(lock_id)) for lock_id in group}
        for lock_id in first.keys() & self.old.keys():
            refuse_substitutes(
                self.project, lock_id, self.old[lock_id], first[lock_id], self.upgraded
            )
        moved = {
            move.name for lock_id in group for move in moves(self.old.get(lock_id), first[lock_id])
        }

        def may_move(lock_id: LockId, name: str) -> bool:
            # Versions that differed before may do so on purpose: a bump moves what it could test.
            return self.upgrade_all or name in self.upgraded or name in moved

        return apply_gpu_caps(self.project, first, may_move, self._resolve)

    def _resolve(
        self, lock_id: LockId, prefer: Mapping[str, Pin], more: Sequence[str] = ()
    ) -> Lock:
        constraints = [*self.constraints(lock_id), *more]
        return resolve_suite(
            self.project, lock_id, prefer=prefer, constraints=constraints, as_of=self.as_of
        )

    def _preferred(self, lock_id: LockId) -> dict[str, Pin]:
        """Return the pins for a lock to keep: its own, or for a new package those of a like lock.

        A URL pin is not kept if this suite lacks the requirement that it was resolved from, and no
        pin is kept of a lock that had another `resolution`.
        """
        if self.upgrade_all:
            return {}
        now = current_inputs(self.project, lock_id)
        pins = {} if now.resolution else dict(self.seed(lock_id))
        for other in sorted(self.old, key=lambda other: other == lock_id):
            lock = self.old[other]
            then = lock.inputs or now
            is_like = other == lock_id or self._can_share(other, then, lock_id, now)
            if is_like and then.resolution == now.resolution:
                changed = set(map(name_of, set(then.requires) - set(now.requires)))
                pins |= {n: pin for n, pin in lock.pins.items() if pin.version or n not in changed}
        return {name: pin for name, pin in pins.items() if name not in self.upgraded}

    def _can_share(self, other: LockId, then: Inputs, lock_id: LockId, now: Inputs) -> bool:
        """Say whether another lock can have been held back by nothing that this one is free of."""
        if other.python != lock_id.python:
            return False
        limits = [(one.indexes, one.constraints, one.overrides, one.project) for one in (then, now)]
        is_free = set(self.constraints(other)) <= set(self.constraints(lock_id))
        return is_free and limits[0] == limits[1] and set(then.requires) <= set(now.requires)
