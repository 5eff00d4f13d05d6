"""Makes CuPy take its arrays from our allocator.

Each array also holds a block of the default pool, which is never touched. So the pool's limit, its
figures and its hooks all work as ever, and with them slots, peak memory and the leak check. That
block is also what an array gets if it can't be guarded.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..allocator import OWN_ALLOCATOR, Allocator

MODULE = "cupy"
Malloc = Callable[[int], Any]


class _StandIn:
    """An allocator that equals the one that it replaces, for code that asks which is in use."""

    def __init__(self, replaced: Malloc, malloc: Malloc) -> None:
        self._replaced, self._malloc = replaced, malloc

    def __call__(self, size: int) -> Any:
        return self._malloc(size)

    def __eq__(self, other: object) -> bool:
        return other is self or other == self._replaced

    def __hash__(self) -> int:
        return hash(self._replaced)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._replaced, name)


def connect(cupy: Any, allocator: Allocator) -> None:
    """Replace the default allocator, now and whenever a test goes back to it."""
    cuda, pool = cupy.cuda, cupy.get_default_memory_pool()
    guarded = _StandIn(pool.malloc, _guarding(cuda, pool.malloc, allocator))

    def stand_in(given: Malloc) -> Malloc:
        if isinstance(given, _StandIn):
            return given
        if given == pool.malloc:
            return guarded

        def counting(size: int) -> Any:
            allocator.unguarded[OWN_ALLOCATOR] += bool(size)
            return given(size)

        return _StandIn(given, counting)

    memory = cuda.memory
    for_process, for_thread = memory.set_allocator, memory._set_thread_local_allocator

    def set_allocator(allocator: Malloc | None = None) -> None:
        for_process(stand_in(allocator or memory._malloc))

    set_allocator(cuda.get_allocator())
    cuda.set_allocator = memory.set_allocator = set_allocator
    memory._set_thread_local_allocator = lambda given: for_thread(given and stand_in(given))
    if not allocator.plan.reason:
        cuda.runtime.ipcGetMemHandle = lambda *_: allocator.give_up("IPC")
    if allocator.plan.wrapper:
        _add_line_information(cuda.compiler)


def _guarding(cuda: Any, from_pool: Malloc, allocator: Allocator) -> Malloc:
    """Return the function that CuPy calls for memory."""
    current_stream, pointer_to = cuda.get_current_stream, cuda.MemoryPointer

    class GuardedMemory(cuda.BaseMemory):  # type: ignore[misc]
        __slots__ = ("array", "pooled", "stream")
        identity = "Memory"  # CuPy asks its pool's blocks what kind of memory they are.

        def __del__(self) -> None:
            if not allocator.is_closed:
                # Any stream but the current one may have been destroyed by now.
                is_current = current_stream(self.device_id).ptr == self.stream
                allocator.free(self.array, self.device_id, self.stream if is_current else None)

    def malloc(size: int) -> Any:
        pooled = from_pool(size)
        if not size:
            return pooled
        gpu = pooled.device_id
        stream = current_stream(gpu).ptr
        array = allocator.allocate(size, gpu, stream)
        if isinstance(array, str):
            return pooled
        memory = GuardedMemory()
        memory.ptr, memory.size, memory.device_id = array.ptr, size, gpu
        memory.array, memory.pooled, memory.stream = array, pooled, stream
        return pointer_to(memory, 0)

    return malloc


def _add_line_information(compiler: Any) -> None:
    """Have each kernel compiled with its lines. CuPy's own switch also turns optimisation off."""
    compile_module = compiler._compile_module_with_cache

    def with_lines(source: str, options: tuple[str, ...] = (), *args: Any, **kwargs: Any) -> Any:
        if {"-lineinfo", "--generate-line-info", "-G", "--device-debug"}.isdisjoint(options):
            options = (*options, "-lineinfo")
        # The name keeps these apart from cached kernels whose source was not saved.
        return compile_module(source, (*options, "-DHARNESS_SANITIZE"), *args, **kwargs)

    compiler._compile_module_with_cache = with_lines


def source_at(place: str) -> str:
    """Return the text at `file:line` of a kernel that CuPy has compiled, or "" for any other."""
    file, _, number = place.rpartition(":")
    try:
        lines = Path(os.environ["CUPY_CACHE_DIR"], file).read_text(errors="replace").split("\n")
        return " ".join(lines[int(number) - 1].split())
    except (KeyError, OSError, ValueError, IndexError):
        return ""
