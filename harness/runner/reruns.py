"""Runs tests again that have failed, where a second run can tell something.

There are four kinds of rerun:

1. A test that ran out of GPU memory gets a whole GPU, and only that result counts.
2. A test that the sanitizer itself has failed runs with less of it, and only that result counts.
3. With `retries`, a regression runs again, and is flaky if it passes. A sticky error of the
   GPU or a finding is never cleared so, since a stray write is a bug wherever it lands.
4. A few regressions run alone. One that passes is marked as depending on order, and stays red.
"""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from harness.ledger.causes import from_each_cause_in_turn
from harness.model import Gpu, Outcome, Result, test_ids
from harness.runner.executor import Executor, serial_batches
from harness.runner.gpu import health
from harness.runner.launch.protocol import Sanitize
from harness.runner.sanitize.fallback import Fallback, fallback_for, with_own_pools

#: At most this many regressions are rerun alone, to see whether they depend on the order of the
#: tests. That may take a share of the run's time, or a few seconds if that is more.
MAX_ORDER_CHECKS = 8
_ORDER_CHECK_SHARE = 0.2
_ORDER_CHECK_SECONDS = 6.0
_WHOLE_GPU = "It ran out of GPU memory, and was rerun with the GPU to itself."


class Reruns:
    """The reruns of one run."""

    def __init__(self, executor: Executor, sanitize: Sanitize | None) -> None:
        self.executor, self._sanitize = executor, sanitize
        #: The GPUs that a test must have to itself, in its reruns too.
        self.reserved: dict[str, tuple[Gpu, ...]] = {}
        #: The tests whose needs this machine does not meet.
        self.never_run: set[str] = set()
        self._tracker = executor.tracker
        self._out_of_memory: list[str] = []
        self._retried: set[str] = set()
        #: The tests that run with other settings of the sanitizer than the rest.
        self._fallbacks: dict[str, Fallback] = {}
        #: The failures that are held back for such a rerun.
        self._falling_back: list[tuple[Result, Fallback]] = []
        self._has_whole_gpu: set[str] = set()

    def settings_of(self, test: str) -> Sanitize | None:
        """Return the sanitizer's settings with which a test runs."""
        return self._fallbacks[test].settings if test in self._fallbacks else self._sanitize

    def add_or_hold_back(self, result: Result) -> None:
        """Store a result, unless its test lacked GPU memory or the sanitizer has failed it."""
        if not self.holds_back(result):
            fallback = self._fallbacks.get(result.id)
            notes = [_WHOLE_GPU] if result.id in self._has_whole_gpu else []
            notes += [fallback.note] if fallback else []
            known = self._tracker.results.get(result.id)
            if not (known and known.declined_to_run):
                self._tracker.add(replace(result, notes=tuple(notes)) if notes else result)
            elif not result.declined_to_run:  # It had waited for a test that was held back.
                self._tracker.update(replace(result, notes=tuple(notes)))

    def holds_back(self, result: Result) -> bool:
        """Keep a test for a rerun whose result is to count instead, and say whether that was so."""
        test = result.id
        if not (self.executor.gpus and result.failures) or test_ids.is_fixture(test):
            return False
        if result.failures[0].phase == "collect":
            return False
        settings = self.settings_of(test)
        fallback = fallback_for(result, settings)
        if not fallback and health.lacked_gpu_memory(result) and not _is_sticky(result):
            if test not in self._has_whole_gpu and test not in self.reserved:
                self._out_of_memory.append(test)
                return True
            if settings and not settings.reason:
                fallback = with_own_pools(settings, "a lack of GPU memory")
        if fallback:
            self._falling_back.append((result, fallback))
        return bool(fallback)

    def _rerun(
        self,
        tests: list[str],
        on_result: Callable[[Result], None],
        is_experiment: bool = False,
        is_substitute: bool = False,
    ) -> None:
        """Run some tests without xdist, each with its own settings."""
        for settings in dict.fromkeys(map(self.settings_of, tests)):
            alike = [test for test in tests if self.settings_of(test) == settings]
            for batch in serial_batches(alike, self.reserved, on_result, True, settings):
                batch.is_experiment, batch.is_substitute = is_experiment, is_substitute
                self.executor.run_batch(batch)

    def experiment(self, tests: Sequence[str], settings: Sanitize | None) -> dict[str, Result]:
        """Run some tests with these settings, and return their results, which count for nothing."""
        results: list[Result] = []
        for batch in serial_batches(tests, self.reserved, results.append, True, settings):
            batch.is_experiment = True
            if not batch.reserved and not any(test in self.executor.ties for test in batch.waiting):
                # A finding ends its process, so even quick tests gain from workers.
                workers = min(self.executor.most_workers, len(batch.waiting))
                batch.workers = workers if workers > 1 else 0
            self.executor.run_batch(batch)
        return {result.id: result for result in results}

    def rerun_held_back(self) -> None:
        """Give each test that was held back a whole GPU, or less of the sanitizer."""
        while self._out_of_memory or self._falling_back:
            if tests := self._out_of_memory:
                self._out_of_memory = []
                self.executor.progress.say(
                    f"Rerunning {len(tests)} out of GPU memory, with a whole GPU"
                )
                emptiest = max(self.executor.gpus, key=lambda gpu: gpu.free_memory)
                self.reserved.update(dict.fromkeys(tests, (emptiest,)))
                self._has_whole_gpu.update(tests)
                self._rerun(tests, self.add_or_hold_back)
            else:
                self._fall_back()

    def _fall_back(self) -> None:
        """Rerun the tests that the sanitizer has failed, and those that had waited for them."""
        held, self._falling_back = self._falling_back, []
        self.executor.progress.say(f"Rerunning {len(held)} that the sanitizer may have failed")
        tests = []
        for first, fallback in held:
            if fallback.is_guess and first.id not in self._fallbacks and not self._fails(first.id):
                self._tracker.add(first)
                continue
            for test in (first.id, *self._declined_after([first.id])):
                self._fallbacks[test] = fallback
                tests.append(test)
        self.executor.forgive(tests)
        self._rerun(list(dict.fromkeys(tests)), self.add_or_hold_back, is_substitute=True)

    def _fails(self, test: str) -> bool:
        """Say whether a test fails when it runs alone."""
        return any(one.failures for one in self.experiment([test], self._sanitize).values())

    def failed_tests(self) -> list[Result]:
        """Return the regressions of tests, without skips, modules and shared fixtures."""
        tests = set(self._tracker.tests)
        return [
            result for result in self._tracker.regressions if result.id in tests and result.failures
        ]

    def retry(self, times: int) -> None:
        """Rerun the regressions that have not had their retries yet."""
        if not times:
            return
        tests = [result.id for result in self.failed_tests() if result.id not in self._retried]
        self._retried.update(tests)
        for attempt in range(1, times + 1):
            if tests := [test for test in tests if _may_be_retried(self._tracker.results[test])]:
                self.executor.progress.say(f"Retry {attempt}: {len(tests)} in a fresh process")
                self._rerun(tests + self._declined_after(tests), self._add_retry)
                self.rerun_held_back()

    def _declined_after(self, failed: list[str]) -> list[str]:
        """Return the tests that may have declined to run because one of these had failed.

        They follow it in its chain, or in its file, as in pytest's recipe for incremental tests.
        """
        results, is_failed = self._tracker.results, set(failed)
        dependents = set(self.executor.ties.dependents_of(failed))
        files, declined = set(), []
        for test in self._tracker.tests:
            if test in is_failed:
                files.add(test_ids.path_of(test))
            elif (
                (test in dependents or test_ids.path_of(test) in files)
                and test not in self.never_run
                and test in results
                and results[test].declined_to_run
            ):
                declined.append(test)
        return declined

    def _add_retry(self, result: Result) -> None:
        """Replace a failure by a retry that passed, and keep the failure as `retried`."""
        first = self._tracker.results[result.id]
        if first.declined_to_run:
            self.add_or_hold_back(result)  # It had waited for a test that was retried.
        elif result.outcome == Outcome.PASSED:
            self._tracker.update(replace(result, retried=first.failures, output=first.output))
        elif _is_sticky(result):
            self._tracker.update(replace(result, failures=(*result.failures, *first.failures)))

    def check_order_dependence(self) -> None:
        """Rerun some regressions alone, taking one from each cause in turn."""
        suspects = [
            result
            for result in self.failed_tests()
            if _is_worth_rerunning(result)
            and result.id not in self.executor.ran_first
            and result.id not in self.executor.ties
        ]
        chosen = from_each_cause_in_turn(suspects)[:MAX_ORDER_CHECKS]
        clock = self.executor.command.clock
        deadline = clock() + max(_ORDER_CHECK_SECONDS, _ORDER_CHECK_SHARE * clock())
        if chosen:
            self.executor.progress.say("Rerunning regressions alone, to rule out test order")
        for result in chosen:
            if result is chosen[0] or clock() + result.duration < deadline:
                self._rerun([result.id], partial(self._add_order_check, result), is_experiment=True)

    def _add_order_check(self, first: Result, alone: Result) -> None:
        if alone.outcome == Outcome.PASSED:
            self._tracker.results[first.id] = replace(first, depends_on_order=True)


def _is_worth_rerunning(result: Result) -> bool:
    """Say whether a rerun alone could tell anything at a fair price.

    A hang would cost its whole limit again. A stray write on the GPU is the test's own fault, even
    if alone it happens to land in mapped memory.
    """
    return result.outcome != Outcome.TIMEOUT and not _is_sticky(result)


def _may_be_retried(result: Result) -> bool:
    return bool(result.failures) and not _is_sticky(result)


def _is_sticky(result: Result) -> bool:
    """Say whether a test left its CUDA context unusable, or has a finding."""
    return result.has_finding or any(
        failure.outcome == Outcome.CRASHED and failure.raises.startswith("CUDA_ERROR")
        for failure in result.failures
    )
