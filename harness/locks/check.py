"""Whether the locks still fit the config. Nothing here needs the network."""

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path

from harness.base.errors import HarnessError, InputError, choose_from
from harness.base.files import read_text, write_atomic
from harness.config import CONFIG_NAME, Project
from harness.locks.inputs import ALWAYS, current_inputs, raw_inputs
from harness.locks.lockfile import parse_lock
from harness.locks.pins import Inputs, Lock
from harness.locks.requirements import name_of, parse_requirement, satisfies
from harness.model import LockId
from harness.model.lock_id import LOCK_FOLDER

FIX = "harness lock"


def stored_lock(project: Project, lock_id: LockId) -> Lock | None:
    """Return a lock as it is on disk, stale or not, or None if there is no such file."""
    path = project.root / lock_id.path
    return parse_lock(read_text(path), lock_id.path, lock_id.python) if path.exists() else None


def current_lock(project: Project, lock_id: LockId, *, hashes: bool = True) -> Lock:
    """Return a lock from disk, or raise an error if it is missing or out of date.

    `hashes=False` is for a lock that is only compared with and never installed, whose pins need no
    hashes.
    """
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
    if reason := next(_stale_reasons(lock, current_inputs(project, lock_id), hashes), None):
        raise InputError(f"{lock_id.path} is out of date: {reason}", FIX)
    return lock


def remembered_lock(project: Project, lock_id: LockId, memo: Path) -> Lock:
    """Do as `current_lock`, but skip a check that passed before on the very same texts.

    The file `memo` holds their digest. This spares a warm run the parsers of TOML and requirements.
    """
    digest = b""
    with contextlib.suppress(HarnessError, OSError):  # The full check says what is wrong.
        if lock := stored_lock(project, lock_id):
            # The time of this file stands for the release of the harness that made the check.
            texts = [Path(__file__).stat().st_mtime_ns, project.config.pythons, lock.text]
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
    for lock_id in project.lock_files():
        try:
            current_lock(project, lock_id)
        except InputError as error:
            errors[error.message] = error
    strays = [InputError(f"{path} belongs to no suite", FIX) for path in stray_locks(project)]
    return [*errors.values(), *strays]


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


def _stale_reasons(lock: Lock, now: Inputs, hashes: bool) -> Iterator[str]:
    """Yield each way in which a lock does not fit the inputs, the most telling first."""
    for text in now.requires:
        requirement = parse_requirement(text, CONFIG_NAME)
        pin = lock.pins.get(name_of(requirement))
        if pin and not satisfies(pin, requirement):
            yield f"the suite now asks for {text}, the lock has {pin.label}"
        # A lock that is only compared with may be a few pins written by hand.
        optional = text in ALWAYS and not hashes and not lock.inputs
        maybe_the_project = now.project and requirement.extras
        if not pin and not optional and not maybe_the_project:
            yield f"the suite now asks for {text}, which the lock lacks"
    if lock.inputs:
        yield from _changed_inputs(lock.inputs, now)
    for pin in lock.pins.values():
        for name in pin.needs:
            if name not in lock.pins:
                yield f"{pin.name} needs {name}, which the lock lacks"
        if hashes and not pin.hashes and not pin.commit:
            yield f"{pin.name} has neither a hash nor a full commit"


def _changed_inputs(then: Inputs, now: Inputs) -> Iterator[str]:
    """Yield each difference between the inputs that a lock records and the present ones."""
    if (then.python, then.platform) != (now.python, now.platform):
        yield f"it was resolved for Python {then.python} on {then.platform}"
    for text in sorted(set(now.requires) - set(then.requires)):
        yield f"the suite now asks for {text}"
    for text in sorted(set(then.requires) - set(now.requires)):
        yield f"the suite no longer asks for {text}"
    if then.indexes != now.indexes:
        yield "the suite's indexes have changed"
    if then.project != now.project:
        yield "the project's build files or extras have changed, and so may its dependencies"
