"""Calls the CUDA driver through ctypes, which serves CuPy, PyTorch, JAX and Numba alike."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int, c_uint, c_void_p
from typing import NamedTuple

LIBRARY = "libcuda.so.1"
#: The error for a stream that is being captured into a graph. Until the capture ends, its context
#: can't be synchronised, and much else fails.
CAPTURING = "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"
_CAPTURE_ERRORS = range(900, 909)
_NOT_OUR_CONTEXT = (201, 709)  # The context is invalid, or was destroyed on purpose.

_loaded: Driver | None = None


class CudaError(Exception):
    """A call to the driver failed. The argument is the error's name."""


class ContextState(NamedTuple):
    """Whether this process has a CUDA context, and whether it still works."""

    has_context: bool = False
    #: The name of a sticky error or `CAPTURING`, if the context has either.
    error: str = ""


class Driver:
    """The driver's library. Making one raises `OSError` if that does not load."""

    def __init__(self, mode: int = ctypes.DEFAULT_MODE) -> None:
        self.lib = ctypes.CDLL(LIBRARY, mode)

    def call(self, function: str, *args: object) -> None:
        """Call a function of the driver, and raise `CudaError` if it fails."""
        if code := getattr(self.lib, function)(*args):
            raise CudaError(self.error_name(code))

    def error_name(self, code: int) -> str:
        """Return the name of an error code, such as `CUDA_ERROR_ILLEGAL_ADDRESS`."""
        name = c_char_p()
        self.lib.cuGetErrorName(code, byref(name))
        return name.value.decode() if name.value else f"CUDA_ERROR_{code}"

    def devices(self) -> list[int]:
        """Return the devices' numbers. There are none until this process has initialised CUDA."""
        count = c_int()
        return [] if self.lib.cuDeviceGetCount(byref(count)) else list(range(count.value))

    def is_active(self, device: int) -> bool:
        """Say whether this process has created the device's primary context."""
        active = c_int()
        self.lib.cuDevicePrimaryCtxGetState(device, byref(c_uint()), byref(active))
        return bool(active.value)

    @contextlib.contextmanager
    def primary_context(self, device: int) -> Iterator[None]:
        """Make the device's primary context current for a block, creating it if need be."""
        context = c_void_p()
        self.call("cuDevicePrimaryCtxRetain", byref(context), device)
        try:
            self.call("cuCtxPushCurrent_v2", context)
            try:
                yield
            finally:
                self.lib.cuCtxPopCurrent_v2(byref(c_void_p()))
        finally:
            self.lib.cuDevicePrimaryCtxRelease_v2(device)

    def check_sticky(self) -> None:
        """Raise `CudaError` if the current context has an error that stays after being read."""
        # Synchronising spoils a capture. Asking the null stream does not, and finds most of them.
        if self.lib.cuStreamIsCapturing(None, byref(c_int())) in _CAPTURE_ERRORS:
            raise CudaError(CAPTURING)
        if self.lib.cuCtxSynchronize():
            code = self.lib.cuCtxSynchronize()
            if code in _CAPTURE_ERRORS:
                raise CudaError(CAPTURING)
            if code and code not in _NOT_OUR_CONTEXT:
                raise CudaError(self.error_name(code))


def is_installed() -> bool:
    """Say whether the driver's library loads."""
    try:
        Driver()
    except OSError:
        return False
    return True


def wait() -> None:
    """Wait for this process's contexts, with as few calls as will do, since a clock is running.

    An error is left for the check that follows the test.
    """
    current, count = c_void_p(), c_int()
    if _loaded:
        _loaded.lib.cuCtxGetCurrent(byref(current))
        _loaded.lib.cuDeviceGetCount(byref(count))
    if _loaded and current.value and count.value == 1:
        _loaded.lib.cuCtxSynchronize()
    else:
        synchronize()


def synchronize() -> ContextState:
    """Wait for this process's contexts, and return their state.

    This loads no driver and creates no context.
    """
    global _loaded
    if _loaded is None:
        try:
            _loaded = Driver(os.RTLD_NOLOAD)
        except OSError:
            return ContextState()
    cuda, current = _loaded, c_void_p()
    cuda.lib.cuCtxGetCurrent(byref(current))
    # JAX, and any thread but this one, uses a primary context that is not current here.
    active = [device for device in cuda.devices() if cuda.is_active(device)]
    try:
        if current.value:
            cuda.check_sticky()
        for device in active:
            with cuda.primary_context(device):
                cuda.check_sticky()
    except CudaError as error:
        return ContextState(True, str(error))
    return ContextState(bool(current.value or active))
