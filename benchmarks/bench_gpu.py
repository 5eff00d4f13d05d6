"""Check `harness bench` and `harness bisect --slower` on a real GPU.

    python benchmarks/bench_gpu.py identical [TIMES]   the suite `speed` against itself
    python benchmarks/bench_gpu.py small               a kernel with 5% more work, at --threshold 3
    python benchmarks/bench_gpu.py bisect              nine releases, the last three of them slow

It needs a GPU, and CuPy, pytest and pytest-benchmark in this interpreter, but no network.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from importlib.metadata import version
from pathlib import Path

from bisect_gpu import FIRST_BAD, RELEASES, build, write_config

REPOSITORY = Path(__file__).parents[1]
PACKAGE = '''
import cupy

_KERNEL = cupy.RawKernel(r"""
extern "C" __global__ void settle(float* x) {{
    int i = blockDim.x * blockIdx.x + threadIdx.x;
    float value = x[i];
    for (int step = 0; step < {steps}; step++) value = 0.5f * value + 1;
    x[i] = value;
}}""", "settle")

def settle(x):
    _KERNEL((x.size // 256,), (256,), (x,))
    return x
'''
TESTS = """
import cupy
import settle

def test_settle(benchmark):
    assert benchmark(settle.settle, cupy.zeros(2**22, "float32"))[-1] == 2

def test_sum(benchmark):
    assert benchmark(cupy.sum, cupy.ones(2**24, "float32")) == 2**24
"""


def harness(root: Path, out: Path, command: str, *args: str) -> tuple[dict, float]:
    """Run a command, and return the JSON that it wrote and the seconds that it took."""
    began = time.monotonic()
    words = [sys.executable, "-m", "harness", command, "--use-installed", "--out", str(out), *args]
    offline = {"UV_NO_INDEX": "1", "UV_FIND_LINKS": str(root / "wheels")}
    subprocess.run(words, cwd=root, env=os.environ | offline, stdout=sys.stderr)
    return json.loads((out / f"{command}.json").read_text()), time.monotonic() - began


def make_project(root: Path, slow_steps: int) -> None:
    """Write a project whose package does 2,000 steps, and from `FIRST_BAD` on so many."""
    for folder in ("wheels", "tests"):
        (root / folder).mkdir()
    for release in RELEASES:
        source = PACKAGE.format(steps=slow_steps if release >= FIRST_BAD else 2000)
        build(root / "wheels", "settle", release, source, "numpy")
        build(root / "wheels", "bystander", release, "")
    for side, release in (("good", RELEASES[0]), ("bad", RELEASES[-1])):
        (root / f"{side}.txt").write_text(f"settle=={release}\nbystander=={release}\n")
    write_config(root, "settle")
    (root / "tests/test_settle.py").write_text(TESTS)


def identical(root: Path, times: str = "10") -> bool:
    (pins := root / "pins.txt").write_text(f"pytest=={version('pytest')}\n")
    sides = ["--against", str(pins), "--candidate", str(pins)]
    alarms = 0
    for _ in range(int(times)):
        found, seconds = harness(REPOSITORY, root / "out", "bench", "speed", *sides, "--budget=0")
        verdicts = Counter(one["verdict"] for one in found["tests"])
        alarms += verdicts["slower"] + verdicts["faster"]
        ratios = [one["ratio"] for one in found["tests"]]
        print(
            f"{dict(verdicts)}, ratios from {min(ratios):.3f} to {max(ratios):.3f}, "
            f"{found['trials']} processes, {seconds:.0f} s",
            flush=True,
        )
    return not alarms


def small(root: Path) -> bool:
    make_project(root, 2100)
    sides = ["--against", "good.txt", "--candidate", "bad.txt"]
    found, seconds = harness(root, root / "out", "bench", *sides, "--threshold", "3")
    verdicts = {one["id"].split("::")[1]: one["verdict"] for one in found["tests"]}
    print(f"{verdicts} in {found['trials']} processes and {seconds:.0f} s")
    return verdicts["test_settle"] == "slower" and verdicts["test_sum"] != "slower"


def bisect(root: Path) -> bool:
    make_project(root, 2600)
    ends = ["--good", "good.txt", "--bad", "bad.txt"]
    found, seconds = harness(root, root / "out", "bisect", "--slower", *ends)
    steps = [(one["package"], one["first_bad"], one["tests"]) for one in found["culprits"]]
    print(f"{steps} in {found['trials']} processes and {seconds:.0f} s")
    return steps == [("settle", FIRST_BAD, ["tests/test_settle.py::test_settle"])]


if __name__ == "__main__":
    check = {"identical": identical, "small": small, "bisect": bisect}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not check(Path(scratch), *sys.argv[2:]))
