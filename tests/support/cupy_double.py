"""A double of CuPy, on the double of the driver: its allocators, its streams, and arrays of bytes.

As in CuPy, the pool rounds each size up and hands freed blocks out again, which hides stray writes.
"""

import contextlib
import ctypes
import os
import threading
from types import SimpleNamespace

driver = ctypes.CDLL("libcuda.so.1")
driver.double_write.argtypes = (ctypes.c_uint64, ctypes.c_size_t, ctypes.c_int, ctypes.c_void_p)
driver.double_read.argtypes = (ctypes.c_uint64,)
_thread = threading.local()


@contextlib.contextmanager
def _context():
    context = ctypes.c_void_p()
    driver.cuInit(0)
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxPushCurrent_v2(context)
    yield
    driver.cuCtxPopCurrent_v2(ctypes.byref(context))


class BaseMemory:
    device_id = 0


class MemoryPointer:
    def __init__(self, mem, offset):
        self.mem, self.ptr, self.device_id = mem, mem.ptr + offset, mem.device_id


class _Pooled(BaseMemory):
    def __init__(self, pool, ptr, size):
        self.pool, self.ptr, self.size = pool, ptr, size

    def __del__(self):
        self.pool.used -= self.size
        self.pool.free.setdefault(self.size, []).append(self.ptr)


class MemoryPool:
    def __init__(self):
        self.free, self.used, self._next = {}, 0, None

    def malloc(self, size):
        size = -(-size // 512) * 512
        if self._next is None:
            slab, relaxed = ctypes.c_uint64(), ctypes.c_int(2)
            driver.cuThreadExchangeStreamCaptureMode(ctypes.byref(relaxed))
            with _context():
                assert not driver.cuMemAlloc_v2(ctypes.byref(slab), ctypes.c_size_t(2**26))
            driver.cuThreadExchangeStreamCaptureMode(ctypes.byref(relaxed))
            self._next = slab.value + 512
        if not self.free.get(size):
            self.free[size], self._next = [self._next], self._next + size
        self.used += size
        return MemoryPointer(_Pooled(self, self.free[size].pop(), size), 0)

    def used_bytes(self):
        return self.used


class Stream:
    def __init__(self, ptr=None):
        stream = ctypes.c_void_p(ptr)
        if ptr is None:
            with _context():
                assert not driver.cuStreamCreate(ctypes.byref(stream), 1)
        self.ptr, self._handle = stream.value or 0, stream

    def __enter__(self):
        _thread.stream = self
        return self

    def __exit__(self, *_):
        del _thread.stream

    def begin_capture(self):
        assert not driver.cuStreamBeginCapture_v2(self._handle, 0)

    def end_capture(self):
        assert not driver.cuStreamEndCapture(self._handle, None), "the capture was spoilt"


class ndarray:
    def __init__(self, size):
        self.size, self.data = size, cuda.get_allocator()(size)

    def __getitem__(self, index):
        return driver.double_read(self.data.ptr + index)


def empty(size):
    return ndarray(size)


def ones(size):
    array = ndarray(size)
    write(array.data.ptr, size)
    return array


def write(ptr, size=1):
    """Launch a kernel that sets some bytes to 1."""
    driver.double_write(ptr, size, 1, cuda.get_current_stream().ptr)


def report(text):
    """Have the double of compute-sanitizer report something, if this process runs under it."""
    if log := os.environ.get("DOUBLE_SANITIZER_LOG"):
        with open(log, "a") as file:  # noqa: PTH123
            file.write(text)


def get_default_memory_pool():
    return _pool


_pool, _null, _chosen = MemoryPool(), Stream(0), {}
memory = SimpleNamespace(
    _malloc=MemoryPool().malloc,
    set_allocator=lambda allocator: _chosen.update(process=allocator),
    _set_thread_local_allocator=lambda allocator: setattr(_thread, "allocator", allocator),
)
cuda = SimpleNamespace(
    BaseMemory=BaseMemory,
    MemoryPointer=MemoryPointer,
    MemoryPool=MemoryPool,
    Stream=Stream,
    compiler=SimpleNamespace(_compile_module_with_cache=lambda source, options: options),
    get_allocator=lambda: getattr(_thread, "allocator", None) or _chosen["process"],
    get_current_stream=lambda gpu=0: getattr(_thread, "stream", _null),
    memory=memory,
    runtime=SimpleNamespace(ipcGetMemHandle=lambda ptr: b"handle"),
    set_allocator=memory.set_allocator,
)
cuda.set_allocator(_pool.malloc)
