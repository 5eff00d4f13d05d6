"""Runs `harness.plugin.probe` in an environment, and says what its failures mean."""

import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.base.errors import MachineError
from harness.base.process import describe_exit, kill_group
from harness.locks.requirements import name_of

LIMIT_SECONDS = 180.0
# This passes over the plugin's `__init__`, which needs pytest.
_START = (
    "import sys, types; package = sys.modules['_harness_probe'] = types.ModuleType('probe');"
    "package.__path__ = [sys.argv[1]]; from _harness_probe.probe import main; main(sys.argv[2:])"
)
_LIBRARIES = {
    "cupy": r"cupy(-cuda\w+)?",
    "torch": r"torch",
    "jax": r"jax(-cuda.*)?",
}
_REMEDIES = {
    r"InsufficientDriver|INSUFFICIENT_DRIVER|driver .*too old|UNSUPPORTED_PTX": (
        "the NVIDIA driver is too old for {name}",
        "upgrade the driver, or choose an older CUDA with --cuda",
    ),
    r"NO_DEVICE|NoDevice": (
        "the NVIDIA driver shows {name} no GPU",
        "check CUDA_VISIBLE_DEVICES and what `nvidia-smi` says",
    ),
    r"NO_BINARY_FOR_GPU|NoKernelImage|no kernel image": (
        "{name} does not support this card",
        "use a build that has code for its compute capability",
    ),
    r"OUT_OF_MEMORY|OutOfMemory|out of memory|DEVICES?_UNAVAILABLE|DevicesUnavailable": (
        "the GPU is too full or too busy for {name}",
        "end the programs that `nvidia-smi` lists",
    ),
    r"libcuda\.so": (
        "the NVIDIA driver's library does not load",
        "reinstall the driver; give a container the `compute` capability",
    ),
    r"ModuleNotFoundError": ("{name} is not installed", "install it, or run from the lock"),
    r"ImportError|shared object|\.so\b|DynamicLib": (
        "a library that {name} needs fails to load",
        "install it; for CuPy, the `[ctk]` extra brings all the CUDA libraries",
    ),
}


@dataclass(frozen=True)
class Fault:
    step: str
    cause: str

    @property
    def is_busy(self) -> bool:
        """The GPU may be sound, and merely taken by the workers."""
        return bool(re.search("OUT_OF_MEMORY|DEVICES?_UNAVAILABLE", self.cause))

    def as_error(self) -> MachineError:
        name = self.step.partition(":")[2] or "CUDA"
        known = (words for key, words in _REMEDIES.items() if re.search(key, self.cause))
        if self.step.startswith(("import:", "load:")):
            other = "{name} fails to load", "reinstall it, or run from the lock"
        else:
            other = "{name} can't use the GPU or its driver", "see `nvidia-smi`; reset the GPU"
        what, fix = next(known, other)
        lines = [line.strip() for line in self.cause.splitlines() if line.strip(" =")]
        return MachineError(f"{what.format(name=name)}: {' '.join(lines)[:600]}", fix)


def gpu_libraries(requirements: Iterable[str]) -> list[str]:
    """The modules of the GPU libraries that a suite asks for."""
    names = set(map(name_of, requirements))
    return [
        module
        for module, pattern in _LIBRARIES.items()
        if any(re.fullmatch(pattern, name) for name in names)
    ]


class Probe:
    """It starts at once, and runs beside the caller."""

    def __init__(
        self, python: Path, cwd: Path, variables: Mapping[str, str], steps: Sequence[str]
    ) -> None:
        self._deadline = time.monotonic() + LIMIT_SECONDS
        self._answers = tempfile.TemporaryFile()  # noqa: SIM115
        self._child = subprocess.Popen(
            [python, "-c", _START, Path(__file__).parents[2] / "plugin", *steps],
            cwd=cwd,
            env={"XLA_PYTHON_CLIENT_PREALLOCATE": "false", **variables},
            stdin=subprocess.DEVNULL,
            stdout=self._answers,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def is_done(self) -> bool:
        return self._child.poll() is not None or time.monotonic() > self._deadline

    def fault(self) -> Fault | None:
        """Waits for the end."""
        try:
            while not self.is_done:
                time.sleep(0.01)
            code = self._child.poll()
            lines = os.pread(self._answers.fileno(), 2**20, 0).splitlines()
        finally:
            self.close()
        last = json.loads(lines[-1]) if lines else {"step": "import:ctypes"}
        if "error" in last:
            return Fault(last["step"], last["error"])
        if code is None:
            return Fault(last["step"], f"no answer in {LIMIT_SECONDS:g} s")
        return Fault(last["step"], f"the check ended with {describe_exit(code)}") if code else None

    def close(self) -> None:
        if self._child.poll() is None:
            kill_group(self._child.pid)
            with contextlib.suppress(subprocess.TimeoutExpired):  # it may be stuck in the driver
                self._child.wait(5)
        self._answers.close()
