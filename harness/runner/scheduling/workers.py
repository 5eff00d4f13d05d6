"""Chooses the number of workers for a run, and learns from the run for the next."""

import json
from collections.abc import Sequence

from harness.machine.host import usable_cores
from harness.model import Environment, Result
from harness.runner.gpu.kernel_cache import KernelCache
from harness.runner.pytest_args import may_filter
from harness.runner.request import RunRequest
from harness.runner.scheduling import durations, schedule
from harness.runner.scheduling.schedule import Capacity, Work

#: The first test of a process also pays for contexts, lazy imports and shared fixtures.
_WARM_UP_SECONDS = 2.0
#: Each worker must have run tests for this long before their speed is judged.
_ENOUGH_SECONDS = 0.7
#: What a test of an array library takes once its kernels are cached: 1 to 10 ms.
_WARM_GPU_TEST = 0.005


class WorkerTuner:
    """Chooses the number of workers for a run whose user has named none.

    It starts from the last run of the same tests. While a launch goes on it measures the tests, and
    says when a new launch with more workers would finish sooner.
    """

    def __init__(self, request: RunRequest, environment: Environment, kernels: KernelCache) -> None:
        self._project, self._suite = request.project, request.suite
        self._request, self._kernels = request, kernels
        self._capacity = Capacity(usable_cores(), bool(environment.gpus))
        self._stored = durations.load_timings(request.project, self._suite)
        self._selection = json.dumps([request.pytest_args, request.shard, len(request.only)])
        #: The seconds from the start of pytest to the end of collection. The executor sets it.
        self.startup = 0.0
        self.start_launch()

    def first_workers(self) -> int:
        """Return the number of workers for the first launch.

        With nothing to go by it is 0, which `more_workers` corrects within a second of tests.
        """
        is_whole = not self._request.only and not may_filter(self._request.pytest_args)
        if self._kernels.is_cold and is_whole and self._capacity.cores > 1:
            return min(self._capacity.cores, schedule.COLD_WORKERS)
        work = None if self._request.only else self._stored.work.get(self._selection)
        return self._capacity.best_workers(work) if work else 0

    def order(self, tests: list[str], workers: int) -> list[str]:
        """Return the tests in the order in which to give them to xdist."""
        if workers < 2:
            return tests
        known = self._stored.durations or durations.read_committed(self._project).get(
            self._suite, {}
        )
        return schedule.long_first(tests, known, workers)

    def start_launch(self) -> None:
        """Forget what was measured in the previous launch."""
        self._count, self._seconds = 0, 0.0
        self._warmed_up: set[int] = set()

    def observe(self, result: Result) -> None:
        """Measure a result, unless it is a death or its worker's first."""
        if result.worker in self._warmed_up and not result.outcome.ends_process:
            self._count += 1
            self._seconds += result.duration
        self._warmed_up.add(result.worker)

    def more_workers(self, left: int, workers: int) -> int | None:
        """Return a higher number of workers for the `left` tests, or None to go on as it is."""
        if self._seconds < _ENOUGH_SECONDS * max(workers, 1):
            return None
        # Those that are running now will finish in this launch.
        left -= max(workers, 1)
        each = self._seconds / self._count / self._capacity.crowding(workers)
        rest = Work(left, left * each, startup=self.startup)
        return self._capacity.more_workers(rest, workers)

    def save_timings(self, results: Sequence[Result], workers: int, is_complete: bool) -> None:
        """Store this run's durations, and the work that the next run should expect."""
        times = [result.duration for result in results]
        if self._kernels.finish():
            times = [min(time, _WARM_GPU_TEST) for time in times]  # The next run won't compile.
        elif self._capacity.gpu:
            times = [time / self._capacity.crowding(workers) for time in _without_warm_up(results)]
        work = Work(len(times), sum(times), max(times, default=0), self.startup)
        is_typical = is_complete and not self._request.only
        durations.save_timings(
            self._project, self._suite, self._selection, work if is_typical else None, results
        )


def _without_warm_up(results: Sequence[Result]) -> list[float]:
    """Return the durations, less the time that each worker's first test waited for a context.

    Counted as work, that would make many workers look necessary just because there were many.
    """
    first = {one.worker: one for one in sorted(results, key=lambda one: -one.started)}
    return [
        max(0, one.duration - _WARM_UP_SECONDS) if first[one.worker] is one else one.duration
        for one in results
    ]
