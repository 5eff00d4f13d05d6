"""Reading the two ends of a bisection."""

import contextlib
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import InvalidVersion, Version

from harness.base.changes import read_checkout
from harness.base.errors import InputError
from harness.base.files import read_bytes, shown
from harness.base.git import git, resolve, try_git
from harness.base.text import label as printable
from harness.bisect.ends.files import (
    commit_of_run,
    is_report,
    load_run,
    notes_on_run,
    pins_of_run,
    read_pins,
)
from harness.bisect.ends.stable import nightly_pins, stable_pins
from harness.config import Project, Resolution
from harness.config.pixi import PIXI_LOCK
from harness.envs.env import Say, quiet
from harness.envs.pixi import pins as pixi_pins
from harness.locks import (
    Lock,
    make_lock,
    moves,
    parse_lock,
    stored_lock,
)
from harness.locks.listings import Listing
from harness.locks.resolution.suite import resolve_suite
from harness.locks.twins import stable_twin
from harness.model import LockId, Run
from harness.runs import store

#: Without `--good`, this many changes of the lock are looked through for one that differs.
_MAX_LOCK_COMMITS = 50
_OLD_ENDS = ("--good", "--against")


@dataclass(frozen=True)
class End:
    """The pins at one end of a bisection, and the code that goes with them."""

    #: What messages call it, such as the path or the revision that the user gave.
    label: str
    lock: Lock
    #: The commit that it names. None stands for the working tree's code.
    commit: str | None = None
    #: What another tool's file lists besides the pins of `lock`. `installable` uses it up.
    listing: Listing = field(default_factory=Listing, compare=False)


def read_ends(
    project: Project,
    lock_id: LockId,
    good: str | None,
    bad: str | None,
    red_run: Run | None = None,
    say: Say = quiet,
    use_installed: bool = False,
    flags: tuple[str, str] = ("--good", "--bad"),
) -> tuple[End, End]:
    """Return the good and the bad end for the values of two `flags`.

    By default the bad end is the present lock, and the good end is the last committed lock that
    differs from the bad end. An oldest or a nightly suite has the stable pins for its good end, and
    a nightly one has those of its red run for its bad end. `use_installed` is as for `read_end`.
    """
    suite = project.suite(lock_id.suite)
    bad_end = None if bad is None else read_end(project, lock_id, bad, flags[1], use_installed)
    is_revision = bad_end and bad_end.commit and bad_end.label == bad
    if suite.is_nightly and (not bad_end or is_revision):
        label, lock = nightly_pins(project, lock_id, red_run, say)
        bad_end = End(label, lock, bad_end.commit if bad_end else None)
    if not bad_end and use_installed and good and not stored_lock(project, lock_id):
        bad_end = End("the installed packages", make_lock([]))
    bad_end = bad_end or _present(project, lock_id)
    if good is not None:
        good_end = read_end(project, lock_id, good, flags[0], use_installed)
    elif suite.resolution is Resolution.NEWEST:
        good_end = last_committed(project, lock_id, bad_end)
    else:
        good_end = _checked(End(*stable_pins(project, lock_id)))
    for note in dict.fromkeys([*good_end.lock.notes, *bad_end.lock.notes]):
        say(f"note: {note}")
    return good_end, bad_end


def committed_id(project: Project, lock_id: LockId) -> LockId:
    """Return the lock that commits hold for a suite: its own, or a nightly suite's stable twin."""
    is_nightly = project.suite(lock_id.suite).is_nightly
    return (stable_twin(project, lock_id) if is_nightly else None) or lock_id


def read_end(
    project: Project, lock_id: LockId, given: str, flag: str, use_installed: bool = False
) -> End:
    """Read the value of a flag as a file, a date, a git revision or a run, in that order.

    With `use_installed`, a project may have no lock at all. A revision then has no pins.
    """
    # Unlike those of `Path`, these two calls don't raise for a name that is too long.
    is_file = os.path.exists(given) and not os.path.isdir(given)  # noqa: PTH110, PTH112
    is_date = re.fullmatch(r"\d{4}-\d\d-\d\d([T ]\d.*)?", given)
    is_pixi = project.suite(lock_id.suite).pixi
    if is_file and is_report(Path(given)):
        return end_of_run(project, lock_id, load_run(project, lock_id, given))
    if is_pixi and (is_file or is_date or given == PIXI_LOCK):
        return _pixi_end(project, lock_id, given, flag)
    if is_file:
        pins, listing = read_pins(project, lock_id, Path(given))
        return _checked(End(shown(Path(given)), pins, listing=listing))
    if is_date:
        return End(given, resolve_suite(project, lock_id, as_of=given))
    if not (commit := resolve(project.root, given)):
        if _names_run(project, given):
            return end_of_run(project, lock_id, load_run(project, lock_id, given))
        shallow = try_git(project.root, "rev-parse", "--is-shallow-repository").stdout == "true\n"
        raise InputError(
            f"{flag} {given!r} is no file, no git revision and no date, and names no run",
            "run `git fetch --unshallow`, since this clone lacks the history"
            if shallow
            else "give a lockfile, a revision like HEAD~1, a date like 2025-01-31, or a run's id",
        )
    if not (lock := lock_at(project, lock_id, commit)):
        if is_pixi:
            message = f"{given} has no pixi environment for suite '{lock_id.suite}' on this machine"
            raise InputError(message, "choose a later revision")
        path = committed_id(project, lock_id).path
        if not (lock := stored_lock(project, committed_id(project, lock_id))):
            if use_installed:
                return End(given, make_lock([]), commit)
            raise InputError(f"{given} has no {path}", "run `harness lock`, or give a date")
        lock = replace(lock, notes=(f"{given} has no {path}, so it gets the present one",))
    return _checked(End(given, lock, commit))


def _names_run(project: Project, given: str) -> bool:
    """Say whether a text is meant for a run: it finds one, or is a folder, `last` or an id."""
    with contextlib.suppress(InputError):
        return bool(store.locate(project, given))
    return os.path.isdir(given) or bool(re.fullmatch(r"last(~\d+)?|\d{8}-.*", given))  # noqa: PTH112


def end_of_run(project: Project, lock_id: LockId, run: Run) -> End:
    """Return the end with a run's pins, and with its commit if that names its code and is here."""
    label, commit = f"run {printable(run.id)}", commit_of_run(project, run)
    if project.suite(lock_id.suite).pixi:
        if commit and (own := lock_at(project, lock_id, commit)):
            return End(label, own, commit)
        message = f"{label} names no commit that is here, and bisection does not cover pixi's pins"
        raise InputError(message, "give a revision like HEAD~1, to bisect the commits")
    lock = pins_of_run(project, run)
    notes = notes_on_run(lock_id, run, commit)
    return _checked(End(label, replace(lock, notes=tuple(notes)), commit))


def _pixi_end(project: Project, lock_id: LockId, given: str, flag: str) -> End:
    """Return the working tree if its `pixi.lock` is given, and refuse any other file or a date."""
    present, path = _present(project, lock_id), Path(given)
    if path.resolve() == (project.root / PIXI_LOCK).resolve() or (
        given == PIXI_LOCK and not path.exists()
    ):
        return present
    message = f"{flag} {given} is no git revision, and bisection does not cover pixi's pins"
    with contextlib.suppress(InputError):
        name = project.suite(lock_id.suite).pixi or ""
        if other := pixi_pins.lock_in(read_bytes(path), given, name):
            old, new = (other, present.lock) if flag in _OLD_ENDS else (present.lock, other)
            message += f". Those that differ: {pixi_pins.describe_differing(old, new) or 'none'}"
    raise InputError(message, "give a revision like HEAD~1, to bisect the commits")


def lock_at(project: Project, lock_id: LockId, commit: str) -> Lock | None:
    """Return a lock as it was at a commit, or None if the commit has no such file."""
    if project.suite(lock_id.suite).pixi:
        return pixi_pins.lock_at(project, lock_id.suite, commit)
    lock_id = committed_id(project, lock_id)
    file = try_git(project.root, "show", f"{commit}:./{lock_id.path}")
    name = f"{lock_id.path} of {commit[:12]}"
    return None if file.code else parse_lock(file.stdout, name, lock_id.python)


def commit_to_check_out(project: Project, end: End) -> str | None:
    """Return the commit of an end, or None if the working tree has that code already."""
    checkout = read_checkout(project.root)
    return None if checkout.commit == end.commit and not checkout.is_dirty else end.commit


def _present(project: Project, lock_id: LockId) -> End:
    if project.suite(lock_id.suite).pixi:
        return End(PIXI_LOCK, pixi_pins.present_lock(project, lock_id.suite))
    if not (lock := stored_lock(project, lock_id)):
        raise InputError(f"{lock_id.path} does not exist", "run `harness lock`, or give --bad")
    return _checked(End(lock_id.path, lock))


def last_committed(project: Project, lock_id: LockId, bad: End) -> End:
    """Return the newest committed lock that differs from the bad end.

    If the upgrade is committed already, that is the lock from before it.
    """
    path = project.lock_path(lock_id)
    if start := bad.commit or resolve(project.root, "HEAD"):
        walk = ["rev-list", "--first-parent", f"-{_MAX_LOCK_COMMITS}", start, "--", path]
        changes = git(project.root, *walk).split()
        for revision in [start, *(f"{commit}^" for commit in changes)]:
            commit = resolve(project.root, revision)
            lock = lock_at(project, lock_id, commit) if commit else None
            if commit and lock and moves(lock, bad.lock):
                label = "HEAD" if revision == start and not bad.commit else commit[:12]
                return _checked(End(label, lock, commit))
    kinds = "a git revision" if path == PIXI_LOCK else "a lockfile, a git revision or a date"
    raise InputError(
        f"no commit has a {path} that differs from the bad end, so there is no good end",
        f"name one with --good: {kinds}; or run `harness why`, which looks for any cause",
    )


def _checked(end: End) -> End:
    """Return the end, or raise an `InputError` if a pin's version is not valid."""
    for pin in end.lock.pins.values():
        try:
            Version(pin.version or "0")
        except InvalidVersion:
            message = f"{end.label}: {pin.version!r} is no version of {pin.name}"
            raise InputError(message, "correct the pin, or remove it") from None
    return end
