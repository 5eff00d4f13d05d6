"""What the stored runs say together: since when tests fail, which flip, and which got slower.

The runs are read one at a time, newest first, so that a long history is never in memory at once.
Each test has one timeline for each lock and sanitizer that it ran with, and the answers are read
from those.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from harness.base.errors import Exit
from harness.model import Environment, Outcome, Result, Run, Verdict, test_ids
from harness.runs.facts import facts_of, gpu_names, lock_and_mode
from harness.runs.same_code import digests, has_tracked_changes

#: A test is slower if its last pass took this many times its usual time, and this much longer.
SLOWER_FACTOR, SLOWER_SECONDS = 2.0, 0.1
#: The usual time is the median of this many passes before the last.
USUAL_PASSES = 20

#: The name of a lock, like `cpu-3.12`, with the sanitizer if there is one, and the id of a test.
LockAndTest = tuple[str, str]


@dataclass(frozen=True)
class RunSummary:
    """A run without its tests, and what those added up to."""

    run: Run
    counts: Counter[Verdict]
    exit_code: Exit


@dataclass(frozen=True)
class Failing:
    """A test whose latest result is a regression."""

    lock_name: str
    test: str
    #: The first of the failures that last until now, and the pass before it.
    since: Run
    last_pass: Run | None
    failures: int


@dataclass(frozen=True)
class Flip:
    """A test that both passed and failed while nothing that is recorded changed."""

    lock_name: str
    test: str
    passes: int
    failures: int
    #: False if the code may have changed between the runs.
    certain: bool


@dataclass(frozen=True)
class Slower:
    """A test whose last pass took much longer than usual. The times are in seconds."""

    lock_name: str
    test: str
    usual: float
    last: float


@dataclass(frozen=True)
class History:
    """All that `harness history` shows. Runs and results are listed newest first."""

    runs: list[RunSummary]
    failing: list[Failing]
    flips: list[Flip]
    slower: list[Slower]
    #: The results of the chosen tests. It is empty unless tests were chosen.
    results: dict[LockAndTest, list[tuple[Run, Result]]]


def read_history(newest_first: Iterable[Run], is_chosen: Callable[[str], bool] | None) -> History:
    """Return the history of all tests, or of those whose ids `is_chosen` accepts."""
    runs: list[RunSummary] = []
    timelines = _Timelines()
    chosen_results = defaultdict(list)
    for run in newest_first:
        summary = RunSummary(replace(run, tests=(), shard=None), run.counts, run.exit_code)
        results: Iterable[Result] = run.tests
        if is_chosen:
            lock_name = lock_and_mode(run.environment)
            results = [result for result in results if is_chosen(result.id)]
            for result in results:
                chosen_results[lock_name, result.id].append((summary.run, result))
        if summary.exit_code.is_fault:
            results = ()  # A fault of the machine or the harness says nothing about a test.
        is_whole = not (
            run.filtered or run.shard or run.problems or summary.counts[Verdict.MISSING]
        )
        timelines.add(summary.run, results, is_whole)
        runs.append(summary)
    return History(
        runs,
        list(timelines.failing()),
        list(timelines.flips()),
        sorted(timelines.slower(), key=lambda slower: slower.usual - slower.last),
        dict(chosen_results),
    )


def id_matcher(pattern: str) -> Callable[[str], bool]:
    """Return a function that says whether a test's id contains `pattern`, where * is any text.

    A pattern like `file::test_add` must end where a name ends, so that it leaves out
    `file::test_add_at`.
    """
    parts = pattern.split("*")

    def contains(test: str) -> bool:
        position = 0
        for part in parts:
            if (position := test.find(part, position)) < 0:
                return False
            position += len(part)
        return True

    def ends_a_name(test: str) -> bool:
        return pattern in test and any(
            name.endswith(pattern) for name in (test_ids.function_of(test), *test_ids.owners(test))
        )

    is_partial = test_ids.is_path(pattern) or len(parts) > 1 or pattern.endswith(("[", ":"))
    return contains if is_partial else ends_a_name


class _Attempt(NamedTuple):
    """A pass or a failure in one run. All tests of a run share its two, to save memory."""

    run: Run
    failed: bool
    #: Two runs have the same number if their facts and their timeouts are the same.
    conditions: int


@dataclass(slots=True)
class _Timeline:
    """What one test did on one lock, newest first."""

    #: Its latest result is a regression, and the test still exists.
    is_failing: bool
    #: A pass after a retry is both a pass and a failure.
    attempts: list[_Attempt] = field(default_factory=list)
    #: The times of its passes on the GPUs of the lock's newest run.
    durations: list[float] = field(default_factory=list)


class _Timelines:
    """The timeline of each test on each lock. Runs must be added newest first."""

    def __init__(self) -> None:
        self._timelines: dict[LockAndTest, _Timeline] = {}
        self._conditions: dict[object, int] = {}
        self._newest_gpus: dict[str, str] = {}
        #: The locks that had a run of the whole suite. A test that only older runs have is gone.
        self._ran_whole: set[str] = set()

    def add(self, run: Run, results: Iterable[Result], is_whole: bool) -> None:
        """Add the passes and failures of a run. `is_whole` says that it ran its whole suite."""
        lock_name, gpus = lock_and_mode(run.environment), gpu_names(run.environment)
        has_same_gpus = self._newest_gpus.setdefault(lock_name, gpus) == gpus
        new_tests_exist = lock_name not in self._ran_whole
        if is_whole:
            self._ran_whole.add(lock_name)
        # Runs with changes are compared by `_flip`, since tests may write to untracked files.
        env = replace(run.environment, dirty=has_tracked_changes(run.environment), changes=None)
        recorded = frozenset(facts_of(env).items()), run.timeout
        conditions = self._conditions.setdefault(recorded, len(self._conditions))
        a_pass, a_failure = _Attempt(run, False, conditions), _Attempt(run, True, conditions)
        for result in results:
            passed = result.outcome is Outcome.PASSED
            if not (passed or result.outcome.is_failure or result.verdict is Verdict.REGRESSION):
                continue
            key = lock_name, result.id
            if (timeline := self._timelines.get(key)) is None:
                is_failing = new_tests_exist and result.verdict is Verdict.REGRESSION
                timeline = self._timelines[key] = _Timeline(is_failing)
            timeline.attempts.append(a_pass if passed else a_failure)
            if passed and result.retried:
                timeline.attempts.append(a_failure)
            elif passed and has_same_gpus and len(timeline.durations) <= USUAL_PASSES:
                timeline.durations.append(result.duration)

    def failing(self) -> Iterator[Failing]:
        """Yield each test whose latest result is a regression."""
        for key, timeline in self._timelines.items():
            if timeline.is_failing:
                attempts = timeline.attempts
                failures = len(list(takewhile(lambda attempt: attempt.failed, attempts)))
                last_pass = attempts[failures].run if failures < len(attempts) else None
                yield Failing(*key, attempts[failures - 1].run, last_pass, failures)

    def flips(self) -> Iterator[Flip]:
        """Yield each test that flips, with the conditions under which the evidence is best."""
        for key, timeline in self._timelines.items():
            if len({attempt.failed for attempt in timeline.attempts}) < 2:
                continue
            by_conditions = defaultdict(list)
            for attempt in timeline.attempts:
                by_conditions[attempt.conditions].append(attempt)
            if flips := [flip for same in by_conditions.values() if (flip := _flip(key, same))]:
                yield max(flips, key=lambda flip: (flip.certain, flip.failures))

    def slower(self) -> Iterator[Slower]:
        """Yield each test whose last pass was much slower than those before it."""
        for key, timeline in self._timelines.items():
            if len(timeline.durations) > 1 and (last := timeline.durations[0]) >= SLOWER_SECONDS:
                usual = median(timeline.durations[1:])
                if last >= max(usual * SLOWER_FACTOR, usual + SLOWER_SECONDS):
                    yield Slower(*key, usual, last)


def _flip(key: LockAndTest, attempts: list[_Attempt]) -> Flip | None:
    """Return the flip that a test's attempts under the same conditions show, if any.

    Where the code may have changed, a single change of outcome is most likely a bug or its fix,
    so it takes two.
    """
    codes = {_code_of(attempt.run.environment) for attempt in attempts}
    retried = any(newer.run is older.run for newer, older in pairwise(attempts))
    certain = retried or (len(codes) == 1 and None not in codes)
    changes = sum(newer.failed != older.failed for newer, older in pairwise(attempts))
    if changes < (1 if certain else 2):
        return None
    failures = sum(attempt.failed for attempt in attempts)
    return Flip(*key, len(attempts) - failures, failures, certain)


def _code_of(environment: Environment) -> frozenset[tuple[str, str]] | None:
    """Return what tells a run's code from other code of its commit, or None if that is unknown."""
    if not environment.commit or (environment.dirty and environment.changes is None):
        return None
    return frozenset(digests(environment).items())
