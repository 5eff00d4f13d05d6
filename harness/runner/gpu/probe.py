"""Runs `harness.plugin.gpu.probe` in an environment, and says what its failures mean."""

import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from harness.base.errors import MachineError
from harness.base.process import describe_exit, kill_group

LIMIT_SECONDS = 180.0
#: The step of a probe that fails before it has begun any of its own.
START = "start"
# This loads `plugin/gpu/` as a package of its own, since the plugin's `__init__` needs pytest.
_START = (
    "import sys, types; package = sys.modules['_harness_probe'] = types.ModuleType('probe');"
    "package.__path__ = [sys.argv[1]]; from _harness_probe.probe import main; main(sys.argv[2:])"
)
#: For each pattern of an error's text, what is wrong and what to do. The first match counts.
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


class ProbeFailure(Struct, frozen=True):
    """The step at which a probe failed, and the text of its error."""

    step: str
    cause: str

    @property
    def is_busy(self) -> bool:
        """Say whether the GPU may be in order, and merely taken by the workers."""
        return bool(re.search(r"OUT_OF_MEMORY|DEVICES?_UNAVAILABLE|INVALID_DEVICE\b", self.cause))

    def as_error(self) -> MachineError:
        """Return the error for the user, with a remedy that fits the cause."""
        if self.step == START:
            return MachineError(
                f"the environment's Python did not get as far as trying the GPU: {self.cause}",
                "see that it starts and can `import ctypes`, in the project's folder",
            )
        name = self.step.partition(":")[2] or "CUDA"
        known = (words for key, words in _REMEDIES.items() if re.search(key, self.cause))
        if self.step.startswith(("import:", "load:")):
            other = "{name} fails to load", "reinstall it, or run from the lock"
        else:
            other = "{name} can't use the GPU or its driver", "see `nvidia-smi`; reset the GPU"
        what, fix = next(known, other)
        lines = [line.strip() for line in self.cause.splitlines() if line.strip(" =")]
        return MachineError(f"{what.format(name=name)}: {' '.join(lines)[:600]}", fix)


class Probe:
    """A process that tries the GPU step by step. It starts at once, and runs beside the caller."""

    def __init__(
        self,
        python: Path,
        cwd: Path,
        variables: Mapping[str, str],
        steps: Sequence[str],
        wrapper: Sequence[str] = (),
    ) -> None:
        self._deadline = time.monotonic() + LIMIT_SECONDS
        self._answers = tempfile.TemporaryFile()  # noqa: SIM115
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._child = subprocess.Popen(
            [*wrapper, python, "-c", _START, Path(__file__).parents[2] / "plugin/gpu", *steps],
            cwd=cwd,
            env={"XLA_PYTHON_CLIENT_PREALLOCATE": "false", **variables},
            stdin=subprocess.DEVNULL,
            stdout=self._answers,
            stderr=self._errors,
            start_new_session=True,
        )

    @property
    def is_done(self) -> bool:
        """Say whether the probe has ended or has run out of time."""
        return self._child.poll() is not None or time.monotonic() > self._deadline

    def wait(self) -> ProbeFailure | None:
        """Wait for the probe to end, and return its failure, or None if all its steps passed."""
        try:
            while not self.is_done:
                time.sleep(0.01)
            code = self._child.poll()
            lines = os.pread(self._answers.fileno(), 2**20, 0).splitlines()
            size = os.fstat(self._errors.fileno()).st_size
            errors = os.pread(self._errors.fileno(), 300, max(0, size - 300))
        finally:
            self.close()
        # What the environment prints as Python starts is no answer.
        answers = [line for line in lines if line.startswith(b'{"step"') and line.endswith(b"}")]
        last = json.loads(answers[-1]) if answers else {"step": START}
        if last["step"] == "done":
            return None
        if "error" in last:
            return ProbeFailure(last["step"], last["error"])
        if code is None:
            return ProbeFailure(last["step"], f"no answer in {LIMIT_SECONDS:g} s")
        cause = f"the check ended with {describe_exit(code)}"
        last_words = errors.decode(errors="replace").strip().rpartition("\n")[2]
        return ProbeFailure(last["step"], f"{cause}: {last_words}" if last_words else cause)

    def close(self) -> None:
        """Kill the probe if it is still running."""
        if self._child.poll() is None:
            kill_group(self._child.pid)
            with contextlib.suppress(subprocess.TimeoutExpired):  # It may be stuck in the driver.
                self._child.wait(5)
        self._answers.close()
        self._errors.close()
