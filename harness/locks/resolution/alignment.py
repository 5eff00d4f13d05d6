"""Giving a package the same version in every lock of one Python that allows it.

This keeps the results of suites comparable. Each lock is first resolved alone. Then the packages
whose versions differ are settled one at a time, starting with those that a suite asks for by name,
since their dependencies follow them. To settle a package, each of its versions is tried in the
locks that have another, and the one that leaves the fewest versions wins. A package that is settled
does not move while later ones are.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from packaging.requirements import Requirement
from packaging.version import Version

from harness.locks.pins import Lock, Move, Pin, moves
from harness.locks.requirements import name_of, parse_requirement
from harness.model import LockId

Locks = dict[LockId, Lock]
#: Resolves a lock again from preferred pins and within constraints, or returns None if it can't.
ResolveAgain = Callable[[LockId, Mapping[str, Pin], Sequence[str]], Lock | None]


def align_versions(
    locks: Locks, may_move: Callable[[str, set[str]], bool], resolve_again: ResolveAgain
) -> Locks:
    """Return the locks with as few versions of each package as their requirements allow.

    `may_move` is given a package's name and its versions, and says whether to align it.
    """
    locks = dict(locks)
    settled: set[str] = set()
    direct = set(map(name_of, _requirements(locks)))
    while differing := [
        name
        for name in sorted({name for lock in locks.values() for name in lock.pins} - settled)
        if len(found := versions(locks.values(), name)) > 1 and may_move(name, found)
    ]:
        first = next((name for name in differing if name in direct), differing[0])
        locks |= _align_package(first, locks, settled, resolve_again)
        settled.add(first)
    return locks


def versions(locks: Iterable[Lock], name: str) -> set[str]:
    """Return the versions that the locks have of a package. A URL pin has none."""
    pins = (lock.pins.get(name) for lock in locks)
    return {pin.version for pin in pins if pin and pin.version}


def _align_package(
    name: str, locks: Locks, settled: set[str], resolve_again: ResolveAgain
) -> Locks:
    """Return the locks that have a package, moved to one version of it as far as they can be.

    Of the versions that leave the fewest different ones, this takes the newest that downgrades no
    other pin. If all of them do, it takes the oldest: a package that caps this one would otherwise
    fall to an old release that has no cap.
    """
    before = {lock_id: lock for lock_id, lock in locks.items() if versions([lock], name)}

    def again(lock_id: LockId, constraints: Sequence[str], *prefer: Pin) -> Lock | None:
        lock = before[lock_id]
        fixed = [lock.pins[other].requirement for other in settled if versions([lock], other)]
        preferred = {**lock.pins, **{pin.name: pin for pin in prefer}}
        return resolve_again(lock_id, preferred, [*constraints, *fixed])

    def moved_to(version: str) -> Locks:
        pin, option = Pin(name, version), dict(before)
        for lock_id, old in before.items():
            if old.pins[name].version != version:
                new = again(lock_id, [pin.requirement], pin)
                if new and versions([new], name) == {version}:
                    option[lock_id] = new
        return option

    def count(option: Locks) -> int:
        return len(versions(option.values(), name))

    def downgrades_others(option: Locks) -> bool:
        changed = (move for lock_id in option for move in moves(before[lock_id], option[lock_id]))
        return any(move.name != name and _is_below_all(move, locks.values()) for move in changed)

    present = versions(before.values(), name)
    options = {version: moved_to(version) for version in present}
    if min(map(count, options.values())) > 1 and (bounds := _bounds(name, before)):
        # Each suite may rule out the other's version, and still both allow a third.
        within_all = filter(None, (again(lock_id, bounds) for lock_id in before))
        options |= {version: moved_to(version) for version in versions(within_all, name) - present}
    fewest = min(map(count, options.values()))
    if fewest == count(before):
        return before
    best = [options[v] for v in sorted(options, key=Version) if count(options[v]) == fewest]
    return next((option for option in reversed(best) if not downgrades_others(option)), best[0])


def _is_below_all(move: Move, locks: Iterable[Lock]) -> bool:
    """Say whether a move takes a package to an older version than any of the locks has."""
    new = move.new.version if move.old and move.old.version and move.new else None
    return new is not None and Version(new) < min(map(Version, versions(locks, move.name)))


def _bounds(name: str, locks: Locks) -> list[str]:
    """Return the bounds that the suites of these locks put on a package, as constraints."""
    own = (requirement for requirement in _requirements(locks) if name_of(requirement) == name)
    return [f"{name}{requirement.specifier}" for requirement in own if requirement.specifier]


def _requirements(locks: Locks) -> Iterator[Requirement]:
    """Yield the requirements that the locks were resolved from."""
    for lock_id, lock in locks.items():
        for text in lock.inputs.requires if lock.inputs else ():
            yield parse_requirement(text, lock_id.path)
