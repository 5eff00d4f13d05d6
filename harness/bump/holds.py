"""A bump's holds: which to add, whether an old one is still needed, and what has changed.

The holds file itself is read and written by `harness.locks.holds`.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace
from packaging.requirements import Requirement

from harness.bisect import render_culprit
from harness.bisect.result import Bisection, Culprit, Kind
from harness.bump import slowdowns
from harness.bump.baseline import lost_tests
from harness.config import Project
from harness.envs.env import Say
from harness.locks import Lock, Uninstallable, Unresolvable, moves
from harness.locks.holds import Hold, constraints_of
from harness.locks.releases import between, releases
from harness.locks.requirements import satisfies
from harness.model import LockId, Verdict
from harness.model.test_ids import is_under
from harness.runner import RunRequest
from harness.trials.selection import Selection
from harness.trials.trial import scope_of
from harness.trials.workspace import LibraryFailed, open_workspace

#: A hold names at most this many tests. They are run before it is lifted, and the whole suite is
#: run afterwards in any case.
MAX_TESTS = 20
#: If a held package's newest release still fails, this many releases below it are tried.
MAX_OLDER_RELEASES = 4


# Which holds to add


def holds_for(found: Bisection, old: Lock, new: Lock) -> Iterator[Hold]:
    """Yield the holds that keep out what a bisection from `old` to `new` found.

    Of packages that fail only together, one is held. Packages that no trial could tell apart are
    all held.
    """
    held: set[str] = set()
    # A package that was added or removed can't be held itself, so a partner of it is preferred.
    for culprit in sorted(found.culprits, key=lambda one: one.kind in (Kind.ADDED, Kind.REMOVED)):
        if culprit.kind is not Kind.PROJECT and held.isdisjoint(culprit.together_with):
            held.add(culprit.package)
            yield from _holds_for_culprit(culprit, old, new)
    for item in found.unexplained:
        reason = f"Held as one: {item.reason}."
        yield from holds_at_old_releases(item.packages, old, new, reason, item.tests)


def _holds_for_culprit(culprit: Culprit, old: Lock, new: Lock) -> Iterator[Hold]:
    reason = render_culprit.as_hold_reason(culprit, name_partner=True)
    if culprit.kind in (Kind.ADDED, Kind.REMOVED):
        lock = new if culprit.kind is Kind.ADDED else old
        dependents = upgraded_dependents(culprit.package, lock, old, new)
        yield from holds_at_old_releases(dependents, old, new, reason, culprit.tests)
    else:
        tests = culprit.tests[:MAX_TESTS]
        yield Hold(culprit.package, culprit.hold_at, reason, culprit.first_bad or "", tests)


def upgraded_dependents(name: str, lock: Lock, old: Lock, new: Lock) -> set[str]:
    """Return the packages whose upgrade added or removed another one, however indirectly.

    `lock` is whichever of `old` and `new` has that package.
    """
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


def holds_at_old_releases(
    names: Iterable[str], old: Lock, new: Lock | None, reason: str, tests: Sequence[str]
) -> Iterator[Hold]:
    """Yield a hold for each of these packages that the old lock pins to a version or a commit."""
    for name in sorted(old.pins.keys() & set(names)):
        pin = old.pins[name]
        if pin.version or pin.commit:
            first_bad = new.pins[name].label if new and name in new.pins else ""
            at = pin.url or pin.version or ""
            yield Hold(name, at, reason, first_bad, tuple(tests[:MAX_TESTS]))


# Where a hold applies


def allows(hold: Hold, lock: Lock) -> bool:
    """Say whether a lock is within a hold. A git pin always is, as it can move to any commit."""
    limit, pin = Requirement(hold.constraint), lock.pins.get(hold.name)
    if not pin:
        return True
    if pin.url or limit.url:
        return bool(pin.url and limit.url)
    return satisfies(pin, limit)


def scoped(hold: Hold, lock_id: LockId, locks: Mapping[LockId, Lock]) -> Hold:
    """Return a hold that was found in one lock, limited to that lock's Python.

    It covers all suites, so that they stay alike, except any whose lock is already past it.
    """
    siblings = {other: lock for other, lock in locks.items() if other.python == lock_id.python}
    past = {other.suite for other, lock in siblings.items() if not allows(hold, lock)}
    past.discard(lock_id.suite)
    suites = sorted({other.suite for other in siblings} - past) if past else []
    return replace(hold, pythons=(lock_id.python,), suites=tuple(suites), found_in=lock_id.stem)


def without(holds: Sequence[Hold], hold: Hold, python: str, pythons: Sequence[str]) -> list[Hold]:
    """Return the holds, with one of them no longer covering one of the project's `pythons`."""
    rest = tuple(other for other in hold.pythons or pythons if other != python)
    narrowed = [replace(hold, pythons=rest)] if rest else []
    return [kept for one in holds for kept in (narrowed if one == hold else [one])]


def merged(holds: Iterable[Hold], pythons: Sequence[str]) -> tuple[Hold, ...]:
    """Join holds that differ only in their Pythons. One that covers all `pythons` names none."""
    groups: dict[Hold, list[Hold]] = {}
    for hold in holds:
        groups.setdefault(replace(hold, pythons=()), []).append(hold)
    result = []
    for bare, alike in groups.items():
        covered = dict.fromkeys(python for hold in alike for python in hold.pythons or pythons)
        is_all = covered.keys() >= set(pythons)
        result.append(bare if is_all else replace(bare, pythons=tuple(covered)))
    return tuple(result)


# What has changed


class HoldChanges:
    """The holds as they stand during a bump, and which were added or lifted. It writes nothing.

    Each change is for one Python. `merged` joins them again at the end.
    """

    def __init__(
        self, holds: Sequence[Hold], pythons: Sequence[str], locks: Mapping[LockId, Lock], say: Say
    ) -> None:
        """`pythons` are all those of the project, and `locks` are as before the upgrade."""
        self._pythons, self._locks, self._say = pythons, locks, say
        self.current = list(holds)
        self.added: list[Hold] = []
        self.lifted: list[Hold] = []

    def add(self, lock_id: LockId, holds: Iterable[Hold]) -> bool:
        """Add holds that were found in one lock, and say whether that changes its constraints."""
        before = constraints_of(self.current, lock_id)
        for hold in holds:
            if hold.constraint not in constraints_of(self.current, lock_id):
                self._put(scoped(hold, lock_id, self._locks))
        return constraints_of(self.current, lock_id) != before

    def add_from_other_pythons(self, lock_id: LockId, lock: Lock, red: set[str]) -> bool:
        """Add the holds that another Python has just needed for the same red tests, as `add` does.

        They most likely cure this lock too, which saves a bisection.
        """
        fitting = [
            hold
            for hold in self.added
            if hold.found_in == lock_id.stem
            and red.issuperset(hold.tests)
            and allows(hold, self._locks[lock_id])
            and not allows(hold, lock)
        ]
        return self.add(lock_id, fitting)

    def lift(self, hold: Hold, python: str) -> None:
        """Lift a hold for one Python."""
        self.current = without(self.current, hold, python, self._pythons)
        self.lifted.append(replace(hold, pythons=(python,)))

    def move(self, hold: Hold, python: str, newer: Hold) -> None:
        """Replace a hold, for one Python, by one at a newer release."""
        self.current = without(self.current, hold, python, self._pythons)
        self._put(replace(newer, pythons=(python,)))

    def _put(self, hold: Hold) -> None:
        """Add a hold, in place of any looser one on the same package that this bump added."""
        same = hold.name, hold.pythons, hold.suites
        looser = [one for one in self.added if (one.name, one.pythons, one.suites) == same]
        self.current = [*(one for one in self.current if one not in looser), hold]
        self.added = [*(one for one in self.added if one not in looser), hold]
        self._say(f"holding {hold.constraint} on Python {hold.pythons[0]}")


# Whether a hold is still needed


def review(
    project: Project,
    hold: Hold,
    lock_ids: Sequence[LockId],
    plan: Callable[[LockId, Sequence[str]], Lock],
    must_run: Callable[[LockId], Collection[str]],
    say: Say,
) -> Hold | None:
    """Try a hold's tests on newer releases. Return None to lift it, or else the hold to keep.

    That is the same hold, or one at the newest release that passes on all of `lock_ids`. `plan`
    gives the newest lock under the other holds and some further constraints. `must_run` gives the
    tests that must not turn into skips.
    """
    first = lock_ids[0]

    def passes_on(lock_id: LockId, lock: Lock) -> bool:
        if not _passes(project, lock_id, lock, hold, must_run(lock_id), say):
            return False
        if not hold.slower:
            return True
        held = plan(lock_id, [hold.constraint])
        return slowdowns.is_as_fast(project, lock_id, hold, held, lock, say)

    def passes(constraints: Sequence[str]) -> bool:
        try:
            return all(passes_on(lock_id, plan(lock_id, constraints)) for lock_id in lock_ids)
        except (Unresolvable, Uninstallable, LibraryFailed):
            return False

    try:
        free, held = plan(first, []), plan(first, [hold.constraint])
    except Unresolvable:
        return hold
    move = next((move for move in moves(held, free) if move.name == hold.name), None)
    if not move:
        return hold
    if passes([]):
        return None
    newest = move.new.version if move.new else None
    for release, following in _older_releases(project, first, hold, newest):
        if passes([f"{hold.name}=={release}"]):
            return replace(hold, at=release, first_bad=following)
    return hold


def _older_releases(
    project: Project, lock_id: LockId, hold: Hold, newest: str | None
) -> Iterator[tuple[str, str]]:
    """Yield a few releases from below `newest` down, each with the release that follows it."""
    if newest and not hold.at.startswith("git+"):
        listed = [one.version for one in releases(project, lock_id, hold.name) if not one.yanked]
        versions = [newest, *between(listed, newest, hold.at)]
        if hold.first_bad in versions:
            del versions[versions.index(hold.first_bad) :]
        yield from zip(versions[1 : MAX_OLDER_RELEASES + 1], versions, strict=False)


def _passes(
    project: Project, lock_id: LockId, lock: Lock, hold: Hold, must_run: Collection[str], say: Say
) -> bool:
    """Say whether a hold's tests pass on a lock. One that has been deleted is no reason to hold."""
    scopes = tuple(dict.fromkeys(map(scope_of, hold.tests)))
    with open_workspace(RunRequest.for_lock(project, lock_id), say) as workspace:
        run = workspace.run(None, lock, Selection(scopes))
    passes = not (
        run.problems
        or run.counts[Verdict.REGRESSION]
        or run.counts[Verdict.FIXED]
        or lost_tests({test for test in must_run if is_under(test, scopes)}, run)
    )
    label = pin.label if (pin := lock.pins.get(hold.name)) else "gone"
    say(f"{lock_id.path}: with {hold.name} {label}, the held tests {'pass' if passes else 'fail'}")
    return passes
