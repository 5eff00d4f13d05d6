"""Measures whether a test used the GPU, and its peak memory there. It imports no library."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any

import pytest

from .. import marks

# These report no memory for a single test, so a live context is all the evidence that there is.
_UNMETERED = ("jax", "numba")


class GpuUsage:
    """Measures one test after another, through the libraries that the tests have imported."""

    def __init__(self, is_timed: bool = False) -> None:
        """A timed run measures no memory, since that would slow each allocation down."""
        self._is_timed = is_timed
        #: Whether the process has a CUDA context. The recorder keeps this up to date.
        self.has_context = False
        self._had_context = False
        self._hook: Any = None
        self._torch_before: int | None = None
        self._torch_has_budget = False

    def start(self) -> None:
        """Begin to measure a test."""
        self._had_context = self.has_context
        self._torch_before = None
        self.watch()

    def watch(self) -> None:
        """Begin to measure each library that is loaded and is not measured yet."""
        if self._is_timed:
            return
        # Measuring must never fail a test, whatever the library's version or state.
        with contextlib.suppress(Exception):
            if self._hook is None and "cupy" in sys.modules:
                self._hook = _cupy_hook(sys.modules["cupy"])
        with contextlib.suppress(Exception):
            if self._torch_before is None and (cuda := _torch_cuda()):
                cuda.reset_peak_memory_stats()
                self._torch_before = cuda.memory_allocated()
                self._give_torch_its_budget(cuda)

    def _give_torch_its_budget(self, cuda: Any) -> None:
        """Limit PyTorch to this worker's memory. CuPy and JAX read their limits from variables."""
        if not self._torch_has_budget and (share := os.environ.get("HARNESS_GPU_MEMORY_FRACTION")):
            self._torch_has_budget = True
            cuda.set_per_process_memory_fraction(float(share))

    def finish(self, item: pytest.Item) -> dict[str, Any]:
        """Stop measuring, and return the fields `used_gpu` and `gpu_memory` of the result.

        A test used the GPU if it took memory there, has the `gpu` mark, or created the context.
        Where memory can't be measured, it is enough that a context exists.
        """
        peaks = []
        hook, self._hook = self._hook, None
        with contextlib.suppress(Exception):
            if hook is not None:
                peaks.append(hook.peak)
                hook.__exit__(None, None, None)
        with contextlib.suppress(Exception):
            if not self._is_timed and (cuda := _torch_cuda()):
                peaks.append(max(0, cuda.max_memory_allocated() - (self._torch_before or 0)))
        is_metered = peaks and not any(name in sys.modules for name in _UNMETERED)
        used = (
            any(peaks)
            or marks.gpu_mark(item) is not None
            or (self.has_context and not (is_metered and self._had_context))
        )
        return {"used_gpu": used, "gpu_memory": sum(peaks) if peaks else None}


def _torch_cuda() -> Any:
    """Return `torch.cuda` if PyTorch is imported and has started CUDA, else None."""
    cuda: Any = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda if cuda and cuda.is_initialized() else None


def _cupy_hook(cupy: Any) -> Any:
    """Install and return a hook whose `peak` is the most that CuPy's pool lends from now on."""
    sizes: dict[int, int] = {}

    class Peak(cupy.cuda.MemoryHook):  # type: ignore[misc]
        name = "harness"
        held = peak = 0

        def malloc_postprocess(self, mem_ptr: int, mem_size: int, **_: object) -> None:
            if mem_ptr:
                sizes[mem_ptr] = mem_size
                self.held += mem_size
                self.peak = max(self.peak, self.held)

        def free_postprocess(self, mem_ptr: int, **_: object) -> None:
            self.held -= sizes.pop(mem_ptr, 0)

    hook = Peak()
    hook.__enter__()
    return hook
