"""Watches what a piece of code does on the GPU, and how long it takes."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np
import pytest

Action = Callable[[], object]

ROUNDS = 15
# A busy host can take longer than the first limit without having waited, so the second confirms.
GATE_SECONDS = (0.1, 1.0)
GATE = r"""
extern "C" __global__ void gate(volatile int* open, unsigned long long limit) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do {
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    } while (!*open && now - start < limit);
}
"""


def hidden_traffic(cupy: ModuleType, action: Action) -> str | None:
    """Describe how `action` waits for the GPU or copies to it, or return None if it does not.

    It runs behind a kernel that holds the stream until the host lets it go. Whatever waits for the
    stream, in whichever library, returns only once that kernel has given up. Copies to the device
    don't wait, but CuPy stages them in pinned memory.
    """
    if os.environ.get("HARNESS_SANITIZE", "guard") != "guard":
        action()
        pytest.skip("under compute-sanitizer, the host waits for the GPU in any case")
    for seconds in GATE_SECONDS:
        with _gate(cupy, seconds) as passed, _staging(cupy) as uploads:
            action()
            waited = passed.done
        if uploads:
            return f"a hidden copy: {sum(uploads)} bytes went from the host to the device"
        if not waited:
            return None
    return "a hidden synchronisation: the host waited for the device, or copied from it"


@contextlib.contextmanager
def _gate(cupy: ModuleType, seconds: float) -> Iterator[Any]:
    """Hold the current stream for the block, or `seconds` at most. Yield the event of its end."""
    memory = cupy.cuda.alloc_pinned_memory(4)
    is_open = np.frombuffer(memory, np.int32, 1)
    is_open[0] = 0
    cupy.RawKernel(GATE, "gate")((1,), (1,), (np.uint64(memory.ptr), np.uint64(seconds * 1e9)))
    passed = cupy.cuda.get_current_stream().record()
    try:
        yield passed
    finally:
        is_open[0] = 1
        passed.synchronize()


@contextlib.contextmanager
def _staging(cupy: ModuleType) -> Iterator[list[int]]:
    """Yield a list that gets the size of each block of pinned memory that CuPy takes."""
    sizes: list[int] = []
    pool = cupy.get_default_pinned_memory_pool()

    def allocate(size: int) -> Any:
        sizes.append(size)
        return pool.malloc(size)

    cupy.cuda.set_pinned_memory_allocator(allocate)
    try:
        yield sizes
    finally:
        cupy.cuda.set_pinned_memory_allocator(pool.malloc)


def best_times(xp: ModuleType, *actions: Action) -> list[float]:
    """Return each action's least time in seconds.

    The actions take turns, so that a change of clock speed hits them all.
    """
    for action in actions:
        action()
    rounds = [[_seconds(xp, action) for action in actions] for _ in range(ROUNDS)]
    return [max(min(times), 1e-9) for times in zip(*rounds)]


def _seconds(xp: ModuleType, action: Action) -> float:
    if xp.__name__ != "cupy":
        began = time.perf_counter()
        action()
        return time.perf_counter() - began
    start, end = xp.cuda.Event(), xp.cuda.Event()
    xp.cuda.Device().synchronize()
    start.record()
    action()
    end.record()
    end.synchronize()
    return float(xp.cuda.get_elapsed_time(start, end)) / 1e3
