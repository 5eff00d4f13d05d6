"""One benchmark for each kind of work that an array library does, for `harness bench`.

Each checks its result, so a plain run is a test too. The arrays are large enough to keep a GPU
busy, except in the one benchmark that is about the cost of a launch.
"""

import numpy as np
import pytest

SIZE = 2**24
SIDE = 2048


@pytest.fixture
def ones(xp):
    return xp.ones(SIZE, "float32")


@pytest.fixture
def shuffled(xp):
    """Return the numbers below a sixteenth of `SIZE`, which an odd factor puts in another order."""
    count = SIZE // 16
    return (xp.arange(count) * 40_503 % count).astype("float32")


def test_launch(xp, benchmark):
    few = xp.ones(8, "float32")
    assert float(benchmark(xp.add, few, few)[-1]) == 2


def test_elementwise(xp, benchmark, ones):
    assert float(benchmark(xp.add, ones, ones)[-1]) == 2


def test_reduction(xp, benchmark, ones):
    assert float(benchmark(xp.sum, ones)) == SIZE


def test_scan(xp, benchmark, ones):
    assert float(benchmark(xp.cumsum, ones)[-1]) == SIZE


def test_sort(xp, benchmark, shuffled):
    assert bool((benchmark(xp.sort, shuffled) == xp.arange(shuffled.size)).all())


def test_matmul(xp, benchmark):
    square = xp.ones((SIDE, SIDE), "float32")
    assert float(benchmark(xp.matmul, square, square)[-1, -1]) == SIDE


def test_fft(xp, benchmark):
    signal = xp.ones(SIDE * SIDE, "complex64")
    assert complex(benchmark(xp.fft.fft, signal)[0]) == signal.size


def test_transfer_to_the_device(xp, benchmark):
    host = np.ones(SIZE // 4, "float32")
    assert float(benchmark(xp.array, host)[-1]) == 1


def test_transfer_to_the_host(xp, benchmark, ones):
    fetch = getattr(xp, "asnumpy", np.array)
    assert benchmark(fetch, ones[: SIZE // 4])[-1] == 1
