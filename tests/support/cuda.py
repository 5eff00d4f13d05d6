"""The fixture `gpus`: gives `project` a suite `gpu`, and a double of the NVIDIA driver."""

import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

CONFTEST = """
import ctypes, pytest

class Device:
    driver = ctypes.CDLL("libcuda.so.1")

    def compute(self):
        if code := self.driver.double_compute():
            raise RuntimeError(f"CUDA error {code}")

    def write_out_of_bounds(self):
        self.compute()
        self.driver.double_write_out_of_bounds()

    def begin_capture(self, blocking=False):
        self.compute()
        context, stream = ctypes.c_void_p(), ctypes.c_void_p()
        self.driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        self.driver.cuCtxPushCurrent_v2(context)
        assert not self.driver.cuStreamCreate(ctypes.byref(stream), int(not blocking))
        assert not self.driver.cuStreamBeginCapture_v2(stream, 0)
        self.driver.cuCtxPopCurrent_v2(ctypes.byref(context))
        return stream

    def end_capture(self, stream):
        if code := self.driver.cuStreamEndCapture(stream, ctypes.byref(ctypes.c_void_p())):
            raise RuntimeError(f"CUDA error {code}")

@pytest.fixture(scope="session")
def device():
    return Device()
"""


def recorded_log(name):
    """Return a log that the real compute-sanitizer has written."""
    return (Path(__file__).parents[1] / f"cases/sanitizer_logs/{name}.log").read_text()


def uuid_of(number, kind="GPU"):
    """Return a UUID in full, as the driver's own answers need. Card `number` has it by default."""
    return f"{kind}-{uuid.UUID(int=number + 1)}"


class Gpus:
    """The cards that the double shows to a project. Creating the file `dead` makes them fail."""

    def __init__(self, project, library):
        self.project = project
        self.dead = project.root.parent / "gpu-is-dead"
        project.env.update(
            LD_LIBRARY_PATH=library,
            DOUBLE_DEAD=self.dead,
            HARNESS_GPU_LOCK_DIR=project.root.parent / "gpu-locks",
        )
        project.configure(suites={"gpu": {"paths": ["tests"], "cuda": {12: [], 13: []}}})
        project.write("tests/conftest.py", CONFTEST)
        self.install("GPU-aa11")

    def add_cupy(self):
        """Let the project import a double of CuPy. `cupy_double.py` says what it can do."""
        source = Path(__file__).with_name("cupy_double.py").read_text()
        module = self.project.write("site-packages/cupy.py", source)
        path = os.pathsep.join(filter(None, [str(module.parent), os.environ.get("PYTHONPATH")]))
        self.project.env.update(PYTHONPATH=path, DOUBLE_PAGE=2**16)

    def add_compute_sanitizer(self):
        """Put a double of compute-sanitizer on PATH."""
        program = self.project.root.parent / "toolkit/bin/compute-sanitizer"
        program.parent.mkdir(parents=True)
        source = Path(__file__).with_name("compute_sanitizer_double.py").read_text()
        program.write_text(f"#!{sys.executable} -S\n{source}")
        program.chmod(0o755)
        self.project.env["PATH"] = f"{program.parent}{os.pathsep}{os.environ['PATH']}"

    def install(self, *cards, cuda=13000):
        """Replace the machine's cards.

        A card is a UUID, or a dict with any of uuid, capability, total and free (in GiB), and
        `traits`. The card with the highest capability is the fastest. The traits are:

        - `exclusive` and `prohibited`: its compute mode. With `mps`, an MPS server shares it.
        - `mig`: it is split, and the `MIG-` UUIDs that follow it are its slices.
        - `unified`: it uses the host's memory, so NVML reports none.
        - `silent`: neither NVML nor the driver says how much of its memory is free.
        - `forbidden`: this user may not open it.
        """
        lines = []
        for index, card in enumerate(cards):
            card = {"uuid": card} if isinstance(card, str) else card
            total = card.get("total", 16)
            major, minor = card.get("capability", "9.0").split(".")
            sizes = f"{int(total * 1024)} {int(card.get('free', total) * 1024)}"
            traits = ",".join(card.get("traits", "none").split())
            lines.append(f"{card.get('uuid', uuid_of(index))} {major} {minor} {sizes} {traits} ;")
        self.project.env.update(DOUBLE_GPUS="".join(lines), DOUBLE_CUDA=cuda)


@pytest.fixture(scope="session")
def driver_double(tmp_path_factory):
    """Compile the double, and return the folder of its libraries."""
    if not shutil.which("cc") and not os.environ.get("CI"):
        pytest.skip("needs a C compiler")
    folder = tmp_path_factory.mktemp("driver")
    source = Path(__file__).with_name("cuda_double.c")
    for name in ("libcuda.so.1", "libnvidia-ml.so.1"):
        command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{name}", "-o", folder / name, source]
        subprocess.run(command, check=True)
    return folder


@pytest.fixture
def gpus(project, driver_double):
    return Gpus(project, driver_double)
