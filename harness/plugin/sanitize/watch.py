"""Looks for findings after each step of a process, and says how much was guarded."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import pytest

from ..channel import Channel, Sanitize
from ..failures import DETAILS_CHARS, MESSAGE_CHARS, clip
from ..gpu.check import GpuCheck
from ..gpu.driver import CudaError
from ..system import REAL, KeptFile
from . import findings, log
from .allocator import Allocator
from .guard import GuardHeap
from .libraries import after_import, cupy, numba, torch
from .unpooled import UnpooledHeap

_MAX_LOG_BYTES = 2**20
_SOURCE_CHARS = 200


class Sanitizer:
    """The sanitizer of one process. It must be made before any of the project's code runs."""

    def __init__(self, channel: Channel, plan: Sanitize) -> None:
        self._channel, self._plan = channel, plan
        self._allocator = Allocator(plan, self._check_now, self._give_up)
        self._log: KeptFile | None = None
        self._log_read = self._tallied = 0
        self._warned: set[str] = set()
        #: The first finding, which each later check returns again.
        self._found: dict[str, Any] | None = None
        #: Returns the first failure of the running test, if it has one. The recorder sets this.
        self.failure_so_far: Callable[[], dict[str, Any] | None] = lambda: None
        if channel.is_wrapped:
            path = channel.folder / f"sanitizer-{channel.pid}"
            self._log = KeptFile(path, os.O_RDONLY | os.O_CREAT)
        for library in (cupy, torch, numba):
            after_import(library.MODULE, partial(self._connect, library))

    def _connect(self, library: Any, module: ModuleType) -> None:
        try:
            library.connect(module, self._allocator)
        except Exception as error:
            # Its memory would go unchecked, while another library makes the run green.
            why = f"{type(error).__name__}: {error}"
            message = f"can't take over the memory of {library.MODULE.partition('.')[0]} ({why})"
            self._channel.send("sanitizer-failed", why=clip(message, MESSAGE_CHARS))

    def _check_now(self) -> None:
        """Look for findings before something destroys the evidence. The next check returns them."""
        self._found = GpuCheck(self)(may_capture=True)

    def _give_up(self, reason: str) -> None:
        """End the process, so that the running test is run again with its library's own pool.

        What the test has shown so far stands instead. A fault may even be why we can't go on.
        """
        if not self._channel.is_own_process():
            return
        self._check_now()
        failure = self._found or self.failure_so_far() or findings.cannot_sanitize(reason)
        _save_coverage()
        self._channel.quit_over(failure, guarded=self._allocator.guarded)

    def check(self, cuda_error: str, is_thorough: bool) -> dict[str, Any] | None:
        """Return the failure for a bug that has shown since the last check. The GPU must be idle.

        `cuda_error` is the context's sticky error, if it has one. Only a thorough check scans the
        guard's memory, which takes a turn on the GPU.
        """
        self._found = self._found or self._read_log() or self._check_heaps(cuda_error, is_thorough)
        return self._found

    def _check_heaps(self, cuda_error: str, is_thorough: bool) -> dict[str, Any] | None:
        if cuda_error == findings.ILLEGAL_ADDRESS and self._plan.tool == "guard":
            finding = {"tool": "guard", "kind": "illegal address"}
            if len(fenced := list(self._allocator.fenced.values())) == 1:
                finding.update(fenced[0].facts)
            return findings.failure_for(finding, cuda_error)
        if is_thorough and not cuda_error:
            try:
                for heap in [*self._allocator.heaps.values(), *self._allocator.other_heaps]:
                    if failure := heap.check():
                        return failure
            except CudaError as error:
                return findings.cannot_sanitize(f"an error of the driver, {error}")
        return None

    def _read_log(self) -> dict[str, Any] | None:
        if self._log is None:
            return None
        data = REAL.pread(self._log.fileno(), _MAX_LOG_BYTES, self._log_read)
        data = data[: data.rfind(b"\n") + 1]
        if not data:
            return None
        self._log_read += len(data)
        heaps = [heap for heap in self._allocator.heaps.values() if isinstance(heap, UnpooledHeap)]
        arrays = [array for heap in heaps for array in heap.arrays()]
        reading = log.read(
            data.decode(errors="replace"), self._plan.tool, arrays, self._plan.padding
        )
        for warning in reading.warnings:
            self._warn(f"compute-sanitizer says: {warning}")
        if reading.fault:
            self._channel.send("sanitizer-failed", why=clip(reading.fault, MESSAGE_CHARS))
        if reading.failure:
            reading.failure["details"] = clip(reading.failure["details"], DETAILS_CHARS)
            finding = reading.failure["finding"]
            finding["source"] = clip(cupy.source_at(finding.get("line", "")), _SOURCE_CHARS)
        return reading.failure

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._channel.send("sanitizer-warning", text=clip(text, MESSAGE_CHARS))

    def unwritten_memory(self) -> dict[str, Any] | None:
        """Return the finding for an array of the failed test that is partly unwritten, if asked."""
        for heap in self._allocator.heaps.values() if self._plan.finds_unwritten else ():
            try:
                if isinstance(heap, GuardHeap) and (array := heap.unwritten_array()):
                    return {"tool": "guard", "kind": f"likely {findings.UNWRITTEN}", **array.facts}
            except CudaError:
                break
        return None

    def take_counts(self) -> dict[str, Any]:
        """Return the fields `guarded` and `unguarded` of a result, and begin to count anew."""
        allocator = self._allocator
        if self._plan.tool == "guard" and "jax" in sys.modules:
            self._warn("the guard can't watch JAX's memory; `--sanitize memcheck` can")
        tallied = sum(tally() for tally in allocator.tallies)
        allocator.unguarded[self._plan.reason] += max(0, tallied - self._tallied)
        counts = {"guarded": allocator.guarded, "unguarded": dict(+allocator.unguarded)}
        allocator.guarded, self._tallied = 0, tallied
        allocator.unguarded.clear()
        return counts

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        """Refuse to pass for a process under compute-sanitizer if this one is not."""
        if self._plan.wrapper and not self._channel.is_wrapped:
            self._channel.send("sanitizer-failed", why="a test ran outside compute-sanitizer")

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> Any:
        """Stretch pytest-timeout's limit as the supervisor does its own."""
        longer = settings._replace(timeout=settings.timeout * self._plan.slowdown)
        others = item.config.pluginmanager.subset_hook_caller("pytest_timeout_set_timer", [self])
        return others(item=item, settings=longer)


def _save_coverage() -> None:
    """Write what coverage.py has measured, which a process that quits at once would lose."""
    with contextlib.suppress(Exception):  # It may not be loaded, or may not be measuring.
        measuring = sys.modules["coverage"].Coverage.current()
        measuring.stop()
        measuring.save()
