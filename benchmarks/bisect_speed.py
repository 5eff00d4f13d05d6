"""Time a bisection against the same trials, each in a fresh venv that pip fills.

    python benchmarks/bisect_speed.py [CASE]

A first, untimed pass warms the download caches of uv and pip, and records the trials. The timed
bisection starts with no environment and no bytecode. The peer is spared all resolving.
"""

import contextlib
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from bisect_real import CASES, OFFLINE_GIT, bisect, bisect_arguments, make_project

from harness.cli import call
from harness.trials.workspace import Workspace


def record_trials(case: Path, root: Path) -> list[tuple[str, tuple[str, ...]]]:
    """Bisect a case, and return the lock's text and the tests of each trial."""
    make_project(case, root)
    with (
        contextlib.chdir(root),
        contextlib.redirect_stdout(sys.stderr),
        mock.patch.object(Workspace, "run", autospec=True, side_effect=Workspace.run) as run,
    ):
        call(bisect_arguments(case, root))
    return [(one.args[2].text, one.args[3].tests) for one in run.call_args_list]


def with_pip(root: Path, trials: list[tuple[str, tuple[str, ...]]]) -> None:
    """Replay each trial in a fresh venv that pip fills."""
    for pins, tests in trials:
        with tempfile.TemporaryDirectory() as folder:
            python, lock = Path(folder, "bin/python"), Path(folder, "pins.txt")
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            lock.write_text(pins)
            install = [python, "-m", "pip", "install", "-q", "--no-deps", "-r", lock]
            if not subprocess.run(install).returncode:
                subprocess.run([python, "-m", "pytest", *tests], cwd=root, capture_output=True)


def warm_pip(trials: list[tuple[str, tuple[str, ...]]], root: Path) -> None:
    """Install every pin of the trials once, so that pip's cache has them all."""
    waiting = sorted({line for pins, _ in trials for line in pins.split()})
    while waiting:
        one_of_each = {line.partition("==")[0]: line for line in waiting}.values()
        with_pip(root, [("\n".join(one_of_each), ("--version",))])
        waiting = [line for line in waiting if line not in one_of_each]


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Return the seconds that some work takes: by the clock, and of its processes' CPU time."""

    def clocks() -> tuple[float, float]:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.monotonic(), usage.ru_utime + usage.ru_stime

    before = clocks()
    work()
    wall, cpu = (now - then for now, then in zip(clocks(), before, strict=True))
    return wall, cpu


def main() -> None:
    case = CASES / (sys.argv[1] if sys.argv[1:] else "numpy2-abi-trap")
    with tempfile.TemporaryDirectory() as name:
        first, second = Path(name, "first"), Path(name, "second")
        os.environ.update(OFFLINE_GIT)
        trials = record_trials(case, first)
        warm_pip(trials, first)
        make_project(case, second)
        os.environ["HARNESS_CACHE_DIR"] = str(Path(name, "cache"))
        ours = timed(lambda: bisect(case, second))
        theirs = timed(lambda: with_pip(first, trials))
    print(f"{case.name}, {len(trials)} trials")
    print("| Seconds | harness | venv and pip | Ratio |\n|---|--:|--:|--:|")
    for clock, our, their in zip(("wall", "CPU"), ours, theirs, strict=True):
        print(f"| {clock} | {our:.1f} | {their:.1f} | {their / our:.1f} |")


if __name__ == "__main__":
    main()
