"""One bisection, from its request to its result, and the single trial of `--trial`."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace

from msgspec import structs

from harness.base.changes import read_checkout
from harness.base.errors import InputError
from harness.base.git import resolve
from harness.base.text import count
from harness.bisect import advice, ends
from harness.bisect.among_commits import CommitSearch
from harness.bisect.among_pins import PinSearch, Red, tests_of
from harness.bisect.culprits import NOT_COVERED, ResultBuilder
from harness.bisect.oracles.mixer import pins_of
from harness.bisect.oracles.today import Laid, Today
from harness.bisect.request import BisectRequest
from harness.bisect.result import Bisection
from harness.bisect.search.causes import BAD_END_RUNS
from harness.bisect.slower.pair import Pair
from harness.bisect.slower.search import search_slower
from harness.envs.env import Say
from harness.envs.pixi.pins import describe_differing
from harness.locks import Lock, moves
from harness.locks.check import lock_name
from harness.model import Result, Run
from harness.model.test_ids import is_under, path_of
from harness.runner import RunRequest, choose_env
from harness.trials.checkout import Code
from harness.trials.journal import Journal
from harness.trials.runner import TrialRequest, TrialRunner
from harness.trials.selection import Selection
from harness.trials.trial import LIBRARY_FAILED, WHOLE_RUN, Trial, scope_of
from harness.trials.workspace import Workspace, open_workspace


def bisect(request: BisectRequest, say: Say) -> Bisection:
    """Find the culprits between two ends.

    After an interruption or a fault of the machine, the next call reuses the finished trials.
    """
    with open_search(request, say) as (request, runner, commit):
        if request.slower:
            return search_slower(Pair(request, runner, commit))
        found = ResultBuilder(runner, request)
        if request.run.suite_config.pixi:
            _search_commits_alone(request, runner, found)
        else:
            _search_pins_then_commits(request, runner, found, commit)
        return found.bisection


@contextlib.contextmanager
def open_search(
    request: BisectRequest, say: Say
) -> Iterator[tuple[BisectRequest, TrialRunner, str | None]]:
    """Yield the request with ends that can be installed, its runner, and the bad end's commit.

    That commit is None if the working tree has its code. The trials are kept unless the block ends
    without an exception.
    """
    request = replace(request, run=replace(request.run, is_timed=bool(request.slower)))
    with open_workspace(request.run, say) as workspace:
        commit = ends.commit_to_check_out(workspace.project, request.bad)
        good, bad = ends.installable(workspace, commit, request.good, request.bad, say)
        request = replace(request, good=good, bad=bad)
        journal = _open_journal(workspace, request, commit)
        must_run = request.tests if request.must_run else ()
        runner = TrialRunner(workspace, journal, say, must_run=must_run)
        runner.control = lambda: good.lock
        changed = count(len(moves(good.lock, bad.lock)), "pin")
        path = lock_name(workspace.project, workspace.lock_id)
        say(f"{path}: {changed} changed from {good.label} to {bad.label}")
        if (mode := request.run.sanitizer).tools:
            say(f"the trials run with --sanitize {mode}")
        yield request, runner, commit
        journal.discard()


def single_trial(
    request: RunRequest, trial: str, bad: str | None, laid: Laid, say: Say
) -> tuple[Run, list[str]]:
    """Run the tests once, on the pins of `--trial` and the code of `--bad` or else of `--trial`.

    Return the run, and the command that repeats it, without pytest's arguments.
    """
    project, lock_id = request.project, choose_env(request).lock_id
    end = ends.read_end(project, lock_id, trial, "--trial", request.use_installed)
    if bad is not None:
        if request.suite_config.pixi:
            message = "a pixi suite can't run the code of --bad on the pins of --trial"
            raise InputError(message, "leave out --bad: each commit runs on its own pixi.lock")
        code = ends.read_end(project, lock_id, bad, "--bad", request.use_installed)
        end = replace(end, commit=code.commit)
    with open_workspace(request, say) as workspace:
        commit = ends.commit_to_check_out(project, end)
        lock = ends.trial_lock(workspace, commit, end, say)
        run = workspace.run(_with_todays(request, commit, laid) if commit else None, lock)
    # The workspace adds arguments of its own, which the user should not be told to repeat.
    as_asked = structs.replace(run, pytest_args=request.pytest_args)
    todays = "" if laid is Laid.NOTHING else laid.value
    return as_asked, advice.trial_command(workspace, trial, bad, todays)


def _with_todays(request: RunRequest, commit: str, laid: Laid) -> Code:
    """Return a commit with the working tree's version of the tests that the arguments name."""
    if laid is Laid.NOTHING:
        return Code(commit)
    project = request.project
    files = [arg for arg in request.pytest_args if (project.root / path_of(arg)).is_file()]
    if not files:
        raise InputError("--todays needs to know the tests", "name their files or ids after --")
    head = resolve(project.root, "HEAD") or commit
    return Today(project, request.suite, head, True, files).code(commit, laid)


def _open_journal(workspace: Workspace, request: BisectRequest, commit: str | None) -> Journal:
    """Open the journal that only a bisection with the same trials would open."""
    journal = Journal(
        workspace.project,
        workspace.lock_id,
        request.run,
        request.tests,
        workspace.overlay.installed if workspace.overlay else None,
        commit,
        pins_of(request.good.lock),
        pins_of(request.bad.lock),
    )
    if request.fresh:
        journal.discard()
    return journal


def bad_end(commit: str | None, lock: Lock, label: str = "the bad end") -> TrialRequest:
    """Return the request for a trial of a commit, or of the working tree, on a lock."""
    code = Code(commit) if commit else None
    return TrialRequest(code, pins_of(lock), lambda: lock, lambda: label)


def _search_pins_then_commits(
    request: BisectRequest, runner: TrialRunner, found: ResultBuilder, commit: str | None
) -> None:
    """Search among the pins, and then among the commits for the tests that are left."""
    bad, good = bad_end(commit, request.bad.lock), request.good.commit
    pins = PinSearch(request, runner, found, request.good.lock, bad)
    oracle = pins.oracle
    red = _run_ends(
        request, runner, found, bad, lambda: oracle.trial(oracle.ends.good, required=True)
    )
    head = request.bad.commit or resolve(request.run.project.root, "HEAD")
    spans_commits = good and head and good != request.bad.commit
    if oracle.ends.names or not spans_commits:
        left = pins.run(red)
        red = tests_of(left, red)
        for finding in () if spans_commits else left:
            found.add_pins(oracle, finding)
        if red and spans_commits:
            runner.say("the good end's pins fail too, so the commits are tried")
    if red and good and head and spans_commits:
        commits = CommitSearch(request, runner, found, bad, head, red, oracle.ends.names)
        commits.from_good_end(good, red)


def _search_commits_alone(
    request: BisectRequest, runner: TrialRunner, found: ResultBuilder
) -> None:
    """Search among the commits of a pixi suite, whose pins only pixi could mix.

    Even HEAD is checked out. In the working tree it would run in the user's own environment, and
    be blamed for whatever is amiss there.
    """
    root, good = request.run.project.root, request.good.commit
    if differing := describe_differing(request.good.lock, request.bad.lock):
        runner.say(f"{NOT_COVERED}, so it tries the commits. The pins that differ: {differing}")
    head = request.bad.commit or resolve(root, "HEAD")
    if not good or not head:
        message = f"--good must be a git revision. {NOT_COVERED}"
        raise InputError(message, "give one like HEAD~1")
    is_dirty = not request.bad.commit and read_checkout(root).is_dirty
    bad = bad_end(None if is_dirty else head, request.bad.lock)
    good_end = bad_end(good, request.good.lock, f"commit {good[:12]}")
    if red := _run_ends(request, runner, found, bad, lambda: runner.get(good_end, required=True)):
        CommitSearch(request, runner, found, bad, head, red).from_good_end(good, red)


def _run_ends(
    request: BisectRequest,
    runner: TrialRunner,
    found: ResultBuilder,
    bad: TrialRequest,
    good_end: Callable[[], Trial],
) -> Red:
    """Run both ends, select the bad end's red tests for all later trials, and return those.

    A failure may be rare, so the bad end is run again while a test that should be red passes.
    """
    runner.select(Selection(request.tests, whole_suite=request.whole_suite))
    first = runner.get(bad, required=True)
    runner.know(first)
    red: dict[str, Result] = {}
    for attempt in range(max(request.repeat, BAD_END_RUNS)):
        trial = runner.get(bad, attempt, required=True)
        red = {test: trial.results[test] for test in trial.red} | red
        passing = [test for test in request.tests if not is_under(test, red)]
        if WHOLE_RUN in red or (red and not any(map(trial.has_passed, passing))):
            break
        if not red and (good_end().red or not trial.has_passed(*passing)):
            break  # The ends are swapped, or the tests don't run.
    causes = {failure.raises for result in red.values() for failure in result.failures}
    runner.narrow(list(red) or request.tests, check_only=causes == {LIBRARY_FAILED})
    at_good, problem = good_end(), first.input_problem
    # If pytest refuses its input at both ends and no test is red, the input is at fault.
    if problem and at_good.input_problem and not any(map(scope_of, red)):
        raise InputError(problem.message, problem.fix)
    if WHOLE_RUN not in red and (passing or not red):
        found.add_passing_at_bad_end(passing, first, good_end_fails=bool(at_good.red))
    return red
