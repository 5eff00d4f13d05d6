"""Keeps a fault of the machine from being charged to the tests."""

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness.base.errors import MachineError
from harness.base.files import cache_dir
from harness.machine.gpus import VISIBLE_DEVICES
from harness.machine.host import is_full
from harness.model import Gpu, Result
from harness.runner.gpu.probe import Probe, ProbeFailure
from harness.runner.launch.launch import PytestCommand

_ABOUT_THE_GPU = re.compile(r"cuda|cublas|cusolver|cufft|cusparse|cudnn|nvrtc|nccl|\bgpu\b", re.I)
_OUT_OF_MEMORY = re.compile(
    r"OutOfMemory|out of memory|OUT_OF_MEMORY|ErrorMemoryAllocation|ALLOC_FAILED"
    r"|ALLOCATION_FAILED|RESOURCE_EXHAUSTED|DEVICES?_UNAVAILABLE|DevicesUnavailable"
)


class MachineFailed(MachineError):
    """The machine failed during the run.

    `invalid_results` has the ids whose results can't be believed, or is None if none can.
    `library` is as in `Problem`.
    """

    def __init__(
        self, message: str, fix: str, invalid_results: Sequence[str] | None, library: str = ""
    ) -> None:
        super().__init__(message, fix)
        self.invalid_results, self.library = invalid_results, library


def lacked_gpu_memory(result: Result) -> bool:
    """Say whether a test may have failed only because others held the GPU or its memory."""
    return any(_OUT_OF_MEMORY.search(f"{one.raises} {one.message}") for one in result.failures)


def check_disks(root: Path, invalid_results: Sequence[str] = ()) -> None:
    """Raise `MachineFailed` if the disk of the project, temporary files or the cache is full."""
    for folder in (root, Path(tempfile.gettempdir()), cache_dir()):
        if os.access(folder, os.W_OK) and is_full(folder):
            fix = "free some space, then run again"
            raise MachineFailed(f"the disk that holds {folder} is full", fix, invalid_results)


def lacked_disk_space(result: Result) -> bool:
    """Say whether a test failed for want of disk space."""
    return any("No space left on device" in failure.message for failure in result.failures)


class GpuMonitor:
    """Checks the GPU while the tests run, and raises `MachineFailed` if it does not work.

    The first check starts with the run. If it fails, no result counts. Another check follows each
    failure that the GPU may have caused. If that one fails, the failures since the last good check
    don't count. Without GPUs, the monitor does nothing.
    """

    def __init__(
        self,
        command: PytestCommand,
        gpus: Sequence[Gpu],
        libraries: Sequence[str],
        takes_turns: bool = False,
        is_trusted: bool = False,
    ) -> None:
        """With `is_trusted`, there is no first check."""
        self._command = command
        self._gpus = gpus
        #: No check may run beside pytest, as when a GPU admits only one process.
        self.takes_turns = takes_turns or any(gpu.exclusive_process for gpu in gpus)
        #: The tests that have failed since the GPU was last known to work.
        self._suspects: list[str] = []
        #: How many of them failed before the running probe began, so that its pass clears them.
        self._covered = 0
        self._is_due = False
        self._probe: Probe | None = None
        #: Until the first check has passed, no result is shown.
        self.passed_first_check = is_trusted or not gpus
        if not self.passed_first_check:
            steps = [f"{kind}:{name}" for name in libraries[:1] for kind in ("import", "count")]
            self._start([*steps, "driver"])

    def _start(self, steps: list[str]) -> None:
        command = self._command
        variables = {**command.variables, VISIBLE_DEVICES: ",".join(gpu.id for gpu in self._gpus)}
        self._probe = Probe(command.python, command.cwd, variables, steps)

    def observe(self, result: Result) -> None:
        """Note a red result, and ask for a check if it is a death or its error names the GPU."""
        if self._gpus and result.failures and not result.verdict.is_green:
            self._suspects.append(result.id)
            self._is_due |= result.outcome.ends_process or any(
                _ABOUT_THE_GPU.search(f"{one.raises} {one.message}") for one in result.failures
            )

    def request_check(self) -> None:
        """Ask for a check, which a later `poll` starts."""
        self._is_due = bool(self._gpus)

    def poll(self, is_my_turn: bool = False) -> None:
        """Act on a check that has ended, and start one that is due. This does not wait."""
        if self._probe and self._probe.is_done:
            probe, self._probe = self._probe, None
            self._conclude(probe.wait())
        if self._is_due and not self._probe and (is_my_turn or not self.takes_turns):
            self._is_due, self._covered = False, len(self._suspects)
            self._start(["kernel"])

    @property
    def is_idle(self) -> bool:
        """Say whether no check is running or due."""
        return not self._probe and not self._is_due

    def _conclude(self, fault: ProbeFailure | None) -> None:
        """Raise if a check shows that the machine is at fault, and else clear its suspects."""
        if not self.passed_first_check:
            if fault and _is_machine_fault(fault):
                error = fault.as_error()
                raise MachineFailed(error.message, error.fix, None, fault.step.partition(":")[2])
            self.passed_first_check = True
        elif fault and not fault.is_busy and fault.step == "kernel":
            raise MachineFailed(
                f"the GPU stopped working during the run: a trivial kernel gives {fault.cause}",
                "reset the GPU or reboot; look for Xid errors in the kernel log",
                self._suspects,
            )
        else:
            del self._suspects[: self._covered]

    def close(self) -> None:
        """End a check that is still running."""
        if self._probe:
            self._probe.close()


def _is_machine_fault(fault: ProbeFailure) -> bool:
    """Say whether a failure of the first check is the machine's.

    An import can also fail through another package, and that is for the tests to show.
    """
    if not fault.step.startswith("import:"):
        return True
    name = fault.step.partition(":")[2]
    return bool(re.search(rf"cannot open shared object|[Dd]river|named '{name}'", fault.cause))
