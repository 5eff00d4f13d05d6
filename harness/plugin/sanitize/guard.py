"""The guard's heap: each array ends where unmapped memory begins, and all around it is filling.

    unmapped | filling ............ array | unmapped

An access past the end is an illegal address, at no cost. A write before the start, into the few
bytes that alignment leaves at the end, or into a freed array changes the filling, and a scan finds
that. A new array holds the filling too, so a result that depends on it is NaN or plainly wrong.

A block goes round these states:

1. *Live*: a library holds its array.
2. *Freed*: the array's stream refills it, behind the work that may still use it. If no stream can
   safely do so, the block is *deferred*, and is refilled once the GPU is idle.
3. *In a scan*, which its stream runs once enough younger blocks have been freed.
4. *Idle*, once the host has seen that scan end. No work is pending, so any stream may have it.

So in a steady state, an allocation makes no call of the driver, and nothing waits for the GPU.
"""

from __future__ import annotations

import threading
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from ctypes import c_void_p
from typing import Any

from ..gpu.driver import CudaError
from . import findings, scan
from .device import OUT_OF_MEMORY, UNKNOWN_STREAM, Device
from .findings import Site
from .pages import Block, Pages

#: A freed block waits for this many younger ones, and is then scanned in a batch.
QUARANTINE, BATCH = 32, 32
#: With this much memory freed and not yet idle, the heap waits for the GPU instead of growing.
_MAX_WAITING = 2**30
#: An idle block is unmapped after this many checks, unless the heap is small anyway.
_IDLE_CHECKS, _KEPT_BYTES = 32, 2**29
#: In an idle block, only the last array is scanned, with this much before it.
_MARGIN = 4096
_MAX_READ = 2**26


class GuardHeap:
    """The guarded memory of one GPU."""

    def __init__(self, device: Device, budget: int, alignment: int) -> None:
        self.device, self._budget, self._alignment = device, budget, alignment
        #: The bytes that are mapped. They never exceed the budget.
        self.mapped = 0
        #: A stream has captured a graph since the last check, so the GPU must not be waited for.
        self.may_be_capturing = False
        with device.entered():
            self._pages = Pages(device)
            self._spare_scans, self._stream = scan.prepare(device)
        self._lock = threading.RLock()
        self._blocks: set[Block] = set()
        self._idle: defaultdict[int, list[Block]] = defaultdict(list)
        self._freed: defaultdict[int, deque[Block]] = defaultdict(deque)
        self._deferred: deque[Block] = deque()
        self._scans: deque[tuple[scan.Scan, list[Block]]] = deque()
        self._checks = 0
        self._failure: dict[str, Any] | None = None

    def allocate(self, size: int, stream: int, site: Site, is_fenced: bool = True) -> Block | None:
        """Return a block for an array, or None if the budget has no room for it."""
        padded = -(-size // self._alignment) * self._alignment
        if not is_fenced:
            padded += self._pages.fence  # Filling takes the place of the unmapped memory.
        span = self._pages.size if padded <= self._pages.size else self._pages.span_for(padded)
        stream_id = self.device.stream_id(stream)
        with self._lock:
            freed = self._freed[stream_id]
            if len(freed) >= QUARANTINE + BATCH:
                self._start_scan(freed, stream)
            if not (self._idle[span] or self._provide(span)):
                return None
            block = self._idle[span].pop()
            block.ptr, block.size, block.site = block.end - padded, size, site
            block.last_used, block.stream_id = self._checks, stream_id
            return block

    def free(self, block: Block, stream: int | None) -> None:
        """Take a block back. `stream` is one that follows all work on it, if there is one."""
        device = self.device
        if block not in self._blocks:
            return  # It went with a reset of the GPU.
        if stream is None or block.stream_id == UNKNOWN_STREAM:
            self._deferred.append(block)
        elif not device.is_current():
            with device.entered():
                self.free(block, stream)
        elif (
            not device.is_capturing(stream)
            and device.stream_id(stream) == block.stream_id
            and device.fill(block.ptr, block.size, block.filling, stream)
        ):
            self._freed[block.stream_id].append(block)
        else:
            self._deferred.append(block)

    def check(self) -> dict[str, Any] | None:
        """Wait for the GPU, scan every block, and return the failure for the first stray write."""
        with self._lock, self.device.entered():
            self._reclaim(scans_all=True)
            self._checks += 1
            self.may_be_capturing = False
            if self.mapped > _KEPT_BYTES:
                old = [one for one in self._idle_blocks() if self._is_stale(one)]
                self._unmap(old, down_to=_KEPT_BYTES)
            return self._failure

    def close(self) -> None:
        """Unmap every block, since a reset of the GPU would leave them with the process."""
        with self._lock, self.device.entered():
            while self._blocks:
                self._pages.unmap(self._blocks.pop())
            self.mapped = 0

    def unwritten_array(self) -> Block | None:
        """Return a live array, made since the last check, in which a word still holds filling."""
        with self._lock, self.device.entered():
            gone = {*self._idle_blocks(), *self._waiting_blocks()}
            live = [one for one in self._blocks - gone if one.last_used == self._checks]
            for block in sorted(live, key=lambda one: (one.site, one.size), reverse=True):
                word = block.filling.to_bytes(4, "little")
                if block.size <= _MAX_READ and word in self.device.read(block.ptr, block.size):
                    return block
        return None

    def _is_stale(self, block: Block) -> bool:
        return self._checks - block.last_used > _IDLE_CHECKS

    def _idle_blocks(self) -> list[Block]:
        return [block for blocks in self._idle.values() for block in blocks]

    def _waiting_blocks(self) -> list[Block]:
        """Return the blocks that have been freed, and are not yet idle."""
        # Each queue is copied in one step, since any thread may add to it.
        queues = [queue.copy() for queue in (self._deferred, *self._freed.copy().values())]
        return [block for blocks in (*queues, *(one for _, one in self._scans)) for block in blocks]

    def _start_scan(self, freed: deque[Block], stream: int) -> None:
        """Have a stream scan the oldest blocks that it has freed. A spare scan is always kept."""
        with self.device.entered():
            self._collect_scans()
            if len(self._spare_scans) > 1 and not self.device.is_capturing(stream):
                blocks = [freed.popleft() for _ in range(BATCH)]
                self._scans.append((self._spare_scans.pop(), blocks))
                ranges = [(block.base, block.end, block.filling) for block in blocks]
                self._scans[-1][0].start(ranges, _longest(blocks), stream)

    def _collect_scans(self) -> None:
        """Make the blocks of each scan that has ended idle. This does not wait."""
        for _ in range(len(self._scans)):
            finished, blocks = self._scans.popleft()
            if finished.is_done():
                self._spare_scans.append(finished)
                self._note(finished.first_changed(), blocks)
                self._make_idle(blocks)
            else:
                self._scans.append((finished, blocks))

    def _provide(self, span: int) -> bool:
        """Make a block of this span idle, by reuse or by mapping, and say whether that worked."""
        if span > self._budget:
            return False
        with self.device.entered():
            self._collect_scans()
            if not self._idle[span] and not self.may_be_capturing:
                waiting = sum(block.end - block.base for block in self._waiting_blocks())
                if waiting and (waiting >= _MAX_WAITING or self.mapped + span > self._budget):
                    self._reclaim(scans_all=False)
            return bool(self._idle[span]) or self._map(span)

    def _map(self, span: int) -> bool:
        """Add an idle block, in place of other idle ones if the budget calls for that."""
        if self.mapped + span > self._budget:
            idle = self._idle_blocks()
            if self.mapped - sum(one.end - one.base for one in idle) + span > self._budget:
                return False
            self._unmap(idle, down_to=self._budget - span)
        try:
            block = self._pages.map(span)
        except CudaError as error:
            if str(error) == OUT_OF_MEMORY:
                return False
            raise
        self._blocks.add(block)
        self.mapped += span
        self._fill(block, block.base, span)
        self.device.call("cuStreamSynchronize", c_void_p(self._stream))
        self._idle[span].append(block)
        return True

    def _fill(self, block: Block, ptr: int, size: int) -> None:
        """Fill memory on the heap's own stream. A failure would later look like a stray write."""
        if not self.device.fill(ptr, size, block.filling, self._stream):
            raise CudaError("a failed memset")

    def _unmap(self, idle: Iterable[Block], down_to: int) -> None:
        """Unmap some idle blocks, the longest unused first, until the heap is small enough."""
        for block in sorted(idle, key=lambda one: one.last_used):
            if self.mapped <= down_to:
                return
            self._idle[block.end - block.base].remove(block)
            self._blocks.remove(block)
            self.mapped -= block.end - block.base
            self._pages.unmap(block)

    def _reclaim(self, scans_all: bool) -> None:
        """Wait for the GPU, and make each freed block idle. `scans_all` checks the others too."""
        deferred = _drain(self._deferred)
        freed = [block for queue in self._freed.copy().values() for block in _drain(queue)]
        self.device.call("cuCtxSynchronize")
        self._collect_scans()
        for block in deferred:
            self._fill(block, block.ptr, block.size)
        freed += deferred
        ranges = [(block.base, block.end, block.filling) for block in freed]
        scanned = list(self._blocks) if scans_all else freed
        if scans_all:
            idle = self._idle_blocks()
            for block in idle:
                ranges.append((max(block.base, block.ptr - _MARGIN), block.end, block.filling))
            for block in self._blocks.difference(freed, idle):
                ranges.append((block.base, block.ptr, block.filling))
                ranges.append((block.ptr + block.size, block.end, block.filling))
        spare, longest = self._spare_scans[-1], _longest(scanned)
        for at in range(0, len(ranges), scan.MAX_RANGES):
            spare.start(ranges[at : at + scan.MAX_RANGES], longest, self._stream)
            self._note(spare.first_changed(), scanned)
        self._make_idle(freed)

    def _make_idle(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            self._idle[block.end - block.base].append(block)

    def _note(self, changed: int | None, blocks: Iterable[Block]) -> None:
        """Keep the first stray write for the next check to return."""
        if changed is not None and self._failure is None:
            block = next(one for one in blocks if one.base <= changed < one.end)
            self._failure = findings.stray_write(block, changed)


def _drain(queue: deque[Block]) -> list[Block]:
    return [queue.popleft() for _ in range(len(queue))]


def _longest(blocks: Sequence[Block]) -> int:
    return max([block.end - block.base for block in blocks], default=0)
