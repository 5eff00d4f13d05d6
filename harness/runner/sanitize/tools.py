"""Turns the name of a tool into the settings and the variables of a launch."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from harness.base.errors import InputError, MachineError
from harness.machine.slots import GUARD_MEMORY
from harness.model import Gpu, Sanitizer
from harness.runner.launch.launch import PytestCommand
from harness.runner.launch.protocol import Sanitize
from harness.runner.request import RunRequest
from harness.runner.sanitize import compute_sanitizer

#: Under compute-sanitizer, each time limit is this many times as long.
SLOWDOWN = 20
#: The plugin takes the pools of CuPy and PyTorch over. These reach JAX, and tests' own children.
_POOLS_OFF = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1", "XLA_PYTHON_CLIENT_ALLOCATOR": "platform"}
#: With this, a report on one of CuPy's kernels can quote the line that it names.
_SOURCES_KEPT = {"CUPY_CACHE_SAVE_CUDA_SOURCE": "1"}


def check_request(request: RunRequest, variables: Mapping[str, str]) -> None:
    """Refuse a sanitizer that a suite can't have, or a budget for it that is no number."""
    if request.sanitizer is Sanitizer.NONE:
        return
    if not request.suite_config.needs_gpu:
        raise InputError(
            f"only a GPU suite can be sanitized, and '{request.suite}' has no key 'cuda'",
            "name a GPU suite, or make it one with a line like 'cuda: {13: [cupy-cuda13x]}'",
        )
    if not re.fullmatch(r"[0-9]{1,9}", budget := variables.get(GUARD_MEMORY, "0")):
        raise InputError(f"{GUARD_MEMORY} can't be {budget!r}", "give a number of MiB, like 2048")


def variables_for(settings: Sanitize) -> dict[str, str]:
    """Return the variables that a launch needs for these settings."""
    if not settings.tool:
        return {}
    variables = {"HARNESS_SANITIZE": settings.tool}
    if settings.wrapper:
        variables |= _SOURCES_KEPT | ({} if settings.reason else _POOLS_OFF)
    return variables


class Toolbox:
    """The sanitizers that one run can use. compute-sanitizer is tried once, at its first use."""

    def __init__(
        self, command: PytestCommand, sites: Sequence[Path], gpus: Sequence[Gpu], cuda: int | None
    ) -> None:
        self._command, self._sites, self._gpus, self._cuda = command, sites, gpus, cuda
        self._program: Path | MachineError | None = None

    def settings(self, tool: Sanitizer, wait: Callable[[], None]) -> Sanitize | None:
        """Return the settings for one tool, or raise a `MachineError` if it can't be used."""
        if not tool.needs_compute_sanitizer:
            return Sanitize(tool) if tool is Sanitizer.GUARD else None
        wrapper = compute_sanitizer.command(self.program(wait), tool)
        return Sanitize(
            tool, wrapper=tuple(wrapper), padding=compute_sanitizer.PADDING, slowdown=SLOWDOWN
        )

    def program(self, wait: Callable[[], None]) -> Path:
        """Return a compute-sanitizer that works on this machine, or raise a `MachineError`."""
        if self._program is None:
            try:
                found = compute_sanitizer.find(self._sites, self._command.variables, self._cuda)
                compute_sanitizer.try_out(found, self._command, self._gpus, wait)
                self._program = found
            except MachineError as error:
                self._program = error
        if isinstance(self._program, MachineError):
            raise self._program
        return self._program
