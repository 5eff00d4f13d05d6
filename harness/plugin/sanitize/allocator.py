"""Serves the libraries' allocations from a heap for each GPU, and counts those that it can't."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable
from types import FrameType
from typing import Any, Union

from ..channel import Sanitize
from ..gpu.driver import CudaError, Driver
from ..places import own_path
from .device import LEGACY_STREAMS, Device
from .findings import Array, Site
from .guard import GuardHeap
from .unpooled import UnpooledHeap

Heap = Union[GuardHeap, UnpooledHeap]

#: The reasons for which an allocation goes unguarded, as reports show them.
CAPTURE, OWN_ALLOCATOR, BUDGET = "graph capture", "a test's own allocator", "past the budget"
#: The MiB that a heap may take. The supervisor sets it for each slot, unless the user has.
BUDGET_VARIABLE = "HARNESS_GUARD_MEMORY"


class Allocator:
    """The one allocator of a process."""

    def __init__(
        self, plan: Sanitize, check_now: Callable[[], None], give_up: Callable[[str], None]
    ) -> None:
        self.plan = plan
        #: Looks for findings in the middle of a test.
        self.check_now = check_now
        #: Ends the process, so that the running test is run again with its library's own pool.
        self.give_up = give_up
        self.guarded = 0
        self.unguarded: Counter[str] = Counter()
        self.heaps: dict[int, Heap] = {}
        #: The heaps from which a library takes what can't be guarded.
        self.other_heaps: list[UnpooledHeap] = []
        #: Each returns how many allocations a library that keeps its own allocator has made.
        self.tallies: list[Callable[[], int]] = []
        #: Under `plan.fence`, one fenced array of each size and site.
        self.fenced: dict[tuple[int, Site], Array] = {}
        #: The process is exiting, or is a forked child, which must not call the driver.
        self.is_closed = False
        self.budget = int(os.environ.get(BUDGET_VARIABLE, 0)) * 2**20
        self._ordinals: dict[tuple[int, Site], int] = {}
        self._own_paths: dict[str, str] = {}
        self._devices: dict[int, Device] = {}
        self._lock = threading.RLock()
        atexit.register(self._close)
        os.register_at_fork(after_in_child=self._close)

    def _close(self) -> None:
        self.is_closed = True

    def allocate(self, size: int, gpu: int, stream: int) -> Array | str:
        """Return a guarded array, or else the reason why the caller must get its own memory."""
        try:
            array = self.plan.reason or self._allocate(size, gpu, stream)
        except CudaError as error:
            array = f"an error of the driver, {error}"
        if isinstance(array, str):
            self.unguarded[array] += 1
        else:
            self.guarded += 1
        return array

    def _allocate(self, size: int, gpu: int, stream: int) -> Array | str:
        if self.is_closed:
            return "the process's exit"
        heap = self.heaps.get(gpu)
        if stream not in LEGACY_STREAMS and self._is_capturing(gpu, stream):
            if heap:
                heap.may_be_capturing = True
            return CAPTURE
        heap, site = heap or self._new_heap(gpu), self._site()
        if self.plan.fence is None:
            return heap.allocate(size, stream, site) or BUDGET
        every, first = self.plan.fence
        is_fenced = self._ordinals.setdefault((size, site), len(self._ordinals)) % every == first
        if is_fenced:
            self.fenced[size, site] = Array(0, size, site)
        return heap.allocate(size, stream, site, is_fenced) or BUDGET

    def free(self, array: Any, gpu: int, stream: int | None) -> None:
        """Take an array back. `stream` is one that follows all work on it, if there is one."""
        if not self.is_closed and (heap := self.heaps.get(gpu)):
            try:  # noqa: SIM105 - This is several times as quick as `suppress`.
                heap.free(array, stream)
            except CudaError:
                pass  # The context is lost, which the next check reports.

    def before_reset(self, gpu: int) -> None:
        """Check a GPU's heap for the last time and drop it, since its context is about to go."""
        self.check_now()
        self._devices.pop(gpu, None)
        if heap := self.heaps.pop(gpu, None):
            with contextlib.suppress(CudaError):
                heap.close()

    def device(self, gpu: int) -> Device:
        """Return a GPU by its number, creating its context if need be."""
        if gpu not in self._devices:
            self._devices[gpu] = Device(Driver(), gpu)
        return self._devices[gpu]

    def _is_capturing(self, gpu: int, stream: int) -> bool:
        device = self.device(gpu)
        if device.is_current():
            return device.is_capturing(stream)
        with device.entered():
            return device.is_capturing(stream)

    def _new_heap(self, gpu: int) -> Heap:
        with self._lock:
            if gpu not in self.heaps:
                device, plan = self.device(gpu), self.plan
                self.heaps[gpu] = (
                    GuardHeap(device, self.budget, plan.alignment)
                    if plan.tool == "guard"
                    else UnpooledHeap(device, self.budget)
                )
            return self.heaps[gpu]

    def _site(self) -> Site:
        """Return the innermost line of the project's own code that is running in this thread."""
        frame: FrameType | None = sys._getframe(3)
        known = self._own_paths
        while frame is not None:
            file = frame.f_code.co_filename
            if (path := known.get(file)) is None:
                path = known[file] = own_path(file)
            if path:
                return path, frame.f_lineno
            frame = frame.f_back
        return "", 0
