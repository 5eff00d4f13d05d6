"""Finds and ends the processes that a launch has left behind."""

import contextlib
import os
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psutil import Process

#: Inherited by every process that descends from a launch, even one that has left its session.
MARK = "HARNESS_LAUNCH"
_GRACE_SECONDS = 0.2
_DYING_SECONDS = 5.0


@dataclass(frozen=True)
class Leftover:
    name: str
    #: The test that started it, if that is known.
    test: str | None


def end_leftovers(session: int, mark: str, forks: Mapping[int, str]) -> list[Leftover]:
    """`forks` gives the test behind each child that was forked with no exec."""
    import psutil

    found = {}
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            if os.getsid(pid) == 0:
                continue  # most processes are the kernel's, and slow to look into
            child = psutil.Process(pid)
            variables = child.environ()
            if variables.get(MARK) == mark or os.getsid(pid) == session:
                current = variables.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]
                found[child] = Leftover(child.name(), forks.get(pid) or current or None)
    # Helpers such as multiprocessing's resource tracker leave by themselves once orphaned.
    stubborn = _outlasting(found, _GRACE_SECONDS)
    for child in stubborn:
        with contextlib.suppress(psutil.Error):
            child.kill()  # psutil makes sure that the id still names this process
    _outlasting(stubborn, _DYING_SECONDS)
    return [found[child] for child in stubborn]


def _outlasting(children: Collection["Process"], seconds: float) -> list["Process"]:
    deadline = time.monotonic() + seconds
    while (alive := [one for one in children if is_alive(one.pid)]) and time.monotonic() < deadline:
        time.sleep(0.01)
    return alive


def is_alive(pid: int) -> bool:
    """A worker is not our child, and stays a zombie until xdist has noticed."""
    import psutil

    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False
