"""The packages of a recorded run, as a lock that can be installed.

A report may come from anyone, so only its pins are taken, and never an option such as an index.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from packaging.version import InvalidVersion, Version

from harness.base.errors import InputError
from harness.base.redact import redact
from harness.base.text import gist
from harness.config import Project
from harness.locks import Lock, Pin, make_lock, normalise, parse_lock
from harness.locks.inputs import local_names
from harness.locks.requirements import is_index_option, logical_lines
from harness.model import Environment, LockId
from harness.model.lock_id import PYTHON

_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?")


def python_of(environment: Environment) -> str:
    """Return a run's Python, like 3.12. Refuse any other text, since it becomes part of a path."""
    if not re.fullmatch(PYTHON, python := LockId.of(environment).python):
        message = f"the report's Python, {gist(python, 40)!r}, is no version"
        raise InputError(message, "use the report as the harness wrote it")
    return python


def recorded_lock(environment: Environment) -> Lock | None:
    """Return the lock that a run was built from or compared with, or None if it had none.

    Its text is written anew from its pins, so that nothing else in the report's text survives.
    """
    if not environment.lock_text:
        return None
    try:
        lock = parse_lock(environment.lock_text, "the report's lock", python_of(environment))
    except InputError as error:
        raise InputError(error.message, "use the report as the harness wrote it") from None
    return make_lock(lock.pins.values(), lock.inputs)


def lock_of(environment: Environment, project: Project | None = None) -> Lock:
    """Return a lock with the packages that a run had.

    That is the run's own lock. If it had none, or used `--use-installed`, it is all that was
    installed besides the project itself.
    """
    recorded = recorded_lock(environment)
    if recorded and not environment.use_installed:
        return recorded
    itself: frozenset[str] = frozenset()
    if project and environment.suite in project.config.suites:
        itself = local_names(project, environment.suite)
    drifted = {drift.package for drift in environment.drift}
    # Only the lock knows where a git pin came from.
    from_git = {
        name: pin
        for name, pin in (recorded.pins.items() if recorded else ())
        if pin.url and name not in drifted
    }
    pins = [
        replace(from_git[name], needs=()) if name in from_git else Pin(normalise(name), version)
        for name, version in environment.packages.items()
        if _is_release(name, version) and name not in itself
    ]
    if not pins:
        raise InputError("the report names no package", "use one that was written in full")
    return make_lock(pins)


def left_out(environment: Environment) -> Iterator[str]:
    """Yield a message for each thing in a report that `lock_of` does not take."""
    for _, line in logical_lines(environment.lock_text):
        if line.startswith("-") and (is_index_option(line) or "git+" not in line):
            yield f"the option {gist(redact(line), 80)!r} in the report's lock is ignored"
    if environment.use_installed or not environment.lock_text:
        for name, version in environment.packages.items():
            if not _is_release(name, version):
                yield f"{gist(f'{name} {version}', 80)!r} is no release, and is left out"


def _is_release(name: str, version: str) -> bool:
    """Say whether these are a package's name and version, and can carry nothing else."""
    try:
        Version(version)
    except InvalidVersion:
        return False
    return bool(_NAME.fullmatch(name)) and version == version.strip()
