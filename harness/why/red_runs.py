"""The runs to explain: which they are, what code they tested, and what to compare them with."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from msgspec import structs

from harness.base.changes import read_checkout
from harness.base.errors import Exit, InputError, MachineError
from harness.base.git import is_ancestor, resolve
from harness.base.redact import redact
from harness.base.text import label
from harness.bisect.request import in_order, like
from harness.config import Project
from harness.envs.env import Say
from harness.locks import PinError, stored_lock
from harness.model import Environment, LockId, Problem, Result, Run, Sanitizer, Verdict
from harness.reports.screen import warn
from harness.runner import RunRequest, choose_env, raise_if_interrupted
from harness.runs import store
from harness.runs.merge import merge_runs
from harness.runs.rerun_commands import seeded_args
from harness.trials.trial import BUILD_FAILED, LIBRARY_FAILED, WHOLE_RUN, Trial

#: This many of the newest stored runs are looked through.
RUNS_TO_LOOK_AT = 50


@dataclass(frozen=True, kw_only=True)
class WhyRequest:
    """All that one `harness why` is asked to do. What is None is taken from the red run."""

    project: Project
    folder: Path
    #: If no stored run is of use, these choose a suite, and run it and store the run.
    obvious_suite: Callable[[], str]
    run_now: Callable[[RunRequest], Run]
    #: The RUN of the command line, and the name of one of its runs.
    ref: str | None = None
    pick: str | None = None
    good: str | None = None
    budget: float | None = None
    suite: str | None = None
    python: str | None = None
    cuda: int | None = None
    use_installed: bool = False
    trust_urls: bool = False
    #: Forget the trials of an earlier search that was stopped.
    fresh: bool = False


@dataclass(frozen=True, kw_only=True)
class RedRun:
    """A run to explain."""

    run: Run
    #: Its red results by id, in the order in which they ran.
    red: dict[str, Result]
    #: It was made in this project, so its arguments and pins are the user's own.
    is_trusted: bool = True
    #: The commit to check out for its code. None stands for the working tree.
    commit: str | None = None
    #: Why the trials may not have its very code, and what to do about that.
    other_code: tuple[str, str] | None = None
    #: The other runs of its suite, from the same report or the store, the newest first.
    others: Sequence[Run] = ()


def find_red_runs(request: WhyRequest, say: Say) -> list[RedRun]:
    """Return the red runs that a request means. If no stored run is of use, make one."""
    project = request.project
    stored = list(islice(store.stored_runs(project, warn), RUNS_TO_LOOK_AT))
    if request.ref is not None:
        given = store.load_runs(project, [request.ref])
        chosen = _red_among(given, request)
        return [_red_run(project, run, [*given, *stored], run in stored, say) for run in chosen]
    usable = [run for run in stored if _is_usable(run, request)]
    if red := _last_red(project, usable):
        return [_red_run(project, red, stored, True, say)]
    latest = list(_latest_runs(usable))
    red = next((run for run in latest if _is_red(run)), None)
    if red and not _is_outdated(project, red.environment):
        return [_red_run(project, red, stored, True, say)]
    if not red:  # A run without its suite's sanitizer does not show that the suite is green.
        latest = [run for run in latest if _has_suites_sanitizer(project, run)]
    if latest and not red and _is_up_to_date(project, latest[0]):
        return []
    found = _run_afresh(request, red or next(iter(latest), None), stored, say)
    if red and not found:
        say(f"run {red.id} was red on earlier code; `harness why {red.id}` explains that")
    return found


def _is_usable(run: Run, request: WhyRequest) -> bool:
    is_suite = run.environment.suite in request.project.config.suites
    return is_suite and not run.reproduces and _fits(run, request)


def _has_suites_sanitizer(project: Project, run: Run) -> bool:
    return run.environment.sanitize.includes(project.suite(run.environment.suite).sanitize)


def _last_red(project: Project, newest_first: Sequence[Run]) -> Run | None:
    """Return the newest run if it is a red try, or else the last red one of the present code.

    A later green run of the same code does not explain it. It only makes chance more likely.
    """
    for run in filter(_is_red, newest_first):
        env = run.environment
        if _is_up_to_date(project, run):
            return run
        commit = resolve(project.root, env.commit) if env.commit and is_clean(env) else None
        if run is newest_first[0] and commit and not is_ancestor(project.root, commit, "HEAD"):
            return run
    return None


def _is_red(run: Run) -> bool:
    return run.exit_code in (Exit.CODE, Exit.MACHINE) or bool(run.counts[Verdict.REGRESSION])


def _fits(run: Run, request: WhyRequest) -> bool:
    env = run.environment
    return (
        request.suite in (None, env.suite)
        and request.python in (None, LockId.of(env).python, env.interpreter)
        and request.cuda in (None, env.cuda)
    )


def _latest_runs(newest_first: Sequence[Run]) -> Iterator[Run]:
    """Yield the newest run of each lock and shard.

    A green run of a few tests hides no red one, and nor does a run that lacks its sanitizer.
    """
    seen: dict[object, set[Sanitizer]] = defaultdict(set)
    for run in newest_first:
        env = run.environment
        key = LockId.of(env), env.interpreter, run.shard and run.shard.index
        is_hidden = any(mode.includes(env.sanitize) for mode in seen[key])
        if not is_hidden and (_is_red(run) or not (run.exit_code or run.filtered)):
            seen[key].add(env.sanitize)
            yield run


def _red_among(given: Sequence[Run], request: WhyRequest) -> list[Run]:
    """Return the runs of a report that are not green. Each shard is a run of its own."""
    if len(given) == 1 and not request.pick and (given[0].exit_code or not given[0].shard):
        return [run for run in given if run.exit_code]
    columns = merge_runs(given).columns
    if request.pick and request.pick not in (names := [column.name for column in columns]):
        message = f"the reports have no run '{label(request.pick)}'"
        raise InputError(message, f"use one of: {label(', '.join(names))}")
    columns = tuple(one for one in columns if request.pick in (None, one.name))
    if not (columns := tuple(one for one in columns if _fits(one.run, request))):
        raise InputError("the reports have no such run", "check --suite, --python and --cuda")
    red = []
    for column in columns:
        parts = [part for part in column.parts if part.exit_code]
        # A shard that is missing makes the column red, although each of its parts is green.
        whole = structs.replace(column.run, problems=tuple(map(_as_input, column.run.problems)))
        red += parts or ([whole] if column.run.exit_code else [])
    return red


def _as_input(problem: Problem) -> Problem:
    return structs.replace(problem, exit_code=Exit.INPUT)


def _run_afresh(
    request: WhyRequest,
    last: Run | None,
    stored: Sequence[Run],
    say: Say,
) -> list[RedRun]:
    """Repeat the last run on the present code, or else run the suite that is obvious."""
    if last:
        asked = replace(like(last, request_for(last, request)), known_ids=())
        asked = replace(asked, pytest_args=tuple(seeded_args(last)))
    else:
        asked = RunRequest(
            project=request.project,
            suite=request.suite or request.obvious_suite(),
            python=request.python,
            cuda=request.cuda,
            use_installed=request.use_installed,
        )
    say("no stored run has the present code, so the suite is run first")
    try:
        run = request.run_now(asked)
    except (MachineError, PinError) as error:
        return [_without_tests(asked, error, stored)]
    raise_if_interrupted(run)
    others = [one for one in stored if one.environment.suite == run.environment.suite]
    return [RedRun(run=run, red=_red_results(run), others=others)] if run.exit_code else []


def _without_tests(
    asked: RunRequest, error: MachineError | PinError, stored: Sequence[Run]
) -> RedRun:
    """Return a run that stands for a fault which came before pytest could start."""
    if isinstance(error, MachineError):
        nowhere = Environment(suite=asked.suite, python="")
        run = Run(id="", started="", environment=nowhere, problems=(Problem.of(error),))
        return RedRun(run=run, red={})
    lock_id = choose_env(asked).lock_id
    if not (lock := stored_lock(asked.project, lock_id)):
        raise error
    environment = structs.replace(lock_id.bare_environment(), lock_text=lock.text)
    run = Run(id="", started="", environment=environment)
    others = [one for one in stored if one.environment.suite == lock_id.suite]
    return RedRun(
        run=run, red=Trial.failing_with(BUILD_FAILED, redact(error.cause)).results, others=others
    )


def request_for(run: Run, request: WhyRequest) -> RunRequest:
    """Return the request for a run's suite, in the same kind of environment."""
    env, project = run.environment, request.project
    use_installed = request.use_installed or env.use_installed
    python: str | None = LockId.of(env).python
    if use_installed:
        python = request.python or env.interpreter or python
    elif project.suite(label(env.suite)).pixi:
        python = None  # The lock of each commit decides it.
    return RunRequest(
        project=project,
        suite=label(env.suite),
        python=python,
        cuda=env.cuda,
        use_installed=use_installed,
    )


def _red_run(project: Project, run: Run, known: Sequence[Run], is_own: bool, say: Say) -> RedRun:
    env = run.environment
    if not is_own:  # The path of a stranger's interpreter is not to be run.
        run = structs.replace(run, environment=structs.replace(env, interpreter=None))
    others = {
        one.id: one for one in known if one.environment.suite == env.suite and one.id != run.id
    }
    newest_first = sorted(others.values(), key=lambda one: one.started, reverse=True)
    found = RedRun(run=run, red=_red_results(run), is_trusted=is_own, others=newest_first)
    if _is_working_tree(project, env):
        return found
    commit = resolve(project.root, env.commit) if env.commit else None
    if commit and is_clean(env):
        say(f"run {label(run.id)} tested commit {commit[:12]}, which is checked out in the cache")
        return replace(found, commit=commit)
    again = "run the suite again, and then `harness why`"
    if not env.commit:
        return replace(found, other_code=("No commit records which code the run tested.", again))
    if commit:
        doubt = "The run had uncommitted changes that the working tree may no longer have.", again
    else:
        name = label(env.commit)[:40]
        doubt = f"This clone lacks the run's commit {name[:12]}.", f"run `git fetch origin {name}`"
    say(f"warning: {doubt[0]} The working tree is tried in its place.")
    return replace(found, other_code=doubt)


def _red_results(run: Run) -> dict[str, Result]:
    """Return the red results of a run, with one for pytest as a whole if that failed."""
    if failed := next((problem for problem in run.problems if problem.library), None):
        return Trial.failing_with(LIBRARY_FAILED, failed.message).results
    verdicts = (Verdict.REGRESSION, Verdict.FIXED)
    red = {result.id: result for result in in_order(run) if result.verdict in verdicts}
    if problems := tuple(one for one in run.problems if one.exit_code == Exit.CODE):
        red[WHOLE_RUN] = Trial.of(structs.replace(run, tests=(), problems=problems)).results[
            WHOLE_RUN
        ]
    return red


def code_changes(environment: Environment) -> dict[str, str] | None:
    """Return the digest of each tracked or Python file that a run had changed, if it recorded them.

    Any other new file is taken for something that a run left behind.
    """
    if environment.changes is None:
        return None if environment.dirty else {}
    files = environment.changes.items()
    return {name: one.digest for name, one in files if one.written is None or name.endswith(".py")}


def is_clean(environment: Environment) -> bool:
    """Say whether a run tested just the code of its commit."""
    return bool(environment.commit) and code_changes(environment) == {}


def _is_working_tree(project: Project, environment: Environment) -> bool:
    checkout = read_checkout(project.root)
    changed = (file for file in checkout.changed if file.is_tracked or file.name.endswith(".py"))
    return (
        bool(environment.commit)
        and environment.commit == checkout.commit
        and code_changes(environment) == {file.name: file.digest() for file in changed}
    )


def _is_outdated(project: Project, environment: Environment) -> bool:
    """Say whether the code is known to have changed since a run."""
    is_recorded = environment.commit and code_changes(environment) is not None
    return bool(is_recorded) and not _is_working_tree(project, environment)


def _is_up_to_date(project: Project, run: Run) -> bool:
    """Say whether a run had the present code and lock."""
    env = run.environment
    with contextlib.suppress(InputError):
        lock = stored_lock(project, LockId.of(env))
        return _is_working_tree(project, env) and (not lock or lock.text == env.lock_text)
    return False
