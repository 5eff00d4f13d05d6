"""Runs a merge's suites on this machine, and reruns what fails on the target."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base.errors import Exit, InputError, MachineError
from harness.ci.matrix import Matrix
from harness.config import Project
from harness.locks import moves, stored_lock
from harness.model import LockId, Result, Run, Verdict, test_ids
from harness.runner import Progress, RunRequest, choose_env, raise_if_interrupted, run_suite
from harness.runs.rerun_commands import bisect_flags
from harness.trials.checkout import CHECKOUT_VARIABLES
from harness.trybuild.merge import Revision, Scratch, open_scratch


@dataclass(frozen=True, kw_only=True)
class Options:
    """Which suites to run, and how. Apart from `suites`, the fields are those of `RunRequest`."""

    #: With none, it is those that CI runs, less any for which this machine has no GPU.
    suites: tuple[str, ...] = ()
    python: str | None = None
    #: This applies to the GPU suites alone.
    cuda: int | None = None
    workers: int | None = None
    use_installed: bool = False
    pytest_args: tuple[str, ...] = ()


@dataclass(frozen=True)
class Blame:
    """The red tests of a merge, sorted by how they do on the target."""

    #: The tests that pass on the target, are not there, or fail there in another way.
    broke: tuple[Result, ...] = ()
    already_red: tuple[Result, ...] = ()
    #: The tests that the target could not run, and the reason.
    unknown: tuple[Result, ...] = ()
    reason: str = ""
    #: The command that finds the culprit, if the branch moves pins.
    bisect: tuple[str, ...] = ()


@dataclass(frozen=True)
class Answer:
    """What a try on this machine found."""

    #: The blame for each suite that ran.
    blames: Mapping[str, Blame]
    #: The reason for each suite that could not run here.
    left_out: Mapping[str, str]
    exit_code: int


def try_here(
    root: Path,
    branch: Revision,
    target: Revision,
    options: Options,
    open_progress: Callable[[], AbstractContextManager[Progress]],
    report: Callable[[str, Run], int],
) -> Answer:
    """Merge a branch into its target, run the suites, and tell what the branch broke.

    `report` gets each suite's name and run as soon as it ends, and returns the run's exit code.
    """
    with open_scratch(root) as scratch:
        merge = Revision("the merge", scratch.merge(branch, target, []))
        merged = scratch.project("merge", merge)
        requests, left_out = _choose_suites(merged, options)
        comparison = _Comparison(scratch, target, merge, merged)
        blames, codes = {}, []
        for request in requests:
            with open_progress() as progress:
                run = run_suite(request, progress)
            codes.append(report(request.suite, run))
            raise_if_interrupted(run)
            with open_progress() as progress:
                blames[request.suite] = comparison.blame(run, request, progress)
    return Answer(blames, left_out, max(codes))


def _choose_suites(merged: Project, options: Options) -> tuple[list[RunRequest], dict[str, str]]:
    """Return a request for each suite to run, and the reason for each that is left out."""
    suites = dict.fromkeys(options.suites or _suites_in_ci(merged))
    requests = [_request_for(merged, suite, options) for suite in suites]
    if options.suites:
        # A suite that the user named is never left out: if it can't run here, that is an error.
        return requests, {}
    left_out = {request.suite: why for request in requests if (why := _why_not_here(request))}
    if len(left_out) == len(requests):
        raise MachineError(f"no suite can run here: {left_out[requests[0].suite]}", "use --push")
    return [request for request in requests if request.suite not in left_out], left_out


def _suites_in_ci(project: Project) -> list[str]:
    """Return the suites that CI runs, or all of them if it runs none."""
    lock_ids = Matrix(project, project.config.gitlab).lock_ids()
    return [lock_id.suite for lock_id in lock_ids] or list(project.config.suites)


def _request_for(merged: Project, suite: str, options: Options) -> RunRequest:
    return RunRequest(
        project=merged,
        suite=suite,
        python=options.python,
        cuda=options.cuda if merged.suite(suite).needs_gpu else None,
        workers=options.workers,
        use_installed=options.use_installed,
        pytest_args=options.pytest_args,
        variables=CHECKOUT_VARIABLES,
    )


def _why_not_here(request: RunRequest) -> str:
    """Say why this machine has no GPU for a suite. Return "" if it has, or if none is needed."""
    try:
        if request.suite_config.needs_gpu:
            choose_env(request)
    except MachineError as error:
        return error.message
    return ""


@dataclass(frozen=True)
class _Comparison:
    """Compares the runs of a merge with what the same tests do on its target."""

    scratch: Scratch
    target: Revision
    merge: Revision
    merged: Project

    def blame(self, run: Run, request: RunRequest, progress: Progress) -> Blame:
        """Run the red tests of a run on the target, and sort them by how they do there."""
        red_verdicts = (Verdict.REGRESSION, Verdict.FIXED)
        red = tuple(test for test in run.tests if test.verdict in red_verdicts)
        if not red or run.exit_code >= Exit.MACHINE:
            return Blame()
        progress.say(f"Running the red tests on {self.target}")
        try:
            base = self.scratch.project("target", self.target)
            before = self._rerun(base, run, red, request, progress)
        except (InputError, MachineError) as error:
            return Blame(unknown=red, reason=error.message)
        old = tuple(test for test in red if _is_red_alike(test, before.get(test.id)))
        old_ids = {test.id for test in old}
        broke = tuple(test for test in red if test.id not in old_ids)
        return Blame(broke, old, bisect=self._bisect_command(base, run) if broke else ())

    def _rerun(
        self,
        base: Project,
        run: Run,
        red: Sequence[Result],
        request: RunRequest,
        progress: Progress,
    ) -> dict[str, Result]:
        """Return the results, by id, of running the red tests in `base`, which is the target."""
        suite = run.environment.suite
        there = [test.id for test in red if (base.root / test_ids.path_of(test.id)).exists()]
        if not there or suite not in base.config.suites:
            return {}
        # Alone, a test that fails only after others would pass, and the branch be blamed.
        only = () if any(test.depends_on_order for test in red) else tuple(there)
        python = request.python if request.use_installed else LockId.of(run.environment).python
        again = replace(request, project=base, only=only, python=python, cuda=run.environment.cuda)
        before = run_suite(replace(again, check_order=False, save_durations=False), progress)
        raise_if_interrupted(before)
        for problem in before.problems:
            if problem.exit_code == Exit.MACHINE or not before.tests:
                raise MachineError(problem.message)
        return {test.id: test for test in before.tests}

    def _bisect_command(self, base: Project, run: Run) -> tuple[str, ...]:
        """Return the command that finds the culprit, or nothing if the branch moves no pins."""
        lock_id = LockId.of(run.environment)
        old, new = stored_lock(base, lock_id), stored_lock(self.merged, lock_id)
        if not (old and new and moves(old, new)):
            return ()
        ends = ("--good", self.target.commit[:12], "--bad", self.merge.commit[:12])
        flags = ("--suite", lock_id.suite, *bisect_flags(run.environment))
        return ("harness", "bisect", *ends, *flags)


def _is_red_alike(merged: Result, before: Result | None) -> bool:
    """Say whether a test was red in the same way before. If not, that is the branch's doing."""

    def way(result: Result) -> object:
        return result.verdict, {(failure.outcome, failure.raises) for failure in result.failures}

    return before is not None and way(merged) == way(before)
