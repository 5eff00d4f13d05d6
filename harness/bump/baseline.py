"""What a bump starts from: the locks that can run here, and how they were before the upgrade."""

from collections import Counter
from collections.abc import Collection, Sequence

from harness.base.errors import InputError, MachineError
from harness.base.git import resolve
from harness.bisect.ends import End, lock_at
from harness.bump.left_alone import why_left_alone
from harness.bump.result import Lost, Skipped
from harness.config import Project
from harness.envs import choose_python, find_python
from harness.envs.env import Say
from harness.locks import Lock, Uninstallable, current_lock, moves, stored_lock
from harness.model import LockId, Outcome, Run, test_ids
from harness.runner import RunRequest, choose_env
from harness.trials.trial import Trial
from harness.trials.workspace import open_workspace


def choose_locks(
    project: Project, suites: Collection[str], pythons: Collection[str]
) -> tuple[list[LockId], tuple[Skipped, ...]]:
    """Return the locks that this machine can test, and the others with the reason why not.

    `suites` and `pythons` limit the choice, unless they are empty. If a bump covers none of those
    suites on any machine, that is an error of the input.
    """
    for name in suites:
        project.suite(name)  # This refuses an unknown name.
    minors = [choose_python(project, None, python) for python in pythons]
    names = dict.fromkeys(suites or project.config.suites)
    left_alone = {name: why for name in names if (why := why_left_alone(project, name))}
    uncovered = [why for why in left_alone.values() if not why.is_as_asked]
    if uncovered and len(left_alone) == len(names):
        raise InputError(uncovered[0].reason, uncovered[0].fix)
    chosen = []
    skipped = [Skipped(why.lock, f"{why.reason}; {why.fix}") for why in left_alone.values()]
    for lock_id in project.lock_ids():
        is_asked = lock_id.suite in names and (not minors or lock_id.python in minors)
        if not is_asked or lock_id.suite in left_alone:
            continue
        try:
            choose_env(RunRequest.for_lock(project, lock_id))
            find_python(lock_id.python)
            chosen.append(lock_id)
        except MachineError as error:
            reason = error.message
            if (lock := stored_lock(project, lock_id)) and _committed(project, lock_id, lock):
                reason += "; its uncommitted changes are untested"
            skipped.append(Skipped(lock_id.path, reason))
    return chosen, tuple(skipped)


class Baseline:
    """The locks that an upgrade is measured against, and the tests that pass on them.

    A lock's baseline is usually the file as it is. But an upgrade that is not committed yet has not
    been proven, so it counts as part of this one, and the baseline is then the committed lock.
    """

    def __init__(self, project: Project, chosen: Sequence[LockId], say: Say) -> None:
        self._project, self._say = project, say
        #: The baseline of every lock that exists, including those that were not chosen.
        self.locks = {
            lock_id: lock
            for lock_id in project.lock_files()
            if (lock := stored_lock(project, lock_id))
        }
        #: Each chosen lock as it is in the working tree.
        self.present = {lock_id: current_lock(project, lock_id) for lock_id in chosen}
        self._ends: dict[LockId, list[End]] = {}
        for lock_id, lock in self.present.items():
            ends = self._ends[lock_id] = [End("the present lock", lock)]
            if committed := _committed(project, lock_id, lock):
                ends.insert(0, End("the committed lock", committed))
            self.locks[lock_id] = ends[0].lock
        self._passing: dict[LockId, frozenset[str]] = {}

    def good_ends(self, lock_id: LockId) -> Sequence[End]:
        """Return the ends to bisect from, in order: the baseline, then any uncommitted lock.

        The uncommitted lock may be the one that mends the committed one.
        """
        return self._ends[lock_id]

    def passing(self, lock_id: LockId) -> frozenset[str]:
        """Return the tests that pass on a lock's baseline. The first call runs the suite."""
        if lock_id not in self._passing:
            self._passing[lock_id] = self._run(lock_id, self._ends[lock_id][0])
        return self._passing[lock_id]

    def _run(self, lock_id: LockId, end: End) -> frozenset[str]:
        say = self._say
        say(f"{lock_id.path}: running the suite on {end.label}, to see which tests pass there")
        with open_workspace(RunRequest.for_lock(self._project, lock_id), say) as workspace:
            try:
                run = workspace.run(None, end.lock)
            except Uninstallable:
                say(f"{lock_id.path}: {end.label} can't be installed, so new skips go unnoticed")
                return frozenset()
        return frozenset(result.id for result in run.tests if result.outcome is Outcome.PASSED)


def lost_tests(passed: Collection[str], run: Run) -> tuple[Lost, ...]:
    """Return the tests that `passed` before, and that a run skipped or did not collect.

    A parameter's id may change with an upgrade. So each new case of a function that passes makes
    up for one case of it that is gone.
    """
    trial, lost = Trial.of(run), []
    new_cases = Counter(
        test_ids.function_of(result.id)
        for result in run.tests
        if result.outcome is Outcome.PASSED and result.id not in passed
    )
    for test in sorted(passed):
        function = test_ids.function_of(test)
        if test not in trial.results and new_cases[function]:
            new_cases[function] -= 1
        elif (reason := trial.why_not_run(test)) is not None:
            lost.append(Lost(test, reason))
    return tuple(lost)


def _committed(project: Project, lock_id: LockId, present: Lock) -> Lock | None:
    """Return the lock of HEAD, if the present one has other pins for the same requirements."""
    try:
        head = resolve(project.root, "HEAD")
        lock = lock_at(project, lock_id, head) if head else None
    except (InputError, MachineError):  # The lock can't be read, or there is no git.
        return None
    return lock if lock and lock.inputs == present.inputs and moves(lock, present) else None
