"""Runs a pytest process under compute-sanitizer, and sees through that program to the process.

compute-sanitizer starts its target as a child, and hides how it ended. So each such process has two
ids. Events, xdist and the launch know it by the outer one, and signals go to the real one. A shell
around the target writes down its exit status.
"""

import contextlib
import signal
from collections.abc import Sequence
from pathlib import Path

from harness.base.process import kill_group
from harness.runner.launch import leftovers

_OUTER = (
    "export HARNESS_WRAPPER=$$; program=$1; shift; "
    'exec "$program" --log-file "$0/sanitizer-$$" "$@"'
)
_INNER = '"$@"; status=$?; echo $status >"$0/status-$HARNESS_WRAPPER"; exit $status'
#: A shell gives the death by a signal as this plus the signal's number.
_SIGNAL_BASE = 128
#: compute-sanitizer gets this long to exit after its target.
_GRACE_SECONDS = 3.0


def command(program: Sequence[str], folder: Path) -> list[str]:
    """Return the words that go before a command, for compute-sanitizer with its flags."""
    return ["/bin/sh", "-c", _OUTER, str(folder), *program, "/bin/sh", "-c", _INNER, str(folder)]


class Wrappers:
    """The processes of one launch that run under compute-sanitizer."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._real: dict[int, int] = {}
        #: The outer id of each real process that is still running, by its own.
        self._running: dict[int, int] = {}
        #: When the real process was seen to have ended, by the outer id.
        self._ended: dict[int, float] = {}

    def add(self, pid: int, real_pid: int) -> None:
        """Note the two ids of a process that has started. They are equal if nothing wraps it."""
        if pid != real_pid:
            self._real[pid] = real_pid
            self._running[real_pid] = pid

    def real_pid(self, pid: int) -> int:
        """Return the id of the pytest process itself."""
        return self._real.get(pid, pid)

    def exit_code(self, pid: int, code: int) -> int:
        """Return the exit status of the pytest process itself, given that of the outer one."""
        with contextlib.suppress(OSError, ValueError):
            status = int((self._folder / f"status-{pid}").read_text())
            return _SIGNAL_BASE - status if 0 < status - _SIGNAL_BASE < signal.NSIG else status
        return code

    def end_orphans(self, now: float) -> None:
        """End what outlives a real process: its children, and the program that awaits them."""
        for real_pid in [pid for pid in self._running if not leftovers.is_alive(pid)]:
            self._ended[self._running.pop(real_pid)] = now
            kill_group(real_pid)
        for pid, since in list(self._ended.items()):
            if not leftovers.is_alive(pid):
                del self._ended[pid]
            elif now - since > _GRACE_SECONDS:
                leftovers.kill_tree(pid)  # A child has left the group, as a daemon does.

    def kill(self, pid: int) -> None:
        """Kill a process with its group, whether or not it is wrapped."""
        real_pid = self.real_pid(pid)
        if real_pid == pid or real_pid in self._running:
            kill_group(real_pid)
