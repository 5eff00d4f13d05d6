"""What a merge's tests do on its target: which were red already, and which no longer run."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from msgspec import structs

from harness.base.errors import Exit, HarnessError, InputError
from harness.base.files import write_atomic
from harness.base.text import count
from harness.config import Project
from harness.envs.pixi import pins as pixi_pins
from harness.locks import Uninstallable, moves, stored_lock
from harness.model import LockId, Outcome, Result, Run, Verdict, test_ids
from harness.runner import Progress, RunRequest, choose_env, pytest_args
from harness.runs import facts, report_json, store
from harness.runs.diff import lost_tests
from harness.runs.rerun_commands import bisect_flags
from harness.trybuild.alike import is_red_alike
from harness.trybuild.merge import Revision, Scratch
from harness.trybuild.reruns import Cause, Finding, Reruns, run_to_compare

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
    #: The red tests that fail only at times after the merge, and were not seen to on the target.
    flaky: tuple[Result, ...] = ()
    #: What reruns have shown of some of the red tests, by their ids.
    notes: Mapping[str, str] = field(default_factory=dict)
    #: The faults of the merge as a whole that the target lacks, such as a build that fails.
    problems: tuple[str, ...] = ()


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
        if request.suite not in base.config.suites:
            return Blame(broke=tuple(red))
        on_target = _like(run, request, base)
        try:
            before, on_target = self._run_target(run, red, on_target, progress)
            reason = _why_partial(before)
        except HarnessError as error:
            before, reason = structs.replace(run, tests=()), error.message
        results = _counterparts(red, run, before)
        unknown = [test for test in _with_files_in(base, red) if reason and test.id not in results]
        found = {
            test.id: Finding(Cause.TARGET)
            for test in red
            if is_red_alike(test, results.get(test.id))
        }
        same_id = {result.id for result in results.values()} - found.keys()
        if suspects := [test for test in red if test.id in same_id]:
            progress.say(f"Rerunning {count(len(suspects), 'test')} on both sides")
            with contextlib.suppress(HarnessError):  # The two whole runs then decide.
                found |= Reruns(run, _like(run, request, self.merged), on_target).explain(suspects)

        causes: dict[str, Cause | None] = dict.fromkeys(test.id for test in unknown)
        causes |= {test: finding.cause for test, finding in found.items()}
        broke, old, flaky = (
            tuple(test for test in red if causes.get(test.id, Cause.BRANCH) is cause)
            for cause in (Cause.BRANCH, Cause.TARGET, Cause.CHANCE)
        )
        notes = {test: finding.note for test, finding in found.items() if finding.note}
        if run.timeout != base.suite(request.suite).timeout:
            hung = (test.id for test in old if test.outcome is Outcome.TIMEOUT)
            notes |= dict.fromkeys(hung, "under the timeout that the branch sets")
        if not request.sanitize and not base.suite(request.suite).sanitize.includes(
            request.sanitizer
        ):
            seen = (test.id for test in old if _needs_sanitizer(test))
            notes |= dict.fromkeys(seen, "under the sanitizer that the branch sets")
        bisect: tuple[str, ...] = ()
        with contextlib.suppress(InputError):  # The target's lock may be beyond reading.
            bisect = self._bisect_command(base, run) if broke else ()
        return Blame(
            broke=broke,
            already_red=old,
            unknown=tuple(unknown),
            lost=lost_tests(before, run),
            reason=reason,
            bisect=bisect,
            flaky=flaky,
            notes=notes,
            problems=() if before.problems else tuple(one.message for one in run.problems),
        )

    def blame_build(self, error: Uninstallable, request: RunRequest, progress: Progress) -> Blame:
        """Charge the branch with an environment that can't be built, if the target's can be.

        Otherwise the error is raised again.
        """
        if self.is_same_code:
            raise error
        progress.say(f"Building {request.suite} on {self.target}")
        try:
            base = self.scratch.project("target", self.target)
            with choose_env(replace(request, project=base)).open(progress.say):
                return Blame(problems=(error.message,))
        except Uninstallable:
            error.message += f"\n  It can't be built on {self.target} either."
        except HarnessError:
            pass  # The target says nothing, so the merge's own error is all that is known.
        raise error

    def _run_target(
        self, run: Run, red: Sequence[Result], request: RunRequest, progress: Progress
    ) -> tuple[Run, RunRequest]:
        """Run as much of the target's suite as the comparison needs.

        Also return the request, without any seed that the target has refused.
        """
        # A red test is compared only within the whole suite, since others may decide its outcome.
        only = None if red or run.problems else self._enough_to_run(request.project, run)
        if only == ():
            return structs.replace(run, tests=(), problems=()), request
        progress.say(f"Running {'some tests' if only else request.suite} on {self.target}")
        before = run_to_compare(replace(request, only=only or ()), progress)
        said = " ".join(one.message for one in before.problems if one.exit_code == Exit.INPUT)
        if refused := {arg for arg in run.seed_args if arg in said}:  # The branch adds the plugin.
            args = tuple(arg for arg in request.pytest_args if arg not in refused)
            request = replace(request, pytest_args=args)
            before = run_to_compare(replace(request, only=only or ()), progress)
        if not before.tests and (there := _with_files_in(request.project, red)):
            # The user's selection may match only new tests. A run of given ids may lack them all.
            only = tuple(test.id for test in there)
            before = run_to_compare(replace(request, only=only), progress)
        if only and not before.problems:  # A given id that did not run is not on the target.
            ran = tuple(test for test in before.tests if test.outcome is not Outcome.NOT_RUN)
            before = structs.replace(before, tests=ran)
        before = structs.replace(before, pytest_args=run.pytest_args)
        if not only and not run.filtered:
            whole = structs.replace(before, filtered=False)
            with contextlib.suppress(HarnessError):  # It would only have saved the next try time.
                write_atomic(self._kept_path(run), report_json.encode(whole))
        return before, request

    def _enough_to_run(self, base: Project, run: Run) -> tuple[str, ...] | None:
        """Return the few tests that have to run on the target of a green run, or None if all do.

        An earlier run of the target says which tests it has. It never speaks against the branch,
        since it may have had ignored files or variables that the merge's run lacked.
        """
        known = next((one for one in self._earlier_runs(run) if self._can_stand_in(one, run)), None)
        if known is None or lost_tests(known, run):
            return None
        skipped = [test for test in known.tests if test.outcome is Outcome.SKIPPED]
        ran = {test.id for test in run.tests if test.outcome is not Outcome.SKIPPED}
        skipped_still = _with_files_in(base, [test for test in skipped if test.id not in ran])
        return tuple(dict.fromkeys(test_ids.scope_of(test.id) for test in skipped_still))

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


def _needs_sanitizer(result: Result) -> bool:
    return result.only_sanitized or result.has_finding


def _like(run: Run, request: RunRequest, project: Project) -> RunRequest:
    """Return the request that runs a project's suite with a run's settings, such as its seeds."""
    python = request.python if request.use_installed else LockId.of(run.environment).python
    if project.suite(request.suite).pixi and not request.use_installed:
        python = None  # The project's own pixi.lock decides it.
    _, args = pytest_args.split_workers(request.pytest_args)
    return replace(
        request,
        project=project,
        python=python,
        cuda=run.environment.cuda,
        workers=run.workers if run.tests else request.workers,
        timeout=run.timeout,
        sanitize=run.environment.sanitize,
        # With `-x`, the first red test would hide the others.
        pytest_args=(*args, *run.seed_args, "--maxfail=0"),
        check_order=False,
        save_durations=False,
    )


def _counterparts(red: Sequence[Result], run: Run, before: Run) -> dict[str, Result]:
    """Return the target's result for each red test that ran there, by the test's id in the merge.

    A test that the branch has moved to another file is known by its name and its failure.
    """
    results = {test.id: test for test in before.tests if test.outcome is not Outcome.NOT_RUN}
    gone: dict[str, list[Result]] = {}
    for test in results.keys() - {test.id for test in run.tests}:
        gone.setdefault(test_ids.split(test)[1], []).append(results[test])
    found = {}
    for result in red:
        name = test_ids.split(result.id)[1]
        moved = (one for one in gone.get(name, ()) if name and is_red_alike(result, one))
        if counterpart := results.get(result.id) or next(moved, None):
            found[result.id] = counterpart
    return found


def _with_files_in(project: Project, tests: Sequence[Result]) -> list[Result]:
    return [test for test in tests if (project.root / test_ids.path_of(test.id)).exists()]


def _why_partial(run: Run) -> str:
    """Say why a run lacks the results of some tests that it was to run, or else return ""."""
    if run.problems and (not run.tests or run.counts[Verdict.MISSING]):
        return run.problems[0].message
    return "some tests did not run" if run.counts[Verdict.MISSING] else ""
