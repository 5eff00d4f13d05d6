"""Finds NVIDIA's compute-sanitizer, and tries whether it works on this machine."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from harness.base.errors import MachineError
from harness.machine.gpus import VISIBLE_DEVICES
from harness.model import Gpu, Sanitizer
from harness.runner.gpu.probe import Probe
from harness.runner.launch import wrappers
from harness.runner.launch.launch import PytestCommand

PROGRAM = "compute-sanitizer"
#: This names the program, where it is in none of the usual places or another is wanted.
VARIABLE = "HARNESS_COMPUTE_SANITIZER"
#: Where NVIDIA's wheels put it: the newer ones for CUDA 13, the older ones, and those for CUDA 12.
_IN_WHEELS = ("cu13/compute-sanitizer", "cu13/bin", "cuda_sanitizer_api/bin")
#: The bytes that memcheck leaves free after each allocation. It reports a stray access by the
#: nearest allocation, which is the right one only for an overrun of less than half of this.
PADDING = 65536
_FLAGS = (
    *("--target-processes", "all"),
    *("--require-cuda-init", "no"),
    *("--launch-timeout", "0"),
    *("--max-connections", "256"),
    # A process quits at its first finding, so the limit can't hide one of a later test.
    *("--print-limit", "4"),
    *("--show-backtrace", "device"),
    # Without its template arguments, a kernel has one name for all its types.
    *("--demangle", "simple"),
)
_FLAGS_OF_TOOL = {
    # Libraries make calls that they expect to fail.
    Sanitizer.MEMCHECK: ("--padding", str(PADDING), "--report-api-errors", "no"),
    # The default report names no thread.
    Sanitizer.RACECHECK: ("--racecheck-report", "hazard"),
}


def command(program: Path, tool: Sanitizer) -> list[str]:
    """Return the program with its flags for one tool."""
    return [str(program), "--tool", tool, *_FLAGS, *_FLAGS_OF_TOOL.get(tool, ())]


def find(sites: Sequence[Path], variables: Mapping[str, str], cuda: int | None) -> Path:
    """Return the program of the environment under test, or else of the machine's toolkit."""
    if named := variables.get(VARIABLE):
        if found := shutil.which(named, path=variables.get("PATH")):
            return Path(found).absolute()
        raise MachineError(f"{VARIABLE} is {named}, which is no program", "correct or unset it")
    for folder in _folders(sites, variables):
        if found := shutil.which(PROGRAM, path=folder):
            return Path(found).absolute()
    wheel = "nvidia-cuda-sanitizer-api" + ("-cu12" if cuda == 12 else "")
    raise MachineError(
        f"{PROGRAM} is neither in the environment, nor on PATH, nor in a CUDA toolkit",
        f"add {wheel} to the suite's CUDA {cuda} packages, install the toolkit, or set {VARIABLE}; "
        "`--sanitize guard` needs only the driver",
    )


def _folders(sites: Sequence[Path], variables: Mapping[str, str]) -> Iterator[str]:
    yield from (str(site / "nvidia" / folder) for site in sites for folder in _IN_WHEELS)
    yield from filter(None, variables.get("PATH", "").split(os.pathsep))
    for toolkit in (variables.get("CUDA_HOME"), variables.get("CUDA_PATH"), "/usr/local/cuda"):
        if toolkit:
            yield f"{toolkit}/bin"


def try_out(
    program: Path, pytest: PytestCommand, gpus: Sequence[Gpu], wait: Callable[[], None]
) -> None:
    """Raise a `MachineError` unless a trivial kernel runs under the program on each GPU.

    `wait` is called until that is known.
    """
    variables = {**pytest.variables, VISIBLE_DEVICES: ",".join(gpu.id for gpu in gpus)}
    with tempfile.TemporaryDirectory(prefix="harness-") as scratch:
        wrapper = wrappers.command(command(program, Sanitizer.MEMCHECK), Path(scratch))
        probe = Probe(pytest.python, pytest.cwd, variables, ["kernel"], wrapper)
        try:
            while not probe.is_done:
                wait()
            failure = probe.wait()
        finally:
            probe.close()
        text = "".join(
            path.read_text(errors="replace") for path in Path(scratch).glob("sanitizer-*")
        )
    said = "".join(re.findall(r"^=+ ((?:Internal Sanitizer )?Error: .*)", text, re.MULTILINE)[:1])
    if said or failure:
        raise MachineError(
            f"{program} can't check this GPU: {said or (failure and failure.cause)}",
            "use a compute-sanitizer as new as the driver, on a machine that allows GPU debugging, "
            "as gVisor and some virtual GPUs don't; `--sanitize guard` needs only the driver",
        )
