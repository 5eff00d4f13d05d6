"""Which suites are twins: the same tests and packages, but for a GPU or for other releases.

No key says so. Of the suites that take the newest releases, the twin is the one that is most alike.
"""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from harness.config import Project, Resolution, Suite
from harness.model import LockId


def stable_twin(project: Project, lock_id: LockId) -> LockId | None:
    """Return the lock of newest releases that a nightly or an oldest one is compared with."""
    alike = [one for one in _newest_locks(project, lock_id) if one.cuda == lock_id.cuda]
    return _most_alike(project, lock_id, alike)


def gpu_twin(project: Project, lock_id: LockId) -> str | None:
    """Return the GPU suite that runs some of the same tests as a CPU lock's suite, if any does."""
    own = project.suite(lock_id.suite)
    alike = [
        one
        for one in _newest_locks(project, lock_id)
        if one.cuda and _share_tests(own, project.suite(one.suite))
    ]
    twin = _most_alike(project, lock_id, alike)
    return twin.suite if twin else None


def _newest_locks(project: Project, lock_id: LockId) -> list[LockId]:
    """Return the locks of newest releases of other suites, on the same Python and platform."""
    return [
        one
        for one in project.lock_files()
        if project.suite(one.suite).resolution is Resolution.NEWEST
        and one.suite != lock_id.suite
        and (one.python, project.platform(one)) == (lock_id.python, project.platform(lock_id))
    ]


def _most_alike(project: Project, lock_id: LockId, others: Iterable[LockId]) -> LockId | None:
    """Return the lock whose suite is most like the given one's. Of equals, the first wins."""
    own = project.suite(lock_id.suite)

    def likeness(other: LockId) -> tuple[int, ...]:
        suite = project.suite(other.suite)
        keys = ("paths", "project", "requires", "requires_files", "constraints", "overrides")
        same = sum(getattr(suite, key) == getattr(own, key) for key in keys)
        asked = [*suite.requires, *suite.constraints, *suite.cuda.get(other.cuda or 0, ())]
        capped = sum(bool(re.search(r"<|[=~]=", text.partition(";")[0])) for text in asked)
        return _share_tests(own, suite), same, -capped

    return max(others, key=likeness, default=None)


def _share_tests(one: Suite, other: Suite) -> bool:
    pairs = ((PurePosixPath(a), PurePosixPath(b)) for a in one.paths for b in other.paths)
    return any(a.is_relative_to(b) or b.is_relative_to(a) for a, b in pairs)
