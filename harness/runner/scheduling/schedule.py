"""Computes the number of workers, the order and the shards, as pure functions of durations."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

# Seconds, measured on 16 cores with an H200. Only their rough size matters.
_CONTROLLER_START = 0.4
_CPU_WORKER = 0.08
_GPU_WORKER = 0.35  # Contexts are created one at a time.
_GPU_CROWDING = 0.1  # A test takes this share longer for each other worker on the GPU.
_PYTEST_PER_TEST = 0.0003
_XDIST_PER_TEST = 0.0004
#: More workers must cut the estimated time to this share of it, since the estimates are rough.
_WORTHWHILE = 0.8
_LONG_TEST = 0.5
#: The seconds assumed for a test with no stored duration.
_USUAL_TEST = 0.01
#: The number of workers for a run that has all its kernels to compile.
COLD_WORKERS = 10


@dataclass(frozen=True)
class Work:
    """The size of a set of tests."""

    count: int
    #: The time that they take in one process.
    seconds: float
    longest: float = 0.0
    #: The time from the start of pytest to the end of collection.
    startup: float = 0.0


@dataclass(frozen=True)
class Capacity:
    """A model of how long work takes on this machine.

    Workers divide the tests' time among the cores. Against that, each takes time to start, xdist
    adds a little to each test, and workers on one GPU slow one another.
    """

    cores: int
    gpu: bool

    def crowding(self, workers: int) -> float:
        """Return how many times longer a test takes among so many workers than alone."""
        return 1 + _GPU_CROWDING * max(workers - 1, 0) if self.gpu else 1

    def running_time(self, work: Work, workers: int) -> float:
        """Estimate the seconds that the work takes once pytest has started."""
        seconds = work.seconds * self.crowding(workers) + work.count * _PYTEST_PER_TEST
        if not workers:
            return seconds
        control = work.count * _XDIST_PER_TEST
        return max((seconds + control) / min(workers, self.cores), control, work.longest)

    def total_time(self, work: Work, workers: int) -> float:
        """Estimate the seconds that the work takes, with the start of pytest and its workers."""
        each = _GPU_WORKER if self.gpu else _CPU_WORKER
        start = work.startup + (_CONTROLLER_START + workers * each if workers else 0)
        return start + self.running_time(work, workers)

    def best_workers(self, work: Work) -> int:
        """Return the quickest number of workers, or 0 if xdist would not gain enough."""
        counts = range(2, min(self.cores, work.count) + 1)
        best = min(counts, key=lambda workers: self.total_time(work, workers), default=0)
        return best if self.total_time(work, best) < _WORTHWHILE * self.total_time(work, 0) else 0

    def more_workers(self, rest: Work, workers: int) -> int | None:
        """Return a higher number of workers if a new launch with it would pay, else None."""
        best = self.best_workers(rest)
        pays = self.total_time(rest, best) < _WORTHWHILE * self.running_time(rest, workers)
        return best if best > workers and pays else None


def long_first(tests: Sequence[str], durations: Mapping[str, float], workers: int) -> list[str]:
    """Give each worker its long tests at the start, and leave the others in their order.

    xdist begins by handing each worker one run of consecutive tests. A plain sort would give all
    the long ones to the first worker.
    """
    share = sum(durations.get(test, 0) for test in tests) / max(workers, 1)
    long = [test for test in tests if durations.get(test, 0) >= max(_LONG_TEST, share / 10)]
    if workers < 2 or not long:
        return list(tests)
    long.sort(key=lambda test: -durations[test])
    is_long = set(long)
    short = [test for test in tests if test not in is_long]
    if len(tests) < 2 * workers:  # xdist deals so few tests out one by one.
        return long + short
    size = max(2, len(tests) // workers // 4)
    # Each worker starts with one long test. The other long ones come next, as workers fall idle.
    heads, later = long[:workers], long[workers:]
    fill = short + later[::-1]
    first = [
        test
        for i, head in enumerate(heads)
        for test in (head, *fill[i * (size - 1) : (i + 1) * (size - 1)])
    ]
    placed = set(first)
    return first + [test for test in later + short if test not in placed]


def shard_of(tests: Sequence[str], durations: Mapping[str, float], count: int) -> dict[str, int]:
    """Return the shard of each test, from 1. The order of `tests` makes no difference.

    The tests are dealt out longest first, each to the shard that has the least work so far.
    """
    loads = [(0.0, index) for index in range(1, count + 1)]
    shards = {}
    for negative, test in sorted((-durations.get(test, _USUAL_TEST), test) for test in tests):
        load, index = loads[0]
        heapq.heapreplace(loads, (load + max(-negative, _USUAL_TEST), index))
        shards[test] = index
    return shards
