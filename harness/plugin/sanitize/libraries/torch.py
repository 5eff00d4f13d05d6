"""Makes PyTorch take its tensors from our allocator, and so Triton's kernels and extensions too.

PyTorch keeps no figures for an allocator of another's, and can't fall back on its own. So this file
does both: it answers `torch.cuda.memory_allocated` and the like, and it takes what can't be guarded
straight from the driver.
"""

from __future__ import annotations

import ctypes
import os
from collections import Counter, defaultdict
from ctypes import c_int, c_size_t, c_void_p
from typing import Any, NamedTuple

from ...gpu.driver import CudaError
from ..allocator import CAPTURE, OWN_ALLOCATOR, Allocator
from ..findings import Array
from ..unpooled import UnpooledHeap
from . import callbacks

MODULE = "torch"
_ALLOCATE = (c_void_p, c_size_t, c_int, c_void_p)
_FREE = (None, c_void_p, c_size_t, c_int, c_void_p)
#: PyTorch's own allocator rounds each size up to this, and so its figures do.
_ROUNDING = 512
_IN_BYTES = ("allocated_bytes", "reserved_bytes", "active_bytes", "requested_bytes")
_IN_BLOCKS = ("allocation", "segment", "active")
#: These describe the cache of PyTorch's own allocator, and are always 0 for ours.
_OF_THE_CACHE = ("inactive_split", "inactive_split_bytes")
_EVENTS = ("alloc_retries", "ooms", "sync_all_streams", "device_alloc", "device_free")


class _Tensor(NamedTuple):
    array: Array
    #: Why it is not guarded, or "" if it is.
    reason: str


def connect(torch: Any, allocator: Allocator) -> None:
    """Swap PyTorch's allocator for ours, which is possible only before its first use of the GPU."""
    if not hasattr(torch._C, "_cuda_getDeviceCount"):
        return  # This build has no CUDA.
    if allocator.plan.reason:
        allocator.tallies.append(_tally_of(torch))
        return
    memory, native = _Memory(torch, allocator), torch._C
    plugged = native._cuda_customAllocator(
        callbacks.address_of(memory.allocate, *_ALLOCATE),
        callbacks.address_of(callbacks.keeping_exceptions(memory.free), *_FREE),
    )
    plugged.set_record_stream_fn(callbacks.address_of(memory.share, None, c_void_p, c_void_p))
    native._cuda_changeCurrentAllocator(plugged)
    callbacks.exit_when_python_has_shut_down()
    native._cuda_memoryStats = memory.stats
    native._cuda_resetPeakMemoryStats = memory.reset_peaks
    native._cuda_resetAccumulatedMemoryStats = memory.reset_totals
    torch.UntypedStorage._share_cuda_ = lambda *_: allocator.give_up("IPC")
    _pass_on_to_own_allocators(native, memory)


def _tally_of(torch: Any) -> Any:
    """Return a function that gives the number of allocations that PyTorch has made by itself."""
    return lambda: torch.cuda.memory_stats().get("allocation.all.allocated", 0)


def _pass_on_to_own_allocators(native: Any, memory: _Memory) -> None:
    """Let a project install an allocator of its own. PyTorch takes only one, so ours calls it."""
    make, change = native._cuda_customAllocator, native._cuda_changeCurrentAllocator
    made = {}

    def make_and_remember(allocate: int, free: int) -> Any:
        plugged = make(allocate, free)
        made[plugged] = ctypes.CFUNCTYPE(*_ALLOCATE)(allocate), ctypes.CFUNCTYPE(*_FREE)(free)
        return plugged

    def change_or_pass_on(plugged: Any) -> None:
        if plugged in made and not memory.figures:
            memory.own = made[plugged]
        else:
            change(plugged)  # This raises, as it would have without us.

    native._cuda_customAllocator = make_and_remember
    native._cuda_changeCurrentAllocator = change_or_pass_on


class _Memory:
    """PyTorch's memory. Its methods are called from C++, in any thread, and must not raise."""

    def __init__(self, torch: Any, allocator: Allocator) -> None:
        self._torch, self._allocator = torch, allocator
        #: The functions that allocate and free for an allocator of the project's own.
        self.own: tuple[Any, Any] | None = None
        #: For each GPU, its figures by their unit and kind, such as ("bytes", "peak").
        self.figures: defaultdict[int, Counter[tuple[str, str]]] = defaultdict(Counter)
        self._tensors: dict[int, _Tensor] = {}
        #: The tensors that `record_stream` has named.
        self._shared: set[int] = set()
        self._unguarded: dict[int, UnpooledHeap] = {}

    def allocate(self, size: int, gpu: int, stream: int | None) -> int | None:
        if self.own:
            self._allocator.unguarded[OWN_ALLOCATOR] += bool(size)
            return self.own[0](size, gpu, stream)  # type: ignore[no-any-return]
        if not size:
            return None
        answer = self._allocator.allocate(size, gpu, stream or 0)
        reason = answer if isinstance(answer, str) else ""
        array = self._allocate_unguarded(size, gpu, reason) if isinstance(answer, str) else answer
        self._tensors[array.ptr] = _Tensor(array, reason)
        self._count(gpu, size, 1)
        return array.ptr

    def _allocate_unguarded(self, size: int, gpu: int, reason: str) -> Array:
        """Take memory from the driver. We can't raise PyTorch's error for a lack of it."""
        try:
            if gpu not in self._unguarded:
                heap = UnpooledHeap(self._allocator.device(gpu), self._limit(gpu))
                self._allocator.other_heaps.append(self._unguarded.setdefault(gpu, heap))
            self._unguarded[gpu].may_be_capturing |= reason == CAPTURE
            array = self._unguarded[gpu].allocate(size, 0, ("", 0))
        except CudaError:
            array = None
        if array is None:
            self._allocator.give_up("a lack of GPU memory")
        return array or Array()

    def _limit(self, gpu: int) -> int:
        """Return the bytes of the worker's share of a GPU that the guard leaves."""
        total = c_size_t()
        self._allocator.device(gpu).call("cuDeviceTotalMem_v2", ctypes.byref(total), gpu)
        share = float(os.environ.get("HARNESS_GPU_MEMORY_FRACTION", 1))
        return int(total.value * share) - self._allocator.budget

    def free(self, ptr: int | None, size: int, gpu: int, stream: int | None) -> None:
        if self.own:
            self.own[1](ptr, size, gpu, stream)
        if not ptr or self._allocator.is_closed or ptr not in self._tensors:
            return
        array, reason = self._tensors.pop(ptr)
        self._count(gpu, size, -1)
        stream = stream or 0
        if not reason:
            # Any stream but the current one may have been destroyed by now.
            is_current = self._torch._C._cuda_getCurrentRawStream(gpu) == stream
            self._allocator.free(
                array, gpu, stream if is_current and ptr not in self._shared else None
            )
        elif reason != CAPTURE:  # A graph uses its tensors again each time that it is replayed.
            self._unguarded[gpu].free(array, self._torch._C._cuda_getCurrentRawStream(gpu))
        self._shared.discard(ptr)

    def share(self, ptr: int | None, stream: int | None) -> None:
        """Note that another stream than its own uses a tensor."""
        self._shared.add(ptr or 0)

    def _count(self, gpu: int, size: int, sign: int) -> None:
        figures = self.figures[gpu]
        for unit, amount in (("bytes", -(-size // _ROUNDING) * _ROUNDING), ("blocks", 1)):
            figures[unit, "allocated" if sign > 0 else "freed"] += amount
            figures[unit, "current"] = now = figures[unit, "current"] + sign * amount
            if now > figures[unit, "peak"]:
                figures[unit, "peak"] = now

    def stats(self, gpu: int) -> dict[str, Any]:
        """Return the figures behind `torch.cuda.memory_stats`, for an allocator with no cache."""
        figures = self.figures[gpu]
        zero = dict.fromkeys(("current", "peak", "allocated", "freed"), 0)
        stats: dict[str, Any] = {f"num_{event}": 0 for event in _EVENTS}
        stats.update(max_split_size=-1, oversize_allocations=zero, oversize_segments=zero)
        for unit, names in (("bytes", _IN_BYTES), ("blocks", _IN_BLOCKS), ("", _OF_THE_CACHE)):
            totals = {kind: figures[unit, kind] for kind in zero}
            by_pool = {"all": totals, "large_pool": totals, "small_pool": zero}
            stats.update(dict.fromkeys(names, by_pool))
        return stats

    def reset_peaks(self, gpu: int) -> None:
        for unit in ("bytes", "blocks"):
            self.figures[gpu][unit, "peak"] = self.figures[gpu][unit, "current"]

    def reset_totals(self, gpu: int) -> None:
        for unit in ("bytes", "blocks"):
            self.figures[gpu][unit, "allocated"] = self.figures[gpu][unit, "freed"] = 0
