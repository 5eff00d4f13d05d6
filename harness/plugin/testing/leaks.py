"""Finds array memory that is never given back, for `no_leaks` and `expect.no_growth`."""

from __future__ import annotations

import contextlib
import gc
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from types import ModuleType
from typing import Any

import pytest

# This returns the sizes of the blocks that were taken since the watch began and are still in use.
Held = Callable[[], list[int]]


class LeakWatcher:
    """Watches the body of each test that is marked `no_leaks`, but not its fixtures."""

    def __init__(self, library_of: Callable[[pytest.Item], ModuleType]) -> None:
        self._library_of = library_of
        self._held: Held | None = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """Follow the allocations of a marked test while its body runs."""
        with contextlib.ExitStack() as watch:
            self._held = None
            if item.get_closest_marker("no_leaks"):
                self._held = watch.enter_context(_watching(self._library_of(item)))
            yield

    def check(self, item: pytest.Item) -> None:
        """Raise `AssertionError` if memory that the test took is still in use."""
        __tracebackhide__ = True
        if not (self._held and self._held()):
            return
        xp = self._library_of(item)
        if xp.__name__ == "cupy":
            xp.fft.config.get_plan_cache().clear()
        if _reachable(self._held):
            raise AssertionError(f"{item.name} leaks {_amount(self._held())}")


class LeakCheck:
    """Checks for leaks after a test's body.

    It runs last, and so never after a failure, whose traceback keeps the test's arrays alive.
    """

    def __init__(self, watcher: LeakWatcher) -> None:
        self._watcher = watcher

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        """Fail the test if it has leaked."""
        __tracebackhide__ = True
        self._watcher.check(item)


def growth(xp: ModuleType, action: Callable[[], object], repeats: int) -> str | None:
    """Describe how repeating `action` takes more and more memory, or return None."""
    if repeats < 2:
        raise ValueError("growth shows only in 2 repeats or more")
    if xp.__name__ == "cupy":
        # Otherwise growth would hide in whatever earlier tests left free.
        xp.get_default_memory_pool().free_all_blocks()
    action()
    with _watching(xp) as held:
        # What a repeat keeps until the next one replaces it is no growth.
        action()
        before, pool_before = _reachable(held), _pool_bytes(xp)
        for _ in range(repeats):
            action()
        after, pool_after = _reachable(held), _pool_bytes(xp)
    if after > before:
        return f"{repeats} repeats leak {after - before} bytes"
    if pool_after > pool_before:
        return f"{repeats} repeats grew the memory pool from {pool_before} to {pool_after} bytes"
    return None


def _reachable(held: Held) -> int:
    """Return the bytes that are still held after a garbage collection."""
    if held():
        gc.collect()
    return sum(held())


def _amount(blocks: list[int]) -> str:
    noun = "blocks" if len(blocks) > 1 else "block"
    return f"{sum(blocks)} bytes of array memory, in {len(blocks)} {noun}"


def _pool_bytes(xp: ModuleType) -> int:
    return int(xp.get_default_memory_pool().total_bytes()) if xp.__name__ == "cupy" else 0


def _watching(xp: ModuleType) -> AbstractContextManager[Held]:
    return _watching_cupy(xp) if xp.__name__ == "cupy" else _watching_numpy(xp)


@contextlib.contextmanager
def _watching_cupy(cupy: ModuleType) -> Iterator[Held]:
    """Follow each block that CuPy's pool hands out.

    In the pool's total, freeing an older test's garbage would hide a leak.
    """
    blocks: dict[int, int] = {}

    def taken(_: object, *, mem_ptr: int, mem_size: int, **__: Any) -> None:
        if mem_ptr:
            blocks[mem_ptr] = mem_size

    def freed(_: object, *, mem_ptr: int, **__: Any) -> None:
        blocks.pop(mem_ptr, None)

    # Hooks nest only if their names differ.
    body = {"name": f"harness-{id(blocks)}", "malloc_postprocess": taken, "free_postprocess": freed}
    with type("Watch", (cupy.cuda.MemoryHook,), body)():
        yield lambda: list(blocks.values())


@contextlib.contextmanager
def _watching_numpy(numpy: ModuleType) -> Iterator[Held]:
    """Follow NumPy's allocations through `tracemalloc`."""
    import ctypes
    import tracemalloc

    domain = numpy.lib.tracemalloc_domain

    def traces() -> Counter[tracemalloc.Trace]:
        # NumPy records an allocation that failed too, at the null address.
        ctypes.pythonapi.PyTraceMalloc_Untrack(domain, ctypes.c_size_t(0))
        return Counter(t for t in tracemalloc.take_snapshot().traces if t.domain == domain)

    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start(tracemalloc.get_traceback_limit())
    try:
        before = traces()
        yield lambda: [trace.size for trace in (traces() - before).elements()]
    finally:
        if not was_tracing:
            tracemalloc.stop()
