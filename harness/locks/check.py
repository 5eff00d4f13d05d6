"""Whether the locks still fit the config.

None of this needs the network. Only a project whose dependencies come from its build is built, as
far as its metadata, and only where that is possible.
"""

import contextlib
import hashlib
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from harness.base.errors import HarnessError, InputError, MachineError, choose_from
from harness.base.files import read_text, write_atomic
from harness.base.text import gist
from harness.config import CONFIG_NAME, Project, Suite
from harness.locks.inputs import (
    ALWAYS,
    current_inputs,
    overridden,
    raw_inputs,
    suite_constraints,
    suite_overrides,
)
from harness.locks.lockfile import parse_lock
from harness.locks.pins import Inputs, Lock
from harness.locks.pyproject import files_digest
from harness.locks.requirements import name_of, parse_requirement, satisfies
from harness.model import LockId
from harness.model.lock_id import LOCK_FOLDER

FIX = "harness lock"


def lock_name(project: Project, lock_id: LockId) -> str:
    """Return what messages call a lock: its file, or for a nightly suite a phrase."""
    is_nightly = project.suite(lock_id.suite).is_nightly
    return f"the nightly lock of {lock_id.name}" if is_nightly else project.lock_path(lock_id)


def stored_lock(project: Project, lock_id: LockId) -> Lock | None:
    """Return a lock as it is on disk, stale or not, or None if there is no such file."""
    path = project.root / lock_id.path
    return parse_lock(read_text(path), lock_id.path, lock_id.python) if path.exists() else None


def current_lock(project: Project, lock_id: LockId, *, hashes: bool = True) -> Lock:
    """Return a lock from disk, or raise an error if it is missing or out of date.

    `hashes=False` is for a lock that is only compared with and never installed, whose pins need no
    hashes.
    """
    if project.suite(lock_id.suite).is_nightly:
        message = f"suite '{lock_id.suite}' is nightly, so it has no lock: each run resolves it"
        raise InputError(message, f"use `harness run {lock_id.suite}` on a connected machine")
    pythons = project.pythons(lock_id.suite)
    if lock_id.python not in pythons:
        message = f"Python {lock_id.python} is not among the 'pythons' of {CONFIG_NAME}"
        raise InputError(message, f"add it and run `{FIX}`, or use one of: {', '.join(pythons)}")
    majors = project.suite(lock_id.suite).cuda
    if lock_id.cuda not in (majors or [None]):
        fix = choose_from("", map(str, majors)) if majors else "leave out --cuda"
        raise InputError(f"suite '{lock_id.suite}' has no lock for CUDA {lock_id.cuda}", fix)
    if not (lock := stored_lock(project, lock_id)):
        raise InputError(f"{lock_id.path} does not exist", FIX)
    if reason := next(_stale_reasons(project, lock_id, lock, hashes), None):
        raise InputError(f"{lock_id.path} is out of date: {reason}", FIX)
    return lock


def remembered_lock(project: Project, lock_id: LockId, memo: Path) -> Lock:
    """Do as `current_lock`, but skip a check that passed before on the very same texts.

    The file `memo` holds their digest. This spares a warm run the parsers of TOML and requirements.
    """
    digest = b""
    with contextlib.suppress(HarnessError, OSError):  # The full check says what is wrong.
        lock = stored_lock(project, lock_id)
        declared = lock.inputs.declared if lock and lock.inputs else None
        if lock and (not declared or declared.digest):
            # The time of this file stands for the release of the harness that made the check.
            texts = [Path(__file__).stat().st_mtime_ns, project.config.pythons, lock.text]
            texts.append(files_digest(project.root, declared.files if declared else ()))
            digest = hashlib.sha256(ascii(texts + raw_inputs(project, lock_id)).encode()).digest()
            if memo.read_bytes() == digest:
                return lock
    lock = current_lock(project, lock_id)
    if digest:
        with contextlib.suppress(HarnessError, OSError):
            write_atomic(memo, digest)
    return lock


def check_locks(project: Project) -> list[InputError]:
    """Return an error for each lock that is missing, out of date or owned by no suite."""
    errors: dict[str, InputError] = {}
    with contextlib.suppress(InputError):  # Each lock's own check reports it.
        _forget_declared(project)
    for lock_id in project.lock_files():
        try:
            lock = current_lock(project, lock_id)
            if lock.inputs and lock.inputs.project:
                _check_with_backends(project, lock_id, lock)
        except InputError as error:
            errors[error.message] = error
    strays = [InputError(f"{path} belongs to no suite", FIX) for path in stray_locks(project)]
    return [*errors.values(), *strays]


def _forget_declared(project: Project) -> None:
    from harness.locks.declared import forget_declared  # A run has no use for it.

    forget_declared(project, project.lock_files())


def stray_locks(project: Project) -> list[str]:
    """Return the paths of locks that were written for a suite or a Python that is gone.

    A file without our header is somebody else's, and is not among them.
    """
    owned = {lock_id.path for lock_id in project.lock_files()}
    strays = []
    for path in sorted(project.root.glob(f"{LOCK_FOLDER}/py3.*/*.txt")):
        name = path.relative_to(project.root).as_posix()
        try:
            if name not in owned and parse_lock(read_text(path), name).inputs:
                strays.append(name)
        except InputError:
            continue
    return strays


def _stale_reasons(project: Project, lock_id: LockId, lock: Lock, hashes: bool) -> Iterator[str]:
    """Yield each way in which a lock does not fit the inputs, the most telling first."""
    now, then = current_inputs(project, lock_id), lock.inputs
    # A lock that is only compared with may be a few pins written by hand.
    optional = set() if hashes or then else set(ALWAYS)
    if then and then.declared:
        optional |= set(then.declared.names)
    elif now.project:  # A requirement with extras may be on the project, whose name is not known.
        optional |= {name_of(text) for text in now.requires if "[" in text}
    yield from _unmet(project, lock_id, lock, now.requires, optional)
    limits = [*suite_constraints(project, lock_id), *suite_overrides(project, lock_id)]
    for limit in (parse_requirement(text, CONFIG_NAME) for text in limits):
        if (pin := lock.pins.get(name_of(limit))) and not satisfies(pin, limit):
            yield f"the suite now allows only {limit}, the lock has {pin.label}"
    if then:
        yield from _changed_inputs(project.suite(lock_id.suite), then, now)
    yield from _faults_of_pins(lock, hashes)
    if then and not _has_same_build_files(project, then, now):
        yield from _changed_declarations(project, lock_id, then)


def _faults_of_pins(lock: Lock, hashes: bool) -> Iterator[str]:
    """Yield each sign that a lock's pins were edited, or merged line by line."""
    pinned = {pin.requirement for pin in lock.pins.values()}
    for floor in lock.inputs.floors if lock.inputs else ():
        if floor not in pinned:
            yield f"a pin was moved off its floor, {floor}"
    for pin in lock.pins.values():
        for name in pin.needs:
            if name not in lock.pins:
                yield f"{pin.name} needs {name}, which the lock lacks"
        if hashes and not pin.hashes and not pin.commit:
            yield f"{pin.name} has neither a hash nor a full commit"


def _unmet(
    project: Project, lock_id: LockId, lock: Lock, requires: Iterable[str], optional: Container[str]
) -> Iterator[str]:
    """Yield a sentence for each requirement that the pins don't meet."""
    replaced = overridden(project, lock_id)
    for text in requires:
        requirement = parse_requirement(text, CONFIG_NAME)
        pin = lock.pins.get(name := name_of(requirement))
        if pin and name not in replaced and not satisfies(pin, requirement):
            yield f"the suite now asks for {text}, the lock has {pin.label}"
        if not pin and name not in optional:
            yield f"the suite now asks for {text}, which the lock lacks"


def _changed_inputs(suite: Suite, then: Inputs, now: Inputs) -> Iterator[str]:
    """Yield each difference between the inputs that a lock records and the present ones."""
    if (then.python, then.platform) != (now.python, now.platform):
        yield f"it was resolved for Python {then.python} on {then.platform}"
    if then.resolution != now.resolution:
        yield f"it was resolved to the {then.resolution or 'newest'} releases"
    yield from _changed_requirements(then.requires, now.requires)
    if then.indexes != now.indexes:
        yield "the suite's indexes have changed"
    # A lock that records no constraints is good for those of `-c` lines, as long as it meets them.
    if then.constraints != now.constraints and (then.constraints or suite.constraints):
        yield "the suite's constraints have changed"
    if then.overrides != now.overrides:
        yield "the suite's overrides have changed"


def _changed_requirements(then: Iterable[str], now: Iterable[str]) -> Iterator[str]:
    for text in sorted(set(now) - set(then)):
        yield f"the suite now asks for {text}"
    for text in sorted(set(then) - set(now)):
        yield f"the suite no longer asks for {text}"


def _has_same_build_files(project: Project, then: Inputs, now: Inputs) -> bool:
    """Say whether all that a lock's `declared` rests on is unchanged, which takes no build."""
    if then.project != now.project:
        return False
    return not then.declared or then.declared.digest == files_digest(
        project.root, then.declared.files
    )


def _changed_declarations(project: Project, lock_id: LockId, then: Inputs) -> Iterator[str]:
    """Ask the build backends, and yield each way in which their answer is not the lock's."""
    changed = "the project's build files or extras have changed, and so may its dependencies"
    if not then.declared:
        yield changed
        return
    from harness.locks.declared import declared

    try:
        now = declared(project, lock_id)
    except MachineError as error:
        yield f"{changed}; its build could not be asked, since {gist(error.message)}"
        return
    yield from _changed_requirements(then.declared.requires, now.requires if now else ())


def _check_with_backends(project: Project, lock_id: LockId, lock: Lock) -> None:
    """Raise an error if the build backends declare something that the pins don't meet.

    This finds a change that no file of the lock's header shows, such as one that came through a
    variable or another program. Where the backends can't be asked, the header has to do.
    """
    from harness.locks.declared import declared

    try:
        now = declared(project, lock_id)
    except HarnessError:
        return
    for reason in _unmet(project, lock_id, lock, now.requires if now else (), ()):
        raise InputError(f"{lock_id.path} is out of date: {reason}", FIX)
