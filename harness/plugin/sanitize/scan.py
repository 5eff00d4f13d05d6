"""Checks on the GPU that ranges of memory still hold the guard's filling."""

from __future__ import annotations

from ctypes import addressof, byref, c_size_t, c_uint64, c_void_p
from typing import Any

from .device import FILL, Device

#: The most ranges in one scan, and the most scans that can be under way.
MAX_RANGES, MAX_SCANS = 1024, 24
_THREADS = 512
_PORTABLE_AND_MAPPED, _WITHOUT_TIMING, _NON_BLOCKING = 3, 2, 1
_READ_BYTES = 2**24
# The table has the start and the end of each range, and after them all a flag for each. Each column
# of the grid reads one range, 16 bytes at a time if its start allows, and sets the flag if any bit
# is clear. The table is in the host's memory, which is slow, so one thread reads it for all.
_KERNEL = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry scan(.param .u64 ranges, .param .u64 flags) {
    .shared .align 8 .b64 range[2];
    .reg .pred %p;
    .reg .b32 %column, %thread, %threads, %row, %rows, %byte;
    .reg .b64 %table, %at, %end, %index, %step, %low, %high, %all;
    mov.u32 %column, %ctaid.x;
    mov.u32 %thread, %tid.x;
    setp.ne.u32 %p, %thread, 0;
    @%p bra LOADED;
    ld.param.u64 %table, [ranges];
    mad.wide.u32 %table, %column, 16, %table;
    ld.global.v2.u64 {%at, %end}, [%table];
    st.shared.u64 [range], %at;
    st.shared.u64 [range+8], %end;
LOADED:
    bar.sync 0;
    ld.shared.u64 %at, [range];
    ld.shared.u64 %end, [range+8];
    mov.u32 %threads, %ntid.x;
    mov.u32 %row, %ctaid.y;
    mov.u32 %rows, %nctaid.y;
    cvt.u64.u32 %index, %thread;
    mad.wide.u32 %index, %row, %threads, %index;
    mul.wide.u32 %step, %rows, %threads;
    mov.u64 %all, -1;
    and.b64 %low, %at, 15;
    setp.ne.u64 %p, %low, 0;
    @%p bra BY_BYTES;
    mad.lo.u64 %at, %index, 16, %at;
    shl.b64 %step, %step, 4;
NEXT_WORDS:
    setp.ge.u64 %p, %at, %end;
    @%p bra DONE;
    ld.global.v2.u64 {%low, %high}, [%at];
    and.b64 %all, %all, %low;
    and.b64 %all, %all, %high;
    add.u64 %at, %at, %step;
    bra NEXT_WORDS;
BY_BYTES:
    add.u64 %at, %at, %index;
NEXT_BYTE:
    setp.ge.u64 %p, %at, %end;
    @%p bra DONE;
    ld.global.s8 %byte, [%at];
    cvt.s64.s32 %low, %byte;
    and.b64 %all, %all, %low;
    add.u64 %at, %at, %step;
    bra NEXT_BYTE;
DONE:
    setp.eq.u64 %p, %all, -1;
    @%p ret;
    ld.param.u64 %table, [flags];
    mad.wide.u32 %table, %column, 8, %table;
    mov.u64 %low, 1;
    st.global.u64 [%table], %low;
    ret;
}
"""


class Scan:
    """A table that the kernel reads and answers in, and the event of that kernel's end."""

    def __init__(self, device: Device, function: c_void_p, address: int) -> None:
        self._device, self._function = device, function
        self._bounds = (c_uint64 * (2 * MAX_RANGES)).from_address(address)
        self._flags = (c_uint64 * MAX_RANGES).from_address(address + 16 * MAX_RANGES)
        self._flags[:] = [0] * MAX_RANGES
        self._values = (c_uint64 * 2)(address, addressof(self._flags))
        self._arguments = (c_void_p * 2)(addressof(self._values), addressof(self._values) + 8)
        self._event = c_void_p()
        device.call("cuEventCreate", byref(self._event), _WITHOUT_TIMING)
        self._count = 0

    def start(self, bounds: list[Any], longest: int, stream: int) -> None:
        """Have a stream check ranges, given as start, end, start, end. Each end is 16-aligned."""
        self._count = len(bounds) // 2
        self._bounds[: len(bounds)] = bounds
        grid = (self._count, min(256, max(8, longest >> 20)), 1)
        launch = (*grid, _THREADS, 1, 1, 0, c_void_p(stream), self._arguments, None)
        self._device.call("cuLaunchKernel", self._function, *launch)
        self._device.call("cuEventRecord", self._event, c_void_p(stream))

    def is_done(self) -> bool:
        """Say whether the kernel has ended, without waiting for it."""
        return not self._device.lib.cuEventQuery(self._event)

    def first_changed(self) -> int | None:
        """Wait for the kernel, and return the lowest changed address of the first such range."""
        self._device.call("cuEventSynchronize", self._event)
        flags = self._flags[: self._count]
        if not any(flags):
            return None
        self._flags[: self._count] = [0] * self._count
        start, end = self._bounds[2 * flags.index(1) :][:2]
        for at in range(start, end, _READ_BYTES):
            data = self._device.read(at, min(_READ_BYTES, end - at))
            if rest := data.lstrip(bytes([FILL])):
                return at + len(data) - len(rest)
        return int(start)  # What has changed it has also changed it back.


def prepare(device: Device) -> tuple[list[Scan], int]:
    """Load the kernel, and return the scans and a stream that waits for no other."""
    module, function, tables, stream = c_void_p(), c_void_p(), c_void_p(), c_void_p()
    size = 24 * MAX_RANGES
    device.call("cuModuleLoadData", byref(module), _KERNEL)
    device.call("cuModuleGetFunction", byref(function), module, b"scan")
    device.call("cuMemHostAlloc", byref(tables), c_size_t(size * MAX_SCANS), _PORTABLE_AND_MAPPED)
    device.call("cuStreamCreate", byref(stream), _NON_BLOCKING)
    first = tables.value or 0
    return [Scan(device, function, first + size * at) for at in range(MAX_SCANS)], stream.value or 0
