"""Looks for what makes a process unfit for more tests: a sticky CUDA error, or a finding."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from . import driver


class Sanitizer(Protocol):
    """What the check and the recorder need of a sanitizer. `sanitize/watch.py` explains each."""

    failure_so_far: Callable[[], dict[str, Any] | None]

    def check(self, cuda_error: str, is_thorough: bool) -> dict[str, Any] | None: ...
    def unwritten_memory(self) -> dict[str, Any] | None: ...
    def take_counts(self) -> dict[str, Any]: ...


class GpuCheck:
    """The check that follows each test, shared fixture and import of a GPU run."""

    def __init__(self, sanitizer: Sanitizer | None) -> None:
        self.sanitizer = sanitizer
        #: Whether the process had a CUDA context at the last check.
        self.has_context = False

    def __call__(self, may_capture: bool, is_thorough: bool = True) -> dict[str, Any] | None:
        """Wait for the GPU, and return the failure that the process must quit over, if any.

        With `may_capture`, a stream that is capturing is no failure yet.
        """
        self.has_context, error = driver.synchronize()
        if self.sanitizer and (failure := self.sanitizer.check(error, is_thorough)):
            return failure
        if not error or (may_capture and error == driver.CAPTURING):
            return None
        message = f"the test left the GPU in a sticky error: {error}"
        if error == driver.CAPTURING:
            message = "the test left a CUDA stream capturing, which would fail later tests"
        return {"outcome": "crashed", "raises": error, "message": message}
