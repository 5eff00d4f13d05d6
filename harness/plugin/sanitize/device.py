"""One GPU, as the heaps call it from any thread and at any moment."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from ctypes import byref, c_int, c_size_t, c_ubyte, c_uint64, c_void_p

from ..gpu.driver import Driver

#: Every byte of the guard's memory that is no array holds this, which is NaN in each float type.
FILL = 0xFF
OUT_OF_MEMORY = "CUDA_ERROR_OUT_OF_MEMORY"
LEGACY_STREAMS, UNKNOWN_STREAM = (0, 1), -2
_RELAXED_CAPTURE = 2


class Device:
    """A GPU's primary context, which all the array libraries share."""

    def __init__(self, driver: Driver, number: int) -> None:
        self.call, self.lib, self.number = driver.call, driver.lib, number
        self._context = c_void_p()
        self.call("cuInit", 0)
        self._gpus = driver.devices()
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

    def stream_id(self, stream: int) -> int:
        """Return what tells a stream from all others, which its handle does not.

        A new stream may get the handle of one that was destroyed with work pending, and each
        thread's own default stream has the same handle.
        """
        if stream in LEGACY_STREAMS:
            return -1
        found = c_uint64()
        # A driver for CUDA 11 can't say. Then no stream is known to be the same as before.
        if not hasattr(self.lib, "cuStreamGetId"):
            return UNKNOWN_STREAM
        failed = self.lib.cuStreamGetId(c_void_p(stream), byref(found))
        return UNKNOWN_STREAM if failed else found.value

    def peers(self) -> list[int]:
        """Return the other GPUs of this process that can access this one's memory."""
        peers, can = [], c_int()
        for other in self._gpus:
            if other != self.number:
                self.call("cuDeviceCanAccessPeer", byref(can), other, self.number)
                peers += [other] if can.value else []
        return peers

    def fill(self, ptr: int, size: int, stream: int) -> bool:
        """Have a stream overwrite some memory with `FILL`, and say whether it has accepted that."""
        return not self._memset(ptr, FILL, size, stream)

    def read(self, ptr: int, size: int) -> bytes:
        """Return a copy of some memory."""
        copy = (c_ubyte * size)()
        self.call("cuMemcpyDtoH_v2", copy, c_uint64(ptr), c_size_t(size))
        return bytes(copy)
