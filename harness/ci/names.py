"""The names of the generated jobs, and the folders of their reports.

A suite's job is named like `harness:gpu-cuda13:py3.12`, and one shard of it like
`harness:gpu-cuda13:py3.12 2/3`. That name is all that the bot has to go by, so it leads back to the
lock, the shard and the folder of the reports.
"""

import re
from dataclasses import dataclass

from harness.model import LockId

#: The name of every generated job starts with this.
PREFIX = "harness:"
REPORT_JOB = f"{PREFIX}report"
NIGHTLY_REPORT_JOB = f"{REPORT_JOB}:nightly"
#: It ends a pipeline that has the GPU jobs alone.
GPU_REPORT_JOB = f"{REPORT_JOB}:gpu"
WATCH_JOB = f"{PREFIX}watch"
BUMP_JOB = f"{PREFIX}bump"
PROPOSE_JOB = f"{PREFIX}propose"
BOT_JOB = f"{PREFIX}bot"

REPORTS_FOLDER = "harness-reports"
MERGED_FOLDER = f"{REPORTS_FOLDER}/merged"
BISECT_FOLDER = f"{REPORTS_FOLDER}/bisect"
BUMP_FOLDER = f"{REPORTS_FOLDER}/bump"
#: The files of `harness why` lie in `BISECT_FOLDER`, or in this folder under that of a red shard.
WHY_SUBFOLDER = "why"
WHY_JSON, WHY_PAGE = "why.json", "why.md"
#: A job that fails leaves its exit code in this file of its folder. No forge's API shows it.
EXIT_FILE = "exit-code"

_BISECT_SUFFIX, _WHEEL_SUFFIX = ":bisect", ":wheel"
_SHARD = re.compile(r"(.*) (\d{1,3})/(\d{1,3})")
_SUITE_JOB = re.compile(rf"{PREFIX}(\w[\w.+-]*):py(3\.\d+t?)")


@dataclass(frozen=True)
class ShardName:
    """A job's name, taken apart: `test 2/3` is shard 2 of the 3 of `test`."""

    job: str
    number: int = 1
    total: int = 1


def suite_job(lock_id: LockId) -> str:
    """Return the name of the job that runs a lock's suite."""
    return f"{PREFIX}{lock_id.stem}:py{lock_id.python}"


def bisect_job(lock_id: LockId) -> str:
    """Return the name of the job that bisects a lock's suite, explains it or times it."""
    return f"{suite_job(lock_id)}{_BISECT_SUFFIX}"


def wheel_job(lock_id: LockId) -> str:
    """Return the name of the job that builds the wheel for a lock, and for later ones like it."""
    return f"{suite_job(lock_id)}{_WHEEL_SUFFIX}"


def is_report_job(name: str) -> bool:
    """Say whether a job merges reports. It fails whenever a job before it did."""
    return name in (REPORT_JOB, NIGHTLY_REPORT_JOB, GPU_REPORT_JOB)


def is_bisect_job(name: str) -> bool:
    """Say whether a job is named like one that bisects."""
    return name.endswith(_BISECT_SUFFIX)


def split_shard(name: str) -> ShardName:
    """Take the shard off any job's name. A job without shards is its own only shard."""
    found = _SHARD.fullmatch(name)
    return ShardName(found[1], int(found[2]), int(found[3])) if found else ShardName(name)


def lock_id_of(name: str) -> LockId | None:
    """Return the lock whose suite a job runs, or None for any other job."""
    found = _SUITE_JOB.fullmatch(split_shard(name).job)
    return LockId.from_stem(found[1], found[2]) if found else None


def lock_folder(lock_id: LockId) -> str:
    """Return the folder that holds the reports of all the shards of a lock's job."""
    return f"{REPORTS_FOLDER}/py{lock_id.python}/{lock_id.stem}"


def shard_folder(lock_id: LockId, shard: int | str) -> str:
    """Return the folder of one shard's reports. `shard` may be a shell variable or a glob."""
    return f"{lock_folder(lock_id)}/{shard}"


def wheel_folder(lock_id: LockId) -> str:
    """Return the folder of the wheel that `wheel_job` builds."""
    return f"{REPORTS_FOLDER}/wheel/py{lock_id.python}/{lock_id.stem}"


def folder_of(name: str) -> str | None:
    """Return the folder that the job of this name uploads, or None if we know of none."""
    if lock_id := lock_id_of(name):
        return shard_folder(lock_id, split_shard(name).number)
    if lock_id := lock_id_of(name.removesuffix(_WHEEL_SUFFIX)):
        return wheel_folder(lock_id)
    if lock_id_of(name.removesuffix(_BISECT_SUFFIX)):
        return BISECT_FOLDER
    return MERGED_FOLDER if is_report_job(name) else {BUMP_JOB: BUMP_FOLDER}.get(name)


def archive_name(folder: str) -> str:
    """Return the name of a job's upload, on a forge that keeps uploads by name and not by job."""
    return "harness" + folder.removeprefix(REPORTS_FOLDER).replace("/", "-")


def matches(pattern: str, name: str) -> bool:
    """Say whether a name fits a pattern, in which `*` is the only wildcard and crosses slashes."""
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), name))
