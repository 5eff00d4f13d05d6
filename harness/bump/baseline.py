"""What an upgrade is measured against: the lock before it, and the tests that passed there."""

from collections import Counter
from collections.abc import Collection

from harness.base.errors import InputError, MachineError
from harness.base.git import resolve
from harness.bisect.ends import End, lock_at
from harness.bisect.oracles.symptom import Trial
from harness.bump.result import Lost
from harness.config import Project
from harness.envs.env import Say
from harness.locks import Lock, Uninstallable, moves
from harness.model import LockId, Outcome, Run, test_ids
from harness.runner import RunRequest
from harness.trials.workspace import open_workspace


def committed(project: Project, lock_id: LockId, present: Lock) -> End | None:
    """The lock of HEAD, if the present one has other pins for the same requirements."""
    try:
        head = resolve(project.root, "HEAD")
        lock = lock_at(project, lock_id, head) if head else None
    except (InputError, MachineError):  # it can't be read, or there is no git
        return None
    if lock and lock.inputs == present.inputs and moves(lock, present):
        return End("the committed lock", lock)
    return None


def passing(project: Project, lock_id: LockId, end: End, say: Say) -> frozenset[str]:
    say(f"{lock_id.path}: running the suite on {end.label}, to see which tests pass there")
    with open_workspace(RunRequest.for_lock(project, lock_id), say) as workspace:
        try:
            run = workspace.run(None, end.lock)
        except Uninstallable:
            say(f"{lock_id.path}: {end.label} can't be installed, so new skips go unnoticed")
            return frozenset()
    return frozenset(result.id for result in run.tests if result.outcome is Outcome.PASSED)


def lost(passed: Collection[str], run: Run) -> tuple[Lost, ...]:
    """Those that no longer run. A case whose id has changed is made up for by its new one."""
    trial, found = Trial.of(run, ()), []
    new = Counter(
        test_ids.function_of(result.id)
        for result in run.tests
        if result.outcome is Outcome.PASSED and result.id not in passed
    )
    for test in sorted(passed):
        function = test_ids.function_of(test)
        if test not in trial.results and new[function]:
            new[function] -= 1
        elif (reason := trial.silence_of(test)) is not None:
            found.append(Lost(test, reason))
    return tuple(found)
