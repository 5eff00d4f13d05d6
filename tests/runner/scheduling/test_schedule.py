from hypothesis import given
from hypothesis import strategies as st

from harness.runner.scheduling.schedule import Capacity, Work, long_first, shard_of

durations = st.dictionaries(st.text("abc", min_size=1, max_size=4), st.floats(0, 30), max_size=60)


def test_compiling_kernels_pays_for_workers_and_a_warm_cache_does_not():
    machine = Capacity(cores=16, gpu=True)
    assert 8 <= machine.best_workers(Work(480, 47, startup=1.4)) <= 14
    assert machine.best_workers(Work(480, 0.5, startup=1.4)) == 0


def test_one_long_test_or_one_core_gets_no_workers():
    assert Capacity(16, gpu=False).best_workers(Work(50, 61, longest=60)) == 0
    assert Capacity(1, gpu=False).best_workers(Work(500, 500)) == 0


def test_a_launch_is_not_given_up_for_a_rest_that_is_nearly_done():
    machine = Capacity(cores=16, gpu=True)
    assert machine.more_workers(Work(20, 2, startup=1.5), workers=0) is None
    assert machine.more_workers(Work(2000, 200, startup=1.5), workers=0) == 16


def test_each_workers_first_chunk_starts_with_a_long_test():
    tests = [f"t{i}" for i in range(80)]
    ordered = long_first(tests, {"t77": 5, "t78": 9, "t79": 7}, workers=2)
    assert (ordered[0], ordered[10], ordered[20]) == ("t78", "t79", "t77")


@given(durations, st.integers(0, 8))
def test_ordering_keeps_every_test_once(known, workers):
    assert sorted(long_first(list(known), known, workers)) == sorted(known)


@given(durations, st.integers(1, 6), st.randoms())
def test_shards_are_balanced_and_ignore_the_order_of_collection(known, count, random):
    tests = list(known)
    shards = shard_of(tests, known, count)
    random.shuffle(tests)
    assert shard_of(tests, known, count) == shards
    loads = [sum(known[t] for t in tests if shards[t] == i + 1) for i in range(count)]
    assert max(loads) - min(loads) <= max(known.values(), default=0) + 0.01 * len(tests) + 1e-6
