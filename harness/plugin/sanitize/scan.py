"""Checks on the GPU that ranges of memory still hold the guard's filling."""

from __future__ import annotations

from ctypes import addressof, byref, c_size_t, c_uint64, c_void_p
from itertools import chain

from .device import Device

#: The start and the end of some memory, and its filling. The end is a multiple of 16.
Range = tuple[int, int, int]
#: The most ranges in one scan, and the most scans that can be under way.
MAX_RANGES, MAX_SCANS = 1024, 24
_THREADS = 512
_PORTABLE_AND_MAPPED, _WITHOUT_TIMING, _NON_BLOCKING = 3, 2, 1
_READ_BYTES = 2**22
# The table has the start, the end and the filling of each range, and then a flag for each. A column
# of the grid reads one range, 16 bytes at a time if its start allows, and sets the flag if any bit
# differs. The table is in the host's memory, which is slow, so one thread reads it for all.
_KERNEL = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry scan(.param .u64 ranges, .param .u64 flags) {
    .shared .align 8 .b64 range[3];
    .reg .pred %p;
    .reg .b32 %column, %thread, %threads, %row, %rows, %shift;
    .reg .b64 %table, %at, %end, %index, %step, %low, %high, %filling, %changed;
    mov.u32 %column, %ctaid.x;
    mov.u32 %thread, %tid.x;
    setp.ne.u32 %p, %thread, 0;
    @%p bra LOADED;
    ld.param.u64 %table, [ranges];
    mad.wide.u32 %table, %column, 24, %table;
    ld.global.u64 %at, [%table];
    ld.global.u64 %end, [%table+8];
    ld.global.u64 %filling, [%table+16];
    st.shared.u64 [range], %at;
    st.shared.u64 [range+8], %end;
    st.shared.u64 [range+16], %filling;
LOADED:
    bar.sync 0;
    ld.shared.u64 %at, [range];
    ld.shared.u64 %end, [range+8];
    ld.shared.u64 %filling, [range+16];
    shl.b64 %high, %filling, 32;
    or.b64 %filling, %filling, %high;
    mov.u32 %threads, %ntid.x;
    mov.u32 %row, %ctaid.y;
    mov.u32 %rows, %nctaid.y;
    cvt.u64.u32 %index, %thread;
    mad.wide.u32 %index, %row, %threads, %index;
    mul.wide.u32 %step, %rows, %threads;
    mov.u64 %changed, 0;
    and.b64 %low, %at, 15;
    setp.ne.u64 %p, %low, 0;
    @%p bra BY_BYTES;
    mad.lo.u64 %at, %index, 16, %at;
    shl.b64 %step, %step, 4;
NEXT_WORDS:
    setp.ge.u64 %p, %at, %end;
    @%p bra DONE;
    ld.global.v2.u64 {%low, %high}, [%at];
    xor.b64 %low, %low, %filling;
    xor.b64 %high, %high, %filling;
    or.b64 %changed, %changed, %low;
    or.b64 %changed, %changed, %high;
    add.u64 %at, %at, %step;
    bra NEXT_WORDS;
BY_BYTES:
    add.u64 %at, %at, %index;
NEXT_BYTE:
    setp.ge.u64 %p, %at, %end;
    @%p bra DONE;
    ld.global.u8 %low, [%at];
    cvt.u32.u64 %shift, %at;
    and.b32 %shift, %shift, 3;
    shl.b32 %shift, %shift, 3;
    shr.u64 %high, %filling, %shift;
    xor.b64 %low, %low, %high;
    and.b64 %low, %low, 255;
    or.b64 %changed, %changed, %low;
    add.u64 %at, %at, %step;
    bra NEXT_BYTE;
DONE:
    setp.eq.u64 %p, %changed, 0;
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
        self._ranges = (c_uint64 * (3 * MAX_RANGES)).from_address(address)
        self._flags = (c_uint64 * MAX_RANGES).from_address(address + 24 * MAX_RANGES)
        self._flags[:] = [0] * MAX_RANGES
        self._values = (c_uint64 * 2)(address, addressof(self._flags))
        self._arguments = (c_void_p * 2)(addressof(self._values), addressof(self._values) + 8)
        self._event = c_void_p()
        device.call("cuEventCreate", byref(self._event), _WITHOUT_TIMING)
        self._count = 0

    def start(self, ranges: list[Range], longest: int, stream: int) -> None:
        """Have a stream check some ranges, of which none is longer than `longest`."""
        self._count = len(ranges)
        self._ranges[: 3 * len(ranges)] = list(chain.from_iterable(ranges))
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
        start, end, filling = self._ranges[3 * flags.index(1) :][:3]
        for at in range(start, end, _READ_BYTES):
            data = self._device.read(at, min(_READ_BYTES, end - at))
            whole = (filling.to_bytes(4, "little") * (len(data) // 4 + 2))[at % 4 :][: len(data)]
            if changed := int.from_bytes(data, "little") ^ int.from_bytes(whole, "little"):
                return at + ((changed & -changed).bit_length() - 1) // 8  # Its lowest bit.
        return int(start)  # What has changed it has also changed it back.


def prepare(device: Device) -> tuple[list[Scan], int]:
    """Load the kernel, and return the scans and a stream that waits for no other."""
    module, function, tables, stream = c_void_p(), c_void_p(), c_void_p(), c_void_p()
    size = 32 * MAX_RANGES
    device.call("cuModuleLoadData", byref(module), _KERNEL)
    device.call("cuModuleGetFunction", byref(function), module, b"scan")
    device.call("cuMemHostAlloc", byref(tables), c_size_t(size * MAX_SCANS), _PORTABLE_AND_MAPPED)
    device.call("cuStreamCreate", byref(stream), _NON_BLOCKING)
    first = tables.value or 0
    return [Scan(device, function, first + size * at) for at in range(MAX_SCANS)], stream.value or 0
