"""Finds and ends the processes that a launch has left behind.

This file is also the program that a watchdog runs, so it imports nothing of the harness.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psutil import Process

#: Every process that descends from a launch inherits this, even one that has left its session.
LAUNCH_VARIABLE = "HARNESS_LAUNCH"
_GRACE_SECONDS = 0.2
_DYING_SECONDS = 5.0


@dataclass(frozen=True)
class Leftover:
    """A process that was still running when its launch was over."""

    name: str
    #: The test that started it, if that is known.
    test: str | None


@contextlib.contextmanager
def watchdog(folder: Path) -> Iterator[None]:
    """Have a launch's processes killed and its folder removed if this process is killed outright.

    A shell waits on a pipe that only this process holds open, which costs next to nothing.
    """
    clean_up = [sys.executable, "-P", __file__, str(folder)]
    with subprocess.Popen(
        ["/bin/sh", "-c", 'read -r line || exec "$@"', "harness-watchdog", *clean_up],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as shell:
        try:
            yield
        finally:
            shell.kill()


def kill_leftovers(
    session: int | None, launch_name: str, forks: Mapping[int, str]
) -> list[Leftover]:
    """Kill the processes that are in a launch's session or carry its name, and return them.

    `forks` gives the test behind each child that was forked with no exec.
    """
    import psutil

    found = {}
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            if os.getsid(pid) == 0:
                continue  # Most processes are the kernel's, and are slow to look into.
            child = psutil.Process(pid)
            variables = child.environ()
            if variables.get(LAUNCH_VARIABLE) == launch_name or os.getsid(pid) == session:
                current = variables.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]
                found[child] = Leftover(child.name(), forks.get(pid) or current or None)
    # Helpers such as multiprocessing's resource tracker leave by themselves once orphaned.
    survivors = _alive_after(found, _GRACE_SECONDS)
    for child in survivors:
        with contextlib.suppress(psutil.Error):
            child.kill()  # psutil makes sure that the id still names this process.
    _alive_after(survivors, _DYING_SECONDS)
    return [found[child] for child in survivors]


def kill_tree(pid: int) -> None:
    """Kill one of a launch's processes, and all that descend from it."""
    import psutil

    with contextlib.suppress(psutil.Error):
        top = psutil.Process(pid)
        for process in [*top.children(recursive=True), top]:
            with contextlib.suppress(psutil.Error):
                process.kill()


def _alive_after(children: Collection["Process"], seconds: float) -> list["Process"]:
    """Wait up to `seconds` for the processes to end, and return those that have not."""
    deadline = time.monotonic() + seconds
    while (alive := [one for one in children if is_alive(one.pid)]) and time.monotonic() < deadline:
        time.sleep(0.01)
    return alive


def is_alive(pid: int) -> bool:
    """Say whether a process is running. A zombie is not.

    A worker is not our child, and stays a zombie until xdist has noticed its death.
    """
    import psutil

    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


if __name__ == "__main__":
    while kill_leftovers(None, Path(sys.argv[1]).name, {}):
        pass  # One of them may have started another meanwhile.
    shutil.rmtree(sys.argv[1], ignore_errors=True)
