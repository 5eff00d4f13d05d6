"""What to bisect: the user's flags, completed from the last red run."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from harness.base.errors import InputError, MachineError
from harness.bisect.ends import End
from harness.config.pixi import PIXI_LOCK
from harness.config.suite import BenchSettings
from harness.locks import moves, parse_lock
from harness.model import LockId, Result, Run, Sanitizer, Verdict
from harness.reports.screen import warn
from harness.runner import RunRequest, choose_env
from harness.runs import store
from harness.runs.rerun_commands import seeded_args
from harness.trials.trial import red_tests

_RUNS_TO_LOOK_AT = 20
#: A report may come from anyone, so it gets no more workers than this.
_MAX_WORKERS = 64


@dataclass(frozen=True, kw_only=True)
class BisectRequest:
    """All that one bisection is asked to do."""

    #: The suite, and how each trial runs it.
    run: RunRequest
    good: End
    bad: End
    #: Where the pins of each culprit's two sides will be saved.
    folder: Path

    #: The tests that are known to be red. Without any, the whole suite is run to find them.
    tests: tuple[str, ...] = ()
    #: Count it as a failure if one of `tests` is skipped or not collected.
    must_run: bool = False
    #: Search for what turned the tests red, even if they did not pass before. A bump needs that.
    green_is_good: bool = False
    #: Run all tests in each trial, for a failure that needs the others.
    whole_suite: bool = False
    #: Pins are good only if this many runs pass.
    repeat: int = 1
    #: Search for what made benchmarks slower, by these settings, and not for what broke tests.
    slower: BenchSettings | None = None
    #: Follow a release into the commits of its repository.
    commits: bool = False
    #: The addresses of repositories, by package. They outrank what a package's metadata names.
    repositories: Mapping[str, str] = field(default_factory=dict)
    #: Forget the trials of an interrupted bisection.
    fresh: bool = False


def choose_suite(candidates: Sequence[RunRequest]) -> tuple[RunRequest, Run | None]:
    """Choose among requests that differ only in their suite. Also return the red run behind that.

    The last red run says which suite, Python, CUDA major and sanitizer. Without one, the first
    suite that can run on this machine is taken.
    """
    if run := _last_red_run(candidates):
        env, asked = run.environment, candidates[0]
        # Installed packages are those of one interpreter, so the red run's is the default.
        locked = LockId.of(env).python
        python = (asked.python or env.interpreter) if asked.use_installed else locked
        if asked.project.suite(env.suite).pixi:
            python = asked.python  # The lock of each commit decides it.
        chosen = replace(asked, suite=env.suite, python=python, cuda=env.cuda)
        return replace(chosen, sanitize=env.sanitize), run
    if (mode := candidates[0].sanitize) and mode.tools:
        candidates = [one for one in candidates if one.suite_config.needs_gpu] or candidates
    for request in candidates[:-1]:
        with contextlib.suppress(MachineError):
            if request.suite_config.needs_gpu or not request.cuda:
                choose_env(request)
                return request, None
    return candidates[-1], None


def with_defaults_from(
    red_run: Run | None, request: BisectRequest, seed: int | None = None
) -> BisectRequest:
    """Return the request with the red tests of a run, and with that run's way of running them.

    The run is ignored unless it was a whole run of the bad end, and the user has chosen no tests.
    A `seed` that the user gave outranks the run's.
    """
    if red_run is None or request.run.pytest_args or not _is_whole_run_of(red_run, request.bad):
        return request
    run = replace(
        like(red_run, request.run),
        pytest_args=tuple(seeded_args(red_run)),
        seed=red_run.environment.seed if seed is None else seed,
    )
    whole_suite = request.whole_suite or any(result.depends_on_order for result in red_run.tests)
    return replace(request, run=run, tests=red_tests(in_order(red_run)), whole_suite=whole_suite)


def like(run: Run, request: RunRequest) -> RunRequest:
    """Return the request with a run's seed, ids, sanitizer, and by default workers and timeout."""
    workers = min(max(run.workers, 0), _MAX_WORKERS)
    return replace(
        request,
        workers=workers if request.workers is None else request.workers,
        seed=run.environment.seed,
        sanitize=run.environment.sanitize,
        timeout=max(run.timeout, 0) if request.timeout is None else request.timeout,
        known_ids=(
            *(result.id for result in run.tests),
            *(run.shard.elsewhere if run.shard else ()),
        ),
    )


def in_order(run: Run) -> list[Result]:
    """Return a run's results in the order in which the tests began."""
    return sorted(run.tests, key=lambda result: result.started)


def _last_red_run(candidates: Sequence[RunRequest]) -> Run | None:
    """Of the latest run of each lock that fits a request, return the newest that is red.

    A run is the latest unless a later one had all of its sanitizers.
    """
    asked = candidates[0]
    seen: dict[object, set[Sanitizer]] = defaultdict(set)
    project = asked.project
    suites = project.config.suites.keys() & {request.suite for request in candidates}
    for run in islice(store.stored_runs(asked.project, warn), _RUNS_TO_LOOK_AT):
        env, lock_id = run.environment, LockId.of(run.environment)
        if asked.use_installed:
            same_python = _may_have_used(run, asked.python)
        else:
            is_locked = env.suite in suites and (
                env.lock == PIXI_LOCK or lock_id.python in project.pythons(env.suite)
            )
            same_python = is_locked and asked.python in (None, lock_id.python)
        fits = (
            same_python
            and env.suite in suites
            and asked.cuda in (None, env.cuda)
            and asked.sanitize in (None, env.sanitize)
            and env.use_installed == asked.use_installed
        )
        library_failed = any(problem.library for problem in run.problems)
        if run.exit_code.is_fault and not library_failed:
            continue
        is_red = library_failed or red_tests(run.tests)
        later = seen[lock_id, env.interpreter]
        if fits and is_red and not any(mode.includes(env.sanitize) for mode in later):
            return run
        later.add(env.sanitize)
    return None


def _may_have_used(run: Run, python: str | None) -> bool:
    """Say whether a run may have used this `--python`. Only two differing paths rule that out."""
    env = run.environment
    if python and os.sep in python:
        return not env.interpreter or Path(env.interpreter) == Path(python).absolute()
    return True


def _is_whole_run_of(run: Run, end: End) -> bool:
    env = run.environment
    try:
        same_pins = env.lock_text == end.lock.text or not moves(
            parse_lock(env.lock_text, "the last run's lock"), end.lock
        )
    except InputError:
        return False
    # A shard, or a run that was cut short, has seen only some of the regressions.
    is_whole = not (run.shard or run.problems or run.counts[Verdict.MISSING])
    return same_pins and is_whole and end.commit in (None, env.commit)
