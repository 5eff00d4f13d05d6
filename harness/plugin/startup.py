"""Prepares each pytest process, so that the supervisor can end it and explain its death."""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import fcntl
import os
import signal
import stat
import sys
import time
from functools import cache
from pathlib import Path

import pytest

from .channel import POLL_SECONDS, Channel
from .system import KeptFile

_PR_SET_PDEATHSIG = 1
_HIGHEST_CAPTURE_FD = 255


def prepare_process(channel: Channel, has_xdist: bool) -> None:
    """Tie this process's life to its parent's, take a slot, and send `hello`.

    A worker gets a process group of its own, so that it can be killed with its children. So does
    a process under compute-sanitizer. The slot's variables choose its GPU, so they must be set
    before anything starts CUDA.
    """
    if sys.platform == "linux":
        # A worker would otherwise run its tests on after the death of xdist's controller.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
    worker, slot = is_worker(channel), 0
    if worker or (channel.is_wrapped and os.getpgid(0) != channel.real_pid):
        os.setpgid(0, 0)
    if worker:
        slot = _claim_slot(channel)
    if worker or len(channel.plan.slots) == 1 or not has_xdist:
        os.environ.update(channel.plan.slots[slot])
    dump_stacks_on_faults(channel)
    channel.send("hello", slot=slot, worker=worker, real_pid=channel.real_pid)


def is_worker(channel: Channel) -> bool:
    """Say whether this process is one of xdist's workers, which pytest can't tell so early."""
    return os.getsid(0) != channel.pid and "PYTEST_XDIST_WORKER" in os.environ


def _claim_slot(channel: Channel) -> int:
    """Lock the first free slot and return it. A replacement so gets the dead worker's slot."""
    slots = _open_once(channel.folder / "slots")
    while True:
        for slot in range(len(channel.plan.slots)):
            with contextlib.suppress(BlockingIOError, PermissionError):
                fcntl.lockf(slots, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, slot)
                return slot
        time.sleep(POLL_SECONDS)


def release_slot(channel: Channel) -> None:
    """Give up this process's slot before it exits.

    xdist also replaces a worker that was interrupted, and keeps it alive meanwhile.
    """
    fcntl.lockf(_open_once(channel.folder / "slots"), fcntl.LOCK_UN, len(channel.plan.slots))


def dump_stacks_on_faults(channel: Channel) -> None:
    """Have the stacks written to a file on a fatal signal, or on the supervisor's signal.

    pytest points faulthandler elsewhere at its start and its end, so this is called again.
    """
    stacks = _open_once(channel.folder / f"stacks-{channel.pid}").fileno()
    faulthandler.enable(stacks, all_threads=True)
    faulthandler.register(channel.plan.stack_signal, stacks, all_threads=True)


@cache
def _open_once(path: Path) -> KeptFile:
    """Open a file for the life of the process. Closing it would release its locks."""
    return KeptFile(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)


class CaptureNamer:
    """Makes pytest capture output into named files, which can be read after a crash."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        """Swap pytest's nameless capture files, which it has just opened, for named ones."""
        options = early_config.known_args_namespace
        if options.harness_plan and getattr(options, "capture", "") == "fd":
            for fd, name in ((1, "stdout"), (2, "stderr")):
                _redirect_to_file(fd, Path(options.harness_plan, f"{name}-{os.getpid()}"))


def _redirect_to_file(fd: int, path: Path) -> None:
    """Point each descriptor of the empty capture file behind `fd` at `path` instead."""
    captured = os.fstat(fd)
    if not stat.S_ISREG(captured.st_mode) or captured.st_size:
        return
    named = os.open(path, os.O_RDWR | os.O_CREAT)
    for other in range(_HIGHEST_CAPTURE_FD + 1):
        with contextlib.suppress(OSError):
            if os.path.samestat(os.fstat(other), captured):
                os.dup2(named, other, inheritable=os.get_inheritable(other))
    os.close(named)
