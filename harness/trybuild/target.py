"""What a merge's tests do on its target: which were red already, and which no longer run."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from msgspec import structs

from harness.base.errors import HarnessError, InputError
from harness.base.files import write_atomic
from harness.config import Project
from harness.envs.pixi import pins as pixi_pins
from harness.locks import moves, stored_lock
from harness.model import LockId, Outcome, Result, Run, Verdict, test_ids
from harness.runner import Progress, RunRequest, raise_if_interrupted, run_suite
from harness.runs import facts, report_json, store
from harness.runs.diff import lost_tests
from harness.runs.rerun_commands import bisect_flags
from harness.trybuild.merge import Revision, Scratch

#: This many of the newest stored runs are looked through for one of the target.
_RUNS_TO_LOOK_AT = 20


@dataclass(frozen=True)
class Blame:
    """How the run of a merge compares with its target."""

    #: The red tests that pass on the target, are not there, or fail there in another way.
    broke: tuple[Result, ...] = ()
    already_red: tuple[Result, ...] = ()
    #: The red tests that the target could not run.
    unknown: tuple[Result, ...] = ()
    #: The tests that pass on the target and are skipped or gone, each with what became of it.
    lost: Mapping[str, str] = field(default_factory=dict)
    #: Why the target could not run all that was asked of it, if it could not.
    reason: str = ""
    #: The command that finds the culprit, if the branch moves pins.
    bisect: tuple[str, ...] = ()


@dataclass(frozen=True)
class Comparison:
    """Compares the runs of a merge with what the same suites do on its target."""

    #: The user's project, whose stored runs may include one of the target.
    here: Project
    scratch: Scratch
    target: Revision
    merge: Revision
    merged: Project
    #: The target holds the branch already, so the merge's runs are those of the target.
    is_same_code: bool

    def blame(self, run: Run, request: RunRequest, progress: Progress) -> Blame:
        """Run on the target what it takes to tell what the branch changed in a run."""
        if run.exit_code.is_fault:
            return Blame()
        red = [test for test in run.tests if test.verdict in (Verdict.REGRESSION, Verdict.FIXED)]
        if self.is_same_code:
            return Blame(already_red=tuple(red))
        try:
            base = self.scratch.project("target", self.target)
        except HarnessError as error:
            return Blame(unknown=tuple(red), reason=error.message)
        there = _with_files_in(base, red) if request.suite in base.config.suites else []
        try:
            before = self._run_target(base, run, there, request, progress)
            reason = _why_partial(before)
        except HarnessError as error:
            before, reason = structs.replace(run, tests=()), error.message
        results = {test.id: test for test in before.tests if test.outcome is not Outcome.NOT_RUN}
        unknown = tuple(test for test in there if reason and test.id not in results)
        old = tuple(test for test in there if _is_red_alike(test, results.get(test.id)))
        excused = {test.id for test in (*unknown, *old)}
        broke = tuple(test for test in red if test.id not in excused)
        bisect: tuple[str, ...] = ()
        with contextlib.suppress(InputError):  # The target's lock may be beyond reading.
            bisect = self._bisect_command(base, run) if broke else ()
        return Blame(broke, old, unknown, lost_tests(before, run), reason, bisect)

    def _run_target(
        self,
        base: Project,
        run: Run,
        red: Sequence[Result],
        request: RunRequest,
        progress: Progress,
    ) -> Run:
        """Run as much of the suite as the comparison needs in `base`, which is the target."""
        only = self._enough_to_run(base, run, red) if request.suite in base.config.suites else ()
        if only == ():
            return structs.replace(run, tests=(), problems=())
        progress.say(f"Running {'some tests' if only else request.suite} on {self.target}")
        python = request.python if request.use_installed else LockId.of(run.environment).python
        if base.suite(request.suite).pixi and not request.use_installed:
            python = None  # The target's own pixi.lock decides it.
        again = replace(
            request,
            project=base,
            only=only or (),
            python=python,
            cuda=run.environment.cuda,
            # With `-x`, the first red test would hide the others.
            pytest_args=(*request.pytest_args, "--maxfail=0"),
            check_order=False,
            save_durations=False,
        )
        before = run_suite(again, progress)
        raise_if_interrupted(before)
        if red and not only and not before.tests and not before.exit_code.is_fault:
            # The user's selection may match only new tests. A run of given ids may lack them all.
            only = tuple(test.id for test in red)
            before = run_suite(replace(again, only=only), progress)
            raise_if_interrupted(before)
        for problem in before.problems:
            if problem.exit_code.is_fault:
                raise HarnessError(problem.message)
        if only and not before.problems:  # A given id that did not run is not on the target.
            ran = tuple(test for test in before.tests if test.outcome is not Outcome.NOT_RUN)
            before = structs.replace(before, tests=ran)
        before = structs.replace(before, pytest_args=run.pytest_args)
        if not only and not run.filtered:
            whole = structs.replace(before, filtered=False)
            with contextlib.suppress(HarnessError):  # It would only have saved the next try time.
                write_atomic(self._kept_path(run), report_json.encode(whole))
        return before

    def _enough_to_run(
        self, base: Project, run: Run, red: Sequence[Result]
    ) -> tuple[str, ...] | None:
        """Return the few tests that have to run on the target, or None if all do.

        An earlier run of the target says which tests it has. It never speaks against the branch,
        since it may have had ignored files or variables that the merge's run lacked.
        """
        # Alone, a test that fails only after others would pass, and the branch be blamed.
        if any(test.depends_on_order for test in red):
            return None
        known = next((one for one in self._earlier_runs(run) if self._can_stand_in(one, run)), None)
        if known is None or lost_tests(known, run):
            return None
        skipped = [test for test in known.tests if test.outcome is Outcome.SKIPPED]
        ran = {test.id for test in run.tests if test.outcome is not Outcome.SKIPPED}
        skipped_still = _with_files_in(base, [test for test in skipped if test.id not in ran])
        return tuple(dict.fromkeys(test_ids.scope_of(test.id) for test in (*red, *skipped_still)))

    def _earlier_runs(self, run: Run) -> Iterator[Run]:
        """Yield the last try's run of its target, and then the project's newest runs."""
        with contextlib.suppress(InputError):
            yield from report_json.read_report(self._kept_path(run)).runs
        yield from islice(store.stored_runs(self.here, lambda _: None), _RUNS_TO_LOOK_AT)

    def _kept_path(self, run: Run) -> Path:
        return self.scratch.folder / f"target-{LockId.of(run.environment).name}.json"

    def _can_stand_in(self, earlier: Run, run: Run) -> bool:
        """Say whether a run is a whole one of the target's code, under the merge's conditions."""
        there, here = earlier.environment, run.environment
        is_target = there.commit == self.target.commit and not there.dirty
        is_partial = earlier.filtered or earlier.shard or _why_partial(earlier)
        # The target has its own locks, but installed packages must be the same.
        own = () if here.use_installed else (facts.Kind.PACKAGE, facts.Kind.CUDA_LIBRARY)
        differing = {one.fact for one in facts.differences(there, here) if one.fact.kind not in own}
        return (
            is_target
            and there.changes is not None
            and not is_partial
            and (there.use_installed, earlier.pytest_args) == (here.use_installed, run.pytest_args)
            and differing <= {facts.COMMIT}
        )

    def _bisect_command(self, base: Project, run: Run) -> tuple[str, ...]:
        """Return the command that finds the culprit, or nothing if the branch moves no pins."""
        lock_id = LockId.of(run.environment)
        if not self.merged.suite(lock_id.suite).pixi:
            old, new = stored_lock(base, lock_id), stored_lock(self.merged, lock_id)
        else:
            commits = (self.target.commit, self.merge.commit)
            old, new = (pixi_pins.lock_at(self.here, lock_id.suite, one) for one in commits)
        if not (old and new and moves(old, new)):
            return ()
        ends = ("--good", self.target.commit[:12], "--bad", self.merge.commit[:12])
        flags = ("--suite", lock_id.suite, *bisect_flags(run.environment))
        return ("harness", "bisect", *ends, *flags)


def _with_files_in(project: Project, tests: Sequence[Result]) -> list[Result]:
    return [test for test in tests if (project.root / test_ids.path_of(test.id)).exists()]


def _why_partial(run: Run) -> str:
    """Say why a run lacks the results of some tests that it was to run, or else return ""."""
    if run.problems and (not run.tests or run.counts[Verdict.MISSING]):
        return run.problems[0].message
    return "some tests did not run" if run.counts[Verdict.MISSING] else ""


def _is_red_alike(merged: Result, before: Result | None) -> bool:
    """Say whether a test was red in the same way before. If not, that is the branch's doing."""

    def way(result: Result) -> object:
        failures = {(failure.outcome, failure.raises) for failure in result.failures}
        return result.verdict, failures or result.outcome

    return before is not None and way(merged) == way(before)
