"""Completing the pins of an end, so that a trial can install them."""

from collections.abc import Collection
from dataclasses import replace

from harness.base.errors import InputError
from harness.bisect.ends.read import End
from harness.bisect.ends.unneeded import Pruned, prune, prune_overlaid
from harness.config import Project
from harness.envs.env import Say, quiet
from harness.envs.overlay import Overlay
from harness.locks import (
    Lock,
    Pin,
    Unresolvable,
    make_lock,
    moves,
    stored_lock,
    suite_requirements,
)
from harness.locks.listings import Listing
from harness.locks.requirements import name_of
from harness.locks.resolution.resolver import resolve as resolve_lock
from harness.model import LockId
from harness.trials.workspace import Workspace


def installable(
    workspace: Workspace, commit: str | None, good: End, bad: End, say: Say = quiet
) -> tuple[End, End]:
    """Return the ends with just the pins that a trial installs, for the code of `commit`.

    A plain file of pins may leave out pytest, the suite's requirements or their dependencies, so
    those are added. Its pins that can't be had are left out if the suite does not need them, and
    `say` is told. With `--use-installed`, only the pins that differ between the ends are kept.
    """
    if workspace.request.suite_config.pixi:
        return good, bad
    if overlay := workspace.overlay:
        differing = [move.name for move in moves(_with_spare(good), _with_spare(bad))]
        bad = _fit_to_overlay(overlay, bad, differing, good.lock, say)
        good = _fit_to_overlay(overlay, good, differing, bad.lock, say)
        names = [move.name for move in moves(good.lock, bad.lock)]
        good = replace(good, lock=overlay.only(good.lock, names))
        return good, replace(bad, lock=overlay.only(bad.lock, names))
    project, lock_id = workspace.project_at(commit), workspace.lock_id
    unpinned = unpinned_requirements(project, lock_id, _with_spare(good), _with_spare(bad))

    def whole(end: End, other: End) -> End:
        needed = unpinned if "pytest" in _with_spare(end).pins else [*unpinned, "pytest"]
        if end.lock.inputs:  # `harness lock` wrote it, so its pins fit and lack no dependency.
            return completed(project, lock_id, end, needed, other.lock) if needed else end
        pruned = prune(project, lock_id, end.label, _listing(end), needed, other.lock)
        end = End(end.label, pruned.lock, end.commit)
        end = completed(project, lock_id, end, needed, other.lock)
        _tell(pruned, end.lock, say)
        return end

    is_one_end, bad = good is bad, whole(bad, good)
    return bad if is_one_end else whole(good, bad), bad


def trial_lock(workspace: Workspace, commit: str | None, end: End, say: Say = quiet) -> Lock:
    """Return the pins to install for a single trial of an end, as `installable` would."""
    for note in end.lock.notes:
        say(f"note: {note}")
    if overlay := workspace.overlay:
        if end.commit and end.lock.inputs:  # As in a search, only the pins that have moved count.
            present = stored_lock(workspace.project, workspace.lock_id)
            return overlay.only(end.lock, [move.name for move in moves(present, end.lock)])
        return _fit_to_overlay(overlay, end, _with_spare(end).pins, end.lock, say).lock
    return installable(workspace, commit, end, end, say)[1].lock


def _fit_to_overlay(
    overlay: Overlay, end: End, names: Collection[str], other: Lock, say: Say
) -> End:
    if end.lock.inputs or not _with_spare(end).pins:
        return end
    pruned = prune_overlaid(overlay, end.label, _listing(end), names, other)
    _tell(pruned, pruned.lock, say)
    return End(end.label, pruned.lock, end.commit)


def _listing(end: End) -> Listing:
    return replace(end.listing, pins=dict(end.lock.pins))


def _with_spare(end: End) -> Lock:
    return replace(end.lock, pins={**end.listing.spare, **end.lock.pins})


def _tell(pruned: Pruned, final: Lock, say: Say) -> None:
    """Say which pins of an end were left out, and what the trials have in their place."""
    for name, why in pruned.left_out.items():
        instead = f" (trials have {final.pins[name].label})" if name in final.pins else ""
        say(f"note: left out {why}{instead}")


def completed(
    project: Project, lock_id: LockId, end: End, requirements: Collection[str], prefer: Lock
) -> End:
    """Return an end with pins added for these requirements, and for whatever its own pins need.

    An added package gets its release in `prefer` if it can, so that it is no suspect.
    """
    exact = [pin.requirement for pin in end.lock.pins.values()]
    known: dict[str, Pin] = {**prefer.pins, **end.lock.pins}
    try:
        full = resolve_lock(project, lock_id, [*exact, *requirements], prefer=known, hashes=False)
    except Unresolvable as error:
        raise InputError(
            f"the pins of {end.label} make no environment: {error.refusal}",
            "give pins that can be installed together",
        ) from None

    def with_hashes(pin: Pin) -> Pin:
        old = known.get(pin.name)
        return replace(pin, hashes=old.hashes) if old and old.same_release(pin) else pin

    return replace(end, lock=make_lock(map(with_hashes, full.pins.values())))


def with_requirements(
    workspace: Workspace,
    project: Project,
    lock: Lock,
    prefer: Lock,
    only: Collection[str] | None = None,
) -> Lock:
    """Return a lock with any packages that the project has come to require since it was written.

    They get their releases in `prefer` if they can. `only` limits it to the packages of some names.
    """
    if workspace.overlay or workspace.request.suite_config.pixi:
        return lock
    unpinned = unpinned_requirements(project, workspace.lock_id, lock)
    if not (unpinned := [text for text in unpinned if only is None or name_of(text) in only]):
        return lock
    return completed(project, workspace.lock_id, End("the old side", lock), unpinned, prefer).lock


def unpinned_requirements(project: Project, lock_id: LockId, *locks: Lock) -> list[str]:
    """Return the suite's requirements that none of the locks has a pin for."""
    return [
        text
        for text in suite_requirements(project, lock_id)
        if all(name_of(text) not in lock.pins for lock in locks)
    ]
