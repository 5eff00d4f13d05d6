"""What to bisect: the user's wishes, completed from the last red run."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from harness.base.errors import InputError, MachineError
from harness.bisect.ends import End
from harness.locks import moves, parse_lock
from harness.model import LockId, Run, Verdict, minor
from harness.runner import RunRequest, choose_env
from harness.runs import store

_RUNS_TO_LOOK_AT = 20


@dataclass(frozen=True, kw_only=True)
class Settings:
    #: Where the pins of each culprit's two sides will be saved.
    folder: Path
    #: The tests that are known to be red. Without any, the whole suite is run to find them.
    tests: tuple[str, ...] = ()
    repeat: int = 1
    commits: bool = False
    repositories: Mapping[str, str] = field(default_factory=dict)
    whole_suite: bool = False
    fresh: bool = False
    #: For `tests`, being skipped or not collected is the failure.
    must_run: bool = False


def choose_request(candidates: Sequence[RunRequest]) -> tuple[RunRequest, Run | None]:
    """Choose among requests that differ only in their suite, and return the red run behind that.

    The last red run says which suite, Python and CUDA major. Without one, the first suite that can
    run on this machine is taken.
    """
    if run := _last_red_run(candidates):
        env, asked = run.environment, candidates[0]
        # Installed packages are those of one interpreter, so the red run's is the default.
        python = (asked.python or env.interpreter) if asked.use_installed else minor(env.python)
        return replace(asked, suite=env.suite, python=python, cuda=env.cuda), run
    for request in candidates[:-1]:
        with contextlib.suppress(MachineError):
            if request.suite_config.needs_gpu or not request.cuda:
                choose_env(request)
                return request, None
    return candidates[-1], None


def _last_red_run(candidates: Sequence[RunRequest]) -> Run | None:
    """Of the latest run of each lock that fits a request, return the newest that is red."""
    asked, seen = candidates[0], set()
    config = asked.project.config
    suites = config.suites.keys() & {request.suite for request in candidates}
    for run in islice(store.stored_runs(asked.project), _RUNS_TO_LOOK_AT):
        env, lock_id = run.environment, LockId.of(run.environment)
        if asked.use_installed:
            same_python = _may_be_on(run, asked.python)
        else:
            same_python = (
                asked.python in (None, lock_id.python) and lock_id.python in config.pythons
            )
        fits = (
            same_python
            and env.suite in suites
            and asked.cuda in (None, env.cuda)
            and env.use_installed == asked.use_installed
        )
        if fits and (lock_id, env.interpreter) not in seen and red_tests(run):
            return run
        seen.add((lock_id, env.interpreter))
    return None


def _may_be_on(run: Run, python: str | None) -> bool:
    env = run.environment
    if python and os.sep in python:
        return not env.interpreter or Path(env.interpreter) == Path(python).absolute()
    return True


def take_over(
    run: Run | None, bad: End, request: RunRequest, settings: Settings
) -> tuple[RunRequest, Settings]:
    """A red run of the bad end's pins says which tests to run, and how."""
    if run is None or request.pytest_args or not _ran_on(run, bad):
        return request, settings
    timeout = run.timeout if request.timeout is None else request.timeout
    seed = request.seed or run.environment.seed
    in_company = any(result.depends_on_order for result in run.tests)
    return (
        replace(request, pytest_args=run.pytest_args, seed=seed, timeout=timeout),
        replace(settings, tests=red_tests(run), whole_suite=settings.whole_suite or in_company),
    )


def _ran_on(run: Run, end: End) -> bool:
    env = run.environment
    try:
        same = not moves(parse_lock(env.lock_text, "the last run's lock"), end.lock)
    except InputError:
        return False
    # A shard, or a run that was cut short, has seen only some of the regressions.
    is_whole = not (run.shard or run.problems or run.counts[Verdict.MISSING])
    return same and is_whole and end.commit in (None, env.commit)


def red_tests(run: Run) -> tuple[str, ...]:
    """The regressions; without any, the listed tests that now pass."""
    for verdict in (Verdict.REGRESSION, Verdict.FIXED):
        if tests := tuple(result.id for result in run.tests if result.verdict is verdict):
            return tests
    return ()
