"""`resolution: nightly`: today's pre-releases and branch heads, and whether any were to be had."""

from collections.abc import Iterator
from dataclasses import replace

from packaging.version import Version

from harness import uv
from harness.base.text import some
from harness.config import Project
from harness.locks.check import stored_lock
from harness.locks.declared import forget_declared
from harness.locks.holds import constraints_of, load_holds
from harness.locks.pins import Lock, Move, Pin, moves
from harness.locks.releases import Catalogue
from harness.locks.requirements import name_of
from harness.locks.resolution.suite import resolve_suite
from harness.locks.twins import stable_twin
from harness.model import LockId


def nightly_lock(project: Project, lock_id: LockId, like: Lock | None = None) -> Lock:
    """Resolve a nightly suite afresh, with notes on whatever makes it less nightly than it seems.

    The pins of `like` are kept as far as they can still be had. A hold applies only if it names
    the suite, since the suite is there to show when a package is broken and when it is mended.
    """
    forget_declared(project, [lock_id])
    holds = [hold for hold in load_holds(project) if hold.suites]
    lock = resolve_suite(
        project,
        lock_id,
        prefer=like.pins if like else None,
        constraints=constraints_of(holds, lock_id),
    )
    notes = [
        *lock.notes,
        *_nothing_new(project, lock_id, lock),
        *_passed_over(project, lock_id, lock),
    ]
    return replace(lock, notes=tuple(notes))


def _nothing_new(project: Project, lock_id: LockId, lock: Lock) -> Iterator[str]:
    """Yield a sentence if a run of these pins says no more than one of the stable suite."""
    twin = stable_twin(project, lock_id)
    stable = stored_lock(project, twin) if twin else None
    fix = "check its 'indexes', and the bounds and constraints that it has"
    start = f"the nightly suite '{lock_id.suite}' got"
    moved = moves(stable, lock)
    newer = [move for move in moved if _is_forward(move)]
    older = [str(move) for move in moved if _is_abandoned(move)]
    if twin and older:
        what = f"pre-releases that are older than the pins of {twin.path}: {some(older)}"
        yield f"{start} {what}; {fix}"
    if twin and stable and not newer:
        yield f"{start} nothing newer than {twin.path}, so it tested no nightly; {fix}"
    elif not any(map(_is_unreleased, lock.pins.values())):
        what = f" ({some([str(move) for move in newer])})" if stable else ""
        yield f"{start} no pre-release and no branch, only releases{what}; {fix}"


def _passed_over(project: Project, lock_id: LockId, lock: Lock) -> Iterator[str]:
    """Yield a sentence for each direct pin that is a release, though there is a newer nightly."""
    own = len(project.suite(lock_id.suite).index_urls(lock_id.cuda))
    indexes = uv.suite_indexes(project, lock_id)
    if not own or indexes.is_offline or not lock.inputs:
        return
    direct = lock.pins.keys() & set(map(name_of, lock.inputs.direct))
    released = [name for name in direct if not _is_unreleased(lock.pins[name])]
    for name, files in Catalogue(indexes).look_up(released).items():
        offered = [one.version for one in files if one.index in range(own) and not one.yanked]
        version = Version(lock.pins[name].version or "0")
        if offered and max(offered).is_prerelease and max(offered) > version:
            yield (
                f"{name} is at the release {version}, although the suite's index has "
                f"{max(offered)}: that has no file for this Python, or a bound rules it out"
            )


def _is_unreleased(pin: Pin) -> bool:
    return not pin.version or Version(pin.version).is_prerelease


def _is_abandoned(move: Move) -> bool:
    """Say whether a move is back to a pre-release, as one that an index has stopped replacing."""
    new = move.new
    return bool(move.old and new and new.version and _is_unreleased(new) and not _is_forward(move))


def _is_forward(move: Move) -> bool:
    """Say whether a move is to a newer version or to another commit."""
    old, new = move.old, move.new
    if old and new and old.version and new.version:
        return Version(new.version) > Version(old.version)
    return new is not None and _is_unreleased(new)
