"""The same under Numba."""

import numpy as np
from numba import cuda

N = 1000
np.row_stack = np.vstack  # Numba's compiler still asks for a name that NumPy 2.5 has dropped.


@cuda.jit
def fill(x, first, last):
    i = cuda.grid(1) + first
    if i < last:
        x[i] = 2


def filled(first, last, stream=0):
    x = cuda.device_array(N, "float32", stream=stream)
    fill[4, 256, stream](x, first, last)
    return x.copy_to_host(stream=stream)


def test_innocent_streams():
    for stream in [cuda.stream() for _ in range(100)]:
        host = filled(0, N, stream)
        stream.synchronize()
        assert (host == 2).all()


def test_innocent_view_outlives_its_array():
    view = cuda.to_device(np.arange(N))[10:13]
    filled(0, N)
    assert list(view.copy_to_host()) == [10, 11, 12]


def test_guilty_writes_one_past_the_end():
    assert (filled(0, N + 1) == 2).all()


def test_innocent_ipc():
    assert cuda.to_device(np.arange(N)).get_ipc_handle()


def test_guilty_writes_into_the_padding_and_resets_the_gpu():
    x = cuda.device_array(N + 1, "float32")
    fill[4, 256](x, 0, N + 2)
    cuda.close()
