"""The two ends of a bisection, from a lockfile, a git revision or a date."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import InvalidVersion, Version

from harness.base.errors import InputError
from harness.base.files import shown
from harness.base.git import checkout_state, git, resolve, try_git
from harness.config import Project
from harness.locks import (
    Lock,
    Pin,
    Unresolvable,
    make_lock,
    moves,
    parse_lock,
    read_lock,
    stored_lock,
    suite_requirements,
)
from harness.locks import resolve as resolve_lock
from harness.locks.requirements import name_of
from harness.model import LockId

#: How far back a bare bisection looks for a lock that differs.
_LOCK_COMMITS = 50


@dataclass(frozen=True)
class End:
    label: str
    lock: Lock
    #: The commit that it names. None stands for the working tree's code.
    commit: str | None = None


def read_ends(
    project: Project, lock_id: LockId, good: str | None, bad: str | None
) -> tuple[End, End]:
    worse = (
        read_end(project, lock_id, bad, "--bad") if bad is not None else _present(project, lock_id)
    )
    if good is not None:
        return read_end(project, lock_id, good, "--good"), worse
    return _last_committed(project, lock_id, worse), worse


def read_end(project: Project, lock_id: LockId, given: str, flag: str) -> End:
    """A file wins over a date, and a date over a revision."""
    if os.path.exists(given) and not os.path.isdir(given):  # noqa: PTH110, PTH112 (too long a name)
        return _checked(End(shown(Path(given)), read_lock(Path(given), lock_id.python)))
    if re.fullmatch(r"\d{4}-\d\d-\d\d([T ]\d.*)?", given):
        asked = suite_requirements(project, lock_id)
        return End(given, resolve_lock(project, lock_id, asked, as_of=given, hashes=False))
    if not (commit := resolve(project.root, given)):
        shallow = try_git(project.root, "rev-parse", "--is-shallow-repository").stdout == "true\n"
        raise InputError(
            f"{flag} {given!r} is no file, no git revision and no date",
            "run `git fetch --unshallow`, since this clone lacks the history"
            if shallow
            else "give a lockfile, a revision like HEAD~1, or a date like 2025-01-31",
        )
    if not (lock := lock_at(project, lock_id, commit)):
        raise InputError(f"{given} has no {lock_id.path}", "choose a later revision, or a date")
    return _checked(End(given, lock, commit))


def lock_at(project: Project, lock_id: LockId, commit: str) -> Lock | None:
    shown_file = try_git(project.root, "show", f"{commit}:./{lock_id.path}")
    name = f"{lock_id.path} of {commit[:12]}"
    return None if shown_file.code else parse_lock(shown_file.stdout, name, lock_id.python)


def code_of(project: Project, end: End) -> str | None:
    """The commit to check out for an end; None if the working tree is that already."""
    return None if checkout_state(project.root) == (end.commit, False) else end.commit


def _present(project: Project, lock_id: LockId) -> End:
    if not (lock := stored_lock(project, lock_id)):
        raise InputError(f"{lock_id.path} does not exist", "run `harness lock`, or give --bad")
    return _checked(End(lock_id.path, lock))


def _last_committed(project: Project, lock_id: LockId, bad: End) -> End:
    """If the bump is committed already, that is the lock before it."""
    if start := bad.commit or resolve(project.root, "HEAD"):
        walk = ["rev-list", "--first-parent", f"-{_LOCK_COMMITS}", start, "--", lock_id.path]
        changes = git(project.root, *walk).split()
        for revision in [start, *(f"{commit}^" for commit in changes)]:
            commit = resolve(project.root, revision)
            lock = lock_at(project, lock_id, commit) if commit else None
            if commit and lock and moves(lock, bad.lock):
                label = "HEAD" if revision == start and not bad.commit else commit[:12]
                return _checked(End(label, lock, commit))
    raise InputError(
        f"no commit has a {lock_id.path} that differs from the bad end, so there is no good end",
        "name one with --good: a lockfile, a git revision or a date",
    )


def _checked(end: End) -> End:
    for pin in end.lock.pins.values():
        try:
            Version(pin.version or "0")
        except InvalidVersion:
            message = f"{end.label}: {pin.version!r} is no version of {pin.name}"
            raise InputError(message, "correct the pin, or remove it") from None
    return end


def completed(
    project: Project, lock_id: LockId, lock: Lock, more: Collection[str], prefer: Lock, name: str
) -> Lock:
    """A lock with these further requirements, and whatever its own pins need."""
    exact = [pin.requirement for pin in lock.pins.values()]
    known: dict[str, Pin] = {**prefer.pins, **lock.pins}
    try:
        full = resolve_lock(project, lock_id, [*exact, *more], prefer=known, hashes=False)
    except Unresolvable as error:
        raise InputError(
            f"the pins of {name} make no environment: {error.refusal}",
            "give pins that can be installed together",
        ) from None
    return make_lock(
        replace(pin, hashes=old.hashes) if (old := known.get(n)) and old.same_release(pin) else pin
        for n, pin in full.pins.items()
    )


def lacking(project: Project, lock_id: LockId, *locks: Lock) -> list[str]:
    """The suite's requirements that none of the locks has a pin for."""
    return [
        text
        for text in suite_requirements(project, lock_id)
        if all(name_of(text) not in lock.pins for lock in locks)
    ]
