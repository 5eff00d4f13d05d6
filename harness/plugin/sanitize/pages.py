"""Maps pages of GPU memory between addresses that stay unmapped."""

from __future__ import annotations

import contextlib
import itertools
from ctypes import Structure, byref, c_int, c_size_t, c_uint64, c_void_p

from .device import Device
from .findings import Array

#: This many pages stay unmapped on each side of a block.
_FENCE_PAGES = 8
_PINNED = _ON_DEVICE = 1
_READ_AND_WRITE = 3


class _Properties(Structure):
    """The driver's `CUmemAllocationProp`."""

    _fields_ = (
        ("type", c_int),
        ("handle_types", c_int),
        ("location_type", c_int),
        ("device", c_int),
        ("windows_only", c_void_p),
        ("flags", c_uint64),
    )


class Block(Array):
    """Mapped pages from `base` to `end`, and the array that they hold or last held."""

    __slots__ = ("base", "end", "filling", "last_used", "stream_id")

    def __init__(self, base: int, end: int, filling: int) -> None:
        super().__init__(end)
        self.base, self.end = base, end
        #: The 4 bytes that are repeated wherever it holds no array's data.
        self.filling = filling
        #: The number of the check that followed its last use.
        self.last_used = 0
        #: The stream that its array was made on.
        self.stream_id = 0


def filling_for(number: int) -> int:
    """Return the filling of a block: 4 bytes that read as NaN in every float type.

    Each block has its own, since a kernel that copies one element too many would otherwise write
    the very bytes that were there. As a float64 it is a signalling NaN, which a kernel's arithmetic
    changes.
    """
    low = 0x7F81 + number % 127 | (number % 2) << 15
    high = 0x7FF0 + number % 7 | (number // 2 % 2) << 15
    return high << 16 | low


class Pages:
    """The pages of one GPU. Its context must be current."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._properties = _Properties(_PINNED, 0, _ON_DEVICE, device.number)
        # Enabling peer access, as the libraries do, has no effect on memory that is mapped so.
        gpus = (device.number, *device.peers())
        grants = [(c_int * 3)(_ON_DEVICE, gpu, _READ_AND_WRITE) for gpu in gpus]
        self._access = (c_int * 3 * len(grants))(*grants)
        size = c_size_t()
        device.call("cuMemGetAllocationGranularity", byref(size), byref(self._properties), 0)
        #: The bytes of one page, which are 2 MiB on today's cards.
        self.size = size.value
        self.fence = _FENCE_PAGES * self.size
        self._numbers = itertools.count()

    def span_for(self, size: int) -> int:
        """Round a size up to whole pages. A large one grows by up to a quarter, to be reused."""
        pages = -(-size // self.size)
        step = 1 << max(0, pages.bit_length() - 3)
        return -(-pages // step) * step * self.size

    def map(self, span: int) -> Block:
        """Return a new block, or raise `CudaError` and keep nothing."""
        call, lib = self._device.call, self._device.lib
        start, memory, zero = c_uint64(), c_uint64(), c_uint64()
        length, reserved = c_size_t(span), c_size_t(span + 2 * self.fence)
        call("cuMemCreate", byref(memory), length, byref(self._properties), zero)
        with contextlib.ExitStack() as always, contextlib.ExitStack() as on_error:
            always.callback(lib.cuMemRelease, memory)  # A mapping keeps its memory alive.
            call("cuMemAddressReserve", byref(start), reserved, zero, zero, zero)
            on_error.callback(lib.cuMemAddressFree, start, reserved)
            base = c_uint64(start.value + self.fence)
            call("cuMemMap", base, length, zero, memory, zero)
            on_error.callback(lib.cuMemUnmap, base, length)
            call("cuMemSetAccess", base, length, self._access, c_size_t(len(self._access)))
            on_error.pop_all()
        return Block(base.value, base.value + span, filling_for(next(self._numbers)))

    def unmap(self, block: Block) -> None:
        """Give a block's memory and addresses back to the driver."""
        span = block.end - block.base
        self._device.call("cuMemUnmap", c_uint64(block.base), c_size_t(span))
        reserved = c_size_t(span + 2 * self.fence)
        self._device.call("cuMemAddressFree", c_uint64(block.base - self.fence), reserved)
