"""Which locks a bump can test on this machine."""

import platform
import sys
from collections.abc import Collection

from harness.base.errors import MachineError
from harness.bump import baseline
from harness.bump.result import Skipped
from harness.config import Project
from harness.envs import choose_python, find_python
from harness.locks import stored_lock
from harness.model import LockId
from harness.runner import RunRequest, choose_env


def runnable(
    project: Project, suites: Collection[str], pythons: Collection[str]
) -> tuple[list[LockId], tuple[Skipped, ...]]:
    for name in suites:
        project.suite(name)
    minors = [choose_python(project, python) for python in pythons]
    chosen, skipped = [], []
    for lock_id in project.lock_ids():
        if lock_id.suite in (suites or [lock_id.suite]) and lock_id.python in (
            minors or [lock_id.python]
        ):
            try:
                _check_platform(project.suite(lock_id.suite).platform)
                find_python(lock_id.python)
                choose_env(RunRequest.for_lock(project, lock_id))
                chosen.append(lock_id)
            except MachineError as error:
                lock = stored_lock(project, lock_id)
                moved = lock and baseline.committed(project, lock_id, lock)
                warning = "; its uncommitted changes are untested" if moved else ""
                skipped.append(Skipped(lock_id.path, error.message + warning))
    return chosen, tuple(skipped)


def _check_platform(wanted: str) -> None:
    arch = platform.machine().replace("arm64", "aarch64")
    if not wanted.startswith(arch) or ("darwin" in wanted) != (sys.platform == "darwin"):
        raise MachineError(f"it is locked for {wanted}, and this machine is not that")
