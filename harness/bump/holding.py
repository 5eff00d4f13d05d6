"""Which holds a bisection calls for, and the bookkeeping of holds across Pythons. No I/O."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace
from packaging.requirements import Requirement

from harness.bisect.result import Bisection, Culprit, Kind
from harness.locks import Lock, Pin, moves, parse_lock
from harness.locks.holds import Hold
from harness.locks.requirements import satisfies
from harness.model import LockId

#: These are tried before a hold is lifted. The whole suite is run afterwards in any case.
MAX_TESTS = 20


def release_of(pin: Pin) -> str:
    return pin.url or pin.version or ""


def holds_for(found: Bisection, old: Lock, new: Lock) -> Iterator[Hold]:
    """Of packages that fail only together, one is enough."""
    held: set[str] = set()
    for culprit in sorted(found.culprits, key=lambda one: one.kind in (Kind.ADDED, Kind.REMOVED)):
        if culprit.kind is not Kind.PROJECT and held.isdisjoint(culprit.together_with):
            held.add(culprit.package)
            yield from _holds_of(culprit, old, new)
    for item in found.unexplained:
        yield from as_before(item.packages, old, new, f"Held as one: {item.reason}.", item.tests)


def _holds_of(culprit: Culprit, old: Lock, new: Lock) -> Iterator[Hold]:
    partners = "".join(f", together with {name}," for name in culprit.together_with[:1])
    reason = f"{culprit.headline}{partners} turns tests red: {culprit.error}"
    if culprit.kind in (Kind.ADDED, Kind.REMOVED):
        lock = new if culprit.kind is Kind.ADDED else old
        yield from as_before(
            bringers(culprit.package, lock, old, new), old, new, reason, culprit.tests
        )
        return
    good = parse_lock("\n".join(culprit.good.pins), "the good side").pins[culprit.package]
    tests = culprit.tests[:MAX_TESTS]
    yield Hold(culprit.package, release_of(good), reason, culprit.first_bad or "", tests)


def bringers(name: str, lock: Lock, old: Lock, new: Lock) -> set[str]:
    """The pins whose move brings a package in or takes it out, however indirectly."""
    moved = {move.name: move for move in moves(old, new)}
    found, waiting = set(), [name]
    while waiting:
        child = waiting.pop()
        for parent in (pin.name for pin in lock.pins.values() if child in pin.needs):
            if (move := moved.pop(parent, None)) and move.old and move.new:
                found.add(parent)
            elif move:
                waiting.append(parent)
    return found


def as_before(
    names: Iterable[str], old: Lock, new: Lock | None, reason: str, tests: Sequence[str]
) -> Iterator[Hold]:
    """Holds at the releases of the old lock."""
    for name in sorted(old.pins.keys() & set(names)):
        if old.pins[name].version or old.pins[name].commit:
            bad = new.pins[name].label if new and name in new.pins else ""
            yield Hold(name, release_of(old.pins[name]), reason, bad, tuple(tests[:MAX_TESTS]))


def allows(hold: Hold, lock: Lock) -> bool:
    """Any commit of a git pin can be moved to the held one."""
    limit, pin = Requirement(hold.constraint), lock.pins.get(hold.name)
    return not pin or (bool(pin.url) == bool(limit.url) and bool(pin.url or satisfies(pin, limit)))


def scoped(hold: Hold, lock_id: LockId, locks: Mapping[LockId, Lock]) -> Hold:
    """For all suites of the Python, so that they stay alike, but those already past the hold."""
    siblings = {other: lock for other, lock in locks.items() if other.python == lock_id.python}
    past = {other.suite for other, lock in siblings.items() if not allows(hold, lock)}
    past.discard(lock_id.suite)
    suites = sorted({other.suite for other in siblings} - past) if past else []
    return replace(hold, pythons=(lock_id.python,), suites=tuple(suites), found_in=lock_id.stem)


def without(holds: Sequence[Hold], hold: Hold, python: str, pythons: Sequence[str]) -> list[Hold]:
    """The holds, with one of them no longer covering a Python."""
    rest = tuple(other for other in hold.pythons or pythons if other != python)
    narrowed = [replace(hold, pythons=rest)] if rest else []
    return [kept for one in holds for kept in (narrowed if one == hold else [one])]


def merged(holds: Iterable[Hold], pythons: Sequence[str]) -> tuple[Hold, ...]:
    """Holds that differ only in their Pythons become one."""
    groups: dict[Hold, list[Hold]] = {}
    for hold in holds:
        groups.setdefault(replace(hold, pythons=()), []).append(hold)
    result = []
    for bare, alike in groups.items():
        covered = dict.fromkeys(python for hold in alike for python in hold.pythons or pythons)
        is_all = covered.keys() >= set(pythons)
        result.append(bare if is_all else replace(bare, pythons=tuple(covered)))
    return tuple(result)
