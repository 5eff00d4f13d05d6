"""One GPU, as the heaps call it from any thread and at any moment."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from ctypes import byref, c_int, c_size_t, c_ubyte, c_uint, c_uint64, c_void_p

from ..gpu.driver import Driver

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
        # Indexing gives functions of our own, whose argument types we may set.
        self._set_words, self._set_bytes = self.lib["cuMemsetD32Async"], self.lib["cuMemsetD8Async"]
        self._set_words.argtypes = (c_uint64, c_uint, c_size_t, c_void_p)
        self._set_bytes.argtypes = (c_uint64, c_ubyte, c_size_t, c_void_p)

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

    def fill(self, ptr: int, size: int, word: int, stream: int) -> bool:
        """Have a stream repeat 4 bytes over aligned memory, and say whether it accepted that."""
        failed = size >= 4 and self._set_words(ptr, word, size >> 2, stream)
        for at in range(size & ~3, size):
            failed = failed or self._set_bytes(ptr + at, word >> 8 * (at & 3) & 0xFF, 1, stream)
        return not failed

    def read(self, ptr: int, size: int) -> bytes:
        """Return a copy of some memory."""
        copy = (c_ubyte * size)()
        self.call("cuMemcpyDtoH_v2", copy, c_uint64(ptr), c_size_t(size))
        return bytes(copy)
