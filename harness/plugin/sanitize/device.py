"""One GPU, as the heaps call it from any thread and at any moment."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from ctypes import byref, c_int, c_size_t, c_ubyte, c_uint64, c_void_p

from ..gpu.driver import Driver

#: Every byte of the guard's memory that is no array holds this, which is NaN in each float type.
FILL = 0xFF
OUT_OF_MEMORY = "CUDA_ERROR_OUT_OF_MEMORY"
_RELAXED_CAPTURE = 2


class Device:
    """A GPU's primary context, which all the array libraries share."""

    def __init__(self, driver: Driver, number: int) -> None:
        self.call, self.lib, self.number = driver.call, driver.lib, number
        self._context = c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", byref(self._context), number)
        # Indexing gives a function of our own, whose argument types we may set.
        self._memset = self.lib["cuMemsetD8Async"]
        self._memset.argtypes = (c_uint64, c_ubyte, c_size_t, c_void_p)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """Make the context current, and keep our calls from spoiling another stream's capture.

        A thread may have no context at all, as the one of PyTorch's backward pass.
        """
        mode = c_int(_RELAXED_CAPTURE)
        self.call("cuCtxPushCurrent_v2", self._context)
        self.lib.cuThreadExchangeStreamCaptureMode(byref(mode))
        try:
            yield
        finally:
            self.lib.cuThreadExchangeStreamCaptureMode(byref(mode))
            self.lib.cuCtxPopCurrent_v2(byref(c_void_p()))

    def is_current(self) -> bool:
        """Say whether this thread's calls go to this GPU."""
        current = c_void_p()
        self.lib.cuCtxGetCurrent(byref(current))
        return current.value == self._context.value

    def is_capturing(self, stream: int) -> bool:
        """Say whether work on a stream would join a graph or spoil one, or else can't be done."""
        status = c_int()
        return bool(self.lib.cuStreamIsCapturing(c_void_p(stream), byref(status)) or status.value)

    def fill(self, ptr: int, size: int, stream: int) -> bool:
        """Have a stream overwrite some memory with `FILL`, and say whether it has accepted that."""
        return not self._memset(ptr, FILL, size, stream)

    def read(self, ptr: int, size: int) -> bytes:
        """Return a copy of some memory."""
        copy = (c_ubyte * size)()
        self.call("cuMemcpyDtoH_v2", copy, c_uint64(ptr), c_size_t(size))
        return bytes(copy)
