"""Tells the host's name, the cores that this process may use, and whether a disk is full."""

import math
import os
import shutil
from pathlib import Path

_FULL_BELOW = 2**20


def runner_name() -> str:
    """Return the CI runner's description, or else the host name."""
    names = (os.environ.get(name) for name in ("CI_RUNNER_DESCRIPTION", "RUNNER_NAME"))
    return next(filter(None, names), os.uname().nodename)


def usable_cores() -> int:
    """Return the number of cores that this process may use, by its affinity and cgroup quota.

    A container often sees all the cores of its host, and may use few of them.
    """
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    # The first file is that of cgroup v2, and the pair is that of v1.
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            text = " ".join(Path("/sys/fs/cgroup", name).read_text() for name in files)
            quota, period = map(int, text.split())
        except (OSError, ValueError):
            continue
        if quota > 0:
            return min(cores, math.ceil(quota / period))
    return cores


def is_full(folder: Path) -> bool:
    """Say whether the disk of a folder has less than 1 MiB free."""
    try:
        return shutil.disk_usage(folder).free < _FULL_BELOW
    except OSError:
        return False
