"""Keeps a fault of the machine from being charged to the tests."""

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness.base.errors import MachineError
from harness.base.files import cache_dir
from harness.machine.gpus import VISIBLE
from harness.machine.host import is_full
from harness.model import Gpu, Result
from harness.runner.gpu.probe import Fault, Probe
from harness.runner.launch.process import PytestCommand

_ABOUT_THE_GPU = re.compile(r"cuda|cublas|cusolver|cufft|cusparse|cudnn|nvrtc|nccl|\bgpu\b", re.I)
_STARVED = re.compile(
    r"OutOfMemory|out of memory|OUT_OF_MEMORY|ErrorMemoryAllocation|ALLOC_FAILED"
    r"|ALLOCATION_FAILED|RESOURCE_EXHAUSTED|DEVICES?_UNAVAILABLE|DevicesUnavailable"
)


class Unsound(MachineError):
    """The machine has failed, and these results with it. None stands for all."""

    def __init__(self, message: str, fix: str, spoiled: Sequence[str] | None) -> None:
        super().__init__(message, fix)
        self.spoiled = spoiled


def was_starved(result: Result) -> bool:
    """It may have failed only because others held the GPU or its memory."""
    return any(_STARVED.search(f"{one.raises} {one.message}") for one in result.failures)


def check_disks(root: Path, spoiled: Sequence[str] = ()) -> None:
    for folder in (root, Path(tempfile.gettempdir()), cache_dir()):
        if os.access(folder, os.W_OK) and is_full(folder):
            fix = "free some space, then run again"
            raise Unsound(f"the disk that holds {folder} is full", fix, spoiled)


def found_no_space(result: Result) -> bool:
    return any("No space left on device" in failure.message for failure in result.failures)


class GpuWatch:
    """Checks the GPU beside the tests: at the start, and after each failure that may be its."""

    def __init__(
        self, command: PytestCommand, gpus: Sequence[Gpu], libraries: Sequence[str]
    ) -> None:
        self._command = command
        self._gpus = gpus
        #: The failures since the GPU was last known to work, and how many the probe will clear.
        self._suspects: list[str] = []
        self._covered = 0
        self._is_due = False
        self._probe: Probe | None = None
        #: Until then, no result is shown.
        self.has_passed = not gpus
        if gpus:
            steps = [f"{kind}:{name}" for name in libraries[:1] for kind in ("import", "count")]
            self._start([*steps, "driver"])

    def _start(self, steps: list[str]) -> None:
        command = self._command
        variables = {**command.variables, VISIBLE: ",".join(gpu.id for gpu in self._gpus)}
        self._probe = Probe(command.python, command.cwd, variables, steps)

    def observe(self, result: Result) -> None:
        if self._gpus and result.failures and not result.verdict.is_green:
            self._suspects.append(result.id)
            self._is_due |= result.outcome.is_death or any(
                _ABOUT_THE_GPU.search(f"{one.raises} {one.message}") for one in result.failures
            )

    def suspect(self) -> None:
        self._is_due = bool(self._gpus)

    def poll(self) -> None:
        if self._probe and self._probe.is_done:
            probe, self._probe = self._probe, None
            self._conclude(probe.fault())
        if self._is_due and not self._probe:
            self._is_due, self._covered = False, len(self._suspects)
            self._start(["kernel"])

    @property
    def is_settled(self) -> bool:
        return not self._probe and not self._is_due

    def _conclude(self, fault: Fault | None) -> None:
        if not self.has_passed:
            if fault and _is_the_machines(fault):
                error = fault.as_error()
                raise Unsound(error.message, error.fix, None)
            self.has_passed = True
        elif fault and not fault.is_busy and fault.step == "kernel":
            raise Unsound(
                f"the GPU stopped working during the run: a trivial kernel gives {fault.cause}",
                "reset the GPU or reboot; look for Xid errors in the kernel log",
                self._suspects,
            )
        else:
            del self._suspects[: self._covered]

    def close(self) -> None:
        if self._probe:
            self._probe.close()


def _is_the_machines(fault: Fault) -> bool:
    """An import can also fail through another package, and that is for the tests to show."""
    if not fault.step.startswith("import:"):
        return True
    name = fault.step.partition(":")[2]
    return bool(re.search(rf"cannot open shared object|[Dd]river|named '{name}'", fault.cause))
