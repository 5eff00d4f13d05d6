"""Finds and ends the processes that a launch has left behind."""

import contextlib
import os
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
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


def kill_leftovers(session: int, launch_name: str, forks: Mapping[int, str]) -> list[Leftover]:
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
