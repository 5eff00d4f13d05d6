"""A heap with no pool, so that compute-sanitizer knows where each array begins and ends."""

from __future__ import annotations

from collections import deque
from ctypes import byref, c_size_t, c_uint64

from ..gpu.driver import CudaError
from .device import OUT_OF_MEMORY, Device
from .findings import Array, Site

#: This many freed arrays are remembered, to say which one a report is about.
_REMEMBERED = 10_000


class UnpooledHeap:
    """Takes each array of one GPU from the driver, and gives it straight back."""

    def __init__(self, device: Device, budget: int) -> None:
        self.device, self._budget = device, budget
        #: The bytes that are taken from the driver.
        self.mapped = 0
        #: A stream has captured a graph since the last check, so the GPU must not be waited for.
        self.may_be_capturing = False
        self._live: set[Array] = set()
        self._freed: deque[Array] = deque(maxlen=_REMEMBERED)
        self._deferred: deque[Array] = deque()

    def allocate(self, size: int, stream: int, site: Site, is_fenced: bool = True) -> Array | None:
        """Return a new array, or None if the budget or the GPU has no room for it."""
        if self.mapped + size > self._budget:
            return None
        ptr = c_uint64()
        try:
            with self.device.entered():
                self.device.call("cuMemAlloc_v2", byref(ptr), c_size_t(size))
        except CudaError as error:
            if str(error) == OUT_OF_MEMORY:
                return None
            raise
        array = Array(ptr.value, size, site)
        self._live.add(array)
        self.mapped += size
        return array

    def free(self, array: Array, stream: int | None) -> None:
        """Give an array back. The driver first waits for all streams, which spoils any capture."""
        if array not in self._live:
            return  # It went with a reset of the GPU.
        with self.device.entered():
            if self.may_be_capturing or self.device.is_capturing(stream or 0):
                self._deferred.append(array)
                return
            self.device.lib.cuMemFree_v2(c_uint64(array.ptr))
        self._freed.append(array)
        self._live.discard(array)
        self.mapped -= array.size

    def check(self) -> None:
        """Free the arrays that had to wait. Finding bugs is left to compute-sanitizer."""
        self.may_be_capturing = False
        for _ in range(len(self._deferred)):
            self.free(self._deferred.popleft(), 0)

    def close(self) -> None:
        """Forget every array, which a reset of the GPU is about to free."""
        self._live.clear()

    def arrays(self) -> list[Array]:
        """Return the live arrays, and then the freed ones with the latest first."""
        return [*self._live.copy(), *reversed(self._freed.copy())]
