"""Runs a merge's suites on this machine, and reruns what fails on the target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness.base.errors import Exit, InputError, MachineError
from harness.ci.plan import matrix
from harness.config import Project
from harness.locks import moves, stored_lock
from harness.model import LockId, Result, Run, Verdict, test_ids
from harness.runner import Progress, RunRequest, choose_env, raise_if_interrupted, run_suite
from harness.runs.commands import bisect_flags
from harness.trials.checkout import CHECKOUT_VARIABLES
from harness.trybuild.merge import Revision, Scratch


@dataclass(frozen=True)
class Blame:
    """The red tests of a merge, by what the target makes of them."""

    broke: tuple[Result, ...] = ()
    already_red: tuple[Result, ...] = ()
    #: The target could not run them, for this reason.
    unknown: tuple[Result, ...] = ()
    reason: str = ""
    #: The command that finds the culprit, if the branch moves pins.
    bisect: tuple[str, ...] = ()


def suites_in_ci(project: Project) -> list[str]:
    """Return the suites that CI runs, or all of them if it runs none."""
    in_ci = dict.fromkeys(cell.lock_id.suite for cell in matrix(project))
    return list(in_ci or project.config.suites)


def request_for(merged: Project, suite: str, **flags: Any) -> RunRequest:
    """Return the request for one suite of a merge. `--cuda` applies to the GPU suites alone."""
    request = RunRequest(project=merged, suite=suite, variables=CHECKOUT_VARIABLES, **flags)
    return request if request.suite_config.needs_gpu else replace(request, cuda=None)


def why_not_here(request: RunRequest) -> str:
    """Say why this machine has no GPU for a suite. Return "" if it has, or if none is needed."""
    try:
        if request.suite_config.needs_gpu:
            choose_env(request)
    except MachineError as error:
        return error.message
    return ""


@dataclass(frozen=True)
class Comparison:
    scratch: Scratch
    target: Revision
    merge: Revision
    merged: Project

    def blame(self, run: Run, request: RunRequest, progress: Progress) -> Blame:
        red = tuple(t for t in run.tests if t.verdict in (Verdict.REGRESSION, Verdict.FIXED))
        if not red or run.exit_code >= Exit.MACHINE:
            return Blame()
        progress.say(f"Running the red tests on {self.target}")
        try:
            base = self.scratch.project("target", self.target)
            before = self._rerun(base, run, red, request, progress)
        except (InputError, MachineError) as error:
            return Blame(unknown=red, reason=error.message)
        old = tuple(test for test in red if _is_same(test, before.get(test.id)))
        old_ids = {test.id for test in old}
        broke = tuple(test for test in red if test.id not in old_ids)
        return Blame(broke, old, bisect=self._bisect(base, run) if broke else ())

    def _rerun(
        self,
        base: Project,
        run: Run,
        red: Sequence[Result],
        request: RunRequest,
        progress: Progress,
    ) -> dict[str, Result]:
        suite = run.environment.suite
        there = [t.id for t in red if (base.root / test_ids.path_of(t.id)).exists()]
        if not there or suite not in base.config.suites:
            return {}
        # Alone, a test that fails only after others would pass, and the branch be blamed.
        only = () if any(test.depends_on_order for test in red) else tuple(there)
        python = request.python if request.use_installed else LockId.of(run.environment).python
        again = replace(request, project=base, only=only, python=python, cuda=run.environment.cuda)
        before = run_suite(replace(again, diagnose=False, remember=False), progress)
        raise_if_interrupted(before)
        for problem in before.problems:
            if problem.exit_code == Exit.MACHINE or not before.tests:
                raise MachineError(problem.message)
        return {test.id: test for test in before.tests}

    def _bisect(self, base: Project, run: Run) -> tuple[str, ...]:
        lock = LockId.of(run.environment)
        old, new = stored_lock(base, lock), stored_lock(self.merged, lock)
        if not (old and new and moves(old, new)):
            return ()
        ends = ("--good", self.target.commit[:12], "--bad", self.merge.commit[:12])
        return ("harness", "bisect", *ends, "--suite", lock.suite, *bisect_flags(run.environment))


def _is_same(merged: Result, before: Result | None) -> bool:
    """A test that was red, but now fails in another way, is the branch's doing."""

    def way(result: Result) -> object:
        return result.verdict, {(failure.outcome, failure.raises) for failure in result.failures}

    return before is not None and way(merged) == way(before)
