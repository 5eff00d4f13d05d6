"""Bisect a GPU suite across releases of a small package whose kernel goes wrong in one of them.

    python benchmarks/bisect_gpu.py

It needs a GPU, and CuPy and pytest in this interpreter, but no network.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

RELEASES = [f"1.{minor}" for minor in range(9)]
FIRST_BAD = "1.6"

PACKAGE = '''
import cupy

_KERNEL = cupy.RawKernel(r"""
extern "C" __global__ void twice(const float* x, float* y, int n) {{
    int i = blockDim.x * blockIdx.x + threadIdx.x;
    if (i < {limit}) y[i] = 2 * x[i];
}}""", "twice")

def twice(x):
    y = cupy.zeros_like(x)
    _KERNEL(((x.size + 127) // 128,), (128,), (x, y, cupy.int32(x.size)))
    return y
'''
TESTS = """
import cupy
import twice

def test_every_element_is_doubled():
    x = cupy.arange(1000, dtype="float32")
    assert twice.twice(x).tolist() == (2 * x).tolist()

def test_the_first_element_is_doubled():
    assert twice.twice(cupy.ones(8, "float32"))[0] == 2
"""


def build(folder: Path, name: str, version: str, source: str, requires: str = "") -> None:
    """Write the wheel of one release into `folder`."""
    info = f"{name}-{version}.dist-info"
    needs = f"Requires-Dist: {requires}\n" if requires else ""
    files = {
        f"{name}/__init__.py": source,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)


def write_config(root: Path, package: str) -> None:
    """Write a `harness.yaml` with one GPU suite, for this interpreter and its CuPy."""
    import cupy

    major = cupy.cuda.runtime.runtimeGetVersion() // 1000
    suite = {"paths": ["tests"], "requires": [package], "cuda": {major: [f"cupy-cuda{major}x"]}}
    config = {"pythons": ["{}.{}".format(*sys.version_info)], "suites": {"gpu": suite}}
    (root / "harness.yaml").write_text(json.dumps(config))


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for folder in ("wheels", "tests"):
            (root / folder).mkdir()
        for release in RELEASES:
            limit = "n - 1" if release >= FIRST_BAD else "n"
            build(root / "wheels", "twice", release, PACKAGE.format(limit=limit), "numpy")
            build(root / "wheels", "bystander", release, "")
        for side, release in (("good", RELEASES[0]), ("bad", RELEASES[-1])):
            (root / f"{side}.txt").write_text(f"twice=={release}\nbystander=={release}\n")
        write_config(root, "twice")
        (root / "tests/test_twice.py").write_text(TESTS)

        began = time.monotonic()
        command = ["bisect", "--good", "good.txt", "--bad", "bad.txt", "--use-installed"]
        offline = {"UV_NO_INDEX": "1", "UV_FIND_LINKS": str(root / "wheels")}
        harness = [sys.executable, "-m", "harness"]
        subprocess.run([*harness, *command, "--out", "out"], cwd=root, env=os.environ | offline)
        found = json.loads((root / "out/bisect.json").read_text())
    steps = [(one["package"], one["first_bad"]) for one in found["culprits"]]
    print(f"{steps} in {found['trials']} trials and {time.monotonic() - began:.0f} s")
    return steps != [("twice", FIRST_BAD)]


if __name__ == "__main__":
    sys.exit(main())
