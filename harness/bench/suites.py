"""Which suites a comparison is about, when the user names none."""

import contextlib
from collections.abc import Iterable

from harness.base.errors import InputError
from harness.config import Project
from harness.locks import stored_lock


def with_benchmarks(project: Project, names: Iterable[str]) -> list[str]:
    """Return those suites that have the key `bench`, or else pytest-benchmark, or else all."""
    names = list(dict.fromkeys(names))
    return (
        [name for name in names if project.suite(name).bench]
        or [name for name in names if _locks_plugin(project, name)]
        or names
    )


def _locks_plugin(project: Project, suite: str) -> bool:
    with contextlib.suppress(InputError):  # The comparison itself says what is wrong with a lock.
        locks = (stored_lock(project, one) for one in project.lock_files() if one.suite == suite)
        return any(lock and "pytest-benchmark" in lock.pins for lock in locks)
    return False
