"""How many workers, in what order, and which shard. Pure functions of durations."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

# Seconds, measured on 16 cores with an H200. Only their rough size matters.
_CONTROLLER_START = 0.4
_CPU_WORKER = 0.08
_GPU_WORKER = 0.35  # contexts are created one at a time
_GPU_CROWDING = 0.1  # how much longer a test takes for each other worker on the GPU
_PYTEST_PER_TEST = 0.0003
_XDIST_PER_TEST = 0.0004
#: A change must promise this much, since the estimates are rough.
_WORTHWHILE = 0.8
_LONG_TEST = 0.5
#: For a test with no stored duration.
_USUAL_TEST = 0.01
COLD_WORKERS = 10


@dataclass(frozen=True)
class Work:
    count: int
    #: In one process.
    seconds: float
    longest: float = 0.0
    #: From the start of pytest to the end of collection.
    startup: float = 0.0


@dataclass(frozen=True)
class Capacity:
    cores: int
    gpu: bool

    def crowding(self, workers: int) -> float:
        """A test's time among so many workers, over its time alone."""
        return 1 + _GPU_CROWDING * max(workers - 1, 0) if self.gpu else 1

    def running_time(self, work: Work, workers: int) -> float:
        seconds = work.seconds * self.crowding(workers) + work.count * _PYTEST_PER_TEST
        if not workers:
            return seconds
        control = work.count * _XDIST_PER_TEST
        return max((seconds + control) / min(workers, self.cores), control, work.longest)

    def total_time(self, work: Work, workers: int) -> float:
        each = _GPU_WORKER if self.gpu else _CPU_WORKER
        start = work.startup + (_CONTROLLER_START + workers * each if workers else 0)
        return start + self.running_time(work, workers)

    def best_workers(self, work: Work) -> int:
        """0 is pytest without xdist."""
        counts = range(2, min(self.cores, work.count) + 1)
        best = min(counts, key=lambda workers: self.total_time(work, workers), default=0)
        return best if self.total_time(work, best) < _WORTHWHILE * self.total_time(work, 0) else 0

    def more_workers(self, rest: Work, workers: int) -> int | None:
        """A count with which a new launch would finish the rest sooner than this one."""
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
    if len(tests) < 2 * workers:  # then it deals them out one by one
        return long + short
    size = max(2, len(tests) // workers // 4)
    # One long test each; the other long ones come next, as workers fall idle.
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
    """The shard of each test, from 1. It depends on the set of tests, not on their order."""
    loads = [(0.0, index) for index in range(1, count + 1)]
    shards = {}
    for negative, test in sorted((-durations.get(test, _USUAL_TEST), test) for test in tests):
        load, index = loads[0]
        heapq.heapreplace(loads, (load + max(-negative, _USUAL_TEST), index))
        shards[test] = index
    return shards
