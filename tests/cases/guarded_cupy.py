"""Correct CuPy code that an allocator could disturb. None of it may be red under a sanitizer."""

from concurrent.futures import ThreadPoolExecutor

import cupy as cp
import pytest

SIZES = (1, 3, 17, 1001, 300_001)


def chain(n):
    x = cp.arange(n, dtype="float64")
    for _ in range(60):
        x = (x + 1) * 2 / 2
    return x


@pytest.mark.parametrize("kind", [{}, {"non_blocking": True}, {"ptds": True}], ids=str)
def test_streams_in_threads(kind):
    def work(n):
        with cp.cuda.Stream(**kind):
            return float(chain(n)[-1])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, SIZES * 2)) == [n + 59 for n in SIZES * 2]


def test_an_array_is_freed_behind_a_slow_kernel_of_another_stream():
    stream = cp.cuda.Stream(non_blocking=True)
    with stream:
        x = cp.ones((2048, 2048), "float32")
        for _ in range(4):
            y = x @ x
    del x
    chain(1001)
    stream.synchronize()
    assert (y == 2048).all()


def test_an_empty_array_goes_straight_to_another_stream():
    stream = cp.cuda.Stream(non_blocking=True)
    for _ in range(200):
        out = cp.empty(1001, "float32")
        with stream:
            out.fill(3)
            assert float(out.sum()) == 3003


def test_a_graph_allocates_and_is_replayed():
    x, stream = cp.ones(1001, "float32"), cp.cuda.Stream(non_blocking=True)
    (x + 1) * 2
    cp.cuda.Device().synchronize()
    with stream:
        stream.begin_capture()
        y = (x + 1) * 2
        graph = stream.end_capture()
        graph.launch()
        graph.launch()
        assert (y == 4).all()


def test_ipc():
    x = cp.ones(1001)
    assert len(cp.cuda.runtime.ipcGetMemHandle(x.data.ptr)) == 64


def test_own_pool_and_the_default_pools_figures():
    with cp.cuda.using_allocator(cp.cuda.MemoryPool().malloc):
        assert cp.ones(5).sum() == 5
    pool = cp.get_default_memory_pool()
    before, x = pool.used_bytes(), cp.ones(1024, "uint8")
    assert pool.used_bytes() == before + x.nbytes


@pytest.mark.parametrize("n", [3, 17, 129])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_libraries_on_odd_sizes(n, dtype):
    import cupyx.scipy.sparse

    a = cp.eye(n, dtype=dtype) * 2
    assert cp.allclose(cp.linalg.inv(a) @ a, cp.eye(n))
    assert cp.allclose(cp.linalg.svd(a)[1], 2)
    assert cp.allclose(cp.fft.ifft2(cp.fft.fft2(a)), a, atol=1e-5)
    sparse = cupyx.scipy.sparse.csr_matrix(a)
    assert cp.allclose((sparse @ sparse).tocsc().toarray(), a * 2)


def test_a_large_array():
    assert int(cp.ones(2**28 + 1, "uint8").sum()) == 2**28 + 1
