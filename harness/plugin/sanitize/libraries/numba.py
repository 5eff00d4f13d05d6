"""Makes Numba take its device arrays from our allocator."""

from __future__ import annotations

import weakref
from ctypes import c_void_p
from typing import Any

from ..allocator import OWN_ALLOCATOR, Allocator
from . import after_import

MODULE = "numba.cuda.cudadrv.driver"


def connect(driver: Any, allocator: Allocator) -> None:
    """Serve the allocations of each context that has Numba's own memory manager."""
    own_memalloc, own_external_stream = (
        driver.Context.memalloc,
        driver.Context.create_external_stream,
    )
    own_reset = driver.Device.reset
    # Numba's streams all block the default one, so that follows all work on an array. A stream of
    # another library may not.
    follows_all: int | None = 0

    def create_external_stream(context: Any, ptr: int) -> Any:
        nonlocal follows_all
        follows_all = None
        return own_external_stream(context, ptr)

    def memalloc(context: Any, bytesize: int) -> Any:
        if type(context.memory_manager) is not driver.NumbaCUDAMemoryManager:
            allocator.unguarded[OWN_ALLOCATOR] += 1
            return own_memalloc(context, bytesize)
        gpu = int(context.device.id)
        array = allocator.allocate(int(bytesize), gpu, 0) if bytesize > 0 else ""
        if isinstance(array, str):
            return own_memalloc(context, bytesize)

        def free() -> None:
            allocator.free(array, gpu, None if context.deallocations.is_disabled else follows_all)

        pointer = c_void_p(array.ptr)
        if getattr(driver, "USE_NV_BINDING", False):
            pointer = driver.binding.CUdeviceptr(array.ptr)
        return driver.MemoryPointer(weakref.proxy(context), pointer, bytesize, finalizer=free)

    def reset(device: Any) -> None:
        allocator.before_reset(int(device.id))
        own_reset(device)

    driver.Context.memalloc = memalloc
    driver.Context.create_external_stream = create_external_stream
    if not allocator.plan.reason:
        driver.Context.get_ipc_handle = lambda *_: allocator.give_up("IPC")
        driver.Device.reset = reset
    if allocator.plan.wrapper:
        after_import("numba.cuda.dispatcher", _add_line_information)


def _add_line_information(dispatcher: Any) -> None:
    """Have each kernel compiled with its lines, for which Numba has no variable."""
    build = dispatcher._Kernel.__init__

    def with_lines(kernel: Any, *args: Any, **options: Any) -> None:
        build(kernel, *args, **{**options, "lineinfo": not options.get("debug")})

    dispatcher._Kernel.__init__ = with_lines
