"""Decides which of a suite's platforms this machine is."""

import os
import platform
import sys

from harness.base.errors import InputError, MachineError, choose_from
from harness.config import CONFIG_NAME, Suite

#: The glibc that a new lock is resolved for, and the one that `manylinux2014` stands for.
_USUAL_GLIBC, _GLIBC_2014 = 28, 17


def this_platform() -> str:
    """Return the platform to lock for if this machine is to run the lock."""
    arch = platform.machine().replace("arm64", "aarch64")
    if sys.platform == "darwin":
        return f"{arch}-apple-darwin"
    glibc = _glibc()
    return (
        f"{arch}-manylinux_2_{min(glibc, _USUAL_GLIBC)}" if glibc else f"{arch}-unknown-linux-musl"
    )


def choose_platform(suite: Suite, requested: str | None = None, *, strict: bool = True) -> str:
    """Return the `platform` of the `LockId` that this machine runs, or of the `requested` one.

    The processor, the system and the C library must be this machine's. Of several such locks, the
    one for the newest glibc that the machine has wins. If none fits, that is an error, or without
    `strict` the first is taken: a lock that is not installed here need not fit.
    """
    if requested is not None and requested not in suite.platforms:
        message = f"this suite has no lock for the platform {requested}"
        raise InputError(message, choose_from(requested, suite.platforms))
    offered, here = [requested] if requested else suite.platforms, this_platform()
    fitting = [one for one in offered if is_this_machine(one)]
    if strict and not fitting:
        raise MachineError(
            f"the suite is locked for {' and '.join(offered)}, and this machine is {here}",
            f"use such a machine, or add {here} to the suite's 'platform' in {CONFIG_NAME} "
            "and run `harness lock`",
        )
    fitting.sort(key=lambda one: (glibc_of(one) > _glibc(), abs(glibc_of(one) - _glibc())))
    chosen = (fitting or offered)[0]
    return "" if chosen == suite.platforms[0] else chosen


def is_this_machine(name: str) -> bool:
    """Say whether a platform has this machine's processor, system and kind of C library."""
    return _kind(name) == _kind(this_platform())


def glibc_of(name: str) -> int:
    """Return the minor version of glibc that a platform needs, or 0 if it has no glibc."""
    if name.endswith("manylinux2014"):
        return _GLIBC_2014
    return int(name.rpartition("_")[2]) if "manylinux" in name else 0


def _kind(name: str) -> str:
    """Return a platform without its version of glibc."""
    return name.partition("manylinux")[0]


def _glibc() -> int:
    """Return the minor version of this machine's glibc, or 0 if it has another C library."""
    try:
        return int((os.confstr("CS_GNU_LIBC_VERSION") or "").split(".")[1])
    except (OSError, ValueError, IndexError):
        return 0
