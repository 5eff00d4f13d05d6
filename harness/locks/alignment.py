"""Giving a package the same version in every lock of one Python that allows it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from packaging.requirements import Requirement
from packaging.version import Version

from harness.locks.pins import Lock, Move, Pin, moves, normalise

Key = TypeVar("Key")
#: Resolves one lock again, from these preferred pins and within these constraints, if it can.
Retry = Callable[[Key, Mapping[str, Pin], Sequence[str]], Lock | None]


def agree(
    locks: Mapping[Key, Lock], may_move: Callable[[str, set[str]], bool], retry: Retry[Key]
) -> dict[Key, Lock]:
    """`may_move` says whether a package that now has these versions is to be brought into line."""
    locks = dict(locks)
    done: set[str] = set()
    direct = {normalise(requirement.name) for requirement in _asked(locks.values())}
    while waiting := [
        name
        for name in sorted({name for lock in locks.values() for name in lock.pins} - done)
        if len(found := versions(locks.values(), name)) > 1 and may_move(name, found)
    ]:
        first = min(waiting, key=lambda name: name not in direct)  # its dependencies follow it
        locks |= _best(first, locks, done, retry)
        done.add(first)
    return locks


def versions(locks: Iterable[Lock], name: str) -> set[str]:
    pins = (lock.pins.get(name) for lock in locks)
    return {pin.version for pin in pins if pin and pin.version}


def _best(
    name: str, locks: Mapping[Key, Lock], done: set[str], retry: Retry[Key]
) -> dict[Key, Lock]:
    """Of the choices that leave the fewest versions, the newest that drags no other pin back.

    If all do, the oldest: a package that caps it would otherwise fall to a release with no cap.
    """
    holders = {key: lock for key, lock in locks.items() if versions([lock], name)}

    def again(key: Key, constraints: Sequence[str], **prefer: Pin) -> Lock | None:
        pins = holders[key].pins
        settled = [pins[one].requirement for one in done if versions([holders[key]], one)]
        return retry(key, {**pins, **prefer}, [*constraints, *settled])

    def moved_to(version: str) -> dict[Key, Lock]:
        pin = Pin(name, version)
        behind = [key for key, lock in holders.items() if lock.pins[name].version != version]
        tried = {key: again(key, [pin.requirement], **{name: pin}) for key in behind}
        fit = {k: lock for k, lock in tried.items() if lock and versions([lock], name) == {version}}
        return holders | fit

    def spread(option: Mapping[Key, Lock]) -> int:
        return len(versions(option.values(), name))

    def drags_back(option: Mapping[Key, Lock]) -> bool:
        changed = (move for key in option for move in moves(holders[key], option[key]))
        return any(move.name != name and _falls_behind(move, locks.values()) for move in changed)

    present = versions(holders.values(), name)
    options = {version: moved_to(version) for version in present}
    if min(map(spread, options.values())) > 1 and (limits := list(_limits(name, holders.values()))):
        # Each suite may rule out the other's version, and still both allow a third.
        thirds = versions(filter(None, (again(key, limits) for key in holders)), name) - present
        options |= {version: moved_to(version) for version in thirds}
    fewest = min(map(spread, options.values()))
    if fewest == spread(holders):
        return holders
    best = [options[v] for v in sorted(options, key=Version) if spread(options[v]) == fewest]
    return next((option for option in reversed(best) if not drags_back(option)), best[0])


def _falls_behind(move: Move, locks: Iterable[Lock]) -> bool:
    new = move.new.version if move.old and move.old.version and move.new else None
    return new is not None and Version(new) < min(map(Version, versions(locks, move.name)))


def _limits(name: str, locks: Iterable[Lock]) -> Iterator[str]:
    for requirement in _asked(locks):
        if normalise(requirement.name) == name and requirement.specifier:
            yield f"{name}{requirement.specifier}"


def _asked(locks: Iterable[Lock]) -> Iterator[Requirement]:
    return (Requirement(text) for lock in locks if lock.inputs for text in lock.inputs.requires)
